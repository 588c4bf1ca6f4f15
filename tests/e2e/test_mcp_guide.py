"""What a model is told over MCP: the list of tools, and the guide with its examples."""

import json
import re

import jsonschema
import pytest

from support import ROOT, run
from support.mcp_client import McpClient
from support.tasks import shared_file

# The made-up types of the guide's text.
BOOKS = """
node Author { name: String @key }
node Book { isbn: String @key  title: String  year: I32?  tags: [String]?  meta: Json?
            embedding: Vector(3)? }
node Task { slug: String @key  status: String  priority: I32  owner: String? }
edge Wrote: Author -> Book
edge Cites: Book -> Book { weight: F64? }
edge Blocks: Task -> Task
"""
READS = {"limit 5", " in $ids"}
TEXT = {"bm25(", "phrase("}
EDGES = {"count {", "not {", "$e:"}
LOOPS = {"{1,3}", "nodes($p)", "pagerank(", "components("}
KEYED = {"if absent", "upsert", " if $x.", "delete $x"}
QUEUE = {"limit 1 returning"}

# Each schema, and what its examples must show.
SCHEMAS = {
    "books": (BOOKS, READS | TEXT | EDGES | LOOPS | KEYED | {"rrf(", "unnest($x.", '["kind"]'}),
    "task-tracker": (
        (ROOT / "examples/task-tracker/schema.pg").read_text(),
        READS
        | TEXT
        | EDGES
        | LOOPS
        | KEYED
        | QUEUE
        | {"insert Blocks", "coalesce(", "date_trunc("},
    ),
    "agent-memory": (
        (ROOT / "examples/agent-memory/schema.pg").read_text(),
        READS | TEXT | EDGES | KEYED | {"nearest(", "rrf(", "insert About"},
    ),
    "no edges": ("node A { k: I64 @key  done: Bool  n: U64 }", READS | KEYED | QUEUE),
    "no keys": (
        "node A { status: String  n: F32 @range(n, 0.1..0.2) } edge To: A -> A { w: I32 }",
        READS | TEXT | EDGES | LOOPS | QUEUE | {"insert To"},
    ),
    "keywords": (
        """node Match { in: String @key  null: enum(not, or)  true: Bool  limit: I32  x: String
                        from: Date  rows: [I32] }
           node Query { return: String  where: I32 @key(return, where) }
           edge Not: Match -> Match  edge Contains: Query -> Match  edge Query: Query -> Query""",
        READS | TEXT | EDGES | LOOPS | KEYED | {"insert Not"},
    ),
    "constraints": (
        """node Coded { code: String @key  @check(code, "^[A-Z]{3}$") }
           node Owned { k: String @key  s: String }
           node Few { k: enum(a) @key  n: I32 @unique  @range(n, 3..3) }
           node Fine { day: Date  n: I32 @key(day, n)  mail: String @unique @default("none")
                       low: I32  high: F64  @range(low, ..-5)  @range(high, 100..) }
           edge Owner: Owned -> Coded @card(1..1)
           edge Pair: Fine -> Fine @card(0..1) { kind: enum(a, b)  @key(@src, @dst, kind) }""",
        READS | EDGES | LOOPS | KEYED | {"insert Pair"},
    ),
    "nothing to insert": ('node A { k: String @key  s: String  @check(k, "^x") }', READS | TEXT),
    "vectors": ("node V { v: Vector(4096) }", READS | {"nearest(", "insert V"}),
    "blobs": ("node B { b: Blob }", READS | {"insert B"}),
    "no properties": ("node A {} edge E: A -> A", READS | EDGES | LOOPS),
    "many types": (
        "".join(f"node T{n} {{ k: String @key  s: String }}\n" for n in range(300))
        + "".join(f"edge E{n}: T{n} -> T{min(n + 1, 299)}\n" for n in range(300)),
        READS | TEXT | EDGES | LOOPS | KEYED,
    ),
}


