"""Many processes writing one graph: claims, counters, queues and idempotency keys."""

import json
import threading

import pytest

from support import in_parallel, node, scale

PROCESSES = 16
SCHEMA = """
node Task { slug: String @key  status: enum(open, claimed)  owner: String?  priority: I64 }
node Note { text: String }
"""
TAKE = 'update Task set { status: "claimed", owner: $me }'
CLAIM = f"query claim($slug: String, $me: String) {{ {TAKE} where slug = $slug }}"
GUARDED = (
    f'query claim($slug: String, $me: String) {{ {TAKE} where slug = $slug if status = "open" }}'
)
NEXT = f"""query next($me: String) {{
  {TAKE} where status = "open" order {{ priority desc }} limit 1
  returning {{ slug, priority }} }}"""
BUMP = """query bump() {
  update Task set { priority: priority + 1 } where slug = "t0" returning { priority } }"""
NOTE = 'query note() { insert Note { text: "hello" } }'


def tasks(count):
    return [node("Task", slug=f"t{n}", status="open", priority=n) for n in range(count)]


def column(graph, name):
    rows = graph.rows(f"query q() {{ match {{ $t: Task }} return {{ $t.slug, $t.{name} }} }}")
    return {row["t.slug"]: row[f"t.{name}"] for row in rows}


def task_version(snapshot):
    return next(t["table_version"] for t in snapshot["tables"] if t["table_key"] == "node:Task")


def race(attempt):
    """Starts attempt(worker) on every worker at once."""
    gate = threading.Barrier(PROCESSES)

    def work(worker):
        gate.wait()
        return attempt(worker)

    return in_parallel(PROCESSES, work)


@pytest.mark.stress
@pytest.mark.parametrize("kind", ["commit", "manifest_version", "table_version", "guard"])
def test_each_task_has_one_winner(new_graph, kind):
    count = scale(10, 200)
    graph = new_graph(SCHEMA, tasks(count))
    winners = {}
    for slug in (f"t{n}" for n in range(count)):
        seen = graph.snapshot()
        arguments = {
            "commit": [CLAIM, "--if-commit", seen["graph_commit_id"]],
            "manifest_version": [CLAIM, "--if-manifest-version", seen["manifest_version"]],
            "table_version": [CLAIM, "--if-table-version", f"node:Task={task_version(seen)}"],
            "guard": [GUARDED],
        }[kind]

        def claim(worker, slug=slug, arguments=arguments):
            params = json.dumps({"slug": slug, "me": f"w{worker}"})
            return graph.run(
                "mutate", "-e", *arguments, "--params", params, "--json", status=(0, 4)
            )

        results = race(claim)
        (winners[slug],) = [f"w{n}" for n, done in enumerate(results) if done.returncode == 0]
        for lost in (json.loads(done.stdout) for done in results if done.returncode == 4):
            assert lost["reason"] == "precondition_failed"
            assert lost["precondition_failure"]["kind"] == kind
    assert column(graph, "owner") == winners


def test_a_write_to_another_table_leaves_a_table_version_alone(new_graph):
    graph = new_graph(SCHEMA, tasks(1))
    seen = graph.snapshot()
    graph.mutate(NOTE)
    params = {"slug": "t0", "me": "ann"}
    graph.mutate(CLAIM, "--if-manifest-version", seen["manifest_version"], params=params, status=4)
    condition = ["--if-table-version", f"Task={task_version(seen)}"]
    assert graph.mutate(CLAIM, *condition, params=params)["affected_nodes"] == 1
    graph.mutate(CLAIM, *condition, params={"slug": "matches nothing", "me": "bo"}, status=4)


@pytest.mark.stress
def test_no_increment_is_lost(new_graph):
    graph = new_graph(SCHEMA, tasks(1))
    each = scale(12, 100)

    def bump(_):
        return [graph.mutate(BUMP, "--on-conflict", "retry")["rows"][0] for _ in range(each)]

    returned = sorted(row["priority"] for rows in race(bump) for row in rows)
    assert returned == list(range(1, PROCESSES * each + 1))
    assert column(graph, "priority") == {"t0": PROCESSES * each}


