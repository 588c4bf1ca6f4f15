"""How the command line and Python get and renew an identity provider's tokens."""

import json
import os
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from support import in_parallel, run
from support.issuer import CLIENT_SECRET
from support.programs import clock
from support.server import wait_until
from support.sign_in import SIGN, TAKE
from support.streams import Producer, streamed
from support.tasks import task
from support.terminal import Terminal


@pytest.fixture
def configure(graph, tmp_path):
    """configure(server, **auth) gives the graph as the command line reaches it under `prod`."""
    home = tmp_path / "home"
    home.mkdir()
    (home / "secret").write_text(CLIENT_SECRET + "\r\n")

    def configured(server, **auth):
        servers = {"prod": {"url": server.url, "auth": auth}}
        (home / "config.yaml").write_text(json.dumps({"servers": servers}))
        remote = server.through(graph)
        remote.address, remote.env = ["--server", "prod"], {"OMNIGRAPH_HOME": str(home)}
        remote.credentials = home / "credentials"
        return remote

    return configured


def as_agent(issuer):
    return {
        "provider": "oauth_client_credentials",
        "issuer": issuer.url,
        "client_id": "crawler",
        "client_secret": {"file": "secret"},
    }


def actors_in_parallel(remote, **options):
    return set(in_parallel(6, lambda _: remote.json("access", **options)["actor_id"]))


def later(remote, seconds):
    return {"env": remote.env | clock(seconds=seconds)}


def test_commands_share_a_clients_token_and_renew_it(start, issuer, configure):
    server = start()
    remote = configure(server, **as_agent(issuer))
    assert actors_in_parallel(remote) == {"principal:crawler"}
    assert issuer.requests["client_credentials"] == 1
    assert remote.credentials.stat().st_mode & 0o777 == 0o600
    assert CLIENT_SECRET not in remote.credentials.read_text()

    # Shortly before it expires the token is renewed, but it serves if that fails.
    issuer.is_down, issuer.lifetime = True, 3000
    assert "503" in remote.run("access", status=75, **later(remote, 7200)).stderr
    remote.credentials.write_text(
        remote.credentials.read_text().replace("renew_at = ", "renew_at = 1\n#")
    )
    remote.run("access")
    issuer.is_down = False
    assert actors_in_parallel(remote) == {"principal:crawler"}
    assert issuer.requests["client_credentials"] == 2

    auth = as_agent(issuer) | {"client_id": "planner", "client_secret": {"env": "SECRET"}}
    auth["token_endpoint"] = auth.pop("issuer") + "/token"
    remote = configure(server, **auth)
    refused = remote.run("access", env={"SECRET": "wrong-secret"}, status=1).stderr
    assert "invalid_client" in refused and "wrong-secret" not in refused
    assert "holds nothing" in remote.run("access", status=1).stderr
    assert remote.json("access", env={"SECRET": CLIENT_SECRET})["actor_id"] == "principal:planner"
    given = {"OMNIGRAPH_TOKEN_PROD": issuer.token()}
    assert remote.json("access", env=given)["actor_id"] == "principal:ada"

    remote = configure(server, **auth | {"client_secret": "in-the-open"})
    refused = remote.run("access", status=1).stderr
    assert "{env: NAME}" in refused and "in-the-open" not in refused

    # A token that can never be good is asked for only once more.
    before = issuer.requests["client_credentials"]
    remote = configure(server, **as_agent(issuer), resource="https://other.invalid")
    assert "not for this server" in remote.run("access", "--graph", "default", status=1).stderr
    assert issuer.requests["client_credentials"] == before + 2


def test_a_provider_that_is_down_is_not_asked_before_every_request(start, issuer, configure):
    auth = as_agent(issuer)
    auth["token_endpoint"] = auth.pop("issuer") + "/token"
    remote = configure(start(), **auth)
    remote.run("access")
    remote.credentials.write_text(
        remote.credentials.read_text().replace("renew_at = ", "renew_at = 1\n#")
    )
    issuer.is_down, began = True, time.monotonic()
    with Producer(remote) as producer:
        for number in range(1, 5):
            assert producer.exchange(streamed(task(f"t{number}"), number))["status"] == "durable"
    assert 2 <= issuer.requests["client_credentials"] <= 2 + (time.monotonic() - began) / 15


