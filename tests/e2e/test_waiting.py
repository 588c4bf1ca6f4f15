"""Mutations that wait for a row to write."""

import json
import subprocess
from contextlib import ExitStack, closing
from pathlib import Path

import pytest

from support import edge, node, scale
from support.server import wait_until

SCHEMA = "node Task { id: I64 @key  queue: String  owner: String?  due: DateTime? }"
SOURCE = """
query claim($me: String, $queue: String = "q") {
  update Task set { owner: $me } where owner is null and queue = $queue
    order { id } limit 1 returning { id } }
query claim_any($me: String) {
  update Task set { owner: $me } where owner is null order { id } limit 1 returning { id } }
query claim_own() {
  update Task set { owner: actor() } where owner is null and queue = actor() returning { id } }
query claim_due($me: String) { update Task set { owner: $me } where due < now() returning { id } }
query postpone() { update Task set { due: now() + duration("PT1S") } where id = 0 }
query divide($by: I64) { update Task set { owner: if(1 / $by > 0, "a", "b") } where owner is null }
query owners() { match { $t: Task } return { $t.owner as owner } order { $t.id } }
"""


def tasks(*ids, queue="q"):
    return [node("Task", id=number, queue=queue) for number in ids]


def owners(graph):
    return [row["owner"] for row in graph.rows(SOURCE, "owners")]


class Room:
    """Starts waiters on a server, each on a connection of its own and after the one before."""

    def __init__(self, server, connections):
        self.server, self.connections = server, connections

    def count(self):
        return self.server.metric("omnigraph_waiting_mutations")

    def send(self, name, params, actor=None, **fields):
        connection = self.connections.enter_context(closing(self.server.connect()))
        headers = {"Content-Type": "application/json"}
        if actor:
            headers["Authorization"] = f"Bearer {self.server.tokens[actor]}"
        body = {"query": SOURCE, "name": name, "params": params, "wait": 50} | fields
        connection.request("POST", self.server.path("mutate"), json.dumps(body), headers)
        return connection

    def enter(self, *arguments, **fields):
        before = self.count()
        connection = self.send(*arguments, **fields)
        wait_until(lambda: self.count() == before + 1)
        return connection


def answer(connection):
    return json.load(connection.getresponse())


@pytest.fixture
def graph(new_graph):
    return new_graph(SCHEMA)


@pytest.fixture
def open_room(serve):
    with ExitStack() as connections:
        yield lambda *arguments, **options: Room(serve(*arguments, **options), connections)


def test_a_wait_ends_empty_or_at_once_if_there_is_work(graph, serve):
    for handle in (graph, serve(graph).through(graph)):
        empty = handle.mutate(SOURCE, "claim", "--wait", "100ms", params={"me": "ada"})
        assert (empty["rows"], empty["commit"]) == ([], None)
        graph.load(tasks(0))
        done = handle.mutate(SOURCE, "claim", "--wait", "1h", params={"me": "ada"})
        assert done["rows"] == [{"id": 0}]
        error = handle.mutate(SOURCE, "claim", "--wait", "1h", status=1)
        assert error["reason"] == "invalid_input"
    graph.run("mutate", "-e", "branch create b", "--wait", "1", status=1)
    graph.run("mutate", "-e", SOURCE, "claim", "--wait", "1", "--if-commit", "c", status=64)


def test_a_purge_that_leaves_work_ends_a_wait(new_graph, open_room):
    graph = new_graph(SCHEMA, [node("Task", id=0, queue="q", owner="someone")])
    waiter = open_room(graph).enter("claim", {"me": "ada"}, wait=900)
    graph.json("purge", "Task", "0", "--property", "owner", "--confirm")
    assert answer(waiter)["rows"] == [{"id": 0}]


@pytest.mark.parametrize("make", ["new_graph", "new_s3_graph"])
def test_waiters_are_served_in_order_when_another_process_commits(request, make, open_room):
    graph = request.getfixturevalue(make)(SCHEMA)
    room = open_room(graph)
    elsewhere = room.enter("claim", {"me": "elsewhere", "queue": "other"})
    waiters = [room.enter(["claim", "claim_any"][n % 2], {"me": f"w{n}"}) for n in range(5)]
    graph.load(tasks(0))
    assert answer(waiters[0])["rows"] == [{"id": 0}]
    graph.load(tasks(1, 2, 3))
    assert [answer(each)["rows"] for each in waiters[1:4]] == [[{"id": n}] for n in (1, 2, 3)]
    graph.load(tasks(4, 5, queue="other"))
    assert answer(elsewhere)["rows"] == [{"id": 4}]
    assert owners(graph) == ["w0", "w1", "w2", "w3", "elsewhere", None]
    assert room.count() == 1


def test_many_waiters_hold_no_threads_and_cost_one_commit_for_each_task(graph, open_room):
    count = scale(200, 500)
    room = open_room(graph)
    waiters = [room.send("claim", {"me": f"w{n}"}) for n in range(count)]
    wait_until(lambda: room.count() == count)
    assert len(list(Path(f"/proc/{room.server.process.pid}/task").iterdir())) < count / 2
    before = graph.snapshot()["manifest_version"]
    graph.load(tasks(*range(count)))
    assert sorted(answer(each)["rows"][0]["id"] for each in waiters) == list(range(count))
    assert graph.snapshot()["manifest_version"] == before + 1 + count


