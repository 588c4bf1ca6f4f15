"""Durable guarded claims on a local disk, beside SQLite (WAL, synchronous=FULL).

At scale 1 the graph has 1M tasks and is aged by 100,000 one-row commits, folded as the command line
folds. The two sides take turns, and must end with the same number of claimed tasks.
"""

import argparse
import json
import os
import random
import sqlite3
import statistics
import subprocess
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import closing
from itertools import islice
from pathlib import Path

PROGRAMS = Path(os.environ.get("OMNIGRAPH_BIN_DIR", "build/bin")).resolve()
SCHEMA = "node Task { slug: String @key\n status: String\n owner: String?\n priority: I64 }"
CLAIM = """query claim($slug: String) {
  update Task set { status: "claimed", owner: "me" } where slug = $slug if status = "open" }"""
COUNT = 'query q() { match { $t: Task { status: "claimed" } } return { count($t) as n } }'
SQL_CLAIM = "update task set status = 'claimed', owner = 'me' where slug = {} and status = 'open'"
ROUNDS = 5


def timed(command: Sequence[str | Path]) -> float:
    started = time.perf_counter()
    subprocess.run(command, stdout=subprocess.DEVNULL, check=True)
    return time.perf_counter() - started


def slug_of(index: int) -> str:
    return f"task-{index:07}"


def open_tasks(rows: int) -> Iterator[str]:
    return map(slug_of, random.Random(1).sample(range(rows), rows))


class Ours:
    def __init__(self, store: Path, rows: int) -> None:
        self.store = store
        schema, data = store.with_suffix(".pg"), store.with_suffix(".csv")
        schema.write_text(SCHEMA)
        lines = (f"{slug_of(index)},open,{index % 10}\n" for index in range(rows))
        data.write_text("slug,status,priority\n" + "".join(lines))
        timed(self.command("init", "--schema", schema))
        timed(self.command("load", "--data", data, "--type", "Task", "--mode", "append"))

    def command(self, *arguments: str | Path) -> list[str | Path]:
        return [PROGRAMS / "omnigraph", *arguments, "--json", "--store", self.store]

    def claim_by_program(self, slug: str) -> float:
        return timed(self.command("mutate", "-e", CLAIM, "--params", json.dumps({"slug": slug})))

    def claim_in_process(self, windows: list[list[str]], mode: str) -> list[tuple[float, int]]:
        """The seconds that each window of claims took, and the resident KiB after it."""
        text = "".join("\n".join(window) + "\n\n" for window in windows)
        command: list[str | Path] = [PROGRAMS / "omnigraph-claim-driver", self.store, mode]
        lines = subprocess.check_output(command, input=text, text=True).splitlines()
        return [(float(line.split()[0]), int(line.split()[1])) for line in lines]

    def claimed(self) -> int:
        return int(
            json.loads(subprocess.check_output(self.command("query", "-e", COUNT)))["rows"][0]["n"]
        )

    def disk_bytes(self) -> int:
        return sum(path.stat().st_blocks * 512 for path in self.store.rglob("*"))


class Sqlite:
    def __init__(self, path: Path, rows: int) -> None:
        self.path = path
        with closing(sqlite3.connect(path)) as database, database:
            database.execute("pragma journal_mode = wal")
            database.execute(
                "create table task (slug text primary key, status text, owner text, priority int)"
                " without rowid"
            )
            tasks = ((slug_of(index), index % 10) for index in range(rows))
            database.executemany("insert into task values (?, 'open', null, ?)", tasks)

    def claim_by_program(self, slug: str) -> float:
        return timed(
            ["sqlite3", self.path, "pragma synchronous = full; " + SQL_CLAIM.format(f"'{slug}'")]
        )

    def claim_in_process(self, slugs: list[str], synchronous: str = "full") -> float:
        with closing(sqlite3.connect(self.path, isolation_level=None)) as database:
            database.execute(f"pragma synchronous = {synchronous}")
            started = time.perf_counter()
            database.executemany(SQL_CLAIM.format("?"), [(slug,) for slug in slugs])
            return time.perf_counter() - started

    def claimed(self) -> int:
        with closing(sqlite3.connect(self.path)) as database:
            return int(
                database.execute("select count(*) from task where owner = 'me'").fetchone()[0]
            )


def age(ours: Ours, theirs: Sqlite, slugs: Iterator[str], commits: int) -> None:
    windows = [list(islice(slugs, commits // 10)) for _ in range(10)]
    before = ours.disk_bytes()
    measured = ours.claim_in_process(windows, "inline")
    theirs.claim_in_process([slug for window in windows for slug in window], "off")
    print(f"{commits:,} commits, by tenths")
    print("  µs a commit:", *(f"{seconds / len(windows[0]) * 1e6:5.0f}" for seconds, _ in measured))
    print("  MiB resident:", *(f"{resident / 1024:5.0f}" for _, resident in measured))
    print(f"  on disk: {before / 1e6:.1f} MB before, {ours.disk_bytes() / 1e6:.1f} MB after")


def compare_programs(
    ours: Ours, theirs: Sqlite, small: Ours, slugs: Iterator[str], calls: int
) -> None:
    samples = [
        (ours.claim_by_program(slug), theirs.claim_by_program(slug), small.claim_by_program(easy))
        for slug, easy in zip(islice(slugs, calls), open_tasks(1000), strict=False)
    ]
    for name, summary in (("median", statistics.median), ("mean", statistics.fmean)):
        aged, peer, new = (summary(column) * 1e3 for column in zip(*samples, strict=True))
        print(
            f"one process a claim, {name}: {aged:.2f} ms; "
            f"sqlite3 {peer:.2f} ms ({aged / peer:.2f}x); "
            f"on a new 1,000-row graph {new:.2f} ms ({aged / new:.2f}x)"
        )


def compare_libraries(ours: Ours, theirs: Sqlite, slugs: Iterator[str], claims: int) -> None:
    rates = []
    for _ in range(ROUNDS):
        window = list(islice(slugs, claims))
        [(seconds, _)] = ours.claim_in_process([window], "background")
        rates.append((claims / seconds, claims / theirs.claim_in_process(window)))
    rate, peer = (statistics.median(column) for column in zip(*rates, strict=True))
    print(f"in-process claims: {rate:,.0f} a second; SQLite {peer:,.0f} ({rate / peer:.2f}x)")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=float, default=1.0)
    scale = parser.parse_args().scale
    rows = max(int(1_000_000 * scale), 10_000)
    with tempfile.TemporaryDirectory() as scratch:
        directory = Path(scratch)
        ours, theirs = Ours(directory / "aged", rows), Sqlite(directory / "tasks.db", rows)
        slugs = open_tasks(rows)
        age(ours, theirs, slugs, rows // 10)
        compare_programs(ours, theirs, Ours(directory / "new", 1000), slugs, 300)
        compare_libraries(ours, theirs, slugs, rows // 200)
        if ours.claimed() != theirs.claimed():
            raise SystemExit(f"claimed tasks differ: {ours.claimed()} and {theirs.claimed()}")


if __name__ == "__main__":
    main()
