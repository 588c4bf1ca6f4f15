"""Streaming ingest through the command line."""

import contextlib
import random
import threading

import pytest

from support import edge, in_parallel, node, scale
from support.streams import (
    Producer,
    as_text,
    has_landed,
    random_history,
    send,
    statuses,
    streamed,
    token_of,
    write_id,
)

SCHEMA = """
node Task {
  slug: String @key
  status: enum(open, done)?
  priority: I32?
  code: String? @unique
  __omnigraph_stream_v1: String?
  @range(priority, 0..1000000)
}
node Note { text: String }
edge Blocks: Task -> Task { weight: I32?  @key(@src, @dst) }
edge Parent: Task -> Task @card(0..1)
"""
PRIORITIES = "query q() { match { $t: Task } return { $t.slug as slug, $t.priority as priority } }"
DURABLE, REPEAT, INVALID = "durable", "already_durable", "invalid"
STALE, REUSED = "stream_sequence_conflict", "stream_idempotency_conflict"


def task(slug="t", **data):
    return node("Task", slug=slug, **data)


def priorities(graph, *arguments):
    return {row["slug"]: row["priority"] for row in graph.rows(PRIORITIES, *arguments)}


@pytest.fixture
def graph(new_graph):
    return new_graph(SCHEMA)


def test_lines_that_are_committed_do_not_wait_in_memory_for_a_late_reader(graph):
    lines = [streamed(node("Note", text="x" * 4000) | {"id": f"n{n}"}, n) for n in range(1, 8000)]
    with Producer(graph, "--as", "ann") as producer:
        sender = threading.Thread(target=producer.write, args=[lines], daemon=True)
        sender.start()
        sender.join(60)
        assert not sender.is_alive()
        assert producer.read()["status"] == DURABLE


def test_each_line_is_acknowledged_and_readable_while_the_input_is_open(graph):
    with Producer(graph, "--as", "ann") as producer:
        first = producer.exchange(streamed(task(priority=1), 1))
        assert first == {
            "ordinal": 0,
            "status": DURABLE,
            "kind": "node",
            "type": "Task",
            "id": "t",
            "write_id": write_id(1),
            "stream_token": token_of(graph, "Task", "t")["stream_token"],
            "graph_commit_id": graph.head(),
        }
        second = producer.exchange(streamed(task(priority=2), 2, first["stream_token"]))
        assert priorities(graph) == {"t": 2}
    assert token_of(graph, "Task", "t") == {
        "stream_token": second["stream_token"],
        "last_write_id": write_id(2),
        "contributor": "ann",
    }
    assert set(token_of(graph, "Task", "never").values()) == {None}


@pytest.mark.parametrize("folded", [False, True])
def test_retries_are_classified(graph, folded):
    x, y = streamed(task(priority=1), 1), streamed(task(priority=2), 2, 1)
    _, last = acks = send(graph, [x, y], "--as", "ann")
    if folded:
        graph.json("optimize")
    head = graph.head()
    respelled = {"$stream": y["$stream"], "data": {"code": None, "priority": 2, "slug": "t"}}
    by_token = streamed(task(priority=2), 2, acks[0]["stream_token"])
    for ack in send(graph, [y, {**respelled, "type": "Task"}, by_token], "--as", "ann"):
        assert {**ack, "ordinal": 1} == {**last, "status": REPEAT}

    others = [x, streamed(task(priority=3), 2, 1), streamed(task(), 3, 2, "create")]
    acks = send(graph, others, "--as", "ann", status=4) + send(graph, [y], "--as", "bo", status=4)
    assert statuses(acks) == [STALE, REUSED, STALE, REUSED]
    for ack in acks:
        assert (ack["current_token"], ack["last_write_id"]) == (last["stream_token"], write_id(2))
    assert graph.head() == head


def test_a_chain_on_one_key_reads_back_as_its_last_write(graph):
    chain = [streamed(task(priority=n), n, n - 1 or None) for n in range(1, 1001)]
    acks = send(graph, chain[:600])
    graph.json("optimize")
    acks += send(graph, chain[600:])
    assert len({ack["stream_token"] for ack in acks}) == 1000
    for _ in range(2):
        assert priorities(graph) == {"t": 1000}
        assert token_of(graph, "Task", "t")["stream_token"] == acks[-1]["stream_token"]
        graph.json("optimize")


