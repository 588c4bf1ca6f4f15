"""The command line as a server's client, against a scripted server that can lose replies."""

import json
import socket
import stat
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from support import run, run_json

MUTATE = ["mutate", "-e", "query q() { delete Task where done }"]
DROP = None
DONE = (200, {"branch": "main", "commit": None})


class Scripted(BaseHTTPRequestHandler):
    """Gives the server's replies in order, and the last one from then on."""

    def answer(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        while self.headers.get("Transfer-Encoding") and (size := int(self.rfile.readline(), 16)):
            body += self.rfile.read(size + 2)[:-2]
        self.server.seen.append((self.path, self.headers, body))
        replies = self.server.replies
        reply = replies.pop(0) if len(replies) > 1 else replies[0]
        if reply is DROP:
            return
        status, content = reply
        text = (content if isinstance(content, str) else json.dumps(content)).encode()
        self.send_response(status)
        self.send_header("Content-Length", str(len(text)))
        self.end_headers()
        self.wfile.write(text)

    do_GET = do_POST = do_DELETE = answer

    def log_message(self, *arguments):
        pass


@pytest.fixture
def server():
    with ThreadingHTTPServer(("127.0.0.1", 0), Scripted) as scripted:
        scripted.seen, scripted.replies = [], [DONE]
        scripted.url = f"http://127.0.0.1:{scripted.server_port}"
        scripted.flags = ["--server", scripted.url, "--graph", "g"]
        threading.Thread(target=scripted.serve_forever, args=(0.01,), daemon=True).start()
        yield scripted
        scripted.shutdown()


def sent_keys(server):
    return [json.loads(body)["idempotency_key"] for _, _, body in server.seen]


def test_a_lost_reply_is_resent_under_one_key(server):
    busy = (429, {"error": "busy", "reason": "overloaded"})
    server.replies = [DROP, (502, "<html>bad gateway</html>"), busy, DONE]
    assert run_json(*MUTATE, *server.flags) == DONE[1]
    assert len(server.seen) == 4
    assert len(set(sent_keys(server))) == 1


def test_with_no_answer_the_exit_is_2_and_the_key_is_printed(server):
    server.replies = [DROP]
    unknown = run_json(*MUTATE, *server.flags, status=2)
    assert unknown["disposition"] == {"effects": "unknown", "action": "recover"}
    assert set(sent_keys(server)) == {unknown["recovery_required"]["idempotency_key"]}
    assert sent_keys(server)[0] in unknown["error"]


def test_a_refused_resend_does_not_claim_that_nothing_happened(server):
    server.replies = [DROP, (401, {"error": "expired", "reason": "unauthorized"})]
    assert run_json(*MUTATE, *server.flags, status=2)["disposition"]["effects"] == "unknown"
    assert len(server.seen) == 2


def test_a_file_is_sent_again_but_a_pipe_or_an_unkeyed_write_is_not(server, tmp_path):
    (tmp_path / "rows").write_text("rows")
    load = ["load", "--mode", "merge", *server.flags, "--data"]
    server.replies = [DROP, DONE]
    run_json(*load, tmp_path / "rows", "--if-table-version", "node:Task=7")
    (path, first, body), (_, second, again) = server.seen
    assert (body, first["Idempotency-Key"]) == (again, second["Idempotency-Key"])
    assert body == b"rows"
    assert "if_table_version=node%3ATask%3D7" in path

    for arguments in ([*load, "-"], ["branch", "create", "x", *server.flags]):
        server.replies, server.seen = [DROP, DONE], []
        run_json(*arguments, stdin="rows", status=2)
        assert len(server.seen) == 1


def test_a_server_that_cannot_be_reached_is_exit_75():
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{unheard.getsockname()[1]}"
        refusal = run_json(*MUTATE, "--target", url, status=75)
    assert refusal["disposition"] == {"effects": "none", "action": "retry"}


def test_refusals_keep_their_body_and_exit_code(server):
    failure = {"expected": "a", "actual": "b"}
    server.replies = [(412, {"error": "stale", "precondition_failure": failure})]
    assert run_json(*MUTATE, *server.flags, status=4)["precondition_failure"] == failure
    server.replies = [(403, {"error": "no", "reason": "forbidden"})]
    assert run_json("export", *server.flags, status=1)["reason"] == "forbidden"
    server.replies = [(200, "<html>welcome</html>")]
    assert "not an Omnigraph" in run_json("snapshot", *server.flags, status=75)["error"]


def test_the_graph_is_never_guessed_among_several(server):
    server.replies = [(200, {"graphs": [{"graph_id": "a"}, {"graph_id": "b"}]})]
    assert "a, b" in run_json(*MUTATE, "--server", server.url, status=64)["error"]
    server.replies = [(200, {"graphs": [{"graph_id": "a"}]}), DONE]
    run_json("branch", "delete", "x/y", "--yes", "--server", server.url)
    assert server.seen[-1][0] == "/graphs/a/branches/x%2Fy"


def test_what_needs_consent_or_direct_access_sends_nothing(server):
    assert "--yes" in run_json("branch", "delete", "x", *server.flags, status=1)["error"]
    run_json("load", "--data", "-", "--mode", "overwrite", *server.flags, status=1)
    run_json(*MUTATE, "--as", "ada", *server.flags, status=64)
    run_json("snapshot", server.url, status=64)
    with_password = server.url.replace("//", "//ada:hunter2@")
    assert "hunter2" not in run("snapshot", "--server", with_password, status=64).stderr
    assert server.seen == []


def test_a_token_goes_only_to_its_own_server(server, tmp_path):
    env = {"OMNIGRAPH_HOME": str(tmp_path)}
    (tmp_path / "config.yaml").write_text(f"servers:\n  my-prod: {{ url: '{server.url}/p' }}")

    def token_sent(address, **variables):
        run_json("snapshot", "--server", address, "--graph", "g", env={**env, **variables})
        return server.seen[-1][1]["Authorization"]

    assert "stored" not in run("login", "my-prod", "--json", stdin="stored\n", env=env).stdout
    run("login", "other", "--token", "unrelated", env=env)
    credentials = tmp_path / "credentials"
    assert stat.S_IMODE(credentials.stat().st_mode) == 0o600
    assert token_sent("my-prod") == token_sent(f"{server.url}/p/") == "Bearer stored"
    assert token_sent("my-prod", OMNIGRAPH_TOKEN_MY_PROD="named") == "Bearer named"
    assert token_sent(f"{server.url}/public") is None
    assert token_sent(server.url, OMNIGRAPH_BEARER_TOKEN="any") == "Bearer any"

    credentials.chmod(0o644)
    assert "chmod" in run_json("snapshot", "--server", "my-prod", env=env, status=1)["error"]
    credentials.chmod(0o600)
    run("logout", "my-prod", env=env)
    assert token_sent("my-prod") is None
    assert credentials.read_text() == "[other]\ntoken = unrelated\n"

    credentials.write_bytes(b"\xef\xbb\xbf[my-prod]\r\ntoken = 'edited'\r\n")
    assert token_sent("my-prod") == "Bearer edited"
    run("login", "my-prod", "--token", '"quoted"', env=env)
    assert token_sent("my-prod") == 'Bearer "quoted"'


def test_an_alias_calls_a_stored_read(server, tmp_path):
    (tmp_path / "config.yaml").write_text(f"""
        servers: {{ dev: {{ url: '{server.url}' }} }}
        aliases:
          triage: {{ server: dev, graph: g, query: weekly, args: [since, top],
                     params: {{ top: 20, open: true }}, format: csv }}
        """)
    server.replies = [(200, {"columns": ["n"], "rows": [{"n": 1}]})]
    done = run("alias", "triage", "2026-06-01", "5", env={"OMNIGRAPH_HOME": str(tmp_path)})
    assert done.stdout == "n\n1\n"
    path, _, body = server.seen[0]
    assert path == "/graphs/g/queries/weekly"
    assert json.loads(body) == {
        "params": {"since": "2026-06-01", "top": 5, "open": True},
        "expect_mutation": False,
    }
