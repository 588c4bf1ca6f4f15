"""Servers on one bucket pass their writes to one of them."""

import json
import socket
import ssl
import struct
import subprocess
import threading
import time
from contextlib import closing

import pytest

from support import in_parallel, program
from support.issuer import Issuer
from support.mcp_client import tool_call
from support.minio import BUCKET
from support.ports import reserved_address
from support.proxy import Fault
from support.server import wait_until
from support.tasks import CLAIM, INCREMENT, LOOK_UP, SCHEMA, call, task

PASSED, TAKEN_BACK, RECEIVED = (
    f"omnigraph_writes_{fate}_total" for fate in ("passed", "taken_back", "received")
)
TOKENS = {"ada": "token-of-ada", "ken": "token-of-ken"}
POLICY = """version: 1
groups: { all: [ada], limited: [ken] }
rules:
  - { id: a, allow: { actors: { group: all }, actions: [read, change, invoke_query] } }
  - { id: k, allow: { actors: { group: limited }, actions: [%s] } }
"""
SIGN = 'query sign() { update Task set { owner: actor() } where slug = "a" returning { owner } }'
NOTE = 'query note() { update Task set { note: "%s" } where slug = "a" returning { note } }'


@pytest.fixture
def graph(new_s3_graph):
    return new_s3_graph(SCHEMA, [task(slug) for slug in ("a", "b", "races")])


@pytest.fixture
def serve(serve):
    """Servers that do not take a stall of the test's machine for each other's death."""

    def start(graph, *flags, patience="60s", **options):
        return serve(graph, "--peer-timeout", patience, *flags, **options)

    return start


def servers_that_notice_a_freeze(graph, serve):
    return serve(graph), serve(graph, patience="3s")


def increment(server, slug="a", branch="main", **options):
    body = {**call(INCREMENT, slug=slug), "branch": branch, "on_conflict": "retry"}
    return server.post("mutate", body, **options)["rows"][0]["count"]


def count_in(graph):
    return graph.rows(LOOK_UP, params={"slug": "a"})[0]["count"]


def events(server, name, branch="main"):
    return [each for each in server.log() if (each["event"], each.get("branch")) == (name, branch)]


def join(committer, sender, branch="main", **options):
    """The first server to lose a race becomes the committer, and the next one follows it."""
    for server in (committer, sender):
        server.post("query", {**call(LOOK_UP, slug="a"), "branch": branch}, **options)
    increment(sender, "races", branch, **options)
    increment(committer, "races", branch, **options)
    wait_until(lambda: events(committer, "committing", branch))
    increment(sender, "races", branch, **options)
    wait_until(lambda: events(sender, "following", branch))
    committer.post("query", {**call(LOOK_UP, slug="a"), "branch": branch}, **options)


def test_a_passed_parameter_keeps_the_digits_of_its_numbers(graph, serve):
    committer, sender = serve(graph), serve(graph)
    join(committer, sender)
    query = (
        'query q($j: Json) { upsert Task { slug: "a", note: cast($j, String) } returning { note } }'
    )
    body = f'{{"query": {json.dumps(query)}, "params": {{"j": [1.10, 1E2]}}}}'
    before = committer.metric(RECEIVED)
    reply = sender.post("mutate", body, headers={"Content-Type": "application/json"})
    assert reply["rows"] == [{"note": "[1.10,1E2]"}]
    wait_until(lambda: committer.metric(RECEIVED) > before)


