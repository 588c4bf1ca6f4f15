"""The Python package's methods, each against a graph in this process and through a server."""

import asyncio
import io
import pickle
import random
import re
import subprocess
import sys
import threading
import tomllib
from contextlib import closing
from datetime import UTC, date, datetime, timedelta, timezone
from decimal import Decimal
from functools import partial

import numpy
import polars
import pyarrow
import pytest

import omnigraphdb
from support import ROOT, edge, in_parallel, node
from support.manual import sections
from support.minio import BUCKET
from support.package import TOKEN, only_embedded, only_remote
from support.programs import PACKAGES
from support.proxy import Fault, FaultProxy
from support.server import wait_until

SCHEMA = """
node Task {
  slug: String @key  status: enum(open, claimed)  owner: String?  credit: I64?  due: DateTime?
  body: Blob?  @range(credit, 0..1000)
}
node Note { text: String }
edge Blocks: Task -> Task { since: Date?  @key(@src, @dst) }
"""
QUERIES = """
query claim($slug: String) {
  update Task set { status: "claimed", owner: actor() }
    where slug = $slug if status = "open" and due is null returning { slug, owner }
}
query next() {
  update Task set { status: "claimed" } where status = "open" limit 1 returning { slug }
}
query credit($slug: String) { match { $t: Task { slug: $slug } } return { $t.credit as credit } }
query set_credit($slug: String, $to: I64) { update Task set { credit: $to } where slug = $slug }
query board() { match { $t: Task } return { $t.slug as slug, $t.status as status } order { slug } }
"""
NOON = datetime(2026, 3, 1, 12, tzinfo=UTC)


def tasks(*slugs, **more):
    return [{"slug": slug, "status": "open", **more} for slug in slugs]


def credit_of(graph, slug):
    return graph.query(QUERIES, {"slug": slug}, name="credit")[0]["credit"]


@pytest.fixture
def graph(opener):
    graph = opener(SCHEMA, QUERIES)
    graph.load(tasks("a", "b", credit=100), type="Task")
    return graph


def test_a_claim_has_one_winner_and_the_losers_see_why(graph):
    def claim(_):
        try:
            return graph.mutate(QUERIES, {"slug": "a"}, name="claim", actor="ada", message="mine")
        except omnigraphdb.PreconditionFailed as lost:
            return lost

    outcomes = in_parallel(8, claim)
    (won,) = [each for each in outcomes if isinstance(each, omnigraphdb.Result)]
    assert (won.rows, won.affected_nodes) == ([{"slug": "a", "owner": "ada"}], 1)
    assert graph.commit_show(won.commit_id)["message"] == "mine"
    outcomes.remove(won)
    for lost in map(pickle.loads, map(pickle.dumps, outcomes)):
        assert (lost.kind, lost.id, lost.values["status"]) == ("guard", "a", "claimed")
        assert (lost.reason, lost.effects, lost.action) == (
            "precondition_failed",
            "none",
            "refresh",
        )

    graph.load(tasks("late", due=NOON), type="Task")
    with pytest.raises(omnigraphdb.PreconditionFailed) as lost:
        graph.mutate(name="claim", params={"slug": "late"})
    assert lost.value.values == {"status": "open", "due": NOON}


def test_a_result_is_a_sequence_that_shows_as_a_table(graph):
    graph.load(tasks("<b>\x1b[2J"), type="Task")
    result = graph.query(name="board")
    assert (len(result), result.columns, result[-1]["slug"]) == (3, ["slug", "status"], "b")
    assert list(result) == result.rows == pickle.loads(pickle.dumps(result)).rows
    assert result.commit_id == graph.snapshot()["graph_commit_id"]
    assert re.search(
        r"slug +\| status\n-+\+-+\n<b>\\x1b\[2J \| open\n.*\(3 rows\)", repr(result), re.S
    )
    assert "<td>&lt;b&gt;\\x1b[2J</td>" in result._repr_html_()
    assert not graph.query(name="credit", params={"slug": "none"})
    assert graph.mutate(name="set_credit", params={"slug": "a", "to": 1})
    assert not graph.mutate(name="set_credit", params={"slug": "none", "to": 1})
    assert graph.query("branch list").to_pandas()["name"].tolist() == ["main"]


