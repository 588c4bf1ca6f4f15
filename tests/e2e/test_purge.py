"""Erasing rows and values from all history, and what cleanup erases by itself."""

import base64
import json
import os
import re
import shutil
import struct
import subprocess
import threading
from pathlib import Path

import pytest

from support import ROOT, Graph, edge, in_parallel, node, run_json
from support.proxy import Fault
from support.server import wait_until
from support.stored import decoded, kinds_holding, stored_objects
from support.streams import send, streamed, token_of

SCHEMA = """
node Person {
  name: String @key
  note: String? @index
  title: String?
  vector: Vector(2)? @embed("note")
  photo: Blob?
}
edge Knows: Person -> Person { since: String? }
edge Likes: Person -> Person { @key(@src, @dst) }
"""
NAME = "mallory@example.org"
# It repeats itself, so compression hides it from a search of the raw bytes.
SECRET = "topsecretz" * 7
PHOTO = b"a face to be forgotten" * 1000
VECTOR = [0.123046875, 0.87109375]
NOTE_OF = "query q($n: String) { match { $p: Person { name: $n } } return { $p.note } }"
SET_NOTE = """query q($n: String, $t: String) {
  update Person set { note: $t } where name = $n returning { note } }"""


def people(count, prefix="p"):
    return [node("Person", name=f"{prefix}{i}", note=f"words of {i}") for i in range(count)]


def set_note(graph, name, text, *arguments):
    return graph.mutate(SET_NOTE, *arguments, params={"n": name, "t": text})


def mentions(value, *words):
    return any(word in json.dumps(value) for word in words)


def commits_of(graph):
    return graph.json("commit", "list")["commits"]


def spread_the_secret(graph):
    """Into every kind of object, on a live branch, a merged one and a deleted one."""
    photo = "base64:" + base64.b64encode(PHOTO).decode()
    target = node("Person", name=NAME, note=SECRET, vector=VECTOR, photo=photo)
    edges = [edge("Knows", NAME, "p1", since="the heist"), edge("Knows", "p1", "p2")]
    graph.load([*people(300), target, *edges, edge("Likes", "p2", NAME)])
    graph.json("optimize")
    set_note(graph, NAME, f"{SECRET} again")
    graph.json("branch", "create", "idle")
    set_note(graph, "p1", "dropped by the cleanup")
    set_note(graph, "p1", "kept by the cleanup")
    graph.json("cleanup", "--keep", 1, "--confirm", "--yes")
    set_note(graph, NAME, SECRET, "--idempotency-key", "told")
    set_note(graph, "p2", "of no concern", "--idempotency-key", "other")
    graph.load([*people(300, "q"), target])
    graph.json("optimize")
    send(graph, [streamed(edge("Likes", NAME, "p3"), 1)])
    graph.mutate(f'query q() {{ delete Likes where @src = "{NAME}" }}')
    for branch in ("merged", "gone"):
        graph.json("branch", "create", branch)
        set_note(graph, NAME, f"{SECRET} on {branch}", "--branch", branch)
    graph.json("branch", "merge", "merged")
    graph.json("branch", "delete", "gone", "--yes")


