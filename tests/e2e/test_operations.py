"""verify, repair and backup, and what damage to each kind of stored object does."""

import json
import re
import shutil
import subprocess
import threading
import uuid
from pathlib import Path
from subprocess import PIPE

import pytest

from support import Graph, edge, in_parallel, node, run_json
from support.minio import BUCKET

SCHEMA = """
node Doc { slug: String @key body: String? @index rank: I32? @unique }
edge Cites: Doc -> Doc
"""
SEARCH = """query q() { match { $d: Doc search($d.body, "word7") } return { count($d) as n } }"""


def insert(graph, slug, branch="main", **options):
    source = f'query q() {{ insert Doc {{ slug: "{slug}" }} }}'
    return graph.mutate(source, "--branch", branch, **options)


def copy_at(graph, store):
    return Graph(store, graph.scratch, graph.env)


def branches(graph):
    return graph.json("branch", "list")["branches"]


def contents(graph):
    """Everything that a copy has to have."""
    return {
        branch: (graph.export("--branch", branch), graph.json("commit", "list", "--branch", branch))
        for branch in branches(graph)
    }


def fill(graph):
    """Folds, a search index, branches, a merge, and a branch whose parent is deleted."""
    graph.load([node("Doc", slug=f"d{n}", body=f"word{n % 10}", rank=n) for n in range(1200)])
    graph.load([edge("Cites", f"d{n}", "d0") for n in range(50)])
    graph.json("optimize")
    graph.json("branch", "create", "parent")
    insert(graph, "on-parent", "parent")
    graph.json("branch", "create", "child", "--from", "parent")
    insert(graph, "on-child", "child")
    graph.json("branch", "merge", "parent", "--delete-branch")
    graph.json("branch", "create", "idle")
    for number in range(3):
        insert(graph, f"late-{number}")
    return graph


@pytest.fixture
def graph(new_graph):
    return fill(new_graph(SCHEMA))


def files_of(store):
    """The reserve holds no bytes."""
    paths = [path for path in Path(store).rglob("*") if path.is_file() and path.name != "reserve"]
    return sorted(str(path.relative_to(store)) for path in paths)


def used_bytes(path):
    """A log file ends in padding, which holds nothing."""
    return path.read_bytes().rstrip(b"\0")