@only_embedded
def test_a_call_with_no_options_answers_as_one_with_options_does(graph):
    """An option sends a call through the table of operations, which the others go around."""

    def outcome(method, *arguments, **named):
        try:
            result = method(*arguments, **named)
        except omnigraphdb.Error as error:
            return type(error), error.details
        return result.rows, list(result.details.items()), bool(result), result.affected_nodes

    graph.branch_create("side")
    graph.load([{"text": "a note"}], type="Note", branch="side")
    reads = [
        "query q() { match { $t: Task } return { $t, actor() as who } order { $t.slug } }",
        'query q($j: Json = 1) { match { $t: Task { slug: "a" } } return { $j as j } }',
        'query q() { match { $n: Note } return { $n } order { bm25($n.text, "note") } limit 1 }',
        'query q() { match { $t: Task { slug: "none" } } return { $t.slug } }',
        "explain query q() { match { $t: Task } return { $t.slug } }",
        "show all;",
        "query q( {",
        "",
    ]
    calls = [(text, None, None) for text in reads]
    calls += [(QUERIES, None, name) for name in (None, "", "board", "nope", 7)]
    calls += [(QUERIES, given, "credit") for given in ({"slug": "a"}, {"slug": 1}, {}, ["a"], "a")]
    calls += [(QUERIES, {"slug": "none"}, "claim")]
    calls += [(QUERIES, {"slug": slug, "to": -1}, "set_credit") for slug in ("a", "none")]
    for text, params, name in calls:
        for branch in (None, "side", "nope", ""):
            for method in (graph.query, graph.mutate):
                call = partial(outcome, method, text, params, name=name, branch=branch, actor="ada")
                assert call() == call(settings={}), (method, text, params, name, branch)

    for slug, options in [("a", {}), ("b", {"settings": {}})]:
        won = graph.mutate(
            QUERIES, {"slug": slug}, name="claim", branch="side", actor="ada", **options
        )
        assert (won.affected_nodes, won.rows) == (1, [{"slug": slug, "owner": "ada"}])
        assert (won.details["branch"], won.details["actor_id"]) == ("side", "ada")
        assert won.details["commit"] == graph.commit_show(won.commit_id)

    # What a read reports is put together later, but is that of its own time.
    before, read = graph.query(QUERIES, name="board").details, graph.query(QUERIES, name="board")
    graph.mutate(QUERIES, name="next")
    graph.close()
    assert read.details == before


def test_each_mistake_raises_its_own_exception_and_changes_nothing(graph, tmp_path):
    head = graph.snapshot()["graph_commit_id"]
    loop = []
    loop.append(loop)
    to = {"slug": "a", "to": 1}

    def failing_rows():
        yield from tasks("c")
        raise ZeroDivisionError

    def set_credit(params=to, **options):
        return graph.mutate(name="set_credit", params=params, **options)

    for kind, text, call in [
        (
            "InvalidQuery",
            "Nope",
            lambda: graph.query("query q() { match { $t: Nope } return { $t } }"),
        ),
        ("InvalidQuery", "mutat", lambda: graph.query(QUERIES, name="next")),
        ("InvalidInput", "mutation", lambda: graph.query(name="next")),
        ("InvalidInput", "expected a string", lambda: graph.query(5)),
        ("InvalidInput", "JSON", lambda: graph.query("\ud800")),
        ("InvalidInput", "no type for", lambda: set_credit(to | {"to": object()})),
        ("InvalidInput", "read_text", lambda: graph.schema_apply(tmp_path / "schema.pg")),
        ("InvalidInput", "not .csv", lambda: graph.export(tmp_path / "tasks.csv")),
        ("InvalidInput", "pass None", lambda: set_credit(to | {"to": float("nan")})),
        ("InvalidInput", "holds itself", lambda: set_credit(to | {"to": loop})),
        ("InvalidInput", "range", lambda: set_credit(to | {"to": 2**70})),
        ("InvalidInput", "if_commit", lambda: set_credit(if_commit=None)),
        ("InvalidInput", "did you mean 'message'", lambda: set_credit(mesage="x")),
        ("InvalidInput", "row 2: expected a dict", lambda: graph.load([*tasks("c"), 5], "Task")),
        ("InvalidInput", "list of rows", lambda: graph.load({"slug": ["c"]}, "Task")),
        ("InvalidSchema", "expected", lambda: graph.schema_apply("node {")),
        ("ConstraintViolation", "credit", lambda: set_credit(to | {"to": -1})),
        ("KeyConflict", "'a'", lambda: graph.load(tasks("a"), type="Task")),
        ("NotFound", "nowhere", lambda: graph.query(name="board", branch="nowhere")),
        ("AlreadyExists", "main", lambda: graph.branch_create("main")),
        ("PreconditionFailed", "version", lambda: set_credit(if_manifest_version=99)),
    ]:
        with pytest.raises(getattr(omnigraphdb, kind), match=text):
            call()
    with pytest.raises(ZeroDivisionError):
        graph.load(failing_rows(), type="Task")
    with pytest.raises(FileNotFoundError):
        graph.load(tmp_path / "missing.csv", type="Task")
    assert graph.load([], type="Task")["commit"] is None
    assert graph.snapshot()["graph_commit_id"] == head
    graph.close()
    with pytest.raises(omnigraphdb.UsageError, match="closed"):
        graph.query(name="board")