@pytest.mark.parametrize("back_end", ["local", "s3"])
def test_no_stored_object_or_cache_holds_a_purged_row(back_end, request, serve, tmp_path):
    minio = request.getfixturevalue("minio") if back_end == "s3" else None
    graph = request.getfixturevalue("new_s3_graph" if minio else "new_graph")(SCHEMA)
    spread_the_secret(graph)
    cache = tmp_path / "cache"
    server = serve(graph, env={"OMNIGRAPH_DISK_CACHE_DIR": str(cache)})
    served = server.through(graph)
    assert served.rows(NOTE_OF, "--branch", "idle", params={"n": NAME}) != []
    copy = tmp_path / "copy.omni"
    run_json("backup", graph.store, copy, env=graph.env)
    commits, snapshot = commits_of(graph), graph.snapshot()
    exports = [served.export("--snapshot", commit["graph_commit_id"]) for commit in commits]
    histories = [served.json("history", "Person", name) for name in ("p1", "p2", "q7")]
    cursor = served.json("changes", "poll")["cursor"]

    traces = (NAME, SECRET, PHOTO, struct.pack("<2f", *VECTOR), "the heist")
    before = stored_objects(graph.store, minio)
    assert kinds_holding(before, SECRET) >= {"segments", "log", "indexes"}
    assert kinds_holding(before, NAME) >= {"anchors", "archive"}
    assert kinds_holding(before, PHOTO) == {"blobs"}
    assert all(kinds_holding(before, trace) for trace in traces)
    assert not any(SECRET.encode() in data for key, data in before.items() if "segments/" in key)
    assert not minio or kinds_holding(stored_objects(cache), NAME)

    preview = graph.json("purge", "Person", NAME, "nobody")
    assert (preview["rows"], preview["edges"], preview["not_found"]) == (1, 3, ["nobody"])
    assert preview["branches"] == ["gone", "idle", "main", "merged"]
    assert kinds_holding(stored_objects(graph.store, minio), PHOTO)
    done = graph.json("purge", "Person", NAME, "--confirm", "--yes", "--as", "ada")

    assert kinds_holding(stored_objects(graph.store, minio), *traces) == set()
    assert served.rows(NOTE_OF, "--branch", "idle", params={"n": NAME}) == []
    assert kinds_holding(stored_objects(cache), *traces) == set()
    graph.json("verify")
    assert commits_of(graph) == commits
    assert graph.snapshot()["manifest_version"] == snapshot["manifest_version"]
    for commit, rows in zip(commits, exports, strict=True):
        others = [row for row in rows if not mentions(row, NAME)]
        assert served.export("--snapshot", commit["graph_commit_id"]) == others
    assert [served.json("history", "Person", name) for name in ("p1", "p2", "q7")] == histories
    assert served.json("history", "Person", NAME)["history"] == []
    [record] = graph.json("purges")["purges"]
    assert (record["purge_id"], record["actor_id"]) == (done["purge_id"], "ada")
    assert record["finished"]

    page = served.json("changes", "poll", "--cursor", cursor)
    assert [purge["purge_id"] for purge in page["purges"]] == [done["purge_id"]]
    assert not mentions(page, NAME)
    assert "purges" not in served.json("changes", "poll", "--cursor", page["cursor"])
    replay = set_note(graph, NAME, SECRET, "--idempotency-key", "told")
    assert (replay["replayed"], replay["rows"], replay["rows_purged"]) == (True, [], True)
    other = set_note(graph, "p2", "of no concern", "--idempotency-key", "other")
    assert (other["replayed"], other["rows"], other["affected_nodes"]) == (True, [], 1)

    set_note(served, "p5", "from the idle branch", "--branch", "idle")
    assert served.json("branch", "merge", "idle")["outcome"] == "merged"
    served.json("commit", "revert", commits[0]["graph_commit_id"])
    assert not mentions(served.export(), NAME, SECRET)
    run_json("backup", graph.store, copy, env=graph.env)
    assert kinds_holding(stored_objects(copy), *traces) == set()
    run_json("verify", copy)


def test_a_property_goes_with_its_vector_and_its_tokens_under_any_name(new_graph):
    graph = new_graph(SCHEMA, people(3))
    row = node("Person", name=NAME, note=SECRET, title="stays", vector=VECTOR)
    send(graph, [streamed(row, 1)])
    token = token_of(graph, "Person", NAME)["stream_token"]
    written = graph.head()
    graph.json("optimize")
    renamed = SCHEMA.replace("note: String?", 'text: String? @rename_from("note")')
    graph.json(
        "schema", "apply", "--schema", graph.file(renamed.replace('d("note', 'd("text'), ".pg")
    )
    traces = (SECRET, struct.pack("<2f", *VECTOR), bytes.fromhex(token.split(":")[-1]))
    assert all(kinds_holding(stored_objects(graph.store), trace) for trace in traces)

    said = graph.run("purge", "Person", NAME, "--property", "text", "--confirm").stdout
    assert said.startswith("purged text from 1 row of Person, leaving it null")

    assert kinds_holding(stored_objects(graph.store), *traces) == set()
    [left] = [row["data"] for row in graph.export("--snapshot", written) if mentions(row, NAME)]
    assert left["title"] == "stays" and not left.get("note") and not left.get("vector")
    assert graph.rows(NOTE_OF, "--snapshot", written, params={"n": "p1"}) == [
        {"p.note": "words of 1"}
    ]
    assert send(graph, [streamed(row, 1)], status=(0, 1))[0]["status"] != "durable"
    assert not mentions(graph.export(), SECRET)
    graph.json("verify")


