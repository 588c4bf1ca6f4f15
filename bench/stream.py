"""Streaming ingest over HTTP, beside PostgreSQL's durable upserts of the same 200-byte rows.

Input is written to files first, so that neither side pays for making it. PostgreSQL runs on
loopback with its default durability, and is credited with the faster of two forms of a batch.
"""

import argparse
import http.client
import json
import os
import random
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from array import array
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests/e2e"))

from harness.postgres import postgres
from support.minio import BUCKET, Minio
from support.proxy import FaultProxy

SCHEMA = "node Event { slug: String @key\n status: String\n amount: I64\n body: String }"
TABLE = "create table event (slug text primary key, status text, amount bigint, body text);\n"
ON_CONFLICT = (
    " on conflict (slug) do update"
    " set status = excluded.status, amount = excluded.amount, body = excluded.body;\n"
)
INSERT = """query q($slug: String, $body: String) {
  insert Event { slug: $slug, status: "open", amount: 0, body: $body } }"""
READ = "query q($slug: String) { match { $e: Event { slug: $slug } } return { $e.amount } }"
BATCH_ROWS = 1000


@dataclass
class Write:
    key: int
    version: int
    body: str

    @property
    def slug(self) -> str:
        return f"event-{self.key:010}"

    def write_id(self, version: int) -> str:
        scattered = (self.key << 20 | version) * 0x9E3779B97F4A7C15F39CC0605CEDC835 % 2**128
        digits = f"{scattered:032x}"
        return f"{digits[:8]}-{digits[8:12]}-{digits[12:16]}-{digits[16:20]}-{digits[20:]}"

    def line(self) -> bytes:
        after = '"predecessor_token":null'
        if self.version:
            after = f'"predecessor_write_id":"{self.write_id(self.version - 1)}"'
        return (
            f'{{"type":"Event","data":{{"slug":"{self.slug}","status":"open",'
            f'"amount":{self.version},"body":"{self.body}"}},'
            f'"$stream":{{"write_id":"{self.write_id(self.version)}",{after}}}}}\n'
        ).encode()


def writes(count: int, updates: bool) -> Iterator[Write]:
    """With `updates`, every other write changes a random earlier row, but none twice in a batch."""
    chance = random.Random(1)
    text = " ".join(chance.randbytes(3).hex() for _ in range(200_000))
    versions = array("I")
    in_batch: set[int] = set()
    for number in range(count):
        if number % BATCH_ROWS == 0:
            in_batch.clear()
        key = len(versions)
        if updates and number % 2 and number > 2 * BATCH_ROWS:
            while (key := chance.randrange(len(versions))) in in_batch:
                pass
            versions[key] += 1
        else:
            versions.append(0)
        in_batch.add(key)
        start = chance.randrange(len(text) - 140)
        yield Write(key, versions[key], text[start : start + 140])


def values_statement(batch: list[Write]) -> str:
    rows = ",".join(f"('{w.slug}','open',{w.version},'{w.body}')" for w in batch)
    return f"insert into event values {rows}{ON_CONFLICT}"


def arrays_statement(batch: list[Write]) -> str:
    def column(cells: list[str], kind: str) -> str:
        return "'{" + ",".join(f'"{cell}"' for cell in cells) + f"}}'::{kind}[]"

    columns = [
        column([w.slug for w in batch], "text"),
        column(["open"] * len(batch), "text"),
        column([str(w.version) for w in batch], "bigint"),
        column([w.body for w in batch], "text"),
    ]
    return f"insert into event select * from unnest({','.join(columns)}){ON_CONFLICT}"


