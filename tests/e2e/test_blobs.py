"""Blobs, directly and through a server."""

import base64
import filecmp
import hashlib
import json
import os
import random
import subprocess
from contextlib import closing
from pathlib import Path

import pytest

from support import edge, node, run, scale
from support.programs import IS_SANITIZED
from support.server import wait_until
from support.streams import send, statuses, streamed

SCHEMA = """
node Doc { name: String @key  body: Blob?  title: String? }
node Seal { name: String @key  mark: Blob }
edge Cites: Doc -> Doc { scan: Blob? }
"""
INLINE, CHUNK = 16 * 1024, 256 * 1024
ROUTE = "blob?entity=node&type=Doc&id=a&property=body"
SET_BODY = 'query q($b: Blob) { update Doc set { body: $b } where name = "a" }'


def content(size, seed=0):
    return random.Random(seed).randbytes(size)


def as_text(data):
    return "base64:" + base64.b64encode(data).decode()


def etag_of(data):
    digest = bytes(32)
    for start in range(0, len(data), CHUNK):
        digest = hashlib.sha256(digest + hashlib.sha256(data[start : start + CHUNK]).digest())
        digest = digest.digest()
    return f'"{digest.hex()}"'


def cell(name="a"):
    return ["node", "Doc", name, "body"]


def put(graph, data, *flags, at=None, **options):
    path = Path(graph.file(""))
    path.write_bytes(data)
    return graph.json("blob", "put", *(at or cell()), "--data", path, *flags, **options)


def get(graph, *flags, at=None):
    path = Path(graph.file(""))
    graph.run("blob", "get", *(at or cell()), "--out", path, *flags)
    return path.read_bytes()


def objects(graph):
    return sorted(Path(graph.store).glob("blobs/*"))


def clean(graph, keep=1):
    graph.json("cleanup", "--keep", keep, "--confirm")


def fetch(server, method="GET", body=None, route=ROUTE, **headers):
    with closing(server.connect()) as connection:
        named = {name.replace("_", "-"): value for name, value in headers.items()}
        connection.request(method, server.path(route), body, named)
        reply = connection.getresponse()
        return reply.status, reply.headers, reply.read()


@pytest.fixture
def graph(new_graph):
    return new_graph(SCHEMA, [node("Doc", name=name) for name in "abc"])


@pytest.fixture(params=["direct", "served"])
def client(request, graph, serve):
    return graph if request.param == "direct" else serve(graph).through(graph)


def test_every_size_and_range_comes_back(client):
    for size in (0, 1, INLINE, INLINE + 1, CHUNK, CHUNK + 1, 16 * CHUNK, 17 * CHUNK + 5):
        data = content(size, size)
        assert put(client, data)["etag"] == etag_of(data)
        assert get(client) == data
    for offset, length in ((0, 1), (CHUNK - 1, 2), (CHUNK, CHUNK), (5, 17 * CHUNK), (size - 1, 9)):
        assert get(client, "--offset", offset, "--length", length) == data[offset:][:length]
    assert client.json("blob", "stat", *cell()) == {
        "selector": {"entity": "node", "type": "Doc", "id": "a", "property": "body"},
        "kind": "managed",
        "size": size,
        "etag": etag_of(data),
        "target": {"resolved_snapshot": client.head()},
    }
    assert len(objects(client)) == 5

    past = client.json("blob", "get", *cell(), "--offset", size, status=1)
    assert past["blob_range"] == {"start": size, "end": size, "length": size}
    before = client.head()
    assert client.json("blob", "clear", *cell())["commit"]
    assert client.json("blob", "clear", *cell())["commit"] is None
    assert client.json("blob", "get", *cell(), status=1)["reason"] == "not_found"
    assert get(client, "--snapshot", before) == data


