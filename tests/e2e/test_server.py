"""The server as HTTP clients meet it: framing, limits, streams, cancellation and stopping."""

import http.client
import json
import os
import signal
import socket
import ssl
import subprocess
import uuid
from contextlib import ExitStack, closing

import pytest

from support import in_parallel, program, run_json
from support.mcp_client import tool_call
from support.server import wait_until
from support.tasks import CLAIM, INCREMENT, LOOK_UP, SCHEMA, call, task

HEALTH = b"GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n"
ENDLESS_QUERY = """query q() { match { $a: Task  $b: Task  $c: Task  $d: Task
  $a.count + $b.count + $c.count + $d.count < 0 } return { count($a) as n } }"""


@pytest.fixture
def graph(new_graph):
    return new_graph(SCHEMA, [task(f"t{i}") for i in range(400)])


def send(server, data):
    connection = socket.create_connection(("127.0.0.1", server.port), timeout=60)
    connection.sendall(data)
    return connection


def head(server, route, *headers, method="POST"):
    lines = [f"{method} {server.path(route)} HTTP/1.1", "Host: localhost", *headers, "", ""]
    return "\r\n".join(lines).encode()


def post(server, route, body):
    text = json.dumps(body).encode()
    return send(server, head(server, route, f"Content-Length: {len(text)}") + text)


def reply_on(connection):
    reply = http.client.HTTPResponse(connection)
    reply.begin()
    return reply


def chunk(text):
    return f"{len(text):x}\r\n{text}\r\n".encode()


def stream_line(slug):
    stream = {"write_id": str(uuid.uuid4()), "predecessor_token": None}
    return json.dumps({**task(slug), "$stream": stream}) + "\n"


def in_flight(server):
    return server.metric("omnigraph_requests_in_flight")


def test_the_command_line_prints_the_same_through_a_server(graph, serve):
    remote = serve(graph).through(graph)
    remote.json("branch", "create", "side")
    remote.mutate(CLAIM, "--branch", "side", params={"slug": "t1", "me": "ada"})
    commit = graph.head("side")
    t1 = ["--params", '{"slug": "t1", "me": "bob"}']
    duplicate = graph.file(json.dumps(task("t1")))
    for status, *arguments in [
        (0, "snapshot"),
        (0, "query", "-e", LOOK_UP, *t1, "--snapshot", commit),
        (0, "query", "-e", "branch list"),
        (0, "mutate", "-e", INCREMENT, "--params", '{"slug": "nobody"}'),
        (0, "export", "--branch", "side"),
        (0, "schema", "show"),
        (0, "schema", "plan", "--schema", graph.file(SCHEMA + "node Tag { name: String @key }")),
        (0, "branch", "list"),
        (0, "branch", "diff", "side"),
        (0, "branch", "merge", "side", "--dry-run"),
        (0, "commit", "list", "--branch", "side"),
        (0, "commit", "show", commit),
        (0, "commit", "changes", commit),
        (0, "changes", "poll", "--start", "beginning", "--limit", "150"),
        (0, "changes", "baseline"),
        (0, "history", "Task", "t1", "--branch", "side"),
        (0, "stream", "token", "--type", "Task", "--id", "t1"),
        (1, "query", "-e", "query q() { match { $x: Nothing } return { $x } }"),
        (1, "snapshot", "--branch", "absent"),
        (1, "export", "--type", "Nothing"),
        (1, "branch", "create", "side"),
        (1, "load", "--mode", "append", "--data", duplicate),
        (1, "stream", "--data", duplicate),
        (4, "mutate", "-e", CLAIM, *t1, "--branch", "side"),
        (4, "mutate", "-e", CLAIM, *t1, "--if-table-version", "Task=1"),
    ]:
        direct, served = (way.run(*arguments, "--json", status=status) for way in (graph, remote))
        assert served.stdout == direct.stdout, arguments