class Server:
    def __init__(self, process: subprocess.Popen[str]) -> None:
        assert process.stdout is not None
        self.pid = process.pid
        self.address = process.stdout.readline().strip().partition("=")[2]
        if not self.address:
            sys.exit("the server did not start")

    def connect(self) -> http.client.HTTPConnection:
        return http.client.HTTPConnection(self.address)

    def resident_mib(self) -> int:
        pages = int(Path(f"/proc/{self.pid}/statm").read_text().split()[1])
        return pages * os.sysconf("SC_PAGE_SIZE") >> 20

    def open_stream(self, header: str, value: str) -> http.client.HTTPConnection:
        connection = self.connect()
        connection.putrequest("POST", "/graphs/default/stream")
        connection.putheader("Content-Type", "application/x-ndjson")
        connection.putheader(header, value)
        connection.endheaders()
        return connection

    def stream(self, lines: Path) -> Iterator[int]:
        """Sends the file, and yields the number of durable lines as it grows."""
        connection = self.open_stream("Content-Length", str(lines.stat().st_size))
        with closing(connection), lines.open("rb") as body, connection.sock.dup() as upload:
            sender = threading.Thread(target=upload.sendfile, args=(body,), daemon=True)
            sender.start()
            response = connection.getresponse()
            durable, rest = 0, b""
            while piece := response.read1(1 << 20):
                whole, _, rest = (rest + piece).rpartition(b"\n")
                durable += whole.count(b'"status":"durable"')
                yield durable
            sender.join()


def call(connection: http.client.HTTPConnection, route: str, query: str, **params: str) -> None:
    body = json.dumps({"query": query, "params": params}).encode()
    connection.request(
        "POST", f"/graphs/default/{route}", body, {"Content-Type": "application/json"}
    )
    response = connection.getresponse()
    text = response.read()
    if response.status != 200:
        sys.exit(f"{route} failed: {text!r}")


def seconds_of(work: Callable[..., object], *arguments: object, **params: str) -> float:
    started = time.perf_counter()
    work(*arguments, **params)
    return time.perf_counter() - started


