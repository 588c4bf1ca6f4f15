"""Guarded claims and key look-ups over HTTP, beside PostgreSQL under pgbench.

Both sides run on loopback with their default durability, and share the cores with their client.
The server checks a token and a policy, and logs every request. Needs Debian's wrk and postgresql.
"""

import argparse
import json
import os
import re
import resource
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

import jwt
from cryptography.hazmat.primitives.asymmetric import rsa
from jwt.algorithms import RSAAlgorithm

from harness.postgres import postgres

CLIENTS = 64
LOCAL_WORK = ("look_up", "claim")
LOCAL_ROUNDS = 3
SCHEMA = "node Task { slug: String @key\n owner: String?\n epoch: I64 }"
POLICY = """version: 1
groups: { agents: [default] }
rules: [{ id: work, allow: { actors: { group: agents }, actions: [read, change] } }]"""
STORED_CLAIM = """query claim($slug: String, $seen: I64) {
  update Task set { owner: actor(), epoch: $seen + 1 } where slug = $slug if epoch = $seen }"""
STORED_ONLY_POLICY = """version: 1
groups: { agents: [default] }
rules:
  - { id: named, allow: { actors: { group: agents }, actions: [invoke_query], queries: [claim] } }
  - id: signed-in
    allow: { actors: { issuer_group: agents }, actions: [invoke_query], queries: [claim] }"""
PGBENCH = {
    "claim": """\\set i :n * {clients} + :client_id
\\set n :n + 1
\\set slug :i % {rows}
\\set seen :i / {rows}
update task set owner = 'default', epoch = :seen + 1 where slug = :slug and epoch = :seen""",
    "look_up": "\\set slug random(0, {rows} - 1)\nselect owner, epoch from task where slug = :slug",
}


def processor_ticks() -> list[int]:
    """Time by kind since boot. The last is what a virtual machine's host has withheld."""
    return [int(ticks) for ticks in Path("/proc/stat").read_text().split()[1:9]]


def signed_token(trust_file: Path) -> str:
    """A token of the size that Keycloak gives, and the file with which a server trusts it."""
    key = rsa.generate_private_key(65537, 2048)
    names = {"iss": "https://login.example.com", "aud": "graph", "sub": "worker"}
    trust = {"version": 1, "issuer": names["iss"], "audience": names["aud"]}
    jwk = RSAAlgorithm.to_jwk(key.public_key(), as_dict=True)
    trust_file.write_text(json.dumps({**trust, "groups_claim": "groups", "keys": [jwk]}))
    groups = ["agents", *(f"another-group-{number}" for number in range(20))]
    return jwt.encode({**names, "groups": groups, "exp": time.time() + 86400}, key, "RS256")


@dataclass
class Outcome:
    requests: int
    microseconds: int
    refused: int
    socket_errors: int
    median_microseconds: int
    p99_microseconds: int

    @classmethod
    def of(cls, wrk: subprocess.Popen[str]) -> "Outcome":
        return cls(*map(int, wrk.communicate()[0].splitlines()[-1].split()))

    @property
    def rate(self) -> float:
        if self.refused or self.socket_errors:
            sys.exit(f"not every request succeeded: {self}")
        return self.requests / self.microseconds * 1e6


