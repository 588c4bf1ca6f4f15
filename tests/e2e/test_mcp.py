"""MCP, driven by the official client SDK."""

import asyncio
import json
import os
import subprocess
from contextlib import asynccontextmanager, closing

import httpx2
import jsonschema
import pytest
from mcp import Client, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.exceptions import MCPError

from support import node, program, run
from support.server import wait_until

SCHEMA = "node Task { slug: String @key  status: String  owner: String? }"
ROWS = [node("Task", slug=f"t{number:03}", status="open") for number in range(250)]
STORED = """
query claim($slug: String) @description("Claim one task.") {
  update Task set { status: "claimed", owner: actor() } where slug = $slug if status = "open"
}
query by_status($status: String, $owner: String?, $top: I32 = 500) {
  match { $t: Task { status: $status } } return { $t.slug } order { $t.slug } limit $top
}
query snapshot() { match { $t: Task } return { count($t) as tasks } }
"""
TOKENS = {"ada": "token-of-ada", "bo": "token-of-bo"}
POLICY = """
version: 1
groups: { writers: [ada], everyone: [ada, bo] }
rules:
  - id: write
    allow:
      actors: { group: writers }
      actions: [change, branch_create, branch_merge]
  - id: read
    allow:
      actors: { group: everyone }
      actions: [read, invoke_query]
"""
OPEN = 'query q() { match { $t: Task { status: "open" } } return { $t.slug } order { $t.slug } }'


@pytest.fixture
def graph(new_graph):
    return new_graph(SCHEMA, ROWS)


def over_stdio(*arguments, **variables):
    return StdioServerParameters(
        command=program(), args=["mcp", *arguments], env={**os.environ, **variables}
    )


def of_store(graph, *flags):
    return over_stdio(*graph.address, "--queries", graph.file(STORED), "--as", "ada", *flags)


@asynccontextmanager
async def over_http(server, actor, path="/mcp"):
    headers = {"Authorization": f"Bearer {server.tokens[actor]}"}
    async with (
        httpx2.AsyncClient(headers=headers, timeout=60) as http,
        streamable_http_client(server.url + path, http_client=http) as streams,
    ):
        yield streams


def converse(server, conversation, mode="auto"):
    async def connected():
        async with Client(server, mode=mode) as client:
            await conversation(client)

    asyncio.run(connected())


async def call(client, tool, fails=False, **arguments):
    result = await client.call_tool(tool, arguments)
    assert result.is_error == fails, result.content
    assert json.loads(result.content[0].text) == result.structured_content
    return result.structured_content


async def tools_of(client):
    return {tool.name: tool for tool in (await client.list_tools()).tools}


async def work_and_review(client):
    tools = await tools_of(client)
    wanted = {"schema_show", "query", "mutate", "load", "branch_diff", "branch_merge", "history"}
    assert wanted | {"claim", "by_status", "stored_snapshot"} <= set(tools)
    for tool in tools.values():
        jsonschema.Draft202012Validator.check_schema(tool.input_schema)
    assert tools["claim"].description == "Claim one task."
    parameters = tools["by_status"].input_schema["properties"]["params"]
    assert parameters["required"] == ["status"]
    assert parameters["properties"]["top"] == {"type": "integer", "default": 500}
    assert "node Task" in (await call(client, "schema_show"))["schema_source"]

    race = [client.call_tool("claim", {"params": {"slug": "t000"}}) for _ in range(6)]
    won, *lost = sorted(await asyncio.gather(*race), key=lambda result: result.is_error)
    assert won.structured_content["actor_id"] == "ada"
    for result in lost:
        assert result.structured_content["precondition_failure"]["values"] == {"status": "claimed"}
        assert result.structured_content["disposition"]["action"] == "refresh"

    await call(client, "branch_create", name="idea")
    data = json.dumps(node("Task", slug="new", status="open"))
    await call(client, "load", data=data, mode="append", branch="idea")
    diff = await call(client, "branch_diff", source="idea")
    assert [change["id"] for change in diff["changes"]] == ["new"]
    stale = await call(client, "branch_merge", True, source="idea", if_table_versions={"Task": 1})
    assert stale["reason"] == "precondition_failed"
    assert (await call(client, "branch_merge", source="idea"))["outcome"] == "fast_forward"
    assert (await call(client, "stored_snapshot"))["rows"] == [{"tasks": 251}]


@pytest.mark.parametrize(("mode", "revision"), [("auto", "2026-07-28"), ("legacy", "2025-11-25")])
def test_an_agents_work_over_stdio(graph, mode, revision):
    async def conversation(client):
        assert client.protocol_version == revision
        await work_and_review(client)

    converse(of_store(graph), conversation, mode)


@pytest.fixture
def server(graph, serve):
    policy = graph.file(POLICY, ".yaml")
    queries = graph.scratch / "queries"
    queries.mkdir()
    (queries / "tasks.gq").write_text(STORED)
    return serve(graph, "--queries", queries, "--policy", policy, tokens=TOKENS)


