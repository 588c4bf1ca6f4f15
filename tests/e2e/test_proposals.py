"""Unpublished and unattached commits: their life, their rights, and their races and crashes."""

import asyncio
import json
import os
import re
import shutil
import subprocess
import threading
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from urllib.parse import quote

import pytest

from support import ROOT, Graph, node
from support.minio import BUCKET
from support.programs import run_json
from support.proxy import Fault, FaultProxy, first_commit_meets
from support.server import wait_until

SCHEMA = "node Counter { name: String @key  n: I64  note: String? }"
READ = 'query q() { match { $c: Counter { name: "c" } } return { $c.n as n } }'
AS_COMMIT, UNATTACHED = "as commit", "as unattached branch"


def add(amount, clause="", parameters=""):
    update = f'update Counter set {{ n: n + {amount} }} where name = "c"'
    return f"query add({parameters}) {clause} {{ {update} }}"


def propose(graph, amount, *arguments, clause=AS_COMMIT):
    return graph.mutate(add(amount, clause), *arguments)["commit"]["graph_commit_id"]


def extend(graph, base, amount):
    return propose(graph, amount, clause=f'{UNATTACHED} on "{base}"')


def value(graph, *arguments):
    return graph.rows(READ, *arguments)[0]["n"]


def listed(graph, kind="unpublished", *arguments):
    commits = graph.json("commit", "list", f"--{kind}", *arguments)["commits"]
    return [commit["graph_commit_id"] for commit in commits]


def reason(graph, *arguments, status=1):
    return graph.json(*arguments, status=status)["reason"]


@pytest.fixture
def graph(new_graph):
    return new_graph(SCHEMA, [node("Counter", name="c", n=0)])


def test_one_proposal_for_a_head_is_published_once_and_the_others_expire(graph):
    head = graph.head()
    made = graph.mutate(add(1, AS_COMMIT), "--as", "ada", "-m", "One more")["commit"]
    first, second, third = made["graph_commit_id"], propose(graph, 10), propose(graph, 100)
    assert (made["kind"], made["published"]) == ("unpublished", False)
    assert (made["graph_branch"], made["parent_commit_id"]) == ("main", head)
    assert (graph.head(), value(graph), value(graph, "--snapshot", second)) == (head, 0, 10)
    assert graph.snapshot("--snapshot", first)["branch"] == "main"
    assert listed(graph) == [third, second, first] and listed(graph, "unattached") == []
    assert graph.json("branch", "list")["branches"] == ["main"]
    refusal = graph.json("branch", "create", "b", "--from-commit", first, status=1)
    assert refusal["branch_start_refusal"]["reason"] == "unpublished_commit"

    dropped = graph.mutate(f'commit drop "{third}"')
    assert dropped["outcome"] == {"kind": "dropped", "graph_commit_id": third}
    for verb in ("show", "changes", "publish", "drop"):
        assert reason(graph, "commit", verb, third) == "not_found"
    assert listed(graph) == [second, first]

    landed = graph.json("commit", "publish", first, "--as", "ken", "-m", "Not Ada's words")
    assert (landed["kind"], landed["actor_id"], landed["message"]) == (
        "published",
        "ada",
        "One more",
    )
    assert landed["published_by"] == "ken"
    (block,) = graph.json("changes", "poll", "--start", f"after:{head}")["blocks"]
    assert block["cause"]["published_by"] == "ken"
    graph.json("optimize")  # so that the head is read from a checkpoint
    assert graph.json("branch", "list", "--detailed")["details"][0]["head"] == landed
    assert (graph.head(), landed["merged_parent_commit_id"]) == (landed["graph_commit_id"], first)
    assert landed["manifest_version"] == made["manifest_version"]
    assert (value(graph), listed(graph)) == (1, [])

    graph.mutate(add(1000))
    assert graph.mutate(f'commit publish "{first}"')["commit"] == landed
    shown = graph.json("commit", "show", first)
    assert (shown["kind"], shown["published_commit_id"]) == ("published", landed["graph_commit_id"])
    assert reason(graph, "commit", "drop", first) == "wrong_commit_kind"
    started = graph.json("branch", "create", "b", "--from-commit", first)
    assert started["from_commit_id"] == graph.head("b") == landed["graph_commit_id"]

    stale = graph.json("commit", "publish", second, status=4)["precondition_failure"]
    assert (stale["expected"], stale["actual"]) == (head, graph.head())
    assert reason(graph, "query", "-e", READ, "--snapshot", second) == "not_found"
    graph.json("commit", "drop", second)
    assert value(graph) == 1001


