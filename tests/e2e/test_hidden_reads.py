"""What `types` and `hide` mean for reads: in GQ, with several rules, and as schemas change."""

import json
from pathlib import Path

import pytest

from support import node, run
from support.hidden import MARK, MOCK_EMBEDDINGS, ROWS, SCHEMA, SHOWN, call_mcp, holds_mark
from support.server import wait_until


def policy_of(*rules):
    """Each rule is what follows its `actors`."""
    listed = "".join(
        f"  - {{ id: r{number}, allow: {{ actors: {{ group: g }}, {rule} }} }}\n"
        for number, rule in enumerate(rules)
    )
    return f"version: 1\ngroups: {{ g: [agent] }}\nrules:\n{listed}"


@pytest.fixture
def serve_rules(serve):
    def start(graph, *rules):
        policy = Path(graph.file(policy_of(*rules)))
        server = serve(graph, "--policy", policy, tokens={"agent": "token"}, env=MOCK_EMBEDDINGS)
        server.policy = policy
        return server

    return start


def migrate(graph, schema, *flags):
    path = graph.file(schema, ".pg")
    graph.json("schema", "apply", "--schema", path, "--allow-data-loss", *flags)


def shown(server, state=""):
    types = server.get(f"schema?types=true&{state}", actor="agent")["types"]
    return {
        f"{each['kind']}:{each['name']}": [part["name"] for part in each["properties"]]
        for each in types
    }


READS = [
    "match { $p: Person } return { $p } order { $p.slug }",
    "match { $p: Person } return { $p.slug } order { $p.age } limit 2",
    "match { $p: Person { age: 36 } } return { $p.slug } limit 1",
    "match { $p: Person } return { min($p.age) as least, max($p.name) as most }",
    'match { $b: Badge { room: "lab" } } return { $b }',
    "match { $p: Person, $n: Note, $p $e:* $n } return { $p.slug, $n.slug }",
    "match { $a: Person, $b: Person, $a $e:* $b } return { $e }",
    "match { $a: Person, $b: Person, $a <*> $b } return { $a.slug, $b.slug } order { $a.slug }",
    "match { $a: Person, $b: Person, $a *{1,3} $b } return { $a.slug, $b.slug }",
    "match { $a: Person, $b: Person, $a $p:*{1,} $b } return { nodes($p) as n, edges($p) as e }",
    "match { $a: Person, $b: Person, $a <*>{2,2} $b } return { $a.slug, $b.slug }",
    "match { $a: Person, $a (knows | blackmails) $b } return { $b.slug }",
    "match { $a: Person, $a keeps $v, $n mentions $v } return { $n.slug }",
    "match { $a: Person, $b: Person, not { $a * $b } } return { count(*) as pairs }",
    "match { $a: Person, not { $a keeps $_ } } return { $a.slug }",
    "match { $a: Person, optional { $a $e:knows $b } } return { $e, $b } order { $a.slug }",
    "match { $a: Person } return { $a.slug, count { $a knows $b } as n } order { $a.slug }",
    "match { $a: Person, cheapest $a $p:knows{1,} $b by since } return { edges($p) as e }",
    "match { $a: Person, cheapest $a $p:knows{1,} $b by motive } return { cost($p) as c }",
    "match { $a: Person, $a knows{1,} $b every node salary is not null } return { $b.slug }",
    "match { $a: Person, $a $p:knows{1,} $b } return { nodes($p).salary as pay }",
    "match { $a: Person, from unnest([$a]) as $x } return { $x } order { $a.slug }",
    "match { from { match { $p: Person } return { $p } order { $p.age } limit 1 } } return { $p }",
    "match { $p: Person } return distinct { $p.age } order { $p.age }",
    "match { from pagerank($x, knows) as $rank } return { $x, $rank } order { $x.slug }",
    "match { from components($x, knows) as $first } return { $x, $first } order { $x.slug }",
    "match { from components($x, blackmails) as $first } return { $x }",
    'match { $p: Person, search($p.name, "ada") } return { $p }',
    'match { $p: Person, search($p.diary, "dear") } return { $p }',
    'match { $p: Person } return { bm25($p.name, "ada") as s } order { bm25($p.name, "ada") }',
    'match { $p: Person } return { $p } order { nearest($p.name_vector, "Ada") } limit 2',
    'match { $p: Person } return { $p } order { nearest($p.diary_vector, "dear") } limit 2',
    "match { $p: Person } return { $p.name_vector, $p.diary_vecto }",
    "match { $p: Paid } return { $p }",
]


