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

GRAPHS = ("graph.omni", "backup.omni", "replica.omni")
CLAIM = """query q($slug: String) {
  update Job set { state: "claimed" } where slug = $slug if state = "open" returning { rank }
}"""
RUNS = 'query q() { match { $j: Job { slug: "j0002" } } return { $j.runs } }'
LONG_WORD = "long" * 40
TOKENS = {"helper": "token-of-helper"}
RESTRICTED_POLICY = """
version: 1
groups: { helpers: [helper] }
rules:
  - id: no-secrets
    allow: { actors: { group: helpers }, actions: [read, change], hide: [Note.secret] }
"""
RESTRICTED_CLAIM = {"query": CLAIM, "params": {"slug": "j0050"}, "idempotency_key": "restricted"}
JOB_QUERIES = [
    """query q() { match { $j: Job { state: "open" } } return { $j.slug, $j.rank }
       order { $j.rank desc } limit 5 }""",
    """query q() { match { $j: Job  search($j.text, "東京 resume") }
       return { $j.slug, $j.runs, $j.meta["by"] as by } }""",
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


def answers_of_format_2(graph, backup, replica):
    for copy in (graph, backup):
        yield from answers(copy)
        yield from map(copy.rows, JOB_QUERIES)
        yield [purge["purge_id"] for purge in copy.json("purges")["purges"]]
        history = copy.json("history", "Job", "j0001")["history"]
        yield [[entry["graph_commit_id"], entry["op"]] for entry in history]
        # Both sides have claimed one job, which only their write marks tell.
        refusal = copy.json("branch", "merge", "rival", "--dry-run", status=(0, 1))
        yield [conflict["entity_id"] for conflict in refusal["merge_conflicts"]]
        for listing in ("--unpublished", "--unattached"):
            for commit in copy.json("commit", "list", listing)["commits"]:
                yield copy.rows(RUNS, "--snapshot", commit["graph_commit_id"])
    yield from replica.export()


def place_objects(objects, directory):
    for key, data in objects.items():
        (directory / key).parent.mkdir(parents=True, exist_ok=True)
        (directory / key).write_bytes(data)


def _id(row):
    return row.get("id") or row["data"]["id"]
