"""Tables into and out of a graph: Arrow, data frames and Parquet."""

import io
import itertools
import json
import random
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal

import numpy
import pandas
import polars
import pyarrow as pa
import pytest
from pyarrow import ipc, parquet

import omnigraphdb
from support import edge, node, run, scale
from support.package import TOKEN, only_embedded, only_remote

SCHEMA = """
node Row {
  k: I64 @key  s: String?  b: Bool?  i: I32?  u: U64?  f: F32?  g: F64?  d: Date?  t: DateTime?
  e: enum(x, y)?  l: [String]?  n: [I64]?  v: Vector(3)?  j: Json?  blob: Blob?
  @range(i, -999..999)
}
edge Link: Row -> Row { weight: F64? }
"""
TYPES = {
    "k": pa.int64(),
    "s": pa.string(),
    "b": pa.bool_(),
    "i": pa.int32(),
    "u": pa.uint64(),
    "f": pa.float32(),
    "g": pa.float64(),
    "d": pa.date32(),
    "t": pa.timestamp("ms", "UTC"),
    "e": pa.string(),
    "l": pa.list_(pa.string()),
    "n": pa.list_(pa.int64()),
    "v": pa.list_(pa.float32(), 3),
}
# Other layouts of the same values.
LAYOUTS = {
    "k": [pa.int16(), pa.uint32(), pa.decimal128(25, 2), pa.float64()],
    "s": [pa.large_string(), pa.string_view(), pa.dictionary(pa.int32(), pa.string())],
    "i": [pa.int64(), pa.float32(), pa.string()],
    "f": [pa.float16(), pa.float64()],
    "d": [pa.date64(), pa.timestamp("s"), pa.string()],
    "t": [pa.timestamp("ns", "Asia/Tokyo"), pa.timestamp("us")],
    "e": [pa.dictionary(pa.uint8(), pa.string())],
    "l": [pa.large_list(pa.large_string())],
    "n": [pa.list_(pa.int16())],
    "v": [pa.list_(pa.float64()), pa.list_(pa.float16(), 3)],
}
OUTPUTS = ", ".join(f"$r.{name} as {name}" for name in TYPES)
ALL = f"query q() {{ match {{ $r: Row }} return {{ {OUTPUTS} }} order {{ k }} }}"
KEYS = "query q() { match { $r: Row } return { $r.k as k, $r.s as s } }"


def random_table(chance, count):
    def text():
        return "".join(chance.choices('aé😀", \n', k=chance.choice([0, 3, 30])))

    makers = {
        "s": text,
        "b": lambda: chance.random() < 0.5,
        "i": lambda: chance.randint(-999, 999),
        "u": lambda: chance.getrandbits(64),
        "f": lambda: chance.randint(-99, 99) / 4,
        "g": chance.random,
        "d": lambda: date(1970, 1, 1) + timedelta(chance.randint(-30_000, 30_000)),
        "t": lambda: (
            datetime(1970, 1, 1, tzinfo=UTC) + timedelta(0, 0, 0, chance.getrandbits(41) - 2**40)
        ),
        "e": lambda: chance.choice("xy"),
        "l": lambda: [text() for _ in range(chance.randint(0, 2))],
        "n": lambda: [chance.choice([None, 7]) for _ in range(chance.randint(0, 2))],
        "v": lambda: [chance.randint(-9, 9) / 2 for _ in range(3)],
    }
    columns = {"k": range(count)}
    for name, make in makers.items():
        nulls = chance.choice([0, 0.3, 0.3, 1])
        columns[name] = [None if chance.random() < nulls else make() for _ in range(count)]
    return pa.table(columns, pa.schema(TYPES))


def relaid(chance, table):
    """The same rows in other layouts, and as slices of larger arrays."""
    types = {name: chance.choice([kind, *LAYOUTS.get(name, [])]) for name, kind in TYPES.items()}
    batches = table.cast(pa.schema(types)).to_batches(max_chunksize=chance.choice([7, 10_000]))
    return pa.Table.from_batches(batches)