def test_refused_writes_change_nothing(client):
    client.load([node("Seal", name="s", mark=as_text(b"x"))])
    first = put(client, b"one", "--if-none-match", "*")
    large = content(INLINE + 1)
    for flags in (["--if-none-match", "*"], ["--if-match", '"x"'], ["--if-manifest-version", 1]):
        assert put(client, large, *flags, status=4)["reason"] == "precondition_failed"
        client.json("blob", "clear", *cell(), *flags, status=4)
    for at, reason in (
        (cell("nobody"), "not_found"),
        (["node", "Doc", "a", "title"], "invalid_input"),
        (["edge", "Doc", "a", "body"], "invalid_input"),
    ):
        assert put(client, large, at=at, status=1)["reason"] == reason
    required = client.json("blob", "clear", "node", "Seal", "s", "mark", status=1)
    assert required["reason"] == "constraint_violation"
    assert (client.head(), objects(client)) == (first["commit"]["graph_commit_id"], [])
    assert put(client, large, "--if-match", first["etag"])["commit"]


def test_retries_replay(client):
    data = content(INLINE + 1)
    first = put(client, data, "--idempotency-key", "k")
    assert put(client, data, "--idempotency-key", "k") == {**first, "replayed": True}
    other = put(client, data + b"!", "--idempotency-key", "k", status=1)
    assert other["reason"] == "idempotency_conflict"

    row = node("Doc", name="b", body=as_text(data))
    client.load([row], "--idempotency-key", "l")
    assert client.load([row], "--idempotency-key", "l")["replayed"]
    line = streamed(node("Doc", name="new", body=as_text(data)), 1)
    assert statuses(send(client, [line, line])) == ["durable", "already_durable"]
    assert get(client, at=cell("new")) == data


def test_http_ranges_and_conditions(graph, serve):
    server, data = serve(graph), content(CHUNK + 100)
    size, tag = len(data), etag_of(data)
    assert fetch(server)[0] == 404
    status, headers, _ = fetch(server, "PUT", data)
    assert (status, headers["ETag"]) == (200, tag)
    for asked, status, body in (
        ({}, 200, data),
        ({"Range": "bytes=2-4"}, 206, data[2:5]),
        ({"Range": "bytes=-3"}, 206, data[-3:]),
        ({"Range": f"bytes={CHUNK}-"}, 206, data[CHUNK:]),
        ({"Range": "bytes=1-" + "9" * 30}, 206, data[1:]),
        ({"Range": "bytes=4-2"}, 200, data),
        ({"Range": "bytes=0-1,3-4"}, 200, data),
        ({"Range": "lines=0-1"}, 200, data),
        ({"Range": "bytes=0-0", "If_Range": tag}, 206, data[:1]),
        ({"Range": "bytes=0-0", "If_Range": "W/" + tag}, 200, data),
        ({"If_Match": f'"x", {tag}'}, 200, data),
        ({"If_None_Match": '"x"'}, 200, data),
        ({"If_None_Match": "W/" + tag, "Range": f"bytes={size}-"}, 304, b""),
        ({"If_Match": "W/" + tag, "If_None_Match": "*"}, 412, None),
        ({"Range": f"bytes={size}-"}, 416, None),
        ({"Range": "bytes=-0"}, 416, None),
    ):
        got, headers, received = fetch(server, **asked)
        assert (got, headers["ETag"]) == (status, tag), asked
        assert received == body if body is not None else json.loads(received)["error"], asked
    assert headers["Content-Range"] == f"bytes */{size}"
    assert fetch(server, Range="bytes=2-4")[1]["Content-Range"] == f"bytes 2-4/{size}"
    status, headers, _ = fetch(server, "HEAD", Range="bytes=2-4")
    assert (status, headers["Content-Length"]) == (200, str(size))
    assert headers["Omnigraph-Snapshot-Id"] == graph.head()
    server.get(ROUTE + "&offset=1", headers={"Range": "bytes=2-4"}, status=400)
    assert fetch(server, "DELETE", If_Match='"x"')[0] == 412
    assert fetch(server, "DELETE", If_Match=tag)[0] == 200
    assert fetch(server, "HEAD")[0] == 404


