"""How a restricted caller's write is answered tells nothing about the values that are hidden."""

import json
import re

import pytest

from support import edge, node
from support.streams import as_text, statuses, streamed

SCHEMA = """
node Person { slug: String @key  age: I32?  salary: String? }
node Badge { slug: String @key  room: String?  tag: I32?  pin: String?  @unique(room, pin) }
node Locker { slug: String @key  row: I32?  code: String @default("0000")  @unique(row, code) }
node Note { slug: String @key  text: String? }
node Topic { slug: String @key }
node Vault { slug: String @key }
edge Cites: Note -> Note { motive: String? }
edge Quotes: Note -> Note { text: String?  vector: Vector(2)? @embed("text") }
edge Keeps: Person -> Vault
edge Mentions: Note -> Vault
edge Covers: Topic -> Vault
"""
POLICY = """
version: 1
groups: { agents: [agent], mixed: [mixed] }
rules:
  - id: agents-read
    allow:
      actors: { group: agents }
      actions: [read]
      types: [Person, Badge, Locker, Note, Topic, Cites, Quotes]
      hide: [Person.salary, Badge.pin, Locker.code, Cites.motive, Quotes.vector]
  - id: agents-write
    allow:
      actors: { group: agents }
      actions: [change]
      types: [Person, Badge, Locker, Note, Cites, Quotes]
  - id: all-of-main
    allow: { actors: { group: mixed }, actions: [read, change, branch_merge], branches: [main] }
  - id: little-of-payroll
    allow:
      actors: { group: mixed }
      actions: [read]
      branches: [payroll]
      types: [Person]
      hide: [Person.salary]
"""
TOKENS = {name: f"token-of-{name}" for name in ("agent", "mixed")}


def rows_with(salary, pin, code, is_linked):
    """Whatever the arguments, the agent sees the same."""
    rows = [
        node("Person", slug="ada", salary=salary),
        node("Badge", slug="b1", room="lab", pin="1234"),
        node("Badge", slug="b2", room="hall", pin=pin),
        node("Locker", slug="l1", row=1, code=code),
        node("Topic", slug="t"),
        node("Vault", slug="v"),
        *(node("Note", slug=slug) for slug in ("citing", "cited", "quoting")),
        edge("Cites", "citing", "cited", id="c1", motive="envy"),
        edge("Quotes", "quoting", "cited", text="a", vector=[1, 0]),
    ]
    links = [edge("Keeps", "ada", "v"), edge("Covers", "t", "v"), edge("Mentions", "citing", "v")]
    return rows + links * is_linked


@pytest.fixture
def start(new_graph, serve):
    def with_rows(rows, env=None):
        graph = new_graph(SCHEMA, rows)
        return graph, serve(graph, "--policy", graph.file(POLICY), tokens=TOKENS, env=env or {})

    return with_rows


def query(body, setting=""):
    return {"query": f"{setting} query q() {{ {body} }}"}


def test_graphs_that_differ_only_in_what_is_hidden_answer_alike(start):
    _, one = start(rows_with("1", "1234", "0000", is_linked=True))
    _, other = start(rows_with("1000000", None, "9999", is_linked=False))
    limit = "set write_max_bytes = 1;"
    cases = [
        # Each of these would collide in one of the graphs.
        (403, query('update Badge set { room: "lab" } where slug = "b2"')),
        (403, query('insert Badge { slug: "b2", room: "lab" }')),
        (403, query('upsert Badge { slug: "b2", room: "lab" }')),
        (403, query('insert Locker { slug: "l2", row: 1 }')),
        # These cannot collide.
        (200, query('insert Badge { slug: "b2", room: "hall", tag: 1 }')),
        (200, query('insert Badge { slug: "b3", room: "lab" }')),
        (200, query('update Badge set { room: null } where slug = "b2"')),
        (200, query('insert Locker { slug: "l3" }')),
        # A deletion that is refused for a visible cause says nothing of hidden edges.
        (403, query('delete Person where slug = "ada"')),
        (403, query('delete Topic where slug = "t"')),
        (403, query('delete Note where slug = "citing"')),
        # The size of a write counts the values that it keeps.
        (403, query('update Person set { age: 1 } where slug = "ada"', limit)),
        (413, query('update Note set { text: "new" } where slug = "cited"', limit)),
        # The edge waits for its node, and is no deletion while that is left out of the match.
        (
            200,
            query(
                'insert Cites { from: "new", to: "cited" }  '
                'update Note set { text: "new" } where slug = "cited"  '
                'insert Note { slug: "new" }'
            ),
        ),
    ]
    for status, body in cases:
        for route, sent in [("transaction", {"steps": [body], "dry_run": True}), ("mutate", body)]:
            replies = [
                each.post(route, sent, actor="agent", status=status) for each in (one, other)
            ]
            assert replies[0].get("error") == replies[1].get("error"), body


