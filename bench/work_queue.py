"""A work queue and the plainest ordered reads, beside SQLite and PostgreSQL.

- Four queries on 1M jobs, a fifth of them open, and on a tenth as many: over HTTP, and in process
  beside SQLite (WAL, synchronous=FULL). Our time in process includes writing the rows as JSON, and
  SQLite's includes Python's making of tuples. Every answer must be the same.
- Durable pops from 64 clients, with 1M jobs done and 200,000 open, beside PostgreSQL's
  FOR UPDATE SKIP LOCKED on a partial index. Needs Debian's wrk and postgresql.
- The example's claim_next on 10,000 to 1M open tasks, a random tenth of them blocked.

Rows are loaded in a random order, so every index has to be sorted. The first call, which pays for
that, is shown apart. The rest are median calls, from each side's best of five rounds.
"""

import argparse
import json
import os
import random
import re
import sqlite3
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from harness.engines import PROGRAMS, Omnigraph
from harness.postgres import postgres
from harness.served import Client, serving
from harness.workload import Parameters, Rows
from server import CLIENTS, Outcome, prepare_for_wrk

EXAMPLE = Path(__file__).resolve().parents[1] / "examples/task-tracker"
SCHEMA = """node Job {
  slug: String @key  status: enum(open, claimed, done)  priority: I32
  at: I64 @index  owner: String?
  @index(status, priority)
}"""
SQL_TABLE = (
    "create table job (slug text primary key, status text, priority int, at bigint, owner text)"
)
SQL_QUEUE = "create index queue on job (priority desc, slug) where status = 'open'"
MOST_URGENT = "select slug from job where status = 'open' order by priority desc, slug limit 1"
SQL_POP = "update job set status = 'claimed', owner = 'me' where slug = ({}) returning slug"
POP = (
    'query pop() { update Job set { status: "claimed", owner: "me" } where status = "open" '
    "order { priority desc } limit 1 returning { slug } }"
)
CLAIMED = 'query q() { match { $j: Job { status: "claimed" } } return { count($j) as n } }'
CALLS = 400
# One round's calls take milliseconds in all, so a single one shows the host more than the engine.
ROUNDS = 5


@dataclass
class Question:
    name: str
    gq: str
    sql: str
    parameters: Callable[[str], Parameters] = lambda _: {}  # from a random job's slug


RETURNED = "return { $j.slug as slug, $j.at as at }"
QUESTIONS = [
    Question(
        "the latest 20",
        f"query q() {{ match {{ $j: Job }} {RETURNED} order {{ at desc }} limit 20 }}",
        "select slug, at from job order by at desc limit 20",
    ),
    Question(
        "the next page by key",
        f"query q($after: String) {{ match {{ $j: Job }} where $j.slug > $after {RETURNED} "
        "order { slug } limit 20 }",
        "select slug, at from job where slug > :after order by slug limit 20",
        lambda slug: {"after": slug},
    ),
    Question(
        "a key prefix",
        f"query q($start: String) {{ match {{ $j: Job }} where $j.slug starts_with $start "
        f"{RETURNED} order {{ slug }} }}",
        "select slug, at from job where slug >= :start and slug < :start || '~' order by slug",
        lambda slug: {"start": slug[:-1]},
    ),
    Question("pop the most urgent open row", POP, SQL_POP.format(MOST_URGENT)),
]


def omnigraph(*arguments: str | Path, text: str = "") -> str:
    return subprocess.check_output([PROGRAMS / "omnigraph", *arguments], input=text, text=True)


def new_graph(store: Path, schema: str, tables: dict[str, str]) -> Path:
    omnigraph("init", "--schema", "-", store, text=schema)
    for name, csv in tables.items():
        omnigraph("load", "--mode", "append", "--data", "-", "--type", name, store, text=csv)
    return store


Job = tuple[str, str, int, int]


def make_jobs(count: int, open_count: int) -> list[Job]:
    chance = random.Random(1)
    times = chance.sample(range(count), count)
    return [
        (f"job-{n:07}", "open" if times[n] < open_count else "done", chance.randrange(10), times[n])
        for n in chance.sample(range(count), count)
    ]


def as_csv(jobs: Sequence[Job]) -> str:
    return "slug,status,priority,at\n" + "".join("{},{},{},{}\n".format(*job) for job in jobs)


Timed = tuple[list[float], list[Rows]]