def test_a_purge_never_leaves_a_head_that_breaks_its_schema(new_graph):
    schema = """node Team { name: String @key  motto: String  size: I32  code: String @unique }
                node Member { name: String @key }
                edge In: Member -> Team @card(1..1)"""
    team = node("Team", name="red", motto=SECRET, size=1, code="r")
    graph = new_graph(schema, [team, node("Member", name="ann"), edge("In", "ann", "red")])
    for arguments, reason, words in [
        (["Team", "red"], "constraint_violation", "after the purge, on branch 'main'"),
        (["Team", "red", "--property", "size"], "constraint_violation", "make it nullable"),
        (["Team", "red", "--property", "code"], "constraint_violation", "make it nullable"),
        (["Team", "red", "--property", "name"], "invalid_input", "purge the whole row"),
        (["Team", "red", "--property", "moto"], "not_found", "did you mean 'motto'"),
        (["Teem", "red"], "not_found", "did you mean 'Team'"),
    ]:
        refusal = graph.json("purge", *arguments, "--confirm", status=1)
        assert refusal["reason"] == reason and words in refusal["error"]
    assert graph.json("purges")["purges"] == []

    assert (
        graph.json("purge", "Team", "red", "--property", "motto", "--confirm")["leaves"] == "empty"
    )
    assert [row["data"]["motto"] for row in graph.export("--type", "Team")] == [""]
    graph.json("verify")


def test_a_server_purges_for_an_admin_beside_its_writers(new_graph, serve):
    graph = new_graph(SCHEMA, [*people(4), node("Person", name=NAME, note=SECRET)])
    policy = """{version: 1, groups: {admins: [ada], all: [ada, bo]}, rules: [
      {id: a, allow: {actors: {group: admins}, actions: [admin]}},
      {id: b, allow: {actors: {group: all}, actions: [read, change, reclaim]}}]}"""
    server = serve(graph, "--policy", graph.file(policy), tokens={"ada": "t-ada", "bo": "t-bo"})
    asked = {"type": "Person", "ids": [NAME]}
    server.post("purge", asked, actor="bo", status=403)
    server.get("purges", actor="bo", status=403)
    # A lost variable must not turn this into a purge of the whole row.
    server.post("purge", {**asked, "property": None, "confirm": True}, actor="ada", status=400)
    has_purged = threading.Event()

    def work(worker):
        if worker == 3:
            try:
                return server.post("purge", {**asked, "confirm": True}, actor="ada")
            finally:
                has_purged.set()
        writes = []
        while not has_purged.is_set() or len(writes) < 3:
            writes.append(f"w{worker}-{len(writes)}")
            source = f"""query q() {{ insert Person {{ name: "{writes[-1]}" }}
                         update Person set {{ title: "{writes[-1]}" }} where name = "{NAME}" }}"""
            if worker == 0:
                graph.mutate(source, "--on-conflict", "retry")
            else:
                server.post("mutate", {"query": source, "on_conflict": "retry"}, actor="bo")
        return writes

    *writes, done = in_parallel(4, work)
    assert done["rows"] == 1
    names = {row["data"]["name"] for row in graph.export()}
    assert names == {f"p{i}" for i in range(4)}.union(*writes)
    assert server.get("purges", actor="ada")["purges"][0]["actor_id"] == "ada"
    server.close()
    assert kinds_holding(stored_objects(graph.store), SECRET) == set()
    assert NAME not in server.log_path.read_text()
    graph.json("verify")


