"""Reads of the LDBC Social Network Benchmark beside LadybugDB and Kuzu; not an audited run.

Then a copy of the graph takes many small commits, with no manual maintenance, and the reads are
timed on the two in turn.
"""

import shutil
import statistics
from collections.abc import Sequence
from contextlib import closing

import numpy as np

from harness.comparison import Comparison, argument_parser
from harness.engines import Omnigraph
from harness.workload import Parameters, Query, cached
from snb.data import END, SEED, START, TABLES, TAGS, Sizes, generate
from snb.reads import reads

ADD_COMMENT = """query q($id: I64, $new: String, $person: String, $parent: String, $tag: String,
                         $date: I64) {
  insert Message { id: $id, isPost: false, creationDate: $date, locationIP: "10.0.1",
                   browserUsed: "browser-1", content: "I agree", length: 7 }
  insert HasCreator { from: $new, to: $person }
  insert ReplyOf { from: $new, to: $parent }
  insert HasTag { from: $new, to: $tag } }"""
ADD_LIKE = """query q($person: String, $parent: String, $date: I64) {
  insert Likes { from: $person, to: $parent, creationDate: $date } }"""
ADD_MEMBER = """query q($forum: String, $person: String, $date: I64) {
  insert HasMember { from: $forum, to: $person, joinDate: $date } }"""
ADD_FRIEND = """query q($person: String, $other: String, $date: I64) {
  insert Knows { from: $person, to: $other, creationDate: $date } }"""
# Of every hundred commits.
MIX = {ADD_COMMENT: 40, ADD_LIKE: 35, ADD_MEMBER: 23, ADD_FRIEND: 2}
# The two graphs take turns, and the best of each counts. One turn varies by more than they differ.
TURNS = 15


def commit_updates(graph: Omnigraph, sizes: Sizes, commits: int) -> None:
    random = np.random.default_rng(SEED + 3)
    limits = {
        "person": sizes.people,
        "other": sizes.people,
        "parent": sizes.messages,
        "forum": sizes.forums,
        "tag": TAGS,
    }

    def parameters(number: int) -> Parameters:
        new = sizes.messages + number
        ids = {name: str(random.integers(limit)) for name, limit in limits.items()}
        return {**ids, "id": new, "new": str(new), "date": int(random.integers(START, END))}

    for first in range(0, commits, 100):
        for source, share in MIX.items():
            graph.run(source, [parameters(first + i) for i in range(share)])


def compare_aged(new: Omnigraph, aged: Omnigraph, queries: Sequence[Query], rounds: int) -> None:
    print(f"{'ms per call':<12}{'before':>12}{'after':>12}{'slower by':>11}")
    ratios = []
    for query in queries:
        times = [[graph.time(query, rounds).mean for graph in (new, aged)] for _ in range(TURNS)]
        before, after = map(min, zip(*times, strict=True))
        ratios.append(after / before)
        print(f"{query.name:<12}{before * 1e3:>12.4f}{after * 1e3:>12.4f}{ratios[-1] - 1:>11.0%}")
    print(f"geometric mean {statistics.geometric_mean(ratios) - 1:.0%} slower")


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument(
        "--commits", type=int, default=50_000, help="small commits (default: 50000)"
    )
    options = parser.parse_args()
    sizes = Sizes(options.scale)
    data = cached(f"snb-{options.scale:g}", lambda directory: generate(directory, sizes))
    with closing(Comparison(options, data, reads(sizes))) as comparison:
        comparison.load(list(TABLES.values()))
        comparison.run_queries()
        if options.commits:
            shutil.rmtree(data / "aged", ignore_errors=True)
            with closing(Omnigraph(shutil.copytree(data / "omnigraph", data / "aged"))) as aged:
                commit_updates(aged, sizes, options.commits)
                print(f"\nafter {options.commits} small commits")
                compare_aged(comparison.ours, aged, comparison.queries, options.rounds)


if __name__ == "__main__":
    main()