def test_a_passed_write_keeps_the_actor_and_groups_of_its_jwt(graph, serve):
    rule = {
        "id": "r",
        "allow": {"actors": {"issuer_group": "people"}, "actions": ["read", "change"]},
    }
    flags = ["--policy", graph.file(json.dumps({"version": 1, "rules": [rule]}))]
    with closing(Issuer()) as issuer:
        trust = {"version": 1, "issuer": issuer.url, "audience": "graph", "groups_claim": "groups"}
        flags += ["--oidc-identity-trust", graph.file(json.dumps(trust))]
        committer, sender = serve(graph, *flags), serve(graph, *flags)
        headers = {"Authorization": f"Bearer {issuer.token()}"}
        join(committer, sender, headers=headers)
        passed = sender.metric(PASSED)
        assert sender.post("mutate", call(SIGN), headers=headers)["rows"] == [
            {"owner": "principal:ada"}
        ]
        assert (sender.metric(PASSED), sender.metric(TAKEN_BACK)) == (passed + 1, 0)


def test_a_passed_write_keeps_to_what_its_actor_may_see(graph, serve):
    policy = graph.file(POLICY % "read, change], hide: [Task.note")
    committer, sender = (serve(graph, "--policy", policy, tokens=TOKENS) for _ in range(2))
    join(committer, sender, actor="ada")
    sender.post("mutate", call(NOTE % "hush"), actor="ada")

    received = committer.metric(RECEIVED)
    key = {"Idempotency-Key": "once"}
    signed = sender.post("mutate", call(SIGN), actor="ken", headers=key)
    assert signed["rows"] == [{"owner": "ken"}]
    wait_until(lambda: committer.metric(RECEIVED) > received)
    for server in (sender, committer):
        replay = server.post("mutate", call(SIGN), actor="ken", headers=key)
        assert replay == {**signed, "replayed": True}
    for body, status in [
        ('update Task set { note: "" } where slug = "a"', 400),
        ('update Task set { count: 1 } where slug = "a" if count = 7', 412),
        ('delete Task where slug = "a"', 403),
    ]:
        query = {"query": f"query q() {{ {body} }}"}
        for route, sent in [("mutate", query), ("transaction", {"steps": [query]})]:
            assert "hush" not in sender.request("POST", route, sent, "ken", status=status).text
    assert [row["data"].get("note") for row in graph.export()].count("hush") == 1
    wait_until(lambda: len(events(sender, "denied")) == 2)


def test_a_passed_write_is_answered_as_any_other(graph, serve):
    graph.run("branch", "create", "draft")
    committer, sender = serve(graph), serve(graph)
    join(committer, sender)
    join(sender, committer, "draft")
    assert increment(committer, branch="draft") == 1
    assert (committer.metric(PASSED), sender.metric(RECEIVED)) == (1, 1)

    claim = {**call(CLAIM, slug="a", me="ada"), "message": "mine"}
    key = {"Idempotency-Key": "once"}
    won = sender.post("mutate", claim, headers=key)
    assert (won["rows"], won["commit"]["message"]) == ([{"owner": "ada", "count": 0}], "mine")
    assert won["commit"]["graph_commit_id"] == graph.head()
    for server in (sender, committer):
        assert server.post("mutate", claim, headers=key) == {**won, "replayed": True}
    for body, status in [
        (claim, 412),
        ({**call(INCREMENT, slug="a"), "if_manifest_version": 1}, 412),
        (call(INCREMENT, slug="nobody"), 200),
        (call('query q() { update Task set { count: count - 1 } where slug = "a" }'), 400),
    ]:
        passed, direct = (each.post("mutate", body, status=status) for each in (sender, committer))
        assert passed == direct
    sender.post("mcp", tool_call("mutate", **call(INCREMENT, slug="a")))
    assert count_in(graph) == 1
    assert (sender.metric(PASSED), sender.metric(TAKEN_BACK), committer.metric(RECEIVED)) == (
        7,
        0,
        7,
    )