def as_ipc(table, new=ipc.new_stream, **options):
    sink = io.BytesIO()
    with new(sink, table.schema, options=ipc.IpcWriteOptions(**options)) as writer:
        writer.write_table(table)
    return sink.getvalue()


def test_random_tables_in_any_layout_come_back_equal(opener):
    graph = opener(SCHEMA)
    for seed in range(scale(12, 300)):
        chance = random.Random(seed)
        first = chance.randint(0, 9)
        table = random_table(chance, first + chance.choice([1, 9, 70])).slice(first)
        whole = pa.concat_tables([random_table(chance, first), table]).combine_chunks()
        given = relaid(chance, whole).slice(first)
        for data in (given, polars.from_arrow(whole).slice(first), as_ipc(table, ipc.new_file)):
            graph.load(data, type="Row", mode="overwrite")
            found = pa.table(graph.query(ALL))
            found.validate(full=True)
            assert found.equals(table), (seed, given.schema)


def test_a_large_result_is_read_any_number_of_times_from_one_commit(opener, tmp_path):
    graph = opener(SCHEMA)
    count = 12_000
    table = pa.table({"k": range(count), "s": [f"{number:0500}" for number in range(count)]})
    assert graph.load(table, type="Row")["total_entities"] == count
    result = graph.query(KEYS)
    graph.mutate("query q() { delete Row where k < 5 }")
    assert len(result) == count
    assert result.to_arrow().sort_by("k").equals(table)
    assert "(12,000 rows, the first 20 shown)" in repr(result)
    assert sorted(row["k"] for row in result) == list(range(count))
    assert result.to_polars()["k"].sum() == result.to_pandas()["k"].sum() == sum(range(count))
    result.to_parquet(tmp_path / "keys.parquet")
    assert parquet.read_table(tmp_path / "keys.parquet").sort_by("k").equals(table)
    graph.load(result, type="Row", mode="upsert")
    assert len(graph.query(KEYS)) == count
    next(iter(graph.query(KEYS)))  # A result that is dropped halfway holds nothing up.

    fails_late = """query q() {
        match { $r: Row } return { $r.s, cast($r.k * 180000, I32) as n } order { $r.k } }"""
    for read in (list, omnigraphdb.Result.to_arrow, omnigraphdb.Result.to_polars):
        with pytest.raises(omnigraphdb.InvalidInput, match="I32"):
            read(graph.query(fails_late))


@only_embedded
def test_a_whole_table_comes_back_equal_whichever_layers_hold_its_rows(opener):
    graph = opener(SCHEMA)
    rows = {}

    def load(keys, mark):
        # The texts add up to enough for a reader's batches to be moved into huge pages.
        made = [
            {
                "k": key,
                "s": None if key % 5000 == 7 else f"{mark}{key}" * (key % 23),
                "e": "xy"[key % 2],
                "g": None if key < 3000 else key / 4,
            }
            for key in keys
        ]
        graph.load(pa.Table.from_pylist(made), type="Row", mode="upsert")
        rows.update((row["k"], row) for row in made)

    def check():
        text = (
            "query q() { match { $r: Row } return { $r.k as k, $r.s as s, $r.e as e, $r.g as g } }"
        )
        found = graph.query(text).to_arrow()
        found.validate(full=True)
        assert found.sort_by("k").to_pylist() == [rows[key] for key in sorted(rows)]

    load(range(100_001), "first")
    load(range(100_001, 130_000), "second")
    check()
    load([5000, 110_000], "in the tail")
    graph.mutate("query q() { delete Row where k = 20000 }")
    del rows[20_000]
    check()
    load(range(40_000, 60_000), "above")
    check()