def test_a_write_stays_undecided_if_no_token_can_be_had_to_resend_it(issuer, configure, start):
    class Gateway(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            self.send_response(statuses.pop(0))
            self.send_header("Content-Length", "0")
            remote.credentials.with_name("secret").write_text("")
            self.end_headers()

    statuses, server = [502, 401], start()
    with HTTPServer(("127.0.0.1", 0), Gateway) as gateway, ThreadPoolExecutor(1) as pool:
        pool.submit(gateway.serve_forever, 0.01)
        try:
            server.url = f"http://127.0.0.1:{gateway.server_port}"
            remote = configure(server, **as_agent(issuer))
            failed = remote.run("mutate", "-e", SIGN, "--graph", "default", status=2)
        finally:
            gateway.shutdown()
    assert "may or may not have happened" in failed.stderr and not statuses


def test_a_token_that_lasts_a_century_is_stored_as_such(start, issuer, configure):
    issuer.lifetime = 100 * 365 * 86400
    remote = configure(start(), **as_agent(issuer))
    for _ in range(2):
        remote.run("access")
    assert issuer.requests["client_credentials"] == 1


def test_a_person_signs_in_once_and_many_commands_refresh_once(start, issuer, configure):
    remote = configure(start(), provider="oauth_device", issuer=issuer.url, client_id="cli")
    assert "omnigraph login prod" in remote.run("access", status=1).stderr
    issuer.device_answers = ["access_denied"]
    assert "access_denied" in run("login", "prod", env=remote.env, status=1).stderr

    issuer.device_answers = ["authorization_pending", "slow_down"]
    shown = run("login", "prod", env=remote.env)
    assert f"{issuer.url}/activate" in shown.stderr and "WDJB-MJHT" in shown.stderr
    assert issuer.issued[-1] not in shown.stdout + shown.stderr
    assert issuer.device_polls[-1] - issuer.device_polls[-2] >= 5
    assert remote.json("access")["actor_id"] == "principal:ada"

    for round_ in (1, 2):
        assert actors_in_parallel(remote, **later(remote, 7200 * round_)) == {"principal:ada"}
        assert issuer.requests["refresh_token"] == round_
    issuer.refresh_token = None
    assert "omnigraph login prod" in remote.run("access", status=1, **later(remote, 30000)).stderr
    run("logout", "prod", env=remote.env)
    assert remote.credentials.read_text() == ""


def test_a_sign_in_is_renewed_with_as_much_as_the_person_agreed_to(start, issuer, configure):
    auth = {"provider": "oauth_device", "issuer": issuer.url, "client_id": "cli"}
    remote = configure(start(), **auth, scope="graph offline_access")
    issuer.token_type = "DPoP"
    assert "not Bearer" in run("login", "prod", env=remote.env, status=1).stderr
    issuer.token_type, issuer.agreed_scope = "bearer", "offline_access"
    run("login", "prod", env=remote.env)
    assert remote.json("access", **later(remote, 7200))["actor_id"] == "principal:ada"
    assert issuer.requests["refresh_token"] == 2


def test_a_feed_a_wait_and_a_stream_go_on_with_a_new_token(
    start_with_clock, issuer, configure, graph
):
    server, expire = start_with_clock()
    remote = configure(server, **as_agent(issuer))
    options = {"env": os.environ | remote.env, "stdout": subprocess.PIPE, "text": True}
    with ExitStack() as stack:

        def background(*arguments):
            process = stack.enter_context(subprocess.Popen(remote.command(*arguments), **options))
            stack.callback(process.kill)
            return process

        feed = background("changes", "follow")
        assert "cursor" in json.loads(feed.stdout.readline())
        worker = background("mutate", "-e", TAKE, "--wait", "10m", "--json")
        producer = stack.enter_context(Producer(remote))
        assert producer.exchange(streamed(task("b"), 1))["status"] == "durable"
        wait_until(lambda: server.metric("omnigraph_waiting_mutations") == 1)
        expire()
        assert producer.exchange(streamed(task("c", note="new"), 2))["status"] == "durable"
        assert json.load(worker.stdout)["rows"] == [{"owner": "principal:crawler"}]
        seen = []
        while len(seen) < 3:
            blocks = json.loads(feed.stdout.readline())["blocks"]
            seen += [(change["op"], change["id"]) for each in blocks for change in each["changes"]]
        assert seen == [("insert", "b"), ("insert", "c"), ("update", "c")]
    assert issuer.requests["client_credentials"] == 2


def test_python_asks_a_function_for_the_token(start_with_clock, issuer, graph):
    import omnigraphdb

    server, expire = start_with_clock()
    tokens, given = [issuer.token(groups=["agents"])], []

    def current_token():
        given.append(tokens[-1])
        return given[-1]

    with ThreadPoolExecutor(1) as pool, omnigraphdb.open(server.url, token=current_token) as remote:
        taken = pool.submit(remote.mutate, TAKE, wait=600)
        wait_until(lambda: server.metric("omnigraph_waiting_mutations") == 1)
        tokens.append(issuer.token(sub="bo", groups=["agents"], exp=time.time() + 90000))
        wait_until(lambda: given.count(tokens[-1]) >= 2)
        expire()
        graph.load([task("b", note="new")])
        assert list(taken.result()) == [{"owner": "principal:bo"}]


def test_a_shell_goes_on_with_a_new_token(start_with_clock, issuer, configure, graph):
    server, expire = start_with_clock()
    with closing(Terminal(configure(server, **as_agent(issuer)))) as shell:
        expire()
        assert "1 nodes" in shell.enter(SIGN)


def test_a_feed_goes_on_from_within_a_commit(graph):
    graph.load([task("b"), task("c")])
    flags = ("changes", "follow", "--once", "--limit", "1")
    pages = graph.run(*flags, "--start", "beginning").stdout.splitlines()
    split = next(n for n, page in enumerate(pages) if "next_page_token" in json.loads(page))
    rest = graph.run(*flags, "--page-token", json.loads(pages[split])["next_page_token"])
    assert rest.stdout.splitlines() == pages[split + 1 :] != []