def test_every_type_comes_back_as_pythons_own_from_every_kind_of_call(opener):
    values = {
        "String": "a\0é😀",
        "Bool": True,
        "I32": -(2**31),
        "I64": -(2**63),
        "U32": 2**32 - 1,
        "U64": 2**64 - 1,
        "F32": float(numpy.float32(0.1)),
        "F64": 0.1,
        "Date": date(1, 1, 1),
        "DateTime": datetime(1969, 12, 31, 23, 59, 59, 999_000, UTC),
        "[Date]": [date(2026, 3, 1)],
        "[String]": [],
        "Json": {"$date": ["not one", 2**70]},
        "Vector(2)": numpy.array([0.1, -2], numpy.float32),
    }
    row = {f"p{place}": value for place, value in enumerate(values.values())}
    types = dict(zip(row, values, strict=True))
    properties = " ".join(f"{name}: {kind}?" for name, kind in types.items())
    graph = opener(f"node T {{ k: I32 @key {properties} }}")
    parameters = ", ".join(f"${name}: {kind}?" for name, kind in types.items())
    assigned = ", ".join(f"{name}: ${name}" for name in row)
    insert = f"query q($k: I32, {parameters}) {{ insert T {{ k: $k, {assigned} }}"
    insert += f" returning {{ {', '.join(row)} }} }}"
    outputs = ", ".join(f"$t.{name} as {name}" for name in row)
    read = f"query q($k: I32) {{ match {{ $t: T {{ k: $k }} }} return {{ {outputs} }} }}"

    def check(found, wanted):
        numpy.testing.assert_equal(found, wanted)
        assert list(map(type, found.values())) == list(map(type, wanted.values()))

    for key, wanted in [(1, row), (2, dict.fromkeys(row))]:
        for _ in range(2):
            written = graph.mutate(insert, {"k": key, **wanted}, idempotency_key=f"{key}")
            check(written[0], wanted)
            table = graph.query(read, {"k": key}).to_arrow()
            assert written.to_arrow().equals(table)
            assert pickle.loads(pickle.dumps(written)).to_arrow().equals(table)
        graph.load([{"k": key + 2, **wanted}], type="T")
        graph.load(graph.query(read.replace("return {", "return { $k + 4 as k,"), {"k": key}), "T")
        for stored in (key, key + 2, key + 4):
            check(graph.query(read, {"k": stored})[0], wanted)
        in_step = graph.transaction(lambda step, key=key: step.query(read, {"k": key}))
        check(in_step[0], wanted)
        assert pyarrow.table(in_step).equals(table)
        image = graph.history("T", str(key))["history"][0]["after"]["properties"]
        check({name: image[name] for name in row}, wanted)

    echo = """query q($t: DateTime, $d: String) {
        match { $n: T { k: 1 } } return { $t + duration($d) as t } }"""
    for moment in (
        NOON.replace(tzinfo=None),
        NOON.astimezone(timezone(timedelta(hours=-7))),
        numpy.datetime64("2026-03-01T12:00", "ns"),
    ):
        later = graph.query(echo, {"t": moment, "d": timedelta(days=1.5)})[0]["t"]
        assert later == NOON + timedelta(days=1.5)
    assert graph.query(echo, {"t": datetime.max, "d": "P1D"})[0]["t"].startswith("+10000-01-01")


def test_returned_rows_are_the_same_from_a_plain_write_a_keyed_one_and_its_replay(opener):
    """In this process, only a plain write's rows do not pass through JSON."""
    values = {
        "String": ["a\0é😀", ""],
        "Bool": [True, False],
        "I32": [-(2**31), 0],
        "I64": [-(2**63), 2**63 - 1],
        "U32": [2**32 - 1, 0],
        "U64": [2**64 - 1, 0],
        "F32": [0.1, -0.0],
        "F64": [1e300, 2.0],
        "Date": [date.min, "+10000-01-01"],
        "DateTime": [NOON, "0000-01-01T00:00:00Z"],
        "[Date]": [[date.max], []],
        "[F32]": [[0.1, 3.0], []],
        "[String]": [["$date"], []],
        "Json": [{"$date": ["not one", 2**70, 1.0]}, "text"],
        "Vector(2)": [[0.1, -2], [0, 1e-30]],
    }
    types = {f"p{place}": kind for place, kind in enumerate(values)}
    properties = " ".join(f"{name}: {kind}?" for name, kind in types.items())
    graph = opener(f"node T {{ k: I32 @key b: Blob? {properties} }} edge E: T -> T {{ w: F32? }}")
    parameters = ", ".join(f"${name}: {kind}?" for name, kind in types.items())
    assigned = ", ".join(f"{name}: ${name}" for name in types)
    columns = ", ".join(f"$t.{name} as {name}" for name in types)
    update = f"""query q({parameters}) {{ match {{ $t: T {{ k: 1 }} }}
        update $t set {{ {assigned} }} returning {{ $t as whole, {columns} }} }}"""
    graph.load([{"k": 1, "b": b"x"}], type="T")
    graph.load([edge("E", "1", "1", w=0.1)])
    rows = [{name: values[kind][at] for name, kind in types.items()} for at in (0, 1)]
    calls = [(update, row) for row in [*rows, dict.fromkeys(types)]]
    on_edge = "query q() { match { $a: T $a $e:e $b } update $e set { w: 0.5 } returning { $e } }"
    on_none = "query q() { update T set { p1: true } where k = 9 returning { k } }"

    for key, (query, given) in enumerate([*calls, (on_edge, None), (on_none, None)]):
        keyed, replay = (graph.mutate(query, given, idempotency_key=f"{key}") for _ in range(2))
        plain = graph.mutate(query, given)
        for other in (keyed, replay, pickle.loads(pickle.dumps(plain))):
            # Unlike ==, this tells 2 from 2.0, and the two zeros apart.
            assert repr(other.rows) == repr(plain.rows)
            assert other.columns == plain.columns
            assert other.to_arrow().equals(plain.to_arrow(), check_metadata=True)