class Bench:
    def __init__(self, programs: Path, scratch: Path) -> None:
        self.programs = programs
        self.scratch = scratch
        (scratch / "schema.pg").write_text(SCHEMA)

    @contextmanager
    def server(self, store: str = "", env: dict[str, str] | None = None) -> Iterator[Server]:
        """Serves a new graph, by default on local disk."""
        with tempfile.TemporaryDirectory(dir=self.scratch) as home:
            store = store or f"{home}/graph.omni"
            env = {**(env or {}), "HOME": home}
            init = ["init", "--schema", str(self.scratch / "schema.pg"), store]
            subprocess.run(
                [self.programs / "omnigraph", *init], env=env, check=True, capture_output=True
            )
            serve = [
                "--store",
                store,
                "--bind",
                "127.0.0.1:0",
                "--unauthenticated",
                "--log-level",
                "warning",
            ]
            command = [str(self.programs / "omnigraph-server"), *serve]
            with subprocess.Popen(command, env=env, stdout=subprocess.PIPE, text=True) as process:
                try:
                    yield Server(process)
                finally:
                    process.kill()

    def lines(self, rows: int, updates: bool) -> Path:
        path = self.scratch / "lines.ndjson"
        with path.open("wb") as file:
            file.writelines(write.line() for write in writes(rows, updates))
        os.sync()
        return path

    def stream_rate(self, server: Server, rows: int, updates: bool) -> float:
        lines = self.lines(rows, updates)
        started = time.perf_counter()
        durable = max(server.stream(lines), default=0)
        if durable != rows:
            sys.exit(f"only {durable} of {rows} lines were durable")
        return rows / (time.perf_counter() - started)

    def postgres_rate(self, rows: int, updates: bool) -> float:
        script = self.scratch / "upserts.sql"
        rates = []
        for statement in (values_statement, arrays_statement):
            with script.open("w") as file:
                source = writes(rows, updates)
                while batch := list(islice(source, BATCH_ROWS)):
                    file.write(statement(batch))
            with postgres(self.scratch) as database:
                database.psql("-c", TABLE)
                os.sync()
                rates.append(rows / seconds_of(database.psql, "-f", script))
        return max(rates)

    def local(self, rows: int) -> None:
        print(f"| {rows:,} rows, local disk | rows a second | PostgreSQL | ratio |")
        print("|---|---|---|---|")
        for work, updates in (("new rows", False), ("half updates", True)):
            with self.server() as server:
                ours = self.stream_rate(server, rows, updates)
            theirs = self.postgres_rate(rows, updates)
            print(f"| {work} | {ours:,.0f} | {theirs:,.0f} | {ours / theirs:.2f} |")

    def s3(self, rows: int) -> None:
        with (
            closing(Minio(self.scratch / "minio")) as minio,
            closing(FaultProxy(minio.port)) as proxy,
        ):
            proxy.delay = 0.030
            with self.server(f"s3://{BUCKET}/stream", proxy.env) as server:
                rate = self.stream_rate(server, rows, updates=False)
        print(f"{rows:,} new rows on MinIO with 30 ms added to each request: {rate:,.0f} a second")

    def idle(self, repeats: int) -> None:
        with self.server() as server, closing(server.connect()) as connection:
            stream = server.open_stream("Transfer-Encoding", "chunked")
            responses: list[http.client.HTTPResponse] = []

            def exchange(line: bytes) -> None:
                stream.send(b"%x\r\n%s\r\n" % (len(line), line))
                if not responses:
                    responses.append(stream.getresponse())
                if json.loads(responses[0].readline())["status"] != "durable":
                    sys.exit("a line was not durable")

            lines, mutations = [], []
            for write in writes(repeats, updates=False):
                lines.append(seconds_of(exchange, write.line()))
                params = {"slug": f"m{write.key}", "body": write.body}
                mutations.append(seconds_of(call, connection, "mutate", INSERT, **params))
            stream.close()
        line, mutation = (1000 * statistics.median(times) for times in (lines, mutations))
        print(f"one line {line:.2f} ms, one mutation {mutation:.2f} ms: {line / mutation:.2f}x")

    def long(self, rows: int) -> None:
        lines = self.lines(rows, updates=True)
        print("| rows so far | rows a second | server MiB | median read, ms |\n|---|---|---|---|")
        cache = {key: value for key, value in os.environ.items() if key == "OMNIGRAPH_CACHE_BYTES"}
        with self.server(env=cache) as server:
            reads: list[float] = []
            stop = threading.Event()
            reported = 0

            def read() -> None:
                with closing(server.connect()) as connection:
                    while not stop.wait(0.01):
                        slug = Write(random.randrange(max(reported // 2, 1)), 0, "").slug
                        reads.append(seconds_of(call, connection, "query", READ, slug=slug))

            readers = [threading.Thread(target=read, daemon=True) for _ in range(2)]
            for reader in readers:
                reader.start()
            since = time.perf_counter()
            for durable in server.stream(lines):
                if durable * 10 // rows > reported * 10 // rows:
                    rate = (durable - reported) / (time.perf_counter() - since)
                    read_ms = 1000 * statistics.median(reads or [float("nan")])
                    print(
                        f"| {durable:,} | {rate:,.0f} | {server.resident_mib()} | {read_ms:.1f} |"
                    )
                    reported, since = durable, time.perf_counter()
                    reads.clear()
            stop.set()
            for reader in readers:
                reader.join()
        if reported != rows:
            sys.exit(f"fewer than {rows} lines were durable")


def main() -> None:
    parts = {
        "local": (Bench.local, 1_000_000),
        "s3": (Bench.s3, 500_000),
        "idle": (Bench.idle, 500),
        "long": (Bench.long, 10_000_000),
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=parts, action="append")
    parser.add_argument("--rows", type=int, help="instead of each part's own size")
    arguments = parser.parse_args()
    programs = Path(os.environ.get("OMNIGRAPH_BIN_DIR", "build/bin")).resolve()
    for name in arguments.only or parts:
        part, rows = parts[name]
        with tempfile.TemporaryDirectory() as scratch:
            part(Bench(programs, Path(scratch)), arguments.rows or rows)
        print()


if __name__ == "__main__":
    main()
