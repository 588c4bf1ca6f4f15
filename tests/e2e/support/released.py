"""What the graphs in tests/formats are asked."""

QUERIES = [
    """query q() { match { $d: Doc } return { $d.name, bm25($d.body, "word3 runs") }
       order { bm25($d.body, "word3 runs") } limit 3 }""",
    """query q() { match { $d: Doc } return { $d.name }
       order { nearest($d.v, [7.0, 1.0, 0.0]) } limit 3 }""",
    """query q() { match { $a: Doc { name: "d4" }  $a <cites>{1,3} $b }
       return { $b.name } order { $b.name } }""",
    'query q() { match { $d: Doc { code: "c1" } } return { $d } }',
]


def answers(graph):
    """Main's export, how each other branch differs, the history, and reads through each index."""
    main = graph.export()
    yield from main
    for branch in graph.json("branch", "list")["branches"]:
        rows = graph.export("--branch", branch)
        yield {
            "branch": branch,
            "ids": sorted({_id(row) for row in rows} ^ {_id(row) for row in main}),
        }
    for commit in graph.json("commit", "list", "--limit", 3)["commits"]:
        yield {
            key: commit[key] for key in ("graph_commit_id", "merged_parent_commit_id", "message")
        }
    for query in QUERIES:
        yield graph.rows(query)
    for name in ("streamed", "d21"):
        yield graph.json("stream", "token", "--type", "Doc", "--id", name)["stream_token"]


def _id(row):
    return row.get("id") or row["data"]["id"]