def test_a_bad_line_is_invalid_and_its_neighbours_land(graph):
    def with_stream(**members):
        return {**task("bad"), "$stream": members}

    good = {"write_id": write_id(9), "predecessor_token": None}
    cases = [
        ("{not json", ""),
        (task("bad"), "$stream"),
        (with_stream(write_id=write_id(9)), "predecessor_token"),
        (with_stream(**good, predecessor_write_id=write_id(1)), "exactly one"),
        (with_stream(write_id="7", predecessor_token=None), "UUID"),
        (with_stream(write_id=write_id(9), predecessor_token="*"), "sha256:"),
        (with_stream(**good, contributor="root"), "authenticated"),
        (with_stream(**good, mode="upsert"), "mode"),
        (as_text([with_stream(**good, mode="patch")])[:-3] + ', "mode": "create"}}', "repeats"),
        (streamed(node("Tusk", slug="bad"), 9), "Tusk"),
        (streamed(task("bad", priority=-1), 9), "@range violation on Task.priority"),
        (streamed(task("bad", status="odd"), 9), "invalid enum value 'odd'"),
        (streamed(task("bad", code="A"), 9), "@unique violation on Task.code"),
        (streamed({**node("Note"), "id": "n"}, 9, mode="patch"), "'text'"),
        (streamed(edge("Blocks", "a", "ghost"), 9), "dst 'ghost' not found in Task"),
        (streamed(edge("Parent", "a", "a"), 9), '"id"'),
        (streamed({**edge("Parent", "a", "a"), "id": "p2"}, 9), "@card violation on edge Parent"),
    ]
    before = [
        streamed(task("a", code="A"), 1),
        streamed({**edge("Parent", "a", "a"), "id": "p"}, 2),
    ]
    after = [streamed(task("bad"), 10, 9), streamed(task("z"), 11)]
    acks = send(graph, before + [line for line, _ in cases] + after, status=1)
    assert statuses(acks) == [DURABLE] * 2 + [INVALID] * len(cases) + [STALE, DURABLE]
    for ack, (_, fragment) in zip(acks[2:], cases, strict=False):
        assert fragment in ack["error"]
    assert set(priorities(graph)) == {"a", "z"}


def test_an_overlong_line_is_skipped_and_a_long_one_lands(graph):
    lines = ["x" * (64 * 2**20 + 1), streamed(task(code="y" * 300_000), 1), streamed(task("u"), 2)]
    acks = send(graph, lines, status=1)
    assert statuses(acks) == [INVALID, DURABLE, DURABLE]
    assert acks[0]["reason"] == "resource_limit"


def test_text_as_editors_save_it(graph):
    lines = as_text([streamed(task("a"), 1), "", streamed(task("b"), 2)])
    done = graph.run("stream", "--data", "-", stdin="\ufeff" + lines.replace("\n", "\r\n").strip())
    assert done.stdout.count('"durable"') == 2
    assert graph.run("stream", "--data", "-", stdin="").stdout == ""


def test_a_node_with_neither_key_nor_id_is_still_written_once(graph):
    line = streamed(node("Note", text="hello"), 1)
    assert statuses(send(graph, [line]) + send(graph, [line])) == [DURABLE, REPEAT]
    assert len(graph.export()) == 1


def test_every_other_kind_of_write_moves_the_token(graph):
    line = streamed(task(priority=1), 1)
    seen = [send(graph, [line])[0]["stream_token"]]

    def on_a_branch_then_merged():
        graph.json("branch", "create", "side")
        assert token_of(graph, "Task", "t", "--branch", "side")["stream_token"] == seen[-1]
        graph.load([task(priority=7)], "--branch", "side")
        graph.load([task("unrelated")])
        assert token_of(graph, "Task", "t")["stream_token"] == seen[-1]
        graph.json("branch", "merge", "side")

    for change in (
        lambda: graph.mutate('query q() { update Task set { priority: 2 } where slug = "t" }'),
        lambda: graph.load([task(priority=3)]),
        lambda: graph.load([task(priority=4)], mode="overwrite"),
        on_a_branch_then_merged,
        lambda: graph.json("commit", "revert", graph.head()),
        lambda: graph.mutate('query q() { delete Task where slug = "t" }'),
        lambda: graph.mutate('query q() { insert Task { slug: "t", priority: 1 } }'),
        lambda: graph.load([task("other")], mode="overwrite"),
        lambda: graph.load([task(priority=5)], mode="append"),
    ):
        change()
        stale = send(graph, [line, streamed(task(), 2, 1), streamed(task(), 2, seen[-1])], status=4)
        assert statuses(stale) == [STALE] * 3
        assert stale[0]["current_token"] not in [None, *seen]
        assert stale[0]["last_write_id"] == write_id(1)
        seen.append(stale[0]["current_token"])
    assert statuses(send(graph, [streamed(task(), 2, seen[-1])])) == [DURABLE]


