"""What a token gets that no rule has given it: graphs without a policy, cursors, operation ids."""

import ctypes
import json
import math
import struct
import time
import uuid

import pytest

from support import run_json
from support.mcp_client import tool_call
from support.minio import BUCKET
from support.proxy import Fault
from support.server import wait_until
from support.tasks import SCHEMA, call, task

TOKENS = {name: f"token-of-{name}" for name in ("reader", "drafter", "owner")}
POLICY = """
version: 1
groups: { readers: [reader, drafter, owner], drafters: [drafter], owners: [owner] }
protected_branches: [main]
rules:
  - { id: read, allow: { actors: { group: readers }, actions: [read] } }
  - { id: own, allow: { actors: { group: owners }, actions: [change] } }
  - id: draft
    allow: { actors: { group: drafters }, actions: [change], branch_scope: unprotected }
  - id: branch
    allow:
      { actors: { group: drafters }, actions: [branch_create], target_branch_scope: unprotected }
"""
CLUSTER = """
version: 1
providers: { embedding: { own: { kind: openai, api_key: '${UNSET_KEY}' } } }
graphs:
  ruled: { schema: s.pg }
  bare: { schema: s.pg }
policies:
  main: { file: policy.yaml, applies_to: [ruled] }
"""
CATALOG = (1 << 28) - 1


@pytest.fixture
def config(tmp_path):
    for name, text in [("cluster.yaml", CLUSTER), ("s.pg", SCHEMA), ("policy.yaml", POLICY)]:
        (tmp_path / name).write_text(text)
    run_json("cluster", "apply", "--config", tmp_path)
    return tmp_path


def call_tool(server, actor, name, route="/mcp", **arguments):
    message = tool_call(name, **arguments)
    return server.post(route, message, actor=actor)["result"]["structuredContent"]


def test_a_clusters_graph_without_a_policy_is_closed(config, serve):
    server = serve(None, "--cluster", config, tokens=TOKENS, graph_id="bare")
    server.get("/graphs/ruled/snapshot", actor="reader")
    for route in ("snapshot", "schema", "commits", "branches", "changes", "queries"):
        assert "no policy" in server.get(route, actor="owner", status=403)["error"]
    read = call("query q() { match { $t: Task } return { $t } }")
    server.post("query", read, actor="owner", status=403)
    assert call_tool(server, "owner", "snapshot", graph="bare")["reason"] == "forbidden"
    assert "ruled" in call_tool(server, "owner", "schema_plan", schema_source=SCHEMA)["uri"]
    question = ["--cluster", config, "--graph", "bare", "--actor", "owner", "--action", "read"]
    assert run_json("policy", "explain", *question)["decision"] == "deny"
    wait_until(lambda: server.events("graph_without_policy"))

    env = {"OMNIGRAPH_ALLOW_READS_WITHOUT_POLICY": "1"}
    lenient = serve(None, "--cluster", config, tokens=TOKENS, env=env, graph_id="bare")
    lenient.post("query", read, actor="reader")
    lenient.post("load", {"data": json.dumps(task("t"))}, actor="owner", status=403)


def test_a_revision_that_cannot_be_served_still_takes_rights_away(config, serve):
    server = serve(None, "--cluster", config, tokens=TOKENS, graph_id="ruled")
    broken = CLUSTER.replace(
        "bare: { schema: s.pg", "bare: { schema: s.pg, embedding_provider: own"
    )
    (config / "cluster.yaml").write_text(broken)
    changed = POLICY.replace("[reader, drafter,", "[drafter,").replace("[owner]", "[drafter]")
    (config / "policy.yaml").write_text(changed)
    run_json("cluster", "apply", "--config", config)
    wait_until(lambda: server.events("deployment_refused"))
    server.get("snapshot", actor="reader", status=403)
    server.get("snapshot", actor="drafter")
    rows = {"data": json.dumps(task("t"))}
    server.post("load", rows, actor="drafter", status=403)

    (config / "cluster.yaml").write_text(CLUSTER)
    run_json("cluster", "apply", "--config", config)
    wait_until(lambda: server.get("/readyz")["revision"] == 3)
    server.post("load", rows, actor="drafter")