def test_a_proposed_merge_counts_as_merged_only_once_it_is_published(graph):
    graph.json("branch", "create", "work")
    graph.mutate(add(5), "--branch", "work")
    graph.load([node("Counter", name="other", n=1)])
    proposal = graph.mutate("branch merge work into main as commit")["commit"]
    assert proposal["merged_parent_commit_id"] == graph.head("work")
    assert (value(graph), graph.json("branch", "merge", "work", "--dry-run")["outcome"]) == (
        0,
        "merged",
    )
    graph.json("commit", "publish", proposal["graph_commit_id"])
    assert (value(graph), len(graph.export())) == (5, 2)
    again = graph.json("branch", "merge", "work", "--as-commit")
    assert (again["outcome"], again["commit"], listed(graph)) == ("already_up_to_date", None, [])

    # An increment that was published is still one that a merge must not lose.
    graph.json("commit", "publish", propose(graph, 1))
    graph.mutate(add(1), "--branch", "work")
    assert reason(graph, "branch", "merge", "work", "--as-commit") == "merge_conflict"


def test_a_proposal_belongs_to_one_life_of_its_branch(graph):
    graph.json("branch", "create", "work")
    published = propose(graph, 1, "--branch", "work")
    assert listed(graph) == [] and listed(graph, "unpublished", "--branch", "work") == [published]
    graph.json("commit", "publish", published)
    left = propose(graph, 10, "--branch", "work")
    graph.json("branch", "merge", "work", "--delete-branch")
    graph.json("branch", "create", "work")
    assert reason(graph, "commit", "publish", left) == "not_found"
    assert graph.json("commit", "show", published)["published"]
    graph.json("commit", "publish", propose(graph, 100, "--branch", "work"))
    assert (value(graph), value(graph, "--branch", "work")) == (1, 101)


def test_unattached_commits_form_trees_that_are_dropped_and_expire_whole(graph):
    root = propose(graph, 1, clause=UNATTACHED)
    on_base = add(10, f"{UNATTACHED} on $base", "$base: String")
    child = graph.mutate(on_base, params={"base": root})["commit"]
    left, right = child["graph_commit_id"], extend(graph, root, 20)
    leaf = extend(graph, left, 100)
    assert (child["kind"], child["parent_commit_id"]) == ("unattached", root)
    assert graph.json("commit", "show", leaf)["root_commit_id"] == root
    assert [value(graph, "--snapshot", each) for each in (left, right, leaf)] == [11, 21, 111]
    assert listed(graph, "unattached") == [leaf, right, left, root] and listed(graph) == []
    assert graph.json("commit", "publish", leaf, status=1)["code"] == "unattached_cannot_publish"

    graph.json("branch", "create", "work")
    for base, flags in [(graph.head(), ()), (propose(graph, 1), ()), (root, ("--branch", "work"))]:
        refusal = graph.mutate(on_base, *flags, params={"base": base}, status=1)
        assert refusal["reason"] == "invalid_input"
    of_work = propose(graph, 1, "--branch", "work", clause=UNATTACHED)
    assert graph.mutate(on_base, params={"base": of_work})["branch"] == "work"

    graph.json("commit", "drop", left)
    assert listed(graph, "unattached") == [right, root]
    assert graph.mutate(on_base, params={"base": leaf}, status=1)["reason"] == "not_found"
    graph.mutate(add(1000))
    assert listed(graph, "unattached") == []
    assert "expired" in graph.mutate(on_base, params={"base": right}, status=1)["error"]


