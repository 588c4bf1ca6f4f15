"""Runs a workload on Omnigraph and the peers, checks that the answers agree, prints the ratios."""

import argparse
import math
import statistics
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from harness.engines import PEER_MODULES, Omnigraph, Peer, Timing
from harness.workload import Query, Rows, Table


def argument_parser(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--scale", type=float, default=1, help="of the data (default: 1)")
    parser.add_argument("--peers", nargs="*", choices=PEER_MODULES, default=list(PEER_MODULES))
    parser.add_argument("--only", nargs="*", metavar="QUERY", help="run only these queries")
    parser.add_argument("--rounds", type=int, default=3, help="timed rounds after the first")
    parser.add_argument("--no-load", action="store_true", help="reuse the last run's databases")
    parser.add_argument("--explain", action="store_true", help="print Omnigraph's plans")
    return parser


def same_value(ours: Any, theirs: Any) -> bool:
    if isinstance(ours, list):
        return len(ours) == len(theirs) and all(map(same_value, ours, sorted(theirs)))
    if isinstance(ours, float):
        return math.isclose(ours, theirs, rel_tol=1e-9)
    return bool(ours == theirs)


def same_rows(ours: Rows, theirs: Rows, ordered: bool) -> bool:
    if not ordered:
        ours, theirs = sorted(ours), sorted(theirs)
    return len(ours) == len(theirs) and all(
        len(left) == len(right) and all(map(same_value, left, right))
        for left, right in zip(ours, theirs, strict=True)
    )


def check_answers(query: Query, ours: Timing, theirs: Timing, peer: str) -> None:
    for parameters, left, right in zip(query.calls, ours.rows, theirs.rows, strict=True):
        if not same_rows(left, right, query.ordered):
            raise SystemExit(
                f"{query.name} {parameters}: omnigraph gives {left[:5]}, {peer} gives {right[:5]}"
            )


def print_plan(ours: Omnigraph, query: Query) -> None:
    for tree, depth, node, detail in ours.run(query.gq, query.calls[:1], explain=True).rows[0]:
        if tree != "logical":
            print(f"    {'  ' * depth}{node} {detail}")


class Comparison:
    def __init__(self, options: argparse.Namespace, data: Path, queries: Sequence[Query]) -> None:
        self.options = options
        self.data = data
        self.queries = [one for one in queries if options.only is None or one.name in options.only]
        self.ours = Omnigraph(data / "omnigraph")
        self.peers = [Peer(name, data / name) for name in options.peers]

    def load(self, tables: Sequence[Table]) -> None:
        if self.options.no_load:
            return
        print(f"{'load':<12}{'seconds':>10}{'memory MB':>12}{'disk MB':>10}")
        engines: list[Omnigraph | Peer] = [self.ours, *self.peers]
        for engine in engines:
            load = engine.load(tables, self.data)
            sizes = f"{load.memory_bytes / 1e6:>12.0f}{load.disk_bytes / 1e6:>10.0f}"
            print(f"{engine.name:<12}{load.seconds:>10.1f}{sizes}", flush=True)

    def run_query(self, query: Query) -> float | None:
        """Prints its line, and returns how many times faster than the faster peer it is."""
        ours = self.ours.time(query, self.options.rounds)
        if not any(ours.rows):
            raise SystemExit(f"{query.name} finds nothing, so it measures nothing")
        line = f"{query.name:<12}{ours.mean * 1e3:>12.4f}"
        means = []
        for peer in self.peers:
            theirs = peer.time(query, self.options.rounds)
            if theirs:
                check_answers(query, ours, theirs, peer.name)
                means.append(theirs.mean)
            line += f"{theirs.mean * 1e3:>12.3f}" if theirs else f"{'failed':>12}"
        ratio = min(means) / ours.mean if means else None
        print(line + (f"{ratio:>10.1f}x" if ratio else ""), flush=True)
        if self.options.explain:
            print_plan(self.ours, query)
        return ratio

    def run_queries(self) -> None:
        names = "".join(f"{peer.name:>12}" for peer in self.peers)
        print(f"\n{'ms per call':<12}{'omnigraph':>12}{names}{'faster by':>11}")
        ratios = [ratio for query in self.queries if (ratio := self.run_query(query))]
        if ratios:
            mean = statistics.geometric_mean(ratios)
            print(f"geometric mean {mean:.1f}x, least {min(ratios):.1f}x; all answers agree")
        print(f"omnigraph's peak memory: {self.ours.memory_bytes() / 1e6:.0f} MB")

    def close(self) -> None:
        self.ours.close()
        for peer in self.peers:
            peer.close()