def test_transactions_and_waiting_mutations_are_passed_on(graph, serve):
    committer, sender = serve(graph), serve(graph)
    join(committer, sender)
    read, write = call(LOOK_UP, slug="a"), call(INCREMENT, slug="a")
    digest = sender.post("transaction", {"steps": [read]})["steps"][0]["digest"]
    guarded = {"steps": [{**read, "if_digest": digest}, write]}
    assert sender.post("transaction", guarded)["steps"][1]["rows"] == [{"owner": "", "count": 1}]
    assert sender.post("transaction", guarded, status=412)["step"] == 1
    assert committer.metric(RECEIVED) == 2

    def play(role):
        if role == 0:
            return sender.post("mutate", {**call(INCREMENT, slug="late"), "wait": 30})["rows"]
        wait_until(lambda: committer.metric(RECEIVED) == 3)
        insert = 'query q() { insert Task { slug: "late", owner: "", count: 7 } }'
        return committer.post("mutate", call(insert))

    assert in_parallel(2, play)[0] == [{"owner": "", "count": 8}]
    assert (committer.metric(RECEIVED), sender.metric(TAKEN_BACK)) == (4, 0)


def test_a_passed_write_keeps_to_what_its_actor_may_see_and_write(graph, serve):
    hiding = POLICY % "read, change], hide: [Task.note"
    by_name = "actors: { group: limited }, actions: [invoke_query], queries: [note]"
    hiding += f"  - {{ id: s, allow: {{ {by_name} }} }}"
    flags = ["--policy", graph.file(hiding), "--queries", graph.file(NOTE % "signed", ".gq")]
    committer, sender = (serve(graph, *flags, tokens=TOKENS) for _ in range(2))
    join(committer, sender, actor="ada")
    whole = "query q() { match { $t: Task } update $t set { count: 5 } returning { $t as t } }"
    assert "note" not in sender.post("mutate", call(whole), actor="ken")["rows"][0]["t"]
    assert sender.post("queries/note", {}, actor="ken")["rows"] == [{"note": "signed"}]
    assert (committer.metric(RECEIVED), sender.metric(TAKEN_BACK)) == (2, 0)
    sender.post(
        "mutate", call('query q() { delete Task where slug = "a" }'), actor="ken", status=403
    )
    assert count_in(graph) == 5


def test_a_waiter_is_not_passed_on_for_a_row_that_its_neighbour_has_taken(graph, serve):
    committer, sender = serve(graph), serve(graph)
    join(committer, sender)
    pop = 'query q() { update Task set { owner: "me" } where owner = "none" returning { slug } }'
    insert = 'query q($s: String) { insert Task { slug: $s, owner: "none", count: 0 } }'
    taken = []

    def play(role):
        if role < 2:
            return taken.extend(sender.post("mutate", {**call(pop), "wait": 120})["rows"])
        wait_until(lambda: sender.metric("omnigraph_waiting_mutations") == 2)
        for number in (1, 2):
            committer.post("mutate", call(insert, s=f"t{number}"))
            wait_until(lambda number=number: len(taken) == number)
            time.sleep(0.3)  # for any needless tries to show

    in_parallel(3, play)
    assert taken == [{"slug": "t1"}, {"slug": "t2"}]
    assert sender.metric(PASSED) <= 4  # a first try and a claim for each


def test_the_committer_opens_a_branch_that_was_made_anew(graph, serve):
    graph.run("branch", "create", "draft")
    committer, sender = serve(graph), serve(graph)
    join(committer, sender, "draft")
    committer.request("DELETE", "branches/draft")
    graph.run("branch", "create", "draft")
    assert [increment(sender, branch="draft") for _ in range(2)] == [1, 2]
    assert (sender.metric(TAKEN_BACK), committer.metric(RECEIVED)) == (0, 2)


def test_a_large_write_is_handed_back(new_s3_graph, serve):
    graph = new_s3_graph(SCHEMA, [task(slug) for slug in ["races", *map(str, range(100))]])
    committer, sender = serve(graph), serve(graph)
    join(committer, sender)
    everything = """query q($note: String) {
      update Task set { count: count + 1, note: $note } where count >= 0 }"""
    assert sender.post("mutate", call(everything, note="x" * 60_000))["affected_nodes"] == 101
    assert (sender.metric(TAKEN_BACK), increment(committer, "7")) == (1, 2)