def test_what_cannot_be_a_proposal_is_refused_and_leaves_none(graph):
    graph.json("branch", "create", "work")
    guarded = add(1, AS_COMMIT).replace('"c" }', '"c" if n = 7 }')
    steps = json.dumps([{"query": add(1, AS_COMMIT)}])
    for arguments, status, words in [
        (("query", "-e", READ.replace("()", "() as commit")), 1, "a read makes no commit"),
        (("mutate", "-e", add(1, f"{UNATTACHED} on $b", "$b: I64")), 1, "of type String"),
        (("mutate", "-e", add(1, f"{UNATTACHED} on $b", "$b: String")), 1, "parameter $b"),
        (("mutate", "-e", add(1, AS_COMMIT), "--wait", "1s"), 1, "cannot wait"),
        (("mutate", "-e", add(1, AS_COMMIT), "--if-manifest-version", 9), 4, "branch 'main'"),
        (("mutate", "-e", guarded), 4, "precondition failed"),
        (("query", "-e", 'commit drop "x"'), 1, "is a write"),
        (("transaction", "--steps", steps), 1, "cannot be a step"),
        (("branch", "merge", "work", "--as-commit", "--delete-branch"), 1, "not both"),
        (("commit", "list", "--unpublished", "--limit", 1), 1, "only to a branch's history"),
    ]:
        error = graph.json(*arguments, status=status)["error"]
        assert words in error and "~" not in error
    assert graph.mutate(add(1, AS_COMMIT).replace('"c"', '"nobody"'))["commit"] is None
    assert (value(graph), listed(graph)) == (0, [])


def test_a_key_replays_a_proposal_whatever_has_become_of_it(graph):
    key = ("--idempotency-key", "k")
    graph.mutate(add(1, AS_COMMIT), *key, "--if-manifest-version", 9, status=4)
    assert graph.mutate(add(1, AS_COMMIT).replace('"c"', '"nobody"'), *key)["commit"] is None
    first = propose(graph, 1, *key)
    assert propose(graph, 1, *key) == first and listed(graph) == [first]
    assert graph.mutate(add(2, AS_COMMIT), *key, status=1)["reason"] == "idempotency_conflict"
    assert propose(graph, 1, *key, "--as", "another") != first
    graph.json("commit", "publish", first)
    graph.json("cleanup", "--keep", 1, "--confirm")
    assert graph.mutate(add(1, AS_COMMIT), *key)["replayed"]
    assert (value(graph), listed(graph)) == (1, [])


def test_a_key_replays_a_write_whose_base_has_been_dropped_or_has_expired(graph):
    for end in (lambda base: graph.json("commit", "drop", base), lambda _: graph.mutate(add(1))):
        root = propose(graph, 1, clause=UNATTACHED)
        request = (add(10, f'{UNATTACHED} on "{root}"'), "--idempotency-key")
        first = graph.mutate(*request, "k")
        end(root)
        assert graph.mutate(*request, "k") == {**first, "replayed": True}
        assert graph.mutate(*request, "another", status=1)["reason"] == "not_found"
        assert listed(graph, "unattached") == []


def test_a_published_proposal_is_never_said_to_have_expired(graph):
    graph.json("branch", "create", "work")
    proposal = propose(graph, 1, "--branch", "work", "--idempotency-key", "k")
    graph.json("commit", "publish", proposal)
    graph.json("branch", "merge", "work", "--delete-branch")
    graph.json("cleanup", "--keep", 1, "--confirm")
    for verb in ("publish", "show", "drop"):
        assert reason(graph, "commit", verb, proposal) == "history_dropped"
    assert value(graph) == 1


def test_a_claim_that_was_proposed_has_one_winner(graph):
    claim = 'query c() %s { update Counter set { n: 1 } where name = "c" if n = 0 }'
    graph.json("branch", "create", "rival")
    graph.mutate(claim % "", "--branch", "rival")
    first, second = (graph.mutate(claim % AS_COMMIT)["commit"]["graph_commit_id"] for _ in "ab")
    graph.json("commit", "publish", first)
    assert reason(graph, "commit", "publish", second, status=4) == "precondition_failed"
    # Also once the hidden branch, whose commit the claim's mark names, is gone.
    graph.json("cleanup", "--keep", 1, "--confirm")
    assert reason(graph, "branch", "merge", "rival") == "merge_conflict"


