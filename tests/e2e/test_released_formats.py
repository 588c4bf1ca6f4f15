"""A graph stored by any release opens whole. The graphs in tests/formats never change."""

import json
import shutil

import pytest

from support import Graph, node
from support.programs import ROOT
from support.released import answers

VERSIONS = sorted((ROOT / "tests/formats").glob("v*"))


@pytest.mark.parametrize("version", VERSIONS, ids=lambda version: version.name)
def test_a_released_graph_reads_verifies_and_takes_writes(version, tmp_path):
    shutil.unpack_archive(version / "graph.tar.gz", tmp_path)
    graph = Graph(tmp_path / "graph.omni", tmp_path)
    expected = [json.loads(line) for line in (version / "answers.jsonl").read_text().splitlines()]
    assert list(answers(graph)) == expected
    graph.json("verify")

    graph.load([node("Doc", name="new", kind="a")])
    assert graph.json("branch", "merge", "kept")["outcome"] == "merged"
    graph.json("optimize")
    names = {row["data"].get("name") for row in graph.export()}
    assert {"new", "d1"} <= names and "d7" not in names
