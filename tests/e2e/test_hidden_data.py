"""No route and no tool shows a restricted caller what its policy hides, or lets it change that."""

import json
import re
from dataclasses import dataclass, field
from urllib.parse import quote, urlencode

import pytest

from support import node
from support.hidden import (
    HIDDEN_PROPERTIES,
    HIDDEN_TYPES,
    MARK,
    MOCK_EMBEDDINGS,
    ROWS,
    SCHEMA,
    SHOWN,
    call_mcp,
    hidden_data,
    holds_mark,
    tool_names,
)
from support.streams import as_text, streamed

# The agent has every action, and only its right to read is limited. That must be enough.
POLICY = f"""
version: 1
groups: {{ admins: [admin], agents: [agent], workers: [worker], trusted: [admin, agent] }}
rules:
  - id: admins-read
    allow: {{ actors: {{ group: admins }}, actions: [read] }}
  - id: agents-read
    allow:
      actors: {{ group: agents }}
      actions: [read]{SHOWN}
  - id: all-else
    allow:
      actors: {{ group: trusted }}
      actions: [export, change, schema_apply, branch_create, branch_delete, branch_merge, admin,
                invoke_query, graph_list, commit_publish, commit_drop]
  - id: workers
    allow: {{ actors: {{ group: workers }}, actions: [invoke_query], queries: [count_notes] }}
"""
TOKENS = {name: f"token-of-{name}" for name in ("admin", "agent", "worker")}
STORED = """
query count_notes() { match { $n: Note } return { count($n) as notes } }
query people() { match { $p: Person } return { $p } }
query payroll() { match { $p: Person } return { $p.salary } }
query greet() { update Person set { age: 37 } where slug = "ada" returning { slug } }
"""
HIDDEN_NAME = re.compile(rf"\b({'|'.join([*HIDDEN_TYPES, *HIDDEN_PROPERTIES, 'pay', 'wage'])})\b")


@dataclass
class Way:
    """One operation of the table, and the requests that go after hidden data through it."""

    routes: str  # its operationIds
    tool: str | None
    shows: list = field(default_factory=list)  # these show an unrestricted caller a marked value
    others: list = field(default_factory=list)


def read(body, **fields):
    return {"query": f"query q() {{ {body} }}", **fields}


def set_salary(graph, value, branch, clause=""):
    update = f'update Person set {{ salary: "{value}", age: 40 }} where slug = "ken"'
    flags = ["--branch", branch, "--message", f"Ken gets {value}"]
    return graph.mutate(f"query q() {clause} {{ {update} }}", *flags)["commit"]


def migrate(graph, schema, branch="main"):
    flags = ["--branch", branch, "--message", MARK]
    graph.json("schema", "apply", "--schema", graph.file(schema, ".pg"), *flags)


def make_history(new_graph):
    """The salary was once called pay, and one branch calls it wage. Another conflicts with main."""
    unshared = SCHEMA.replace("interface Paid { salary: String? }", "").replace(
        " implements Paid", ""
    )
    graph = new_graph(
        unshared.replace("salary", "pay"),
        as_text(ROWS).replace("salary", "pay"),
        env=MOCK_EMBEDDINGS,
    )
    old = graph.head()
    migrate(graph, unshared.replace("salary: String?", 'salary: String? @rename_from("pay")'))
    for name in ("renamed", "draft", "spare"):
        graph.json("branch", "create", name)
    wage = unshared.replace("salary", "wage")
    migrate(graph, wage.replace("wage: String?", 'wage: String? @rename_from("salary")'), "renamed")
    set_salary(graph, f"{MARK}-draft", "draft")
    graph.load([node("Vault", slug=f"{MARK}-new", combination=MARK)], "--branch", "draft")
    proposal = set_salary(graph, f"{MARK}-proposed", "draft", "as commit")["graph_commit_id"]
    return graph, ways_to_rows(old, set_salary(graph, f"{MARK}-main", "main"), proposal)


