"""A graph stored by any release opens whole. The graphs in tests/formats never change."""

import json
import shutil
import uuid

import pytest

from support import Graph, node
from support.minio import BUCKET
from support.programs import ROOT
from support.released import CLAIM, GRAPHS, answers, answers_of_format_2
from support.stored import stored_objects

FORMATS = ROOT / "tests/formats"


def check_that_it_takes_writes(graph):
    graph.load([node("Doc", name="new", kind="a")])
    assert graph.json("branch", "merge", "kept")["outcome"] == "merged"
    graph.json("optimize")
    names = {row["data"].get("name") for row in graph.export()}
    assert {"new", "d1"} <= names and "d7" not in names


def test_format_1_reads_verifies_and_takes_writes(tmp_path):
    shutil.unpack_archive(FORMATS / "v1/graph.tar.gz", tmp_path)
    graph = Graph(tmp_path / "graph.omni", tmp_path)
    expected = (FORMATS / "v1/answers.jsonl").read_text().splitlines()
    assert list(answers(graph)) == list(map(json.loads, expected))
    graph.json("verify")
    check_that_it_takes_writes(graph)


@pytest.mark.parametrize("logs, home", [("files", "disk"), ("objects", "disk"), ("objects", "s3")])
def test_format_2_reads_verifies_and_takes_writes(logs, home, tmp_path, request):
    place, env = tmp_path / "kept", {}
    shutil.unpack_archive(FORMATS / f"v2/{logs}.tar.xz", place)
    expected = json.loads((place / "answers.json").read_text())
    if home == "s3":
        minio, prefix = request.getfixturevalue("minio"), f"{BUCKET}/{uuid.uuid4().hex}"
        for key, data in stored_objects(place).items():
            assert minio.request("PUT", f"/{prefix}/{key}", data)[0] == 200
        place, env = f"s3://{prefix}", minio.env
    graph, backup, replica = copies = [Graph(f"{place}/{name}", tmp_path, env) for name in GRAPHS]

    assert list(answers_of_format_2(*copies)) == expected
    for copy in copies:
        copy.json("verify")

    # The replica goes on from the commit that it has recorded.
    feed = graph.run("changes", "follow", "--start", f"after:{graph.head()}", "--once").stdout
    gap = replica.json("changes", "apply", "--data", "-", stdin=feed, status=1)
    feed = graph.run("changes", "follow", "--start", f"after:{gap['applied_commit_id']}", "--once")
    replica.json("changes", "apply", "--data", "-", stdin=feed.stdout)
    assert replica.export() == graph.export()

    lost = graph.mutate(CLAIM, params={"slug": "j0040"}, status=4)
    assert lost["reason"] == "precondition_failed"
    check_that_it_takes_writes(graph)
    if (logs, home) == ("objects", "disk"):
        assert "copied file by file" in graph.json("backup", backup.store, status=1)["error"]
    else:
        graph.json("backup", backup.store)
        assert backup.export() == graph.export()
