"""Replies against our OpenAPI document, and against that of Omnigraph where it is at hand."""

import json
import shutil
import subprocess
import sys
import uuid
from pathlib import Path

import pytest

from support import scale
from support.proxy import Fault
from support.tasks import (
    CLAIM,
    INCREMENT,
    LOOK_UP,
    SCHEMA,
    call,
    check_reply,
    find_route,
    shared_file,
    task,
)

WIDER_SCHEMA = SCHEMA + "node Tag { name: String @key }"
# Omnigraph 0.10, whose OpenAPI document this compares with, gave these errors no code.
CODES_AFTER_0_10 = [
    "change_feed_gap",
    "precondition_failed",
    "payload_too_large",
    "service_unavailable",
    "recovery_required",
]


class Checked:
    """A server whose every reply is checked."""

    def __init__(self, serve, graph):
        queries = graph.file("\n".join([LOOK_UP, CLAIM, INCREMENT]), ".gq")
        self.server = serve(graph, "--queries", queries)
        self.document = self.server.get("/openapi.json")
        upstream = shared_file("upstream/openapi.json")
        self.upstream = json.loads(upstream.read_text()) if upstream else {"paths": {}}
        if upstream:
            self.upstream["components"]["schemas"]["ErrorCode"]["enum"] += CODES_AFTER_0_10
        self.visited = set()

    def __call__(self, method, route, body=None, status=200, headers=None):
        response = self.server.request(method, route, body, headers=headers, status=status)
        path = self.server.path(route)
        template, described = find_route(self.document, method, path)
        check_reply(self.document, described, response)
        self.visited.add((method.lower(), template))
        theirs = self.upstream["paths"].get(template, {}).get(method.lower())
        if theirs and str(response.status) in theirs["responses"]:
            check_reply(self.upstream, theirs, response)
        return response


def routes_of(document):
    return {(method, path) for path, methods in document["paths"].items() for method in methods}


def conditional_writes(head, commit, **fields):
    """A request for each route that takes preconditions and an idempotency key."""
    row = json.dumps(task(uuid.uuid4().hex))
    bump = {"params": {"slug": "t1"}, **fields}
    query = "&".join(f"{name}={value}" for name, value in fields.items())
    at_head = {"Omnigraph-If-Graph-Commit": head}
    return [
        ("mutate", {"query": INCREMENT, **bump}, None),
        ("change", {"query": INCREMENT, **bump}, None),
        ("mutate/if-graph-commit", {"query": INCREMENT, **bump}, at_head),
        ("queries/increment", bump, None),
        ("queries/increment/if-graph-commit", bump, at_head),
        ("transaction", {"steps": [call(INCREMENT, slug="t1")], **fields}, None),
        ("load", {"data": row, **fields}, None),
        ("ingest", {"data": row, **fields}, None),
        (f"load/ndjson?{query}", row, None),
        ("branches/merge", {"source": "side", **fields}, None),
        (f"commits/{commit}/revert", fields, None),
        ("schema/apply", {"schema_source": WIDER_SCHEMA, **fields}, None),
    ]


def prepare_writes(ask):
    """Leaves a branch to merge and a used idempotency key, and gives a commit to revert."""
    ask("POST", "branches", {"name": "side"})
    ask("POST", "load", {"data": json.dumps(task("aside")), "branch": "side"})
    done = ask("POST", "load", {"data": json.dumps(task("extra")), "idempotency_key": "used"})
    return done.json["commit"]["graph_commit_id"]


