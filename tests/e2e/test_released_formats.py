"""A graph stored by any release opens whole. The graphs in tests/formats never change."""

import json
import shutil
import time
import uuid

import pytest

from support import Graph, edge, node
from support.minio import BUCKET
from support.programs import ROOT, clock
from support.released import (
    CLAIM,
    GRAPHS,
    LONG_WORD,
    RESTRICTED_CLAIM,
    RESTRICTED_POLICY,
    TOKENS,
    answers,
    answers_of_format_2,
)
from support.stored import entry_marks, stored_objects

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


@pytest.fixture(params=["files", "objects"])
def format_2(request, tmp_path):
    shutil.unpack_archive(FORMATS / f"v2/{request.param}.tar.xz", tmp_path / "kept")
    return Graph(tmp_path / "kept" / GRAPHS[0], tmp_path)


def test_format_2_keeps_its_indexes_rules_marks_and_history(format_2):
    graph = format_2
    assert entry_marks(stored_objects(graph.store)) == {"setback", "hold"}

    def slugs(pattern, rest=""):
        query = f"query q() {{ match {{ {pattern} }} return {{ $n.slug as slug }} {rest} }}"
        return [row["slug"] for row in graph.rows(query)]

    for column, word in [("english", "runs"), ("plain", "cafés"), ("folded", "cafes")]:
        assert slugs(f'$n: Note, search($n.{column}, "{word}")') == ["n2"]
    assert slugs(f'$n: Job, search($n.text, "{LONG_WORD}")') == ["j0003"]
    in_order = slugs("$n: Job, $n.share < 0.0", "order { $n.share, $n.seed } limit 3")
    assert in_order == ["j0100", "j0150", "j0101"]

    rows = {row.get("id") or row["data"]["id"]: row["data"] for row in graph.export()}
    assert (rows["n1"]["mood"], rows["n1"]["stars"], rows["n1"]["hint"]) == ("calm", "8", [0.5, 1])
    assert (rows["r2"]["since"], rows["r2"]["gist"]) == (2020, None)
    assert rows["n5"]["title"] == "" and "r3" not in rows
    for data in ({"score": 6}, {"why": "bad"}):
        refusal = graph.load([edge("Rates", "n1", "n2", **data)], status=1)
        assert refusal["reason"] == "constraint_violation"

    refusal = graph.json("branch", "merge", "rival", "--dry-run", status=1)
    conflicts = {conflict["entity_id"] for conflict in refusal["merge_conflicts"]}
    assert conflicts == {"j0040", "created", "n4", "s1"}

    commits = graph.json("commit", "list")["commits"]
    assert {commit.get("published_by") for commit in commits} == {None, "reviewer"}
    oldest = commits[-1]["graph_commit_id"]
    body = 'query q() { match { $d: Doc { name: "long" } } return { $d.small, $d.body } }'
    assert graph.rows(body, "--snapshot", oldest) == [{"d.small": 1, "d.body": "long " * 4000}]


def test_format_2_keeps_what_a_restricted_actor_may_see(format_2, serve):
    # An idempotency key lasts a day, so the server runs on the day that the graph was written.
    written = format_2.json("commit", "list", "--limit", 1)["commits"][0]["created_at"] / 1e6
    policy = format_2.file(RESTRICTED_POLICY, ".yaml")
    env = clock(seconds=written - time.time())
    server = serve(format_2, "--policy", policy, tokens=TOKENS, env=env)

    # Without the fingerprint in its record, the replay would withhold the rows.
    replay = server.post("mutate", RESTRICTED_CLAIM, actor="helper")
    assert replay["replayed"] and replay["rows"] == [{"rank": 50 * 37 % 101}]
    # The vector `hint` was made from the hidden text, though it no longer has its @embed.
    note = {"query": 'query q() { match { $n: Note { slug: "n1" } } return { $n } }'}
    (row,) = server.post("query", note, actor="helper")["rows"]
    assert {"title", "secret", "hint"} & set(row["n"]) == {"title"}