def ways_to_rows(old, change, proposal):
    last = change["graph_commit_id"]
    everyone = "match { $p: Person } return { $p }"
    states = [{}, {"snapshot": old}, {"snapshot": proposal}, {"branch": "renamed"}]
    pair = {"source": "draft", "target": "main"}
    scan = {"entity": "node", "type": "Person", "id": "ada", "property": "scan"}
    person = as_text([node("Person", slug="ada", name="Ada")])
    vault = as_text([node("Vault", slug="x", combination="x")])
    loads = [
        {"data": data, "mode": mode, **more}
        for data in (person, vault, '{"type":"Vaul"}', '{"type":"Person","data":{"salar":1}}')
        for mode, more in [("merge", {}), ("overwrite", {}), ("append", {"rejects": True})]
    ]
    return [
        Way(
            "query read",
            "query",
            [read(everyone, **state) for state in states]
            + [
                read("match { $p: Person } return { $p.salary }"),
                read("match { $v: Vault } return { $v }"),
                read("match { $a: Account } return { $a.@id }"),
                read("match { $a $e:knows $b } return { $e }"),
                read("match { $a keeps $v } return { $v.@id }"),
                read("match { $a: Person, $a $p:knows{1,} $b } return { nodes($p) as way }"),
                read("match { $p: Person } return { collect($p) as all }"),
                read("match { from pagerank($x, knows) as $rank } return { $x, $rank }"),
                read('match { $p: Person } return { $p } order { bm25($p.name, "Ada") } limit 3'),
                read('match { $p: Person } return { $p } order { bm25($p.diary, "dear") } limit 3'),
                read(
                    "match { $p: Person } return { $p } "
                    "order { nearest($p.diary_vector, [1.0, 0.0, 0.0, 0.0]) } limit 3"
                ),
                {"query": "branch diff draft into main"},
            ],
            [
                read("match { $a: Person, $b: Person, $a $e:* $b } return { $e }"),
                read("match { $p: Person } return { $p.salar }"),
                read("match { $v: Vaul } return { $v }"),
                read("match { $a blackmail $b } return { $a }"),
                {"query": "explain query q() { match { $p: Person { age: 36 } } return { $p } }"},
                {"query": "branch merge draft into main dry run"},
            ],
        ),
        Way(
            "mutate mutate_if_graph_commit change",
            "mutate",
            [
                read('update Person set { age: 1 } where slug = "ada" if salary = "x"'),
                read("match { $p: Person } update $p set { age: $p.age } returning { $p }"),
            ],
            [
                read('insert Person { slug: "ada", name: "Ada" }'),
                read('update Person set { name: salary } where slug = "ada"'),
                read('update Badge set { room: "lab" } where slug = "b2"'),
                read('insert Contract { slug: "c2" }'),
                read('delete Person where slug = "ada"'),
                read('delete Note where slug = "tied"'),
                {"query": 'query q() as commit { delete Note where slug = "tied" }'},
                read('insert Note { slug: "n", text: "t" }', if_table_versions={"Vaul": 1}),
                {"query": "branch merge draft into main"},
            ],
        ),
        Way(
            "invoke_query invoke_query_if_graph_commit",
            None,
            [{"name": "people"}, {"name": "payroll"}, {"name": "people", "snapshot": old}],
            [{"name": "greet"}, {"name": "count_notes"}],
        ),
        Way("list_queries", None, others=[{}]),
        Way(
            "transaction",
            "transaction",
            [{"steps": [read(everyone)]}, {"steps": [{"name": "people"}], "dry_run": True}],
            [
                {"steps": [{"data": person, "mode": "merge"}]},
                {"steps": [read('delete Note where slug = "tied"')], "dry_run": True},
            ],
        ),
        Way("lint", "lint", others=[read("match { $p: Person } return { $p.salar }")]),
        Way("getSnapshot", "snapshot", others=states),
        Way("getSchema", "schema_show", others=[{"types": True, **state} for state in states]),
        Way(
            "planSchema",
            "schema_plan",
            [{"schema_source": SCHEMA.replace("pin: String?", 'pin: String? @check(pin, "^x$")')}],
        ),
        Way(
            "applySchema",
            "schema_apply",
            others=[{"schema_source": "node Note { slug: String @key }", "allow_data_loss": True}],
        ),
        Way("loadNdjson load ingest", "load", others=loads),
        Way("export", None, [*states, {"type_names": ["Vault"]}], [{"type_names": ["Vaul"]}]),
        Way(
            "stream",
            None,
            others=[
                {"data": as_text([streamed(row, 1)])}
                for row in [
                    node("Person", slug="ada", name="Ada"),
                    {"type": "Note", "delete": "tied"},
                    {"type": "Vaul"},
                ]
            ],
        ),
        Way(
            "getStreamToken",
            None,
            others=[{"type": each, "id": "x"} for each in ("Person", "Vaul")],
        ),
        Way("embed", None, others=[{}, {"reembed_all": True}, {"type": ["Vaul"]}]),
        Way("getBlob", None, [scan, {**scan, "snapshot": old}], [{**scan, "property": "sca"}]),
        Way("headBlob", None, others=[scan]),
        Way("statBlob", None, others=[scan]),
        Way("putBlob", None, others=[{**scan, "data": "other"}]),
        Way("clearBlob", None, others=[scan]),
        Way("createBranch", "branch_create", others=[{"name": "copy", "from_commit": old}]),
        Way("listBranches", "branch_list", [{"detailed": True}]),
        Way("deleteBranch", "branch_delete", others=[{"branch": "spare"}]),
        Way(
            "getBranchDiff", "branch_diff", [pair, {"source": "renamed"}], [{**pair, "stat": True}]
        ),
        Way(
            "diffBranches", None, [{"from": old, "to": "draft"}, {"from": "main", "to": "renamed"}]
        ),
        Way("getMergeBase getBranchMergeBase", None, [pair]),
        Way(
            "mergeBranches",
            "branch_merge",
            [{**pair, "dry_run": True}, pair],
            [
                {**pair, "prefer": "source"},
                {"source": "renamed"},
                {"source": "renamed", "dry_run": True},
            ],
        ),
        Way(
            "revertCommit",
            "commit_revert",
            others=[
                {"commit_id": each, "dry_run": dry} for each in (old, last) for dry in (True, False)
            ],
        ),
        Way("listCommits", "commit_list", [{}, {"branch": "draft", "listing": "unpublished"}]),
        Way("getCommit", "commit_show", [{"commit_id": last}]),
        Way(
            "getOperationStatus",
            "operation_status",
            [{"operation_id": change["operation_id"]}],
        ),
        Way(
            "getCommitChanges",
            "commit_changes",
            [{"commit_id": each} for each in (old, last, proposal)],
        ),
        Way(
            "getRowHistory",
            "history",
            [{"type": "Person", "id": "ken"}],
            [{"type": "Vaul", "id": "x"}],
        ),
        Way(
            "pollChanges",
            "changes_poll",
            [{"start": "beginning", "branch": each} for each in ("main", "renamed")],
        ),
        Way("followChanges", None, [{"start": "beginning", "once": True, "blobs": True}]),
        Way("captureChangeBaseline", None, [{}]),
        Way("applyChanges", None, others=[{"data": ""}]),
        Way("publishCommit", "commit_publish", others=[{"commit_id": proposal}]),
        Way("dropCommit", "commit_drop", others=[{"commit_id": proposal}]),
        Way("optimize", None, others=[{}]),
        Way("cleanup", None, others=[{"keep": 1, "confirm": True}]),
        Way("verify", None, others=[{}]),
        Way("repair", None, others=[{}]),
        Way("purge", None, others=[{"type": "Person", "ids": ["ada"], "confirm": True}]),
        Way("listPurges", None, others=[{}]),
        Way("listGraphs", None, others=[{}]),
        Way("discoverGraphs", None, others=[{}]),
        Way("getAccess", None, others=[{"branch": "main"}]),
    ]


