"""Large writes beside a stream of small ones from another process."""

import os
import subprocess
import threading
from contextlib import contextmanager

import pytest

from support import node, scale
from support.minio import s3_environment
from support.proxy import Fault
from support.server import wait_until

SCHEMA = "node Doc { k: String @key  n: I64 }  node Beat { k: String @key  n: I64 }"
ASIDE = {"OMNIGRAPH_WRITE": "aside"}
ADD_TO_ALL = "query q() { update Doc set { n: n + 1000 } where n >= 0 }"


def docs(count):
    return [node("Doc", k=f"d{row}", n=0) for row in range(count)] + [node("Beat", k="d0", n=0)]


def total(graph, type_name):
    query = f"query q() {{ match {{ $r: {type_name} }} return {{ sum($r.n) as n }} }}"
    return graph.rows(query)[0]["n"]


def bump(type_name):
    return f'query q() {{ update {type_name} set {{ n: n + 1 }} where k = "d0" if n >= 0 }}'


@contextmanager
def bumping(server, type_name):
    """Adds one to a row, back to back. Gives the statuses so far."""
    statuses = []
    stop = threading.Event()

    def go_on():
        while not stop.is_set():
            body = {"query": bump(type_name)}
            statuses.append(server.request("POST", "mutate", body, status=None).status)

    thread = threading.Thread(target=go_on)
    thread.start()
    try:
        wait_until(lambda: statuses)
        yield statuses
    finally:
        stop.set()
        thread.join()


@pytest.mark.parametrize("busy_type", ["Beat", "Doc"])
def test_a_large_update_commits_beside_a_busy_server_and_loses_none_of_its_writes(
    new_s3_graph, serve, busy_type
):
    rows = scale(35_000, 500_000)
    graph = new_s3_graph(SCHEMA, docs(rows))
    with bumping(serve(graph), busy_type) as statuses:
        assert graph.mutate(ADD_TO_ALL)["affected_nodes"] == rows
    assert set(statuses) == {200}
    assert total(graph, "Doc") + total(graph, "Beat") == 1000 * rows + len(statuses)


def test_a_large_merge_commits_beside_a_busy_server(new_s3_graph, serve):
    rows = scale(10_000, 500_000)
    graph = new_s3_graph(SCHEMA, docs(rows))
    graph.json("branch", "create", "work")
    graph.mutate(ADD_TO_ALL, "--branch", "work")
    with bumping(serve(graph), "Beat") as statuses:
        assert graph.json("branch", "merge", "work")["outcome"] == "merged"
    assert (total(graph, "Doc"), total(graph, "Beat")) == (1000 * rows, len(statuses))


def test_the_hold_of_a_killed_writer_delays_only_its_own_tables_and_lapses(
    new_s3_graph, proxy, minio
):
    graph = new_s3_graph(SCHEMA, docs(3))
    graph.json("optimize")
    pins = []

    def overtake_then_kill(exchange):
        """A write takes a pin just before it stores its segments."""
        if exchange.method != "PUT" or "/pins/" not in exchange.target:
            return None
        pins.append(exchange)
        if len(pins) == 1:
            graph.mutate(bump("Doc"), env=s3_environment(f"http://127.0.0.1:{minio.port}"))
            return None
        writer.kill()
        return Fault.DROP_REQUEST

    proxy.choose_fault = overtake_then_kill
    writer = subprocess.Popen(
        graph.command("mutate", "-e", ADD_TO_ALL), env={**os.environ, **graph.env, **ASIDE}
    )
    assert writer.wait(60) == -9

    graph.load([node("Beat", k="d0", n=1)], "--timeout", "1ms")
    graph.mutate(bump("Doc"))
    assert (total(graph, "Doc"), total(graph, "Beat")) == (2, 1)
    graph.json("verify")


@pytest.mark.parametrize(
    "statement",
    [
        'update Doc set { n: n + 1 } where k = "d0"',
        "delete Doc where n = 0 order { k } limit 1",
        'update Doc set { n: n + 1 } where k = "d0"  delete Doc where k = "d0"',
    ],
)
def test_dependent_writes_that_were_prepared_aside_conflict_in_a_merge(new_graph, statement):
    graph = new_graph(SCHEMA, docs(2), env=ASIDE)
    graph.json("branch", "create", "work")
    for branch in ("main", "work"):
        graph.mutate(f"query q() {{ {statement} }}", "--branch", branch)
    refusal = graph.json("branch", "merge", "work", status=1)
    assert [found["entity_id"] for found in refusal["merge_conflicts"]] == ["d0"]
