"""The fields and routes that Omnigraph's Python and TypeScript clients rely on."""

import json
import random

import pytest

from support import node
from support.tasks import INCREMENT, SCHEMA, call, check_reply, find_route, task

POLICY = """
version: 1
groups: { owners: [ada], guests: [bob], janitors: [jan], collectors: [col] }
protected_branches: [main]
rules:
  - id: owners
    allow:
      actors: { group: owners }
      actions: [read, change, branch_create, branch_merge, commit_publish, commit_drop]
  - id: guests-rows
    allow: { actors: { group: guests }, actions: [read, change], branch_scope: unprotected }
  - id: guests-branches
    allow:
      actors: { group: guests }
      actions: [branch_merge, commit_drop]
      target_branch_scope: unprotected
  - id: janitors
    allow: { actors: { group: janitors }, actions: [maintain], branch_scope: protected }
  - { id: collectors, allow: { actors: { group: collectors }, actions: [reclaim] } }
"""
TOKENS = {name: f"token-of-{name}" for name in ("ada", "bob", "jan", "col", "stranger")}
BUMP = call(INCREMENT, slug="t1")


@pytest.fixture
def graph(new_graph):
    return new_graph(SCHEMA, [task("t1")])


@pytest.fixture
def server(graph, serve):
    return serve(graph, "--policy", graph.file(POLICY), tokens=TOKENS)


def documented(server, method, route, body=None, **options):
    """The reply's body, once it has been checked against the server's OpenAPI document."""
    document = server.get("/openapi.json")
    reply = server.request(method, route, body, **options)
    check_reply(document, find_route(document, method, server.path(route))[1], reply)
    return reply.json


def bump(server, branch="main", **fields):
    done = server.post("mutate", {**BUMP, "branch": branch, **fields}, actor="ada")
    return done["commit"]["graph_commit_id"]


def ids(listing):
    return [commit["graph_commit_id"] for commit in listing["commits"]]


def pages(server, query, actor, between=lambda: None):
    found = [documented(server, "GET", f"commits?{query}", actor=actor)]
    while token := found[-1].get("next_page_token"):
        between()
        found.append(server.get(f"commits?{query}&page_token={token}", actor=actor))
    return found


@pytest.mark.parametrize("limit", [1, 2, 3, 6, 7])
def test_pages_of_commits_hold_each_commit_once_while_the_branch_moves(server, limit):
    bump(server)
    server.post("branches", {"name": "b"}, actor="ada")
    for _ in range(3):
        head = bump(server, "b")
    whole = server.get("commits?branch=b", actor="ada")
    assert len(ids(whole)) == 6 and "next_page_token" not in whole
    assert {(each["kind"], each["published"]) for each in whole["commits"]} == {("published", True)}

    found = pages(server, f"branch=b&limit={limit}", "ada", lambda: bump(server, "b"))
    assert [ids(page) for page in found] == [
        ids(whole)[start : start + limit] for start in range(0, 6, limit)
    ]
    assert {page["head_commit_id"] for page in found} == {head}


def test_a_branchs_reader_learns_nothing_of_who_wrote_its_parent_or_why(server):
    older, start = bump(server, message="private"), bump(server, message="private")
    server.post("branches", {"name": "draft"}, actor="ada")
    own = [bump(server, "draft"), bump(server, "draft")][::-1]
    later = bump(server, message="private")

    for limit in (1, 2, 100):
        found = pages(server, f"branch=draft&limit={limit}", "bob")
        assert [each for page in found for each in ids(page)] == [*own, start]
        last = found[-1]["commits"][-1]
        assert (last["actor_id"], last["message"], last["redacted"]) == (None, None, True)

    for token, status in [
        (own[0] + start, 403),
        (own[0] + older, 403),
        (start + older, 403),
        (own[0] + later, 400),
        (later + later, 400),
        (own[1] + own[0], 400),
        (own[0], 400),
        ("x", 400),
    ]:
        route = f"commits?branch=draft&page_token={token}"
        assert "private" not in server.request("GET", route, actor="bob", status=status).text

    server.post("branches", {"name": "other", "from_commit": start}, actor="ada")
    route = "branches/merge-base?source=draft&target=other"
    for actor, message in [("ada", "private"), ("bob", None)]:
        base = documented(server, "GET", route, actor=actor)["merge_base"]
        assert (base["graph_commit_id"], base["message"]) == (start, message)


