"""Transactions across calls: digests, dry runs, and clients that race in real processes."""

import json
import random
import threading
import time

import pytest

from support import edge, in_parallel, node, scale
from support.mcp_client import tool_call

CLIENTS = 20
SCHEMA = """
node Account { name: String @key  credit: I64  note: String?  @range(credit, 0..1000000) }
node Entry { text: String  at: DateTime? }
edge Booked: Entry -> Account
"""
SOURCE = """
query credit($name: String) {
  match { $a: Account { name: $name } } return { $a.credit as credit } }
query set($name: String, $to: I64) { update Account set { credit: $to } where name = $name }
query all() { match { $a: Account } return { $a.name as name, $a.credit as credit } }
query richest() {
  match { $a: Account } return { $a.name as name } order { $a.credit desc } }
query total() { match { $a: Account } return { sum($a.credit) as total } }
query enter($text: String) { insert Entry { text: $text, at: now() } }
query entries() { match { $e: Entry } return { $e } }
query book($entry: String) { insert Booked { from: $entry, to: "a0" } }
query take() {
  update Account set { note: "taken" } where note is null
    order { credit desc } limit 1 returning { name } }
"""
ULID_DIGITS = "0123456789ABCDEFGHJKMNPQRSTVWXYZ"


def accounts(count, credit=100):
    return [node("Account", name=f"a{n}", credit=credit) for n in range(count)]


def step(query_name, if_digest=None, /, **params):
    return {"name": query_name, "params": params} | ({"if_digest": if_digest} if if_digest else {})


def loading(rows, mode="append"):
    return {"data": "".join(json.dumps(row) + "\n" for row in rows), "mode": mode}


def transact(graph, steps, *flags, **options):
    return graph.json("transaction", "-e", SOURCE, "--steps", json.dumps(steps), *flags, **options)


def digest(graph, query_name, *flags, **params):
    return graph.query(SOURCE, query_name, "--digest", *flags, params=params)["digest"]


def credits_of(graph):
    return {row["name"]: row["credit"] for row in graph.rows(SOURCE, "all")}


@pytest.fixture
def bank(new_graph):
    return new_graph(SCHEMA, accounts(3))


def test_steps_see_each_other_and_make_one_commit(bank):
    before = bank.head()
    steps = [
        loading([node("Account", name="b", credit=5), node("Account", name="c", credit=6)]),
        {"data": "name,note\nb,new\n", "type": "Account", "mode": "upsert"},
        step("set", name="c", to=7),
        {"query": 'query q() { match { $a: Account { note: "new" } } return { $a.credit } }'},
        step("total"),
        {"query": 'query q() { insert Account { name: "d", credit: 0 } }'},
        loading([node("Entry", id="e", text="x"), edge("Booked", "e", "d")]),
    ]
    done = transact(bank, steps, "-m", "why")
    kinds = [each["kind"] for each in done["steps"]]
    assert kinds == ["load", "load", "mutation", "read", "read", "mutation", "load"]
    assert done["steps"][-1]["affected_edges"] == 1
    assert [each["affected_nodes"] for each in done["steps"][:3]] == [2, 1, 1]
    assert [each["rows"] for each in done["steps"][3:5]] == [[{"a.credit": 5}], [{"total": 312}]]
    assert (done["commit"]["parent_commit_id"], done["commit"]["message"]) == (before, "why")
    assert bank.head() == done["commit"]["graph_commit_id"]


@pytest.mark.parametrize(
    ("last", "status", "reason"),
    [
        (step("set", name="a1", to=-1), 1, "constraint_violation"),
        (step("credit", "0" * 32, name="a1"), 4, "precondition_failed"),
        (loading(accounts(1)), 1, "key_conflict"),
        (loading([edge("Booked", "nobody", "a0")]), 1, "constraint_violation"),
        (step("set", name="a1"), 1, "invalid_input"),
        (step("credit", "stale", name="a1"), 1, "invalid_input"),
        (step("credit", name="a1") | {"if_digest": None}, 1, "invalid_input"),
        (step("credit", name="a1") | {"if_digets": "0" * 32}, 1, "invalid_input"),
        (step("all") | {"mode": "merge"}, 1, "invalid_input"),
        (loading(accounts(1), "merge") | {"if_digest": "0" * 32}, 1, "invalid_input"),
        (loading(accounts(1), "overwrite"), 1, "invalid_input"),
        ({"data": "{}"}, 1, "invalid_input"),
        ({}, 1, "invalid_input"),
        ({"query": "branch create other"}, 1, "invalid_query"),
        ({"query": "query q() { match { $a: Nothing } return { $a } }"}, 1, "invalid_query"),
    ],
)
def test_a_step_that_fails_is_named_and_nothing_is_written(bank, last, status, reason):
    before = bank.head()
    error = transact(bank, [step("set", name="a0", to=1), last], status=status)
    assert (error["reason"], error["step"]) == (reason, 2)
    assert error["error"].startswith("step 2: ")
    assert bank.head() == before


