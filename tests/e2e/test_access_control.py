"""Tokens, policies, and every way by which a row could reach someone who may not read it."""

import json
import re
import signal
from pathlib import Path

import pytest

from support import node, run, run_json
from support.mcp_client import tool_call
from support.server import wait_until
from support.streams import Producer, send, streamed
from support.tasks import CLAIM, INCREMENT, LOOK_UP, SCHEMA, call, task

POLICY = """
version: 1
groups:
  admins: [admin]
  agents: [agent]
  writers: [blind]
  admins_and_agents: [admin, agent]
protected_branches: [main]
rules:
  - id: admins
    allow:
      actors: { group: admins }
      actions: [read, export, change, schema_apply, branch_create, branch_delete, branch_merge]
  - id: scratch-rows
    allow: { actors: { group: agents }, actions: [read, export, change], branch_scope: unprotected }
  - id: scratch-branches
    allow:
      actors: { group: agents }
      actions: [branch_create, branch_delete, branch_merge]
      target_branch_scope: unprotected
  - id: stored
    allow: { actors: { group: admins_and_agents }, actions: [invoke_query] }
  - id: write-only
    allow: { actors: { group: writers }, actions: [change, schema_apply, branch_merge] }
"""
TOKENS = {name: f"token-of-{name}" for name in ("admin", "agent", "blind", "stranger")}
SECRET = "classified"


@pytest.fixture
def graph(new_graph):
    return new_graph(SCHEMA, [task(SECRET, owner=SECRET, count=777), task("t1", owner=SECRET)])


@pytest.fixture
def server(graph, serve):
    queries = graph.file(LOOK_UP + INCREMENT, ".gq")
    return serve(graph, "--policy", graph.file(POLICY), "--queries", queries, tokens=TOKENS)


def test_every_route_needs_a_token_and_a_right(graph, server):
    commit = graph.snapshot()["graph_commit_id"]
    values = {"graph_id": "default", "commit_id": commit, "query": LOOK_UP, "mode": "merge"}
    values |= {"entity": "node", "schema_source": SCHEMA, "steps": [{"query": INCREMENT}]}
    values |= {"ids": ["x"]}
    for template, methods in server.get("/openapi.json")["paths"].items():
        for method, described in methods.items():
            if "security" not in described:
                assert template in ("/healthz", "/readyz", "/metrics", "/openapi.json")
                continue
            path = re.sub(r"{(\w+)}", lambda found: values.get(found[1], "x"), template)
            needed = [each for each in described["parameters"] if each["required"]]
            query = [each["name"] for each in needed if each["in"] == "query"]
            query += ["source"] if path.endswith("/default/diff") else []  # or `from` and `to`
            path += "?" + "&".join(f"{name}={values.get(name, 'x')}" for name in query)
            headers = {each["name"]: commit for each in needed if each["in"] == "header"}
            content = described.get("requestBody", {}).get("content", {})
            members = content.get("application/json", {}).get("schema", {}).get("required", [])
            body = {name: values.get(name, "x") for name in members} or None
            if described["operationId"].startswith(("mutate", "change")) and body:
                body["query"] = INCREMENT

            server.request(method.upper(), path, body, None, headers, 401)
            is_of_proposal = described["operationId"] in ("publishCommit", "dropCommit")
            status = 404 if "/queries/" in path or is_of_proposal else 403
            if template.endswith(("/access", "/discovery")):  # these tell a caller its rights
                status = 200
            server.request(method.upper(), path, body, "stranger", headers, status)
    server.post("/mcp", {}, status=401)
    for header in ["Bearer", "Bearer token-of-admi", "Bearer token-of-admin2", "token-of-admin"]:
        server.get("snapshot", headers={"Authorization": header}, status=401)
    assert graph.head() == commit


def test_with_tokens_and_no_policy_the_server_is_read_only(graph, serve):
    server = serve(graph, env={"OMNIGRAPH_SERVER_BEARER_TOKEN": "only"})
    headers = {"Authorization": "bearer only"}
    server.post("query", call(LOOK_UP, slug="t1"), headers=headers)
    server.post("mutate", call(INCREMENT, slug="t1"), headers=headers, status=403)
    server.post("export", {}, headers=headers, status=403)


def test_the_actor_comes_from_the_token(server):
    headers = {"X-Actor-Id": "agent"}
    done = server.post(
        "queries/increment", {"params": {"slug": "t1"}}, actor="admin", headers=headers
    )
    assert done["commit"]["actor_id"] == "admin"
    server.post("queries/increment", {"params": {"slug": "t1"}}, actor="agent", status=403)
    refused, unknown = (
        server.post(f"queries/{name}", {}, actor=actor, status=404)
        for name, actor in [("increment", "blind"), ("absent", "admin")]
    )
    assert refused == unknown