@dataclass
class Bench:
    scratch: Path
    programs: Path
    rows: int
    seconds: int
    processes: dict[str, subprocess.Popen[str]] = field(default_factory=dict)  # by URL

    def create(self, store: str, env: dict[str, str]) -> None:
        schema = self.scratch / "schema.pg"
        schema.write_text(SCHEMA)
        rows = ({"type": "Task", "data": {"slug": str(n), "epoch": 0}} for n in range(self.rows))
        for arguments, text in [
            (["init", "--schema", str(schema)], ""),
            (["load", "--mode", "append", "--data", "-"], "\n".join(map(json.dumps, rows))),
        ]:
            command = [str(self.programs / "omnigraph"), *arguments, store]
            subprocess.check_output(command, input=text, text=True, env=env)

    @contextmanager
    def server(
        self, store: str, env: dict[str, str], *more: str, rules: str = POLICY
    ) -> Iterator[str]:
        policy = self.scratch / "policy.yaml"
        policy.write_text(rules)
        flags = ["--store", store, "--policy", str(policy), "--bind", "127.0.0.1:0", *more]
        with subprocess.Popen(
            [str(self.programs / "omnigraph-server"), *flags],
            env={**env, "OMNIGRAPH_SERVER_BEARER_TOKEN": "bench"},
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            text=True,
        ) as process:
            try:
                assert process.stdout is not None
                address = process.stdout.readline().strip().partition("=")[2]
                self.processes[f"http://{address}"] = process
                yield f"http://{address}" if address else sys.exit("the server did not start")
            finally:
                process.kill()

    def wrk(
        self, url: str, work: str, clients: int, rows: range, seconds: int, token: str = "bench"
    ) -> subprocess.Popen[str]:
        load = ["-t1", f"-c{clients}", f"-d{seconds}s", "--timeout", "60s"]
        script = ["-s", str(Path(__file__).with_suffix(".lua"))]
        command = ["wrk", *load, *script, url, "--", work, str(rows.start), str(len(rows))]
        return subprocess.Popen(
            command, stdout=subprocess.PIPE, text=True, env={**os.environ, "BENCH_TOKEN": token}
        )

    def postgres_rates(self) -> dict[str, float]:
        rates = {}
        with postgres(self.scratch) as database:
            database.psql(
                *("-c", "create table task (slug text primary key, owner text, epoch bigint)"),
                *("-c", f"insert into task select generate_series(0, {self.rows - 1}), null, 0"),
                *("-c", "vacuum analyze", "-c", "checkpoint"),
            )
            os.sync()
            for work in LOCAL_WORK:
                script = self.scratch / "script.sql"
                script.write_text(PGBENCH[work].format(clients=CLIENTS, rows=self.rows) + ";\n")
                load = ["-c", str(CLIENTS), "-j", "2", "-T", str(self.seconds), "-M", "prepared"]
                report = database.client("pgbench", "-n", *load, "-D", "n=0", "-f", script)
                rates[work] = float(re.findall(r"tps = ([\d.]+)", report)[0])
            if database.psql("-c", "select sum(epoch) > 0 from task").strip() != "t":
                sys.exit("PostgreSQL's claims changed no row")
        return rates

    def our_rates(self) -> dict[str, float]:
        with tempfile.TemporaryDirectory(dir=self.scratch) as directory:
            store = f"{directory}/local.omni"
            self.create(store, {})
            os.sync()
            with self.server(store, {}) as url:
                rows = range(self.rows)
                return {
                    work: Outcome.of(self.wrk(url, work, CLIENTS, rows, self.seconds)).rate
                    for work in LOCAL_WORK
                }

    def local(self) -> None:
        """The sides take turns, since a shared machine's speed drifts."""
        before = processor_ticks()
        rounds = [(self.postgres_rates(), self.our_rates()) for _ in range(LOCAL_ROUNDS)]
        ticks = [now - then for now, then in zip(processor_ticks(), before, strict=True)]
        print(f"| {CLIENTS} clients, local disk | a second | PostgreSQL | ratio | by round |")
        print("|---|---|---|---|---|")
        for work in LOCAL_WORK:
            theirs, ours = (statistics.median(one[side][work] for one in rounds) for side in (0, 1))
            ratios = ", ".join(f"{our[work] / their[work]:.2f}" for their, our in rounds)
            print(f"| {work} | {ours:,.0f} | {theirs:,.0f} | {ours / theirs:.2f} | {ratios} |")
        print(f"The host took {ticks[-1] / sum(ticks):.0%} of this machine's time.")

    def claim_rate(self, work: str, token: str, rules: str, *flags: str) -> float:
        with tempfile.TemporaryDirectory(dir=self.scratch) as directory:
            store = f"{directory}/local.omni"
            self.create(store, {})
            os.sync()
            with self.server(store, {}, *flags, rules=rules) as url:
                client = self.wrk(url, work, CLIENTS, range(self.rows), self.seconds, token)
                return Outcome.of(client).rate

    def sign_in(self) -> None:
        trust, queries = self.scratch / "trust.json", self.scratch / "claim.gq"
        token = signed_token(trust)
        queries.write_text(STORED_CLAIM)
        flags = ("--oidc-identity-trust", str(trust), "--queries", str(queries))
        cases = {
            "a static token, any query": ("claim", "bench", POLICY),
            "a static token, stored queries only": ("stored_claim", "bench", STORED_ONLY_POLICY),
            "a JWT, stored queries only": ("stored_claim", token, STORED_ONLY_POLICY),
        }
        names, rounds = list(cases), []
        # Each case takes each place in the order twice, since the machine's speed drifts.
        for first in [*range(len(names))] * 2:
            order = names[first:] + names[:first]
            found = {name: self.claim_rate(*cases[name], *flags) for name in order}
            rounds.append([found[name] for name in names])
        print(f"| {CLIENTS} clients claim with | a second | of the first | by round |")
        print("|---|---|---|---|")
        medians = [statistics.median(rates) for rates in zip(*rounds, strict=True)]
        for place, (name, rate) in enumerate(zip(cases, medians, strict=True)):
            ratios = ", ".join(f"{one[place] / one[0]:.2f}" for one in rounds)
            print(f"| {name} | {rate:,.0f} | {rate / medians[0]:.2f} | {ratios} |")
        print(f"The JWT has {len(token):,} bytes.")

    def soak(self, seconds: int) -> None:
        store = str(self.scratch / "soak.omni")
        self.create(store, {})
        print("| 1,000 connections, seconds | resident MiB |\n|---|---|")
        with self.server(store, {}) as url:
            client = self.wrk(url, "mixed", 1000, range(self.rows), seconds)
            for step in range(1, 11):
                time.sleep(seconds / 10)
                metrics = build_opener(ProxyHandler({})).open(f"{url}/metrics").read().decode()
                resident = re.findall(r"^process_resident_memory_bytes (\d+)", metrics, re.M)[0]
                print(f"| {step * seconds / 10:.0f} | {int(resident) >> 20} |", flush=True)
            outcome = Outcome.of(client)
        overloaded = sum(map(int, re.findall(r'status="429"} (\d+)', metrics)))
        print(
            f"\n{outcome.requests:,} requests, {outcome.refused:,} refused ({overloaded:,} with "
            f"429), {outcome.socket_errors} socket errors"
        )


def prepare_for_wrk() -> Path:
    """Allows many connections, and returns the directory of our programs."""
    if shutil.which("wrk") is None:
        sys.exit("this benchmark needs wrk: apt-get install wrk")
    most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    return Path(os.environ.get("OMNIGRAPH_BIN_DIR", "build/bin")).resolve()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=["local", "sign-in", "soak"])
    parser.add_argument("--rows", type=int, default=200_000)
    parser.add_argument("--seconds", type=int, default=10, help="of each rate's measurement")
    parser.add_argument("--soak-seconds", type=int, default=600)
    options = parser.parse_args()
    programs = prepare_for_wrk()
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(Path(scratch), programs, options.rows, options.seconds)
        parts: dict[str, Callable[[], None]] = {
            "local": bench.local,
            "sign-in": bench.sign_in,
            "soak": lambda: bench.soak(options.soak_seconds),
        }
        for name, part in parts.items():
            if options.only in (None, name):
                part()
                print(flush=True)


if __name__ == "__main__":
    main()