@pytest.mark.parametrize(("mode", "path"), [("auto", "/mcp"), ("legacy", "/graphs/default/mcp")])
def test_an_agents_work_over_http(server, mode, path):
    converse(over_http(server, "ada", path), work_and_review, mode)


def test_the_catalog_gives_each_stored_querys_tool_name(server):
    listed = server.get("queries", actor="ada")["queries"]
    names = {query["name"]: query["tool_name"] for query in listed}
    assert (names["claim"], names["snapshot"]) == ("claim", "stored_snapshot")


def test_an_agents_work_over_stdio_through_a_server(server):
    relay = over_stdio("--server", server.url, OMNIGRAPH_BEARER_TOKEN=TOKENS["ada"])
    converse(relay, work_and_review)


def test_tokens_policy_and_read_only_apply_over_http(graph, server):
    head = graph.head()

    async def may_only_read(client):
        assert (await call(client, "stored_snapshot"))["rows"] == [{"tasks": 250}]
        refusal = await call(
            client, "mutate", True, query=STORED, name="claim", params={"slug": "t000"}
        )
        assert refusal["reason"] == "forbidden"

    converse(over_http(server, "bo"), may_only_read)
    converse(over_http(server, "ada", "/mcp?read_only=true"), may_only_read)
    ping = {"jsonrpc": "2.0", "id": 1, "method": "ping"}
    assert server.post("/mcp", ping, actor="bo")["result"] == {}
    server.post("/mcp", ping, status=401)
    server.post("/mcp?readonly=true", ping, actor="ada", status=400)
    server.get("/mcp", actor="ada", status=405)
    stateless = {"MCP-Protocol-Version": "2026-07-28", "Mcp-Method": "tools/list"}
    mismatch = server.post("/mcp", ping, actor="ada", headers=stateless, status=400)
    assert mismatch["error"]["code"] == -32020
    assert graph.head() == head


def test_a_client_learns_that_the_server_is_overloaded(graph, serve):
    server = serve(graph, "--max-requests", "1", "--policy", graph.file(POLICY), tokens=TOKENS)

    async def is_told_to_retry(client):
        with closing(server.connect()) as waiting:
            authorization = {"Authorization": f"Bearer {TOKENS['bo']}"}
            waiting.request("GET", server.path("changes?wait=3600"), headers=authorization)
            wait_until(lambda: server.metric("omnigraph_requests_in_flight") == 1)
            with pytest.raises(MCPError) as refusal:
                await client.call_tool("snapshot", {})
            reply = server.request("POST", "/mcp", {}, "ada", status=429)
        assert refusal.value.error.data["disposition"] == {"effects": "none", "action": "retry"}
        assert reply.headers["Retry-After"] == "1"

    converse(over_http(server, "ada"), is_told_to_retry)


def test_an_unknown_tool_is_no_http_error(server):
    prefix, revision = "io.modelcontextprotocol/", "2026-07-28"
    meta = {prefix + "protocolVersion": revision, prefix + "clientCapabilities": {}}
    params = {"name": "nope", "_meta": meta}
    message = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}
    headers = {"MCP-Protocol-Version": revision, "Mcp-Method": "tools/call", "Mcp-Name": "nope"}
    assert server.post("/mcp", message, actor="ada", headers=headers)["error"]["code"] == -32602


def test_each_call_chooses_its_graph(serve, tmp_path):
    (tmp_path / "schema.pg").write_text(SCHEMA)
    (tmp_path / "queries").mkdir()
    (tmp_path / "queries/tasks.gq").write_text(STORED)
    (tmp_path / "policy.yaml").write_text(POLICY)
    (tmp_path / "cluster.yaml").write_text("""
        version: 1
        graphs:
          home: { schema: schema.pg, queries: queries/ }
          work: { schema: schema.pg, queries: queries/ }
        policies:
          both: { file: policy.yaml, applies_to: [home, work] }
        """)
    run("cluster", "apply", "--config", tmp_path)

    async def conversation(client):
        assert {"home__claim", "work__claim"} <= set(await tools_of(client))
        await call(client, "load", data=json.dumps(ROWS[0]), mode="append", graph="work")
        assert (await call(client, "work__snapshot"))["rows"] == [{"tasks": 1}]
        assert (await call(client, "query", query=OPEN, graph="home"))["rows"] == []
        await call(client, "query", True, query=OPEN)

    converse(over_http(serve(None, "--cluster", tmp_path, tokens=TOKENS), "ada"), conversation)
    assert "t000" in run("export", "--cluster", tmp_path, "--graph", "work").stdout
    assert "home, work" in run("export", "--cluster", tmp_path, status=64).stderr