def test_of_racing_claims_on_two_servers_exactly_one_wins(graph, serve):
    servers = [serve(graph), serve(graph)]

    def claim(n):
        body = call(CLAIM, slug=f"t{n % 4}", me=f"agent-{n}")
        reply = servers[n // 4 % 2].request("POST", "mutate", body, status=None)
        seen = servers[n // 4 % 2 - 1].post("query", call(LOOK_UP, slug=f"t{n % 4}"))["rows"][0]
        assert (seen["owner"] == f"agent-{n}") == (reply.status == 200)
        return reply.status

    assert sorted(in_parallel(48, claim)) == [200] * 4 + [412] * 44


def test_pipelined_split_and_chunked_requests_are_answered_in_order(graph, serve):
    server = serve(graph)
    body = json.dumps(call(INCREMENT, slug="t1"))
    chunked = head(server, "mutate", "Transfer-Encoding: chunked")
    chunked += chunk(body[:9]) + chunk(body[9:]) + b"0\r\nOmnigraph-If-Graph-Commit: x\r\n\r\n"
    last = b"HEAD /healthz HTTP/1.0\r\n\r\n"
    with send(server, b"") as connection:
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        for byte in chunked:
            connection.sendall(bytes([byte]))
        connection.sendall(chunked * 2 + b"\r\n" + HEALTH * 300 + last)
        text = connection.makefile("rb").read().decode()
    replies = text.split("HTTP/1.1 200 OK\r\n")[1:]
    bodies = [reply.partition("\r\n\r\n")[2] for reply in replies]
    assert [json.loads(each)["rows"][0]["count"] for each in bodies[:3]] == [1, 2, 3]
    assert len(bodies) == 304 and bodies[-1] == ""


def test_a_body_is_asked_for_only_if_it_is_wanted(graph, serve):
    server = serve(graph)
    line = json.dumps(task("new")).encode()
    expect = ["Expect: 100-continue", f"Content-Length: {len(line)}"]
    with send(server, head(server, "load/ndjson?mode=wrong", *expect)) as connection:
        assert connection.recv(12) == b"HTTP/1.1 400"
    with send(server, head(server, "load/ndjson", *expect)) as connection:
        assert connection.recv(25) == b"HTTP/1.1 100 Continue\r\n\r\n"
        connection.sendall(line)
        assert json.load(reply_on(connection))["total_entities"] == 1


def test_bad_and_oversized_requests_are_refused_and_change_nothing(graph, serve):
    server = serve(graph)
    before = graph.head()
    for status, data in [
        (400, b"\x16\x03\x01 not HTTP\r\n\r\n"),
        (400, head(server, "mutate", "Content-Length: 1", "Content-Length: 2")),
        (400, head(server, "mutate", "Content-Length: 1", "Transfer-Encoding: chunked")),
        (400, head(server, "mutate", "Transfer-Encoding: gzip") + HEALTH),
        (400, head(server, "load/ndjson", "Transfer-Encoding: chunked") + b"xyz\r\n"),
        (413, head(server, "mutate", "Long: " + "x" * 40_000)),
        (413, head(server, "mutate", *["Many: headers"] * 5000)),
        (413, head(server, "mutate", f"Content-Length: {64 * 2**20 + 1}")),
        (413, head(server, "query", "Transfer-Encoding: chunked") + chunk(" " * 2**20) * 65),
    ]:
        with send(server, data) as connection:
            reply = reply_on(connection)
            assert (reply.status, reply.will_close) == (status, True), data[:200]
            assert json.load(reply)["disposition"]["effects"] == "none"
    assert server.request("GET", "mutate", status=405).headers["Allow"] == "POST"
    server.get("/graphs/other/snapshot", status=404)
    assert graph.head() == before


def test_a_body_counts_for_what_it_takes_once_parsed(graph, serve):
    server = serve(graph, "--max-buffered", "8MiB")
    server.post("query", call(LOOK_UP, slug=[0] * 500_000), status=413)
    server.post("query", call(LOOK_UP, slug='",0' * 500_000))


def test_an_upload_that_is_cut_off_loads_nothing_and_blocks_nothing(graph, serve):
    server = serve(graph)
    line = json.dumps(task("half")) + "\n"
    for framing, data in [
        ("Content-Length: 9999", line.encode()),
        ("Transfer-Encoding: chunked", chunk(line)),
    ]:
        with send(server, head(server, "load/ndjson", framing) + data):
            wait_until(lambda: in_flight(server) == 1)
            server.post("mutate", call(INCREMENT, slug="t1"))
        wait_until(lambda: in_flight(server) == 0)
    assert server.post("query", call(LOOK_UP, slug="half"))["rows"] == []


def test_slow_clients_are_dropped_but_a_pausing_stream_is_not(graph, serve):
    server = serve(graph, "--client-timeout", "2s")
    with ExitStack() as stack:
        stream, silent, in_head, in_body = (
            stack.enter_context(send(server, data))
            for data in [
                head(server, "stream", "Transfer-Encoding: chunked") + chunk(stream_line("a")),
                b"",
                HEALTH[:20],
                head(server, "mutate", "Content-Length: 100") + b"{",
            ]
        )
        acknowledgements = reply_on(stream)
        assert json.loads(acknowledgements.readline())["status"] == "durable"
        assert silent.recv(1) == in_head.recv(1) == b""
        assert "too slowly" in json.load(reply_on(in_body))["error"]
        with send(server, b"") as another_timeout:
            assert another_timeout.recv(1) == b""
        stream.sendall(chunk(stream_line("b")) + b"0\r\n\r\n")
        assert json.loads(acknowledgements.read())["id"] == "b"


def test_an_export_goes_at_its_readers_pace(new_graph, serve):
    graph = new_graph(SCHEMA, [task(f"t{i}", note="x" * 100_000) for i in range(300)])
    server = serve(graph)
    with post(server, "export", {}) as slow, post(server, "export", {}) as leaving:
        reply = reply_on(slow)
        wait_until(lambda: in_flight(server) == 2 and server.metric("omnigraph_buffered_bytes"))
        server.post("mutate", call(INCREMENT, slug="t1"))
        assert server.metric("omnigraph_buffered_bytes") < 4 * 2**20
        leaving.close()
        wait_until(lambda: in_flight(server) == 1)
        assert [json.loads(line)["data"]["count"] for line in reply] == [0] * 300


def test_replies_that_nobody_reads_do_not_stop_claims(new_graph, serve):
    graph = new_graph(SCHEMA, [task(f"t{i}", note="x" * 100) for i in range(400)])
    server = serve(graph, "--max-buffered", "256KiB")
    pairs = "query q() { match { $a: Task  $b: Task } return { $a.note, $b.slug } }"
    with post(server, "query", call(pairs)):
        wait_until(lambda: server.metric("omnigraph_buffered_bytes") > 256 << 10)
        server.post("mutate", call(CLAIM, slug="t1", me="ada"))
        server.post("query", call(pairs), status=429)


def test_long_reads_hold_up_nothing_and_end_with_their_clients(graph, serve):
    server = serve(graph, "--timeout", "1h", "--threads", "1")
    waiting = head(server, "changes?wait=3600&type=Blocks", method="GET")
    with post(server, "query", call(ENDLESS_QUERY)), send(server, waiting):
        wait_until(lambda: in_flight(server) == 2)
        server.post("mutate", call(INCREMENT, slug="t1"))
        assert server.post("query", call(LOOK_UP, slug="t1"))["rows"][0]["count"] == 1
        assert in_flight(server) == 2
    wait_until(lambda: in_flight(server) == 0)


def test_a_long_mutation_frees_its_branch_when_its_client_goes(graph, serve):
    server = serve(graph, "--timeout", "1h")
    endless = ENDLESS_QUERY.replace("return { count($a) as n }", "update $a set { count: 1 }")
    with post(server, "mutate", call(endless)):
        wait_until(lambda: in_flight(server) == 1)
    wait_until(lambda: in_flight(server) == 0)
    server.post("mutate", call(INCREMENT, slug="t1"))


def test_a_query_stops_at_the_servers_deadline(graph, serve):
    body = {**call(ENDLESS_QUERY), "timeout": "1h"}
    refusal = serve(graph, "--timeout", "100ms").post("query", body, status=413)
    assert refusal["resource_limit"]["limit"] == 100


def test_overload_is_429_and_passes(graph, serve):
    server = serve(graph, "--max-requests", "2", "--max-buffered", "1MiB")
    upload = head(server, "query", "Content-Length: 900000") + b" " * 800_000
    with send(server, upload):
        wait_until(lambda: server.metric("omnigraph_buffered_bytes") == 800_000)
        server.request("POST", "query", " " * 800_000, status=429)
        wait_until(lambda: in_flight(server) == 1)
        with send(server, head(server, "changes?wait=3600", method="GET")):
            wait_until(lambda: in_flight(server) == 2)
            assert server.request("GET", "snapshot", status=429).headers["Retry-After"] == "1"
            server.get("/healthz")
    wait_until(lambda: in_flight(server) == server.metric("omnigraph_buffered_bytes") == 0)
    server.get("snapshot")

    server = serve(graph, "--max-memory", "1")
    with send(
        server, head(server, "load/ndjson", "Content-Length: 9", "Expect: 100-continue")
    ) as load:
        assert load.recv(12) == b"HTTP/1.1 100"
        assert "memory" in server.get("snapshot", status=429)["error"]
    wait_until(lambda: server.request("GET", "snapshot", status=None).status == 200)

    server = serve(graph, "--max-connections", "2")
    with send(server, HEALTH), send(server, HEALTH):
        assert server.get("snapshot", status=429)["reason"] == "overloaded"
    wait_until(lambda: server.request("GET", "snapshot", status=None).status == 200)


def test_sigterm_finishes_work_and_ends_what_only_waits(graph, serve):
    server = serve(graph)
    line = json.dumps(task("late")).encode()
    with ExitStack() as stack:
        idle, load, feed, stream = (
            stack.enter_context(send(server, data))
            for data in [
                HEALTH,
                head(server, "load/ndjson", f"Content-Length: {len(line)}") + line[:5],
                head(server, "changes?wait=3600&type=Blocks", method="GET"),
                head(server, "stream", "Transfer-Encoding: chunked") + chunk(stream_line("a")),
            ]
        )
        reply_on(idle).read()
        acknowledgements = reply_on(stream)
        assert json.loads(acknowledgements.readline())["status"] == "durable"
        wait_until(lambda: in_flight(server) == 3)
        server.process.send_signal(signal.SIGTERM)
        assert reply_on(feed).status == 503
        assert idle.recv(1) == b""
        with pytest.raises(http.client.IncompleteRead):
            acknowledgements.read()
        load.sendall(line[5:])
        assert json.load(reply_on(load))["total_entities"] == 1
    acknowledgements.close()
    assert server.process.wait(20) == 0
    assert len(graph.rows(LOOK_UP, params={"slug": "late"})) == 1


def test_sigterm_ends_a_poll_that_waits_over_mcp(graph, serve):
    server = serve(graph)
    with post(server, "/mcp", tool_call("changes_poll", wait=3600)) as poll:
        wait_until(lambda: in_flight(server) == 1)
        server.process.send_signal(signal.SIGTERM)
        assert json.load(reply_on(poll))["result"]["isError"]
    assert server.process.wait(20) == 0


def test_the_limit_on_an_actors_writes_counts_mcp_but_no_stored_read(graph, serve):
    rule = "{ id: r, allow: { actors: { group: g }, actions: [read, change, invoke_query] } }"
    policy = graph.file(f"version: 1\ngroups: {{ g: [ada] }}\nrules: [{rule}]")
    flags = ["--policy", policy, "--queries", graph.file(LOOK_UP + INCREMENT, ".gq")]
    server = serve(graph, *flags, "--max-writes-per-actor", "1", tokens={"ada": "secret"})
    headers = ["Content-Length: 9", "Authorization: Bearer secret", "Expect: 100-continue"]
    with send(server, head(server, "load/ndjson", *headers)) as upload:
        assert upload.recv(12) == b"HTTP/1.1 100"
        server.post("queries/look_up", {"params": {"slug": "t1"}}, actor="ada")
        reply = server.post("/mcp", tool_call("increment", params={"slug": "t1"}), actor="ada")
        assert reply["result"]["structuredContent"]["reason"] == "overloaded"


def test_a_busy_server_does_not_make_a_stored_tool_unknown(graph, serve):
    server = serve(graph, "--queries", graph.file(INCREMENT, ".gq"), "--max-requests", "1")
    message = json.dumps(tool_call("increment", params={"slug": "t1"}))
    with send(server, head(server, "changes?wait=3600", method="GET")):
        wait_until(lambda: in_flight(server) == 1)
        reply = json.loads(server.through(graph).run("mcp", stdin=message).stdout)
    assert reply["result"]["structuredContent"]["reason"] == "overloaded"


def test_logs_and_metrics_tell_of_requests_but_not_of_secrets(graph, serve):
    server = serve(graph, tokens={"ada": "secret-token"})
    body = call(LOOK_UP, slug="secret-value")
    given = server.request("POST", "query", body, "ada", {"X-Request-Id": 'trace"1'})
    made = server.request("GET", "snapshot", None, None, {"Authorization": "Bearer secret"}, 401)
    ids = [reply.headers["X-Request-Id"] for reply in (given, made)]
    wait_until(lambda: any(line.get("request_id") == ids[1] for line in server.log()))
    lines = {line.get("request_id"): line for line in server.log()}
    assert (lines['trace"1']["actor"], lines[ids[1]]["reason"]) == ("ada", "unauthorized")
    assert "secret" not in server.log_path.read_text()
    assert server.metric('omnigraph_requests_total{operation="query",status="200"}') == 1
    assert server.metric('omnigraph_request_duration_seconds_count{operation="snapshot"}') == 1
    assert server.get("/readyz")["graphs"] == 1
    assert server.request("GET", "/").headers.get_content_type() == "text/html"


def test_tls(graph, serve, tmp_path):
    certificate, key = tmp_path / "certificate.pem", tmp_path / "key.pem"
    subprocess.run(
        "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test"
        f" -addext subjectAltName=IP:127.0.0.1 -out {certificate.name} -keyout {key.name}".split(),
        cwd=tmp_path,
        check=True,
        capture_output=True,
    )
    server = serve(graph, "--tls-cert", certificate, "--tls-key", key)
    with pytest.raises((http.client.HTTPException, OSError)):
        server.get("/healthz")
    trust = ssl.create_default_context(cafile=certificate)
    with closing(http.client.HTTPSConnection("127.0.0.1", server.port, context=trust)) as secure:
        secure.request("POST", server.path("export"), "{}")
        assert len(secure.getresponse().readlines()) == 400

    address = ["--server", f"https://127.0.0.1:{server.port}"]
    data = graph.file(json.dumps(task("big", note="x" * 2_000_000)))
    env = {"OMNIGRAPH_CA_FILE": str(certificate)}
    assert run_json("load", "--mode", "merge", "--data", data, *address, env=env)["commit"]


def test_a_server_that_cannot_start_says_why(graph, serve):
    opened = ["--store", graph.store, "--unauthenticated"]
    tokens = "OMNIGRAPH_SERVER_BEARER_TOKENS_JSON"
    broken = graph.file("query q() { match { $x: Gone } return { $x } }", ".gq")
    for status, cause, arguments, env in [
        (64, "--store", [], {}),
        (64, "--tls-key", [*opened, "--tls-cert", "a.pem"], {}),
        (64, "HOST:PORT", [*opened, "--bind", "8080"], {}),
        (1, "--unauthenticated", ["--store", graph.store], {}),
        (1, "--unauthenticated", ["--store", graph.store], {"OMNIGRAPH_UNAUTHENTICATED": "0"}),
        (1, "needs bearer tokens", [*opened, "--policy", graph.file("version: 1")], {}),
        (1, "JSON object", opened, {tokens: '{"ada": secret'}),
        (1, "no token", opened, {tokens: "{}"}),
        (1, "TOKENS_FILE", opened, {"OMNIGRAPH_SERVER_BEARER_TOKENS_FILE": '{"ada": "secret"}'}),
        (1, "earlier one", opened, {tokens: '{"ada": "secret", "bob": "secret"}'}),
        (1, "not supported", opened, {"OMNIGRAPH_SERVER_BEARER_TOKENS_AWS_SECRET": "tokens"}),
        (1, "Gone", [*opened, "--queries", broken], {}),
        (1, "PEM", [*opened, "--tls-cert", broken, "--tls-key", broken], {}),
        (1, "in use", [*opened, "--bind", f"127.0.0.1:{serve(graph).port}"], {}),
    ]:
        bind = [] if "--bind" in arguments else ["--bind", "127.0.0.1:0"]
        done = subprocess.run(
            [program("omnigraph-server"), *arguments, *bind],
            env={**os.environ, **env},
            capture_output=True,
            text=True,
            timeout=30,
        )
        assert (done.returncode, done.stdout) == (status, ""), done.stderr
        assert cause in done.stderr and "secret" not in done.stderr