def test_a_restricted_caller_reads_a_graph_that_has_only_the_visible_part(
    new_graph, serve, serve_rules
):
    limits = ", ".join(SHOWN.strip().split("\n", 1)).replace("\n", " ")
    server = serve_rules(new_graph(SCHEMA, ROWS), f"actions: [read, export], {limits}")
    exported = server.request("POST", "export", {}, "agent").text
    schema = server.get("schema", actor="agent")["schema_source"]
    assert not holds_mark(exported)
    twin = serve(new_graph(schema, exported), tokens={"agent": "token"}, env=MOCK_EMBEDDINGS)

    def answer(of, route, query):
        reply = of.request("POST", route, {"query": query}, "agent", status=None).json
        return {key: reply.get(key) for key in ("rows", "error", "results", "findings")}

    with_rows = 0
    for body in READS:
        query = f"query q() {{ {body} }}"
        for route, text in [("query", query), ("query", f"explain {query}"), ("lint", query)]:
            assert answer(server, route, text) == answer(twin, route, text), text
        with_rows += bool(answer(server, "query", query)["rows"])
    assert with_rows >= 20
    for topic in ("reads", "search", "paths", "values"):
        guides = [
            call_mcp(each, "agent", "tools/call", name="gq_guide", arguments={"topic": topic})
            for each in (server, twin)
        ]
        assert guides[0] == guides[1] and not guides[0].get("isError")


def test_rules_together_show_only_what_one_of_them_shows(new_graph, serve_rules):
    server = serve_rules(
        new_graph(SCHEMA),
        "actions: [read], types: [Account, Person], hide: [Account.iban, Person.diary]",
        "actions: [read], types: [Account, Person], hide: [Account.bank, Person.diary_vector]",
    )
    types = shown(server)
    assert types["node:Account"] == ["iban"]
    assert "diary" in types["node:Person"] and "diary_vector" not in types["node:Person"]


def test_a_name_says_whether_it_is_of_a_node_type_or_an_edge_type(new_graph, serve_rules):
    graph = new_graph("node Review { a: I32? b: I32? }  edge Review: Review -> Review { a: I32? }")
    for limits, expected in [
        ("types: [Review]", {"node:Review": ["a", "b"]}),
        ('types: [Review, "edge:Review"]', {"node:Review": ["a", "b"], "edge:Review": ["a"]}),
        ('hide: ["node:Review.a"]', {"node:Review": ["b"], "edge:Review": ["a"]}),
    ]:
        assert shown(serve_rules(graph, f"actions: [read], {limits}")) == expected


def test_policy_test_takes_every_spelling_of_a_name(tmp_path):
    policy, cases = tmp_path / "policy.yaml", tmp_path / "cases.yaml"
    policy.write_text(policy_of('actions: [read], hide: ["node:Person.pay", knows.motive]'))
    listed = [
        {"id": name, "actor": "agent", "action": "read", "type": of, "property": name, "expect": to}
        for of, name, to in [
            ("Person", "pay", "deny"),
            ("Knows", "motive", "deny"),
            ("Knows", "since", "allow"),
        ]
    ]
    cases.write_text(json.dumps({"version": 1, "cases": listed}))
    assert "3 cases" in run("policy", "test", "--policy", policy, "--tests", cases).stdout


