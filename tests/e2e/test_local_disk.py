"""What a local disk can do to a graph: move it, share it, deny it, fill up, run out of files."""

import json
import os
import random
import shutil
import subprocess
import tempfile
from contextlib import suppress
from pathlib import Path

import pytest

from support import Graph, node, run_json
from support.programs import IS_SANITIZED, preloaded, program
from support.server import wait_until

SCHEMA = "node Note { name: String @key text: String? }"
PUT = "query q($name: String, $text: String?) { insert Note { name: $name, text: $text } }"
OWNER, STRANGER = 5001, 5002


def put(graph, name, *arguments, text=None, **options):
    return graph.mutate(PUT, *arguments, params={"name": name, "text": text}, **options)


def post(server, name, text=None, route="mutate", branch="main", status=200):
    body = {"query": PUT, "params": {"name": name, "text": text}, "branch": branch}
    return server.request("POST", route, body, status=status)


def names(graph):
    return {line["data"]["name"] for line in graph.export()}


def noise(size):
    return random.randbytes(size // 2).hex()


def files_under(path):
    return {file: file.read_bytes() for file in Path(path).rglob("*") if file.is_file()}


def open_files(server, under):
    paths = []
    for descriptor in Path(f"/proc/{server.process.pid}/fd").iterdir():
        with suppress(FileNotFoundError):
            paths.append(os.readlink(descriptor))
    return [path for path in paths if path.startswith(str(under))]


def test_a_server_whose_directory_is_renamed_writes_nowhere(new_graph, serve):
    graph = new_graph(SCHEMA)
    server = serve(graph)
    post(server, "before")
    moved = Graph(shutil.move(graph.store, graph.scratch / "moved"), graph.scratch)

    assert post(server, "after", status=None).status == 503
    assert not Path(graph.store).exists()
    assert names(moved) == {"before"}
    assert moved.json("verify")["ok"]


@pytest.fixture(scope="module")
def preload():
    if IS_SANITIZED or shutil.which("c++") is None:
        pytest.skip("it needs a compiler, and a build that takes a preloaded library")
    return preloaded("shared_mount")


@pytest.mark.parametrize(
    ("variable", "cause"), [("FAKE_MOUNT", "it is on NFS"), ("FAKE_LOCKS", "have no effect")]
)
def test_nothing_is_written_where_locks_cannot_be_trusted(new_graph, preload, variable, cause):
    graph = new_graph(SCHEMA, [node("Note", name="old")])
    graph.env = {**preload, variable: str(graph.scratch)}
    schema = graph.file(SCHEMA)
    before = files_under(graph.scratch)
    for error in (
        put(graph, "new", status=1),
        graph.json("branch", "create", "new", status=1),
        graph.json("cleanup", "--keep", 1, "--confirm", status=1),
        run_json("init", "--schema", schema, graph.scratch / "new", env=graph.env, status=1),
    ):
        assert cause in error["error"] and "S3" in error["error"]
        assert error["disposition"] == {"effects": "none", "action": "fix"}
    assert files_under(graph.scratch) == before
    assert names(graph) == {"old"}


def test_a_network_mount_takes_backups_and_the_writes_of_its_only_machine(new_graph, preload):
    graph = new_graph(SCHEMA)
    graph.env = {**preload, "FAKE_MOUNT": str(graph.scratch / "mount")}
    copy = Graph(graph.scratch / "mount/copy", graph.scratch, graph.env)
    for name in "ab":
        put(graph, name)
        graph.json("backup", copy.store)
    assert names(copy) == {"a", "b"}
    copy.json("backup", graph.scratch / "restored")

    put(copy, "c", status=1)
    put(copy, "c", env={"OMNIGRAPH_ONE_MACHINE": "1"})
    assert names(copy) == {"a", "b", "c"}


def test_many_graphs_fit_in_few_descriptors_and_idle_ones_hold_none(serve, tmp_path, monkeypatch):
    (tmp_path / "schema.pg").write_text(SCHEMA)
    graphs = {f"g{number}": {"schema": "schema.pg"} for number in range(40)}
    (tmp_path / "cluster.yaml").write_text(json.dumps({"version": 1, "graphs": graphs}))
    run_json("cluster", "apply", "--config", tmp_path)
    limited = tmp_path / "omnigraph-server"
    limited.write_text(f'#!/bin/sh\nulimit -n 192\nexec {program("omnigraph-server")} "$@"\n')
    limited.chmod(0o755)
    monkeypatch.setenv("OMNIGRAPH_BIN_DIR", str(tmp_path))
    server = serve(None, "--cluster", tmp_path)

    for graph in graphs:
        post(server, "a", route=f"/graphs/{graph}/mutate")
        server.post(f"/graphs/{graph}/branches", {"name": "side"})
        post(server, "b", route=f"/graphs/{graph}/mutate", branch="side")
    wait_until(lambda: not open_files(server, tmp_path / "graphs"))
    for graph in graphs:
        post(server, "c", route=f"/graphs/{graph}/mutate", branch="side")


def test_a_server_reports_folds_that_fail(new_graph, serve):
    graph = new_graph(SCHEMA)
    obstacle = Path(graph.store, "segments")
    obstacle.touch()
    server = serve(graph, env={"OMNIGRAPH_FOLD": "always"})
    metric = 'omnigraph_maintenance_failures_total{chore="fold"}'
    assert server.metric(metric) == 0
    for count in (1, 2):
        post(server, f"note-{count}")
        wait_until(lambda count=count: server.metric(metric) >= count)

    line = wait_until(lambda: server.events("maintenance_failed"))[0]
    assert (line["level"], line["chore"], line["branch"]) == ("error", "fold", "main")
    assert line["store"] == graph.store and "segments" in line["error"] and line["tail_bytes"] > 0

    obstacle.unlink()
    post(server, "healed")
    wait_until(lambda: any(obstacle.glob("*")))


@pytest.mark.skipif(IS_SANITIZED, reason="a sanitizer has its own use of memory")
def test_a_server_whose_folds_fail_refuses_writes_until_they_work(new_graph, serve):
    graph = new_graph(SCHEMA)
    obstacle = Path(graph.store, "segments")
    obstacle.touch()
    server = serve(graph, "--max-memory", "128MiB")

    replies = [post(server, f"n{count}", noise(250_000), status=None) for count in range(50)]
    taken = {f"n{count}" for count, reply in enumerate(replies) if reply.status == 200}
    assert 30 < len(taken) < 40  # a sixteenth of the budget
    refusal = json.loads(replies[-1].text)
    assert refusal["reason"] == "overloaded" and "segments" in refusal["error"]
    assert names(graph) == taken

    obstacle.unlink()
    wait_until(lambda: post(server, "healed", status=None).status == 200)
    assert names(graph) == {*taken, "healed"}


@pytest.fixture
def owned_graph():
    """A graph that belongs to OWNER, and a way to run a command on it as any user."""
    if os.geteuid() != 0 or IS_SANITIZED:
        pytest.skip("only root can act as other users")
    with tempfile.TemporaryDirectory() as directory:
        os.chmod(directory, 0o755)
        os.chown(directory, OWNER, OWNER)
        graph = Graph(Path(directory, "graph"), directory)

        def run_as(user, *arguments, status=0):
            # Unlike Python, setpriv can still reach a program in root's own directories.
            become = ["setpriv", f"--reuid={user}", f"--regid={user}", "--clear-groups"]
            done = subprocess.run(
                [*become, *graph.command(*arguments, "--json")],
                capture_output=True,
                env={**os.environ, "HOME": directory},
                input=SCHEMA.encode(),
                umask=0o077 if user == 0 else 0o022,
            )
            assert done.returncode == status, done.stdout + done.stderr
            return json.loads(done.stdout)

        run_as(OWNER, "init", "--schema", "-")
        yield graph, run_as


def insertion(name):
    return ("mutate", "-e", PUT, "--params", json.dumps({"name": name}))


def test_a_missing_permission_is_named_and_not_worth_retrying(owned_graph):
    graph, run_as = owned_graph
    for command in (insertion("a"), ("branch", "create", "b")):
        error = run_as(STRANGER, *command, status=1)
        assert error["reason"] == "permission_denied"
        assert error["disposition"] == {"effects": "none", "action": "fix"}
        assert f"Permission denied for user {STRANGER}" in error["error"]
        assert graph.store in error["error"]
    run_as(STRANGER, "snapshot")

    # The log's file alone, as root's cleanups used to leave it.
    log = Path(graph.store, "branches/0/log/000000000001")
    os.chown(log, 0, 0)
    assert str(log) in run_as(OWNER, *insertion("a"), status=1)["error"]


def test_what_root_creates_belongs_to_the_owner(owned_graph):
    graph, run_as = owned_graph
    for user, name in ((OWNER, "a"), (0, "b"), (OWNER, "c")):
        run_as(user, *insertion(name))
        run_as(0, "branch", "create", name)
        run_as(0, "optimize")
    run_as(0, "cleanup", "--keep", 1, "--confirm")

    owners = {(path.stat().st_uid, path.stat().st_gid) for path in Path(graph.store).rglob("*")}
    assert owners == {(OWNER, OWNER)}
    run_as(OWNER, *insertion("d"), "--branch", "a")
    assert run_as(OWNER, "verify")["ok"]


@pytest.fixture
def small_disk(tmp_path):
    disk = tmp_path / "disk"
    disk.mkdir()
    mount = ["mount", "-t", "tmpfs", "-o", "size=8m", "tmpfs", disk]
    if subprocess.run(mount, capture_output=True).returncode != 0:
        pytest.skip("a file system cannot be mounted here")
    yield disk
    subprocess.run(["umount", "--lazy", disk], check=True)


def fill(disk):
    with open(disk / "filler", "ab", buffering=0) as filler, suppress(OSError):
        while True:
            filler.write(bytes(4096))
    assert shutil.disk_usage(disk).free == 0


def test_cleanup_frees_a_full_disk_time_after_time(small_disk, new_graph):
    graph = new_graph(SCHEMA, store=small_disk / "graph")
    graph.json("branch", "create", "idle")
    for _ in range(2):
        for _ in range(4):
            graph.load([node("Note", name="big", text=noise(200_000))])
            graph.json("optimize", "--branch", "main")
        put(graph, "small")
        rows = graph.export()
        fill(small_disk)
        assert "No space left" in put(graph, "late", text=noise(100_000), status=75)["error"]

        graph.json("cleanup", "--keep", 1, "--confirm")
        assert shutil.disk_usage(small_disk).free > 500_000
        assert graph.export() == rows
        assert graph.json("verify")["ok"]
        (small_disk / "filler").unlink()


def test_cleanup_frees_a_full_disk_that_has_no_reserve(small_disk, new_graph, serve):
    """As a graph of an earlier release has none. A server is still holding its files open."""
    graph = new_graph(SCHEMA, store=small_disk / "graph")
    server = serve(graph, env={"OMNIGRAPH_FOLD": "never"})
    for _ in range(1100):
        post(server, "only", noise(600))
    graph.json("optimize")
    post(server, "last")
    Path(graph.store, "reserve").unlink()
    fill(small_disk)

    graph.json("cleanup", "--keep", 1, "--confirm")
    wait_until(lambda: shutil.disk_usage(small_disk).free > 300_000)
    post(server, "after", noise(100_000))
    assert names(graph) == {"only", "last", "after"}


def test_cleanup_frees_a_full_disk_that_has_no_room_for_all_its_anchors(small_disk, new_graph):
    graph = new_graph(SCHEMA, store=small_disk / "graph")
    for number in range(6):
        for _ in range(2):
            graph.load([node("Note", name="big", text=noise(120_000))], mode="overwrite")
            graph.json("optimize", "--branch", "main")
        put(graph, "tail", text=noise(20_000))
        graph.json("branch", "create", f"from-{number}")
    put(graph, "last")
    fill(small_disk)

    graph.json("cleanup", "--keep", 1, "--confirm")
    assert shutil.disk_usage(small_disk).free > 1_000_000
    assert graph.json("verify")["ok"]


def test_a_server_goes_on_after_its_files_are_touched(new_graph, serve):
    graph = new_graph("node Note { text: String @key }")
    server = serve(graph)
    for path in Path(graph.store).rglob("*"):
        os.utime(path, (1, 1))
    server.post("branches", {"name": "side"})
    server.post("mutate", {"query": 'query q() { insert Note { text: "a" } }', "branch": "side"})
    assert len(graph.export("--branch", "side")) == 1
