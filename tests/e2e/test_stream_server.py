"""Streaming ingest over HTTP."""

import contextlib
import json
import random
import socket
import threading
from pathlib import Path

import pytest

from support import in_parallel, node, scale
from support.programs import IS_SANITIZED
from support.server import wait_until
from support.streams import (
    Producer,
    as_text,
    has_landed,
    random_history,
    send,
    statuses,
    streamed,
    token_of,
)

SCHEMA = "node Task { slug: String @key  priority: I32? }"
PRIORITIES = "query q() { match { $t: Task } return { $t.slug as slug, $t.priority as priority } }"


def task(slug="t", **data):
    return node("Task", slug=slug, **data)


class Upload:
    """One request, whose answer is read while its body is still being sent."""

    def __init__(self, server, route="stream"):
        self.connection = server.connect()
        self.connection.putrequest("POST", server.path(route))
        self.connection.putheader("Content-Type", "application/x-ndjson")
        self.connection.putheader("Transfer-Encoding", "chunked")
        self.connection.endheaders()
        self.socket = self.connection.sock.dup()
        self.reply = None

    def write(self, lines):
        body = as_text(lines).encode()
        self.socket.sendall(b"%x\r\n%s\r\n" % (len(body), body))

    def read(self):
        self.reply = self.reply or self.connection.getresponse()
        return json.loads(self.reply.readline())

    def exchange(self, line):
        self.write([line])
        return self.read()

    def close(self):
        for part in (self.socket, self.reply, self.connection):
            if part:
                part.close()


@pytest.fixture
def graph(new_graph):
    return new_graph(SCHEMA)


def test_the_contributor_is_the_tokens_actor_on_any_server(graph, serve):
    policy = graph.file(
        "version: 1\ngroups: {all: [ann, bo]}\nrules:\n"
        "  - {id: all, allow: {actors: {group: all}, actions: [read, change]}}\n",
        ".yaml",
    )
    tokens = {"ann": "secret-a", "bo": "secret-b", "cy": "secret-c"}
    one, other = (serve(graph, "--policy", policy, tokens=tokens) for _ in range(2))
    line = streamed(task(), 1)
    (first,) = send(one.through(graph, "ann"), [line])
    assert send(other.through(graph, "ann"), [line]) == [{**first, "status": "already_durable"}]
    assert statuses(send(other.through(graph, "bo"), [line], status=4)) == [
        "stream_idempotency_conflict"
    ]
    assert other.get("stream/token?type=Task&id=t", actor="bo") == token_of(graph, "Task", "t")
    assert token_of(graph, "Task", "t")["contributor"] == "ann"
    one.request("POST", "stream", as_text([streamed(task("u"), 2)]), actor="cy", status=403)
    one.request("POST", "stream?branch=missing", as_text([line]), actor="ann", status=404)


def test_the_command_line_streams_through_a_server(graph, serve):
    graph.json("branch", "create", "side")
    with Producer(serve(graph).through(graph), "--branch", "side") as producer:
        assert producer.exchange(streamed(task(), 1))["status"] == "durable"
        assert producer.exchange(streamed(task(), 2, 1))["status"] == "durable"
        graph.json("branch", "delete", "side")
        producer.write([streamed(task(), 3, 2)])
        assert producer.process.wait(timeout=30) == 1


def test_a_client_may_send_a_modest_body_before_it_reads(graph, serve):
    lines = [streamed(task(f"t{n}"), n) for n in range(30_000)]
    acks = serve(graph).request("POST", "stream", as_text(lines)).lines
    assert statuses(acks) == ["durable"] * len(lines)


def test_producers_racing_through_two_servers_have_one_winner(graph, serve):
    with (
        contextlib.closing(Upload(serve(graph))) as one,
        contextlib.closing(Upload(serve(graph))) as other,
    ):
        token = None
        for turn in range(scale(50, 1000)):
            lines = [streamed(task(priority=n), 2 * turn + n, token) for n in range(2)]
            acks = in_parallel(2, lambda n, lines=lines: (one, other)[n].exchange(lines[n]))
            assert sorted(statuses(acks)) == ["durable", "stream_sequence_conflict"]
            (token,) = {ack.get("stream_token") or ack["current_token"] for ack in acks}


def feed(upload, lines):
    with contextlib.suppress(OSError):
        for start in range(0, len(lines), 7):
            upload.write(lines[start : start + 7])


def test_killing_servers_and_producers_ends_at_the_models_rows(graph, serve):
    chance = random.Random(11)
    pending, model = random_history(chance, scale(3000, 30_000))
    servers = [serve(graph), serve(graph)]
    while pending:
        turn = chance.randrange(2)
        with contextlib.closing(Upload(servers[turn])) as upload:
            feeder = threading.Thread(target=feed, args=(upload, pending[:600]))
            feeder.start()
            acks = [upload.read() for _ in pending[: chance.randrange(1, 300)]]
            # A server whose producer dies goes on with its lines, while they are sent again.
            upload.socket.shutdown(socket.SHUT_RDWR)
            if chance.random() < 0.5:
                servers[turn].kill()
                servers[turn] = serve(graph)
            feeder.join()
        assert all(map(has_landed, acks))
        pending = pending[len(acks) :]
    assert {row["slug"]: row["priority"] for row in graph.rows(PRIORITIES)} == model


def resident_mib(server):
    status = Path(f"/proc/{server.process.pid}/status").read_text()
    return int(status.split("VmRSS:")[1].split()[0]) >> 10


@pytest.mark.stress
def test_long_lines_that_do_not_fit_together_take_turns(new_graph, serve):
    server = serve(new_graph("node Note { slug: String @key  text: String }"))
    all_are_half_sent = threading.Barrier(3)

    def upload_line(number):
        line = streamed(node("Note", slug=str(number), text="x" * (34 << 20)), number + 1)
        body = as_text([line]).encode()
        with contextlib.closing(Upload(server)) as upload:
            upload.socket.sendall(b"%x\r\n%s" % (len(body), body[: 15 << 20]))
            all_are_half_sent.wait()
            upload.socket.sendall(body[15 << 20 :] + b"\r\n")
            return upload.read()["status"]

    assert in_parallel(3, upload_line) == ["durable"] * 3


@pytest.mark.stress
def test_clients_that_never_read_are_slowed_down_within_the_bound(graph, serve):
    server = serve(graph)
    # Each is refused, so that only the streams hold memory, and is quoted in its answer.
    lines = [streamed(task("x" * 4000), 2, 1)] * 64

    def send_until_stalled(upload):
        upload.socket.settimeout(2)
        with pytest.raises(TimeoutError):
            for _ in range(1000):
                upload.write(lines)

    with contextlib.ExitStack() as stack:
        uploads = [stack.enter_context(contextlib.closing(Upload(server))) for _ in range(16)]
        in_parallel(len(uploads), lambda n: send_until_stalled(uploads[n]))
        assert IS_SANITIZED or resident_mib(server) < 256
        assert statuses(send(server.through(graph), [streamed(task(), 1)])) == ["durable"]
    wait_until(lambda: server.metric("omnigraph_connections") <= 1)