def run_examples(client, refused=(), **arguments):
    """Returns their GQ. `refused` is how the `about` of those that must fail starts."""
    tools = client.tools()
    sources = []
    for topic in client.whole("gq_guide", **arguments)["topics"]:
        for example in topic["examples"]:
            call = example["arguments"]
            jsonschema.Draft202012Validator(tools[example["tool"]]["inputSchema"]).validate(call)
            result = client.call(example["tool"], example["about"].startswith(refused), **call)
            if example["about"].startswith(("Add", "Write", "Change", "Take")):
                assert result["commit"], example
            sources.append(call.get("query", ""))
    return "\n".join(sources)


@pytest.mark.parametrize("name", SCHEMAS)
def test_every_example_runs_and_leaves_the_graph_alone(new_graph, serve, name):
    schema, shown = SCHEMAS[name]
    graph = new_graph(schema)
    if name == "task-tracker":
        graph.load((ROOT / "examples/task-tracker/seed.jsonl").read_text())
    head = graph.head()
    client = McpClient(serve(graph))
    sources = run_examples(client)
    assert {part for part in shown if part not in sources} == set()
    assert (graph.head(), client.call("branch_list")["branches"]) == (head, ["main"])


@pytest.mark.parametrize("name", ["second-brain", "pharma-intel", "industry-intel"])
def test_every_example_runs_on_a_cookbook(new_graph, serve, name):
    schema = shared_file(f"cookbooks/{name}/schema.pg")
    if schema is None:
        pytest.skip("the cookbook is not at hand; set OMNIGRAPH_SHARED")
    sources = run_examples(McpClient(serve(new_graph(schema.read_text()))))
    assert {part for part in READS | TEXT | EDGES | KEYED if part not in sources} == set()


def test_examples_follow_the_type_and_the_branch_asked_for(new_graph, serve):
    client = McpClient(serve(new_graph(SCHEMAS["keywords"][0])))
    assert "insert Query" in run_examples(client, type="Query")
    assert "insert Contains" in run_examples(client, type="edge:Contains")
    assert "did you mean 'Match'" in client.call("gq_guide", fails=True, type="Mach")["error"]
    client.call("branch_create", name="next")
    client.call("schema_apply", schema_source=BOOKS, branch="next")
    assert "$x: Book" in run_examples(client, branch="next", type="Book")
    (topic,) = client.call("gq_guide", topic="paths")["topics"]
    assert topic["topic"] == "paths"


@pytest.fixture
def books(new_graph):
    return new_graph(BOOKS)


def test_the_queries_in_the_guide_and_the_instructions_compile(books, serve):
    client = McpClient(serve(books))
    instructions = client.ask("initialize")["instructions"]
    assert len(instructions.encode()) < 2000
    for word in ("gq_guide", "bm25", "nearest", "hop ranges", "count(", "returning"):
        assert word in instructions
    guide = client.call("gq_guide")
    assert "page" not in guide
    text = "\n".join([instructions, *(topic["guide"] for topic in guide["topics"])])
    queries = re.findall(r"^ *(query \w+\(.*)", text, re.MULTILINE)
    assert len(queries) > 10
    for query in queries:
        assert client.call("lint", query=query)["status"] == "ok", query


def test_a_read_only_connection_is_taught_no_write(books, serve):
    client = McpClient(serve(books), path="/mcp?read_only=true")
    assert "insert" not in run_examples(client)
    assert "update" not in client.ask("initialize")["instructions"]
    client.call("gq_guide", fails=True, tool="mutate")


POLICY = """
version: 1
groups: { narrow: [narrow], readers: [reader], unbranched: [unbranched] }
rules:
  - id: narrow
    allow:
      actors: { group: narrow }
      actions: [read, change]
      types: [Book, Cites]
      hide: [Book.year, Book.embedding]
  - { id: branches, allow: { actors: { group: narrow }, actions: [branch_create, branch_delete] } }
  - { id: read, allow: { actors: { group: readers }, actions: [read] } }
  - { id: change, allow: { actors: { group: unbranched }, actions: [read, change] } }
"""