def test_an_idle_server_asks_nothing_and_learns_of_a_revocation_before_it_serves(
    config, serve, proxy, minio
):
    prefix = f"{BUCKET}/{uuid.uuid4().hex}"
    root = f"s3://{prefix}"
    (config / "cluster.yaml").write_text(f"{CLUSTER}storage: {root}")
    run_json("cluster", "apply", "--config", config, env=proxy.env)
    server = serve(None, "--cluster", root, tokens=TOKENS, env=proxy.env, graph_id="ruled")
    server.get("snapshot", actor="reader")
    may_rest_at = time.monotonic() + 11

    def is_quiet():
        """Before its time to rest, or while it awaits a reply, a quiet server has only stalled."""
        before = list(proxy.log)
        is_idle = time.monotonic() > may_rest_at and all(each.ended < math.inf for each in before)
        server.get("/healthz")
        time.sleep(3)
        return is_idle and len(proxy.log) == len(before)

    wait_until(is_quiet)
    (config / "policy.yaml").write_text(POLICY.replace("[reader, drafter,", "[drafter,"))
    run_json("cluster", "apply", "--config", config, env=proxy.env)
    damaged = f"/{prefix}/__cluster/revisions/{3:010}.json"
    minio.request("PUT", damaged, b"damaged")
    proxy.choose_fault = lambda each: Fault.DROP_REQUEST if "revision" in each.target else None
    assert server.get("/readyz")["revision"] == 1
    server.get("snapshot", actor="reader", status=503)
    proxy.choose_fault = lambda _: None
    server.get("snapshot", actor="reader", status=403)
    server.get("snapshot", actor="drafter")


@pytest.mark.parametrize(("log", "writer"), [(0, "owner"), (1, "drafter"), (CATALOG, "drafter")])
def test_only_a_writer_of_a_log_can_fence_it(new_s3_graph, serve, proxy, log, writer):
    graph = new_s3_graph(SCHEMA, [task("t")])
    graph.run("branch", "create", "draft")
    server = serve(graph, "--policy", graph.file(POLICY), tokens=TOKENS)
    ids = [f"{7:016x}-{log:x}-{slot:x}-0" for slot in range(1, 7)]

    def outcomes(actor):
        replies = [server.get(f"operations/{each}", actor=actor, status=None) for each in ids]
        return [reply.get("state") or reply["reason"] for reply in replies]

    proxy.take_log()
    before = outcomes("reader")
    taken = before.count("aborted")
    assert before == ["aborted"] * taken + ["forbidden"] * (len(ids) - taken) and taken < 4
    wait_until(lambda: len(server.events("denied")) == len(ids) - taken)
    if log == 0:
        assert taken > 0 and outcomes("drafter") == before
    refusal = call_tool(
        server, writer, "operation_status", "/mcp?read_only=true", operation_id=ids[taken]
    )
    assert refusal["reason"] == "forbidden"
    assert [each.target for each in proxy.take_log() if each.method == "PUT"] == []
    assert outcomes(writer) == outcomes("reader") == ["aborted"] * len(ids)


def with_checksum(body):
    digest = ctypes.CDLL("libxxhash.so.0").XXH3_64bits
    digest.restype = ctypes.c_uint64
    return (body + struct.pack("<Q", digest(body, ctypes.c_size_t(len(body))))).hex()


def test_a_token_gives_no_right_to_what_it_names(new_graph, serve):
    graph = new_graph(SCHEMA, [task(f"secret-{i}") for i in range(3)])
    loaded = graph.head()
    graph.mutate('query q() { delete Task where slug != "" }')
    graph.run("branch", "create", "draft")
    scoped = "actions: [read], branch_scope: unprotected } }\n  - { id: all, allow: "
    scoped += "{ actors: { group: owners }, actions: [read] } }"
    policy = graph.file(POLICY.replace("actions: [read] } }", scoped))
    server = serve(graph, "--policy", policy, tokens=TOKENS)

    feed = "changes?branch=draft&op=insert&wait=0.5&limit=1"
    in_feed = server.get(f"{feed}&start=beginning", actor="owner")["next_page_token"]
    after = server.get(f"changes?branch=draft&start=after:{loaded}&limit=3", actor="owner")
    commit = f"commits/{loaded}/changes?limit=1"
    in_commit = server.get(commit, actor="owner")["next_page_token"]
    # A position behind every id: an answer that differed would let a caller search for them.
    past_all = with_checksum(bytes.fromhex(in_feed)[:-8].replace(b"secret-1", b"secret-9"))
    assert past_all != in_feed and "secret" in json.dumps(after)
    for route in [
        f"{feed}&page_token={in_feed}",
        f"{feed}&page_token={past_all}",
        f"changes?branch=draft&start=after:{loaded}",
        f"changes/follow?branch=draft&start=after:{loaded}",
        f"{commit}&page_token={in_commit}",
    ]:
        assert "secret" not in server.request("GET", route, actor="reader", status=403).text
    assert server.get("history?branch=draft&type=Task&id=secret-1", actor="reader")["history"] == []

    read = {"query": "query q() { match { $t: Task } return { $t.slug } }", "page_size": 1}
    page = call_tool(server, "owner", "query", snapshot=loaded, **read)["page"]["next"]
    stolen = call_tool(server, "reader", "query", branch="draft", page=page, **read)
    assert stolen["reason"] == "forbidden" and "secret" not in json.dumps(stolen)
