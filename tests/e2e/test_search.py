"""Search through folds, branches, merges and history, judged by brute force over the export."""

import math
import random
import time
from collections import Counter
from pathlib import Path

import pytest

from support import Graph, edge, node

SCHEMA = """
node Doc { slug: String @key  shelf: I32  body: String? @index  v: Vector(4)? @index }
node Person { slug: String @key }
edge Likes: Person -> Doc
"""
RANKED = """query q($text: String) {
  match { $d: Doc  $d.shelf < 3 } return { $d.slug, bm25($d.body, $text) as score }
  order { bm25($d.body, $text) } limit 8 }"""
MATCHING = "query q($text: String) { match { $d: Doc  search($d.body, $text) } return { $d.slug } }"
NEAR_LIKED = """query q($v: Vector(4)) {
  match { $p: Person { slug: "ann" }  $p likes $d } return { $d.slug }
  order { nearest($d.v, $v) } limit 5 }"""


def documents(generator, slugs):
    def words():
        return " ".join(
            f"w{int(generator.paretovariate(0.7)) % 60}" for _ in range(generator.randrange(9))
        )

    rows = [
        node(
            "Doc",
            slug=slug,
            shelf=generator.randrange(5),
            body=words(),
            v=[generator.randrange(-999, 999) for _ in range(4)],
        )
        for slug in slugs
    ]
    return rows + [edge("Likes", "ann", slug) for slug in slugs[::7]]


def bm25(docs, terms):
    counts = {doc["slug"]: Counter(doc["body"].split()) for doc in docs}
    average = sum(count.total() for count in counts.values()) / max(len(docs), 1)
    scores = Counter()
    for term in terms:
        holders = [slug for slug, count in counts.items() if term in count]
        idf = math.log(1 + (len(docs) - len(holders) + 0.5) / (len(holders) + 0.5))
        for slug in holders:
            tf, length = counts[slug][term], counts[slug].total()
            scores[slug] += idf * 2.2 * tf / (tf + 1.2 * (0.25 + 0.75 * length / average))
    return scores


def check(graph, *where):
    lines = graph.export(*where)
    docs = [line["data"] for line in lines if line.get("type") == "Doc"]
    scores = bm25(docs, ["w2", "w7"])
    params = {"text": "W2, w7"}
    found = graph.rows(MATCHING, *where, params=params)
    assert sorted(row["d.slug"] for row in found) == sorted(scores)

    ranked = graph.rows(RANKED, *where, params=params)
    best = sorted(
        (-round(scores[d["slug"]], 9), d["slug"])
        for d in docs
        if d["shelf"] < 3 and d["slug"] in scores
    )
    assert [row["d.slug"] for row in ranked] == [slug for _, slug in best[:8]]
    assert [row["score"] for row in ranked] == pytest.approx([-s for s, _ in best[:8]], rel=1e-6)

    liked = {line["to"] for line in lines if "edge" in line}
    near = sorted((math.dist(d["v"], [9, 9, 9, 9]), d["slug"]) for d in docs if d["slug"] in liked)
    found = graph.rows(NEAR_LIKED, *where, params={"v": [9, 9, 9, 9]})
    assert [row["d.slug"] for row in found] == [slug for _, slug in near[:5]]
    return ranked


def test_results_hold_across_indexing_branches_merges_and_history(new_graph):
    generator = random.Random(8)
    slugs = [f"d{i}" for i in range(900)]
    graph = new_graph(SCHEMA, [node("Person", slug="ann"), *documents(generator, slugs[:600])])
    first, unindexed = graph.head(), check(graph)
    graph.json("optimize")
    assert len(list((graph.scratch / "graph.omni/indexes").iterdir())) == 4
    assert check(graph) == unindexed

    graph.json("branch", "create", "a")
    graph.load(documents(generator, slugs[500:]), "--branch", "a")
    graph.json("branch", "create", "b", "--from", "a")
    graph.mutate('query q() { delete Doc where slug starts_with "d7" }', "--branch", "b")
    partly_indexed = check(graph, "--branch", "b")
    graph.json("optimize")
    assert check(graph, "--branch", "b") == partly_indexed

    graph.load(documents(generator, slugs[10:50]))
    assert graph.json("branch", "merge", "b")["outcome"] == "merged"
    check(graph)
    graph.mutate("query q() { delete Doc where shelf >= 0 }")
    assert check(graph) == []
    graph.load(documents(generator, slugs[:300]))
    check(graph)
    assert check(graph, "--snapshot", first) == unindexed


def test_every_script_gives_the_same_results_with_and_without_an_index(new_graph):
    generator = random.Random(3)
    pieces = [
        "数据",
        "库",
        "迁移",
        "nginx",
        " ",
        "ภาษา",
        "ไทย",
        "résumé ",
        " the ",
        "サーバー",
        "，",
    ]
    rows = [
        node("Doc", slug=f"d{i}", shelf=0, body="".join(generator.choices(pieces, k=6)))
        for i in range(300)
    ]
    graph = new_graph(SCHEMA, rows)

    def results():
        phrases = MATCHING.replace("search(", "phrase(")
        return [
            graph.rows(query, params={"text": text})
            for query in (RANKED, phrases.replace("} }", "} order { $d.slug } }"))
            for text in ("数据库", "库", "ไทย the", "the", "resume")
        ]

    unindexed = results()
    graph.json("optimize")
    assert results() == unindexed and sum(map(bool, unindexed)) == len(unindexed) - 1
    holders = [row["data"]["slug"] for row in rows if "数据库" in row["data"]["body"]]
    assert [row["d.slug"] for row in unindexed[5]] == sorted(holders)


