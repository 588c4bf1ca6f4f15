"""Writes small graphs that use every stored feature, and what they must answer for ever.

There is one archive for each kind of log. Each holds a graph, its backup and its replica.
Run it once for each new format version, with MinIO on PATH, and never again for an old one:
    python3 tests/formats/make.py tests/formats/vN
"""

import base64
import json
import sys
import tarfile
import tempfile
from contextlib import closing
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "e2e"))

from support import Graph, edge, node
from support.minio import BUCKET, Minio
from support.programs import clock
from support.released import CLAIM, GRAPHS, answers_of_format_2, place_objects
from support.stored import stored_objects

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
WITH_JOBS = (
    MIGRATED
    + """
node Job {
  slug: String @key  state: enum(open, claimed) @default("open")  rank: I32  cost: String?
  runs: I64 @default(0)  meta: Json?  text: String? @index  @index(state, rank)
}
edge Needs: Job -> Job
"""
)
CONVERTED = WITH_JOBS.replace(
    "cost: String?", "cost: I64? @convert_from(String?, cast($old, I64))  tries: U32 @default(3)"
).replace("small: I32?", "small: I64?")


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
    graph.json("branch", "delete", "gone", "--yes")
    graph.json("branch", "create", "gone")
    lines = [node("Doc", name="streamed", kind="a"), {"type": "Doc", "delete": "d21"}]
    graph.run(
        "stream", "--data", "-", "--as", "ada", stdin="".join(map(stream_line, (1, 2), lines))
    )
    graph.json("optimize")
    graph.json("cleanup", "--keep", 1, "--confirm", "--yes")

    graph.json("branch", "merge", "apart", "-m", "three ways")
    graph.json("schema", "apply", "--schema", graph.file(MIGRATED))
    graph.mutate(
        'query q() { update Doc set { note: "n" } where name = "d5" }', "--idempotency-key", "k"
    )


def write_jobs(graph):
    """Enough rows for a stored order, with Json, defaults, a large value and words of CJK."""
    graph.json("schema", "apply", "--schema", graph.file(WITH_JOBS))
    jobs = [node("Job", slug=f"j{i:04}", rank=i * 37 % 101, cost=str(i % 9)) for i in range(4200)]
    jobs[1]["data"].update(meta={"by": ["ada", None], "sure": 0.5}, text="résumé 東京都 " * 2000)
    needs = [edge("Needs", f"j{i:04}", f"j{i + 1:04}") for i in range(20)]
    graph.load(jobs + needs, env={"OMNIGRAPH_LOAD": "bulk"})
    graph.json("optimize")


def write_claims(graph, first):
    """Write marks, attached and detached, a hold, and a value that an update keeps."""
    slugs = (f"j{first + i:04}" for i in range(3))
    claimed, deleted, aside = ({"slug": slug} for slug in slugs)
    graph.mutate(CLAIM, "--idempotency-key", f"claim-{first}", params=claimed)
    delete = 'query q($slug: String) { delete Job where slug = $slug if state = "open" }'
    graph.mutate(delete, params=deleted)
    graph.mutate(CLAIM, params=aside, env={"OMNIGRAPH_WRITE": "aside"})
    graph.mutate('query q() { update Job set { runs: runs + 1 } where slug = "j0001" }')


def propose(graph, kind, runs):
    write = f'query q() as {kind} {{ update Job set {{ runs: {runs} }} where slug = "j0002" }}'
    return graph.mutate(write, "--idempotency-key", f"runs-{runs}")["commit"]["graph_commit_id"]


def write_proposals(graph):
    """One that is published, one dropped, one open, and a chain of two unattached commits."""
    graph.json("commit", "publish", propose(graph, "commit", 1))
    graph.json("commit", "drop", propose(graph, "commit", 2), "--yes")
    propose(graph, "commit", 3)
    first = propose(graph, "unattached branch", 4)
    propose(graph, f'unattached branch on "{first}"', 5)


def replicate(graph, replica):
    rows = graph.file("")
    commit = graph.json("changes", "baseline", "--out", rows, "--yes")["snapshot_commit_id"]
    replica.init(graph.json("schema", "show")["schema_source"])
    replica.json("load", "--data", rows, "--mode", "overwrite", "--yes")
    write_claims(graph, 10)
    graph.json("purge", "Job", "j0018", "--confirm", "--yes")
    graph.json("purge", "Job", "j0030", "--property", "cost", "--confirm", "--yes")
    pages = graph.run("changes", "follow", "--start", f"after:{commit}", "--blobs", "--once")
    replica.json("changes", "apply", "--after", commit, "--data", "-", stdin=pages.stdout)


def write_all(graph, backup, replica):
    write_history(graph)
    write_jobs(graph)
    # Enough names to move some out of the catalog's root.
    for number in range(17):
        graph.json("branch", "create", f"idle/{number}")
        graph.json("branch", "delete", f"idle/{number}", "--yes")
    replicate(graph, replica)

    # What follows lies past the archive that the purges wrote.
    graph.json("branch", "create", "rival")
    graph.mutate(CLAIM, "--branch", "rival", params={"slug": "j0040"})
    graph.json("schema", "apply", "--schema", graph.file(CONVERTED))
    graph.json("optimize")
    graph.load([node("Job", slug="early", rank=0)], env=clock(minutes=3))
    write_claims(graph, 40)
    write_proposals(graph)
    graph.json("backup", backup.store)


def write_archive(path, place, minio=None):
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        env = minio.env if minio else {}
        graphs = [Graph(f"{place}/{graph}", scratch, env) for graph in GRAPHS]
        write_all(*graphs)
        # Asking also builds the indexes that only a query builds.
        expected = json.dumps(list(answers_of_format_2(*graphs)), sort_keys=True, indent=1)
        kept = scratch / "kept"
        place_objects(stored_objects(place, minio), kept)
        (kept / "answers.json").write_text(expected)
        with tarfile.open(path, "w:xz") as archive:
            for member in sorted(kept.iterdir()):
                archive.add(member, member.name)


def main(destination):
    destination.mkdir()
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        (scratch / "files").mkdir()
        write_archive(destination / "files.tar.xz", scratch / "files")
        with closing(Minio(scratch / "minio")) as minio:
            write_archive(destination / "objects.tar.xz", f"s3://{BUCKET}/objects", minio)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