def test_every_pass_over_a_large_result_has_the_rows_of_its_one_run(opener):
    """The rows take several blocks, so that some are read back from the temporary file."""
    stamped = """query stamped($s: String) {
        match { $r: Row } return { $r.k as k, now() as now, $s as s } }"""
    graph = opener(SCHEMA, stamped)
    graph.load(pa.table({"k": range(18_000)}), type="Row")
    parameters = {"s": "x" * 1100}
    looped, collected = (graph.query(name="stamped", params=parameters) for _ in range(2))
    repr(looped)
    ahead, behind = iter(looped), iter(looped)
    first = list(itertools.islice(ahead, 5000))
    assert list(itertools.islice(behind, 9000))[:5000] == first
    first += ahead
    table = collected.to_arrow()

    graph.mutate("query q() { delete Row where k < 5 }")
    graph.cleanup(keep=1, confirm=True)
    graph.close()
    assert sorted(row["k"] for row in first) == list(range(18_000))
    (now,) = {row["now"] for row in first}
    assert round(now.timestamp() * 1000) == looped.details["now_ms"]
    assert list(behind) == first[9000:]
    assert looped.to_arrow().equals(pa.Table.from_pylist(first, table.schema))
    assert collected.to_arrow().equals(table)


@only_embedded
def test_a_pass_that_fails_for_lack_of_a_temporary_file_loses_no_rows(opener, tmp_path):
    opener(SCHEMA).load(pa.table({"k": range(18_000)}), type="Row")
    printed = opener.printed_by(f"""
        import os
        os.environ["TMPDIR"] = {str(tmp_path / "later")!r}
        wide = "query q($s: String) {{ match {{ $r: Row }} return {{ $r.k as k, $s as s }} }}"
        print(sum(row["k"] for row in graph.query(wide, {{"s": "x" * 1100}})))
        result = graph.query(wide, {{"s": "x" * 1100}})
        try:
            result.rows
        except omnigraphdb.Error as error:
            print(os.environ["TMPDIR"] in str(error))
        os.mkdir(os.environ["TMPDIR"])
        print(sum(row["k"] for row in result))
    """)
    assert printed.split() == [str(sum(range(18_000))), "True", str(sum(range(18_000)))]


def test_data_frames_as_people_have_them(opener):
    graph = opener(SCHEMA)
    frame = pandas.DataFrame(
        {
            "K": [3, 1, 2, 9],
            "i": [1, None, 3, 0],
            "u": pandas.array([2**63 + 1, None, 0, 0], "UInt64"),
            "d": pandas.to_datetime(["2026-03-01", None, "1969-12-31", None]),
            "t": pandas.to_datetime(["2026-03-01 12:00:00.0015", None, None, None]),
            "e": pandas.Categorical(["x", None, "y", "x"]),
            "v": list(numpy.arange(12, dtype=numpy.float32).reshape(4, 3)),
            "j": [{"a": [1]}, None, {"a": []}, None],
            "blob": [b"\0", None, b"", None],
            "scratch": 0,
        }
    )
    loaded = graph.load(frame[frame["K"] < 9].sort_values("K"), "Row", ignore_column="scratch")
    assert "millisecond" in loaded["notices"][0]
    back = graph.query(ALL).to_pandas()
    assert back["u"].tolist() == [pandas.NA, 0, 2**63 + 1]
    assert back["i"].tolist() == [pandas.NA, 3, 1]
    assert back["d"].tolist() == [None, date(1969, 12, 31), date(2026, 3, 1)]
    assert back["t"][2] == datetime(2026, 3, 1, 12, 0, 0, 1000, UTC)
    assert back["v"][2].tolist() == [0, 1, 2]
    assert graph.blob_get("node", "Row", "3", "blob") == b"\0"

    graph.load(polars.DataFrame({"weight": [0.5], "to": [1], "from": ["3"]}), type="Link")
    query = """query q() { match { $a: Row, $a $l:link $b }
        return { $l, $a.j as j, collect($b) as targets } }"""
    result = graph.query(query)
    assert result[0]["l"] | {"@id": ""} == {"@id": "", "@src": "3", "@dst": "1", "weight": 0.5}
    assert (result[0]["j"], result[0]["targets"][0]["k"]) == ({"a": [1]}, 1)
    assert result.to_arrow().to_pylist() == [result[0] | {"j": '{"a":[1]}'}]
    assert result.to_polars()["targets"][0][0]["@id"] == result.to_pandas()["targets"][0][0]["@id"]
    absent = "query q() { match { $a: Row { k: 1 }, optional { $a link $b } } return { $b } }"
    assert graph.query(absent).to_arrow().to_pylist() == graph.query(absent).rows == [{"b": None}]
    nothing = graph.query(ALL.replace("$r: Row", "$r: Row { k: 0 }"))
    assert (nothing.to_arrow().schema, len(nothing.to_polars())) == (pa.schema(TYPES), 0)