def test_a_name_that_is_used_again_shows_nothing_that_was_dropped(new_graph, serve_rules):
    kept = "node Person { slug: String @key %s }"
    graph = new_graph(
        kept % "pay: String?" + "node Note { text: String }  node Staff { pin: String }",
        [node("Person", slug="a", pay=MARK), node("Note", text="aside"), node("Staff", pin=MARK)],
    )
    old = graph.head()
    renamed = """
        node Vault @rename_from("Note") { text: String }
        node Badge @rename_from("Staff") { pin: String }"""
    migrate(graph, kept % 'salary: String? @rename_from("pay")' + renamed)
    migrate(graph, kept % "")
    migrate(graph, kept % "salary: String?" + "node Note { n: I32 }  node Badge { pin: String }")

    for limits in ["types: [Note]", "hide: [Person.salary, Badge.pin]"]:
        server = serve_rules(graph, f"actions: [read, export], {limits}")
        assert "node:Note" in shown(server)
        exported = server.request("POST", "export", {"snapshot": old}, "agent")
        assert not holds_mark(exported.text)
        assert len(exported.lines) == ("hide" in limits)
        feed = json.dumps(server.get("changes?start=beginning", actor="agent"))
        assert not holds_mark(feed) and ("aside" in feed) == ("hide" in limits)


def test_two_limits_agree_on_a_type_that_only_a_branch_has(new_graph, serve_rules):
    graph = new_graph("node Note { text: String }")
    graph.json("branch", "create", "work")
    wider = "node Note { text: String }  node Badge { slug: String @key pin: String? }"
    migrate(graph, wider, "--branch", "work")
    graph.load([node("Badge", slug="b", pin=MARK)], "--branch", "work")
    server = serve_rules(
        graph,
        "actions: [read], types: [Note, Badge], hide: [Badge.pin]",
        "actions: [export], types: [Badge], hide: [Badge.pin]",
    )
    exported = server.request("POST", "export", {"branch": "work"}, "agent")
    assert len(exported.lines) == 1 and not holds_mark(exported.text)


def test_a_limit_on_one_branch_rules_out_what_reaches_them_all(new_graph, serve_rules):
    graph = new_graph(SCHEMA, [node("Vault", slug="v", combination=MARK)])
    limited = "actions: [read], branches: [main], types: [Note]"
    server = serve_rules(graph, limited, 'actions: [read], branches: ["own/*"]', "actions: [admin]")
    for route, body in [
        ("purge", {"type": "Vault", "ids": ["v"]}),
        ("verify", {}),
        ("cleanup", {"keep": 1}),
    ]:
        server.post(route, body, actor="agent", status=403)
    server = serve_rules(graph, "actions: [read], branches: [main]", "actions: [admin]")
    assert server.post("purge", {"type": "Vault", "ids": ["v"]}, actor="agent")["rows"] == 1


@pytest.mark.parametrize("change", ["the policy hides nothing", "another type takes the name"])
def test_a_feed_ends_when_its_reader_would_miss_rows(new_graph, serve_rules, change):
    graph = new_graph("node Task { n: I32 }  node Draft { n: I32 }", [node("Draft", n=1)])
    server = serve_rules(graph, "actions: [read], types: [Task]")
    connection = server.connect()
    connection.request(
        "GET", server.path("changes/follow"), None, {"Authorization": "Bearer token"}
    )
    feed = connection.getresponse()
    cursor = json.loads(feed.readline())["cursor"]

    if change == "the policy hides nothing":
        server.policy.with_name("next").write_text(policy_of("actions: [read]"))
        server.policy.with_name("next").replace(server.policy)
        wait_until(lambda: "node:Draft" in shown(server))
    else:
        migrate(graph, "node Draft { n: I32 }")
        migrate(graph, 'node Task @rename_from("Draft") { n: I32 }')
    graph.load([node("Task", n=2)])

    while "error" not in (line := json.loads(feed.readline())):
        assert not any(block["changes"] for block in line["blocks"])
    connection.close()
    assert "types" in line["error"]
    refused = server.get(f"changes?cursor={cursor}", actor="agent", status=400)
    assert "start again from a baseline" in refused["error"]


DOCS = "node Doc {{ slug: String @key  title: String?  diary: String?  v: Vector(2)? {} }}"


