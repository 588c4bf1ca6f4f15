"""A large result leaves every front in bounded memory, and one that is cut never looks whole."""

import csv
import http.client
import io
import json
import subprocess
import threading
from contextlib import closing
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from support import node
from support.mcp_client import tool_call
from support.programs import IS_SANITIZED, run, scale
from support.server import wait_until

MIB = 1 << 20
SCHEMA = "node T { k: String @key  n: I64  text: String  x: F32? }"
SIDE = 100
TEXT = 'a "quoted",\\ {text}] ' * 30
# About 7 MB, in three batches.
PAIRS = """query q() { match { $a: T $b: T }
  return { $a.n as a, $b.n as b, $b.text as error, $b.x as x } order { a, b } }"""
ROWS = [
    {"a": a, "b": b, "error": TEXT, "x": 0.1 if b % 2 else None}
    for a in range(SIDE)
    for b in range(SIDE)
]
SMALL = PAIRS.replace("} }", "} limit 3 }")


def failing_at(a):
    """Divides by zero in the first row that has this `a`."""
    return PAIRS.replace("$b.x as x", f"1 / ($a.n - {a}) as x")


@pytest.fixture
def graph(new_graph):
    rows = [node("T", k=f"t{n}", n=n, text=TEXT, x=0.1 if n % 2 else None) for n in range(SIDE)]
    return new_graph(SCHEMA, rows)


def post(server, source, **headers):
    connection = server.connect()
    connection.request("POST", server.path("query"), json.dumps({"query": source}), headers)
    return closing(connection), connection.getresponse()


def test_every_format_has_every_row_directly_and_through_a_server(graph, serve):
    remote = serve(graph).through(graph)
    printed = {}
    for form in ("jsonl", "csv", "kv", "table"):
        direct, served = (
            each.run("query", "-e", PAIRS, "--format", form).stdout for each in (graph, remote)
        )
        is_same = direct == served
        assert is_same, form
        printed[form] = direct

    result = graph.query(PAIRS)
    assert (result["row_count"], result["rows"]) == (len(ROWS), ROWS)
    assert remote.query(PAIRS) == result
    metadata, *rows = map(json.loads, printed["jsonl"].splitlines())
    assert {**metadata, "rows": rows} == {"kind": "metadata", **result}
    as_text = [{key: "" if v is None else str(v) for key, v in row.items()} for row in ROWS]
    assert list(csv.DictReader(io.StringIO(printed["csv"]))) == as_text
    assert printed["kv"].endswith(f"\nrow 10000\na: 99\nb: 99\nerror: {TEXT}\nx: 0.1\n")
    title, header, rule, *lines = printed["table"].splitlines()
    assert (title, header.split()[:3]) == ("10000 rows from branch main via q", ["a", "|", "b"])
    assert [[int(cell) for cell in line.split("|")[:2]] for line in lines] == [
        [row["a"], row["b"]] for row in ROWS
    ]


def test_only_a_large_reply_is_chunked(graph, serve):
    server = serve(graph)
    small = server.request("POST", "query", {"query": SMALL})
    assert small.headers["Content-Length"] == str(len(small.text))
    assert list(small.json)[:6] == [
        "query_name",
        "target",
        "row_count",
        "columns",
        "rows",
        "graph_commit_id",
    ]
    large = server.request("POST", "query", {"query": PAIRS})
    assert large.headers["Transfer-Encoding"] == "chunked"
    assert large.headers["Content-Type"] == small.headers["Content-Type"]
    assert large.json == {**small.json, "row_count": len(ROWS), "rows": ROWS}
    assert "graph_commit_id" not in server.post("read", {"query": PAIRS})


def test_an_early_failure_is_an_ordinary_error(graph, serve):
    server = serve(graph)
    for each in (graph, server.through(graph)):
        assert each.query(failing_at(50), status=1)["diagnostic"]["code"] == "E2"
    assert server.post("query", {"query": failing_at(50)}, status=400)["reason"] == "invalid_input"