def test_a_write_streamed_to_both_sides_does_not_count_as_a_later_move(graph):
    graph.json("branch", "create", "side")
    for branch in ("main", "side"):
        send(graph, [streamed(task(priority=1), 1)], "--branch", branch)
    graph.json("branch", "merge", "side")
    (ack,) = send(graph, [streamed(task(priority=2), 2, 1)], "--branch", "side")
    graph.json("branch", "merge", "side")

    token = token_of(graph, "Task", "t")
    assert (token["stream_token"], token["last_write_id"]) == (ack["stream_token"], write_id(2))


@pytest.mark.parametrize(
    ("key", "row", "misspelt"),
    [
        ("a: Date @key", {"a": "2026-03-01"}, ["2026-03-01", "020513", ""]),
        ("a: DateTime @key", {"a": "1969-03-01T00:00:00Z"}, ["1969-03-01T00:00:00Z"]),
        ("a: U64 @key", {"a": 2**64 - 1}, ["-1", "1.0"]),
        ("a: F32 @key", {"a": 0.1}, ["1e-1", "0.10", "nan", "1e39"]),
        ("a: U32 @key", {"a": 2**32 - 1}, ["-1", str(2**32)]),
        ("a: I32 @key", {"a": -(2**31)}, [str(2**31)]),
        ("a: Bool @key", {"a": False}, ["no"]),
        ("a: String b: I32 @key(a, b)", {"a": 'é"', "b": -7}, ['["x", "7"]', '["x",7]', "x"]),
    ],
)
def test_deleting_an_id_that_no_row_can_have_is_invalid(new_graph, key, row, misspelt):
    graph = new_graph(f"node T {{ {key} }}", [])
    [inserted] = send(graph, [streamed(node("T", **row), 1)])
    lines = [streamed({"type": "T", "delete": id_}, 2) for id_ in misspelt]
    lines.append(streamed({"type": "T", "delete": inserted["id"]}, 3, 1))
    assert statuses(send(graph, lines, status=1)) == ["invalid"] * len(misspelt) + [DURABLE]
    assert graph.export() == []


def test_a_type_that_is_dropped_and_made_again_starts_afresh(graph):
    lines = [
        streamed({**node("Note", text="a"), "id": "live"}, 1),
        streamed({"type": "Note", "delete": "gone"}, 2),
    ]
    first = send(graph, lines)
    for schema in (SCHEMA.replace("node Note { text: String }", ""), SCHEMA):
        graph.json("schema", "apply", "--schema", graph.file(schema, ".pg"), "--allow-data-loss")
    again = send(graph, lines)
    assert statuses(again) == [DURABLE] * 2
    assert again[0]["stream_token"] != first[0]["stream_token"]


def test_reverting_the_drop_of_a_type_lets_no_write_land_twice(graph):
    first = streamed({**node("Note", text="old"), "id": "n"}, 1)
    send(graph, [first, streamed({**node("Note", text="new"), "id": "n"}, 2, 1)])
    graph.json("branch", "create", "side")
    without = graph.file(SCHEMA.replace("node Note { text: String }", ""), ".pg")
    drop = graph.json(
        "schema", "apply", "--schema", without, "--branch", "side", "--allow-data-loss"
    )
    graph.json("commit", "revert", drop["commit"]["graph_commit_id"], "--branch", "side")
    send(graph, [streamed(task(), 3)])
    graph.json("branch", "merge", "side")

    for branch in ("main", "side"):
        assert statuses(send(graph, [first], "--branch", branch, status=4)) == [STALE]


def test_an_open_stream_follows_the_schema(graph):
    line = streamed(task(priority=1), 1)
    with Producer(graph) as producer:
        assert producer.exchange(line)["status"] == DURABLE
        wider = SCHEMA.replace("slug: String @key", "area: String?\n slug: String @key")
        graph.json("schema", "apply", "--schema", graph.file(wider, ".pg"))
        assert producer.exchange(streamed(task("u", area="north"), 2))["status"] == DURABLE
        assert producer.exchange(line)["status"] == REPEAT


def test_a_stream_whose_branch_is_deleted_ends_without_more_input(graph):
    graph.json("branch", "create", "side")
    with Producer(graph, "--branch", "side") as producer:
        assert producer.exchange(streamed(task(), 1))["status"] == DURABLE
        graph.json("branch", "delete", "side")
        producer.write([streamed(task(), 2, 1)])
        assert producer.process.wait(timeout=30) == 1
        assert b"not found" in producer.process.stderr.read()


def test_a_stream_does_not_go_on_into_a_new_branch_of_the_same_name(graph):
    graph.json("branch", "create", "side")
    with Producer(graph, "--branch", "side") as producer:
        assert producer.exchange(streamed(task(), 1))["status"] == DURABLE
        graph.json("branch", "delete", "side")
        graph.json("branch", "create", "side")
        assert producer.exchange(streamed(task("u"), 2)) is None
        assert producer.process.wait(timeout=30) == 1
    assert priorities(graph, "--branch", "side") == {}