def test_the_server_that_was_called_decides_who_may_do_what(graph, serve):
    def start(actions_of_ken, note):
        flags = [
            "--policy",
            graph.file(POLICY % actions_of_ken),
            "--queries",
            graph.file(NOTE % note),
        ]
        return serve(graph, *flags, tokens=TOKENS)

    lenient, strict = start("read, change", "old"), start("change", "new")
    join(lenient, strict, actor="ada")
    signed = strict.post("mutate", call(SIGN), actor="ada")
    assert (signed["rows"], signed["commit"]["actor_id"]) == ([{"owner": "ada"}], "ada")
    assert (lenient.metric(RECEIVED), strict.metric(TAKEN_BACK)) == (1, 0)

    # The committer would let ken read, and has another text for the stored query.
    strict.post("mutate", call(SIGN), actor="ken", status=403)
    guarded = 'query q() { update Task set { count: 1 } where slug = "a" if owner = "" }'
    assert "ada" not in strict.request("POST", "mutate", call(guarded), "ken", status=412).text
    assert strict.post("queries/note", {}, actor="ada")["rows"] == [{"note": "new"}]
    assert graph.rows(LOOK_UP, params={"slug": "a"}) == [{"owner": "ada", "count": 0}]


@pytest.mark.parametrize(
    ("ending", "fault"), [("kill", None), ("freeze", None), ("freeze", Fault.DROP_REQUEST)]
)
def test_a_write_is_made_once_if_the_committer_stops_in_its_append(
    graph, serve, proxy, ending, fault
):
    committer, sender = servers_that_notice_a_freeze(graph, serve)
    join(committer, sender)

    def stop_at_append(exchange):
        if not exchange.conditional:
            return None
        proxy.choose_fault = lambda _: None
        getattr(committer, ending)()
        return fault

    proxy.choose_fault = stop_at_append
    assert increment(sender) == 1
    wait_until(lambda: events(sender, "committing"))
    assert sender.metric(PASSED) == 1
    if ending == "freeze":
        committer.thaw()
        # The sender made the write itself only if the append never reached the store.
        assert sender.metric(TAKEN_BACK) == (0 if fault is None else 1)
        assert increment(committer) == 2
    assert count_in(graph) == (2 if ending == "freeze" else 1)


def test_a_committer_that_wakes_up_drops_what_was_taken_back(graph, serve):
    committer, sender = servers_that_notice_a_freeze(graph, serve)
    join(committer, sender)
    committer.freeze()
    assert increment(sender) == 1
    committer.thaw()
    wait_until(lambda: committer.metric(RECEIVED) == 1)
    assert [increment(committer), count_in(graph)] == [2, 2]


def test_others_get_their_turn_and_an_idle_fleet_asks_for_nothing(graph, serve, proxy):
    servers = [serve(graph), serve(graph)]
    join(*servers)
    proxy.delay = 0.01
    stop = threading.Event()

    def play(role):
        made = 0
        try:
            while role > 0 and not stop.is_set():
                increment(servers[role % 2])
                made += 1
            if role == 0:
                wait_until(lambda: servers[0].metric(RECEIVED) > 10)
                graph.mutate(INCREMENT, "--on-conflict", "retry", params={"slug": "a"})
                servers[1].post(
                    "load",
                    {
                        "data": '{"type":"Task","data":{"slug":"c","owner":"","count":0}}',
                        "mode": "append",
                    },
                )
                made = 1
        finally:
            stop.set()
        return made

    assert sum(in_parallel(5, play)) == count_in(graph)

    def is_quiet():
        proxy.take_log()
        time.sleep(1.2)
        return not proxy.take_log()

    wait_until(is_quiet)