def test_plain_parameters_mean_the_same_beside_any_other(opener):
    """A call whose values are all plain is not written as JSON on its way to the engine."""
    graph = opener("node T { k: I32 @key }")
    graph.load([{"k": 1}], type="T")
    echo = "query q($v: Json, $d: Date?) { match { $t: T } return { $v as v } }"
    deep = []
    for _ in range(20):
        deep = [deep]
    for value in [
        [None, True, 1, 1.0, -0.0, 1e22, 5e-324, -1.7976931348623157e308, "a\0é😀"],
        {"least": -(2**63), "nested": {"empty": [{}, []]}},
        [2**63, -(2**63) - 1],
        deep,
    ]:
        plain, encoded = (
            graph.query(echo, {"v": value, "d": day})[0]["v"] for day in (None, NOON.date())
        )
        assert repr(plain) == repr(encoded)
        assert plain == value
    deep.append(deep)
    for value in (deep, [float("nan")], ["\ud800"], {"\ud800": 1}):
        with pytest.raises(omnigraphdb.InvalidInput):
            graph.query(echo, {"v": value})


@pytest.mark.parametrize(
    ("kind", "keys"), [("I32", [-(2**31), -1, 0, 7]), ("U64", [0, 2**63, 2**64 - 1])]
)
def test_rows_in_segments_are_found_by_integer_keys_and_keep_their_ids(opener, kind, keys):
    graph = opener(f"node T {{ k: {kind} @key  n: I32 }}")
    graph.load([{"k": key, "n": 0} for key in keys], type="T")
    graph.optimize()
    add = f"query q($k: {kind}) {{ update T set {{ n: n + 1 }} where k = $k }}"
    assert [graph.mutate(add, {"k": key}).affected_nodes for key in keys] == [1] * len(keys)
    assert graph.mutate(add, {"k": 5}).affected_nodes == 0
    found = graph.query("query q() { match { $t: T } return { $t } order { $t.k } }")
    assert [row["t"] for row in found] == [{"@id": str(key), "k": key, "n": 1} for key in keys]


def test_branches_history_and_maintenance(graph):
    before = graph.snapshot()["graph_commit_id"]
    graph.branch_create("draft", from_="main")
    assert graph.branch_list()["branches"] == ["draft", "main"]
    graph.load(tasks(*map(str, range(1500)), due=NOON), type="Task", branch="draft")
    for diff in (graph.branch_diff("draft"), graph.diff(before, "draft", type="Task")):
        assert len(diff["changes"]) == 1500
        assert diff["changes"][0]["after"]["properties"]["due"] == NOON
    for branch, to in [("draft", 1), ("main", 2)]:
        graph.mutate(name="set_credit", params={"slug": "a", "to": to}, branch=branch)
    with pytest.raises(omnigraphdb.MergeConflict) as refused:
        graph.branch_merge("draft")
    assert [each["entity_id"] for each in refused.value.conflicts] == ["a"]
    with pytest.raises(omnigraphdb.InvalidInput):
        graph.branch_merge("draft", prefer="source", if_source_commit=None)
    merged = graph.branch_merge("draft", "main", prefer="source", delete_branch=True)
    assert (merged["outcome"], credit_of(graph, "a")) == ("merged", 1)
    assert len(graph.query(name="board", snapshot=before)) == 2
    graph.commit_revert(merged["commit"]["graph_commit_id"], message="undo")
    assert (graph.commit_list(limit=1)["commits"][0]["message"], credit_of(graph, "a")) == (
        "undo",
        2,
    )

    wider = SCHEMA.replace("text: String", "text: String  by: String?")
    assert graph.schema_plan(wider)["step_count"] == graph.schema_apply(wider)["step_count"] == 1
    assert graph.lint(QUERIES)["errors"] == 0
    assert graph.optimize()["branches"] == ["main"]
    assert graph.cleanup(older_than=timedelta(days=7))["commits_removed"] == 0
    assert graph.verify()["ok"]


def test_blobs_and_exports_stream_both_ways(graph, opener, tmp_path):
    content = random.Random(1).randbytes(3 << 20)
    place = ("node", "Task", "a", "body")
    etag = graph.blob_put(*place, io.BytesIO(content))["etag"]
    assert graph.blob_get(*place) == content
    assert graph.blob_get(*place, offset=5, length=3) == content[5:8]
    graph.blob_download(*place, tmp_path / "body")
    graph.blob_put("node", "Task", "b", "body", tmp_path / "body")
    assert graph.blob_stat("node", "Task", "b", "body")["etag"] == etag
    with pytest.raises(omnigraphdb.PreconditionFailed):
        graph.blob_clear(*place, if_match='"other"')
    graph.load(tasks("small", body=b"\0\xff"), type="Task")
    assert graph.history("Task", "small")["history"][0]["after"]["properties"]["body"] == b"\0\xff"

    with pytest.raises(omnigraphdb.NotFound):
        graph.blob_download("node", "Task", "none", "body", tmp_path / "body")
    assert [path.read_bytes() for path in tmp_path.glob("body*")] == [content]
    graph.export(tmp_path / "all.jsonl")
    copy = opener(SCHEMA)
    assert copy.load(tmp_path / "all.jsonl")["total_entities"] == 3
    assert copy.blob_get(*place) == content


def test_a_large_result_keeps_its_types_in_a_pickle(opener):
    graph = opener("node N { k: I32 @key  f: F32? }")
    graph.load([{"k": key} for key in range(300)], type="N")
    result = graph.query(
        "query q() { match { $a: N, $b: N } return { $a.k, $b.f } order { $a.k } }"
    )
    table = result.to_arrow()
    copy = pickle.loads(pickle.dumps(result))
    rows = result.rows
    graph.close()
    assert (len(copy), copy.commit_id) == (90_000, result.commit_id)
    assert copy.to_arrow().equals(table)
    assert pickle.loads(pickle.dumps(copy)).to_arrow().equals(table)
    assert pickle.loads(pickle.dumps(result)).rows == rows


