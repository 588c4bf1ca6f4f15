"""Writes that are cancelled while their server waits for the lock of another process."""

import contextlib
import fcntl
import json
import select
import socket
import time
from pathlib import Path

import pytest

from support import node
from support.server import wait_until

SCHEMA = "node Counter { k: String @key  n: I64 }  node Note { text: String }"
BUMP = 'query q() { update Counter set { n: n + 1 } where k = "a" }'
COUNT = "query q() { match { $c: Counter } return { $c.n as n } }"


@pytest.fixture
def graph(new_graph):
    return new_graph(SCHEMA, [node("Counter", k="a", n=0)])


@contextlib.contextmanager
def locked(graph):
    with contextlib.ExitStack() as locks:
        for mark in Path(graph.store).rglob("mark"):
            fcntl.flock(locks.enter_context(mark.open()), fcntl.LOCK_EX)
        yield


class Sent:
    """A write under way. The pause only makes it likely that writes queue in the order sent."""

    def __init__(self, server, method, route, body=None):
        self.connection = server.connect()
        headers = {"Content-Type": "application/json"}
        self.connection.request(method, server.path(route), body and json.dumps(body), headers)
        time.sleep(0.05)

    def answer(self):
        with contextlib.closing(self.connection):
            return json.load(self.connection.getresponse())

    def cancel(self):
        self.connection.sock.shutdown(socket.SHUT_WR)
        answer = self.answer()
        assert answer["reason"] == "cancelled"
        return answer


def bump(server, timeout=900):
    return Sent(server, "POST", "mutate", {"query": BUMP, "timeout": timeout})


def test_a_cancelled_write_causes_no_conflict_for_the_next_in_its_group(graph, serve):
    server = serve(graph)
    server.post("query", {"query": COUNT})
    with locked(graph):
        alone, first, second = bump(server), bump(server), bump(server)
        alone.cancel()
        time.sleep(0.05)
        server.freeze()
    graph.mutate('query q() { insert Note { text: "of another table" } }')
    with locked(graph):
        server.thaw()
        first.cancel()
    assert second.answer().get("reason") is None
    assert graph.rows(COUNT) == [{"n": 1}]


def test_the_cancelling_of_others_does_not_put_off_a_writes_timeout(graph, serve):
    server = serve(graph)
    server.post("mutate", {"query": BUMP})
    with locked(graph):
        patient = bump(server)
        hasty = bump(server, timeout=0.3)
        # Each group has a write that would wait for much longer.
        for _ in range(6):
            following = bump(server)
            patient.cancel()
            patient = following
            if select.select([hasty.connection.sock], [], [], 0.3)[0]:
                break
        assert hasty.answer()["reason"] in ("overloaded", "resource_limit")
    assert patient.answer()["commit"]
    assert graph.rows(COUNT) == [{"n": 2}]


def test_a_write_times_out_while_the_rest_of_its_group_waits_on(graph, serve):
    server = serve(graph)
    server.post("mutate", {"query": BUMP})
    with locked(graph):
        alone, patient, hasty = bump(server), bump(server), bump(server, timeout=0.5)
        alone.cancel()
        assert hasty.answer()["reason"] in ("overloaded", "resource_limit")
    assert patient.answer()["commit"]


def test_whatever_waits_for_a_lock_can_be_cancelled(graph, serve):
    proposing = {"query": BUMP.replace("()", "() as commit")}
    proposal = graph.mutate(proposing["query"])["commit"]["graph_commit_id"]
    graph.json("branch", "create", "old")
    server = serve(graph)
    requests = [
        ("POST", "branches", {"name": "new"}),
        ("DELETE", "branches/old"),
        ("POST", "optimize", {"branch": "main"}),
        ("POST", "mutate", proposing),
        ("POST", f"commits/{proposal}/publish"),
        ("DELETE", f"commits/{proposal}"),
    ]
    with locked(graph):
        for request in requests:
            Sent(server, *request).cancel()
        # And so can what waits behind another request of its own process.
        ahead = [bump(server), Sent(server, "POST", "branches", {"name": "ahead"})]
        for request in requests[:3]:
            Sent(server, *request).cancel()
        for sent in ahead:
            sent.cancel()
    assert graph.json("branch", "list")["branches"] == ["main", "old"]
    listed = graph.json("commit", "list", "--unpublished")["commits"]
    assert [commit["graph_commit_id"] for commit in listed] == [proposal]


@pytest.mark.parametrize(
    ("route", "body", "effects"),
    [("cleanup", {"keep": 1}, "partial"), ("purge", {"type": "Counter", "ids": ["a"]}, "none")],
)
def test_a_cleanup_or_a_purge_can_be_cancelled_at_its_fence(graph, serve, route, body, effects):
    server = serve(graph)
    with locked(graph):
        sent = Sent(server, "POST", route, {**body, "confirm": True})
        # Each announces itself there, and then needs the locks.
        wait_until(lambda: any(Path(graph.store).glob("retention/log/*")))
        assert sent.cancel()["disposition"]["effects"] == effects
    assert server.post("mutate", {"query": BUMP})["commit"]
    assert graph.rows(COUNT) == [{"n": 1}]
    graph.json("verify")
