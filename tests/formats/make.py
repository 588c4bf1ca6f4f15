"""Writes a small graph that uses every stored feature, and what it must answer for ever.

Run it once for each new format version, and never again for an old one:
    python3 tests/formats/make.py tests/formats/vN
"""

import base64
import json
import sys
import tarfile
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "e2e"))

from support import Graph, edge, node
from support.released import answers

SCHEMA = """
interface Named { name: String @key }
node Doc @description("Every type of value") implements Named {
  body: String? @index  v: Vector(3)? @embed("body") @index  file: Blob?
  kind: enum(a, b)  flag: Bool?  small: I32?  big: I64?  count: U32?  huge: U64?  ratio: F32?
  exact: F64?  day: Date?  moment: DateTime?  tags: [String]?  code: String? @unique
  @range(small, -9..999)  @check(code, "^c")
}
node Pair { year: I32  label: String  @key(year, label) }
edge Cites: Doc -> Doc { weight: F64? }
edge Holds: Pair -> Doc @card(0..2) { role: String  @key(@src, @dst, role) }
"""
MIGRATED = SCHEMA.replace("flag: Bool?", 'done: Bool? @rename_from("flag")  note: String?')


def blob(size):
    return "base64:" + base64.b64encode(b"blob" * size).decode()


def stream_line(number, line):
    write = {"write_id": f"00000000-0000-4000-8000-{number:012}", "predecessor_token": None}
    return json.dumps({**line, "$stream": write}) + "\n"


def write_history(graph):
    graph.init(SCHEMA)
    docs = [
        node(
            "Doc", name=f"d{i}", kind="ab"[i % 2], small=i, body=f"word{i % 7} running", v=[i, 1, 0]
        )
        for i in range(300)
    ]
    cites = [edge("Cites", f"d{i}", f"d{i * 7 % 300}", weight=i / 8) for i in range(40)]
    graph.load(docs + cites, env={"OMNIGRAPH_LOAD": "bulk"})
    full = node(
        "Doc", name="fü\nll", kind="a", file=blob(5000), flag=True, big=-(2**63), count=2**32 - 1,
        huge=2**64 - 1, ratio=0.1, exact=1e300, day="1969-12-31", moment="2026-03-01T08:00:00.250Z",
        tags=["x", ""], code="c1",
    )  # fmt: skip
    files = [
        node("Doc", name=n, kind="b", file=f) for n, f in [("tiny", blob(1)), ("far", "s3://b/k")]
    ]
    pair = [node("Pair", year=2024, label="x"), edge("Holds", '["x","2024"]', "d1", role="r")]
    graph.load([full, *files, *pair])

    for name in ("kept", "ahead", "apart", "gone"):
        graph.json("branch", "create", name)
    graph.mutate('query q() { delete Doc where name = "d7" }', "--branch", "kept")
    graph.mutate('query q() { delete Doc where name = "d14" }', "--branch", "ahead")
    graph.mutate('query q() { update Doc set { big: 1 } where name = "d3" }', "--branch", "apart")
    graph.json("branch", "merge", "ahead")
    graph.json("optimize")
    graph.json("branch", "delete", "gone")
    graph.json("branch", "create", "gone")
    lines = [node("Doc", name="streamed", kind="a"), {"type": "Doc", "delete": "d21"}]
    graph.run(
        "stream", "--data", "-", "--as", "ada", stdin="".join(map(stream_line, (1, 2), lines))
    )
    graph.json("optimize")
    graph.json("cleanup", "--keep", 1, "--confirm")

    graph.json("branch", "merge", "apart", "-m", "three ways")
    graph.json("schema", "apply", "--schema", graph.file(MIGRATED))
    graph.mutate(
        'query q() { update Doc set { note: "n" } where name = "d5" }', "--idempotency-key", "k"
    )


def main(destination):
    destination.mkdir()
    with tempfile.TemporaryDirectory() as scratch:
        graph = Graph(Path(scratch) / "graph.omni", scratch)
        write_history(graph)
        with tarfile.open(destination / "graph.tar.gz", "w:gz") as archive:
            archive.add(graph.store, "graph.omni")
        lines = (json.dumps(answer, sort_keys=True) + "\n" for answer in answers(graph))
        (destination / "answers.jsonl").write_text("".join(lines))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
