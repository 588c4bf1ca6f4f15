"""Three servers on one bucket, with kills and lost replies, judged by Porcupine."""

import http.client
import json
import os
import random
import shutil
import subprocess
import threading
import time

import pytest

from support import in_parallel, scale
from support.proxy import Fault, at_random
from support.server import wait_until
from support.tasks import CLAIM, INCREMENT, LOOK_UP, RELEASE, SCHEMA, call, task

SOURCES = {"read": LOOK_UP, "claim": CLAIM, "release": RELEASE, "increment": INCREMENT}
CLIENTS = 9
KILLS = scale(3, 60)
OPERATIONS_BETWEEN_KILLS = 120


@pytest.fixture
def is_linearizable():
    if shutil.which("check-linearizable") is None:
        reason = "the checker is not built; `./dev setup` builds it"
        (pytest.fail if os.environ.get("CI", "").lower() in ("true", "1") else pytest.skip)(reason)

    def check(history):
        done = subprocess.run(["check-linearizable"], input=json.dumps(history), text=True)
        assert done.returncode in (0, 1), "the checker reached no verdict"
        return done.returncode == 0

    return check


def attempt(server, kind, key, actor, drops_reply):
    """What became of one operation; None if it surely had no effect."""
    body = call(SOURCES[kind], slug=key, me=actor)
    route = "query" if kind == "read" else "mutate"
    try:
        if drops_reply:
            connection = server.connect()
            connection.request("POST", server.path(route), json.dumps(body))
            connection.close()
            return {"outcome": "unknown"}
        reply = server.request("POST", route, body, status=None)
    except ConnectionRefusedError:
        return None
    except (OSError, http.client.HTTPException):
        return {"outcome": "unknown"}
    if reply.status == 200:
        return {"outcome": "ok", **reply.json["rows"][0]}
    if reply.status == 412:
        return {"outcome": "refused", **reply.json["precondition_failure"]["values"]}
    assert reply.status in (409, 429, 503), reply.text
    return {"outcome": "unknown"} if reply.json["disposition"]["effects"] == "unknown" else None


def test_histories_are_linearizable(is_linearizable, new_s3_graph, proxy, serve):
    # Each unknown outcome doubles the checker's search, so clients move on to other rows.
    graph = new_s3_graph(SCHEMA, [task(f"t{i}") for i in range(2 * KILLS + 6)])
    servers = [serve(graph) for _ in range(3)]
    proxy.choose_fault = at_random({Fault.DROP_REPLY: 0.02, Fault.ERROR_AFTER: 0.01})
    history, kills, stop = [], [], threading.Event()

    def work(client):
        choices = random.Random(client)
        while not stop.is_set():
            operation = {
                "kind": choices.choice([*SOURCES, "read"]),
                "key": f"t{2 * len(kills) + choices.randrange(3)}",
                "actor": f"agent-{client % 3}",
            }
            began = time.monotonic_ns()
            outcome = attempt(choices.choice(servers), *operation.values(), choices.random() < 0.02)
            if outcome and (operation["kind"], outcome["outcome"]) != ("read", "unknown"):
                history.append(
                    {**operation, **outcome, "call": began, "return": time.monotonic_ns()}
                )

    def kill_and_restart():
        for kill in range(KILLS + 1):
            wanted = len(history) + OPERATIONS_BETWEEN_KILLS
            wait_until(lambda wanted=wanted: stop.is_set() or len(history) >= wanted, 120)
            if kill < KILLS:
                servers[kill % 3].kill()
                servers[kill % 3] = serve(graph)
                kills.append(kill)

    def play(role):
        try:
            work(role) if role < CLIENTS else kill_and_restart()
        finally:
            stop.set()

    in_parallel(CLIENTS + 1, play)
    proxy.choose_fault = lambda _: None
    assert {operation["outcome"] for operation in history} == {"ok", "refused", "unknown"}
    assert is_linearizable(history)

    # The checker must notice a read that misses an acknowledged increment.
    done = next(each for each in history if (each["kind"], each["outcome"]) == ("increment", "ok"))
    stale = {**done, "kind": "read", "count": 0, "call": done["return"] + 1}
    assert not is_linearizable([*history, {**stale, "return": done["return"] + 2}])