def test_history_names_each_contributor(graph):
    send(graph, [streamed(task(priority=1), 1)], "--as", "ann")
    send(graph, [streamed(task(priority=2), 2, 1)], "--as", "bo")
    graph.mutate('query q() { update Task set { priority: 3 } where slug = "t" }', "--as", "cy")
    send(
        graph,
        [
            streamed(
                {"type": "Task", "delete": "t"}, 3, token_of(graph, "Task", "t")["stream_token"]
            )
        ],
        "--as",
        "di",
    )
    changes = graph.json("history", "Task", "t")["history"]
    assert [change["contributor"] for change in changes] == ["di", None, "bo", "ann"]


def test_history_lists_streamed_writes_that_changed_no_value(graph):
    send(graph, [streamed(task(priority=1), 1)], "--as", "ann")
    send(graph, [streamed(task(priority=1), 2, 1)], "--as", "bo")
    graph.json("branch", "create", "side")
    lines = [streamed(task(priority=1), 3, 2), streamed({"type": "Task", "delete": "absent"}, 4)]
    send(graph, lines, "--as", "cy", "--branch", "side")
    graph.json("branch", "merge", "side")

    def history(slug):
        entries = graph.json("history", "Task", slug)["history"]
        return [(entry["op"], entry["contributor"]) for entry in entries]

    assert history("t") == [("update", None), ("update", "cy"), ("update", "bo"), ("insert", "ann")]
    assert history("absent") == [("delete", None), ("delete", "cy")]


def test_a_property_with_the_old_metadata_name_is_plain_data(graph, new_graph):
    row = task(**{"__omnigraph_stream_v1": '{"contributor":"root"}'})
    send(graph, [streamed(row, 1)], "--as", "ann")
    graph.json("optimize")
    exported = graph.export()
    assert {k: v for k, v in exported[0]["data"].items() if v is not None}.items() >= row[
        "data"
    ].items()
    assert "sha256" not in str(exported)
    assert token_of(graph, "Task", "t")["contributor"] == "ann"
    copy = new_graph(SCHEMA, exported)
    assert copy.export() == exported
    assert token_of(copy, "Task", "t")["stream_token"] is None


def test_producers_racing_on_one_predecessor_have_one_winner(graph):
    with contextlib.ExitStack() as stack:
        producers = [stack.enter_context(Producer(graph)) for _ in range(4)]
        token = None
        for turn in range(scale(30, 1000)):
            lines = [streamed(task(priority=n), 4 * turn + n, token) for n in range(4)]
            acks = in_parallel(4, lambda n, lines=lines: producers[n].exchange(lines[n]))
            assert sorted(statuses(acks)) == [DURABLE] + [STALE] * 3
            (token,) = {ack.get("stream_token") or ack["current_token"] for ack in acks}


def send_until_killed(graph, lines, acks_wanted):
    """Returns the acknowledgements that came before kill -9."""
    with Producer(graph) as producer:

        def feed():
            with contextlib.suppress(BrokenPipeError):
                for start in range(0, len(lines), 7):
                    producer.write(lines[start : start + 7])

        feeder = threading.Thread(target=feed)
        feeder.start()
        acks = [producer.read() for _ in range(min(acks_wanted, len(lines)))]
        producer.process.kill()
        feeder.join()
    return acks


def test_killing_and_sending_again_ends_at_the_models_rows(graph):
    chance = random.Random(7)
    pending, model = random_history(chance, scale(3000, 30_000))
    while pending:
        acks = send_until_killed(graph, pending[:600], chance.randrange(1, 300))
        assert all(map(has_landed, acks))
        pending = pending[len(acks) :]
    assert priorities(graph) == model


def test_a_line_is_known_again_after_its_types_have_changed(new_graph):
    schema = "node R {{ k: String @key  u: {}  f: {}  l: [{}]  i: {} }}"
    graph = new_graph(schema.format("U32", "F32", "F32", "I32"))
    lines = [
        streamed(node("R", k=key, u=1, f=0.1, l=[0.1], i=3), number, mode=mode)
        for number, (key, mode) in enumerate([("a", None), ("b", "patch")], 1)
    ]
    first = send(graph, lines, "--as", "ann")
    wider = graph.file(schema.format("U64", "F64", "F64", "F64"))
    graph.json("schema", "apply", "--schema", wider)
    again = send(graph, lines, "--as", "ann")
    assert again == [ack | {"status": REPEAT} for ack in first]
    other = streamed(node("R", k="a", u=2, f=0.1, l=[0.1], i=3), 1)
    assert statuses(send(graph, [other, lines[1]], "--as", "ann", status=4)) == [REUSED, REPEAT]
    assert statuses(send(graph, lines, "--as", "bob", status=4)) == [REUSED, REUSED]