@pytest.mark.parametrize("path", ["inline", "bulk"])
def test_an_export_loads_with_its_blobs(graph, new_graph, path):
    data = content(CHUNK + 1)
    cites = {**edge("Cites", "a", "b", scan=as_text(data)), "id": "e"}
    graph.load([node("Doc", name="a", body="s3://assets/a.pdf"), cites])
    copy = new_graph(SCHEMA)
    copy.load(graph.export(), env={"OMNIGRAPH_LOAD": path})
    assert copy.export() == graph.export()
    assert get(copy, at=["edge", "Cites", "e", "scan"]) == data
    assert copy.json("blob", "stat", *cell())["uri"] == "s3://assets/a.pdf"
    assert "s3://assets/a.pdf" in copy.json("blob", "get", *cell(), status=1)["error"]


def test_a_server_admits_only_uris_that_its_policy_allows(graph, serve, tmp_path):
    uri = "s3://assets/docs/a%20b.pdf"
    graph.mutate(SET_BODY, params={"b": uri})
    server = serve(graph)
    status, headers, _ = fetch(server)
    assert (status, headers["Location"], headers["Cache-Control"]) == (302, uri, "no-store")
    remote = server.through(graph)
    assert "policy" in remote.mutate(SET_BODY, params={"b": uri}, status=1)["error"]
    assert "policy" in remote.load([node("Doc", name="b", body=uri)], status=1)["error"]
    assert remote.load([node("Doc", name="b", title="t")])["commit"]

    cluster = tmp_path / "cluster"
    cluster.mkdir()
    (cluster / "docs.pg").write_text(SCHEMA)
    allow = [
        {"base": "s3://assets/docs", "scope": "server_safe"},
        {"base": "s3://assets/own/", "scope": "embedded_only"},
    ]
    graphs = {"docs": {"schema": "docs.pg", "external_blobs": {"allow": allow}}}
    (cluster / "cluster.yaml").write_text(json.dumps({"version": 1, "graphs": graphs}))
    run("cluster", "apply", "--config", cluster)
    remote = serve(None, "--cluster", cluster).through(graph)
    assert remote.load([node("Doc", name="a", body=uri)])["commit"]
    for rest in ("docs2/a", "docs/../a", "docs/%2e%2e/a", "docs/a?x", "docs/", "own/a"):
        refused = remote.mutate(SET_BODY, params={"b": "s3://assets/" + rest}, status=1)
        assert "policy" in refused["error"], rest


def test_equal_content_merges_and_branches_share_objects(graph):
    same, other = content(INLINE + 1, 1), content(5 * CHUNK, 2)
    for branch in ("one", "two"):
        graph.json("branch", "create", branch)
    put(graph, same)
    put(graph, same, "--branch", "one")
    put(graph, other, "--branch", "one", at=cell("b"))
    put(graph, same + b"!", "--branch", "two")
    assert etag_of(other)[1:-1] in graph.run("branch", "diff", "one", "--json").stdout
    assert graph.json("branch", "merge", "one")["outcome"] == "merged"
    assert graph.json("branch", "merge", "two", status=1)["reason"] == "merge_conflict"
    assert (get(graph), get(graph, at=cell("b")), len(objects(graph))) == (same, other, 4)


def test_damage_is_corrupt_and_never_wrong_bytes(graph, serve):
    data = content(2 * CHUNK + 7)
    put(graph, data)
    (path,) = objects(graph)
    good, server = path.read_bytes(), serve(graph)
    stored = CHUNK + 8
    flipped = [good[:at] + bytes([good[at] ^ 1]) + good[at + 1 :] for at in (0, stored, CHUNK)]
    swapped = good[stored : 2 * stored] + good[:stored] + good[2 * stored :]
    for damaged in (*flipped, swapped, good[:-1], good[:stored], good + b"\0", b"", None):
        path.unlink()
        if damaged is not None:
            path.write_bytes(damaged)
        out = graph.scratch / "out"
        error = graph.json("blob", "get", *cell(), "--out", out, status=1)
        assert (error["reason"], error["object"]) == ("corrupt", f"blobs/{path.name}")
        assert server.through(graph).json("blob", "get", *cell(), "--out", out, status=1) == error
        assert not out.exists()
    status, _, body = fetch(server)
    assert (status, json.loads(body)["reason"]) == (500, "corrupt")
    assert graph.json("export", status=1)["reason"] == "corrupt"