def test_limits(bank):
    assert transact(bank, [], status=1)["reason"] == "invalid_input"
    for steps in ([step("total")] * 1001, [{"data": "\n" * (9 << 20), "mode": "merge"}] * 2):
        flags = ["-e", SOURCE, "--steps-file", bank.file(json.dumps(steps))]
        assert bank.json("transaction", *flags, status=1)["reason"] == "resource_limit"
    error = transact(bank, [step("all")] * 1000, "--memory-limit", "64KiB", status=1)
    assert error["reason"] == "resource_limit"


def test_a_digest_fails_only_when_its_answer_changes(bank):
    def holds(name, seen, /, **params):
        result = transact(bank, [step(name, seen, **params)], status=(0, 4))
        return "steps" in result

    one, nobody = digest(bank, "credit", name="a0"), digest(bank, "credit", name="b")
    everyone, in_order = digest(bank, "all"), digest(bank, "richest")
    bank.mutate(SOURCE, "take")
    assert holds("all", everyone)
    bank.mutate(SOURCE, "set", params={"name": "a2", "to": 101})
    assert holds("credit", one, name="a0")
    assert not holds("all", everyone)
    assert not holds("richest", in_order)
    assert holds("credit", nobody, name="b")
    bank.load([node("Account", name="b", credit=0)])
    assert not holds("credit", nobody, name="b")


def test_a_digest_depends_on_neither_storage_nor_format(new_graph, serve):
    rows = [node("Account", name=f"a{n}", credit=n % 7) for n in range(3000)]
    folded, reversed_tail = new_graph(SCHEMA, rows), new_graph(SCHEMA, rows[::-1])
    folded.run("optimize")
    assert folded.rows(SOURCE, "all") != reversed_tail.rows(SOURCE, "all")
    remote = serve(folded).through(folded)
    for name in ("all", "richest"):
        seen = digest(folded, name)
        assert seen == digest(reversed_tail, name, "--encoding", "classic") == digest(remote, name)
        assert seen == transact(reversed_tail, [step(name)])["steps"][0]["digest"]
        assert seen in folded.run("query", name, "-e", SOURCE, "--digest").stdout


def test_reads_alone_and_dry_runs_commit_nothing(bank):
    head = bank.head()
    read = transact(bank, [step("total"), step("all")], "--idempotency-key", "k")
    tried = transact(bank, [step("set", name="a0", to=0), step("total")], "--dry-run")
    assert (read["steps"][0]["rows"], tried["steps"][1]["rows"]) == (
        [{"total": 300}],
        [{"total": 200}],
    )
    for result in (read, tried):
        assert (result["commit"], result["graph_commit_id"]) == (None, head)
    assert bank.head() == head


def test_a_transaction_id_repeats_generated_ids_and_the_time(bank):
    steps = [step("enter", text="x"), loading([node("Entry", text="y")]), step("entries")]
    tried = transact(bank, steps, "--dry-run")
    seen = sorted((row["e"] for row in tried["steps"][2]["rows"]), key=lambda row: row["@id"])
    assert [row["text"] for row in seen] == ["x", "y"]
    steps[2] = step("entries", tried["steps"][2]["digest"])
    steps.append(step("book", entry=seen[0]["@id"]))
    bank.mutate(SOURCE, "set", params={"name": "a1", "to": 1})

    assert "transaction_id" in transact(bank, steps, status=4)["error"]
    same = ["--transaction-id", tried["transaction_id"]]
    assert "rows" not in transact(bank, steps, *same)["steps"][2]
    stored = [row["e"] for row in bank.rows(SOURCE, "entries")]
    assert sorted(stored, key=lambda row: row["@id"]) == seen
    assert transact(bank, steps[:1], *same, status=1)["reason"] == "key_conflict"


@pytest.mark.parametrize("seconds", [-3600, 3600])
def test_a_transaction_id_cannot_move_the_clock_far(bank, seconds):
    bits = int((time.time() + seconds) * 1000) << 80
    made = "".join(ULID_DIGITS[bits >> shift & 31] for shift in range(125, -1, -5))
    error = transact(bank, [step("enter", text="x")], "--transaction-id", made, status=4)
    assert error["precondition_failure"]["kind"] == "transaction_id"
    assert transact(bank, [step("set", name="a0", to=1)], "--transaction-id", made)["commit"]