def test_a_mutations_columns_have_their_types_even_without_rows(graph):
    outputs = "$t, $t.credit as credit, [$t.due] as dues"
    match = "query q($slug: String) { match { $t: Task { slug: $slug } }"
    for slug in ("a", "none"):
        written = graph.mutate(
            f"{match} update $t set {{ credit: null }} returning {{ {outputs} }} }}", {"slug": slug}
        )
        read = graph.query(f"{match} return {{ {outputs} }} }}", {"slug": slug})
        assert written.to_arrow().equals(read.to_arrow())
        assert pickle.loads(pickle.dumps(read)).to_arrow().equals(read.to_arrow())
        assert written.to_polars().schema["credit"] == polars.Int64
        assert written.to_pandas().dtypes.equals(read.to_pandas().dtypes)


MIXED = {"data": "Blob", "s": "String", "l": "[String]", "t": "DateTime", "j": "Json"}
MIXED |= {"i": "I64", "n": "[I64]", "f": "F64"}


@pytest.fixture
def mixed(opener):
    return opener(f"node T {{ k: I64 @key {' '.join(f'{p}: {t}?' for p, t in MIXED.items())} }}")


def ways_to_write(graph):
    parameters = ", ".join(f"${name}: {kind}?" for name, kind in MIXED.items())
    assigned = ", ".join(f"{name}: ${name}" for name in MIXED)
    insert = f"query q($k: I64, {parameters}) {{ insert T {{ k: $k, {assigned} }} }}"

    def streamed(row):
        with graph.stream() as stream:
            stream.write(node("T", **row))

    return [
        lambda row: graph.mutate(insert, row),
        lambda row: graph.load([row], type="T"),
        lambda row: graph.load([node("T", **row)]),
        lambda row: graph.load(pyarrow.Table.from_pylist([row]), type="T"),
        lambda row: graph.transaction(lambda step: step.load([row], type="T")),
        lambda row: graph.transaction(lambda step: step.mutate(insert, row)),
        streamed,
    ]


def mixed_row(graph, key):
    query = "query q($k: I64) { match { $t: T { k: $k } } return { $t } }"
    return graph.query(query, {"k": key}).to_arrow()["t"][0].as_py()


def test_a_decimal_is_exact_or_refused(mixed):
    nearly_one = Decimal("1.00000000000000000001")
    for key, write in enumerate(ways_to_write(mixed)):
        for cell in ({"i": nearly_one}, {"n": [nearly_one]}, {"i": Decimal(f"{2**52}.3")}):
            with pytest.raises(omnigraphdb.InvalidInput, match="expected an integer"):
                write({"k": key, **cell})
        write({"k": key, "i": Decimal(f"{2**60 + 1}.00"), "f": Decimal("0.1"), "j": [nearly_one]})
        row = mixed_row(mixed, key)
        assert (row["i"], row["f"], row["j"]) == (2**60 + 1, 0.1, f"[{nearly_one}]")
    for endless in ("NaN", "1E+999999999"):
        with pytest.raises(omnigraphdb.InvalidInput):
            mixed.load([{"k": 9, "i": Decimal(endless)}], type="T")
    with pytest.raises(omnigraphdb.InvalidInput, match="expected an integer"):
        mixed.load(f"k,n\n9,[{nearly_one}]\n".encode(), type="T")
    mixed.load(b'{"k": 9, "i": 1.20e2, "n": [12.0, -0.0, 100E-2]}', type="T")
    row = mixed_row(mixed, 9)
    assert (row["i"], row["n"]) == (120, [12, 0, 1])


def test_a_string_refuses_dates_and_durations(mixed):
    for key, write in enumerate(ways_to_write(mixed)):
        for cell in ({"s": NOON.date()}, {"s": NOON}, {"l": [NOON]}, {"s": timedelta(1)}):
            with pytest.raises(omnigraphdb.InvalidInput, match="got a d|no property can hold"):
                write({"k": key, **cell})
        write({"k": key, "t": NOON, "j": {"on": NOON.date()}})
        row = mixed_row(mixed, key)
        assert (row["t"], row["j"]) == (NOON, '{"on":"2026-03-01"}')
    later = datetime.now(UTC) + timedelta(1)
    for at in (later, numpy.datetime64(later.replace(tzinfo=None))):
        assert mixed.snapshot(at=at)["graph_commit_id"] == mixed.snapshot()["graph_commit_id"]


def test_bytes_go_only_to_a_blob(mixed):
    graph = mixed
    for key, write in enumerate(ways_to_write(graph)):
        with pytest.raises(omnigraphdb.InvalidInput, match=r"expected String\??, got bytes"):
            write({"k": key, "s": b"x"})
        write({"k": key, "data": b"\0\xff"})
        assert graph.blob_get("node", "T", str(key), "data") == b"\0\xff"
    with pytest.raises(omnigraphdb.InvalidInput, match="got bytes"):
        graph.load([{"k": 9, "l": [b"x"]}], type="T")
    with pytest.raises(omnigraphdb.InvalidInput, match="give it as text"):
        graph.load([{"k": 9, "t": numpy.datetime64("20000-01-01", "s")}], type="T")