def documented_routes(server):
    """By operationId, every route that the table of operations gives the server."""
    return {
        described["operationId"]: (method.upper(), template, described)
        for template, methods in server.get("/openapi.json")["paths"].items()
        for method, described in methods.items()
        if "security" in described
    }


def send(server, route, fields, actor):
    """Puts each field where the route's documentation has it. Returns the status and the reply."""
    method, template, described = route
    fields = {"graph_id": "default", **fields}
    path = re.sub(r"{(\w+)}", lambda found: quote(fields.pop(found[1]), safe=""), template)
    fields.pop("graph_id", None)
    headers = {}
    if template.endswith("if-graph-commit"):
        head = server.get("snapshot", actor="admin")["graph_commit_id"]
        headers["Omnigraph-If-Graph-Commit"] = head
    if "application/json" in described.get("requestBody", {}).get("content", {}):
        body = fields
    else:
        body = fields.pop("data", None)
        spelt = {
            key: json.dumps(each) if isinstance(each, bool) else each
            for key, each in fields.items()
        }
        path += "?" + urlencode(spelt, doseq=True)
    reply = server.request(method, path, body, actor, headers, status=None)
    return reply.status, reply.text + str(reply.headers)


def check_reply(text, fields, where):
    assert not holds_mark(text), f"{where}: {text}"
    assert "unknown field" not in text and "unknown parameter" not in text, f"{where}: {text}"
    # A caller is shown its own rules, and what it has named itself.
    if "getAccess" not in where and not HIDDEN_NAME.search(json.dumps(fields)):
        assert not HIDDEN_NAME.search(text), f"{where}: {text}"


