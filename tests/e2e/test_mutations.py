"""What one mutation does: guards, `returning`, writes driven by a match, and constraints."""

import random
import time

import pytest

from support import edge, node

SCHEMA = """
node Task {
  slug: String @key
  status: enum(open, claimed, done)
  owner: String?
  priority: I32?
  code: String? @unique
  lease: DateTime?
  scores: [I32]?
  @range(priority, 0..9)
  @range(scores, 0..100)
  @check(code, "^[A-Z]+$")
}
node Comment { text: String }
edge Blocks: Task -> Task { weight: I32? }
edge About: Comment -> Task @card(1..1)
"""
ROWS = [
    node("Task", slug="a", status="open", priority=1, code="A"),
    node("Task", slug="b", status="open", priority=5, code="B"),
    node("Task", slug="c", status="done", priority=3),
    edge("Blocks", "a", "b", weight=1),
    edge("Blocks", "c", "b", weight=2),
    edge("Blocks", "c", "a", weight=3),
]
COMMENT = 'insert Comment { text: "hi" } as $c  insert About { from: $c.@id, to: "a" }'


@pytest.fixture
def graph(new_graph):
    return new_graph(SCHEMA, ROWS)


def write(graph, body, *arguments, **options):
    return graph.mutate(f"query q() {{ {body} }}", *arguments, **options)


def counts(result):
    return result["affected_nodes"], result["affected_edges"]


def column(graph, name):
    rows = graph.rows(f"query q() {{ match {{ $t: Task }} return {{ $t.@id, $t.{name} }} }}")
    return {row["t.@id"]: row[f"t.{name}"] for row in rows}


def test_a_failed_guard_says_what_it_saw_and_undoes_everything(graph):
    head = graph.head()
    first = 'insert Task { slug: "new", status: "open" } '
    for body, row_id, values in [
        (
            'update Task set { owner: "x" } where priority > 0 if status = "open"',
            "c",
            {"status": "done"},
        ),
        (
            'delete Task where slug = "a" if owner = "x" and priority = 1',
            "a",
            {"owner": None, "priority": 1},
        ),
        ('update Task set { owner: "x" } where slug = "z" if status = "open"', None, None),
        ('insert Task { slug: "a", status: "open" } if absent', "a", {}),
        ('insert Task { slug: "new", status: "open" } if absent', "new", {}),
    ]:
        failure = write(graph, first + body, status=4)["precondition_failure"]
        assert (failure["kind"], failure["table"]) == ("guard", "node:Task")
        assert (failure.get("id"), failure.get("values")) == (row_id, values)
    assert graph.head() == head


def test_limit_picks_before_the_guard_is_tested(graph):
    queue = """update Task set {{ owner: "x" }} where {} if status = "open"
               order {{ priority desc }} limit {}"""
    assert counts(write(graph, queue.format("priority > 0", 1))) == (1, 0)
    write(graph, queue.format("priority > 0", 2), status=4)
    assert write(graph, queue.format("priority > 8", 1))["commit"] is None


def test_returning_gives_rows_as_written_or_as_they_were(graph):
    for body, rows in [
        (
            "update Task set { priority: priority * 2 } where priority < 5"
            " order { priority desc } returning { slug, priority }",
            [{"slug": "c", "priority": 6}, {"slug": "a", "priority": 2}],
        ),
        (
            'insert Task { slug: "d", status: "open" } returning { slug, owner }',
            [{"slug": "d", "owner": None}],
        ),
        ('delete Task where slug = "c" returning { status }', [{"status": "done"}]),
        ('delete Task where slug = "c" returning { status }', []),
    ]:
        assert write(graph, body)["rows"] == rows


def test_a_lease_can_be_taken_over_only_once_it_has_expired(graph):
    take = """update Task set {{ owner: actor(), lease: now() + duration("{}") }}
              where slug = "a" if lease is null or lease < now() returning {{ owner }}"""
    assert write(graph, take.format("PT0.001S"), "--as", "ann")["rows"] == [{"owner": "ann"}]
    time.sleep(0.005)
    assert write(graph, take.format("PT1H"))["rows"] == [{"owner": None}]
    write(graph, take.format("PT1H"), "--as", "bo", status=4)


def test_the_most_urgent_unblocked_task_is_claimed_in_one_write(graph):
    claim = """match { $t: Task } where $t.status = "open"
                 and not exists { $b: Task, $b blocks $t where $b.status != "done" }
               update $t set { status: "claimed" } order { $t.priority desc } limit 1
               returning { slug }"""
    assert write(graph, claim)["rows"] == [{"slug": "a"}]
    assert write(graph, claim)["rows"] == []
    write(graph, 'update Task set { status: "done" } where slug = "a"')
    assert write(graph, claim)["rows"] == [{"slug": "b"}]


def test_a_target_in_several_rows_is_written_once_unless_they_disagree(graph):
    blocked = "match { $b: Task, $t: Task, $b blocks $t } "
    result = write(
        graph, blocked + "update $t set { priority: $t.priority + 1 } returning { slug }"
    )
    assert (counts(result), len(result["rows"])) == ((2, 0), 2)
    assert column(graph, "priority") == {"a": 2, "b": 6, "c": 3}
    assert counts(write(graph, blocked + 'upsert Task { slug: $t.slug, owner: "x" }')) == (2, 0)
    for statement in (
        "update $t set { owner: $b.slug }",
        "upsert Task { slug: $t.slug, owner: $b.slug }",
    ):
        assert write(graph, blocked + statement, status=1)["diagnostic"]["code"] == "E4"