def test_maintenance_keeps_open_proposals_and_removes_the_others(graph, tmp_path):
    secret = 'query s() as commit { update Counter set { note: "%s" } where name = "c" }'
    expired = graph.mutate(secret % "only-in-an-expired-one")["commit"]["graph_commit_id"]
    graph.mutate(add(1))
    waiting = graph.mutate(secret % "only-in-an-open-one")["commit"]["graph_commit_id"]

    def is_stored(text):
        files = (path for path in graph.scratch.glob("graph.omni/**/*") if path.is_file())
        return any(text.encode() in path.read_bytes() for path in files)

    copy = Graph(tmp_path / "copy.omni", tmp_path)
    assert list(run_json("backup", graph.store, copy.store)["heads"]) == ["main"]
    copy.json("commit", "publish", waiting)
    assert copy.export()[0]["data"]["note"] == "only-in-an-open-one"

    assert is_stored("only-in-an-expired-one")
    preview = graph.json("cleanup", "--keep", 1)
    done = graph.json("cleanup", "--keep", 1, "--confirm")
    assert preview["branches_removed"] == done["branches_removed"] == 1
    assert not is_stored("only-in-an-expired-one") and is_stored("only-in-an-open-one")
    assert reason(graph, "commit", "publish", expired) == "history_dropped"

    purged = graph.json("purge", "Counter", "c", "--property", "note", "--confirm")
    assert purged["branches"] == ["main"] and not is_stored("only-in-an-open-one")
    graph.json("optimize")
    graph.json("commit", "publish", waiting)
    graph.json("verify")
    assert graph.export()[0]["data"].get("note") is None


def test_a_long_chain_is_read_cold_and_leaves_no_names_behind(graph, serve):
    def make_chain():
        server, clause = serve(graph), UNATTACHED
        for _ in range(40):
            tip = server.post("mutate", {"query": add(1, clause)})["commit"]["graph_commit_id"]
            clause = f'{UNATTACHED} on "{tip}"'
        server.close()
        return tip

    def names():
        runs = graph.scratch.glob("graph.omni/catalog/names/*")
        return {name for run in runs for name in re.findall(rb"~u-[-\w]+~", run.read_bytes())}

    assert value(graph, "--snapshot", make_chain()) == 40
    old = names()
    graph.mutate(add(100))
    graph.json("cleanup", "--keep", 1, "--confirm")
    tip = make_chain()
    graph.json("cleanup", "--keep", 1, "--confirm")
    assert old and names() and not names() & old
    assert value(graph, "--snapshot", tip) == 140


def test_the_first_proposal_shuts_out_the_release_of_format_1(tmp_path):
    shutil.unpack_archive(ROOT / "tests/formats/v1/graph.tar.gz", tmp_path)
    graph = Graph(tmp_path / "graph.omni", tmp_path)
    stamp = tmp_path / "graph.omni/format"
    before = stamp.read_text()

    def stored():
        files = (path for path in stamp.parent.rglob("*") if path.is_file() and path.name != "mark")
        # A log that was written before this boot loses its padding when it is first read.
        return {path: path.read_bytes().rstrip(b"\0") for path in files}

    # Neither a refusal, a dry run nor a write that changes nothing does so.
    claim = 'query c() %s { update Doc set { small: small + 1 } where name = "%s" if small = %d }'
    wider = graph.json("schema", "show")["schema_source"] + " node More { data: Json? }"
    steps = json.dumps([{"query": claim % ("", "d0", 0)}])
    untouched = stored()
    for status, *arguments in [
        (4, "mutate", "-e", claim % (AS_COMMIT, "d0", 7)),
        (4, "mutate", "-e", claim % (UNATTACHED, "d0", 7), "--idempotency-key", "k"),
        (4, "mutate", "-e", claim % (AS_COMMIT, "d0", 0), "--if-manifest-version", 1),
        (1, "mutate", "-e", "query p() as commit { insert Nothing { n: 1 } }"),
        (0, "mutate", "-e", 'query p() as commit { delete Doc where name = "nobody" }'),
        (1, "branch", "merge", "nowhere", "--as-commit"),
        (0, "branch", "merge", "ahead", "--as-commit", "--dry-run"),
        (4, "mutate", "-e", claim % ("", "d0", 7)),
        (0, "transaction", "--steps", steps, "--dry-run"),
        (4, "schema", "apply", "--schema", graph.file(wider, ".pg"), "--if-manifest-version", 1),
        (0, "purge", "Doc", "d0"),
        (1, "purge", "Nothing", "d0", "--confirm"),
        (0, "cleanup", "--keep", 1),
    ]:
        graph.json(*arguments, status=status)
        assert stored() == untouched, arguments

    made = graph.mutate('query p() as commit { insert Doc { name: "new", kind: "a" } }')
    assert re.findall(r"\d+", before)[0] == "1" and re.findall(r"\d+", stamp.read_text())[0] == "2"
    graph.json("commit", "publish", made["commit"]["graph_commit_id"])
    assert "new" in {row["data"].get("name") for row in graph.export()}