def start_purge(graph):
    command = graph.command("purge", "Person", NAME, "--confirm", "--yes")
    return subprocess.Popen(command, env={**os.environ, **graph.env}, stdout=subprocess.DEVNULL)


def test_a_purge_that_is_killed_once_it_is_in_force_is_finished_by_the_next(new_graph):
    graph = new_graph(SCHEMA, [*people(4), node("Person", name=NAME, note=SECRET)])
    with start_purge(graph) as purging:
        wait_until((Path(graph.store) / "retention/log/000000000002").exists)
        purging.kill()
    assert not mentions(graph.export(), NAME)
    set_note(graph, "p1", "after the kill")

    graph.json("purge", "Person", NAME, "--confirm")
    assert kinds_holding(stored_objects(graph.store), NAME, SECRET) == set()
    assert [purge["finished"] for purge in graph.json("purges")["purges"]] == [True, True]
    graph.json("verify")


def test_writers_end_the_pause_of_a_purge_that_was_killed(new_s3_graph, proxy):
    graph = new_s3_graph(SCHEMA, [*people(4), node("Person", name=NAME, note=SECRET)])
    is_paused = threading.Event()

    def stop_at_the_archive(exchange):
        if exchange.method == "PUT" and "/archive/" in exchange.target:
            is_paused.set()
        return Fault.DROP_REQUEST if is_paused.is_set() else None

    proxy.choose_fault = stop_at_the_archive
    with start_purge(graph) as purging:
        wait_until(is_paused.is_set)
        purging.kill()
    proxy.choose_fault = lambda _: None

    assert set_note(graph, "p1", "after the kill", "--timeout", 100)["affected_nodes"] == 1
    assert graph.rows(NOTE_OF, params={"n": NAME}) == [{"p.note": SECRET}]
    assert graph.json("purges")["purges"] == []
    graph.json("verify")


def test_a_replica_repeats_a_purge_once(new_graph):
    source = new_graph(SCHEMA, [*people(3), node("Person", name=NAME, note=SECRET)])
    replica = new_graph(SCHEMA)

    def follow(*start):
        feed = source.run("changes", "follow", "--once", *start).stdout
        return feed, replica.json("changes", "apply", "--data", "-", stdin=feed)["cursor"]

    _, cursor = follow("--start", "beginning")
    replica.json("optimize")
    source.load([edge("Knows", NAME, "p1")])
    set_note(source, NAME, f"{SECRET} while the replica lagged")
    done = source.json("purge", "Person", NAME, "--confirm")
    source.load([node("Person", name=NAME, note="written anew")])
    assert kinds_holding(stored_objects(replica.store), SECRET)

    feed, _ = follow("--cursor", cursor)
    assert kinds_holding(stored_objects(replica.store), SECRET) == set()
    # A guess at the value could be tested against the digest of a block that had it.
    objects = stored_objects(replica.store)
    stored = b"".join(part for key, data in objects.items() for part in decoded(key, data))
    assert b"block:" in stored and not re.search(rb"block:[0-9a-f]{64}", stored)
    assert replica.export() == source.export()
    replica.json("changes", "apply", "--data", "-", stdin=feed)
    assert replica.rows(NOTE_OF, params={"n": NAME}) == [{"p.note": "written anew"}]
    assert [purge["purge_id"] for purge in replica.json("purges")["purges"]] == [done["purge_id"]]

    stranger = new_graph(SCHEMA)
    refusal = stranger.json("changes", "apply", "--data", "-", stdin=feed, status=1)
    assert "gap" in refusal["error"] and stranger.json("purges")["purges"] == []


def whole_feed(graph):
    return graph.run("changes", "follow", "--once", "--start", "beginning").stdout


def apply_feed(replica, feed, *arguments, **options):
    return replica.json("changes", "apply", "--data", "-", *arguments, stdin=feed, **options)