@only_embedded
def test_bytes_may_pass_the_limit_on_a_line(opener):
    graph = opener(SCHEMA)
    content = bytes(range(256)) * (49 << 12)
    graph.load([node("Task", slug="a", body=content, status="open")])
    assert graph.blob_get("node", "Task", "a", "body", offset=len(content) - 2) == b"\xfe\xff"


def test_a_feed_tells_of_a_purge(graph):
    cursor = graph.changes(follow=True).cursor
    purged = graph.purge("Task", ["a"], confirm=True)
    assert [each["purge_id"] for each in graph.changes(cursor=cursor).purges] == [
        purged["purge_id"]
    ]


def test_a_feed_goes_on_from_its_cursor_after_any_commit(graph, tmp_path):
    baseline = graph.changes_baseline(tmp_path / "rows.jsonl")
    assert len((tmp_path / "rows.jsonl").read_text().splitlines()) == 2
    following = graph.changes(follow=True)
    graph.load(tasks(*map(str, range(1200))), type="Task")
    for to in range(3):
        graph.mutate(name="set_credit", params={"slug": "a", "to": to})
    sizes, cursor = [], baseline["resume_cursor"]
    while block := next(feed := graph.changes(cursor=cursor), None):
        sizes.append(len(block["changes"]))
        cursor = feed.cursor
    assert sizes == [1200, 1, 1, 1] == [len(next(following)["changes"]) for _ in sizes]
    assert [len(block["changes"]) for block in graph.changes()] == [2, *sizes]

    writer = threading.Timer(0.1, graph.load, [tasks("last", due=NOON), "Task"])
    writer.start()
    assert next(following)["changes"][0]["after"]["properties"]["due"] == NOON
    writer.join()


def test_a_mutation_waits_for_work(graph):
    assert graph.mutate(name="next") and graph.mutate(name="next")
    assert not graph.mutate(name="next", wait=timedelta(milliseconds=10))
    writer = threading.Timer(0.1, graph.load, [tasks("new"), "Task"])
    writer.start()
    assert graph.mutate(name="next", wait=200).rows == [{"slug": "new"}]
    writer.join()


def move_credit(transaction, source="a", target="b"):
    for slug, change in [(source, -1), (target, 1)]:
        to = credit_of(transaction, slug) + change
        transaction.mutate(name="set_credit", params={"slug": slug, "to": to})
    return credit_of(transaction, target)


def test_transactions_lose_no_update(graph):
    seen = in_parallel(
        3, lambda _: [graph.transaction(move_credit, attempts=9999) for _ in range(4)]
    )
    assert sorted(sum(seen, [])) == list(range(101, 113))
    assert (credit_of(graph, "a"), credit_of(graph, "b")) == (88, 112)


def test_a_transaction_runs_again_on_a_conflict_and_not_after_its_own_failure(graph):
    runs = []

    def overtaken(transaction):
        runs.append(credit_of(transaction, "a"))
        transaction.load([{"text": "moved"}], type="Note")
        if len(runs) < 4:
            graph.mutate(name="set_credit", params={"slug": "a", "to": len(runs)})
        try:
            return move_credit(transaction)
        except Exception:
            pytest.fail("a conflict must pass the function's own handlers")

    with pytest.raises(omnigraphdb.PreconditionFailed):
        graph.transaction(overtaken, attempts=2)
    assert (graph.transaction(overtaken, message="once"), runs) == (101, [100, 1, 2, 3])
    assert len(graph.query("query q() { match { $n: Note } return { $n } }")) == 1
    head = graph.snapshot()["graph_commit_id"]

    def goes_on_after_failure(transaction):
        move_credit(transaction)
        with pytest.raises(omnigraphdb.ConstraintViolation):
            transaction.mutate(name="set_credit", params={"slug": "a", "to": -1})

    with pytest.raises(omnigraphdb.UsageError, match="a step has failed"):
        graph.transaction(goes_on_after_failure)
    with pytest.raises(ZeroDivisionError):
        graph.transaction(lambda transaction: move_credit(transaction) / 0)
    with pytest.raises(omnigraphdb.UsageError, match="has ended"):
        credit_of(graph.transaction(lambda transaction: transaction), "a")
    assert graph.snapshot()["graph_commit_id"] == head


def test_a_transaction_says_how_to_load_a_data_frame(graph):
    frame = polars.DataFrame({"slug": ["c"], "status": ["open"]})
    with pytest.raises(omnigraphdb.InvalidInput, match="to_dicts"):
        graph.transaction(lambda transaction: transaction.load(frame, "Task"))


def test_a_transaction_with_an_idempotency_key_commits_once(graph):
    def overtaken(transaction):
        if credit_of(transaction, "a") == 100:
            graph.mutate(name="set_credit", params={"slug": "a", "to": 50})
        return move_credit(transaction)

    assert graph.transaction(overtaken, idempotency_key="move") == 101
    with pytest.raises(omnigraphdb.IdempotencyConflict, match="committed already"):
        graph.transaction(lambda _: pytest.fail("it must not run"), idempotency_key="move")

    def beside_its_twin(transaction):
        graph.transaction(move_credit, idempotency_key="twin")
        return move_credit(transaction)

    with pytest.raises(omnigraphdb.IdempotencyConflict):
        graph.transaction(beside_its_twin, idempotency_key="twin")
    with pytest.raises(omnigraphdb.PreconditionFailed):
        graph.transaction(move_credit, if_manifest_version=1)
    assert (credit_of(graph, "a"), credit_of(graph, "b")) == (48, 102)