def test_pages_come_from_one_snapshot(graph):
    async def conversation(client):
        for tool, arguments, claimed in [
            ("query", {"query": OPEN}, "t249"),
            ("by_status", {"params": {"status": "open"}}, "t248"),
        ]:
            wanted = graph.rows(OPEN)
            result = await call(client, tool, **arguments)
            assert (result["page"]["returned"], result["page"]["total"]) == (100, len(wanted))
            rows = result["rows"]
            await call(client, "claim", params={"slug": claimed})
            while page := result["page"].get("next"):
                result = await call(client, tool, page=page, **arguments)
                rows += result["rows"]
            assert rows == wanted

        first = await call(client, "query", query=OPEN, page_size=2)
        other = OPEN.replace("open", "claimed")
        refusal = await call(client, "query", True, query=other, page=first["page"]["next"])
        assert "not those of the earlier page" in refusal["error"]

    converse(of_store(graph), conversation)


def test_mistakes_are_results_that_say_what_to_fix(graph):
    head = graph.head()

    async def conversation(client):
        wipe = 'query q() { delete Task where status = "open" }'
        local = f'load csv "file://{graph.file("slug,status")}" into node:Task mode merge header'
        for tool, arguments, fragment in [
            ("mutate", {"query": wipe, "if_comit": head}, "did you mean 'if_commit'"),
            ("mutate", {"query": wipe, "if_commit": None}, "if_commit"),
            ("mutate", {"query": wipe, "if_table_versions": {}}, "names no table"),
            ("mutate", {"query": wipe, "page": "1.a.b"}, "takes the page.next"),
            ("mutate", {"query": wipe, "page": "1.2"}, "has written nothing"),
            ("mutate", {"query": local}, "local file"),
            ("claim", {"slug": "t000"}, "inside the object 'params'"),
            ("by_status", {"params": {"status": "x"}, "if_commit": head}, "does not apply"),
            ("query", {"query": OPEN.replace("Task", "Tusk")}, "T1"),
        ]:
            assert fragment in (await call(client, tool, True, **arguments))["error"]
        with pytest.raises(MCPError, match="unknown tool"):
            await client.call_tool("init", {})

    converse(of_store(graph), conversation)
    assert graph.head() == head


def test_read_only_offers_and_takes_no_write(graph):
    head = graph.head()

    async def conversation(client):
        tools = await tools_of(client)
        assert {"query", "by_status"} <= set(tools)
        assert all(tool.annotations.read_only_hint for tool in tools.values())
        assert (await call(client, "branch_create", True, name="x"))["reason"] == "forbidden"
        await call(client, "query", True, query="branch create x")
        await call(client, "query", True, query=STORED, name="claim", params={"slug": "t000"})
        with pytest.raises(MCPError):
            await client.call_tool("claim", {"params": {"slug": "t000"}})

    converse(of_store(graph, "--read-only"), conversation)
    assert (graph.head(), graph.json("branch", "list")["branches"]) == (head, ["main"])


def test_bad_messages_get_errors_and_the_session_goes_on(graph):
    future = {
        "io.modelcontextprotocol/protocolVersion": "2099-01-01",
        "io.modelcontextprotocol/clientCapabilities": {},
    }

    def request(method, **members):
        return json.dumps({"jsonrpc": "2.0", "method": method, **members})

    lines = [
        "{not json",
        "[]",
        request("notifications/initialized"),
        request("resources/list", id=1),
        request("tools/list", id=2, params={"_meta": future}),
        request("ping", id="last"),
    ]
    *errors, last = map(json.loads, graph.run("mcp", stdin="\n".join(lines)).stdout.splitlines())
    assert [reply["error"]["code"] for reply in errors] == [-32700, -32600, -32601, -32022]
    assert last == {"jsonrpc": "2.0", "id": "last", "result": {}}


@pytest.mark.parametrize(
    ("text", "cause"), [(rb"\ud83d", "surrogate"), (rb"\udc00", "surrogate"), (b"\xff", "UTF-8")]
)
def test_a_call_with_broken_text_gets_an_error_with_its_id(graph, serve, text, cause):
    # The id comes last, where the TypeScript SDK puts it, and after one that is not the call's.
    call = (
        b'{"method":"tools/call","params":{"name":"query","arguments":{"id":1,"query":"a%s"}},'
        b'"jsonrpc":"2.0","id":%s}'
    )
    messages = [call % (text, b"7"), b"[%s,%s]" % (call % (text, b'"a"'), call % (b"", b"9"))]
    command = [program(), "mcp", *graph.address]
    lines = subprocess.run(command, input=b"\n".join(messages), capture_output=True, check=True)
    server = serve(graph)
    headers = {"Content-Type": "application/json"}
    for single, batch in [
        map(json.loads, lines.stdout.splitlines()),
        [server.post("/mcp", message, headers=headers) for message in messages],
    ]:
        assert [reply["id"] for reply in (single, *batch)] == [7, "a", 9]
        assert cause in single["error"]["message"]
