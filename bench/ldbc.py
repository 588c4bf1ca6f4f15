"""Reads of the LDBC Social Network Benchmark beside LadybugDB, Kuzu and DuckDB; not audited.

Then a copy of the graph takes many small commits, with no manual maintenance, and the reads are
timed on the two in turn.
"""

import math
import shutil
import statistics
from collections.abc import Sequence
from contextlib import closing

import numpy as np

from harness.comparison import Comparison, Outcome, argument_parser, mean_of, print_rows
from harness.engines import Omnigraph
from harness.report import table_row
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
TURNS = 9
# One round of a short read is over before the processor's caches are warm.
LEAST_TURN_SECONDS = 0.02
# A read that takes every peer this long says more about our phrasing of it than about the peers.
SUSPECT_SECONDS = 1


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


def warm_seconds(graph: Omnigraph, query: Query) -> float:
    """The median call after a first round."""
    round_seconds = sum(graph.run(query.gq, query.calls).seconds)
    rounds = math.ceil(LEAST_TURN_SECONDS / round_seconds)
    seconds = graph.run(query.gq, [*query.calls] * (1 + rounds)).seconds
    return statistics.median(seconds[len(query.calls) :])


def compare_aged(new: Omnigraph, aged: Omnigraph, queries: Sequence[Query]) -> str:
    print(f"{'ms per call':<12}{'before':>12}{'after':>12}{'slower by':>11}")
    ratios = []
    for query in queries:
        times = [[warm_seconds(graph, query) for graph in (new, aged)] for _ in range(TURNS)]
        before, after = map(min, zip(*times, strict=True))
        ratios.append(after / before)
        print(f"{query.name:<12}{before * 1e3:>12.4f}{after * 1e3:>12.4f}{ratios[-1] - 1:>11.0%}")
    worst = queries[ratios.index(max(ratios))].name
    return (
        f"{statistics.geometric_mean(ratios) - 1:.0%} slower by geometric mean,"
        f" and {max(ratios) - 1:.0%} at worst ({worst}); each graph's best of {TURNS} turns"
    )


def print_summary(outcomes: Sequence[Outcome], load_rows: list[str]) -> None:
    planned, from_text = load_rows, []
    for prefix, kind in (("IS", "short"), ("IC", "complex")):
        group = [one for one in outcomes if one.query.name.startswith(prefix)]
        suspect = [one for one in group if one.planned.theirs >= SUSPECT_SECONDS]
        if sound := [one for one in group if one not in suspect]:
            work = f"LDBC, {len(sound)} {kind} reads"
            planned.append(mean_of([one.planned for one in sound]).row(work))
            from_text.append(mean_of([one.from_text for one in sound]).row(work))
        planned += [one.planned.row(f"LDBC, {one.query.name}", has_ratio=False) for one in suspect]
    print_rows("beside peers", planned)
    print_rows("from the text", from_text)


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument(
        "--commits", type=int, default=50_000, help="small commits (default: 50000)"
    )
    parser.set_defaults(query_seconds=1, call_seconds=2)
    options = parser.parse_args()
    sizes = Sizes(options.scale)
    data = cached(f"snb-{options.scale:g}", lambda directory: generate(directory, sizes))
    with closing(Comparison(options, data, reads(sizes))) as comparison:
        loads = comparison.load(list(TABLES.values()))
        print_summary(comparison.run_queries(), [one.row("LDBC, load") for one in loads])
        for peer in comparison.peers:
            peer.close()
        if options.commits:
            shutil.rmtree(data / "aged", ignore_errors=True)
            with closing(Omnigraph(shutil.copytree(data / "omnigraph", data / "aged"))) as aged:
                commit_updates(aged, sizes, options.commits)
                print(f"\nafter {options.commits} small commits")
                result = compare_aged(comparison.ours, aged, comparison.queries)
            work = f"{len(comparison.queries)} LDBC reads after {options.commits:,} small commits"
            print_rows("with size and age", [table_row(work, "`ldbc`", result)])


if __name__ == "__main__":
    main()