def test_a_detailed_list_gives_each_branchs_head_and_start(graph, server):
    start = graph.head()
    made = documented(server, "POST", "branches", {"name": "a"}, actor="ada")
    assert made["from_commit_id"] == start
    moved = bump(server, "a")
    outcome = server.post("mutate", {"query": "branch create b from a"}, actor="ada")["outcome"]
    assert outcome["from_commit_id"] == moved

    listed = documented(server, "GET", "branches?detailed=true", actor="ada")
    assert [
        (each["name"], each["head"]["graph_commit_id"], each["from"], each["from_commit_id"])
        for each in listed["details"]
    ] == [("a", moved, "main", start), ("b", moved, "a", moved), ("main", start, None, None)]
    assert all(each["updated_at"] == each["head"]["created_at"] for each in listed["details"])
    assert graph.json("branch", "list", "--detailed") == listed
    assert graph.run("branch", "list", "--detailed").stdout.startswith(f"a at {moved} of 20")
    assert graph.json("branch", "list") == {"branches": ["a", "b", "main"]}
    server.get("branches?detailed=true", actor="bob", status=403)

    bump(server), bump(server, "a"), bump(server, "b")
    graph.json("cleanup", "--keep", "1", "--confirm")
    details = graph.json("branch", "list", "--detailed")["details"]
    assert [each["from_commit_id"] for each in details] == [start, moved, None]


def test_access_and_discovery_tell_a_caller_its_own_rights(graph, server, serve):
    def access(actor, query=""):
        found = documented(server, "GET", f"access?{query}", actor=actor)
        assert (found["actor_id"], found["graph_id"]) == (actor, "default")
        return set(found["graph_wide"]), set(found["actions"])

    assert access("ada")[0] == {
        *("read", "change", "branch_create", "branch_merge", "commit_publish", "commit_drop")
    }
    assert access("bob", "branch=main") == (set(), set())
    assert access("bob", "branch=x&target_branch=main")[1] == {"read", "change", "commit_drop"}
    assert access("bob", "branch=main&target_branch=x")[1] == {"branch_merge"}
    assert access("jan", "branch=main") == (set(), {"maintain"})
    assert access("stranger", "branch=x") == (set(), set())
    server.get("access?target_branch=main", actor="ada", status=400)
    assert server.through(graph, "jan").json("access", "--branch", "x")["actions"] == []

    named = [{"graph_id": "default", "display_name": "default"}]
    assert documented(server, "GET", "/graphs/discovery", actor="bob")["graphs"] == named
    assert server.get("/graphs/discovery", actor="stranger")["graphs"] == []

    namesake = serve(graph, "--graph-id", "discovery", graph_id="discovery")
    assert namesake.get("/graphs/discovery")["graphs"][0]["graph_id"] == "discovery"
    assert "schema_apply" in namesake.get("access")["graph_wide"]
    (listed,) = documented(namesake, "GET", "/graphs")["graphs"]
    assert (listed["state"], listed["write_available"]) == ("ready", True)
    ready = documented(namesake, "GET", "/readyz")
    assert (ready["ready"], ready["ready_graph_count"], ready["blocked_graph_count"]) == (
        True,
        1,
        0,
    )


def test_maintain_and_reclaim_are_separate_rights_and_admin_has_both(graph, server, serve):
    server.post("branches", {"name": "draft"}, actor="ada")
    assert server.post("optimize", {}, actor="jan")["branches"] == ["main"]
    server.post("optimize", {"branch": "draft"}, actor="jan", status=403)
    server.post("cleanup", {"keep": 1}, actor="col")
    for actor in ("ada", "col"):
        server.post("optimize", {}, actor=actor, status=403)
    for actor in ("ada", "jan"):
        server.post("cleanup", {"keep": 1}, actor=actor, status=403)

    policy = graph.file(POLICY.replace("[reclaim]", "[admin]"))
    older = serve(graph, "--policy", policy, tokens=TOKENS)
    assert older.post("optimize", {}, actor="col")["branches"] == ["draft", "main"]
    older.post("cleanup", {"keep": 1}, actor="col")


def test_a_merge_takes_settings_and_explains_a_branch_that_it_kept(graph, server):
    server.post("branches", {"name": "b"}, actor="ada")
    bump(server, "b")
    head = graph.head()
    server.post("branches/merge", {"source": "b", "settings": {"no": 1}}, actor="ada", status=400)
    assert graph.head() == head
    merge = {"source": "b", "as_commit": False, "delete_branch": True}
    merge["settings"] = {"merge_lineage": "verify"}
    tried = server.post("branches/merge", {**merge, "dry_run": True}, actor="ada")
    assert tried["branch_deleted"] is False and tried["branch_delete_error_details"]["error"]
    done = documented(server, "POST", "branches/merge", merge, actor="ada")
    assert (done["commit"]["kind"], done["branch_deleted"]) == ("published", False)
    assert done["branch_delete_error_details"]["code"] == "forbidden"
    for route in ("changes", f"commits/{head}/changes"):
        server.get(f"{route}?set=change_lineage=verify", actor="ada")
        server.get(f"{route}?set=change_lineage=maybe", actor="ada", status=400)