POLICY = """
version: 1
groups: { writers: [wes], reviewers: [rae], guests: [gus], migrators: [mia], clerks: [cal] }
protected_branches: [main]
rules:
  - id: w
    allow:
      actors: { group: writers }
      actions: [read, change, branch_merge, branch_delete, admin]
  - { id: r, allow: { actors: { group: reviewers }, actions: [read, commit_publish, commit_drop] } }
  - id: g
    allow:
      actors: { group: guests }
      actions: [read, change, export]
      branch_scope: unprotected
  - id: h
    allow:
      actors: { group: guests }
      actions: [branch_create, branch_merge, branch_delete, commit_publish, commit_drop]
      target_branch_scope: unprotected
  - id: m
    allow:
      actors: { group: migrators }
      actions: [read, branch_merge, schema_apply, commit_publish]
  - { id: c, allow: { actors: { group: clerks }, actions: [commit_publish], types: [Tag] } }
"""


def test_a_proposal_gives_nobody_a_right_on_its_branch(graph, serve):
    graph.json("branch", "create", "work")
    tokens = {name: f"token-of-{name}" for name in ("wes", "rae", "gus", "mia", "cal")}
    server = serve(graph, "--policy", graph.file(POLICY), tokens=tokens)
    wes, rae, gus, mia, cal = (server.through(graph, actor) for actor in tokens)
    proposal, root = propose(wes, 1), propose(wes, 1, clause=UNATTACHED)
    for caller in (gus, rae):
        assert caller.mutate(add(1, AS_COMMIT), status=1)["reason"] == "forbidden"
    assert gus.mutate(add(1, f'{UNATTACHED} on "{root}"'), status=1)["reason"] == "not_found"
    for arguments in [
        ("branch", "merge", "work", "--as-commit"),
        ("commit", "list", "--unpublished"),
        ("commit", "show", proposal),
        ("commit", "changes", proposal),
        ("query", "-e", READ, "--snapshot", root),
        ("branch", "create", "b", "--from-commit", proposal),
    ]:
        assert reason(gus, *arguments) == "forbidden"
    for actor in ("wes", "gus"):
        server.request("POST", f"commits/{proposal}/publish", actor=actor, status=404)
        server.request("DELETE", f"commits/{proposal}", actor=actor, status=404)

    # The hidden branch is not protected by name, so no request may be able to name it.
    stored = b"".join(
        path.read_bytes()
        for path in graph.scratch.glob("graph.omni/catalog/**/*")
        if path.is_file()
    )
    hidden = re.search(rb"~p-[-\w]+~main", stored)[0].decode()
    for route, body in [
        ("query", {"query": READ, "branch": hidden}),
        ("mutate", {"query": add(1), "branch": hidden}),
        ("branches", {"name": "b", "from": hidden}),
        ("branches/merge", {"source": hidden, "target": "work"}),
    ]:
        server.post(route, body, actor="gus", status=404)
    server.request("DELETE", f"branches/{quote(hidden)}", actor="gus", status=404)

    dropped = server.request("DELETE", f"commits/{root}", actor="rae", status=204)
    assert dropped.text == "" and rae.json("commit", "drop", propose(wes, 2), "--yes") == {}
    assert rae.json("commit", "publish", proposal)["actor_id"] == "wes"
    gus.json("commit", "publish", propose(gus, 7, "--branch", "work"))
    assert (value(graph), value(graph, "--branch", "work")) == (1, 7)

    graph.json("branch", "create", "wider")
    wider = graph.file(SCHEMA + " node Tag { name: String @key }", ".pg")
    graph.json("schema", "apply", "--schema", wider, "--branch", "wider")
    assert reason(wes, "branch", "merge", "wider", "--as-commit") == "forbidden"
    migration = mia.json("branch", "merge", "wider", "--as-commit")["commit"]["graph_commit_id"]
    assert reason(rae, "commit", "publish", migration) == "forbidden"
    mia.json("commit", "publish", migration)
    assert "Tag" in graph.json("schema", "show")["schema_source"]

    # A publisher's limits hold for what the proposal changes, whoever wrote it.
    refusal = cal.json("commit", "publish", propose(wes, 1), status=1)
    assert refusal["reason"] == "forbidden" and "actor 'cal'" in refusal["error"]
    tag = wes.mutate('query t() as commit { insert Tag { name: "t" } }')["commit"]
    unread = cal.json("commit", "publish", tag["graph_commit_id"])
    assert unread["redacted"] and "published_by" not in unread
    assert rae.json("commit", "show", unread["graph_commit_id"])["published_by"] == "cal"
    assert value(graph) == 1


