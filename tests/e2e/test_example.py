"""examples/task-tracker works as its README says."""

import json
import os
import subprocess
import sys

import pytest

from support import ROOT, run, scale
from support.ports import reserved_address
from support.server import wait_until

EXAMPLE = ROOT / "examples" / "task-tracker"
QUERIES = ["--query", EXAMPLE / "queries" / "tasks.gq"]


@pytest.fixture
def tracker(new_graph):
    return new_graph((EXAMPLE / "schema.pg").read_text(), (EXAMPLE / "seed.jsonl").read_text())


@pytest.fixture
def address():
    with reserved_address() as reserved:
        yield reserved


def test_a_worker_whose_task_was_taken_over_cannot_finish_it(tracker):
    def write(name, actor, params, status=0):
        arguments = [*QUERIES, "--as", actor, "--params", params]
        return tracker.json("mutate", name, *arguments, status=status)

    write("claim", "slow", '{"slug": "draw-mockups", "lease": "PT0S"}')
    (task,) = write("take_over", "quick", "{}")["rows"]
    assert (task["slug"], task["attempts"]) == ("draw-mockups", 2)
    assert write("take_over", "third", "{}")["rows"] == []
    for name in ("renew", "complete"):
        write(name, "slow", '{"slug": "draw-mockups", "attempts": 1}', status=4)
        write(name, "quick", '{"slug": "draw-mockups", "attempts": 2}')


@pytest.mark.stress
def test_each_task_is_completed_once_and_after_its_blockers_though_workers_die(tracker):
    command = [sys.executable, EXAMPLE / "worker.py", *tracker.address]

    def start(name):
        return subprocess.Popen([*command, "--lease", "PT3S", name], stdout=subprocess.PIPE)

    for number in range(2):
        with start(f"doomed-{number}") as doomed:
            doomed.stdout.readline()
            doomed.kill()
    workers = [start(f"worker-{number}") for number in range(scale(3, 16))]
    try:
        for worker in workers:
            worker.communicate(timeout=120)
            assert worker.returncode == 0
    finally:
        for worker in workers:
            worker.kill()

    check_history(tracker)


def check_history(tracker):
    blockers = [(line["from"], line["to"]) for line in tracker.export("--type", "Blocks")]
    done = []
    for block in tracker.json("changes", "poll", "--start", "beginning", "--op", "update")[
        "blocks"
    ]:
        for change in block["changes"]:
            assert change["id"] not in done
            assert all(first in done for first, then in blockers if then == change["id"])
            if change["after"]["properties"]["status"] == "done":
                done.append(change["id"])
    assert len(done) == len(tracker.export("--type", "Task"))


@pytest.mark.stress
def test_sixteen_workers_through_two_servers_while_workers_and_a_server_die(
    tracker, serve, address
):
    tokens = {f"worker-{number}": f"token-{number}" for number in range(16)}
    policy = (EXAMPLE / "tasks.policy.yaml").read_text().replace("[ada, ken]", str(list(tokens)))
    flags = ["--queries", EXAMPLE / "queries", "--policy", tracker.file(policy, ".yaml")]
    servers = [serve(tracker, *flags, *bind, tokens=tokens) for bind in (["--bind", address], [])]
    command = [sys.executable, EXAMPLE / "worker.py", "--lease", "PT4S"]
    workers = {
        name: subprocess.Popen(
            [*command, "--seconds-per-step", "0.4", "--server", servers[number % 2].url, name],
            env={**os.environ, "OMNIGRAPH_BEARER_TOKEN": token},
            stdout=subprocess.DEVNULL,
        )
        for number, (name, token) in enumerate(tokens.items())
    }

    def holders():
        board = tracker.json("query", "board", *QUERIES)["rows"]
        return [task["owner"] for task in board if task["status"] == "claimed"]

    try:
        doomed = wait_until(holders)[:3]
        for name in doomed:
            workers[name].kill()
        servers[0].kill()
        serve(tracker, *flags, "--bind", address, tokens=tokens)
        assert all(worker.wait(150) == 0 for name, worker in workers.items() if name not in doomed)
    finally:
        for worker in workers.values():
            worker.kill()
            worker.wait()
    check_history(tracker)


def test_workers_need_only_their_stored_queries(tracker, serve):
    tokens = {name: f"token-of-{name}" for name in ("ada", "ken")}
    flags = ["--queries", EXAMPLE / "queries", "--policy", EXAMPLE / "tasks.policy.yaml"]
    server = serve(tracker, *flags, tokens=tokens)
    command = [sys.executable, EXAMPLE / "worker.py", "--seconds-per-step", "0"]
    env = {**os.environ, "OMNIGRAPH_BEARER_TOKEN": tokens["ada"]}
    subprocess.run([*command, "--server", server.url, "ada"], env=env, check=True, timeout=120)
    check_history(tracker)
    server.post("queries/board", {}, actor="ken", status=404)
    server.post(
        "mutate", {"query": "query q() { delete Task where true }"}, actor="ken", status=403
    )


def test_the_mcp_configuration_offers_the_queries(tracker):
    arguments = json.loads((EXAMPLE / "mcp.json").read_text())["mcpServers"]["tasks"]["args"]
    arguments[arguments.index("--store") + 1] = tracker.store
    call = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "claim_next"}}
    reply = json.loads(run(*arguments, stdin=json.dumps(call), cwd=EXAMPLE).stdout)
    assert reply["result"]["structuredContent"]["rows"][0]["slug"] == "design-schema"
