"""examples/task-tracker works as its README says."""

import subprocess
import sys

import pytest

from support import ROOT, program, scale

EXAMPLE = ROOT / "examples" / "task-tracker"
QUERIES = ["--query", EXAMPLE / "queries" / "tasks.gq"]


@pytest.fixture
def tracker(new_graph):
    return new_graph((EXAMPLE / "schema.pg").read_text(), (EXAMPLE / "seed.jsonl").read_text())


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
    command = [sys.executable, EXAMPLE / "worker.py", "--omnigraph", program(), *tracker.address]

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