def test_no_branch_of_a_replica_takes_a_page_that_was_read_before_a_purge(new_graph):
    source = new_graph(SCHEMA, [*people(3), node("Person", name=NAME, note=SECRET)])
    replica = new_graph(SCHEMA)
    replica.json("branch", "create", "second")
    stale = whole_feed(source)
    source.json("purge", "Person", NAME, "--confirm")
    apply_feed(replica, whole_feed(source))

    refusal = apply_feed(replica, stale, "--branch", "second", status=1)
    assert "read before a purge" in refusal["error"]
    apply_feed(replica, whole_feed(source), "--branch", "second")
    assert replica.export("--branch", "second") == source.export()
    assert kinds_holding(stored_objects(replica.store), NAME, SECRET) == set()
    replica.json("verify")


def test_a_new_replica_passes_the_commits_whose_rules_a_purge_has_broken(new_graph):
    schema = """node Team { name: String @key  size: %s }
                node Member { name: String @key }
                edge In: Member -> Team @card(1..1)"""
    teams = [node("Team", name=name, size=5) for name in ("red", "blue", "green")]
    members = [node("Member", name="ann"), edge("In", "ann", "red")]
    source = new_graph(schema % "I32", [*teams, *members])
    source.json("schema", "apply", "--schema", source.file(schema % "I32?", ".pg"))
    source.mutate('query q() { delete Member where name = "ann" }')
    source.json("purge", "Team", "red", "--confirm")
    source.json("purge", "Team", "blue", "--property", "size", "--confirm")

    replica = new_graph(schema % "I32")
    apply_feed(replica, whole_feed(source))
    assert replica.export() == source.export()
    replica.json("verify")
    # No purge explains the size of the green team.
    stricter = new_graph(schema % "I32  @range(size, 0..3)")
    assert "@range" in apply_feed(stricter, whole_feed(source), status=1)["error"]


def test_the_feed_shows_as_much_of_a_purge_as_its_reader_may_know(new_graph, serve):
    graph = new_graph(SCHEMA, [*people(1), node("Person", name=NAME)])
    done = graph.json("purge", "Person", NAME, "--confirm", "--as", "ada")
    policy = """{version: 1, groups: {admins: [ada], wide: [ada, bo], narrow: [cy]},
      protected_branches: [main], rules: [
      {id: a, allow: {actors: {group: admins}, actions: [admin]}},
      {id: b, allow: {actors: {group: wide}, actions: [read]}},
      {id: c, allow: {actors: {group: narrow}, actions: [read], branch_scope: protected}}]}"""
    tokens = {name: f"t-{name}" for name in ("ada", "bo", "cy")}
    server = serve(graph, "--policy", graph.file(policy), tokens=tokens)
    [whole], [wide], [narrow] = (
        server.get("changes?start=beginning", actor=actor)["purges"] for actor in tokens
    )
    assert whole.pop("actor_id") == "ada" and wide == whole
    assert narrow == {"purge_id": done["purge_id"], "redacted": True}

    replica = new_graph(SCHEMA)
    refusal = apply_feed(replica, whole_feed(server.through(graph, "cy")), status=1)
    assert "read every branch" in refusal["error"]
    apply_feed(replica, whole_feed(server.through(graph, "bo")))
    assert replica.export() == graph.export()


def test_cleanup_erases_the_values_that_no_kept_commit_can_read(new_graph):
    rows = [node("Person", name=NAME, note=SECRET), node("Person", name="ann", title="a title")]
    graph = new_graph(SCHEMA, [*people(300), *rows, edge("Likes", "p1", NAME)])
    graph.json("optimize")
    without_titles = graph.file(SCHEMA.replace("title: String?", ""), ".pg")
    graph.json("schema", "apply", "--schema", without_titles, "--allow-data-loss")
    graph.mutate(f'query q() {{ delete Person where name = "{NAME}" }}')
    exported = graph.export()
    assert kinds_holding(stored_objects(graph.store), SECRET) == {"segments", "log", "indexes"}

    graph.json("cleanup", "--keep", 1, "--confirm")

    objects = stored_objects(graph.store)
    assert kinds_holding(objects, NAME, SECRET, "a title") == set()
    assert "indexes" in kinds_holding(objects, "word")
    assert graph.export() == exported
    graph.json("verify")