def test_a_late_failure_cannot_be_taken_for_a_result(graph, serve):
    server = serve(graph)
    for each in (graph, server.through(graph)):
        done = each.run("query", "-e", failing_at(99), "--json", status=1)
        assert json.loads(done.stderr)["diagnostic"]["code"] == "E2"
        assert len(done.stdout) > MIB
        with pytest.raises(json.JSONDecodeError):
            json.loads(done.stdout)

    connection, reply = post(server, failing_at(99))
    with connection, pytest.raises(http.client.IncompleteRead) as cut:
        reply.read()
    assert json.loads(cut.value.partial.splitlines()[-1])["diagnostic"]["code"] == "E2"
    with pytest.raises(json.JSONDecodeError):
        json.loads(cut.value.partial)


def test_the_command_line_notices_any_lost_line(graph, serve):
    lines = serve(graph).request("POST", "query", {"query": PAIRS}).text.splitlines(keepends=True)

    class Replaying(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            self.send_response_only(200)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body.encode())

    with HTTPServer(("127.0.0.1", 0), Replaying) as front:
        threading.Thread(target=front.serve_forever, args=(0.01,), daemon=True).start()
        url = f"http://127.0.0.1:{front.server_port}/graphs/default"
        cuts = [lines[:1], lines[1:], lines[:-1], lines[:2] + lines[3:]]
        try:
            for kept, status in [(lines, 0), *((cut, 75) for cut in cuts)]:
                body = "".join(kept)
                run("query", "-e", PAIRS, "--format", "jsonl", "--server", url, status=status)
        finally:
            front.shutdown()


def test_a_result_stops_when_its_token_is_revoked(graph, serve, tmp_path):
    tokens = tmp_path / "tokens.json"
    tokens.write_text('{"ada": "first"}')
    server = serve(graph, env={"OMNIGRAPH_SERVER_BEARER_TOKENS_FILE": str(tokens)})
    first = {"Authorization": "Bearer first"}
    triples = "query q() { match { $a: T $b: T $c: T } return { $a.n, $b.n, $c.text } }"
    connection, reply = post(server, triples, **first)
    with connection:
        assert reply.status == 200
        tokens.write_text('{"ada": "second"}')
        wait_until(lambda: server.request("GET", "schema", None, None, first, None).status == 401)
        with pytest.raises(http.client.IncompleteRead) as cut:
            reply.read()
    assert json.loads(cut.value.partial.splitlines()[-1])["reason"] == "forbidden"


@pytest.mark.skipif(IS_SANITIZED, reason="a sanitizer has its own use of memory")
def test_memory_does_not_grow_with_the_result(graph, serve):
    count = scale(80_000, 10_000_000)
    source = f"""query q() {{ match {{ $a: T $b: T $c: T $d: T }}
      return {{ $a.n, $b.n, $c.n, $d.text }} limit {count} }}"""
    server = serve(graph, "--max-memory", "128MiB")

    def peak_bytes(each, form):
        command = each.command("query", "-e", source, "--format", form)
        with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
            size = peak = 0
            while piece := process.stdout.read(MIB):
                size += len(piece)
                # It still has output to write, so it has not exited.
                if size < count * len(TEXT) - 2 * MIB:
                    with open(f"/proc/{process.pid}/status") as status:
                        peak = int(status.read().split("VmHWM:")[1].split()[0]) << 10
        assert (process.returncode, size > count * len(TEXT)) == (0, True)
        return peak

    for form in ("json", "jsonl", "csv", "kv", "table"):
        assert peak_bytes(graph, form) < 80 * MIB, form
    assert peak_bytes(server.through(graph), "csv") < 80 * MIB

    message = tool_call("query", query=source, page_size=2)
    page = server.post("/mcp", message)["result"]["structuredContent"]
    assert (len(page["rows"]), page["page"]["total"]) == (2, count)
    assert server.peak_bytes() < 80 * MIB
