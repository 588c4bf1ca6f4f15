"""Loads whose lines pass the limit of 64 MiB because of their Blobs."""

import base64
import filecmp
import json
import os
import random
import shutil
from pathlib import Path

import pytest

from support import edge, node, scale
from support.programs import IS_SANITIZED

MIB = 1 << 20
LIMIT = 64 * MIB
SCHEMA = """
node Doc { name: String @key  body: Blob?  cover: Blob?  title: String? }
node Note { name: String @key  body: String? }
edge Cites: Doc -> Doc { scan: Blob? }
"""
START = '{"type":"Doc","data":{"name":"a","body":"base64:'

pytestmark = pytest.mark.stress


@pytest.fixture(autouse=True)
def free_the_disk(tmp_path):
    yield
    shutil.rmtree(tmp_path)


@pytest.fixture
def graph(new_graph):
    return new_graph(SCHEMA)


def as_text(data):
    return "base64:" + base64.b64encode(data).decode()


def get(graph, *cell):
    path = Path(graph.file(""))
    graph.run("blob", "get", *cell, "--out", path)
    return path.read_bytes()


def test_an_export_loads_in_bounded_memory(graph, new_graph, serve):
    source, exported, again = (graph.scratch / name for name in ("source", "exported", "again"))
    with source.open("wb") as file:
        for _ in range(scale(50, 1024)):
            file.write(os.urandom(MIB))
    graph.load([*(node("Doc", name=name, title=name) for name in "abc"), edge("Cites", "a", "b")])
    graph.run("blob", "put", "node", "Doc", "b", "body", "--data", source, timeout=600)
    graph.run("export", "--out", exported, timeout=600)

    copy = new_graph(SCHEMA)
    server = serve(copy)
    idle = server.peak_bytes()
    server.through(copy).run("load", "--mode", "append", "--data", exported, timeout=600)
    assert IS_SANITIZED or server.peak_bytes() - idle < 3 * LIMIT
    copy.run("export", "--out", again, timeout=600)
    assert filecmp.cmp(exported, again, shallow=False)


def test_any_spelling_of_the_line_loads(graph):
    body, cover = random.Random(1).randbytes(48 * MIB + 1), b"\xfb\xff\xfe" * 30_000 + b"!"
    escaped = as_text(cover).replace("/", "\\/").replace("+", "\\u002B").replace("=", "\\u003d")
    title = 'base64:{"body": "\\'
    data = json.dumps({"title": title, "body": as_text(body), "cover": "COVER", "name": "a"})
    doc = f'{{ "type" : "Doc", "data" : {data.replace("COVER", escaped)} }}'
    cites = json.dumps({**edge("Cites", "a", "a", scan=as_text(body)), "id": "e"}, sort_keys=True)
    graph.load(doc + "\r\n" + cites)
    assert get(graph, "node", "Doc", "a", "body") == body
    assert get(graph, "node", "Doc", "a", "cover") == cover
    assert get(graph, "edge", "Cites", "e", "scan") == body
    assert graph.rows("query q() { match { $d: Doc } return { $d.title as t } }") == [{"t": title}]


def test_a_line_one_byte_past_the_limit_replays_only_with_the_same_bytes(graph):
    line = (START + "A" * (LIMIT - 100) + '"}}').ljust(LIMIT + 1) + "\n"
    first = graph.load(line, "--idempotency-key", "k")
    assert graph.load(line, "--idempotency-key", "k") == {**first, "replayed": True}
    other = graph.load(line.replace('A"', 'B"'), "--idempotency-key", "k", status=1)
    assert other["reason"] == "idempotency_conflict"


# What comes before and after 64 MiB of base64, then the line that is blamed, and for what.
REFUSED = {
    "cut off": (START, "", 2, "ends inside a Blob"),
    "bad digit": (START, '*AAA"}}', 2, "Doc.body: invalid base64"),
    "early padding": (START + "AA\\u003d=", '"}}', 2, "Doc.body: invalid base64"),
    "repeated": (START, '","body":"base64:AAAA"}}', 2, "repeated member"),
    "later line": (START, '"}}\r\n\n{"type":"Nothing"}', 4, "unknown node type"),
    "String": (START.replace("Doc", "Note"), '"}}', 2, "line_bytes"),
    "type too late": ('{"data":{"name":"a","body":"base64:', '"},"type":"Note"}', 2, "line_bytes"),
    "other type": ('{"data":{"name":"a","cover":"base64:', '"},"type":"Note"}', 2, "unknown prop"),
}


@pytest.mark.parametrize("what", REFUSED)
def test_a_refused_load_shows_nothing(graph, what):
    before, after, line, complaint = REFUSED[what]
    head = graph.head()
    text = json.dumps(node("Doc", name="first")) + "\n" + before + "A" * LIMIT + after
    refusal = graph.load(text, status=1)
    assert complaint in refusal["error"]
    assert refusal["diagnostic"]["line"] == line
    assert graph.head() == head