REVIEW_POLICY = """
version: 1
groups: { agents: [ada, bob], noters: [nel], reviewers: [rae] }
protected_branches: [main]
rules:
  - { id: a, allow: { actors: { group: agents }, actions: [read, propose], branches: [main] } }
  - { id: b, allow: { actors: { group: agents }, actions: [read], branches: [work] } }
  - { id: n, allow: { actors: { group: noters }, actions: [read, propose], hide: [Counter.n] } }
  - { id: r, allow: { actors: { group: reviewers }, actions: [read, commit_publish] } }
"""


def test_a_policy_can_let_an_agent_propose_and_withdraw_but_not_write(graph, serve):
    graph.json("branch", "create", "work")
    graph.mutate(add(5), "--branch", "work")
    tokens = {name: f"token-of-{name}" for name in ("ada", "bob", "nel", "rae")}
    server = serve(graph, "--policy", graph.file(REVIEW_POLICY), tokens=tokens)
    ada, bob, nel, rae = (server.through(graph, actor) for actor in tokens)
    assert ada.json("access", "--branch", "main")["actions"] == ["read", "propose"]
    for arguments in [
        ("mutate", "-e", add(1)),
        ("mutate", "-e", add(1, AS_COMMIT), "--branch", "work"),
        ("branch", "merge", "work"),
        ("branch", "merge", "main", "--into", "work", "--as-commit"),
        ("transaction", "--steps", json.dumps([{"query": add(1)}])),
    ]:
        assert reason(ada, *arguments) == "forbidden"
    assert reason(nel, "mutate", "-e", add(1, AS_COMMIT)) == "invalid_query"
    assert reason(nel, "branch", "merge", "work", "--as-commit") == "forbidden"

    own = extend(ada, propose(ada, 1, clause=UNATTACHED), 1)
    merge = ada.json("branch", "merge", "work", "--as-commit")["commit"]["graph_commit_id"]
    assert reason(ada, "commit", "publish", merge) == "not_found"
    assert reason(bob, "commit", "drop", merge, "--yes") == "not_found"
    ada.json("commit", "drop", own, "--yes")
    ada.json("commit", "drop", propose(ada, 1), "--yes")
    assert (listed(graph), value(graph)) == ([merge], 0)
    landed = rae.json("commit", "publish", merge)
    assert (landed["actor_id"], landed["published_by"], value(graph)) == ("ada", "rae", 5)


STORED_POLICY = """
version: 1
groups: { agents: [ada], blind: [bob], writers: [wes], readers: [rae] }
rules:
  - { id: a, allow: { actors: { group: agents }, actions: [invoke_query, read, propose] } }
  - { id: b, allow: { actors: { group: blind }, actions: [invoke_query, propose] } }
  - { id: w, allow: { actors: { group: writers }, actions: [invoke_query, change] } }
  - { id: r, allow: { actors: { group: readers }, actions: [invoke_query, read] } }
"""