def flip(path):
    data = bytearray(path.read_bytes())
    data[len(used_bytes(path)) * 2 // 3] ^= 0x10
    path.write_bytes(data)


def truncate(path):
    used = used_bytes(path)
    path.write_bytes(used[: len(used) // 2])


DAMAGES = {"flip": flip, "truncate": truncate, "delete": Path.unlink}
READS = [
    ["export"],
    ["export", "--branch", "child"],
    ["export", "--branch", "idle"],
    ["query", "-e", SEARCH],
    ["branch", "list"],
    ["branch", "diff", "child"],
]


def kind_of(key):
    return re.sub(r"[0-9A-Z]{26}(-\d+)?|\d{12}(-\d+)?|(?<=branches/)[1-9]\d*", "*", key)


def downloaded(graph, minio):
    """A graph with an object store's logs opens from a directory too, which is quick to copy."""
    prefix = graph.store.rpartition("/")[2]
    for key in (key for key in minio.keys(prefix) if "/probes/" not in key):
        path = graph.scratch / key
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(minio.request("GET", f"/{BUCKET}/{key}")[1])
    return copy_at(graph, graph.scratch / prefix)


@pytest.mark.stress
@pytest.mark.parametrize("damage", DAMAGES)
@pytest.mark.parametrize("logs", ["files", "objects"])
def test_damage_gives_the_right_answer_or_names_the_object(graph, tmp_path, request, logs, damage):
    if logs == "objects":
        minio = request.getfixturevalue("minio")
        graph.env = minio.env
        remote = copy_at(graph, f"s3://{BUCKET}/{uuid.uuid4().hex}")
        graph.json("backup", remote.store)
        graph = downloaded(remote, minio)
    graph.json("optimize")
    for number in range(40):
        graph.json("branch", "create", f"filler-{number}")
    graph.json("cleanup", "--keep", 2, "--confirm")
    insert(graph, "last")
    answers = [graph.run(*read, "--json").stdout for read in READS]
    keys = {kind_of(key): key for key in reversed(files_of(graph.store))}
    assert {"format", "segments/*", "catalog/names/*", "retention/log/*"} <= set(keys)
    assert {"indexes/*.text3icu72", "branches/0/anchors/*.*", "branches/*/log/*"} <= set(keys)

    def damaged_copy(key):
        copy = copy_at(graph, shutil.copytree(graph.store, tmp_path / uuid.uuid4().hex))
        DAMAGES[damage](Path(copy.store, key))
        return copy

    faults = []
    for key in keys.values():
        victim = damaged_copy(key)
        for read, answer in zip(READS, answers, strict=True):
            done = victim.run(*read, "--json", status=(0, 1))
            if done.returncode == 0 and done.stdout != answer:
                faults.append((key, read, "wrong answer"))
            elif done.returncode == 1:
                error = json.loads(done.stderr.strip() or done.stdout)
                if (error["reason"], error.get("object")) != ("corrupt", key):
                    faults.append((key, read, error["error"]))

        victim = damaged_copy(key)
        is_derived = key.endswith(("/mark", "/latest", "backup")) or key.startswith("indexes/")
        may_be_absent = key.endswith(("/mark", "/latest", ".text3icu72", "backup"))
        verdict = victim.json("verify", status=(0, 1))
        named = [
            problem["object"]
            for problem in verdict.get("problems", [verdict])
            if "object" in problem
        ]
        if named != ([] if damage == "delete" and may_be_absent else [key]):
            faults.append((key, "verify", verdict.get("error")))
        if is_derived and "error" in victim.json("repair", status=(0, 1)):
            faults.append((key, "repair"))
    assert not faults, "\n".join(map(str, faults))


def test_verify_names_every_damaged_object(graph):
    assert graph.json("verify")["ok"]
    segments = [key for key in files_of(graph.store) if key.startswith("segments/")]
    assert len(segments) > 1
    for key in segments:
        flip(Path(graph.store, key))
    verdict = graph.json("verify", status=1)
    assert [problem["object"] for problem in verdict["problems"]] == segments
    assert all(key in graph.run("verify", status=1).stderr for key in segments)


def test_lost_anchor_of_a_branch_is_named(graph):
    for step in range(2):
        insert(graph, f"step-{step}")
        graph.json("optimize", "--branch", "main")
    insert(graph, "last")
    graph.json("cleanup", "--keep", 1, "--confirm")
    anchors = [key for key in files_of(graph.store) if "anchors" in key]
    for key in anchors:
        Path(graph.store, key).unlink()
    for command in (["verify"], ["snapshot", "--branch", "idle"]):
        error = graph.json(*command, status=1)
        assert error["reason"] == "corrupt" and error["object"] in anchors


def test_lost_anchor_under_a_kept_commit_is_named(graph):
    graph.json("optimize")
    graph.json("cleanup", "--keep", 2, "--confirm")
    start_of_parent = min(key for key in files_of(graph.store) if "anchors" in key)
    Path(graph.store, start_of_parent).unlink()
    error = graph.json("branch", "diff", "child", status=1)
    assert (error["reason"], error["object"]) == ("corrupt", start_of_parent)


def test_repair_folds_again_from_the_log(new_graph):
    graph = new_graph(SCHEMA)
    for round_number in range(3):
        for number in range(3):
            insert(graph, f"{round_number}-{number}")
        graph.json("optimize")
    before = contents(graph)
    segments = [key for key in files_of(graph.store) if key.startswith("segments/")]
    for key, damage in zip(segments, list(DAMAGES.values()) * len(segments), strict=False):
        damage(Path(graph.store, key))

    assert sorted(graph.json("repair")["repaired"]) == segments
    assert contents(graph) == before


def test_repair_takes_from_a_backup_what_it_cannot_derive(graph, new_graph, tmp_path):
    graph.json("cleanup", "--keep", 1, "--confirm")
    graph.json("backup", tmp_path / "backup")
    insert(graph, "after-the-backup")
    before = contents(graph)
    lost = [key for key in files_of(graph.store) if key.startswith("segments/") or "anchor" in key]
    for key in lost:
        truncate(Path(graph.store, key))

    assert graph.json("repair", status=1)["repaired"] == []
    assert (
        "another graph"
        in graph.json("repair", "--from", new_graph(SCHEMA).store, status=1)["error"]
    )
    assert graph.json("repair", "--from", tmp_path / "backup")["ok"]
    assert contents(graph) == before


@pytest.mark.parametrize("later_commits", [0, 2])
def test_repair_takes_no_entry_from_a_backup_that_went_its_own_way(
    new_s3_graph, minio, later_commits
):
    graph = new_s3_graph(SCHEMA)
    insert(graph, "shared")
    backup = copy_at(graph, f"s3://{BUCKET}/{uuid.uuid4().hex}")
    graph.json("backup", backup.store)
    for number in range(1 + later_commits):
        insert(graph, f"own-{number}")
        insert(backup, f"strange-{number}")
    root = graph.store.removeprefix("s3:/") + "/"
    shared, own = (f"branches/0/log/{slot:012}" for slot in (2, 3))
    before = contents(graph)

    minio.request("PUT", root + shared, b"damaged")
    assert graph.json("repair", "--from", backup.store)["repaired"] == [shared]
    assert contents(graph) == before

    _, sound = minio.request("GET", root + own)
    minio.request("PUT", root + own, b"damaged")
    assert graph.json("repair", "--from", backup.store, status=1)["repaired"] == []
    minio.request("PUT", root + own, sound)
    assert contents(graph) == before


def test_backup_is_incremental_and_follows_a_cleanup(graph, tmp_path):
    backup = copy_at(graph, tmp_path / "backup")
    first = run_json("backup", graph.store, backup.store)
    assert contents(backup) == contents(graph)
    assert first["heads"] == {branch: graph.head(branch) for branch in branches(graph)}

    again = graph.json("backup", backup.store)
    assert (again["log_entries_copied"], again["objects_copied"]) == (0, 0)
    insert(graph, "new")
    assert graph.json("backup", backup.store)["log_entries_copied"] == 1
    assert contents(backup) == contents(graph)

    graph.mutate('query q() { update Doc set { body: "new" } where rank >= 0 }')
    for branch in ("child", "idle"):
        graph.json("branch", "delete", branch)
    graph.json("optimize")
    insert(graph, "after-the-fold")
    graph.json("cleanup", "--keep", 1, "--confirm")
    assert graph.json("backup", backup.store)["objects_removed"] > 0
    assert contents(backup) == contents(graph)
    assert backup.json("verify")["ok"]


def test_backup_overwrites_only_its_own_earlier_copy(graph, new_graph, tmp_path):
    backup = copy_at(graph, tmp_path / "backup")
    graph.json("backup", backup.store)
    assert "itself" in backup.json("backup", f"{backup.store}/.", status=1)["error"]
    insert(backup, "only-in-the-copy")
    insert(graph, "only-in-the-original")
    other, others_backup, folder = new_graph(SCHEMA), tmp_path / "other", tmp_path / "folder"
    other.json("backup", others_backup)
    folder.mkdir()
    (folder / "notes.txt").write_text("mine")

    for place in (backup.store, other.store, others_backup, folder, graph.store):
        before = {key: Path(place, key).read_bytes() for key in files_of(place)}
        assert graph.json("backup", place, status=1)["reason"] == "already_exists"
        assert {key: Path(place, key).read_bytes() for key in files_of(place)} == before


def test_a_server_on_a_copy_follows_backups_and_never_writes_to_a_removed_one(
    graph, serve, tmp_path
):
    backup = copy_at(graph, tmp_path / "backup")
    graph.json("backup", backup.store)
    served = serve(backup).through(backup)
    assert served.export() == graph.export()
    insert(graph, "new")
    graph.json("backup", backup.store)
    assert served.export() == graph.export()

    shutil.rmtree(backup.store)
    assert insert(served, "would-be-lost", status=75)["reason"] == "storage_unavailable"


def test_a_copy_whose_backup_was_cut_short_takes_no_writes_until_it_is_finished(graph, tmp_path):
    backup = copy_at(graph, tmp_path / "backup")
    graph.json("backup", backup.store)
    rows = backup.export()
    graph.json("branch", "create", "fresh")
    insert(graph, "new", "fresh")
    # A file where the new branch's directory belongs stops the backup among its logs.
    (directory,) = {p.name for p in Path(graph.store, "branches").iterdir()} - {
        p.name for p in Path(backup.store, "branches").iterdir()
    }
    obstacle = Path(backup.store, "branches", directory)
    obstacle.touch()
    graph.json("backup", backup.store, status=(1, 75))
    obstacle.unlink()

    assert backup.export() == rows
    assert "had not finished" in insert(backup, "too-early", status=1)["error"]
    graph.json("backup", backup.store)
    insert(backup, "in-time")


def test_an_export_that_outlasts_its_commit_says_so(new_graph):
    graph = new_graph("node A { key: String @key } node B { key: String @key }")
    rows = [node(name, key=f"key-{n}") for name in "AB" for n in range(40_000)]
    graph.load(rows)
    graph.json("optimize")
    with subprocess.Popen(graph.command("export"), stdout=PIPE, stderr=PIPE) as export:
        export.stdout.readline()
        graph.load([node("A", key="a"), node("B", key="b")], mode="overwrite")
        graph.json("optimize")
        graph.load([node("A", key="later")])
        graph.json("cleanup", "--keep", 1, "--confirm")
        assert b"cleanup dropped commit" in export.communicate()[1]


def test_backup_refuses_damage_and_resumes_after_a_repair(graph, tmp_path):
    backup = copy_at(graph, tmp_path / "backup")
    key = max(key for key in files_of(graph.store) if key.startswith("segments/"))
    flip(Path(graph.store, key))
    assert graph.json("backup", backup.store, status=1)["object"] == key
    backup.json("snapshot", status=1)

    graph.json("repair")
    graph.json("backup", backup.store)
    assert contents(backup) == contents(graph)


def test_backup_goes_to_s3_and_back(graph, proxy, tmp_path):
    graph.env = proxy.env
    remote = copy_at(graph, f"s3://{BUCKET}/{uuid.uuid4().hex}")
    graph.json("backup", remote.store)
    graph.json("cleanup", "--keep", 3, "--confirm")
    graph.json("backup", remote.store)
    insert(graph, "new")
    assert graph.json("backup", remote.store)["log_entries_copied"] == 1
    assert remote.json("verify")["ok"]

    insert(remote, "on-s3", "child")
    restored = copy_at(graph, tmp_path / "restored")
    remote.json("backup", restored.store)
    assert contents(restored) == contents(remote)
    assert restored.json("branch", "merge", "child")["outcome"] == "merged"
    assert restored.json("verify")["ok"]


@pytest.mark.stress
def test_backups_and_verification_beside_writers_merges_and_cleanup(new_graph, tmp_path):
    graph = new_graph(SCHEMA, env={"OMNIGRAPH_FOLD": "random"})
    backup = copy_at(graph, tmp_path / "backup")
    acknowledged, finished = [], threading.Event()

    def write(number):
        while not finished.is_set():
            slug = uuid.uuid4().hex
            graph.json("branch", "create", f"w{number}")
            insert(graph, slug, f"w{number}")
            graph.json("branch", "merge", f"w{number}", "--delete-branch")
            acknowledged.append(slug)

    def clean(_):
        while not finished.wait(0.5):
            graph.json("cleanup", "--keep", 20, "--confirm")

    def back_up(_):
        while len(acknowledged) < 100 and not finished.is_set():
            expected = set(acknowledged)
            graph.json("backup", backup.store)
            assert expected <= {line["data"]["slug"] for line in backup.export()}
            assert backup.json("verify")["ok"]
            assert graph.json("verify")["ok"]

    def play(number):
        try:
            [back_up, clean, write, write][number](number)
        finally:
            finished.set()

    in_parallel(4, play)


@pytest.mark.parametrize("damage", DAMAGES)
def test_blobs_are_verified_backed_up_and_restored(new_graph, tmp_path, damage):
    content = "base64:" + "QUJD" * 200_000
    schema = "node File { name: String @key content: Blob }"
    graph = new_graph(schema, [node("File", name="big", content=content)])
    backup = copy_at(graph, tmp_path / "backup")
    graph.json("backup", backup.store)
    (key,) = [key for key in files_of(graph.store) if key.startswith("blobs/")]
    DAMAGES[damage](Path(graph.store, key))

    assert graph.json("verify", status=1)["object"] == key
    assert graph.json("backup", tmp_path / "second", status=1)["object"] == key
    assert graph.json("repair", "--from", backup.store)["repaired"] == [key]
    assert graph.export()[0]["data"]["content"] == content