def test_a_protected_branch_cannot_be_read_by_a_detour(graph, server):
    old = graph.snapshot()["graph_commit_id"]
    graph.mutate(f'query q() {{ delete Task where owner = "{SECRET}" }}')
    graph.json("branch", "create", "scratch")
    server.post("load", {"data": json.dumps(task("mine")), "branch": "scratch"}, actor="agent")
    look = call(LOOK_UP, slug=SECRET)
    feed = graph.json("changes", "poll", "--branch", "scratch", "--start", f"after:{old}")
    assert SECRET in json.dumps(feed)
    for route, body in [
        ("query", look),
        ("query", {**look, "snapshot": old}),
        ("queries/look_up", {"params": {"slug": SECRET}, "snapshot": old}),
        ("query", {"query": "branch diff main into scratch"}),
        ("export", {"snapshot": old}),
        ("changes/baseline", {}),
        ("branches", {"name": "copy"}),
        ("branches", {"name": "copy", "from_commit": old}),
        ("mutate", {"query": "branch create copy from main"}),
        ("load", {"data": "", "branch": "copy", "from": "main"}),
        ("ingest", {"data": "", "branch": "copy"}),
        ("branches/merge", {"source": "main", "target": "scratch"}),
        ("branches/merge", {"source": "scratch"}),
        (f"commits/{graph.head()}/revert", {"branch": "scratch"}),
        (f"commits/{old}/changes", None),
        ("diff?source=scratch", None),
        ("changes?start=beginning", None),
        ("changes?branch=scratch&start=beginning", None),
        (f"changes/follow?branch=scratch&start=after:{old}", None),
    ]:
        reply = server.request("GET" if body is None else "POST", route, body, "agent", status=403)
        assert SECRET not in reply.text
    history = server.get(f"history?branch=scratch&type=Task&id={SECRET}", actor="agent")
    assert (history["history"], history["truncated"]) == ([], True)
    own = server.get(f"changes?branch=scratch&start=after:{graph.head()}", actor="agent")
    assert [change["id"] for change in own["blocks"][0]["changes"]] == ["mine"]


def test_a_refusal_shows_no_row_to_a_writer_who_may_not_read(graph, server):
    guarded = 'query q() { update Task set { count: 1 } where count > 0 if owner = "" }'
    out_of_range = "query q() { update Task set { count: 0 - count } where count > 0 }"
    unique = SCHEMA.replace("@range", "@unique(owner) @range")
    no_number = "query q() { update Task set { count: cast(owner, I64) } where count > 0 }"
    two_values = "query q() { match { $a: Task, $b: Task } update $a set { count: $b.count } }"
    for route, body, status in [
        ("mutate", call(guarded), 412),
        ("mutate", call(no_number), 400),
        ("mutate", call(two_values), 400),
        ("mutate", call(out_of_range), 400),
        ("schema/apply", {"schema_source": unique}, 400),
    ]:
        assert re.search(
            f"{SECRET}|777", server.request("POST", route, body, "admin", status=status).text
        )
        refusal = server.request("POST", route, body, "blind", status=status).text
        assert SECRET not in refusal and "777" not in refusal
    server.post("mutate", call(CLAIM, slug="t1", me="x"), actor="blind", status=403)
    server.post("load", {"data": json.dumps(task("new"))}, actor="blind")


def test_a_stream_and_a_blob_show_no_row_to_a_writer_who_may_not_read(new_graph, serve):
    schema = "node Doc { name: String @key  title: String  body: Blob?  @unique(title) }"
    graph = new_graph(schema, [node("Doc", name=SECRET, title="taken")])
    blind = serve(graph, "--policy", graph.file(POLICY), tokens=TOKENS).through(graph, "blind")
    (ack,) = send(blind, [streamed(node("Doc", name="n", title="taken"), 1)], status=1)
    assert ack["reason"] == "constraint_violation" and SECRET not in ack["error"]
    copy = 'query q() { update Doc set { body: name } where title = "taken" }'
    assert SECRET not in blind.mutate(copy, status=1)["error"]


@pytest.mark.parametrize("breaks_policy", [False, True])
def test_replacing_a_token_ends_its_stream(graph, serve, breaks_policy):
    policy, tokens = Path(graph.file(POLICY)), Path(graph.file(json.dumps(TOKENS)))
    env = {"OMNIGRAPH_SERVER_BEARER_TOKENS_FILE": str(tokens)}
    server = serve(graph, "--policy", policy, tokens=TOKENS, env=env)
    with Producer(server.through(graph, "admin")) as producer:
        assert producer.exchange(streamed(task("early"), 1))["status"] == "durable"
        if breaks_policy:
            policy.write_text("version: 2")
        tokens.write_text(json.dumps({**TOKENS, "admin": "rotated"}))
        server.process.send_signal(signal.SIGHUP)
        wait_until(lambda: "error" in server.get("snapshot", actor="admin", status=None))
        assert producer.exchange(streamed(task("late"), 2)) is None
    assert graph.rows(LOOK_UP, params={"slug": "late"}) == []


