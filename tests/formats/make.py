"""Writes small graphs that use every stored feature, and what they must answer for ever.

There is one archive for each kind of log. Each holds a graph, its backup and its replica.
They lack only what no short run leaves: the second table of idempotency records, which takes 2**31
keys, and the objects of work that is under way, such as pins, staged logs and a fleet's terms.
Run it once for each new format version, with MinIO on PATH, and never again for an old one:
    python3 tests/formats/make.py tests/formats/vN
"""

import base64
import json
import os
import subprocess
import sys
import tarfile
import tempfile
from contextlib import closing
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "e2e"))

from support import Graph, edge, node
from support.minio import BUCKET, Minio
from support.programs import clock
from support.proxy import FaultProxy
from support.released import (
    CLAIM,
    GRAPHS,
    LONG_WORD,
    RESTRICTED_CLAIM,
    RESTRICTED_POLICY,
    TOKENS,
    answers_of_format_2,
    place_objects,
)
from support.server import Server
from support.stored import entry_marks, stored_objects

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
  share: F64?  seed: U64?  @index(share, seed)
}
edge Needs: Job -> Job
interface Dated { since: I32? }
node Note {
  slug: String @key  title: String  secret: String?  hint: Vector(2)? @embed("secret")
  mood: enum(calm, loud)?  stars: I32?
  english: String? @index(fulltext, analyzer="english_v1")
  plain: String? @index(fulltext, analyzer="standard_v1")
  folded: String? @index(fulltext, analyzer="standard_folded_v1")
}
edge Rates: Note -> Note implements Dated {
  score: I32?  why: String?  gist: Vector(2)? @embed("why", model="old")
  @range(score, 0..5)  @check(why, "^ok")
}
node Seat { slug: String @key }
"""
)
RETYPED = (
    WITH_JOBS.replace(' @embed("secret")', "")
    .replace('model="old"', 'model="new"')
    .replace("mood: enum(calm, loud)?", "mood: String?")
    .replace("edge Needs: Job -> Job", "edge Needs: Job -> Job @card(0..3)")
)
DOUBLED = RETYPED.replace("stars: I32?", "stars: I64? @convert_from(I32?, $old * 2)")
SPELT = RETYPED.replace("stars: I32?", "stars: String? @convert_from(I64?, cast($old, String))")
CONVERTED = SPELT.replace(
    "cost: String?", "cost: I64? @convert_from(String?, cast($old, I64))  tries: U32 @default(3)"
).replace("small: I32?", "small: I64?")


def blob(size):
    return "base64:" + base64.b64encode(b"blob" * size).decode()


def write_id(number):
    return f"00000000-0000-4000-8000-{number:012}"


def stream_line(number, line, after=None, **members):
    members |= {"predecessor_write_id": write_id(after)} if after else {"predecessor_token": None}
    return json.dumps({**line, "$stream": {"write_id": write_id(number), **members}}) + "\n"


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
    graph.load([full, *files, *pair, node("Doc", name="long", kind="a", body="long " * 4000)])

    for name in ("kept", "ahead", "apart", "gone"):
        graph.json("branch", "create", name)
    graph.mutate('query q() { delete Doc where name = "d7" }', "--branch", "kept")
    graph.mutate('query q() { delete Doc where name = "d14" }', "--branch", "ahead")
    # Cleanup will drop this branch's first entry, and keep its origin instead.
    for big in (3, 2, 1):
        update = f'query q() {{ update Doc set {{ big: {big} }} where name = "d3" }}'
        graph.mutate(update, "--branch", "apart")
        graph.json("optimize", "--branch", "apart")
    graph.json("branch", "merge", "ahead")
    graph.json("optimize")
    graph.json("branch", "delete", "gone", "--yes")
    graph.json("branch", "create", "gone")
    lines = [node("Doc", name="streamed", kind="a"), {"type": "Doc", "delete": "d21"}]
    graph.run(
        "stream", "--data", "-", "--as", "ada", stdin="".join(map(stream_line, (1, 2), lines))
    )
    graph.json("optimize")
    # This version keeps a large value of one that cleanup then takes out of history.
    graph.mutate('query q() { update Doc set { small: 1 } where name = "long" }')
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
    jobs[3]["data"].update(text=LONG_WORD)
    for i, job in enumerate(jobs[100:200]):
        job["data"].update(share=(i % 50 - 25) / 4, seed=2**63 - 50 + i)
    needs = [edge("Needs", f"j{i:04}", f"j{i + 1:04}") for i in range(20)]
    graph.load(jobs + needs, env={"OMNIGRAPH_LOAD": "bulk"})
    graph.json("optimize")


def write_notes(graph):
    """Enough rows for an index under each older analyzer, and edges that have constraints."""
    notes = [node("Note", slug=f"n{i}", title="t") for i in range(260)]
    notes[1]["data"].update(secret="s", hint=[0.5, 1], mood="calm", stars=4)
    notes[2]["data"].update(dict.fromkeys(("english", "plain", "folded"), "Running cafés"))
    rates = [
        {**edge("Rates", "n1", f"n{i}", score=5, why="ok", gist=[1, 0], since=2020), "id": f"r{i}"}
        for i in (2, 3)
    ]
    graph.load([*notes, *rates, node("Seat", slug="s1"), node("Seat", slug="s2")])


def write_conversions(graph):
    """A former text, cleared values, and two conversions in one merge, which no feed can spell."""
    graph.json("schema", "apply", "--schema", graph.file(RETYPED), "--allow-data-loss", "--yes")
    graph.json("branch", "create", "retyped")
    for schema in (DOUBLED, SPELT):
        graph.json("schema", "apply", "--schema", graph.file(schema), "--branch", "retyped")
    graph.load([node("Note", slug="n6", title="t", stars=1)])
    graph.json("branch", "merge", "retyped", "--delete-branch", "--yes")


def write_rival_changes(graph):
    """Main and a branch make equal changes, which only their write marks show to conflict."""
    graph.json("branch", "create", "rival")
    graph.mutate(CLAIM, "--branch", "rival", params={"slug": "j0040"})
    for first, branch in ((10, "main"), (20, "rival")):
        lines = [
            stream_line(first, node("Note", slug="created", title="t"), mode="create"),
            stream_line(first + 1, node("Note", slug="n4", title="u"), mode="patch"),
        ]
        graph.run("stream", "--data", "-", "--branch", branch, stdin="".join(lines))
        seats = [node("Seat", slug="s2")]
        graph.load(
            seats, "--branch", branch, "--if-commit", graph.head(branch), "--yes",
            mode="overwrite", env={"OMNIGRAPH_LOAD": "bulk"},
        )  # fmt: skip


def write_moved_token(graph):
    """A streamed write with a predecessor, whose token another kind of write then moves."""
    line = stream_line(3, node("Doc", name="streamed", kind="b"), after=1)
    graph.run("stream", "--data", "-", stdin=line)
    graph.mutate('query q() { update Doc set { small: 2 } where name = "streamed" }')


def write_as_restricted_actor(graph):
    """Its idempotency record ends with a fingerprint of what was hidden."""
    arguments = ["--store", graph.store, "--policy", graph.file(RESTRICTED_POLICY, ".yaml")]
    with closing(Server(arguments, graph.scratch / "server.log", TOKENS, graph.env)) as server:
        server.post("mutate", RESTRICTED_CLAIM, actor="helper")


def write_hold(graph, minio):
    """A write that is prepared aside takes a hold once a server's commits have overtaken it."""
    count = {"query": 'query q() { update Job set { runs: runs + 1 } where slug = "j0060" }'}
    large = "query q() { update Job set { runs: runs + 1 } where rank = 7 }"
    command = graph.command("mutate", "-e", large, "--on-conflict", "retry")
    env = {**os.environ, **graph.env, "OMNIGRAPH_WRITE": "aside"}
    arguments = ["--store", graph.store]
    with closing(Server(arguments, graph.scratch / "server.log", env=graph.env)) as server:
        for _ in range(20):
            with subprocess.Popen(command, env=env, stdout=subprocess.DEVNULL) as overtaken:
                while overtaken.poll() is None:
                    server.post("mutate", count)
            assert overtaken.returncode == 0
            if "hold" in entry_marks(stored_objects(graph.store, minio)):
                return
    sys.exit("no write was overtaken")


