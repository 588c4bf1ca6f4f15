"""Makes the example graph and lets several processes race for its tasks."""

import argparse
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from worker import QUERIES, GuardFailed, Tracker, report

HERE = Path(__file__).parent
WORKERS = ["ada", "brian", "grace", "ken"]
LEASE = "PT2S"


def heading(text: str) -> None:
    print(f"\n== {text}", flush=True)


def try_to_claim(tracker: Tracker, slug: str) -> bool:
    try:
        tracker.write("claim", slug=slug, lease=LEASE)
    except GuardFailed as refusal:
        report(tracker, f"exit 4: {refusal}")
        return False
    report(tracker, f"won {slug}")
    return True


def demonstrate(omnigraph: str, store: str) -> None:
    def show(*arguments: str | Path) -> None:
        subprocess.run([omnigraph, *arguments], check=True)

    heading(f"A graph of tasks in {store}")
    show("init", "--schema", HERE / "schema.pg", store)
    show("load", "--data", HERE / "seed.jsonl", "--mode", "append", store)
    show("query", "ready", "--query", QUERIES, "--store", store)

    heading("Eight processes claim one task at once")
    racers = [Tracker(omnigraph, f"racer-{number}", store) for number in range(1, 9)]
    with ThreadPoolExecutor(len(racers)) as pool:
        winners = sum(pool.map(lambda racer: try_to_claim(racer, "design-schema"), racers))
    if winners != 1:
        sys.exit(f"{winners} processes won the claim")

    heading("The winner never comes back. Four workers wait out its lease and do all the work")
    command = [sys.executable, str(HERE / "worker.py"), "--omnigraph", omnigraph, "--lease", LEASE]
    workers = [subprocess.Popen([*command, "--store", store, name]) for name in WORKERS]
    if any([worker.wait() for worker in workers]):
        sys.exit("a worker failed")
    show("query", "board", "--query", QUERIES, "--store", store)

    heading("Who changed the contested task")
    show("history", "Task", "design-schema", "--store", store)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--omnigraph", default="omnigraph", help="the program to run")
    parser.add_argument("--store", help="keep the graph here, not in a temporary directory")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        demonstrate(options.omnigraph, options.store or f"{scratch}/tasks.omni")
    if options.store:
        heading("To see this graph in the web console, run this and open http://127.0.0.1:8080")
        print(f"{options.omnigraph}-server --store {options.store} --unauthenticated")