@pytest.mark.parametrize(
    ("method", "route"),
    [("POST", "load/ndjson"), ("PUT", "blob?entity=node&type=Doc&id=a&property=body")],
)
def test_an_upload_does_not_outlast_its_token(new_graph, serve, method, route):
    graph = new_graph("node Doc { name: String @key  body: Blob? }", [node("Doc", name="a")])
    tokens = Path(graph.file(json.dumps(TOKENS)))
    env = {"OMNIGRAPH_SERVER_BEARER_TOKENS_FILE": str(tokens)}
    server = serve(graph, "--policy", graph.file(POLICY), tokens=TOKENS, env=env)
    head = graph.head()

    def body():
        # More than any buffer on the way holds, so the operation has begun.
        yield b"\n" * (32 << 20)
        tokens.write_text(json.dumps({**TOKENS, "admin": "rotated"}))
        server.process.send_signal(signal.SIGHUP)
        wait_until(lambda: "error" in server.get("snapshot", actor="admin", status=None))
        yield json.dumps(node("Doc", name="late")).encode()

    refusal = server.request(method, route, body(), "admin", status=None)
    assert refusal.status in (401, 403)
    assert graph.head() == head


def test_an_upload_does_not_outlast_the_right_to_its_source(graph, serve):
    policy = Path(graph.file(POLICY))
    server = serve(graph, "--policy", policy, tokens=TOKENS)

    def body():
        yield b"\n" * (32 << 20)
        policy.write_text(POLICY.replace("[read, export, change, schema", "[change, schema"))
        server.process.send_signal(signal.SIGHUP)
        wait_until(lambda: "error" in server.get("snapshot", actor="admin", status=None))
        yield json.dumps(task("late")).encode()

    server.request("POST", "load/ndjson?branch=copy&from=main", body(), "admin", status=403)
    server.get("snapshot?branch=copy", actor="agent", status=404)


def test_a_value_that_does_not_fit_is_shown_only_to_readers(new_graph, serve):
    schema = "node T { name: String @key  small: I32  big: I64 }"
    graph = new_graph(schema, [node("T", name="a", small=0, big=777)])
    server = serve(graph, "--policy", graph.file(POLICY), tokens=TOKENS)
    body = call('query q() { update T set { small: big * 10000000000 } where name = "a" }')
    assert "777" in server.request("POST", "mutate", body, "admin", status=400).text
    assert "777" not in server.request("POST", "mutate", body, "blind", status=400).text


def test_a_lost_token_file_keeps_the_tokens_and_holds_back_no_policy(graph, serve):
    policy, tokens = Path(graph.file(POLICY)), Path(graph.file(json.dumps(TOKENS)))
    env = {"OMNIGRAPH_SERVER_BEARER_TOKENS_FILE": str(tokens)}
    server = serve(graph, "--policy", policy, tokens=TOKENS, env=env)
    tokens.unlink()
    policy.write_text(POLICY.replace("admins: [admin]", "admins: [stranger]"))
    server.process.send_signal(signal.SIGHUP)
    wait_until(lambda: "error" not in server.get("snapshot", actor="stranger", status=None))
    server.get("snapshot", actor="admin", status=403)
    wait_until(lambda: server.events("tokens_refused"))


def test_mcp_acts_as_the_caller(server):
    def look_up(actor):
        message = tool_call("look_up", params={"slug": "t1"})
        return server.request("POST", "/mcp", message, actor, status=None).text

    assert SECRET in look_up("admin") and SECRET not in look_up("agent")