def test_a_mutation_has_the_digest_of_what_it_returned(bank):
    (tried,) = transact(bank, [step("take")], "--dry-run")["steps"]
    assert bank.mutate(SOURCE, "take")["rows"] == tried["rows"]
    error = transact(bank, [step("take", tried["digest"])], status=4)
    assert error["precondition_failure"]["expected"] == tried["digest"]

    change = step("set", name="b", to=1)
    (tried,) = transact(bank, [change], "--dry-run")["steps"]
    bank.load([node("Account", name="b", credit=0)])
    transact(bank, [change | {"if_digest": tried["digest"]}], status=4)


def test_preconditions_and_idempotency_keys(bank):
    head = bank.head()
    seen = digest(bank, "credit", name="a0")
    steps = [step("credit", seen, name="a0"), step("set", name="a0", to=90), step("all")]
    flags = ["--if-commit", head, "--idempotency-key", "k"]
    first = transact(bank, steps, *flags)
    reordered = [dict(reversed(each.items())) for each in steps]
    assert transact(bank, reordered, *flags) == first | {"replayed": True}
    assert transact(bank, steps[1:], *flags, status=1)["reason"] == "idempotency_conflict"
    for more in ([steps[1:]], [steps[1:], "--dry-run"], [steps[2:]]):
        error = transact(bank, *more, "--if-commit", head, status=4)
        assert error["precondition_failure"]["kind"] == "commit"


@pytest.mark.parametrize("checked", [True, False])
def test_equal_writes_conflict_in_a_merge_if_they_followed_a_read(bank, checked):
    seen = digest(bank, "credit", name="a0") if checked else None
    steps = [
        step("credit", seen, name="a0"),
        step("set", name="a0", to=90),
        loading([node("Account", name="a1", credit=110)], "upsert"),
    ]
    bank.run("branch", "create", "other")
    for branch in ("main", "other"):
        transact(bank, steps, "--branch", branch)
    merged = bank.json("branch", "merge", "other", status=1 if checked else 0)
    conflicts = sorted(each["entity_id"] for each in merged.get("merge_conflicts", []))
    assert conflicts == (["a0", "a1"] if checked else [])


def test_the_policy_is_asked_for_every_step(bank, serve):
    rights = {
        "reader": ["read"],
        "writer": ["change"],
        "both": ["read", "change"],
        "caller": ["read", "change", "invoke_query"],
    }
    policy = {
        "version": 1,
        "groups": {actor: [actor] for actor in rights},
        "rules": [
            {"id": actor, "allow": {"actors": {"group": actor}, "actions": actions}}
            for actor, actions in rights.items()
        ],
    }
    flags = ["--policy", bank.file(json.dumps(policy), ".yaml")]
    flags += ["--queries", bank.file(SOURCE, ".gq")]
    server = serve(bank, *flags, tokens={actor: f"token-{actor}" for actor in rights})

    def allowed(steps, **fields):
        body = {"query": SOURCE, "steps": steps} | fields
        statuses = {
            actor: server.request("POST", "transaction", body, actor, status=None).status
            for actor in rights
        }
        assert set(statuses.values()) <= {200, 403, 404}
        return [actor for actor, status in statuses.items() if status == 200]

    write = step("set", name="a0", to=1)
    assert allowed([step("all")]) == ["reader", "both", "caller"]
    assert allowed([write]) == ["writer", "both", "caller"]
    assert allowed([step("all"), loading(accounts(1), "merge")]) == ["both", "caller"]
    assert allowed([write, step("take")]) == ["both", "caller"]
    assert allowed([write], dry_run=True) == ["both", "caller"]
    (tried,) = transact(bank, [write], "--dry-run")["steps"]
    assert allowed([write | {"if_digest": tried["digest"]}]) == ["both", "caller"]
    assert allowed([step("all"), write], query=None) == ["caller"]


def random_step(draw):
    name, credit = f"a{draw.randrange(5)}", draw.randrange(3)
    return draw.choice(
        [
            step("credit", name=name),
            step("all"),
            step("set", name=name, to=credit),
            loading([node("Account", name=name, credit=credit)], "upsert"),
        ]
    )