def test_proposals_have_the_receipts_that_the_clients_check(server):
    def send(method, route, body=None, **options):
        return documented(server, method, route, body, actor="ada", **options)

    send("POST", "branches", {"name": "b"})
    bump(server, "b")
    merge = send("POST", "branches/merge", {"source": "b", "as_commit": True})["commit"]
    assert (merge["kind"], merge["published"], merge["actor_id"]) == ("unpublished", False, "ada")
    assert send("GET", "commits?listing=unpublished")["commits"] == [merge]
    source = INCREMENT.replace("{", "as unattached branch {", 1)
    root = send("POST", "mutate", {**BUMP, "query": source})["commit"]["root_commit_id"]
    assert (
        send("POST", f"commits/{root}/publish", status=409)["code"] == "unattached_cannot_publish"
    )
    start = send("POST", "branches", {"name": "c", "from_commit": root}, status=409)
    assert start["code"] == "branch_start_refusal"
    assert send("POST", f"commits/{merge['graph_commit_id']}/publish")["published"] is True
    assert send("DELETE", f"commits/{merge['graph_commit_id']}", status=409)["code"] == "conflict"


def test_what_only_omnigraph_has_is_refused_by_name_and_does_nothing(graph, server):
    server.post("branches", {"name": "b"}, actor="ada")
    commit, head = bump(server, "b"), graph.head()
    for method, route, body in [
        ("POST", "operations/optimize", {}),
        ("POST", f"operations/{commit}/cancel", None),
        ("POST", "/cluster/plan", {}),
        ("POST", "/cluster/deployments", {}),
        ("GET", "/cluster/deployments", None),
        ("GET", "/cluster/deployments/1", None),
    ]:
        refusal = server.request(method, route, body, actor="ada", status=400).json
        assert "not supported" in refusal["error"]
        assert refusal["disposition"]["effects"] == "none"
    assert (graph.head(), graph.head("b")) == (head, commit)
    server.get("/.well-known/oauth-protected-resource", status=404)


def test_a_ranked_read_says_how_it_ranked(new_graph, serve):
    chance = random.Random(1)
    vectors = [[chance.randrange(100) for _ in range(128)] for _ in range(2200)]
    graph = new_graph(
        "node Note { n: I64 @key  text: String  v: Vector(128) @index }",
        [node("Note", n=n, text=f"word{n % 9}", v=v) for n, v in enumerate(vectors)],
    )
    near, text = "nearest($n.v, $v)", 'bm25($n.text, "word1")'

    def ranking(order, shown="$n.n", *flags):
        source = (
            "query q($v: Vector(128)) { match { $n: Note }"
            f" return {{ {shown} }} order {{ {order} }} limit 3 }}"
        )
        found = graph.query(source, *flags, params={"v": vectors[0]}).get("ranking")
        return found and tuple(found.values())

    assert ranking("$n.n") is None
    assert ranking(near, f"$n.n, {near} as far") == ("nearest", "ascending", True, ["far"])
    assert ranking(text, f"{text} as score") == ("bm25", "descending", True, ["score"])
    assert ranking(f"rrf({near}, {text})") == ("rrf", "descending", True, [])
    graph.json("optimize")
    assert ranking(near) == ("nearest", "ascending", False, [])
    assert ranking(near, "$n.n", "--set", "exact_search=true") == ("nearest", "ascending", True, [])


def test_loads_and_blob_writes_give_whole_receipts(new_graph, serve):
    schema = """node File { name: String @key  body: Blob? }
    node Note { text: String @key  v: Vector(2)? @embed("text") }"""
    server = serve(new_graph(schema))
    for row, generation in [
        (node("File", name="f"), None),
        (node("Note", text="t"), "unsupported"),
    ]:
        loaded = documented(server, "POST", "load/ndjson", json.dumps(row))
        assert loaded["embedding_generation"] == generation

    blob = "blob?entity=node&type=File&id=f&property=body"
    put = documented(server, "PUT", blob, b"bytes")
    stale = documented(server, "PUT", blob, b"x", headers={"If-Match": '"old"'}, status=412)
    assert stale["blob_precondition_failure"] == {"current_etag": put["etag"]}
    assert (put["kind"], documented(server, "DELETE", blob)["kind"]) == ("managed", "null")