POP = "query q($n: String) { delete Person where name = $n returning { name } }"


@pytest.mark.parametrize(
    "rewrite",
    [
        ["purge", "Person", NAME],
        ["purge", "Person", NAME, "--property", "note"],
        ["cleanup", "--keep", 9],
    ],
    ids=["row", "value", "cleanup"],
)
def test_two_claims_of_a_deleted_row_still_conflict_after_a_rewrite(new_graph, rewrite):
    graph = new_graph(SCHEMA, [*people(2), node("Person", name=NAME, note=SECRET)])
    for turn in range(12):
        set_note(graph, "p1", f"turn {turn}")
    graph.json("optimize")
    graph.json("branch", "create", "side")
    graph.mutate(POP, params={"n": "p0"})
    graph.mutate('query q() { delete Person where name = "p0" }', "--branch", "side")
    graph.json(*rewrite, "--confirm")
    assert graph.json("branch", "merge", "side", status=1)["reason"] == "merge_conflict"


@pytest.mark.parametrize("load", ["", "bulk"])
def test_two_claims_of_an_edge_still_conflict_once_its_former_end_is_purged(new_graph, load):
    rows = [*people(3), edge("Knows", "p0", "p1", id="e")]
    graph = new_graph(SCHEMA, rows, env={"OMNIGRAPH_LOAD": load} if load else {})
    graph.load([edge("Knows", "p0", "p2", id="e")])
    graph.json("branch", "create", "side")
    for branch in ("main", "side"):
        pop = 'query q() { delete Knows where from = "p0" returning { since } }'
        graph.mutate(pop, "--branch", branch)
    graph.json("purge", "Person", "p1", "--confirm")
    assert graph.json("branch", "merge", "side", status=1)["reason"] == "merge_conflict"


def test_a_deleted_edge_that_was_never_pointed_elsewhere_loses_its_marks(new_graph):
    graph = new_graph(SCHEMA, people(2))
    send(graph, [streamed(edge("Knows", "p0", "p1", id="e"), 1, mode="create")])
    token = token_of(graph, "Knows", "e")["stream_token"]
    in_mark = bytes.fromhex(token.split(":")[-1])[:8]
    graph.mutate('query q() { delete Knows where from = "p0" }')
    assert kinds_holding(stored_objects(graph.store), in_mark)
    graph.json("purge", "Person", "p1", "--confirm")
    assert kinds_holding(stored_objects(graph.store), in_mark) == set()


def test_cleanup_drops_the_commit_that_a_young_branch_was_made_from(new_graph):
    graph = new_graph(SCHEMA, people(3))
    graph.json("optimize")
    graph.json("branch", "create", "young")
    graph.mutate(POP, params={"n": "p0"})
    graph.json("optimize")
    set_note(graph, "p1", "later")
    graph.json("branch", "merge", "main", "--into", "young")
    graph.json("cleanup", "--keep", 1, "--confirm")
    assert graph.export("--branch", "young") == graph.export()
    graph.json("verify")


def test_rewrites_keep_a_large_value_that_updates_have_left_in_its_segment(new_graph):
    large = os.urandom(10_000).hex()
    graph = new_graph(SCHEMA, [node("Person", name=name, title=large) for name in ("ann", NAME)])
    graph.json("optimize")
    for name, note in [("ann", SECRET), ("ann", "second"), (NAME, "third"), ("ann", "last")]:
        set_note(graph, name, note)
    graph.json("cleanup", "--keep", 1, "--confirm")
    graph.json("purge", "Person", NAME, "--property", "title", "--confirm")
    titles = {row["data"]["name"]: row["data"].get("title") for row in graph.export()}
    assert titles == {"ann": large, NAME: None}
    assert kinds_holding(stored_objects(graph.store), SECRET) == set()


