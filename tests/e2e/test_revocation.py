"""Tokens, policies and certificates that change under a running server, with no signal."""

import http.client
import json
import os
import signal
import socket
import ssl
import subprocess
import threading
import uuid
from contextlib import closing
from pathlib import Path

import pytest

from support import run_json
from support.programs import program
from support.server import wait_until
from support.tasks import SCHEMA, task

TOKENS = {"ada": "token-of-ada", "bob": "token-of-bob"}
POLICY = """version: 1
groups: { team: [ada, bob] }
protected_branches: [main]
rules:
  - id: read
    allow:
      actors: { group: team }
      actions: [read, export]
"""


class Secret:
    """A directory that is kept as the kubelet keeps a Secret: each file is a link through
    `..data`, a link that is swapped."""

    def __init__(self, directory, **files):
        self.directory = directory
        self.files = {}
        directory.mkdir()
        self.update(**files)
        for name in files:
            (directory / name).symlink_to(f"..data/{name}")

    def update(self, **files):
        self.files |= files
        version = self.directory / f"..{uuid.uuid4().hex}"
        version.mkdir()
        for name, text in self.files.items():
            (version / name).write_text(text)
            os.utime(version / name, (0, 0))
        (self.directory / "..next").symlink_to(version.name)
        (self.directory / "..next").replace(self.directory / "..data")


@pytest.fixture
def graph(new_graph):
    return new_graph(SCHEMA, [task("t1")])


@pytest.fixture
def secret(tmp_path):
    return Secret(tmp_path / "secret", tokens=json.dumps(TOKENS), policy=POLICY)


@pytest.fixture
def serve_with_secret(serve, secret):
    env = {"OMNIGRAPH_SERVER_BEARER_TOKENS_FILE": str(secret.directory / "tokens")}
    return lambda graph, *flags: serve(graph, *flags, tokens=dict(TOKENS), env=env)


def status(server, actor, route="snapshot"):
    return server.request("GET", route, actor=actor, status=None).status


def test_a_swapped_secret_revokes_and_a_broken_one_holds_back_nothing_else(
    graph, secret, serve_with_secret
):
    server = serve_with_secret(graph, "--policy", secret.directory / "policy")
    secret.update(tokens=json.dumps({**TOKENS, "bob": "token-of-bo2"}), policy="version: 2")
    wait_until(lambda: status(server, "bob") == 401 and server.events("deployment_refused"))
    assert status(server, "ada") == 200

    secret.update(tokens='{"ada": "tok', policy=POLICY.replace("[ada, bob]", "[bob]"))
    wait_until(lambda: status(server, "ada") == 403 and server.events("tokens_refused"))
    server.tokens["bob"] = "token-of-bo2"
    assert status(server, "bob") == 200

    # The server was started with --unauthenticated as well, and still does not fall open.
    secret.update(tokens="{}")
    wait_until(lambda: status(server, "bob") == 401)
    assert status(server, None) == 401
    secret.update(tokens=json.dumps(server.tokens))
    wait_until(lambda: status(server, "bob") == 200)
    assert len(server.events("tokens_refused")) == len(server.events("deployment_refused")) == 1
    assert "token-of" not in server.log_path.read_text()


@pytest.mark.parametrize("is_made_anew", [False, True])
def test_half_of_a_policy_is_not_taken_for_the_whole(
    graph, secret, serve_with_secret, is_made_anew
):
    policy = Path(graph.file(POLICY))
    server = serve_with_secret(graph, "--policy", policy)
    write = {"query": 'query q() { update Task set { count: 1 } where slug = "t1" }'}
    if is_made_anew:
        policy.unlink()
    with policy.open("w") as file:
        file.write(POLICY.replace("export]", "change]"))
        file.flush()
        server.process.send_signal(signal.SIGHUP)
        # Once this later change has been seen, the policy has been as steady as it needs to be.
        secret.update(tokens=json.dumps({"ada": TOKENS["ada"]}))
        wait_until(lambda: status(server, "bob") == 401)
        server.post("mutate", write, actor="ada", status=403)
        file.write("      branch_scope: unprotected\n")
    wait_until(lambda: status(server, "ada") == 403)
    server.post("mutate", write, actor="ada", status=403)