def test_a_write_that_is_slow_to_settle_holds_up_no_other_branch(graph, serve, proxy):
    graph.run("branch", "create", "draft")
    committer, sender = servers_that_notice_a_freeze(graph, serve)
    join(committer, sender)
    join(committer, sender, "draft")
    drafted = threading.Event()

    def cut_off_main(exchange):
        """From the committer's append to main on, until the other branch has been written."""
        if "/branches/0/log/" not in exchange.target:
            return None
        if exchange.conditional and not stopped:
            committer.freeze()
            stopped.append(exchange)
        return Fault.ERROR_BEFORE if stopped and not drafted.is_set() else None

    def write(role):
        if role == 0:
            return increment(sender)
        wait_until(lambda: stopped)
        try:
            return increment(sender, branch="draft")
        finally:
            drafted.set()

    stopped = []
    proxy.choose_fault = cut_off_main
    assert in_parallel(2, write) == [1, 1]
    assert count_in(graph) == 1


def message(kind, number=0, body=b""):
    return struct.pack("<BQI", kind, number, len(body)) + body


def test_reading_the_bucket_gives_no_right_to_pass_writes(graph, serve, minio):
    committer, sender = serve(graph), serve(graph)
    join(committer, sender)
    (key,) = minio.sizes(graph.store.rpartition("/")[2] + "/fleet/terms/")
    term = minio.request("GET", f"/{BUCKET}/{key}")[1]
    member, (host, port) = term[:16], term[17 : 17 + term[16]].decode().split(":")
    tls = ssl.create_default_context()
    tls.check_hostname, tls.verify_mode = False, ssl.CERT_NONE
    hello, proved, write = message(0, 1, member), message(2), message(4, 1, b"anything")
    challenge_bytes = len(message(1, 1, bytes(16)))

    # No welcome comes, and no answer to a write: only the challenge, and then the end.
    for sent in (proved, write, proved + write, message(4, 1, bytes(1000))):
        with tls.wrap_socket(socket.create_connection((host, int(port)), 30)) as stranger:
            stranger.sendall(hello)
            assert len(stranger.recv(1000)) == challenge_bytes
            stranger.sendall(sent)
            assert stranger.recv(1000) == b""
    assert committer.metric(RECEIVED) == 0
    assert (increment(sender), committer.metric(RECEIVED)) == (1, 1)


def test_nothing_is_sent_to_whoever_has_a_dead_committers_address(graph, serve, tmp_path):
    with reserved_address() as address:
        committer = serve(graph, "--peer-bind", address)
        join(committer, serve(graph))
        committer.kill()
        host, port = address.split(":")
        listener = socket.create_server((host, int(port)))
    command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=x"
    subprocess.run(f"{command} -out chain -keyout key".split(), cwd=tmp_path, check=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(tmp_path / "chain", tmp_path / "key")
    tls.num_tickets = 0

    newcomer = serve(graph)
    graph.mutate(INCREMENT, params={"slug": "a"})
    assert increment(newcomer) == 2
    listener.settimeout(30)
    with closing(listener), tls.wrap_socket(listener.accept()[0], server_side=True) as dialled:
        assert dialled.recv(1000) == b""
    wait_until(lambda: events(newcomer, "peer_unreachable") and events(newcomer, "committing"))


def test_the_flags(graph, serve):
    def advertised(*flags):
        server = serve(graph, *flags)
        wait_until(lambda: events(server, "listening", None))
        return [each["address"] for each in events(server, "listening_for_peers", None)]

    assert advertised("--no-peers") == []
    assert advertised("--peer-address", "localhost:7") == ["localhost:7"]
    with reserved_address() as address:
        port = address.split(":")[1]
        assert advertised("--peer-bind", address, "--peer-address", "::1") == [f"[::1]:{port}"]
    for flag, value in [("--peer-bind", "8081"), ("--peer-address", "http://localhost:8081")]:
        command = [program("omnigraph-server"), "--store", graph.store, flag, value]
        done = subprocess.run(command, capture_output=True, text=True)
        assert (done.returncode, f"{flag} takes HOST" in done.stderr) == (64, True)