def test_cleanup_erases_the_overwritten_values_beside_a_large_one_that_is_kept(new_graph):
    large, old = os.urandom(10_000).hex(), os.urandom(10_000).hex()
    notes = {"ann": SECRET, "bob": old}
    rows = [node("Person", name=name, title=large, note=note) for name, note in notes.items()]
    graph = new_graph(SCHEMA, rows)
    graph.json("optimize")
    for name in notes:
        set_note(graph, name, "changed")
    exported = graph.export()
    assert all("segments" in kinds_holding(stored_objects(graph.store), n) for n in notes.values())

    graph.json("cleanup", "--keep", 1, "--confirm")

    assert kinds_holding(stored_objects(graph.store), SECRET, old) == set()
    assert graph.export() == exported
    graph.json("verify")


def test_a_row_whose_large_value_was_purged_outlasts_a_cleanup(new_graph):
    graph = new_graph(SCHEMA, [node("Person", name=NAME, title=os.urandom(10_000).hex())])
    graph.json("optimize")
    notes = [letter * 300 for letter in "abc"]
    for note in notes:
        set_note(graph, NAME, note)
    graph.json("purge", "Person", NAME, "--property", "title", "--confirm")
    graph.json("cleanup", "--keep", 1, "--confirm")
    assert graph.rows(NOTE_OF, params={"n": NAME}) == [{"p.note": notes[-1]}]
    graph.json("verify")


def test_a_purged_property_fits_the_schema_that_the_head_has_come_to(new_graph):
    schema = "node Visit { k: String @key  state: %s  text: String  v: Vector(2) %s }"
    row = node("Visit", k="a", state="ill", text=SECRET, v=VECTOR)
    graph = new_graph(schema % ("enum(ill, well)", '@embed("text")'), [row])
    graph.json("schema", "apply", "--schema", graph.file(schema % ("String", ""), ".pg"))

    refusal = graph.json("purge", "Visit", "a", "--property", "text", "--confirm", status=1)
    assert refusal["reason"] == "constraint_violation" and "Visit.v" in refusal["error"]
    graph.json("purge", "Visit", "a", "--property", "state", "--confirm")
    assert [row["data"]["state"] for row in graph.export()] == [""]
    graph.json("verify")


def test_stored_results_lose_a_short_value_and_the_digest_of_a_blob(new_graph):
    graph = new_graph(SCHEMA, [*people(1), node("Person", name=NAME, title="1234")])
    steps = [
        {"query": "query q() { match { $p: Person } return { $p.title } }"},
        {"query": 'query q() { insert Person { name: "witness" } }'},
    ]
    show = ["transaction", "--steps", json.dumps(steps), "--idempotency-key", "show"]
    assert mentions(graph.json(*show)["steps"][0]["rows"], "1234")
    photo = graph.file(PHOTO.decode(), ".txt")
    put = ["blob", "put", "node", "Person", NAME, "photo", "--data", photo]
    etag = graph.json(*put, "--idempotency-key", "put")["etag"]
    assert kinds_holding(stored_objects(graph.store), etag.strip('"'))

    for name in ("title", "photo"):
        graph.json("purge", "Person", NAME, "--property", name, "--confirm")

    assert graph.json(*show)["steps"][0]["rows"] == []
    assert kinds_holding(stored_objects(graph.store), etag.strip('"')) == set()
    replay = graph.json(*put, "--idempotency-key", "put")
    assert (replay["replayed"], replay["etag"]) == (True, etag)
    assert kinds_holding(stored_objects(graph.store), PHOTO) == set()


def test_a_graph_of_the_first_format_can_be_purged(tmp_path):
    shutil.unpack_archive(ROOT / "tests/formats/v1/graph.tar.gz", tmp_path)
    graph = Graph(tmp_path / "graph.omni", tmp_path)
    others = [row for row in graph.export() if not mentions(row, '"d4"')]
    graph.json("purge", "Doc", "d4", "--confirm")
    assert graph.export() == others
    assert (tmp_path / "graph.omni/format").read_text().startswith("omnigraph format 2")
    graph.json("verify")