def test_every_route_of_omnigraph_answers_as_documented(new_graph, serve):
    ask = Checked(serve, new_graph(SCHEMA, [task("t1")]))
    commit = prepare_writes(ask)
    for place in range(len(conditional_writes("", ""))):
        head = ask("GET", "snapshot").json["graph_commit_id"]
        route, body, headers = conditional_writes(head, commit)[place]
        done = ask("POST", route, body, headers=headers)
        assert done.json["commit"]["parent_commit_id"] == head
        assert ("Deprecation" in done.headers) == (route in ("change", "ingest"))

    operation = done.json["commit"]["operation_id"]
    for route in [
        *("/healthz", "/readyz", "/graphs", "branches", "schema", "queries", "commits"),
        *(f"commits/{commit}", f"commits/{commit}/changes", "changes?start=beginning"),
        *("diff?source=side", "merge-base?source=side", f"operations/{operation}"),
        *("diff?from=main&to=side", "branches/diff?source=side"),
        *("history?type=Task&id=t1", "stream/token?type=Task&id=t1"),
    ]:
        ask("GET", route)
    for route, body in [
        ("query", call(LOOK_UP, slug="t1")),
        ("read", {"query_source": LOOK_UP, "params": {"slug": "t1"}, "snapshot": None}),
        ("queries/look_up", {"params": {"slug": "t1"}}),
        ("mutate", call(CLAIM, slug="t1", me="ada")),
        ("export", {}),
        ("changes/baseline", {}),
        ("schema/plan", {"schema_source": SCHEMA}),
        ("optimize", {}),
    ]:
        ask("POST", route, body)

    ask("POST", "mutate", call(CLAIM, slug="t1", me="bob"), 412)
    ask("POST", "mutate", call("query q( {"), 400)
    ask("POST", "load", {"data": json.dumps(task("t1")), "mode": "append"}, 409)
    ask("POST", "mutate", {**call(CLAIM, slug="t1", me="bob"), "branch": "side"})
    assert ask("POST", "branches/merge", {"source": "side"}, 409).json["merge_conflicts"]
    ask("POST", "branches", {"name": "side"}, 409)
    ask("DELETE", "branches/side")
    ask("DELETE", "branches/side", status=404)
    assert routes_of(ask.upstream) - ask.visited <= {
        (method, "/graphs/{graph_id}/blob") for method in ("get", "head")
    }


def test_each_write_route_gives_409_412_and_503_as_documented(new_s3_graph, proxy, serve):
    ask = Checked(serve, new_s3_graph(SCHEMA, [task("t1")]))
    head = prepare_writes(ask)
    ask.visited.clear()
    for status, fields in [(409, {"idempotency_key": "used"}), (412, {"if_manifest_version": 1})]:
        for route, body, headers in conditional_writes(head, head, **fields):
            ask("POST", route, body, status, headers)
    assert ask.visited >= {
        (method, path)
        for method, path in routes_of(ask.document)
        if method == "post" and "if_commit" in json.dumps(ask.document["paths"][path][method])
    }

    proxy.choose_fault = lambda exchange: Fault.ERROR_BEFORE if exchange.method == "PUT" else None
    for route, body, headers in conditional_writes(head, head, timeout=0.2):
        # On a slow machine, so short a timeout may stop the evaluation first.
        while (refusal := ask("POST", route, body, None, headers)).status == 413:
            assert refusal.json["resource_limit"]["resource"] == "timeout_ms"
        assert refusal.status == 503
        assert refusal.json["reason"] in ("storage_unavailable", "recovery_required")
    proxy.choose_fault = lambda _: None
    assert ask("POST", "mutate", call(INCREMENT, slug="t1")).json["commit"]


@pytest.mark.stress
def test_schemathesis_finds_no_failure_and_no_undocumented_reply(new_graph, serve, tmp_path):
    ask = Checked(serve, new_graph(SCHEMA, [task("t1")]))
    commit = prepare_writes(ask)
    (tmp_path / "schemathesis.toml").write_text(
        f'[parameters]\n"path.graph_id" = "default"\n"path.commit_id" = "{commit}"\n'
        '"path.name" = "increment"\n"query.wait" = 0\n'
    )
    checks = "not_a_server_error,status_code_conformance,content_type_conformance"
    done = subprocess.run(
        [
            shutil.which("schemathesis", path=Path(sys.executable).parent),
            *("run", f"{ask.server.url}/openapi.json", "--seed", "1"),
            *("--checks", f"{checks},response_headers_conformance,response_schema_conformance"),
            *("--phases", scale("fuzzing", "coverage,fuzzing")),
            *("--max-examples", str(scale(5, 200)), "--suppress-health-check", "all"),
            # Replies that have no end, or that are many JSON documents.
            *("--exclude-path-regex", "/(follow|stream|export|baseline)$"),
        ],
        cwd=tmp_path,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout[-8000:]
    assert ask.server.metric('omnigraph_requests_total{operation="mutate",status="400"}') > 0