@only_embedded
@pytest.mark.parametrize("failure", [ZeroDivisionError, SystemExit])
def test_an_on_refusal_that_raises_misses_no_line(graph, failure):
    seen = []

    def on_refusal(line, error):
        seen.append(line["data"]["credit"])
        if len(seen) == 1:
            stream.write(node("Task", slug="instead", status="open", credit=1))
            raise failure

    credits = [Decimal(f"{number}.00000000000000000001") for number in range(30)]
    lines = [node("Task", slug="a", credit=credit) for credit in credits]
    raised = 0
    with graph.stream(on_refusal=on_refusal) as stream:
        for call in [*(partial(stream.write, line) for line in lines), stream.flush]:
            try:
                call()
            except failure:
                raised += 1
    assert (raised, sorted(seen), credit_of(graph, "instead")) == (1, credits, 1)


def test_a_stream_that_fails_while_it_closes_tells_of_earlier_errors(graph):
    graph.branch_create("brief")

    def on_refusal(line, error):
        graph.branch_delete("brief")
        stream.write(node("Task", slug="late", status="open", credit=1))
        raise LookupError("the first trouble")

    stream = graph.stream(branch="brief", on_refusal=on_refusal)
    # Holding the stream's lock keeps the refusal from arriving before `write` returns.
    with stream._changed:
        stream.write(node("Task", slug="a", credit=Decimal("0.5")))
    with pytest.raises(omnigraphdb.NotFound) as raised:
        stream.close()
    assert "the first trouble" in "".join(getattr(raised.value, "__notes__", []))


def test_a_stream_keeps_its_tokens_and_reports_what_is_refused(graph):
    for first in (0, 50):  # The second stream finds keys that have tokens.
        with graph.stream() as stream:
            for credit in range(first, first + 50):
                stream.write(node("Task", slug=f"s{credit % 5}", status="open", credit=credit))
                stream.write(edge("Blocks", "a", f"s{credit % 5}", since=NOON.date()))
            stream.write({"edge": "Blocks", "delete": '["a","s0"]'})
    assert [credit_of(graph, f"s{number}") for number in range(5)] == [95, 96, 97, 98, 99]
    assert len(graph.query("query q() { match { $a: Task, $a blocks $b } return { $b } }")) == 4

    refused = []
    with graph.stream(on_refusal=lambda line, error: refused.append(type(error))) as stream:
        for credit in (1, -1, 3):
            stream.write(node("Task", slug="a", credit=credit), mode="patch")
        stream.write(node("Task", slug="b", status="open"), mode="create")
        stream.flush()
        assert credit_of(graph, "a") == 3
        graph.mutate(name="set_credit", params={"slug": "a", "to": 7})
        for credit, stored in [(4, 7), (5, 5)]:
            stream.write(node("Task", slug="a", credit=credit), mode="patch")
            stream.flush()
            assert credit_of(graph, "a") == stored
    names = sorted(kind.__name__ for kind in refused)
    assert names == ["ConstraintViolation", "KeyConflict", "PreconditionFailed"]
    with pytest.raises(omnigraphdb.InvalidInput) as raised, graph.stream() as stream:
        stream.write(node("Nope"))
    assert raised.value.details["refused"][0]["line"] == node("Nope")


@only_embedded
def test_no_way_of_ending_a_stream_drops_its_lines(graph, opener):
    def write_instead(line, error):
        stream.write(node("Task", slug="instead", status="open", credit=1))

    with graph.stream(on_refusal=write_instead) as stream:
        stream.write(node("Nope"))
    assert credit_of(graph, "instead") == 1

    with pytest.raises(SystemExit), graph.stream() as stream:
        stream.write(node("Task", slug="exit", status="open", credit=2))
        sys.exit()
    assert credit_of(graph, "exit") == 2

    good = graph.stream()
    bad = graph.stream(on_refusal=lambda line, error: 1 / 0)
    with pytest.raises(ZeroDivisionError), graph:
        for credit in range(200):
            good.write(node("Task", slug="last", status="open", credit=credit))
        bad.write(node("Nope"))
    with omnigraphdb.open(opener.uri) as reopened:
        assert credit_of(reopened, "last") == 199