def test_a_stalled_store_delays_no_revocation(secret, serve, proxy, tmp_path):
    root = f"s3://graphs/{uuid.uuid4().hex}"
    (tmp_path / "s.pg").write_text(SCHEMA)
    (tmp_path / "cluster.yaml").write_text(
        f"version: 1\nstorage: {root}\ngraphs: {{ default: {{ schema: s.pg }} }}"
    )
    run_json("cluster", "apply", "--config", tmp_path, env=proxy.env)
    env = {**proxy.env, "OMNIGRAPH_SERVER_BEARER_TOKENS_FILE": str(secret.directory / "tokens")}
    env["OMNIGRAPH_S3_TIMEOUT_MS"] = "600000"
    server = serve(None, "--cluster", root, tokens=TOKENS, env=env)
    is_stalled, may_go_on = threading.Event(), threading.Event()

    def stall(_):
        is_stalled.set()
        may_go_on.wait()

    proxy.choose_fault = stall
    try:
        wait_until(is_stalled.is_set)
        secret.update(tokens="{}")
        wait_until(lambda: status(server, "ada") == 401)
    finally:
        may_go_on.set()


def test_a_download_does_not_outlast_its_token(new_graph, secret, serve_with_secret):
    # More than the buffers on the way hold.
    graph = new_graph(SCHEMA, [task(f"t{i}", note="x" * (1 << 20)) for i in range(24)])
    server = serve_with_secret(graph, "--policy", secret.directory / "policy")
    with closing(server.connect()) as connection:
        connection.connect()
        connection.sock.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1 << 16)
        headers = {"Authorization": f"Bearer {TOKENS['bob']}"}
        connection.request("POST", server.path("export"), "{}", headers)
        reply = connection.getresponse()
        assert reply.status == 200
        secret.update(tokens=json.dumps({"ada": TOKENS["ada"]}))
        wait_until(lambda: status(server, "bob") == 401)
        with pytest.raises(http.client.IncompleteRead) as cut:
            reply.read()
    lines = cut.value.partial.splitlines()
    assert len(lines) < 24 and json.loads(lines[-1])["reason"] == "forbidden"


def new_certificate(directory):
    command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test"
    command += " -addext subjectAltName=IP:127.0.0.1 -out chain -keyout key"
    subprocess.run(command.split(), cwd=directory, check=True, capture_output=True)
    return {name: (directory / name).read_text() for name in ("chain", "key")}


def test_a_renewed_certificate_is_served_once_its_key_is_there(graph, serve, tmp_path):
    old, new = new_certificate(tmp_path), new_certificate(tmp_path)
    tls = Secret(tmp_path / "tls", **old)
    server = serve(graph, "--tls-cert", tls.directory / "chain", "--tls-key", tls.directory / "key")

    def served():
        return ssl.get_server_certificate(("127.0.0.1", server.port))

    trust = ssl.create_default_context(cadata=old["chain"])
    with closing(http.client.HTTPSConnection("127.0.0.1", server.port, context=trust)) as earlier:
        earlier.connect()
        tls.update(chain=new["chain"])
        wait_until(lambda: server.events("certificate_refused"))
        assert served() == old["chain"]
        tls.update(key=new["key"])
        wait_until(lambda: served() == new["chain"])
        earlier.request("GET", "/healthz")
        assert earlier.getresponse().status == 200


def test_only_the_server_loads_openssl_and_it_holds_no_copy():
    def inspect(*command):
        return subprocess.run(command, capture_output=True, text=True, check=True).stdout

    needed = inspect("readelf", "--dynamic", program("omnigraph-server"))
    assert "libssl.so" in needed and "libcrypto.so" in needed
    imported = inspect("nm", "--dynamic", "--undefined-only", program("omnigraph-server"))
    assert "SSL_CTX_new" in imported and "SHA256_Update" in imported
    assert "libcrypto" not in inspect("readelf", "--dynamic", program())