@pytest.mark.parametrize("tool", ["mutate", "claim"])
def test_waiters_through_mcp_hold_no_threads(graph, open_room, tool):
    count = 100
    room = open_room(graph, "--queries", graph.file(SOURCE, ".gq"))
    given = {"query": SOURCE, "name": "claim"} if tool == "mutate" else {}
    threads = Path(f"/proc/{room.server.process.pid}/task")
    threads_before = len(list(threads.iterdir()))
    waiters = []
    for n in range(count):
        call = {"name": tool, "arguments": given | {"params": {"me": f"w{n}"}, "wait": "1h"}}
        body = json.dumps({"jsonrpc": "2.0", "id": n, "method": "tools/call", "params": call})
        waiters.append(room.connections.enter_context(closing(room.server.connect())))
        waiters[-1].request("POST", "/mcp", body, {"Content-Type": "application/json"})
        wait_until(lambda: room.count() == len(waiters))
    assert len(list(threads.iterdir())) - threads_before < count / 2
    graph.load(tasks(*range(count)))
    for n, reply in enumerate(map(answer, waiters)):
        assert (reply["id"], reply["result"]["structuredContent"]["rows"]) == (n, [{"id": n}])


@pytest.mark.parametrize(
    "match",
    [
        "$a: Task { id: 0 }, $a $p:after{2,} $t",
        "$a: Task { id: 0 }, cheapest $a after{2,} $t by 1",
        "from components($t, after) as $first, $t.id = 2, $first.id = 0",
    ],
)
def test_a_new_edge_wakes_a_waiter_that_searches_the_graph(new_graph, open_room, match):
    graph = new_graph(SCHEMA + " edge After: Task -> Task")
    graph.load([*tasks(0, 1, 2), edge("After", "0", "1")])
    source = (
        f'query q() {{ match {{ {match} }} update $t set {{ owner: "ada" }} returning {{ id }} }}'
    )
    waiter = open_room(graph).enter("q", {}, query=source, wait="1h")
    graph.load([edge("After", "1", "2")])
    assert answer(waiter)["rows"] == [{"id": 2}]


def test_time_alone_wakes_a_waiter(graph, open_room):
    graph.load(tasks(0))
    waiter = open_room(graph).enter("claim_due", {"me": "ada"}, wait="1h")
    graph.mutate(SOURCE, "postpone")
    assert answer(waiter)["rows"] == [{"id": 0}]


def test_processes_without_a_server_each_get_one_task(graph):
    def start(name):
        flags = ["-e", SOURCE, "--params", json.dumps({"me": name}), "--wait", "1h", "--json"]
        return subprocess.Popen(graph.command("mutate", "claim", *flags), stdout=subprocess.PIPE)

    workers = [start(f"w{n}") for n in range(4)]
    try:
        for number in range(4):
            graph.load(tasks(number))
        claimed = [json.loads(worker.communicate(timeout=60)[0])["rows"] for worker in workers]
    finally:
        for worker in workers:
            worker.kill()
    assert [owners(graph)[rows[0]["id"]] for rows in claimed] == ["w0", "w1", "w2", "w3"]


def test_a_waiter_that_hangs_up_or_fails_takes_nothing(graph, open_room):
    room = open_room(graph)
    gone = room.enter("claim", {"me": "gone"})
    failing = room.enter("divide", {"by": 0})
    last = room.enter("claim", {"me": "last"})
    gone.close()
    wait_until(lambda: room.count() == 2)
    graph.load(tasks(0))
    assert answer(failing)["reason"] == "invalid_input"
    assert answer(last)["rows"] == [{"id": 0}]


def test_a_repeated_key_is_replayed_without_waiting(graph, open_room):
    room = open_room(graph)
    first = room.enter("claim", {"me": "ada"}, idempotency_key="k")
    behind = room.enter("claim", {"me": "ken"})
    graph.load(tasks(0))
    done = answer(first)
    again = room.send("claim", {"me": "ada"}, idempotency_key="k", wait="1h")
    assert answer(again) == done | {"replayed": True}
    graph.load(tasks(1))
    assert answer(behind)["rows"] == [{"id": 1}]


def test_waiters_are_told_apart_by_actor_and_lose_a_right_that_is_taken_away(graph, open_room):
    def policy(*actors):
        rule = {"actors": {"group": "team"}, "actions": ["read", "change"]}
        rules = [{"id": "work", "allow": rule}]
        return json.dumps({"version": 1, "groups": {"team": actors}, "rules": rules})

    path = Path(graph.file(policy("ada", "ken"), ".yaml"))
    room = open_room(graph, "--policy", path, tokens={"ada": "token-a", "ken": "token-k"})
    ada, ken = (room.enter("claim_own", {}, actor) for actor in ("ada", "ken"))
    graph.load(tasks(0, queue="ken"))
    assert answer(ken)["rows"] == [{"id": 0}]
    path.write_text(policy("ken"))
    wait_until(
        lambda: room.server.request("GET", "snapshot", None, "ada", status=None).status > 200
    )
    graph.load(tasks(1, queue="ada"))
    assert answer(ada)["reason"] == "forbidden"
    assert owners(graph) == ["ken", None]


def test_a_deleted_branch_and_a_stopping_server_end_the_wait(graph, open_room):
    graph.run("branch", "create", "side")
    room = open_room(graph)
    on_side = room.enter("claim", {"me": "ada"}, branch="side")
    on_main = room.enter("claim", {"me": "ada"})
    graph.run("branch", "delete", "side")
    assert answer(on_side)["reason"] == "not_found"
    room.server.close()
    assert answer(on_main)["reason"] == "cancelled"