class UndatedProxy(FaultProxy):
    """Behind it a process goes by its own clock, since the store does not tell the time."""

    async def _forward(self, request):
        reply = await super()._forward(request)
        del reply.headers["date"]
        return reply


def write_too_early(graph, minio):
    """The next commit is then a setback."""
    rows, ahead = [node("Job", slug="early", rank=0)], clock(minutes=3)
    if not minio:
        graph.load(rows, env=ahead)
        return
    with closing(UndatedProxy(minio.port)) as proxy:
        graph.load(rows, env=ahead | proxy.env)


def write_claims(graph, first):
    """Write marks, attached and detached, and a value that an update keeps."""
    slugs = (f"j{first + i:04}" for i in range(3))
    claimed, deleted, aside = ({"slug": slug} for slug in slugs)
    graph.mutate(CLAIM, "--idempotency-key", f"claim-{first}", params=claimed)
    delete = 'query q($slug: String) { delete Job where slug = $slug if state = "open" }'
    graph.mutate(delete, params=deleted)
    graph.mutate(CLAIM, params=aside, env={"OMNIGRAPH_WRITE": "aside"})
    graph.mutate('query q() { update Job set { runs: runs + 1 } where slug = "j0001" }')


def propose(graph, kind, runs, is_keyed=True):
    write = f'query q() as {kind} {{ update Job set {{ runs: {runs} }} where slug = "j0002" }}'
    key = ["--idempotency-key", f"runs-{runs}"] if is_keyed else []
    return graph.mutate(write, *key)["commit"]["graph_commit_id"]