def test_pages_of_a_fused_ranking_hold_each_row_once(new_graph):
    docs = [
        node("Doc", slug=f"d{i}", shelf=0, body="cat" + " x" * (i * 7 % 20), v=[i, 0, 0, 0])
        for i in range(20)
    ]
    graph = new_graph(SCHEMA, docs)
    page = """query q($size: I64, $skipped: I64) { match { $d: Doc } return { $d.slug }
      order { rrf(nearest($d.v, [0, 0, 0, 0]), bm25($d.body, "cat")) }
      limit $size offset $skipped }"""

    def rows(size, skipped):
        return graph.rows(page, params={"size": size, "skipped": skipped})

    assert [row for skipped in range(0, 20, 5) for row in rows(5, skipped)] == rows(20, 0)


def test_a_slow_pattern_keeps_to_the_deadline(new_graph):
    generator = random.Random(5)
    rows = [
        node("Doc", slug=f"d{i}", shelf=0, body="".join(generator.choices("ab", k=5000)))
        for i in range(200)
    ]
    slow = 'query q() { match { $d: Doc  matches($d.body, "a[ab]{1000}x") } return { count(*) } }'
    graph = new_graph(SCHEMA, rows)
    assert "timeout_ms" in graph.query(slow, "--timeout", "200ms", status=1)["error"]


@pytest.fixture
def outdated(new_graph):
    """A graph whose only text index has the terms of the earlier analyzer."""
    rows = [node("Doc", slug=f"d{i}", shelf=0, body=f"第{i}号résumé") for i in range(300)]
    graph = new_graph(SCHEMA.replace("@index", '@index(fulltext, analyzer="english_v1")', 1), rows)
    graph.json("optimize")
    graph.json("schema", "apply", "--schema", graph.file(SCHEMA, ".pg"))
    return graph


def index_kinds(graph):
    return {path.suffix[:6] for path in Path(graph.store, "indexes").glob("*.text*")}


def test_the_first_search_rebuilds_an_index_of_the_earlier_analyzer(outdated):
    assert index_kinds(outdated) == {".text0"}
    assert len(outdated.rows(MATCHING, params={"text": "resume"})) == 300
    assert index_kinds(outdated) == {".text0", ".text3"}
    assert outdated.rows(MATCHING, params={"text": "17"}) == [{"d.slug": "d17"}]
    assert not list(Path(outdated.store, "tmp").glob("*.text0-*"))


def test_no_write_deadline_or_second_reader_waits_for_a_rebuild(outdated):
    write = 'query q() { match { $d: Doc  search($d.body, "17") } update $d set { shelf: 1 } }'
    assert outdated.mutate(write)["affected_nodes"] == 1
    assert len(outdated.rows(MATCHING, "--timeout", "1m", params={"text": "resume"})) == 300

    [old] = Path(outdated.store, "indexes").glob("*.text0")
    period = int(time.time()) // 600
    for claimed in (period, period + 1):
        Path(outdated.store, "tmp", f"{old.name}-{claimed}").write_text("\n")
    assert len(outdated.rows(MATCHING, params={"text": "resume"})) == 300
    assert index_kinds(outdated) == {".text0"}


def test_a_backup_that_rebuilt_an_index_itself_stays_searchable(outdated):
    copy = Graph(str(outdated.scratch / "copy.omni"), outdated.scratch)
    outdated.json("backup", copy.store)
    for graph in (copy, outdated):
        graph.rows(MATCHING, params={"text": "17"})
    outdated.json("cleanup", "--keep", "1", "--confirm")
    assert outdated.json("backup", copy.store)["objects_removed"] > 0
    assert copy.rows(MATCHING, params={"text": "17"}) == [{"d.slug": "d17"}]


def test_a_running_server_takes_up_repaired_indexes(new_graph, serve):
    graph = new_graph(
        SCHEMA, [node("Doc", slug=str(n), shelf=0, body=f"w{n % 9}") for n in range(600)]
    )
    graph.json("optimize")
    requests = [{"query": query, "params": {"text": "w2"}} for query in (MATCHING, RANKED)]
    expected = [graph.rows(request["query"], params=request["params"]) for request in requests]
    for body in (graph.scratch / "graph.omni/indexes").glob("*.*-*"):
        body.chmod(0o600)
        body.write_bytes(bytes(body.stat().st_size))
    servers = [serve(graph) for _ in requests]
    for server, request in zip(servers, requests, strict=True):
        assert "corrupt" in server.request("POST", "query", request, status=500).text
    graph.json("repair")
    for server, request, rows in zip(servers, requests, expected, strict=True):
        assert server.post("query", request)["rows"] == rows
