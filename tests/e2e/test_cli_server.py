"""Commands give the same output and exit codes through a server as they do directly."""

import json
import re

import pytest

from support import edge, node

SCHEMA = """
node Task { slug: String @key  status: String  owner: String?  weight: F32?  due: DateTime? }
edge Blocks: Task -> Task { @key(@src, @dst) }
"""
ROWS = [
    node("Task", slug="a", status="open", weight=0.1, due="2026-03-01T08:00:00Z"),
    node("Task", slug="b/é ?", status="open"),
    edge("Blocks", "a", "b/é ?"),
]
QUERIES = """
query tasks() { match { $t: Task } return { $t, $t.weight, $t.due } order { $t.slug } }
query claim($slug: String) {
  update Task set { status: "claimed" } where slug = $slug if status = "open" returning { slug }
}
query reopen() { update Task set { status: "open" } where status = "claimed" }
"""
# Ids, times and addresses, which differ between two graphs with the same history.
ACCIDENTS = re.compile(r'[0-9A-Z]{26}|[0-9a-f]{16}|"(operation_id|uri)": "[^"]*"')


def session(graph):
    """Arguments, and standard input."""
    queries = graph.file(QUERIES, ".gq")
    tasks = ["query", "tasks", "--query", queries]
    claim = ["mutate", "claim", "--query", queries, "--params", '{"slug":"a"}', "--json"]
    load = ["load", "--data", "-", "--json", "--mode"]
    row = json.dumps(node("Task", slug="c", status="open"))
    for arguments in [
        *([*tasks, "--format", name] for name in ("json", "table", "jsonl", "csv", "kv")),
        [*tasks, "--json", "--encoding", "classic"],
        [*tasks, "--json", "--snapshot", "nonsense"],
        [
            "query",
            "--query",
            graph.file("query q() { match { $t: Tusk } return { $t } }"),
            "--json",
        ],
        ["query", "-e", "show all;", "--set", "ann_nprobes=3"],
        ["lint", "--query", queries, "--json"],
        [*claim, "--if-manifest-version", "1"],
        [*claim, "--if-table-version", "Task=2", "--idempotency-key", "k é", "-m", "mine"],
        [*claim, "--if-table-version", "Task=2", "--idempotency-key", "k é", "-m", "mine"],
        claim,
        ["branch", "create", "x/y", "--json"],
        ["branch", "create", "x/y", "--json"],
        ["mutate", "reopen", "--query", queries, "--branch", "x/y", "--json"],
        ["branch", "diff", "x/y", "--json"],
        ["mutate", "-e", 'branch merge "x/y"', "--json"],
        ["branch", "delete", "x/y", "--yes", "--json"],
        ["branch", "list"],
        ["commit", "list", "--limit", "2", "--json"],
        ["history", "Task", "b/é ?", "--json"],
        ["optimize", "--json"],
        ["schema", "show"],
        ["snapshot", "--json"],
        ["export"],
        ["export", "--type", "Tusk", "--json"],
    ]:
        yield arguments, ""
    yield [*load, "append"], row
    yield [*load, "append"], row
    yield [*load, "merge"], "{}"
    yield [*load, "merge", "--type", "Task", "--if-table-version", "Blocks=2"], "slug;status\nd;x"
    yield ["ingest", "--data", "-", "--branch", "new", "--json"], row
    yield [*load, "overwrite", "--yes", "--if-commit", "stale"], row


def test_the_same_commands_give_the_same_output(new_graph, serve):
    direct, served = new_graph(SCHEMA, ROWS), new_graph(SCHEMA, ROWS)
    remote = serve(served).through(served)
    codes = set()
    for arguments, stdin in session(direct):
        here, there = (
            graph.run(*arguments, stdin=stdin, status=(0, 1, 4)) for graph in (direct, remote)
        )
        assert here.returncode == there.returncode, arguments
        assert ACCIDENTS.sub("", here.stdout) == ACCIDENTS.sub("", there.stdout), arguments
        codes.add(here.returncode)
    assert codes == {0, 1, 4}


@pytest.fixture
def remote(new_graph, serve, tmp_path):
    graph = new_graph(SCHEMA, ROWS)
    (tmp_path / "queries").mkdir()
    (tmp_path / "queries/tasks.gq").write_text(QUERIES)
    return serve(graph, "--queries", tmp_path / "queries", "--graph-id", "tasks").through(graph)


def test_a_stored_query_is_run_by_name_and_by_its_own_verb(remote):
    assert remote.json("query", "tasks")["row_count"] == 2
    claim = ["claim", "--params", '{"slug":"a"}']
    assert "run it with mutate" in remote.json("query", *claim, status=1)["error"]
    assert remote.json("mutate", *claim, "--if-commit", remote.head())["rows"] == [{"slug": "a"}]
    remote.json("mutate", *claim, status=4)
    assert remote.json("query", "unknown", status=1)["reason"] == "not_found"


def test_a_refusal_reaches_a_client_that_is_still_sending(remote):
    rows = "".join(
        json.dumps(node("Task", slug=f"t{n}", status="x" * 1000)) + "\n" for n in range(8000)
    )
    assert remote.load(rows, "--branch", "absent", status=1)["reason"] == "not_found"
    assert remote.load("{}\n" + rows, status=1)["diagnostic"]["line"] == 1