def test_policy_explain_agrees_with_the_server_on_a_stored_proposal(graph, serve):
    policy = graph.file(STORED_POLICY)
    queries = graph.file(add(1) + add(1, AS_COMMIT).replace("add", "suggest"), ".gq")
    tokens = {name: f"token-of-{name}" for name in ("ada", "bob", "wes", "rae")}
    server = serve(graph, "--policy", policy, "--queries", queries, tokens=tokens)
    server.post("queries/add", {}, actor="ada", status=403)
    for actor, status, kinds in [
        ("ada", 200, "a read or a proposal"),
        ("bob", 200, "a proposal"),
        ("wes", 200, "a mutation"),
        ("rae", 403, "a read"),
    ]:
        server.post("queries/suggest", {}, actor=actor, status=status)
        question = ["policy", "explain", "--policy", policy, "--actor", actor, "--query", "suggest"]
        message = run_json(*question, "--action", "invoke_query")["message"]
        assert message.endswith(f"if the query is {kinds}")
        decision = run_json(*question, "--action", "propose")["decision"]
        assert decision == ("allow" if status == 200 else "deny")
    assert value(graph) == 0


NARROW_POLICY = """
version: 1
groups: { writers: [wes], narrow: [nia] }
rules:
  - { id: w, allow: { actors: { group: writers }, actions: [read, change] } }
  - id: n
    allow:
      actors: { group: narrow }
      actions: [read, change, commit_publish]
      hide: [Counter.note]
"""


def test_a_hidden_property_is_neither_read_nor_written_through_a_proposal(graph, serve):
    tokens = {"wes": "token-of-wes", "nia": "token-of-nia"}
    server = serve(graph, "--policy", graph.file(NARROW_POLICY), tokens=tokens)
    wes, nia = (server.through(graph, actor) for actor in tokens)
    write = 'query w() %s { update Counter set { n: 5, note: "secret" } where name = "c" }'
    proposal, root = (
        wes.mutate(write % clause)["commit"]["graph_commit_id"]
        for clause in (AS_COMMIT, UNATTACHED)
    )
    whole = "query q() { match { $c: Counter } return { $c } }"
    for commit in (proposal, extend(nia, root, 1)):
        for arguments in [
            ("query", "-e", whole, "--snapshot", commit),
            ("commit", "changes", commit),
            ("diff", "--from", "main", "--to", commit),
        ]:
            assert "secret" in json.dumps(wes.json(*arguments))
            assert "secret" not in json.dumps(nia.json(*arguments))

    assert nia.mutate(write % AS_COMMIT, status=1)["reason"] == "invalid_query"
    deletion = 'query d() as commit { delete Counter where name = "c" }'
    assert nia.mutate(deletion, status=1)["reason"] == "forbidden"
    assert reason(nia, "commit", "publish", proposal) == "forbidden"
    assert listed(nia) == [proposal]
    nia.json("commit", "publish", propose(wes, 1))
    assert value(graph) == 1


def test_racing_servers_agree_on_what_became_of_each_proposal(graph, serve):
    servers = [serve(graph), serve(graph)]
    total = 0
    with ThreadPoolExecutor(6) as pool:
        for turn in range(12):
            body = {"query": add(1, AS_COMMIT), "idempotency_key": f"turn-{turn}"}
            made = pool.map(lambda server, body=body: server.post("mutate", body), servers * 2)
            (proposal,) = {reply["commit"]["graph_commit_id"] for reply in made}
            calls = [("POST", f"commits/{proposal}/publish")] * 4
            calls[turn % 4 : turn % 4] = [("DELETE", f"commits/{proposal}")] * (turn % 3)
            sent = [
                pool.submit(servers[place % 2].request, *call, status=None)
                for place, call in enumerate(calls)
            ]
            replies = [(call[0], each.result()) for call, each in zip(calls, sent, strict=True)]
            publishes = {
                (r.status, r.json.get("graph_commit_id")) for m, r in replies if m == "POST"
            }
            drops = sorted(reply.status for method, reply in replies if method == "DELETE")
            if 204 in drops:
                assert publishes == {(404, None)} and set(drops[1:]) <= {404}
            else:
                total += 1
                head = servers[0].get("snapshot")["graph_commit_id"]
                assert publishes == {(200, head)} and set(drops) <= {409}
            assert servers[1].post("query", {"query": READ})["rows"] == [{"n": total}]


