"""A migration discards values only when it is told to, by whichever way it comes."""

import json

import pytest

from support import edge, node, run_json
from support.mcp_client import tool_call

SCHEMA = """
node Task { slug: String @key  note: String?  tags: [String]? }
node Person { name: String @key }
edge Blocks: Task -> Task { why: String? }
"""
ROWS = [
    node("Task", slug="a", note="", tags=[]),
    node("Task", slug="b"),
    node("Person", name="ada"),
    edge("Blocks", "a", "b", why="order"),
]
NO_PERSON = SCHEMA.replace("node Person { name: String @key }", "")
NO_NOTE = SCHEMA.replace("note: String?", "")
BARE = "node Task { slug: String @key }"


def migrate(graph, verb, schema, *flags, **options):
    return graph.json("schema", verb, "--schema", graph.file(schema, ".pg"), *flags, **options)


@pytest.mark.parametrize("is_folded", [False, True])
def test_a_drop_is_refused_while_it_would_discard_a_value(new_graph, is_folded):
    graph = new_graph(SCHEMA, ROWS)
    if is_folded:
        graph.run("optimize")
    head = graph.head()
    for schema, lost in [
        (NO_PERSON, ["the rows of Person"]),
        (SCHEMA.replace("{ why: String? }", ""), ["the values of Blocks.why"]),
        (SCHEMA.replace("note:", "remark:"), ["the values of Task.note"]),
        (
            BARE,
            [
                *("the values of Task.note", "the values of Task.tags"),
                *("the rows of Person", "the rows of Blocks"),
            ],
        ),
    ]:
        plan = migrate(graph, "plan", schema)
        assert plan["supported"] and sorted(plan["discards"]) == sorted(lost)
        refusal = migrate(graph, "apply", schema, status=1)["error"]
        assert all(part in refusal for part in [*lost, "--allow-data-loss"])
    assert graph.head() == head

    graph.mutate('query q() { delete Person where name = "ada" }')
    graph.load([node("Task", slug="a", note=None, tags=[])])
    emptied = NO_PERSON.replace("note: String?", "")
    assert "discards" not in migrate(graph, "plan", emptied)
    assert migrate(graph, "apply", emptied)["applied"]
    renamed = emptied.replace("tags: [String]?", 'labels: [String]? @rename_from("tags")')
    assert migrate(graph, "apply", renamed)["applied"]
    assert migrate(graph, "apply", BARE, "--allow-data-loss")["applied"]


def test_http_and_mcp_need_the_flag_too(new_graph, serve):
    graph = new_graph(SCHEMA, ROWS)
    server = serve(graph)

    def call_tool(**arguments):
        return server.post("/mcp", tool_call("schema_apply", **arguments))["result"]

    head = graph.head()
    for flag in ({}, {"allow_data_loss": False}):
        server.post("schema/apply", {"schema_source": NO_PERSON, **flag}, status=400)
        assert call_tool(schema_source=NO_PERSON, **flag)["isError"]
    assert graph.head() == head
    assert migrate(server.through(graph), "apply", NO_PERSON, "--allow-data-loss")["applied"]
    assert call_tool(schema_source=BARE, allow_data_loss=True)["structuredContent"]["applied"]


def test_a_value_that_wins_the_race_to_the_commit_is_kept(new_s3_graph, minio, proxy):
    graph = new_s3_graph(SCHEMA, [node("Task", slug="a")])
    rivals = []

    def write_first(exchange):
        if exchange.conditional and not rivals:
            rivals.append(graph.load([node("Task", slug="b", note="late")], env=minio.env))

    proxy.choose_fault = write_first
    assert "Task.note" in migrate(graph, "apply", NO_NOTE, status=1)["error"]
    assert len(rivals) == 1 and "late" in json.dumps(graph.export())


def test_a_cluster_changes_no_graph_if_one_would_lose_data(tmp_path):
    (tmp_path / "cluster.yaml").write_text(
        "{version: 1, graphs: {empty: {schema: s.pg}, full: {schema: s.pg}}}"
    )
    (tmp_path / "s.pg").write_text(SCHEMA)

    def cluster(verb, *flags, **options):
        return run_json("cluster", verb, "--config", tmp_path, *flags, **options)

    def dispositions(*flags):
        return {
            each["resource"]: each["disposition"] for each in cluster("plan", *flags)["changes"]
        }

    cluster("apply")
    full = ["--cluster", tmp_path, "--graph", "full"]
    run_json("load", "--mode", "append", "--data", "-", *full, stdin=json.dumps(ROWS[2]))
    (tmp_path / "s.pg").write_text(NO_PERSON)
    assert "the rows of Person" in cluster("apply", status=1)["error"]
    assert dispositions() == {"schema.empty": "applied", "schema.full": "blocked"}
    assert dispositions("--allow-data-loss")["schema.full"] == "applied"
    assert cluster("apply", "--allow-data-loss")["state_revision"] == 2
    assert cluster("plan")["converged"]


def test_mcp_returns_every_row_that_a_write_took(new_graph, serve):
    server = serve(new_graph(SCHEMA, [node("Task", slug=f"t{i}") for i in range(150)]))
    take = 'query q() { delete Task where slug != "" returning { slug } }'
    reply = server.post("/mcp", tool_call("mutate", query=take))
    assert len(reply["result"]["structuredContent"]["rows"]) == 150


def test_a_feed_drops_nothing_from_a_graph_that_is_not_known_to_follow_it(new_graph):
    kept, dropped = "node Kept { k: String @key }\n", "node Dropped { k: String @key }"
    source = new_graph(kept + dropped, [node("Kept", k="a")])
    other = new_graph(kept + dropped, [node("Kept", k="a"), node("Dropped", k="only here")])
    before = source.head()
    source.json("schema", "apply", "--schema", source.file(kept))
    block = source.file(source.run("commit", "changes", source.head(), "--json").stdout)

    refusal = other.json("changes", "apply", "--data", block, status=1)
    assert "the rows of Dropped" in refusal["error"]
    assert len(other.export()) == 2
    other.json("changes", "apply", "--data", block, "--after", before)
    assert other.export() == source.export()
