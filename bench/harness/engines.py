"""Omnigraph and its embedded peers behind one interface. Each runs in processes of its own."""

import importlib
import json
import multiprocessing
import os
import re
import shutil
import subprocess
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

from harness.workload import Parameters, Query, Rows, Table

T = TypeVar("T")

PROGRAMS = Path(os.environ.get("OMNIGRAPH_BIN_DIR", "build/bin")).resolve()
PEER_MODULES = {"ladybug": "real_ladybug", "kuzu": "kuzu"}
PEER_CALL_TIMEOUT_MS = 20_000


@dataclass
class Load:
    seconds: float
    memory_bytes: int
    disk_bytes: int


@dataclass
class Timing:
    """For each call of a query: its least time over the rounds, and its rows."""

    seconds: list[float]
    rows: list[Rows]

    @property
    def mean(self) -> float:
        return sum(self.seconds) / len(self.seconds)


def best_of(rounds: Sequence[Timing]) -> Timing:
    least = [min(times) for times in zip(*(one.seconds for one in rounds), strict=True)]
    return Timing(least, rounds[-1].rows)


def disk_bytes(directory: Path) -> int:
    return sum(path.stat().st_blocks * 512 for path in directory.rglob("*") if path.is_file())


def peak_memory_bytes(process: int | str) -> int:
    # Unlike getrusage, this does not count the process that started it.
    status = Path(f"/proc/{process}/status").read_text()
    return int(status.split("VmHWM:")[1].split()[0]) * 1024


def fresh_directory(directory: Path) -> None:
    shutil.rmtree(directory, ignore_errors=True)
    directory.mkdir(parents=True)


class Omnigraph:
    name = "omnigraph"

    def __init__(self, directory: Path) -> None:
        self.directory = directory
        self.driver: subprocess.Popen[str] | None = None

    def command(self, *arguments: str | Path) -> int:
        """Runs the CLI and returns its peak memory, as last seen while it ran."""
        process = subprocess.Popen([PROGRAMS / "omnigraph", *arguments], stdout=subprocess.DEVNULL)
        peak = 0
        while process.poll() is None:
            try:
                peak = peak_memory_bytes(process.pid)
            except (OSError, IndexError):
                continue
            time.sleep(0.005)
        if process.returncode:
            raise RuntimeError(f"omnigraph {arguments[0]} exited with {process.returncode}")
        return peak

    def load(self, tables: Sequence[Table], data: Path) -> Load:
        fresh_directory(self.directory)
        schema = self.directory.with_suffix(".pg")
        schema.write_text("".join(table.schema() for table in tables))
        start = time.perf_counter()
        peak = self.command("init", "--schema", schema, self.directory)
        for table in tables:
            source = ["--data", str(data / f"{table.name}.csv"), "--type", table.name]
            peak = max(peak, self.command("load", *source, "--mode", "append", self.directory))
        return Load(time.perf_counter() - start, peak, disk_bytes(self.directory))

    def run(self, source: str, calls: Sequence[Parameters], explain: bool = False) -> Timing:
        if self.driver is None:
            command = [PROGRAMS / "omnigraph-query-driver", self.directory]
            self.driver = subprocess.Popen(
                command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
            )
        assert self.driver.stdin and self.driver.stdout
        request = {"source": source, "calls": calls, "explain": explain}
        print(json.dumps(request), file=self.driver.stdin, flush=True)
        reply = json.loads(self.driver.stdout.readline())
        if "error" in reply:
            raise RuntimeError(reply["error"])
        rows = [[list(row.values()) for row in rows] for rows in reply["rows"]]
        return Timing(reply["seconds"], rows)

    def time(self, query: Query, rounds: int) -> Timing:
        return best_of([self.run(query.gq, query.calls) for _ in range(1 + rounds)][1:])

    def memory_bytes(self) -> int:
        return peak_memory_bytes(self.driver.pid) if self.driver else 0

    def close(self) -> None:
        if self.driver:
            self.driver.communicate()
            self.driver = None


@cache
def peer_connection(name: str, directory: Path) -> Any:
    module = importlib.import_module(PEER_MODULES[name])
    return module.Connection(module.Database(str(directory / "graph")))


def peer_load(name: str, directory: Path, tables: Sequence[Table], data: Path) -> Load:
    start = time.perf_counter()
    connection = peer_connection(name, directory)
    for table in tables:
        connection.execute(table.cypher_schema())
        connection.execute(f"COPY {table.name} FROM '{data / table.name}.csv' (header=true)")
    connection.execute("CHECKPOINT")
    return Load(time.perf_counter() - start, peak_memory_bytes("self"), disk_bytes(directory))


def with_literals(text: str, parameters: Parameters) -> str:
    """The peers use their key index for a literal, but scan the table for a parameter."""
    return re.sub(r"\$(\w+)", lambda found: json.dumps(parameters[found[1]]), text)


def peer_round(
    connection: Any, text: str, calls: Sequence[Parameters], most: float
) -> Timing | None:
    """None if it takes over `most` seconds. Preparing it and reading its rows are not timed."""
    timing = Timing([], [])
    native = connection._connection
    for parameters in calls:
        statement = native.prepare(with_literals(text, parameters), {})
        if not statement.is_success():
            raise RuntimeError(statement.get_error_message())
        left_ms = min(PEER_CALL_TIMEOUT_MS, (most - sum(timing.seconds)) * 1000)
        connection.set_query_timeout(max(1, int(left_ms)))
        start = time.perf_counter()
        try:
            result = native.execute(statement, {})
        except RuntimeError as error:
            if "Interrupted" in str(error) or "Buffer manager" in str(error):
                return None
            raise
        timing.seconds.append(time.perf_counter() - start)
        if not result.isSuccess() or sum(timing.seconds) > most:
            return None
        timing.rows.append([result.getNext() for _ in range(result.getNumTuples())])
    return timing


def peer_time(name: str, directory: Path, query: Query, rounds: int) -> Timing | None:
    connection = peer_connection(name, directory)
    best: Timing | None = None
    for text in query.cypher:
        # The first round also warms the cache, so it may take longer than the best so far.
        most = 3 * sum(best.seconds) + 0.5 if best else float("inf")
        timings: list[Timing] = []
        while len(timings) <= rounds and (one := peer_round(connection, text, query.calls, most)):
            timings.append(one)
        if timings and (best is None or best_of(timings).mean < best.mean):
            best = best_of(timings)
    return best


class Peer:
    """LadybugDB or Kuzu, with its default settings."""

    def __init__(self, name: str, directory: Path) -> None:
        self.name = name
        self.directory = directory
        self.process: ProcessPoolExecutor | None = None

    def call(self, function: Callable[..., T], *arguments: object) -> T:
        if self.process is None:
            self.process = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))
        return self.process.submit(function, self.name, self.directory, *arguments).result()

    def load(self, tables: Sequence[Table], data: Path) -> Load:
        fresh_directory(self.directory)
        load = self.call(peer_load, tables, data)
        self.close()
        return load

    def time(self, query: Query, rounds: int) -> Timing | None:
        """In its best phrasing; None if none finishes."""
        return self.call(peer_time, query, rounds)

    def close(self) -> None:
        if self.process:
            self.process.shutdown()
            self.process = None