def test_sighup_takes_up_new_tokens_and_policies_and_ends_a_feed(graph, serve):
    policy, tokens = Path(graph.file(POLICY)), Path(graph.file(json.dumps(TOKENS)))
    env = {"OMNIGRAPH_SERVER_BEARER_TOKENS_FILE": str(tokens)}
    server = serve(graph, "--policy", policy, tokens=TOKENS, env=env)
    feed = server.connect()
    headers = {"Authorization": f"Bearer {TOKENS['admin']}"}
    feed.request("GET", server.path("changes/follow"), headers=headers)
    pages = feed.getresponse()
    pages.readline()

    policy.write_text("version: 2")
    server.process.send_signal(signal.SIGHUP)
    wait_until(lambda: server.events("deployment_refused"))
    server.get("snapshot", actor="admin")

    tokens.write_text(json.dumps({**TOKENS, "agent": "rotated"}))
    policy.write_text(POLICY.replace("admins: [admin]", "admins: [stranger]"))
    server.process.send_signal(signal.SIGHUP)
    wait_until(
        lambda: server.request("GET", "snapshot", None, "stranger", status=None).status == 200
    )
    wait_until(lambda: server.request("GET", "snapshot", None, "agent", status=None).status == 401)
    graph.mutate(INCREMENT, params={"slug": "t1"})
    while "reason" not in (page := json.loads(pages.readline())):
        assert page["blocks"] == [], "only heartbeats may come first"
    assert page["reason"] == "forbidden"
    feed.close()


def test_an_open_server_refuses_cross_site_requests(graph, serve):
    server = serve(graph, "--allow-host", "graph.example.com")
    for status, headers in [
        (200, {"Origin": server.url, "Sec-Fetch-Site": "same-origin"}),
        (200, {"Host": "localhost:8080"}),
        (200, {"Host": "[::1]:8080"}),
        (200, {"Host": "Graph.example.com", "Origin": "https://graph.example.com"}),
        (403, {"Origin": "https://other.example.com"}),
        (403, {"Origin": "http://127.0.0.1:1"}),
        (403, {"Origin": "null"}),
        (403, {"Sec-Fetch-Site": "cross-site"}),
        (403, {"Host": "rebound.example.com", "Origin": "http://rebound.example.com"}),
        (403, {"Host": "127.0.0.1.example.com"}),
    ]:
        server.post("mutate", call(INCREMENT, slug="t1"), headers=headers, status=status)
    server.post("/mcp", {}, headers={"Origin": "null"}, status=403)
    assert graph.rows(LOOK_UP, params={"slug": "t1"})[0]["count"] == 4


def test_policy_commands(graph):
    policy = ["--policy", graph.file(POLICY)]
    assert run_json("policy", "validate", *policy)["policies"][0]["actors"] == 3
    question = ["--actor", "agent", "--action", "branch_merge", "--target-branch"]
    assert (
        run_json("policy", "explain", *policy, *question, "x")["matched_rule"] == "scratch-branches"
    )
    assert "decision: deny" in run("policy", "explain", *policy, *question, "main").stdout

    cases = (
        "version: 1\ncases:\n- {id: a, actor: agent, action: change, branch: x, expect: allow}\n"
    )
    run("policy", "test", *policy, "--tests", graph.file(cases))
    cases += "- {id: b, actor: agent, action: read, branch: main, expect: allow}\n"
    failed = run_json("policy", "test", *policy, "--tests", graph.file(cases), status=1)
    assert [case["id"] for case in failed["failures"]] == ["b"]

    for old, new, cause in [
        ("protected_branches", "protected_branch", "did you mean 'protected_branches'"),
        ("branch_scope: unprotected }", "branch_scope: }", "rule 'scratch-rows'"),
        ("target_branch_scope", "branch_scope", "does not apply to the action 'branch_create'"),
        ("group: writers", "group: nobody", "unknown group"),
        ("[invoke_query]", "[invoke]", "unknown action"),
        ("id: stored", "id: admins", "earlier rule"),
        ("[blind]", "blind", "must be a list"),
    ]:
        broken = graph.file(POLICY.replace(old, new))
        assert cause in run_json("policy", "validate", "--policy", broken, status=1)["error"]


def test_a_protected_name_that_protects_less_than_it_seems_to_is_warned_of(graph, serve):
    def warnings_of(file):
        return run_json("policy", "validate", "--policy", file)["policies"][0]["warnings"]

    policy = graph.file(POLICY.replace("[main]", '[main, "release/*", "by/{actor}", "hotfix/"]'))
    server = serve(graph, "--policy", policy, tokens=TOKENS)
    wait_until(lambda: len(server.events("policy_warning")) >= 3)
    warnings = warnings_of(policy)
    assert [line["warning"] for line in server.events("policy_warning")][:3] == warnings
    assert warnings[0].startswith("protected_branches: 'release/*' is no pattern")
    assert "'by/{actor}' is no pattern" in warnings[1]
    assert "'hotfix/'" in warnings[2] and warnings[2].endswith("protects nothing")
    assert (
        f"warning: {policy}: {warnings[0]}" in run("policy", "validate", "--policy", policy).stdout
    )
    assert warnings_of(graph.file(POLICY)) == []

    # The policy means what it always has.
    assert server.get("access?branch=release/*", actor="agent")["actions"] == []
    assert "change" in server.get("access?branch=release/1", actor="agent")["actions"]