def each_timed(calls: Sequence[Parameters], run: Callable[[Parameters], Rows]) -> Timed:
    seconds, answers = [], []
    for parameters in calls:
        started = time.perf_counter()
        answers.append(run(parameters))
        seconds.append(time.perf_counter() - started)
    return seconds, answers


def values_of(rows: list[dict[str, Any]]) -> Rows:
    return [list(row.values()) for row in rows]


def over_http(client: Client, source: str, calls: Sequence[Parameters]) -> Timed:
    route = "mutate" if " update " in source else "query"
    return each_timed(
        calls,
        lambda given: values_of(client.call(route, {"query": source, "params": given})["rows"]),
    )


@contextmanager
def sqlite_with(path: Path, jobs: Sequence[Job]) -> Iterator[sqlite3.Connection]:
    with closing(sqlite3.connect(path, isolation_level=None)) as database:
        database.executescript(
            "pragma journal_mode = wal; pragma synchronous = full; pragma cache_size = -1000000;"
            f"{SQL_TABLE} without rowid; begin"
        )
        database.executemany("insert into job values (?, ?, ?, ?, null)", sorted(jobs))
        database.executescript(
            f"{SQL_QUEUE}; create index latest on job (at); analyze; pragma wal_checkpoint"
        )
        yield database


def median_ms(seconds: Sequence[float]) -> float:
    return statistics.median(seconds) * 1e3


