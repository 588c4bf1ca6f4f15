"""Ordered indexes give the answers of a plain sort, at a cost that the table does not raise."""

import json
import operator
import re
from pathlib import Path
from random import Random

import pytest

from query_model.reads import sort_rows
from support import scale
from support.graph import edge, node
from support.server import wait_until

VALUES = {
    "state": ("enum(done, open)", ["done", "open", "open"]),
    "rank": ("I32?", [None, -2, 0, 1, 7]),
    "size": ("U64", [0, 5, 2**63 - 1, 2**63 + 1]),
    "score": ("F64?", [None, -1e300, -0.5, -0.0, 0.0, 0.25, 3.0]),
    "flag": ("Bool?", [None, False, True]),
    "day": ("Date", ["1969-12-31", "2024-02-29", "2026-03-01"]),
    "text": ("String?", [None, "", "a", "a\0", "a\0b", "ab", "é", "z" * 300, "z" * 300 + "a"]),
    "at": ("I64", range(-5000, 5000)),
}
INDEXES = [
    ["k"],
    ["state", "rank", "at"],
    ["state"],
    ["flag", "text"],
    ["text"],
    ["score", "size"],
    ["size"],
    ["day"],
    ["at"],
]
TYPES = {"k": "String"} | {name: re.sub("enum.*", "String", t) for name, (t, _) in VALUES.items()}
SCHEMA = (
    "node T { k: String @key "
    + " ".join(f"{name}: {declared}" for name, (declared, _) in VALUES.items())
    + "".join(f" @index({', '.join(members)})" for members in INDEXES[1:])
    + " } edge Blocks: T -> T"
)
TESTS = {"=": operator.eq, "<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
ROWS = 6500


class Model:
    """One branch's rows, and random queries that suit the indexes with what they must give."""

    def __init__(self, random):
        self.random = random
        self.rows = {}
        self.blocked = set()

    def value(self, name):
        if name == "k":
            return f"k{self.random.randrange(2 * ROWS)}"
        return self.random.choice(VALUES[name][1])

    def new_rows(self, count):
        rows = ({name: self.value(name) for name in TYPES} for _ in range(count))
        drawn = {row["k"]: row for row in rows}
        self.rows |= drawn
        return [node("T", **row) for row in drawn.values()]

    def match(self):
        """The text of a match, its parameters, its rows, and the members that an order may use."""
        members = self.random.choice(INDEXES)
        fixed = self.random.randrange(len(members) + (members != ["k"]))
        tests = [(name, "=") for name in members[:fixed]]
        for name in members[fixed : fixed + 1] * self.random.randrange(3):
            prefix = ["starts_with"] * 3 * (name in ("k", "text"))
            tests += [(name, self.random.choice([*TESTS, *prefix]))] * (
                name not in ("flag", "state")
            )
        tests += [("at", self.random.choice(["<", ">"]))] * (self.random.random() < 0.3)

        rows, conditions, parameters = list(self.rows.values()), [], {}
        for name, sign in tests:
            value = self.value(name)
            if value is None and sign == "=":
                conditions.append(f"$t.{name} is null")
                rows = [row for row in rows if row[name] is None]
                continue
            if name == "k" and sign == "starts_with":
                value = value[:4]
            conditions.append(f"$t.{name} {sign} $p{len(parameters)}")
            parameters[f"p{len(parameters)}"] = (TYPES[name], value)
            holds = TESTS.get(sign, str.startswith)
            rows = [r for r in rows if None not in (r[name], value) and holds(r[name], value)]
        if self.random.random() < 0.3:
            conditions.append("not exists { $b: T, $b blocks $t }")
            rows = [row for row in rows if row["k"] not in self.blocked]
        where = f"where {' and '.join(conditions)}" if conditions else ""
        return f"match {{ $t: T }} {where}", parameters, rows, members[fixed:] + ["k"]

    def order(self, members, rows):
        texts, keys = [], []
        for name in dict.fromkeys(members[: self.random.randint(1, len(members))]):
            descending, nulls = (
                self.random.random() < 0.5,
                self.random.choice(["", "first", "last"]),
            )
            texts.append(f"$t.{name}{' desc' * descending}{nulls and ' nulls ' + nulls}")
            first = nulls == "first" if nulls else not descending
            keys.append((operator.itemgetter(name), descending, first))
        rows = sort_rows(sorted(rows, key=operator.itemgetter("k")), keys)
        return f"order {{ {', '.join(texts)} }}", [row["k"] for row in rows]

    def check_read(self, call):
        match, parameters, rows, members = self.match()
        form = self.random.randrange(6)
        if form == 0:
            found = call("query", f"{match} return {{ $t.k as k }}", parameters)
            assert sorted(row["k"] for row in found) == sorted(row["k"] for row in rows)
        elif form == 1 and members[0] != "flag":
            extremes = f"min($t.{members[0]}) as least, max($t.{members[0]}) as most"
            (found,) = call("query", f"{match} return {{ {extremes} }}", parameters)
            values = [row[members[0]] for row in rows if row[members[0]] is not None]
            assert found.get("least") == min(values, default=None)
            assert found.get("most") == max(values, default=None)
        else:
            order, keys = self.order(members, rows)
            limit, offset = self.random.choice([1, 3, 40]), self.random.choice([0, 0, 5])
            cut = f"limit {limit} offset {offset}"
            if form == 2 and len(keys) < 500:
                cut, limit, offset = "", len(keys), 0
            outputs = ", ".join(f"$t.{name} as {name}" for name in TYPES)
            found = call("query", f"{match} return {{ {outputs} }} {order} {cut}", parameters)
            # Some values are read from the index's keys. As text, the two zeros differ.
            assert [[repr(row.get(name)) for name in TYPES] for row in found] == [
                [repr(self.rows[key][name]) for name in TYPES] for key in keys[offset:][:limit]
            ]

    def check_write(self, call):
        match, parameters, rows, members = self.match()
        order, keys = self.order(members, rows)
        limit = self.random.choice([1, 2, 150])
        name = self.random.choice(list(VALUES))
        value = self.value(name)
        text = f"{match} update $t set {{ {name}: $new }} {order} limit {limit} returning {{ k }}"
        found = call("mutate", text, parameters | {"new": (TYPES[name], value)})
        assert sorted(row["k"] for row in found) == sorted(keys[:limit])
        for key in keys[:limit]:
            self.rows[key] = self.rows[key] | {name: value}


def caller(server, branch="main"):
    def call(route, body, parameters):
        declared = ", ".join(f"${name}: {kind}" for name, (kind, _) in parameters.items())
        values = {name: value for name, (_, value) in parameters.items()}
        request = {"query": f"query q({declared}) {{ {body} }}", "params": values, "branch": branch}
        print(request)
        return server.post(route, request)["rows"]

    return call


@pytest.mark.parametrize("seed", range(scale(4, 40)))
def test_agrees_with_a_plain_sort(new_graph, serve, seed):
    model = Model(Random(seed))
    fold = ["always", "random", "never", None][seed % 4]
    graph = new_graph(SCHEMA, env={"OMNIGRAPH_FOLD": fold} if fold else {})
    rows = model.new_rows(ROWS)
    if seed % 2:
        rows.sort(key=lambda row: row["data"]["k"])
    model.blocked = set(model.random.sample(list(model.rows), ROWS // 4))
    blocks = [edge("Blocks", rows[0]["data"]["k"], key) for key in sorted(model.blocked)]
    graph.load(rows + blocks, env={"OMNIGRAPH_LOAD": "bulk"})
    server = serve(graph)

    def exercise(model, branch, steps):
        for _ in range(steps):
            check = model.random.choice([model.check_read, model.check_read, model.check_write])
            check(caller(server, branch))

    exercise(model, "main", 40)
    graph.json("branch", "create", "side")
    side = Model(model.random)
    side.rows, side.blocked = dict(model.rows), model.blocked
    graph.load(side.new_rows(300), "--branch", "side")
    for _ in range(10):
        exercise(side, "side", 3)
        model.check_read(caller(server))
    graph.json("branch", "merge", "side", "--into", "main")
    exercise(side, "main", 30)


QUEUE = "node Job { k: String @key  state: String  rank: I32  at: I64 @index  @index(state, rank) }"
LATEST = "query q() { match { $j: Job } return { $j.at as at } order { $j.at desc } limit 3 }"
PAGE = """query q() { match { $j: Job } where $j.k > "j000100"
                     return { $j.k } order { $j.k } limit 1 }"""
POP = """query q() { update Job set { state: "taken" } where state = "open"
                    order { rank desc } limit 1 returning { k } }"""


def load_jobs(graph, count, shuffled):
    numbers = Random(1).sample(range(count), count) if shuffled else range(count)
    text = "k,state,rank,at\n" + "".join(f"j{n:06},open,{n % 10},{n}\n" for n in numbers)
    graph.json("load", "--data", graph.file(text, ".csv"), "--type", "Job", "--mode", "append")


def with_stats(graph, command, source):
    done = graph.run(command, "-e", source, "--json", "--stats")
    return json.loads(done.stdout)["rows"], json.loads(done.stderr.splitlines()[-1])


def stored_orders(graph):
    return sorted(Path(graph.store).glob("indexes/*.order-*"))


@pytest.mark.parametrize("shuffled", [False, True])
def test_a_new_process_reads_no_more_of_a_larger_table(new_graph, shuffled):
    costs = []
    for count in (10_000, 80_000):
        graph = new_graph(QUEUE)
        load_jobs(graph, count, shuffled)
        assert not stored_orders(graph)
        for _ in range(2):
            latest, first = with_stats(graph, "query", LATEST)
            following, second = with_stats(graph, "query", PAGE)
            popped, third = with_stats(graph, "mutate", POP)
        assert [row["at"] for row in latest] == [count - 1, count - 2, count - 3]
        assert [*following[0].values(), popped[0]["k"]] == ["j000101", "j000019"]
        # Rows that came in order are their own index.
        assert len(stored_orders(graph)) == (3 if shuffled else 1)
        costs.append([stats["gets"] for stats in (first, second, third)])
    assert all(large <= small + 6 for small, large in zip(*costs, strict=True)), costs


def test_a_long_range_gives_each_row_once(new_graph):
    graph = new_graph(QUEUE)
    load_jobs(graph, 80_000, shuffled=False)
    source = """query q() { match { $j: Job } where $j.k >= "j010000" and $j.k < "j014200"
                            return { $j.at as at } order { $j.at } }"""
    assert "OrderedScan" in graph.run("query", "-e", "explain " + source).stdout
    assert [row["at"] for row in graph.rows(source)] == list(range(10_000, 14_200))


def test_a_damaged_order_is_named_and_mended(new_graph, serve):
    graph = new_graph(QUEUE)
    load_jobs(graph, 10_000, shuffled=True)
    expected = graph.rows(LATEST)
    (order,) = stored_orders(graph)
    order.chmod(0o600)
    order.write_bytes(order.read_bytes()[:-20] + bytes(20))
    assert order.name in graph.json("query", "-e", LATEST, status=1)["error"]
    assert order.name in graph.run("verify", "--json", status=1).stdout
    server = serve(graph)
    assert "corrupt" in server.request("POST", "query", {"query": LATEST}, status=500).text
    graph.json("repair", "--confirm")
    assert graph.rows(LATEST) == expected
    assert server.post("query", {"query": LATEST})["rows"] == expected
    graph.json("verify")


def test_a_server_takes_up_an_order_that_was_mended_since_it_opened_it(new_graph, serve):
    graph = new_graph(QUEUE)
    load_jobs(graph, 10_000, shuffled=True)
    graph.rows(LATEST)
    earliest = LATEST.replace(" desc", "")
    few = """query q() { match { $j: Job } where $j.at >= 5000 and $j.at < 5002
                         return { $j.at as at } order { $j.at } }"""
    servers = {source: serve(graph) for source in (earliest, few)}
    for server in servers.values():
        server.post("query", {"query": LATEST})
    (order,) = stored_orders(graph)
    order.chmod(0o600)
    order.write_bytes(bytes(order.stat().st_size))
    graph.json("repair", "--confirm")
    for source, server in servers.items():
        assert server.post("query", {"query": source})["rows"] == graph.rows(source)


def test_a_server_sorts_in_the_background_what_a_query_has_no_time_for(new_graph, serve):
    graph = new_graph(QUEUE)
    load_jobs(graph, 20_000, shuffled=True)
    server = serve(graph, "--timeout", "100ms")

    def is_sorted():
        server.request("POST", "query", {"query": LATEST}, status=None)
        return stored_orders(graph)

    wait_until(is_sorted)


def test_optimize_stores_the_orders_for_readers_that_may_not_write(new_graph):
    graph = new_graph(QUEUE)
    load_jobs(graph, 10_000, shuffled=True)
    graph.json("optimize")
    assert len(stored_orders(graph)) == 3
    assert with_stats(graph, "query", LATEST)[1]["puts"] == 0