def test_asyncio_has_the_same_methods_and_cancels_them(graph, opener):
    def public(kind):
        return {name for name in dir(kind) if not name.startswith("_")}

    for name in ("Graph", "Stream", "Transaction"):
        assert public(getattr(omnigraphdb, name)) == public(getattr(omnigraphdb, "Async" + name))

    async def double(transaction):
        (row,) = await transaction.query(QUERIES, {"slug": "a"}, name="credit")
        if row["credit"] == 100:
            graph.mutate(name="set_credit", params={"slug": "a", "to": 21})
        await transaction.mutate(QUERIES, {"slug": "a", "to": 2 * row["credit"]}, name="set_credit")

    async def main():
        async with await omnigraphdb.open_async(opener.uri, token=TOKEN) as shared:
            feed = await shared.changes(follow=True)
            await shared.transaction(double)
            assert (await anext(feed))["changes"][0]["after"]["properties"]["credit"] == 21
            waiters = [shared.mutate(QUERIES, name="next", wait=200) for _ in range(40)]
            claims = asyncio.gather(*waiters)
            async with shared.stream() as stream:
                for number in range(38):
                    await stream.write(node("Task", slug=str(number), status="open"))
            assert len({claim[0]["slug"] for claim in await claims}) == 40
            assert len([row async for row in await shared.query(QUERIES, name="board")]) == 40

            threads = set(threading.enumerate())
            with pytest.raises(TimeoutError):
                await asyncio.wait_for(shared.mutate(QUERIES, name="next", wait=900), 0.1)
            wait_until(lambda: set(threading.enumerate()) <= threads)
            with pytest.raises(omnigraphdb.NotFound):
                await shared.branch_delete("none")

    asyncio.run(main())
    assert credit_of(graph, "a") == 42


@only_remote
def test_a_server_takes_the_actor_from_the_token(opener):
    graph = opener(SCHEMA)
    with pytest.raises(omnigraphdb.Forbidden, match="'ken'.*'ada'"):
        graph.load(tasks("a"), type="Task", actor="ken")
    with pytest.raises(omnigraphdb.Unauthorized) as refused:
        omnigraphdb.open(opener.uri + "/graphs/default/", token="secret").snapshot()
    assert "secret" not in repr(refused.value.details)
    with pytest.raises(omnigraphdb.UsageError, match="own path"):
        graph.backup(opener.directory / "copy")
    with pytest.raises(omnigraphdb.UsageError):
        omnigraphdb.create(opener.uri, SCHEMA)


@only_remote
def test_writes_and_streams_settle_lost_replies(opener):
    direct = opener(SCHEMA)
    with closing(FaultProxy(opener.server.port)) as proxy:
        graph = omnigraphdb.open(f"http://{proxy.host}/graphs/default", token=TOKEN)
        note = [{"text": "x"}]
        for reads_before, write in [
            (0, lambda: graph.mutate('query q() { insert Note { text: "x" } }')),
            (0, lambda: graph.load(iter(note), type="Note")),
            (0, lambda: graph.load(pyarrow.Table.from_pylist(note).to_reader(), type="Note")),
            (1, lambda: graph.transaction(lambda step: step.load(note, type="Note"))),
        ]:
            faults = iter([None] * reads_before + [Fault.DROP_REPLY])
            proxy.choose_fault = lambda _, faults=faults: next(faults, None)
            write()
            assert Fault.DROP_REPLY in [request.fault for request in proxy.take_log()]
        assert len(direct.query("query q() { match { $n: Note } return { $n } }")) == 4

        losses = [Fault.DROP_REPLY, Fault.DROP_REQUEST] * 2
        chance = random.Random(2)

        def lose_some(request):
            has_lines = int(request.headers.get("content-length", 0)) > 100
            return losses.pop() if has_lines and losses and chance.random() < 0.6 else None

        proxy.choose_fault = lose_some
        written = 0
        with graph.stream(retry_seconds=200) as stream:
            while losses:
                for _ in range(3):
                    written += 1
                    stream.write(node("Task", slug="s", status="open", credit=written))
                stream.flush()
        graph.close()
    history = direct.history("Task", "s", limit=1000)["history"]
    credits = [entry["after"]["properties"]["credit"] for entry in history]
    assert credits == sorted(set(credits), reverse=True) and credits[0] == written


def test_a_graph_in_a_bucket_and_a_backup_of_it(minio, monkeypatch, tmp_path):
    for name, value in minio.env.items():
        monkeypatch.setenv(name, value)
    uri = f"s3://{BUCKET}/{tmp_path.name}"
    with omnigraphdb.create(uri, SCHEMA) as graph:
        graph.load(tasks("a", credit=5), type="Task")
        assert credit_of(pickle.loads(pickle.dumps(graph)), "a") == 5
        graph.backup(tmp_path / "copy.omni")
    assert credit_of(omnigraphdb.open(tmp_path / "copy.omni"), "a") == 5
    with pytest.raises(omnigraphdb.AlreadyExists):
        omnigraphdb.create(uri, SCHEMA)
    with pytest.raises(omnigraphdb.NotFound):
        omnigraphdb.open(tmp_path / "nothing.omni")


def test_the_package_keeps_up_with_the_engine_and_the_manual():
    generator = [
        sys.executable,
        ROOT / "tools/generate_python_methods.py",
        PACKAGES / "omnigraphdb",
    ]
    committed = (ROOT / "python/omnigraphdb/_operations.py").read_text()
    assert subprocess.check_output(generator, text=True) == committed, "run ./dev python"

    manual = (ROOT / "docs/python.md").read_text()
    methods = [name for name in dir(omnigraphdb.Graph) if not name.startswith("_")]
    assert [name for name in methods + omnigraphdb.__all__ if f"`{name}" not in manual] == []
    table = sections(ROOT / "docs/errors.md")["reasons"]
    reasons = re.findall(r"`(\w+)`", " ".join(re.findall(r"^\| (.*?) \|", table, re.M)[1:]))
    known = {kind.reason for kind in omnigraphdb.Error.__subclasses__()}
    assert set(reasons) - known == {"method_not_allowed"}
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    assert project["version"] == omnigraphdb.__version__