@pytest.mark.parametrize("fold", ["never", "always"])
def test_cleanup_keeps_live_blobs_and_reclaims_dead_ones(graph, fold):
    graph.env["OMNIGRAPH_FOLD"] = fold
    data = [content(INLINE + 1, seed) for seed in range(6)]
    graph.load([node("Doc", name="b", body=as_text(data[0]))], env={"OMNIGRAPH_LOAD": "bulk"})
    graph.json("branch", "create", "side")
    put(graph, data[1], "--branch", "side")
    commits = [put(graph, each)["commit"]["graph_commit_id"] for each in data[2:]]
    assert not list(Path(graph.store).glob("pins/*"))
    clean(graph, keep=3)
    assert [get(graph, "--snapshot", commit) for commit in commits[1:]] == data[3:]
    assert len(objects(graph)) == 5

    graph.json("blob", "clear", *cell("b"))
    clean(graph)
    assert (get(graph), get(graph, "--branch", "side")) == (data[5], data[1])
    assert get(graph, "--branch", "side", at=cell("b")) == data[0]
    assert len(objects(graph)) == 3

    graph.json("branch", "delete", "side")
    put(graph, data[2], at=cell("c"))
    clean(graph)
    assert (get(graph), get(graph, at=cell("c")), len(objects(graph))) == (data[5], data[2], 2)


def test_an_export_that_fails_halfway_says_why(client, graph):
    graph.load([node("Seal", name="s", mark=as_text(content(INLINE + 1)))])
    (path,) = objects(graph)
    path.write_bytes(b"x")
    done = client.run("export", "--json", status=1)
    assert json.loads(done.stderr)["object"] == f"blobs/{path.name}"
    assert [json.loads(line)["type"] for line in done.stdout.splitlines()] == ["Doc"] * 3


def test_cleanup_spares_the_blobs_of_a_running_load(graph):
    data = [content(CHUNK, seed) for seed in range(40)]
    rows = [node("Doc", name=str(place), body=as_text(each)) for place, each in enumerate(data)]
    command = graph.command("load", "--data", "-", "--mode", "append")
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL) as loader:
        loader.stdin.write("".join(json.dumps(row) + "\n" for row in rows).encode())
        loader.stdin.flush()
        wait_until(lambda: objects(graph))
        clean(graph)
    assert loader.returncode == 0
    assert (get(graph, at=cell("0")), len(objects(graph))) == (data[0], len(data))


def test_blobs_on_s3(new_s3_graph):
    graph, data = new_s3_graph(SCHEMA, [node("Doc", name="a")]), content(70 * CHUNK + 1)
    put(graph, data)
    assert get(graph) == data
    assert get(graph, "--offset", 69 * CHUNK - 1) == data[69 * CHUNK - 1 :]


def test_a_large_blob_is_streamed(graph, serve):
    mebibytes = scale(128, 1024)
    source, copy = graph.scratch / "source", graph.scratch / "copy"
    with source.open("wb") as file:
        for _ in range(mebibytes):
            file.write(os.urandom(1 << 20))
    server = serve(graph)
    idle = server.peak_bytes()
    remote = server.through(graph)
    remote.run("blob", "put", *cell(), "--data", source)
    remote.run("blob", "get", *cell(), "--out", copy)
    assert filecmp.cmp(source, copy, shallow=False)
    remote.run("export", "--out", copy)
    assert copy.stat().st_size > (mebibytes << 20) * 4 // 3
    assert IS_SANITIZED or server.peak_bytes() - idle < 96 << 20
    for path in (source, copy, *objects(graph)):
        path.unlink()
