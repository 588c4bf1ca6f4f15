"""The Python package beside LadybugDB, DuckDB and the sqlite3 module, all called from Python.

At scale 1 the table has 10M rows. Every engine keeps it on disk, with a key, and syncs its commits.
"""

import argparse
import compileall
import random
import sqlite3
import statistics
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import duckdb
import ladybug
import numpy
import pyarrow
import pyarrow.compute

import omnigraphdb

SCHEMA = "node Task { id: I64 @key  title: String  status: String  score: F64 }"
LOOK_UP = "query q($id: I64) { match { $t: Task { id: $id } } return { $t.title as title } }"
SCAN = "query q() { match { $t: Task } return { $t.id as id, $t.title, $t.status, $t.score } }"
CLAIM = """query q($id: I64) {
  update Task set { status: "claimed" } where id = $id if status = "open" }"""
STARTING = """import sys, time
started = time.perf_counter()
import omnigraphdb
omnigraphdb.open(sys.argv[1])
print(time.perf_counter() - started)"""
# The machine's speed drifts, so the engines take many short turns. Each turn of 1,000 claims still
# holds one of SQLite's checkpoints, and our folds.
ROUNDS = 20


def table_of(rows: int) -> Any:
    ids = pyarrow.array(numpy.arange(rows))
    titles = pyarrow.compute.binary_join_element_wise("task", ids.cast(pyarrow.string()), "-")
    scores = numpy.random.default_rng(1).random(rows)
    return pyarrow.table(
        {"id": ids, "title": titles, "status": pyarrow.repeat("open", rows), "score": scores}
    )


def timed(work: Callable[[], Any]) -> tuple[float, Any]:
    started = time.perf_counter()
    outcome = work()
    return time.perf_counter() - started, outcome


def report(work: str, unit: str, figures: dict[str, float]) -> None:
    """Each figure is a time, so a ratio above 1 favours omnigraphdb."""
    ours = figures.pop("omnigraphdb")
    peers = ", ".join(f"{name} {each:.4g} ({each / ours:.2f}x)" for name, each in figures.items())
    print(f"{work + ', ' + unit:<28}{ours:>10.4g}   {peers}", flush=True)


def each_call(calls: dict[str, Callable[[int], Any]], keys: Sequence[int]) -> dict[str, float]:
    """Median microseconds. The engines take turns, and must give the same answers."""
    seconds: dict[str, list[float]] = {name: [] for name in calls}
    for first in range(ROUNDS):
        part, answers = keys[first::ROUNDS], []
        for name, call in calls.items():
            started = time.perf_counter()
            answers.append([call(key) for key in part])
            seconds[name].append((time.perf_counter() - started) / len(part))
        if any(answer != answers[0] or not all(answer) for answer in answers):
            sys.exit(f"the answers differ: {[answer[:3] for answer in answers]}")
    return {name: statistics.median(each) * 1e6 for name, each in seconds.items()}


def to_arrow(scans: dict[str, Callable[[], Any]], table: Any) -> dict[str, float]:
    """The best of three, so with warm caches."""
    seconds = dict.fromkeys(scans, float("inf"))
    for name, scan in [*scans.items()] * 3:
        took, found = timed(scan)
        seconds[name] = min(seconds[name], took)
        if (found.shape, pyarrow.compute.sum(found[0])) != (
            table.shape,
            pyarrow.compute.sum(table[0]),
        ):
            sys.exit(f"{name} gives other rows")
    return seconds


def sqlite_with(path: Path, rows: int) -> sqlite3.Connection:
    database = sqlite3.connect(path, isolation_level=None)
    database.executescript(f"""
        pragma journal_mode = wal; pragma synchronous = full;
        create table task (id integer primary key, title text, status text, score real);
        with recursive n(i) as (select 0 union all select i + 1 from n where i + 1 < {rows})
        insert into task select i, 'task-' || i, 'open', i * 1e-7 from n;
        pragma wal_checkpoint(truncate);""")
    return database


def main(scratch: Path, rows: int) -> None:
    table = table_of(rows)
    graph = omnigraphdb.create(scratch / "graph.omni", SCHEMA)
    duck = duckdb.connect(scratch / "peer.duckdb")
    duck.execute("create table task (id int64 primary key, title text, status text, score double)")
    duck.register("frame", table)
    bug = ladybug.Connection(ladybug.Database(str(scratch / "peer.lbug")))
    bug.execute(
        "create node table Task (id int64 primary key, title string, status string, score double)"
    )
    print(f"{f'{rows} rows':<27}omnigraphdb   peers (how many times as long they take)")

    loads: dict[str, Callable[[], Any]] = {
        "omnigraphdb": lambda: graph.load(table, type="Task", progress=False),
        "DuckDB": lambda: duck.execute("insert into task from frame"),
        "LadybugDB": lambda: bug.execute("copy Task from $frame", {"frame": table}),
    }
    report("a data frame loaded", "s", {name: timed(load)[0] for name, load in loads.items()})
    bug_scan = "match (t:Task) return t.id, t.title, t.status, t.score"
    scans = {
        "omnigraphdb": lambda: graph.query(SCAN).to_arrow(),
        "DuckDB": lambda: duck.sql("from task").to_arrow_table(),
        "LadybugDB": lambda: bug.execute(bug_scan).get_as_arrow(1_000_000),
    }
    report("every row to Arrow", "s", to_arrow(scans, table))

    keys = random.Random(1).sample(range(rows), min(rows, 20_000))
    with warnings.catch_warnings(
        action="ignore"
    ):  # Deprecated, but it spares each call the planning.
        prepared = bug.prepare("match (t:Task {id: $id}) return t.title")
    look_ups: dict[str, Callable[[int], Any]] = {
        "omnigraphdb": lambda key: graph.query(LOOK_UP, {"id": key})[0]["title"],
        "LadybugDB": lambda key: bug.execute(prepared, {"id": key}).get_next()[0],
    }
    # A load leaves LadybugDB's index in its buffer pool, while ours is read as look-ups need it.
    report("a key look-up", "µs", each_call(look_ups, keys))
    report("the same again", "µs", each_call(look_ups, keys))

    lite = sqlite_with(scratch / "peer.sqlite", rows)
    sql = "update task set status = 'claimed' where id = ? and status = 'open'"
    claims: dict[str, Callable[[int], Any]] = {
        "omnigraphdb": lambda key: graph.mutate(CLAIM, {"id": key}).affected_nodes,
        "sqlite3": lambda key: lite.execute(sql, (key,)).rowcount,
    }
    report("a durable claim", "µs", each_call(claims, keys))
    graph.close()

    compileall.compile_dir(Path(omnigraphdb.__file__).parent, quiet=1)  # as pip does
    starting = [sys.executable, "-c", STARTING, graph.uri]
    starts = [float(subprocess.check_output(starting)) * 1e3 for _ in range(9)]
    report("import and open", "ms", {"omnigraphdb": statistics.median(starts)})


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=float, default=1, help="of the data (default: 1)")
    with tempfile.TemporaryDirectory() as directory:
        main(Path(directory), int(parser.parse_args().scale * 10_000_000))