def test_a_mutation_and_a_stream_agree_on_what_a_deletion_may_take(start):
    graph, server = start(rows_with("1", "1", "1", is_linked=False))
    slugs = ("citing", "quoting")
    steps = [[query(f'delete Note where slug = "{slug}"')] for slug in slugs]
    for each, status in zip(steps, (403, 200), strict=True):
        server.post("transaction", {"steps": each, "dry_run": True}, actor="agent", status=status)
    lines = [streamed({"type": "Note", "delete": slug}, n + 1) for n, slug in enumerate(slugs)]
    acks = server.request("POST", "stream", as_text(lines), actor="agent").lines
    assert statuses(acks) == ["invalid", "durable"]
    assert [line["edge"] for line in graph.export() if "edge" in line] == ["Cites"]


@pytest.mark.parametrize("way", [{}, {"OMNIGRAPH_LOAD": "bulk"}])
def test_a_load_moves_no_hidden_value_to_other_nodes(start, way):
    _, server = start(rows_with("1", "1", "1", is_linked=False), way)
    for target, status in [("quoting", 403), ("cited", 200)]:
        rows = as_text([edge("Cites", "citing", target, id="c1")])
        server.post("load", {"data": rows, "mode": "upsert"}, actor="agent", status=status)


def test_a_merge_confirms_no_guess_at_a_hidden_value(start):
    graph, server = start(rows_with("1", "1", "1", is_linked=False))
    set_salary = 'update Person set { salary: "%s" } where slug = "ada"'
    graph.json("branch", "create", "payroll")
    graph.mutate(query(set_salary % "right")["query"], "--branch", "payroll")
    for guess in ("wrong", "right"):
        server.post("mutate", query(set_salary % guess), actor="mixed")
        merge = {"source": "payroll", "dry_run": True}
        server.post("branches/merge", merge, actor="mixed", status=403)


@pytest.mark.parametrize("pin", ["1234", "another"])
def test_a_revert_shows_no_collision_of_hidden_values(start, pin):
    graph, server = start(rows_with("1", pin, "1", is_linked=False))
    set_room = 'update Badge set { room: %s } where slug = "%s"'
    left = server.post("mutate", query(set_room % ("null", "b2")), actor="agent")
    graph.mutate(query(set_room % ('"hall"', "b1"))["query"])
    server.post(
        f"commits/{left['commit']['graph_commit_id']}/revert", {}, actor="agent", status=403
    )
    # One that cannot collide is made.
    tag = query('update Badge set { tag: 1 } where slug = "b1"')
    tagged = server.post("mutate", tag, actor="agent")
    server.post(f"commits/{tagged['commit']['graph_commit_id']}/revert", {}, actor="agent")


UNIQUE_EDGES = """
node Note { slug: String @key  text: String? }
node Vault { slug: String @key }
edge Cites: Note -> Note { motive: String?  mood: String?  @unique(motive) }
edge Keeps: Note -> Vault { code: String?  @unique(code) }
"""
MERGING_AGENT = """
version: 1
groups: { agents: [agent] }
rules:
  - id: reads
    allow:
      actors: { group: agents }
      actions: [read]
      types: [Note, Cites]
      hide: [Cites.motive, Cites.mood]
  - id: writes
    allow: { actors: { group: agents }, actions: [change, branch_merge] }
"""


@pytest.mark.parametrize("brought_back", ["Keeps", "Cites"])
def test_a_refused_merge_or_revert_tells_nothing_of_an_edges_hidden_unique(
    new_graph, serve, brought_back
):
    def refusals(hidden):
        edges = {
            "Keeps": edge("Keeps", "k", "v", code=hidden),
            "Cites": edge("Cites", "k", "a", motive=hidden, mood="sour"),
        }
        rows = [*(node("Note", slug=slug) for slug in "abck"), node("Vault", slug="v")]
        rows += [edges[brought_back], edge("Cites", "a", "b", id="c1")]
        graph = new_graph(UNIQUE_EDGES, rows)
        graph.json("branch", "create", "side")
        keep = query('update Note set { text: "kept" } where slug = "k"')["query"]
        graph.mutate(keep, "--branch", "side")
        graph.mutate(query('delete Note where slug = "k"')["query"])
        graph.load([edge("Cites", "a", "b", id="c1", motive=hidden)])
        graph.load([edge("Cites", "a", "c", id="c1", motive=hidden)])
        server = serve(graph, "--policy", graph.file(MERGING_AGENT), tokens=TOKENS)
        merge = {"source": "side", "target": "main", "prefer": "source"}
        return [
            server.post("branches/merge", merge, actor="agent", status=403),
            server.post(f"commits/{graph.head()}/revert", {}, actor="agent", status=403),
        ]

    with_values = refusals("secret")
    assert with_values == refusals(None)
    assert "Keeps" not in json.dumps(with_values)


def test_a_message_is_for_its_author_and_for_those_who_see_everything(start):
    _, server = start(rows_with("1", "1", "1", is_linked=False))
    for actor in TOKENS:
        update = query(f'update Note set {{ text: "{actor}" }} where slug = "cited"')
        server.post("mutate", {**update, "message": f"note of {actor}"}, actor=actor)
    for route in ("commits", "changes?start=beginning", "history?type=Note&id=cited"):
        for actor, authors in [("agent", {"agent"}), ("mixed", {"agent", "mixed"})]:
            text = json.dumps(server.get(route, actor=actor))
            assert set(re.findall(r"note of (\w+)", text)) == authors, route
            assert '"actor_id": "mixed"' in text