def test_a_vector_stays_hidden_for_as_long_as_it_keeps_its_values(new_graph, serve_rules):
    graph = new_graph(DOCS.format('@embed("diary")'), [node("Doc", slug="a", v=[1, 0])])
    server = serve_rules(graph, "actions: [read], hide: [Doc.diary]")
    for annotation in ("", '@description("kept")', '@embed("title")'):
        migrate(graph, DOCS.format(annotation))
        assert shown(server) == {"node:Doc": ["slug", "title"]}, annotation
    assert "$" not in json.dumps(graph.json("changes", "poll", "--start", "beginning"))

    migrate(graph, DOCS.format('@embed("title", model="another")'))  # which clears the vectors
    assert shown(server) == {"node:Doc": ["slug", "title", "v"]}


@pytest.mark.parametrize("way", ["merge", "revert"])
def test_a_vector_stays_hidden_however_it_loses_its_text(new_graph, serve_rules, way):
    graph = new_graph(DOCS.format(""))
    graph.json("branch", "create", "work")
    branch = ["--branch", "work" if way == "merge" else "main"]
    migrate(graph, DOCS.format('@embed("diary")'), *branch)
    embedding = graph.head()
    graph.load([node("Doc", slug="a", diary=MARK, v=[1, 0])], *branch)
    if way == "merge":
        migrate(graph, DOCS.format(""), *branch)
        graph.load([node("Doc", slug="b")])
        graph.json("branch", "merge", "work")
    else:
        graph.json("commit", "revert", embedding)
    assert graph.export()[0]["data"]["v"] == [1, 0]
    server = serve_rules(graph, "actions: [read], hide: [Doc.diary]")
    assert shown(server) == {"node:Doc": ["slug", "title"]}


@pytest.mark.parametrize("readable", ["main", "other"])
def test_limits_on_reading_hold_on_a_branch_that_may_not_be_read(new_graph, serve_rules, readable):
    graph = new_graph(SCHEMA, ROWS)
    graph.json("branch", "create", "closed")
    server = serve_rules(
        graph,
        f"actions: [read], branches: [{readable}], types: [Note]",
        'actions: [read], branches: ["own/*"]',
        "actions: [export, change]",
    )
    exported = server.request("POST", "export", {"branch": "closed"}, "agent")
    assert [line.get("type") for line in exported.lines] == ["Note", "Note"]
    for body, status in [
        (f'update Vault set {{ combination: "" }} where combination = "{MARK}"', 400),
        ('update Note set { text: "" } where slug = "open"', 200),
    ]:
        write = {"query": f"query q() {{ {body} }}", "branch": "closed"}
        server.post("mutate", write, actor="agent", status=status)


def test_a_baseline_has_all_that_its_feed_shows(new_graph, serve_rules):
    graph = new_graph(SCHEMA, ROWS)
    server = serve_rules(
        graph, "actions: [read]", "actions: [export], types: [Note, Badge], hide: [Badge.pin]"
    )
    for body in ({}, {"type": ["Badge"]}):
        refused = server.post("changes/baseline", body, actor="agent", status=403)
        assert "baseline would be incomplete" in refused["error"]
    *rows, last = server.request("POST", "changes/baseline", {"type": ["Note"]}, "agent").lines
    graph.load([node("Note", slug="new", text="")])
    cursor = last["baseline"]["resume_cursor"]
    (block,) = server.get(f"changes?type=Note&cursor={cursor}", actor="agent")["blocks"]
    assert (len(rows), [change["id"] for change in block["changes"]]) == (2, ["new"])


def test_a_blob_follows_the_rule_of_its_action_in_every_commit(new_graph, serve_rules):
    graph = new_graph(SCHEMA, ROWS)
    old = graph.head()
    migrate(graph, SCHEMA.replace("scan: Blob?", 'paper: Blob? @rename_from("scan")'))
    server = serve_rules(
        graph,
        "actions: [read], hide: [Person.paper]",
        "actions: [change], hide: [Person.photo]",
    )
    cell = "blob?entity=node&type=Person&id=ada&property="
    assert server.request("GET", f"{cell}photo&snapshot={old}", actor="agent").text == "face"
    server.request("GET", f"{cell}scan&snapshot={old}", actor="agent", status=400)
    head = graph.head()
    for name, status in [("photo", 403), ("paper", 400)]:
        server.request("PUT", cell + name, "other", "agent", status=status)
        server.request("DELETE", cell + name, actor="agent", status=status)
    assert graph.head() == head