def test_what_a_table_leaves_out_takes_its_default(opener):
    graph = opener(
        "node T { k: I64 @key  a: I64 @default(1)  b: I64? @default(2)  c: I64 @default(3) }"
    )
    graph.load(pa.table({"k": [0], "a": [None], "b": [None]}), type="T")
    (row,) = graph.query("query q() { match { $t: T } return { $t } }")
    assert row["t"] == {"@id": "0", "k": 0, "a": 1, "b": None, "c": 3}


def test_a_bad_table_names_the_row_and_loads_nothing(opener):
    graph = opener(SCHEMA)

    def broken_producer():
        yield pa.record_batch({"k": [1]})
        raise OSError("the disk is on fire")

    not_text = pa.array([b"\xff"]).view(pa.string())
    for text, columns in [
        (r"line 2: Row\.i: 2147483648 is out of range", {"k": [1, 2], "i": [0, 2**31]}),
        (r"line 1: .*\bi\b.*1000", {"k": [1], "i": [1000]}),
        (r"Row\.i: expected an integer", {"k": [1], "i": [Decimal("-0.05")]}),
        (r"Row\.k: .*9223372036854775808", {"k": pa.array([2**63], pa.uint64())}),
        (r"Row\.g: nan", {"k": [1], "g": [float("nan")]}),
        (r"Row\.s: expected String, got a number", {"k": [1], "s": [5]}),
        (r"Row\.s: expected String\?, got bytes", {"k": [1], "s": [b"x"]}),
        (r"Row\.l: .*got bytes", {"k": [1], "l": [[b"x"]]}),
        (r"Row\.j: .*got bytes", {"k": [1], "j": [{"a": b"x"}]}),
        (r"Row\.j: inf is not", {"k": [1], "j": [[float("inf")]]}),
        (r"Row\.d: ", {"k": [1], "d": [datetime(2026, 3, 1, 12)]}),
        (r"Row\.t: .*out of range", {"k": [1], "t": pa.array([2**62], pa.timestamp("s"))}),
        (r"Row\.v: .*dimension 3", {"k": [1], "v": [[1.0]]}),
        (r"Row\.v: item 1", {"k": [1], "v": [[1.0, None, 2.0]]}),
        (r"'z'", {"k": [1], "e": ["z"]}),
        (r"line 2: .*\bk\b", {"k": [1, None]}),
        (r"Row\.k: .*no column", {"s": ["a"]}),
        (r"unknown column 'blobs'.*did you mean 'blob'", {"k": [1], "blobs": [1]}),
        (r"repeated column 'K'", {"k": [1], "K": [1]}),
        (r"column 'g' has a type that no property can hold", {"k": [1], "g": [timedelta(1)]}),
        (r"column 's' has text that is not UTF-8", {"k": [1], "s": not_text}),
    ]:
        with pytest.raises((omnigraphdb.InvalidInput, omnigraphdb.ConstraintViolation), match=text):
            graph.load(pa.table(columns), type="Row")
    reader = pa.RecordBatchReader.from_batches(pa.schema({"k": pa.int64()}), broken_producer())
    stray = pa.DictionaryArray.from_arrays(pa.array([5]), pa.array(["a"]), safe=False)
    for text, data, kind in [
        ("on fire", reader, "Row"),
        ("malformed", pa.table({"k": [1], "s": stray}), "Row"),
        ("single column", polars.Series([1]), "Row"),
        ("type to be named", pa.table({"k": [1]}), None),
        (
            "'to' must be a string or an integer, not null",
            pa.table({"from": [1], "to": [None]}),
            "Link",
        ),
        ("cannot be given as Arrow", pandas.DataFrame({"k": [1, "a"]}), "Row"),
    ]:
        with pytest.raises(omnigraphdb.InvalidInput, match=text):
            graph.load(data, type=kind)
    assert len(graph.commit_list()["commits"]) == 1

    table = pa.table(
        {"k": [1, 2, 3], "i": [1, 5000, 3], "d": [date(2026, 3, 1)] * 3, "j": ["[1]"] * 3}
    )
    rejects = graph.load(table, type="Row", rejects=True)["rejects"]
    graph.load(rejects.replace("5000", "2").encode(), type="Row")
    query = "query q() { match { $r: Row } return { $r.i as i, $r.d as d, $r.j as j } order { i } }"
    assert graph.query(query).rows == [{"i": i, "d": date(2026, 3, 1), "j": [1]} for i in (1, 2, 3)]