def test_examples_show_only_what_the_caller_may_see_and_do(books, serve):
    tokens = {actor: f"token-of-{actor}" for actor in ("narrow", "reader", "unbranched")}
    server = serve(books, "--policy", books.file(POLICY, ".yaml"), tokens=tokens)
    # A row that has hidden properties may not be deleted.
    sources = run_examples(McpClient(server, "narrow"), refused="Delete")
    assert "insert Cites" in sources
    assert not re.search("Author|Task|wrote|year|embedding", sources)
    for actor in ("reader", "unbranched"):
        sources = run_examples(McpClient(server, actor))
        assert "Author" in sources and "insert" not in sources


def check_portable(schema):
    """The subset of JSON Schema that the APIs of Anthropic, OpenAI and Gemini all take."""
    if "anyOf" in schema:
        assert list(schema) == ["anyOf"]
        parts = schema["anyOf"]
    else:
        assert schema["type"] in ("object", "array", "string", "number", "integer", "boolean")
        usual = {"type", "description", "properties", "required", "items", "enum", "default"}
        assert set(schema) <= usual | {"format", "minItems", "maxItems"}
        assert schema.get("format", "date-time") == "date-time"
        assert schema.get("properties", True)
        assert set(schema.get("required", [])) <= set(schema.get("properties", []))
        parts = (
            [schema["items"]]
            if schema["type"] == "array"
            else schema.get("properties", {}).values()
        )
    for part in parts:
        check_portable(part)


def test_the_list_of_tools_is_short_and_true(books, serve):
    client = McpClient(serve(books))
    tools = client.tools()
    assert len(json.dumps(list(tools.values()), separators=(",", ":"))) < 20_000
    for name, tool in tools.items():
        check_portable(tool["inputSchema"])
        explained = client.call("gq_guide", tool=name)
        assert set(explained["arguments"]) >= set(tool["inputSchema"]["properties"])
        text = json.dumps([tool, explained])
        assert not re.search(r"--\w|command line|\bfiles?\b|load csv|gzip|Arrow", text), text

    def having(hint, value):
        return {name for name, tool in tools.items() if tool["annotations"].get(hint) is value}

    assert having("destructiveHint", False) == {"branch_create", "operation_status"}
    assert having("readOnlyHint", False) == having("destructiveHint", False) | having(
        "destructiveHint", True
    )
    assert having("destructiveHint", True) >= {"mutate", "load", "branch_delete", "schema_apply"}
    for name in having("destructiveHint", True):
        assert re.search(r"(?i)replace|delete|drop|overwrit", json.dumps(tools[name])), name


def test_stored_queries_make_portable_tools(serve, tmp_path):
    long_name = "a_very_long_name_" * 4
    (tmp_path / "schema.pg").write_text(BOOKS)
    (tmp_path / "queries").mkdir()
    body = "{ match { $b: Book } return { count($b) as books } }"
    (tmp_path / "queries/books.gq").write_text(f"""
        query kinds($a: I64, $b: String?, $c: Json?, $d: Date, $e: [U64]?, $f: Vector(3),
                    $g: [{{ at: DateTime?, meta: Json }}]) {body}
        query {long_name}1() {body}
        query {long_name}2() {body}""")
    (tmp_path / "cluster.yaml").write_text("""
        version: 1
        graphs:
          books: { schema: schema.pg, queries: queries/ }
          2nd: { schema: schema.pg, queries: queries/ }
        """)
    run("cluster", "apply", "--config", tmp_path)
    client = McpClient(serve(None, "--cluster", tmp_path))
    stored = {name: tool for name, tool in client.tools().items() if "__" in name}
    assert len(stored) == 6
    for name, tool in stored.items():
        assert re.fullmatch(r"[A-Za-z_][\w-]{0,63}", name)
        check_portable(tool["inputSchema"])
        if "kinds" not in name:
            assert client.call(name)["rows"] == [{"books": 0}]
    assert client.call(f"2nd__{long_name}1")["rows"] == [{"books": 0}]
    assert client.call("gq_guide", graph="2nd", topic="search")["topics"][0]["examples"]