@pytest.mark.stress
def test_a_plain_update_that_reports_a_conflict_has_no_effect(new_graph):
    graph = new_graph(SCHEMA, tasks(1))
    results = race(lambda _: [graph.mutate(BUMP, status=(0, 75)) for _ in range(scale(4, 50))])
    results = [result for some in results for result in some]
    assert {result.get("reason") for result in results} <= {None, "read_set_conflict"}
    assert column(graph, "priority") == {"t0": sum("commit" in result for result in results)}


@pytest.mark.stress
def test_a_queue_hands_out_each_task_once_and_in_order(new_graph):
    count = scale(100, 1000)
    graph = new_graph(SCHEMA, tasks(count))

    def drain(worker):
        taken = []
        while (result := graph.mutate(NEXT, params={"me": f"w{worker}"}))["rows"]:
            taken.append(
                (result["commit"]["manifest_version"], result["rows"][0]["slug"], f"w{worker}")
            )
        assert (result["affected_nodes"], result["commit"]) == (0, None)
        return taken

    taken = sorted(claim for claims in race(drain) for claim in claims)
    assert [slug for _, slug, _ in taken] == [f"t{n}" for n in reversed(range(count))]
    assert column(graph, "owner") == {slug: worker for _, slug, worker in taken}


def test_one_process_registers_an_absent_key(new_graph):
    graph = new_graph(SCHEMA)
    register = """query q($me: String) {
      insert Task { slug: "t", status: "open", priority: 0, owner: $me } if absent }"""
    results = race(lambda n: graph.mutate(register, params={"me": f"w{n}"}, status=(0, 4)))
    (winner,) = [f"w{n}" for n, result in enumerate(results) if "commit" in result]
    assert column(graph, "owner") == {"t": winner}


def test_one_idempotency_key_makes_one_commit(new_graph):
    graph = new_graph(SCHEMA, tasks(1))
    request = [BUMP, "--idempotency-key", "k", "--if-commit", graph.head()]
    results = race(lambda _: graph.mutate(*request))
    (first,) = [result for result in results if not result.get("replayed")]
    assert first["rows"] == [{"priority": 1}]
    graph.json("optimize")
    for result in [*results, graph.mutate(*request)]:
        assert {**result, "replayed": True} == {**first, "replayed": True}

    assert (
        graph.mutate(NOTE, "--idempotency-key", "k", status=1)["reason"] == "idempotency_conflict"
    )
    assert graph.mutate(BUMP, "--idempotency-key", "k", "--as", "bo")["rows"] == [{"priority": 2}]


def test_a_write_that_may_not_wait_is_still_evaluated(new_graph):
    graph = new_graph(SCHEMA, tasks(1))
    assert graph.mutate(BUMP, "--timeout", "0")["rows"] == [{"priority": 1}]


def test_a_write_that_asks_only_for_its_replay_never_writes(new_graph, serve):
    server = serve(new_graph(SCHEMA))
    keyed = {"query": NOTE, "idempotency_key": "k"}
    for request in ({"query": NOTE}, keyed):
        refusal = server.post("mutate", request | {"replay_only": True}, status=412)
        assert refusal["precondition_failure"]["kind"] == "replay"
    first = server.post("mutate", keyed)
    again = server.post("mutate", keyed | {"replay_only": True})
    assert (again["replayed"], again["commit"]) == (True, first["commit"])
    notes = "query q() { match { $n: Note } return { $n.text } }"
    assert server.post("query", {"query": notes})["row_count"] == 1


def test_a_refused_or_empty_write_does_not_use_up_its_key(new_graph):
    graph = new_graph(SCHEMA)
    keyed = {"params": {"slug": "t0", "me": "ann"}}
    graph.mutate(GUARDED, "--idempotency-key", "k", **keyed, status=4)
    assert graph.mutate(CLAIM, "--idempotency-key", "k", **keyed)["commit"] is None
    graph.load(tasks(1))
    result = graph.mutate(GUARDED, "--idempotency-key", "k", **keyed)
    assert result["affected_nodes"] == 1
    assert not result.get("replayed")