def test_parquet_files_hold_a_type_whole(opener, tmp_path):
    graph, copy = opener(SCHEMA), opener(SCHEMA)
    graph.load(random_table(random.Random(1), 50), type="Row")
    graph.load(b'{"type": "Row", "data": {"k": -1, "j": {"n": 1.10}, "blob": "base64:AP8="}}')
    graph.load([node("Row", k=-2, j="text"), edge("Link", 1, 2, weight=0.5), edge("Link", 1, 2)])
    for kind in ("Row", "Link"):
        graph.export(tmp_path / f"{kind}.parquet", type=kind)
        copy.load(tmp_path / f"{kind}.parquet", type=kind)
    exports = [io.BytesIO(), io.BytesIO()]
    graph.export(exports[0])
    copy.export(exports[1])
    assert exports[0].getvalue() == exports[1].getvalue()
    assert exports[0].getvalue().count(b"\n") == 54
    with pytest.raises(omnigraphdb.InvalidInput, match="one type"):
        graph.export(tmp_path / "all.parquet")


@only_embedded
def test_damaged_arrow_is_refused_or_read_and_never_crashes(opener):
    graph = opener(SCHEMA)
    chance = random.Random(3)
    whole = as_ipc(random_table(chance, 5))
    for cut in (len(whole) - 8, len(whole) - 9, 700, 8, 4):
        with pytest.raises(omnigraphdb.InvalidInput, match="cut short"):
            graph.load(whole[:cut], type="Row")
    for text, data in [
        ("more follows", whole + whole),
        ("compressed", as_ipc(pa.table({"k": [1]}), compression="zstd")),
        ("dictionary", as_ipc(pa.table({"k": pa.array([1]).dictionary_encode()}))),
    ]:
        with pytest.raises(omnigraphdb.InvalidInput, match=text):
            graph.load(data, type="Row")
    reasons = set()
    for _ in range(scale(400, 20_000)):
        damaged = bytearray(whole)
        for _ in range(chance.randint(1, 3)):
            damaged[chance.randrange(4, len(whole))] = chance.choice([0, 1, 127, 128, 255])
        try:
            graph.load(damaged, type="Row", mode="merge")
        except omnigraphdb.Error as error:
            reasons.add(error.reason)
    assert (
        {"invalid_input"} <= reasons <= {"invalid_input", "constraint_violation", "resource_limit"}
    )
    assert graph.verify()["ok"]


def test_a_small_table_that_would_unpack_to_a_terabyte_is_refused(opener):
    items = pa.StructArray.from_arrays([pa.nulls(2_000_000)], ["n" * 500_000])
    table = pa.table({"k": [1], "j": pa.ListArray.from_arrays([0, len(items)], items)})
    with pytest.raises(omnigraphdb.ResourceLimit):
        opener(SCHEMA).load(as_ipc(table), type="Row")