def test_upsert_keeps_what_it_does_not_name_and_replace_does_not(graph):
    write(
        graph,
        'upsert Task { slug: "a", status: "done" }  replace Task { slug: "b", status: "done" }',
    )
    write(
        graph,
        'insert Task { slug: "c", status: "open" }  upsert Task { slug: "d", status: "open" }',
    )
    assert column(graph, "priority") == {"a": 1, "b": None, "c": None, "d": None}
    assert counts(write(graph, "update Blocks set { weight: weight + 1 } where weight > 1")) == (
        0,
        2,
    )


def test_an_edge_may_come_before_its_nodes(graph):
    link = 'insert Blocks { from: "x", to: "y" } '
    unseen = 'update Task set { owner: "early" } where @id = "x" '
    nodes = """insert Task { slug: "y", status: "open" } if absent
               upsert Task { slug: "%s", status: "open" }"""
    assert "src 'x' not found in Task" in write(graph, link + nodes % "z", status=1)["error"]
    assert counts(write(graph, link + unseen + nodes % "x")) == (2, 1)
    assert graph.rows(
        'query q() { match { $x: Task { slug: "x" }  $x blocks $y } return { $y.slug } }'
    ) == [{"y.slug": "y"}]


def test_deleting_nodes_counts_each_of_their_edges_once(graph):
    body = """insert Blocks { from: "a", to: "a" }
              delete Task where priority < 4  delete Task where slug = "a" """
    assert counts(write(graph, body)) == (2, 1 + 4)
    assert len(graph.export()) == 1


def test_violations_change_nothing(graph):
    assert counts(write(graph, COMMENT)) == (1, 1)
    head = graph.head()
    for body, fragment in [
        ('update Task set { code: "B" } where slug = "a"', "@unique violation on Task.code"),
        ('update Task set { code: "Z" } where status = "open"', "@unique violation on Task.code"),
        ('update Task set { code: "lower" } where slug = "a"', "@check violation on Task.code"),
        (
            "update Task set { priority: priority + 5 } where priority > 0",
            "@range violation on Task.priority",
        ),
        (
            'update Task set { scores: [1, 101] } where slug = "a"',
            "@range violation on Task.scores",
        ),
        (
            'update Task set { status: slug } where slug = "a"',
            "invalid enum value 'a' for Task.status",
        ),
        ('update Task set { status: owner } where slug = "a"', "'status'"),
        ('insert Blocks { from: "a", to: "z" }', "dst 'z' not found in Task"),
        ('insert Comment { text: "alone" }', "has 0 edges (min 1)"),
        ('delete Task where slug = "a"', "@card violation on edge About"),
        (COMMENT + ' insert About { from: $c.@id, to: "b" }', "has 2 edges (max 1)"),
    ]:
        refusal = write(graph, body, status=1)
        assert refusal["reason"] == "constraint_violation"
        assert fragment in refusal["error"]
    assert graph.head() == head


def test_constraints_are_checked_on_the_final_state(graph):
    write(graph, COMMENT)
    for body in [
        'update Task set { code: "B" } where slug = "a" '
        'update Task set { code: "A" } where slug = "b"',
        'update Task set { priority: 99 } where slug = "a" '
        "update Task set { priority: 0 } where priority = 99",
        'insert Task { slug: "x", status: "open", code: "bad" }  delete Task where slug = "x"',
        'delete Task where slug = "a"  delete Comment where text = "hi"',
    ]:
        assert write(graph, body)["commit"]
    assert column(graph, "code") == {"b": "A", "c": None}


def test_an_upsert_adds_to_a_list_or_a_text_as_one_run_after_another_would(new_graph):
    """The model is the same upsert, where another assignment reads the values."""
    graph = new_graph("node L { k: String @key  l: [I32]?  s: String?  size: I64? }")
    chance = random.Random(5)
    for number, (list_value, text_value) in enumerate(
        [
            ("coalesce(l, []) || $e.l", 'coalesce(s, "") || "," || $e.s'),
            ("$e.l || [7] || coalesce(l, [0])", '$e.s || coalesce(s, "!")'),
            ("l || $e.l", "concat(s, $e.s)"),
            ("if($e.s is null, l, coalesce(l, []) || [1])", 'if($e.l is null, "", s || "x")'),
            ("coalesce(l || $e.l, [9])", '"(" || coalesce(s, "") || ")"'),
            ("coalesce(l, []) || [coalesce(size(l), 0)]", "coalesce(s, $e.s)"),
        ]
    ):
        elements = [
            {
                "k": chance.choice("abc"),
                "l": chance.choice([None, [], *[[step]] * 9]),
                "s": chance.choice([None, "", *[str(step)] * 9]),
            }
            for step in range(40)
        ]
        graph.load([node("L", k=f"{way}{number}a", l=[5], s="old") for way in "pq"])
        found = []
        for way, size in [("p", "0"), ("q", "size(l) + length(s)")]:
            source = f"""query q($all: [{{ k: String, l: [I32]?, s: String? }}]) {{
                match {{ from unnest($all) as $e }}
                upsert L {{ k: "{way}{number}" || $e.k,
                    l: {list_value}, s: {text_value}, size: {size} }}
                returning {{ l, s }} }}"""
            found.append(graph.mutate(source, params={"all": elements})["rows"])
        assert found[0] == found[1], list_value


def test_an_upsert_does_not_copy_a_list_for_each_element_that_it_adds(new_graph):
    """Those copies would come to 200 GB."""
    graph = new_graph("node L { k: I32 @key  l: [String]? }")
    source = """query q($text: String, $all: [I32]) { match { from unnest($all) as $e }
        upsert L { k: 1, l: coalesce(l, []) || [$text] } returning { size(l) as size } }"""
    params = {"text": "x" * 1000, "all": [0] * 20_000}
    assert graph.mutate(source, params=params)["rows"] == [{"size": 20_000}]
