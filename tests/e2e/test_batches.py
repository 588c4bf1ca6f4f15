"""Many rows from one parameter: through each front, in merges, and in examples/agent-memory."""

import json
import subprocess
import sys

import jsonschema
import pytest

from support import ROOT, node

SCHEMA = """node Memory { slug: String @key  hits: I64  meta: Json? }
node Topic { name: String @key }
edge About: Memory -> Topic { @key(@src, @dst) }"""
QUERIES = """
query remember($rows: [{ slug: String, topic: String, meta: Json? }]) {
  match { from unnest($rows) as $r }
  upsert Memory { slug: $r.slug, hits: coalesce(hits, 0) + 1, meta: $r.meta }
  upsert Topic { name: $r.topic }
  insert About { from: $r.slug, to: $r.topic }
}
query totals() { match { $m: Memory, $m about $t } return { count(*), sum($m.hits) as hits } }
query memories() { match { $m: Memory } return { collect($m) } }
"""
ROWS = [{"slug": f"m{n}", "topic": f"t{n % 7}", "meta": {"n": n}} for n in range(500)]


def remember(graph, rows, *arguments):
    return graph.mutate(QUERIES, "remember", *arguments, params={"rows": rows})


def test_each_front_writes_a_list_as_one_commit(new_graph, serve):
    graph = new_graph(SCHEMA)
    server = serve(graph, "--queries", graph.file(QUERIES, ".gq"))
    before = graph.snapshot()["manifest_version"]
    call = {"params": {"rows": ROWS}}

    def ask_mcp(method, **params):
        request = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
        return server.post("/mcp", request)["result"]

    (tool,) = [one for one in ask_mcp("tools/list")["tools"] if one["name"] == "remember"]
    jsonschema.validate(call, tool["inputSchema"])
    for wrong in ({"slug": "a"}, {"slug": "a", "topic": 1}, {**ROWS[0], "extra": 1}):
        if "extra" not in wrong:  # some hosts refuse a schema that forbids other members
            with pytest.raises(jsonschema.ValidationError):
                jsonschema.validate({"params": {"rows": [wrong]}}, tool["inputSchema"])
        refused = server.post("queries/remember", {"params": {"rows": [*ROWS, wrong]}}, status=400)
        assert "param 'rows': item 500: " in refused["error"]

    for reply in [
        remember(graph, ROWS),
        server.post("queries/remember", call),
        ask_mcp("tools/call", name="remember", arguments=call)["structuredContent"],
        server.post("transaction", {"steps": [{"name": "remember", **call}]})["steps"][0],
    ]:
        assert (reply["affected_nodes"], reply["affected_edges"]) == (507, 500)
    assert graph.snapshot()["manifest_version"] == before + 4
    assert graph.rows(QUERIES, "totals") == [{"count": 500, "hits": 2000}]


def test_a_repeated_key_is_logged_once(new_graph):
    graph = new_graph("node Tagged { slug: String @key  tags: [String]? }")
    append = """query append($keys: [String], $tags: [String]) {
      match { from unnest($keys) as $key, from unnest($tags) as $tag }
      upsert Tagged { slug: $key, tags: coalesce(tags, []) || [$tag] } returning { tags }
    }"""
    tags = [f"t{n:03}" for n in range(300)]
    # The final row has 2 KB. Its 300 states together have 300 KB.
    limited = "set write_max_bytes = 5000; " + append
    assert graph.mutate(limited, params={"keys": ["a"], "tags": tags})["rows"] == [{"tags": tags}]


def test_rows_that_grow_with_each_repeat_meet_the_memory_limit(new_graph):
    graph = new_graph("node Text { k: I64 @key  text: String? }")
    # Each key ends in another round, so no one round holds 1 MiB, but the rows together do.
    rows = [{"k": k, "last": n == k} for k in range(30) for n in range(k + 1)]
    grow = """query grow($rows: [{ k: I64, last: Bool }], $big: String) {
      match { from unnest($rows) as $r }
      upsert Text { k: $r.k, text: if($r.last, $big, text) }
    }"""
    params = {"rows": rows, "big": "x" * 50_000}
    refused = graph.mutate(grow, "--memory-limit", "1MiB", params=params, status=1)
    assert refused["reason"] == "resource_limit"
    assert graph.mutate(grow, "--memory-limit", "4MiB", params=params)["affected_nodes"] == 30


def test_a_batch_meets_rows_that_are_folded_on_s3(new_s3_graph):
    graph = new_s3_graph(SCHEMA)
    remember(graph, ROWS[:300])
    graph.json("optimize")
    remember(graph, ROWS[200:])
    assert graph.rows(QUERIES, "totals") == [{"count": 500, "hits": 600}]


@pytest.mark.parametrize("slug", ["old", "new"])
def test_a_merge_loses_no_count_of_an_upsert(new_graph, slug):
    graph = new_graph(SCHEMA, [node("Memory", slug="old", hits=1)])
    graph.json("branch", "create", "other")
    for branch in ("main", "other"):
        remember(graph, [{"slug": slug, "topic": "t"}], "--branch", branch)
    assert graph.json("branch", "merge", "other", status=(1, 75))["reason"] == "merge_conflict"


def test_a_digest_covers_the_properties_of_listed_nodes(new_graph):
    graph = new_graph(SCHEMA, [node("Memory", slug=slug, hits=1) for slug in "ab"])
    before = graph.query(QUERIES, "memories", "--digest")["digest"]
    graph.load([node("Memory", slug="b", hits=2)])
    assert graph.query(QUERIES, "memories", "--digest")["digest"] != before


def test_the_example_recalls_what_was_true_at_a_time(tmp_path):
    command = [sys.executable, ROOT / "examples/agent-memory/memory.py"]

    def memory(*arguments):
        done = subprocess.run(
            [*command, "--store", tmp_path / "memory.omni", *arguments],
            stdout=subprocess.PIPE,
            check=True,
        )
        return [json.loads(line) for line in done.stdout.splitlines()]

    for _ in range(2):
        memory("remember", ROOT / "examples/agent-memory/facts.jsonl")
    best, *others = memory("recall", "Where does Ada live?")
    assert (best["slug"], best["heard"], best["source"]) == ("ada-home-2", 2, "chat")
    assert "Lisbon's office is closed on Fridays" in best["related"]
    assert "ada-home-1" not in [fact["slug"] for fact in others]
    earlier = memory("recall", "Where does Ada live?", "--at", "2025-01-01")
    assert earlier[0]["slug"] == "ada-home-1"