def measure_questions(scratch: Path, count: int) -> list[tuple[float, float, float, float]]:
    """For each: milliseconds of the first call, over HTTP, in process, and in SQLite."""
    jobs = make_jobs(count, count // 5)
    store = new_graph(scratch / f"jobs-{count}", SCHEMA, {"Job": as_csv(jobs)})
    slugs = [job[0] for job in random.Random(2).sample(jobs, CALLS)]
    figures = []
    # Each side stays open through all rounds, as a program that embeds it would.
    with (
        sqlite_with(scratch / f"jobs-{count}.db", jobs) as database,
        closing(Omnigraph(store)) as ours,
    ):
        os.sync()
        for question in QUESTIONS:
            # The first pass warms each side's cache.
            calls = [question.parameters(slug) for slug in slugs] * 2

            def ask_sqlite(given: Parameters, sql: str = question.sql) -> Rows:
                return database.execute(sql, given).fetchall()

            rounds = []
            for number in range(ROUNDS):
                with serving(store) as port, closing(Client(port)) as client:
                    served, answers = over_http(client, question.gq, calls)
                timing = ours.run(question.gq, calls)
                embedded, own_answers = timing.seconds, timing.rows
                peer, expected = each_timed(calls, ask_sqlite)
                rounds.append([median_ms(seconds[CALLS:]) for seconds in (served, embedded, peer)])
                if number > 0:
                    continue
                first_call = served[0] * 1e3
                expected = [[list(row) for row in rows] for rows in expected]
                if answers != expected or (question.gq != POP and own_answers != expected):
                    sys.exit(f"{question.name}: the answers differ")
            http, own, theirs = map(min, zip(*rounds, strict=True))
            figures.append((first_call, http, own, theirs))
    return figures


def four_queries(scratch: Path, count: int) -> None:
    large, small = measure_questions(scratch, count), measure_questions(scratch, count // 10)
    print(
        f"| ms, {count:,} rows | first call | over HTTP | at a tenth | ratio "
        "| in process | at a tenth | ratio | SQLite | our speed over SQLite's |"
    )
    print("|---" * 10 + "|")
    for question, (first, http, own, peer), (_, small_http, small_own, _) in zip(
        QUESTIONS, large, small, strict=True
    ):
        print(
            f"| {question.name} | {first:.0f} | {http:.3f} | {small_http:.3f} "
            f"| {http / small_http:.2f} | {own:.3f} | {small_own:.3f} | {own / small_own:.2f} "
            f"| {peer:.3f} | {peer / own:.2f} |"
        )


def our_pop_rate(scratch: Path, csv: str, seconds: int) -> tuple[float, int]:
    store = new_graph(scratch / "pops", SCHEMA, {"Job": csv})
    omnigraph("optimize", store)
    script = scratch / "pop.lua"
    report = Path(__file__).with_name("server.lua").read_text().partition("function done")
    script.write_text(
        f'wrk.method = "POST"\nwrk.body = [[{json.dumps({"query": POP})}]]\n'
        f'wrk.headers["Content-Type"] = "application/json"\n{report[1]}{report[2]}'
    )
    os.sync()
    with serving(store) as port, closing(Client(port)) as client:
        load = ["-t1", f"-c{CLIENTS}", f"-d{seconds}s", "--timeout", "60s", "-s", str(script)]
        url = f"http://127.0.0.1:{port}/graphs/default/mutate"
        outcome = Outcome.of(
            subprocess.Popen(["wrk", *load, url], stdout=subprocess.PIPE, text=True)
        )
        claimed = client.call("query", {"query": CLAIMED})["rows"][0]["n"]
    if claimed < outcome.requests:
        sys.exit("the queue ran empty, or a row was popped twice: give fewer --seconds")
    return outcome.rate, outcome.p99_microseconds


def postgres_pop_rate(scratch: Path, csv: str, seconds: int) -> float:
    (scratch / "jobs.csv").write_text(csv)
    script = scratch / "pop.sql"
    script.write_text(SQL_POP.format(f"{MOST_URGENT} for update skip locked") + ";\n")
    with postgres(scratch) as database:
        copy = f"\\copy job (slug, status, priority, at) from '{scratch}/jobs.csv' csv header"
        steps = [SQL_TABLE, copy, SQL_QUEUE, "vacuum analyze", "checkpoint"]
        database.psql(*(part for step in steps for part in ("-c", step)))
        os.sync()
        load = ["-c", str(CLIENTS), "-j", "2", "-T", str(seconds), "-M", "prepared"]
        report = database.client("pgbench", "-n", *load, "-f", script)
    return float(re.findall(r"tps = ([\d.]+)", report)[0])


def durable_pops(scratch: Path, count: int, seconds: int) -> None:
    prepare_for_wrk()
    csv = as_csv(make_jobs(count + count // 5, count // 5))
    theirs = postgres_pop_rate(scratch, csv, seconds)
    ours, p99 = our_pop_rate(scratch, csv, seconds)
    print(f"| {CLIENTS} clients | a second | 99% within, ms | PostgreSQL | ratio |")
    print("|---|---|---|---|---|")
    print(f"| durable pops | {ours:,.0f} | {p99 / 1e3:.1f} | {theirs:,.0f} | {ours / theirs:.2f} |")


def claim_next(scratch: Path, most: int) -> None:
    queries = (EXAMPLE / "queries/tasks.gq").read_text()
    (source,) = re.findall(r"^query claim_next.*?^}", queries, re.M | re.S)
    print("| claim_next, open tasks | first call, ms | over HTTP, ms |\n|---|---|---|")
    for count in (most // 100, most // 10, most):
        chance = random.Random(3)
        tasks = "".join(
            f"t{n},Task {n},open,{chance.randrange(10)},0\n"
            for n in chance.sample(range(count), count)
        )
        blocked = chance.sample(range(count), count // 10)
        blocks = "".join(f"t{(n + chance.randrange(1, count)) % count},t{n}\n" for n in blocked)
        store = new_graph(
            scratch / f"tasks-{count}",
            (EXAMPLE / "schema.pg").read_text(),
            {
                "Task": "slug,title,status,priority,attempts\n" + tasks,
                "Blocks": "from,to\n" + blocks,
            },
        )
        os.sync()
        with serving(store) as port, closing(Client(port)) as client:
            seconds, answers = over_http(client, source, [{}] * min(2 * CALLS, most // 200))
        claimed = {rows[0][0] for rows in answers}
        if len(claimed) < len(answers) or claimed & {f"t{n}" for n in blocked}:
            sys.exit("a task was claimed twice, or while it was blocked")
        print(f"| {count:,} | {seconds[0] * 1e3:.0f} | {median_ms(seconds):.3f} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=["queries", "pops", "claim_next"])
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--seconds", type=int, default=5, help="of each rate's measurement")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as directory:
        scratch = Path(directory)
        parts: dict[str, Callable[[], None]] = {
            "queries": lambda: four_queries(scratch, options.rows),
            "pops": lambda: durable_pops(scratch, options.rows, options.seconds),
            "claim_next": lambda: claim_next(scratch, options.rows),
        }
        for name, part in parts.items():
            if options.only in (None, name):
                part()
                print(flush=True)


if __name__ == "__main__":
    main()