def write_proposals(graph):
    """One that is dropped, one open, and a chain of two unattached commits."""
    graph.json("commit", "drop", propose(graph, "commit", 2), "--yes")
    propose(graph, "commit", 3, is_keyed=False)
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
    graph.json("purge", "Note", "n5", "--property", "title", "--confirm", "--yes", "--as", "ada")
    graph.json("purge", "Rates", "r3", "--confirm", "--yes")
    write_conversions(graph)
    pages = graph.run("changes", "follow", "--start", f"after:{commit}", "--blobs", "--once")
    replica.json("changes", "apply", "--after", commit, "--data", "-", stdin=pages.stdout)


def write_all(graph, backup, replica, minio):
    write_history(graph)
    write_jobs(graph)
    write_notes(graph)
    # Enough names to move some out of the catalog's root.
    for number in range(17):
        graph.json("branch", "create", f"idle/{number}")
        graph.json("branch", "delete", f"idle/{number}", "--yes")
    replicate(graph, replica)

    # What follows lies past the archive that the purges wrote.
    # An overwrite of edges clears their table.
    holds = [edge("Holds", '["x","2024"]', "d1", role="s")]
    graph.load(holds, "--yes", mode="overwrite", env={"OMNIGRAPH_LOAD": "bulk"})
    write_hold(graph, minio)
    write_rival_changes(graph)
    write_moved_token(graph)
    graph.json("schema", "apply", "--schema", graph.file(CONVERTED))
    # The checkpoint that follows names the publisher too.
    graph.json("commit", "publish", propose(graph, "commit", 1), "--as", "reviewer")
    graph.json("optimize")
    write_too_early(graph, minio)
    write_claims(graph, 40)
    write_as_restricted_actor(graph)
    write_proposals(graph)
    graph.json("backup", backup.store)


def write_archive(path, place, minio=None):
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        env = minio.env if minio else {}
        graphs = [Graph(f"{place}/{graph}", scratch, env) for graph in GRAPHS]
        write_all(*graphs, minio)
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
