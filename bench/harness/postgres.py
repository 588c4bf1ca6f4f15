"""A PostgreSQL of one's own on loopback, as the peer of a benchmark."""

import os
import shutil
import socket
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path


@dataclass
class Postgres:
    programs: Path
    port: str

    def client(self, program: str, *arguments: str | Path) -> str:
        address = ["-h", "127.0.0.1", "-p", self.port, "-U", "bench"]
        command: list[str | Path] = [self.programs / program, *address, *arguments, "postgres"]
        return subprocess.check_output(command, text=True)

    def psql(self, *arguments: str | Path) -> str:
        return self.client("psql", "-XqAt", "-v", "ON_ERROR_STOP=1", *arguments)


@contextmanager
def postgres(scratch: Path) -> Iterator[Postgres]:
    """Starts a new cluster with the default durability."""
    found = sorted(Path("/usr/lib/postgresql").glob("*/bin"))
    if not found:
        sys.exit("this benchmark needs PostgreSQL: apt-get install postgresql")
    home = scratch / "postgres"
    home.mkdir()
    user = "nobody" if os.geteuid() == 0 else None  # PostgreSQL refuses to run as root
    if user:
        scratch.chmod(0o711)
        shutil.chown(home, user)
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = str(probe.getsockname()[1])

    def run(program: str, *arguments: str | Path, user: str | None = user) -> str:
        command = [found[-1] / program, *arguments]
        return subprocess.check_output(command, user=user, cwd=home, text=True)

    run("initdb", "-D", "data", "-U", "bench", "-A", "trust", "--locale=C", "--no-sync")
    settings = f"-h 127.0.0.1 -p {port} -k '' -c shared_buffers=1GB -c max_wal_size=8GB"
    run("pg_ctl", "start", "-D", "data", "-l", "log", "-o", settings)
    try:
        yield Postgres(found[-1], port)
    finally:
        run("pg_ctl", "stop", "-D", "data", "-m", "immediate")
        shutil.rmtree(home)