@pytest.fixture
def world(new_graph, serve):
    graph, ways = make_history(new_graph)
    flags = ["--policy", graph.file(POLICY), "--queries", graph.file(STORED, ".gq")]
    return graph, serve(graph, *flags, tokens=TOKENS), ways


def test_no_route_and_no_tool_shows_or_changes_what_is_hidden(world):
    graph, server, ways = world
    routes = documented_routes(server)
    stored = set(re.findall(r"query (\w+)", STORED))
    # A new operation needs a Way here.
    assert {name for way in ways for name in way.routes.split()} == set(routes)
    tools = tool_names(server, "admin") - stored - {"gq_guide"}
    assert {way.tool for way in ways} - {None} == tools

    for way in ways:
        for fields in way.shows:
            _, text = send(server, routes[way.routes.split()[0]], fields, "admin")
            assert holds_mark(text), f"{way.routes} {fields} finds nothing to hide: {text}"
            if way.tool:
                reply = call_mcp(server, "admin", "tools/call", name=way.tool, arguments=fields)
                assert holds_mark(json.dumps(reply)), f"the tool {way.tool} {fields}: {reply}"

    before = {branch: hidden_data(graph, branch) for branch in ("main", "draft")}
    for way in ways:
        for fields in way.shows + way.others:
            for name in way.routes.split():
                status, text = send(server, routes[name], fields, "agent")
                assert status < 500, text
                check_reply(text, fields, f"{name} {fields}")
            if way.tool:
                reply = call_mcp(server, "agent", "tools/call", name=way.tool, arguments=fields)
                check_reply(json.dumps(reply), fields, f"the tool {way.tool} {fields}")
    for name in tool_names(server, "agent") - tools:
        check_reply(json.dumps(call_mcp(server, "agent", "tools/call", name=name)), {}, name)
    check_reply(json.dumps(call_mcp(server, "agent", "tools/list")), {}, "the list of tools")

    # A caller with one stored query gets nothing else.
    for way in ways:
        for fields in way.shows + way.others:
            name = way.routes.split()[0]
            status, text = send(server, routes[name], fields, "worker")
            is_its_own = name in ("list_queries", "getAccess", "discoverGraphs")
            if is_its_own or fields == {"name": "count_notes"}:
                assert status == 200, text
            else:
                assert status in (403, 404), f"{name} {fields}: {text}"
            check_reply(text, fields, f"{name} {fields}")
    assert {branch: hidden_data(graph, branch) for branch in before} == before
