"""A running omnigraph-server, and a small client for it."""

import copy
import http.client
import json
import os
import signal
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path

from support.programs import program


def wait_until(condition, seconds=60):
    """Polls until `condition()` gives something true, and returns that."""
    deadline = time.monotonic() + seconds
    while not (outcome := condition()):
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.02)
    return outcome


@dataclass
class Response:
    status: int
    headers: http.client.HTTPMessage
    text: str

    @property
    def json(self):
        return json.loads(self.text)

    @property
    def lines(self):
        return [json.loads(line) for line in self.text.splitlines()]


class Server:
    """`tokens` maps actors to tokens; without it the server is open. The log goes to `log_path`.

    `prefix` comes before the command, and clients connect to `host`.
    """

    def __init__(
        self,
        arguments,
        log_path,
        tokens=None,
        env=None,
        graph_id="default",
        prefix=(),
        host="127.0.0.1",
    ):
        self.host = host
        self.tokens = tokens or {}
        self.graph_id = graph_id
        self.log_path = log_path
        self.killed = False
        env = {**os.environ, **(env or {})}
        if tokens:
            env["OMNIGRAPH_SERVER_BEARER_TOKENS_JSON"] = json.dumps(tokens)
        command = [*prefix, program("omnigraph-server"), *map(str, arguments), "--unauthenticated"]
        if "--bind" not in command:
            command += ["--bind", "127.0.0.1:0"]
        with open(log_path, "w") as log:
            self.process = subprocess.Popen(
                command, stdout=subprocess.PIPE, stderr=log, env=env, text=True
            )
        with self.process.stdout:
            line = self.process.stdout.readline()
        assert line.startswith("OMNIGRAPH_LISTEN_ADDR="), log_path.read_text()
        self.port = int(line.rsplit(":", 1)[1])
        self.url = f"http://{host}:{self.port}"

    def connect(self):
        return http.client.HTTPConnection(self.host, self.port, timeout=60)

    def path(self, route):
        """A route with no leading slash lies under the server's graph."""
        return route if route.startswith("/") else f"/graphs/{self.graph_id}/{route}"

    def request(self, method, route, body=None, actor=None, headers=None, status=200):
        """A dictionary is sent as JSON. `status` is the one that must come, or None for any."""
        headers = dict(headers or {})
        if actor:
            headers["Authorization"] = f"Bearer {self.tokens[actor]}"
        if isinstance(body, dict):
            body = json.dumps(body)
            headers["Content-Type"] = "application/json"
        connection = self.connect()
        try:
            data = body.encode() if isinstance(body, str) else body
            connection.request(method, self.path(route), data, headers)
            reply = connection.getresponse()
            response = Response(reply.status, reply.headers, reply.read().decode())
        finally:
            connection.close()
        assert status in (None, response.status), f"{route}: {response.status} {response.text}"
        return response

    def get(self, route, **options):
        return self.request("GET", route, **options).json

    def post(self, route, body, **options):
        return self.request("POST", route, body, **options).json

    def metric(self, name):
        """The value of one series, such as 'omnigraph_connections'; 0 if there is none."""
        lines = self.request("GET", "/metrics").text.splitlines()
        return sum(float(line.split()[-1]) for line in lines if line.startswith(name + " "))

    def peak_bytes(self):
        """The most memory that the process has held so far."""
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(status.split("VmHWM:")[1].split()[0]) << 10

    def log(self):
        lines = self.log_path.read_text().splitlines(keepends=True)
        return [json.loads(line) for line in lines if line.endswith("\n")]

    def events(self, name):
        return [line for line in self.log() if line["event"] == name]

    def through(self, graph, actor=None):
        """The same Graph, with its commands sent to this server."""
        remote = copy.copy(graph)
        remote.address = ["--server", self.url]
        remote.env = {"OMNIGRAPH_BEARER_TOKEN": self.tokens[actor]} if actor else {}
        return remote

    def freeze(self):
        self.process.send_signal(signal.SIGSTOP)
        os.waitid(os.P_PID, self.process.pid, os.WSTOPPED)

    def thaw(self):
        self.process.send_signal(signal.SIGCONT)

    def kill(self):
        self.killed = True
        self.process.kill()
        self.process.wait()

    def close(self):
        """Stops the server, which must not have crashed and must drain cleanly."""
        if self.killed:
            return
        self.thaw()
        self.process.send_signal(signal.SIGTERM)
        try:
            assert self.process.wait(40) == 0, self.log_path.read_text()[-4000:]
        finally:
            self.kill()
