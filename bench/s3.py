"""Requests, round trips and time on S3: MinIO on loopback, behind a proxy that adds a delay.

A bare PUT and GET through the same proxy show the least that any request can take.
"""

import argparse
import http.client
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests/e2e"))

from support.minio import BUCKET, Minio, sign
from support.proxy import FaultProxy, round_trips

STORE = f"s3://{BUCKET}/bench"
SCHEMA = "node Task { slug: String @key\n status: String\n owner: String?\n priority: I32 }"
INSERT = 'query q($slug: String) { insert Task { slug: $slug, status: "open", priority: 0 } }'
READ = "query q($slug: String) { match { $t: Task { slug: $slug } } return { $t.status } }"
CLAIM = """query q($slug: String) {
  update Task set { status: "claimed", owner: "me" } where slug = $slug if status = "open"
}"""


@dataclass
class Sample:
    seconds: float
    requests: int
    round_trips: int
    bytes_read: int


class Bench:
    def __init__(self, programs: Path, scratch: Path, proxy: FaultProxy) -> None:
        self.programs = programs
        self.scratch = scratch
        self.proxy = proxy
        self.env = {**proxy.env, "HOME": str(scratch), "OMNIGRAPH_DISK_CACHE_MB": "0"}
        self.samples: dict[str, list[Sample]] = {}

    def cli(self, *arguments: str) -> None:
        command = [str(self.programs / "omnigraph"), *arguments, "--store", STORE, "--json"]
        done = subprocess.run(command, env=self.env, capture_output=True, text=True)
        if done.returncode != 0:
            sys.exit(f"{arguments[0]} failed: {done.stdout}{done.stderr}")

    @contextmanager
    def server(self) -> Iterator[Callable[..., None]]:
        """Gives call(method, route, **body) on one kept-alive connection."""
        program = str(self.programs / "omnigraph-server")
        command = [
            program,
            "--store",
            STORE,
            "--bind",
            "127.0.0.1:0",
            "--unauthenticated",
            "--log-level",
            "warning",
        ]
        with subprocess.Popen(command, env=self.env, stdout=subprocess.PIPE, text=True) as process:
            try:
                assert process.stdout is not None
                address = process.stdout.readline().strip().partition("=")[2]
                if not address:
                    sys.exit("the server did not start")
                connection = http.client.HTTPConnection(address)

                def call(method: str, route: str, **body: object) -> None:
                    text = json.dumps(body).encode() if body else None
                    headers = {"content-type": "application/json"}
                    connection.request(method, f"/graphs/default{route}", text, headers)
                    expect_success(connection)

                yield call
            finally:
                process.terminate()

    @contextmanager
    def measure(self, work: str) -> Iterator[None]:
        """Counts every request that starts meanwhile, those of background work included."""
        self.proxy.take_log()
        started = time.perf_counter()
        yield
        seconds = time.perf_counter() - started
        log = self.proxy.take_log()
        sample = Sample(seconds, len(log), round_trips(log), sum(each.reply_bytes for each in log))
        self.samples.setdefault(work, []).append(sample)

    def prepare(self, rows: int, commits: int) -> None:
        schema, data = self.scratch / "schema.pg", self.scratch / "rows.jsonl"
        schema.write_text(SCHEMA)
        with data.open("w") as lines:
            for row in range(rows):
                task = {"slug": f"t{row}", "status": "open", "priority": row % 10}
                lines.write(json.dumps({"type": "Task", "data": task}) + "\n")
        self.cli("init", "--schema", str(schema))
        self.cli("load", "--data", str(data), "--mode", "append")
        with self.server() as call:
            for commit in range(commits):
                call("POST", "/mutate", query=INSERT, params={"slug": f"history{commit}"})

    def bare_requests(self, repeats: int) -> None:
        with closing(http.client.HTTPConnection(self.proxy.host)) as connection:
            for repeat in range(repeats):
                target = f"/{BUCKET}/bare/{repeat}"
                for method, body in [("PUT", b"x" * 200), ("GET", None)]:
                    headers = sign(method, target, {"host": self.proxy.host})
                    with self.measure(f"bare {method}"):
                        connection.request(method, target, body, headers)
                        expect_success(connection)

    def cold_claims(self, rows: int, repeats: int) -> None:
        for row in range(0, rows, max(1, rows // repeats)):
            with self.measure("cold CLI claim"):
                self.cli("mutate", "-e", CLAIM, "--params", json.dumps({"slug": f"t{row}"}))

    def warm_work(self, repeats: int) -> None:
        with self.server() as call:

            def commit(slug: str, branch: str = "main") -> None:
                call("POST", "/mutate", query=INSERT, params={"slug": slug}, branch=branch)

            for repeat in range(repeats):
                commit(f"warming{repeat}")
            for repeat in range(repeats * 5):
                with self.measure("warm small commit"):
                    commit(f"warm{repeat}")
            call("POST", "/query", query=READ, params={"slug": "t0"})
            for _ in range(repeats):
                with self.measure("warm read"):
                    call("POST", "/query", query=READ, params={"slug": "t0"})
            for branch in (f"b{repeat}" for repeat in range(repeats)):
                with self.measure("warm branch create"):
                    call("POST", "/branches", name=branch)
                commit(branch, branch)
                with self.measure("warm fast-forward"):
                    call("POST", "/branches/merge", source=branch, target="main")
                with self.measure("warm branch delete"):
                    call("DELETE", f"/branches/{branch}")

    def report(self) -> None:
        print("Median / most.\n")
        print("| work | requests | round trips | KB read | ms | a second |")
        print("|---|---|---|---|---|---|")
        for work, samples in self.samples.items():
            columns: list[list[float]] = [
                [sample.requests for sample in samples],
                [sample.round_trips for sample in samples],
                [sample.bytes_read / 1000 for sample in samples],
                [sample.seconds * 1000 for sample in samples],
            ]
            cells = [f"{statistics.median(column):.0f} / {max(column):.0f}" for column in columns]
            rate = len(samples) / sum(sample.seconds for sample in samples)
            print(f"| {work} | {' | '.join(cells)} | {rate:.1f} |")


def expect_success(connection: http.client.HTTPConnection) -> None:
    reply = connection.getresponse()
    body = reply.read()
    if reply.status // 100 != 2:
        sys.exit(f"a request failed with {reply.status}: {body.decode()}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--commits", type=int, default=10_000)
    parser.add_argument("--repeats", type=int, default=20)
    parser.add_argument("--delay-ms", type=float, default=30)
    options = parser.parse_args()
    programs = Path(os.environ.get("OMNIGRAPH_BIN_DIR", "build/bin")).resolve()
    with (
        tempfile.TemporaryDirectory() as scratch,
        closing(Minio(Path(scratch) / "minio")) as minio,
        closing(FaultProxy(minio.port)) as proxy,
    ):
        bench = Bench(programs, Path(scratch), proxy)
        bench.prepare(options.rows, options.commits)
        proxy.delay = options.delay_ms / 1000
        bench.bare_requests(options.repeats)
        bench.cold_claims(options.rows, options.repeats)
        bench.warm_work(options.repeats)
    print(f"{options.rows:,} rows, {options.commits:,} commits, {options.delay_ms:g} ms added.")
    bench.report()


if __name__ == "__main__":
    main()