@only_embedded
def test_nulls_load_but_cannot_stand_for_endless_rows(opener):
    graph = opener(SCHEMA + "node Note { s: String? }")
    empty = {f"empty{number}": pa.nulls(12_000) for number in range(400)}
    wide = as_ipc(pa.table({"k": range(12_000), **empty}))
    assert graph.load(wide, type="Row", ignore_column=list(empty))["total_entities"] == 12_000

    # Each batch is within the limit, and takes a hundred bytes.
    items = pa.ListArray.from_arrays([0, 3_000_000], pa.nulls(3_000_000))
    long = pa.concat_tables([pa.table({"s": ["x"], "extra": items})] * 1000)
    for table in (long, pa.table({"s": pa.nulls(5_000_000)})):
        with pytest.raises(omnigraphdb.ResourceLimit, match="all null"):
            graph.load(as_ipc(table), type="Note", ignore_column="extra")

    _, offsets, text = pa.array([b"\xff", b"ok"]).buffers()
    hidden = pa.Array.from_buffers(pa.string(), 2, [pa.py_buffer(b"\2"), offsets, text])
    assert graph.load(pa.table({"s": hidden}), type="Note")["total_entities"] == 2


@only_remote
def test_any_client_can_load_and_fetch_arrow(opener, tmp_path):
    opener(SCHEMA)
    table = random_table(random.Random(4), 20)
    (tmp_path / "rows.arrows").write_bytes(as_ipc(table))
    load = ["load", "--data", tmp_path / "rows.arrows", "--type", "Row", "--mode", "append"]
    run(*load, "--store", opener.store)
    connection = opener.server.connect()
    arrow = "application/vnd.apache.arrow.stream"
    headers = {
        "Accept": arrow,
        "Authorization": f"Bearer {TOKEN}",
        "Content-Type": "application/json",
    }
    connection.request("POST", opener.server.path("query"), json.dumps({"query": ALL}), headers)
    reply = connection.getresponse()
    found = ipc.open_stream(reply.read()).read_all()
    connection.close()
    assert (reply.headers["Content-Type"], found) == (arrow, table)
    assert json.loads(found.schema.metadata[b"omnigraph:result"])["row_count"] == 20


@only_embedded
def test_it_needs_neither_pyarrow_nor_numpy(opener):
    opener(SCHEMA).load([{"k": 0, "v": [1, 2, 3]}], type="Row")
    printed = opener.printed_by(f"""
        import sys
        print(sorted({{"asyncio", "numpy", "pandas", "pyarrow", "tempfile"}} & set(sys.modules)))
        sys.modules["pyarrow"] = None
        import pandas, polars
        sys.modules["numpy"] = None
        print(graph.query({ALL!r})[0]["v"])
        sys.modules["numpy"] = pandas.core.frame.np
        graph.load(polars.DataFrame({{"k": [1], "u": [2**60 + 1]}}), type="Row")
        graph.load(pandas.DataFrame({{"k": [2], "g": [float("nan")]}}).set_index("k"), type="Row")
        result = graph.query({ALL!r})
        print(result.to_polars()["k"].to_list(), result.to_pandas()["u"][1])
        try:
            result.to_arrow()
        except ImportError as error:
            print(error)
    """)
    assert printed.splitlines() == [
        "[]",
        "array('f', [1.0, 2.0, 3.0])",
        f"[0, 1, 2] {2**60 + 1}",
        "this needs pyarrow, which the extra `parquet` installs",
    ]


@only_embedded
def test_a_long_load_shows_its_progress(opener, capsys):
    graph = opener(SCHEMA)
    reports = []

    def until_reported(shows):
        for number in range(10_000):
            yield pa.record_batch({"k": [number], "s": ["x" * 2**20]})
            if shows():
                return

    def load(progress, shows):
        schema = pa.schema({"k": pa.int64(), "s": pa.string()})
        reader = pa.RecordBatchReader.from_batches(schema, until_reported(shows))
        graph.load(reader, type="Row", mode="merge", progress=progress)

    load(lambda *report: reports.append(report), lambda: reports)
    assert reports[0][0::3] == ("reading", "bytes") and reports[0][1] > 0
    shown = []
    load(True, lambda: shown.append(capsys.readouterr().err) or shown[-1])
    assert shown[-1].startswith("\rreading ")