class GatedProxy(FaultProxy):
    """Can hold one append to a log back, as a slow network does."""

    def __init__(self, port):
        super().__init__(port)
        self.appends_before_gate = None
        self.held = None
        self.released = threading.Event()

    async def _inflict(self, request, exchange):
        if exchange.conditional and self.appends_before_gate is not None:
            self.appends_before_gate -= 1
            if self.appends_before_gate < 0:
                self.appends_before_gate, self.held = None, exchange
                while not self.released.is_set():
                    await asyncio.sleep(0.005)
        return await super()._inflict(request, exchange)

    def start_and_hold(self, graph, appends, *arguments):
        """Returns the command's process, once it has made that many appends and tried another."""
        self.released.clear()
        self.held, self.appends_before_gate = None, appends
        command, env = graph.command(*arguments, "--json"), {**os.environ, **graph.env}
        process = subprocess.Popen(command, env=env, stdout=subprocess.PIPE, text=True)
        wait_until(lambda: self.held)
        return process

    def release(self):
        self.released.set()
        wait_until(lambda: self.held.status)


@pytest.fixture
def gated(minio, new_graph):
    with closing(GatedProxy(minio.port)) as proxy:
        store = f"s3://{BUCKET}/{uuid.uuid4().hex}"
        yield new_graph(SCHEMA, [node("Counter", name="c", n=0)], store, proxy.env), proxy


def test_a_publish_that_is_on_its_way_cannot_land_after_a_drop(gated):
    graph, proxy = gated
    proposal = propose(graph, 1)
    publisher = proxy.start_and_hold(graph, 0, "commit", "publish", proposal)
    graph.json("commit", "drop", proposal, "--yes")
    proxy.release()
    assert json.loads(publisher.communicate()[0])["reason"] == "not_found"
    assert value(graph) == 0

    # The other way round: the drop has looked, and is about to seal the hidden branch.
    proposal = propose(graph, 1)
    dropper = proxy.start_and_hold(graph, 1, "commit", "drop", proposal, "--yes")
    graph.json("commit", "publish", proposal)
    proxy.release()
    assert json.loads(dropper.communicate()[0])["reason"] == "wrong_commit_kind"
    assert value(graph) == value(graph, "--snapshot", proposal) == 1


def test_a_drop_that_is_sent_again_takes_what_was_built_while_the_first_was_dying(gated):
    graph, proxy = gated
    root = propose(graph, 1, clause=UNATTACHED)
    dropped, sibling = extend(graph, root, 10), extend(graph, root, 20)
    middle = extend(graph, dropped, 100)
    # It has looked for descendants, and is about to seal the only one.
    dropper = proxy.start_and_hold(graph, 1, "commit", "drop", dropped, "--yes")
    dropper.kill()
    dropper.communicate()
    late = extend(graph, middle, 1000)
    proxy.release()
    assert listed(graph, "unattached") == [late, sibling, dropped, root]
    graph.json("commit", "drop", dropped, "--yes")
    assert listed(graph, "unattached") == [sibling, root]

    # The same, with the seal of the commit itself.
    dropper = proxy.start_and_hold(graph, 1, "commit", "drop", sibling, "--yes")
    dropper.kill()
    dropper.communicate()
    late = extend(graph, sibling, 1000)
    proxy.release()
    assert listed(graph, "unattached") == [late, root]
    assert reason(graph, "commit", "drop", sibling, "--yes") == "not_found"
    assert listed(graph, "unattached") == [root]


def test_a_request_is_carried_out_once_wherever_its_first_try_is_killed(gated):
    graph, proxy = gated

    def kill_at(appends, *arguments):
        process = proxy.start_and_hold(graph, appends, *arguments)
        process.kill()
        process.communicate()

    # Before the hidden branch exists, and between that and its commit.
    for appends in (0, 1):
        key = ("--idempotency-key", f"key-{appends}")
        kill_at(appends, "mutate", "-e", add(1, AS_COMMIT), *key)
        assert listed(graph) == []
        proposal = propose(graph, 1, *key)
        proxy.release()
        assert listed(graph) == [proposal]
        kill_at(0, "commit", "publish", proposal)
        proxy.release()
        assert graph.json("commit", "publish", proposal)["graph_commit_id"] == graph.head()
    assert value(graph) == 2

    proposal = propose(graph, 1)
    proxy.choose_fault = first_commit_meets(Fault.DROP_REPLY)
    assert graph.json("commit", "publish", proposal)["graph_commit_id"] == graph.head()
    assert value(graph) == 3
    graph.json("verify")