def run_on_model(model, each):
    """Applies a step of random_step() to a dictionary, and gives what its digest stands for."""
    if "data" in each:
        row = json.loads(each["data"])["data"]
        return model.update({row["name"]: row["credit"]})
    name = each["params"].get("name")
    if each["name"] != "set":
        return model.get(name) if name else dict(model)
    if name in model:
        model[name] = each["params"]["to"]
    return name in model


def test_interleaved_transactions_agree_with_a_model(bank, serve):
    """Each is built by dry runs, and must fail just when an answer that it saw has changed."""
    server = serve(bank, "--queries", bank.file(SOURCE, ".gq"), env={"OMNIGRAPH_FOLD": "random"})
    draw, model = random.Random(17), credits_of(bank)
    sessions, outcomes = [[], [], []], set()
    for _ in range(scale(200, 5000)):
        session = draw.choice(sessions)
        commits = session and draw.random() < 0.3
        steps = [each for each, _ in session] + ([] if commits else [random_step(draw)])
        after = dict(model)
        answers = [run_on_model(after, each) for each in steps]
        holds = answers[: len(session)] == [seen for _, seen in session]
        body = {"steps": steps, "dry_run": not commits}
        reply = server.post("transaction", body, status=200 if holds else 412)
        outcomes.add((bool(commits), holds))
        if commits or not holds:
            model = after if holds else model
            session.clear()
        else:
            seen = reply["steps"][-1].get("digest")
            session.append((steps[-1] | ({"if_digest": seen} if seen else {}), answers[-1]))
    assert len(outcomes) == 4
    assert credits_of(bank) == model


def test_a_model_calls_it_as_a_tool(bank):
    def call(name, **arguments):
        message = tool_call(name, **arguments)
        reply = bank.run("mcp", "--queries", bank.file(SOURCE, ".gq"), stdin=json.dumps(message))
        return json.loads(reply.stdout)["result"]["structuredContent"]

    seen = call("credit", params={"name": "a0"}, digest=True)["digest"]
    steps = [step("credit", seen, name="a0"), step("set", name="a0", to=1)]
    assert call("transaction", steps=steps)["commit"]
    assert call("transaction", steps=steps)["reason"] == "precondition_failed"


@pytest.fixture(params=["disk", "s3"])
def race(request, serve):
    """race(decide, rounds) has each client, through one of two servers, commit `rounds` times what
    decide(client, read) returns. Gives the graph and the number of rejections."""
    make = request.getfixturevalue("new_graph" if request.param == "disk" else "new_s3_graph")
    graph = make(SCHEMA, accounts(CLIENTS))
    servers = [serve(graph, "--queries", graph.file(SOURCE, ".gq")) for _ in range(2)]

    def run(decide, rounds):
        all_have_read = threading.Barrier(CLIENTS)

        def attempt(client, is_first):
            server, reads = servers[client % 2], []

            def read(query_name, **params):
                answer = server.post(f"queries/{query_name}", {"params": params, "digest": True})
                reads.append(step(query_name, answer["digest"], **params))
                return answer["rows"][0]

            writes = decide(client, read)
            if is_first:
                all_have_read.wait()
            body = {"steps": reads + writes}
            return server.request("POST", "transaction", body, status=None).status

        def work(client):
            statuses = []
            while statuses.count(200) < rounds:
                statuses.append(attempt(client, not statuses))
                assert statuses[-1] in (200, 412)
            return statuses.count(412)

        return graph, sum(in_parallel(CLIENTS, work))

    return run


def add_one(name, read):
    return [step("set", name=name, to=read("credit", name=name)["credit"] + 1)]


@pytest.mark.stress
def test_clients_on_disjoint_rows_draw_no_rejection(race):
    rounds = scale(5, 100)
    graph, rejections = race(lambda client, read: add_one(f"a{client}", read), rounds)
    assert rejections == 0
    assert set(credits_of(graph).values()) == {100 + rounds}


@pytest.mark.stress
def test_clients_on_one_row_lose_no_update(race):
    rounds = scale(1, 10)
    graph, rejections = race(lambda _, read: add_one("a0", read), rounds)
    assert rejections >= CLIENTS - 1
    assert credits_of(graph)["a0"] == 100 + CLIENTS * rounds


@pytest.mark.stress
def test_a_rule_over_all_rows_survives_clients_that_each_write_their_own(race):
    reserve = 100 * (CLIENTS - 3)

    def withdraw(client, read):
        may = read("total")["total"] - 100 >= reserve
        return [step("set", name=f"a{client}", to=0)] if may else []

    graph, _ = race(withdraw, 1)
    assert sum(credits_of(graph).values()) == reserve
