"""One graph, driven through the command line."""

import json
import uuid
from pathlib import Path

from support.programs import program, run, run_json


def node(type_name, **data):
    return {"type": type_name, "data": data}


def edge(type_name, source, target, **data):
    return {"edge": type_name, "from": source, "to": target, "data": data}


class Graph:
    """Every call is a new process. Extra positional arguments go to the command line, and the
    keyword arguments of `run` (status, stdin, env, timeout) pass through."""

    def __init__(self, store, scratch, env=None):
        self.store = str(store)
        self.scratch = Path(scratch)
        self.env = dict(env or {})
        self.address = ["--store", self.store]

    def file(self, text, suffix=""):
        """Writes a scratch file and returns its path."""
        path = self.scratch / f"{uuid.uuid4().hex}{suffix}"
        path.write_text(text, encoding="utf-8")
        return str(path)

    def command(self, *arguments):
        """The command line, for a test that starts the process itself (with self.env)."""
        return [program(), *map(str, arguments), *self.address]

    def run(self, *arguments, env=None, **options):
        """Returns the finished process."""
        return run(*arguments, *self.address, env={**self.env, **(env or {})}, **options)

    def json(self, *arguments, **options):
        """Returns the result, or the error body."""
        return json.loads(self.run(*arguments, "--json", **options).stdout)

    def init(self, schema):
        return run_json("init", "--schema", self.file(schema, ".pg"), self.store, env=self.env)

    def load(self, rows, *arguments, mode="merge", **options):
        """`rows` is JSONL text, or lines as dictionaries."""
        text = rows if isinstance(rows, str) else "".join(json.dumps(row) + "\n" for row in rows)
        data = self.file(text, ".jsonl")
        return self.json("load", "--data", data, "--mode", mode, *arguments, **options)

    def query(self, source, *arguments, params=None, **options):
        return self.json("query", "-e", source, *_params(params), *arguments, **options)

    def rows(self, source, *arguments, **options):
        return self.query(source, *arguments, **options)["rows"]

    def mutate(self, source, *arguments, params=None, **options):
        return self.json("mutate", "-e", source, *_params(params), *arguments, **options)

    def snapshot(self, *arguments):
        return self.json("snapshot", *arguments)

    def head(self, branch="main"):
        return self.snapshot("--branch", branch)["graph_commit_id"]

    def export(self, *arguments):
        """The exported lines, as dictionaries in a fixed order."""
        text = self.run("export", *arguments).stdout
        lines = [json.loads(line) for line in text.split("\n") if line]
        return sorted(lines, key=lambda line: json.dumps(line, sort_keys=True))


def _params(params):
    return [] if params is None else ["--params", json.dumps(params)]
