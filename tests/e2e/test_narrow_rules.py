"""Rules that name branches, types, properties and stored queries."""

import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from support import edge, node, run, run_json
from support.hidden import (
    MARK,
    MOCK_EMBEDDINGS,
    ROWS,
    SCHEMA,
    SHOWN,
    call_mcp,
    hidden_data,
    holds_mark,
    tool_names,
)
from support.server import wait_until
from support.streams import as_text, statuses, streamed

POLICY = f"""
version: 1
groups:
  owners: [a, a/b, "*"]
  agents: [agent, both]
  payroll: [both]
  scribes: [scribe]
  climbers: [climber]
  tenants: [ann, bob]
rules:
  - id: owners-read
    allow: {{ actors: {{ group: owners }}, actions: [read], branches: [main] }}
  - id: own-branches
    allow:
      actors: {{ group: owners }}
      actions: [read, change, branch_create, branch_delete, branch_merge]
      branches: ["agents/{{actor}}/*"]
  - id: agents
    allow:
      actors: {{ group: agents }}
      actions: [read, change, branch_create, invoke_query]{SHOWN}
  - id: payroll
    allow:
      actors: {{ group: payroll }}
      actions: [read]
      types: [Person]
      hide: [Person.diary]
  - id: scribes-read
    allow: {{ actors: {{ group: scribes }}, actions: [read] }}
  - id: scribes-write
    allow:
      actors: {{ group: scribes }}
      actions: [change]
      types: [Note, Person]
      hide: [Person.age]
  - id: climbers-read
    allow: {{ actors: {{ group: climbers }}, actions: [read], branches: [main], types: [Note] }}
  - id: climbers-own
    allow:
      actors: {{ group: climbers }}
      actions: [read, change, branch_create]
      branches: ["own/*"]
  - id: tenants
    allow:
      actors: {{ group: tenants }}
      actions: [invoke_query]
      queries: [my_notes, add_note, edit_note, take_note, as_numbers]
"""
STORED = """
query my_notes() { match { $n: Note } where $n.owner = actor() return { $n.slug as slug } }
query all_notes() { match { $n: Note } return { $n.slug as slug } }
query payroll() { match { $p: Person } return { $p.salary } }
query as_numbers() { match { $v: Vault } return { cast($v.combination, I32) as number } }
query add_note($slug: String) { insert Note { slug: $slug, text: "", owner: actor() } if absent }
query edit_note($slug: String) {
  update Note set { text: "new" } where slug = $slug if owner = actor()
}
query take_note() {
  update Note set { owner: actor() } where owner = "nobody" limit 1 returning { slug }
}
"""
ACTORS = ("a", "a/b", "*", "agent", "both", "scribe", "climber", "ann", "bob")
TOKENS = {name: f"token-{number}" for number, name in enumerate(ACTORS)}


@pytest.fixture
def graph(new_graph):
    return new_graph(SCHEMA, ROWS, env=MOCK_EMBEDDINGS)


@pytest.fixture
def policy(graph):
    return Path(graph.file(POLICY))


@pytest.fixture
def server(graph, policy, serve):
    return serve(graph, "--policy", policy, "--queries", graph.file(STORED, ".gq"), tokens=TOKENS)


def gq(server, route, actor, body, status=200, **fields):
    return server.post(
        route, {"query": f"query q() {{ {body} }}", **fields}, actor=actor, status=status
    )


def denials(server, count):
    """Once the log has so many."""

    def logged():
        found = server.events("denied")
        return len(found) >= count and found

    return wait_until(logged)


def replace_policy(server, path, text):
    before = len(server.events("reloaded"))
    path.with_name("next").write_text(text)
    path.with_name("next").replace(path)
    wait_until(lambda: len(server.events("reloaded")) > before)


def test_an_actor_has_only_the_branches_with_its_name(server):
    own = {"a": "agents/a/b/x", "a/b": "agents/a%2Fb/x", "*": "agents/*/x"}
    for actor, branch in own.items():
        server.post("branches", {"name": branch}, actor=actor)
    for actor in own:
        for owner, branch in own.items():
            status = 200 if owner == actor else 403
            gq(server, "mutate", actor, 'delete Note where slug = "open"', status, branch=branch)
            gq(server, "query", actor, "match { $n: Note } return { $n }", status, branch=branch)
        assert server.get("branches", actor=actor)["branches"] == [own[actor], "main"]
    for name in ("agents/a", "agents/ab/x", "x/agents/a/y", "agents/{actor}/x"):
        server.post("branches", {"name": name}, actor="a", status=403)
    server.post("branches/merge", {"source": own["a"]}, actor="a", status=403)
    server.post("branches/merge", {"source": "main", "target": own["a"]}, actor="a")
    server.request("DELETE", "branches/agents%2Fa%2Fb%2Fx", actor="a/b", status=403)
    server.request("DELETE", "branches/agents%2Fa%2Fb%2Fx", actor="a")


def test_what_is_hidden_does_not_exist(graph, server, new_graph):
    ada = 'match { $p: Person { slug: "ada" } } return { $p as p }'
    shown = {
        actor: set(gq(server, "query", actor, ada)["rows"][0]["p"])
        for actor in ("scribe", "agent", "both")
    }
    assert shown["scribe"] - shown["agent"] == {"salary", "diary"}
    assert shown["both"] - shown["agent"] == {"salary"}  # rules add up

    every_edge = "match { $a: Person, $b: Person, $a $e:* $b } return { count($e) as edges }"
    assert gq(server, "query", "scribe", every_edge)["rows"] == [{"edges": 2}]
    assert gq(server, "query", "agent", every_edge)["rows"] == [{"edges": 1}]

    # The schema that it is shown is one on which its errors would be the same.
    bare = new_graph(server.get("schema", actor="agent")["schema_source"])
    tables = [each["table_key"] for each in server.get("snapshot", actor="agent")["tables"]]
    assert tables == [each["table_key"] for each in bare.snapshot()["tables"]]
    assert len(tables) == 6
    for body in ["match { $v: Vault } return { $v }", "match { $p: Person } return { $p.salary }"]:
        refused = gq(server, "query", "agent", body, 400)["diagnostic"]
        assert refused == bare.query(f"query q() {{ {body} }}", status=1)["diagnostic"]

    listed = [each["name"] for each in server.get("queries", actor="agent")["queries"]]
    assert "all_notes" in listed and "payroll" not in listed
    server.post("queries/payroll", {}, actor="agent", status=404)
    assert len(server.post("queries/payroll", {}, actor="both")["rows"]) == 3


def test_a_restricted_write_keeps_what_is_hidden(graph, server):
    before = hidden_data(graph)
    for body in [
        'insert Person { slug: "ada", name: "Ada L." }',
        'upsert Person { slug: "ken", age: age + 1 }',
        'update Person set { age: 20 } where slug = "eve"',
        'insert Person { slug: "new", name: "New" }',
        'insert Knows { from: "ada", to: "ken", since: 2000 }',
        'update Contract set { title: "Lease" } where slug = "c1"',
        'delete Note where slug = "open"',
    ]:
        assert gq(server, "mutate", "agent", body)["commit"]
    rows = as_text([node("Person", slug="ada", age=50), node("Person", slug="zed", name="Zed")])
    server.post("load", {"data": rows, "mode": "upsert"}, actor="agent")
    csv = {"data": "slug,name\nyan,Yan\n", "type": "Person", "mode": "append"}
    server.post("load", csv, actor="agent")
    lines = [
        streamed(node("Note", slug="s", text="t"), 1),
        streamed(node("Person", slug="ada", name="A"), 2),
    ]
    acks = server.request("POST", "stream", as_text(lines), actor="agent").lines
    assert statuses(acks) == ["durable", "invalid"] and acks[1]["reason"] == "forbidden"
    assert server.post("embed", {}, actor="agent")["embedded_records"] == 6  # only of names
    assert hidden_data(graph) == before
    people = "query q() { match { $p: Person } return { $p.name, $p.age } order { $p.name } }"
    assert [tuple(row.values()) for row in graph.rows(people)] == [
        ("Ada L.", 50), ("Eve", 20), ("Ken", 37), ("New", None), ("Yan", None), ("Zed", None)
    ]  # fmt: skip

    head = graph.head()
    for body in [
        'delete Note where slug = "tied"',  # with a hidden edge
        'delete Person where slug = "new"',  # whether or not it has hidden values
        'delete Person where slug = "new"  insert Person { slug: "new", name: "Again" }',
    ]:
        gq(server, "mutate", "agent", body, 403)
    incomplete = 'insert Contract { slug: "c2" }'
    assert "hidden from its actor" in gq(server, "mutate", "agent", incomplete, 400)["error"]
    too_old = 'update Person set { age: 200 } where slug = "ada"'
    assert "Person.age" in gq(server, "mutate", "agent", too_old, 400)["error"]
    # A right guess and a wrong one must look alike.
    for guess in (f"{MARK}-1", "wrong"):
        guessed = {"data": as_text([node("Person", slug="ada", salary=guess)]), "mode": "upsert"}
        assert (
            "unknown property" in server.post("load", guessed, actor="agent", status=400)["error"]
        )
    replacing = {"data": as_text([node("Person", slug="eve", name="Eve")]), "mode": "merge"}
    assert "upsert" in server.post("load", replacing, actor="agent", status=403)["error"]
    assert graph.head() == head


@pytest.mark.parametrize("way", [{}, {"OMNIGRAPH_LOAD": "bulk", "OMNIGRAPH_WRITE": "aside"}])
def test_a_write_is_judged_by_all_that_it_changes(graph, policy, serve, way):
    server = serve(graph, "--policy", policy, tokens=TOKENS, env=way)

    def load(rows, mode, status):
        server.post("load", {"data": as_text(rows), "mode": mode}, actor="scribe", status=status)

    gq(server, "mutate", "scribe", 'update Person set { name: "A" } where age = 36')
    load(
        [node("Person", slug="ada", name="B"), node("Person", slug="new", name="N")], "upsert", 200
    )
    head = graph.head()
    for body in [
        'update Person set { age: 1 } where slug = "ada"',
        'insert Person { slug: "other", name: "O", age: 1 }',
        'insert Person { slug: "ken", name: "K" }',  # which would clear the age
        'insert Note { slug: "n", text: "t" }  insert Badge { slug: "b" }',
        'delete Note where slug = "open"',  # and its edge
    ]:
        gq(server, "mutate", "scribe", body, 403)
        steps = [{"query": f"query q() {{ {body} }}"}]
        for dry_run in (True, False):
            server.post(
                "transaction", {"steps": steps, "dry_run": dry_run}, actor="scribe", status=403
            )
    load([node("Person", slug="ada", age=1)], "upsert", 403)
    load([node("Person", slug="ken", name="K")], "merge", 403)
    load([edge("Wrote", "ken", "open")], "append", 403)
    assert graph.head() == head


@pytest.mark.parametrize("way", [{}, {"OMNIGRAPH_LOAD": "bulk", "OMNIGRAPH_WRITE": "aside"}])
def test_an_upsert_of_edges_keeps_their_hidden_values(graph, policy, serve, way):
    server = serve(graph, "--policy", policy, tokens=TOKENS, env=way)
    before = hidden_data(graph)
    rows = as_text([edge("Knows", "ada", "ken", since=5), edge("Knows", "ken", "ada", since=6)])
    server.post("load", {"data": rows, "mode": "upsert"}, actor="agent")
    assert sorted(line["data"]["since"] for line in graph.export("--type", "Knows")) == [5, 6]
    assert hidden_data(graph) == before


def test_a_streamed_deletion_is_refused_alone_and_whole(graph, policy, serve):
    graph.load([edge("Wrote", "eve", "tied"), node("Note", slug="free", text="")])
    # Its visible edge comes first in the schema, and must not go before the hidden one is met.
    lines = [
        streamed(node("Note", slug="s", text="t"), 1),
        streamed({"type": "Note", "delete": "tied"}, 2),
        streamed({"type": "Note", "delete": "free"}, 3),
    ]
    server = serve(graph, "--policy", policy, tokens=TOKENS)
    acks = server.request("POST", "stream", as_text(lines), actor="agent").lines
    assert statuses(acks) == ["durable", "invalid", "durable"]
    assert acks[1]["reason"] == "forbidden" and "Mentions" not in json.dumps(acks)
    assert {line["data"]["slug"] for line in graph.export("--type", "Note")} == {
        "open",
        "tied",
        "s",
    }
    assert len(graph.export("--type", "Wrote")) == 2
    assert [line["type"] for line in denials(server, 1)] == ["Mentions"]


def test_a_new_branch_shows_no_more_than_its_source(graph, server):
    refused = server.post("branches", {"name": "own/x"}, actor="climber", status=403)
    assert "hidden from the actor on 'main'" in refused["error"]
    server.post(
        "branches", {"name": "own/x", "from_commit": graph.head()}, actor="climber", status=403
    )
    load = {"data": as_text([node("Note", slug="n", text="t")]), "branch": "own/x", "from": "main"}
    server.post("load", load, actor="climber", status=403)
    assert graph.json("branch", "list")["branches"] == ["main"]
    server.post("branches", {"name": "x"}, actor="agent")


def test_a_hidden_name_that_is_gone_hides_more(graph, policy, server):
    def types():
        return {each["name"] for each in server.get("schema?types=true", actor="agent")["types"]}

    assert "Badge" in types()
    renamed = SCHEMA.replace("pin: String?", 'code: String? @rename_from("pin")')
    graph.json(
        "schema", "apply", "--schema", graph.file(renamed.replace("room, pin", "room, code"), ".pg")
    )
    assert "Badge" not in types() and "Note" in types()

    replace_policy(server, policy, POLICY.replace(SHOWN, "\n      hide: [Persn.salary]\n"))
    assert types() == set()
    warnings = [line["warning"] for line in server.events("policy_warning")]
    assert "'Persn.salary' is not on main, so the rule shows nothing" in warnings
    assert any("'Account.iban' is part of each row's id" in each for each in warnings)


def test_a_type_cannot_take_the_name_of_a_visible_one(new_graph, serve, policy):
    graph = new_graph(
        "node Note { slug: String @key }  node Vault { slug: String @key }",
        [node("Vault", slug=MARK)],
    )
    graph.json("branch", "create", "swap")
    for schema in [
        'node Memo @rename_from("Note") { slug: String @key }  node Vault { slug: String @key }',
        'node Memo { slug: String @key }  node Note @rename_from("Vault") { slug: String @key }',
    ]:
        graph.json("schema", "apply", "--schema", graph.file(schema, ".pg"), "--branch", "swap")
    policy.write_text(POLICY.replace(SHOWN, "\n      types: [Note]\n"))
    server = serve(graph, "--policy", policy, tokens=TOKENS)
    (shown,) = server.get("schema?types=true&branch=swap", actor="agent")["types"]
    assert shown["name"] == "Memo"


def test_stored_queries_keep_tenants_apart(graph, server):
    def invoke(actor, name, status=200, **body):
        return server.post(f"queries/{name}", body, actor=actor, status=status)

    old = graph.head()
    graph.json("branch", "create", "other")
    for actor in ("ann", "bob"):
        invoke(actor, "add_note", params={"slug": f"of-{actor}"})
    assert invoke("ann", "my_notes")["rows"] == [{"slug": "of-ann"}]
    lost = invoke("ann", "edit_note", 412, params={"slug": "of-bob"})
    assert "bob" not in json.dumps(lost)
    assert MARK not in json.dumps(invoke("ann", "as_numbers", 400))
    assert invoke("ann", "all_notes", 404) == invoke("ann", "absent", 404)
    for more in [
        {"branch": "other"},
        {"snapshot": old},
        {"at": "2999-01-01"},
        {"settings": {"traversal_work_limit": "5"}},
        {"memory_limit": "1GiB"},
    ]:
        invoke("ann", "my_notes", 403, **more)
    invoke("ann", "add_note", 403, params={"slug": "x"}, branch="other")
    server.post("transaction", {"steps": [{"name": "take_note"}]}, actor="ann", status=403)
    gq(server, "query", "ann", "match { $n: Note } return { $n }", 403)

    named = ["add_note", "as_numbers", "edit_note", "my_notes", "take_note"]
    assert [each["name"] for each in server.get("queries", actor="ann")["queries"]] == named
    assert len(server.get("queries?name=my_notes", actor="ann")["queries"]) == 1
    withheld, absent = (
        server.get(f"queries?name={name}", actor="ann", status=403)
        for name in ("all_notes", "absent")
    )
    assert withheld == absent
    assert tool_names(server, "ann") == set(named)
    reply = call_mcp(server, "bob", "tools/call", name="my_notes")
    assert reply["structuredContent"]["rows"] == [{"slug": "of-bob"}]


def test_a_query_that_its_rule_cannot_run_is_not_listed(graph, policy, serve):
    policy.write_text(POLICY + "      types: [Note]\n")
    server = serve(graph, "--policy", policy, "--queries", graph.file(STORED, ".gq"), tokens=TOKENS)
    server.post("queries/as_numbers", {}, actor="ann", status=404)
    listed = {each["name"] for each in server.get("queries", actor="ann")["queries"]}
    assert listed == tool_names(server, "ann") == {"add_note", "edit_note", "my_notes", "take_note"}


def test_a_stored_query_that_mcp_withholds_is_logged(server):
    for actor, name in [("ann", "absent"), ("climber", "payroll"), ("ann", "all_notes")]:
        call = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": name}}
        assert "unknown tool" in server.post("mcp", call, actor=actor)["error"]["message"]
    assert [(line["actor"], line["action"], line["query"]) for line in denials(server, 2)] == [
        ("climber", "invoke_query", "payroll"),
        ("ann", "invoke_query", "all_notes"),
    ]


def test_a_wait_follows_the_policy(graph, policy, server):
    def wait(actor):
        route, body = "queries/take_note", {"wait": "50s"}
        return server.request("POST", route, body, actor=actor, status=None)

    def add_note(slug):
        wait_until(lambda: server.metric("omnigraph_waiting_mutations") == 1)
        graph.load([node("Note", slug=slug, text="", owner="nobody")])

    with ThreadPoolExecutor(1) as pool:
        waiting = pool.submit(wait, "ann")
        add_note("first")
        assert waiting.result().json["rows"] == [{"slug": "first"}]

        waiting = pool.submit(wait, "ann")
        wait_until(lambda: server.metric("omnigraph_waiting_mutations") == 1)
        replace_policy(server, policy, POLICY + "      types: [Person]\n")
        graph.load([node("Note", slug="second", text="", owner="nobody")])
        assert waiting.result().status == 403


@pytest.mark.parametrize(
    "now", ["actions: [read, change], hide: [Person.salary]", "actions: [change]"]
)
def test_a_replay_withholds_rows_once_the_policy_hides_more(graph, policy, serve, now):
    rule = (
        "version: 1\ngroups: { g: [a] }\nrules: [{ id: r, allow: { actors: { group: g }, %s } }]\n"
    )
    policy.write_text(rule % "actions: [read, change], hide: [Person.diary]")
    server = serve(graph, "--policy", policy, tokens=TOKENS)
    query = (
        'query q() { update Person set { age: age + 1 } where slug = "ada" returning { salary } }'
    )
    bodies = {"mutate": {"query": query}, "transaction": {"steps": [{"query": query}]}}

    def send(route):
        return server.post(route, bodies[route], actor="a", headers={"Idempotency-Key": route})

    first = {route: send(route) for route in bodies}
    for route in bodies:
        assert holds_mark(json.dumps(first[route]))
        assert send(route) == {**first[route], "replayed": True}
    replace_policy(server, policy, rule % now)
    for route in bodies:
        again = send(route)
        assert not holds_mark(json.dumps(again))
        assert again["replayed"] and again["commit"] == first[route]["commit"]
        (step,) = again.get("steps", [again])
        assert (step["rows"], step["rows_withheld"], step["affected_nodes"]) == ([], True, 1)


def test_a_rule_that_names_a_query_takes_no_right_away(graph, policy, serve):
    named = "actions: [invoke_query], queries: [payroll, people], types: [Person]"
    policy.write_text(
        f"""{POLICY}  - id: named
    allow: {{ actors: {{ group: scribes }}, {named}, hide: [Person.salary] }}
"""
    )
    stored = STORED + "query people() { match { $p: Person } return { $p as p } }"
    server = serve(graph, "--policy", policy, "--queries", graph.file(stored, ".gq"), tokens=TOKENS)
    for name in ("payroll", "people"):
        assert holds_mark(json.dumps(server.post(f"queries/{name}", {}, actor="scribe")["rows"]))
        assert name in tool_names(server, "scribe")
    assert "salary" in server.post("queries/people", {}, actor="scribe")["rows"][0]["p"]
    server.post("queries/all_notes", {}, actor="scribe", status=404)


def test_allowed_calls_log_no_denial(graph, server):
    graph.load([node("Note", slug=f"n{number}", text="", owner="ann") for number in range(3)])
    slugs, arguments = [], {"page_size": 1}
    for _ in range(3):
        page = call_mcp(server, "ann", "tools/call", name="my_notes", arguments=arguments)
        slugs += [row["slug"] for row in page["structuredContent"]["rows"]]
        arguments["page"] = page["structuredContent"]["page"].get("next")
    assert sorted(slugs) == ["n0", "n1", "n2"]
    assert server.through(graph, "ann").json("query", "my_notes")["row_count"] == 3

    server.post("queries/all_notes", {}, actor="bob", status=404)
    wait_until(lambda: any(line["actor"] == "bob" for line in denials(server, 1)))
    assert [line["actor"] for line in denials(server, 1)] == ["bob"]


def test_a_waiting_mutation_ends_when_its_rows_come_to_be_hidden(graph, policy, server):
    take = 'update Person set { age: 1 } where name = "Late" limit 1 returning { salary }'
    wide = POLICY.replace(SHOWN, "\n")
    replace_policy(server, policy, wide)
    with ThreadPoolExecutor(1) as pool:
        waiting = pool.submit(gq, server, "mutate", "agent", take, 403, wait="50s")
        wait_until(lambda: server.metric("omnigraph_waiting_mutations") == 1)
        replace_policy(server, policy, POLICY)
        graph.load([node("Person", slug="late", name="Late", salary=MARK)])
        head = graph.head()
        assert "have changed since the request began" in waiting.result()["error"]
    assert graph.head() == head


def test_a_revert_is_judged_by_what_it_would_undo(graph, server):
    def revert(body, status):
        graph.mutate(f"query q() {{ {body} }}")
        before = hidden_data(graph)
        reply = server.post(f"commits/{graph.head()}/revert", {}, actor="agent", status=status)
        assert hidden_data(graph) == before and not holds_mark(json.dumps(reply))

    revert('update Person set { age: 1 } where slug = "ada"', 200)
    revert("update Knows set { since: 1 } where since = 1999", 200)
    revert('insert Note { slug: "n", text: "" }', 200)
    revert('update Person set { age: 2, salary: "other" } where slug = "ada"', 403)
    revert('insert Person { slug: "new", name: "New" }', 403)
    revert('delete Note where slug = "tied"', 403)  # which had a hidden edge
    revert('delete Badge where slug = "b1"', 403)


def test_a_caller_is_shown_its_rules_and_only_tools_that_it_can_use(server):
    own = server.get("access", actor="a/b")
    assert [rule.get("branches") for rule in own["rules"]] == [["main"], ["agents/a%2Fb/*"]]
    assert own["queries"] == []
    assert server.get("access", actor="ann")["rules"][0]["queries"][0] == "my_notes"
    assert server.get("access", actor="both")["rules"][1] == {
        "id": "payroll", "actions": ["read"], "types": ["Person"], "hide": ["Person.diary"]
    }  # fmt: skip

    tools = {actor: tool_names(server, actor) for actor in ("a", "agent", "scribe")}
    assert {"query", "mutate", "branch_list", "branch_merge", "schema_plan"} <= tools["a"]
    assert {"query", "mutate", "branch_create", "all_notes"} <= tools["agent"]
    assert not {"schema_apply", "all_notes"} & tools["a"]
    assert not {"schema_plan", "branch_merge", "payroll"} & tools["agent"]
    assert "branch_create" not in tools["scribe"]


def test_every_denial_is_logged_and_nothing_else(server):
    server.get("access", actor="ann")
    tool_names(server, "scribe")
    server.post("queries/add_note", {"params": {"slug": "n"}}, actor="ann")
    assert "denied" not in server.post("branches", {"name": "x"}, actor="a", status=403)
    server.post("queries/all_notes", {}, actor="ann", status=404)
    gq(server, "mutate", "agent", 'delete Note where slug = "tied"', 403)
    assert call_mcp(server, "bob", "tools/call", name="snapshot")["isError"]
    server.request(
        "POST", "stream", as_text([streamed(node("Badge", slug="b"), 1)]), actor="scribe"
    )

    keys = ("actor", "action", "branch", "target_branch", "type", "query")
    assert [tuple(line.get(key) for key in keys) for line in denials(server, 5)] == [
        ("a", "branch_create", "main", "x", None, None),
        ("ann", "invoke_query", "main", None, None, "all_notes"),
        ("agent", "change", "main", None, "Mentions", None),
        ("bob", "read", "main", None, None, None),
        ("scribe", "change", "main", None, "Badge", None),
    ]
    assert {line["graph"] for line in denials(server, 5)} == {"default"}


def test_explain_and_test_know_the_rules(tmp_path):
    policy = tmp_path / "policy.yaml"
    policy.write_text(
        POLICY
        + """  - id: staff
    allow: { actors: { issuer: "https://id.test", issuer_group: staff }, actions: [export] }
  - { id: invoke, allow: { actors: { group: climbers }, actions: [invoke_query] } }
"""
    )
    climber = {"actor": "climber", "query": "any"}
    staff = {"actor": "x", "action": "export", "issuer": "https://id.test"}
    cases = [
        ("allow", {"actor": "a", "action": "change", "branch": "agents/a/x"}),
        ("deny", {"actor": "*", "action": "change", "branch": "agents/a/x"}),
        ("allow", {"actor": "both", "action": "read", "type": "Person", "property": "salary"}),
        ("deny", {"actor": "both", "action": "change", "type": "Person", "property": "salary"}),
        ("deny", {"actor": "agent", "action": "read", "type": "Vault"}),
        ("allow", {"actor": "ann", "action": "invoke_query", "query": "my_notes"}),
        ("deny", {"actor": "ann", "action": "invoke_query", "query": "my_notes", "branch": "x"}),
        ("deny", {"actor": "ann", "action": "invoke_query", "query": "all_notes"}),
        ("deny", {"actor": "ann", "action": "invoke_query"}),
        ("deny", {**climber, "action": "invoke_query", "branch": "x"}),
        ("allow", {**climber, "action": "invoke_query"}),
        ("deny", {**climber, "action": "invoke_query", "type": "Vault"}),
        ("allow", {**climber, "action": "read"}),
        ("deny", {**climber, "action": "change"}),
        ("deny", {"actor": "scribe", "action": "read", "query": "any"}),
        ("allow", {**staff, "issuer_groups": ["staff"]}),
        ("deny", {**staff, "issuer_groups": ["staff"], "issuer": "https://other.test"}),
        ("deny", {**staff, "issuer_groups": ["agents"], "action": "read"}),
    ]
    listed = [
        {"id": number, "expect": expect, **case} for number, (expect, case) in enumerate(cases)
    ]
    (tmp_path / "cases.yaml").write_text(json.dumps({"version": 1, "cases": listed}))
    done = run("policy", "test", "--policy", policy, "--tests", tmp_path / "cases.yaml")
    assert done.stdout == "policy tests passed: 18 cases\n"

    asked = ["--actor", "both", "--action", "read", "--type", "Person", "--property", "salary"]
    explained = run_json("policy", "explain", "--policy", policy, *asked)
    assert explained["matched_rule"] == "payroll"
    assert [rule["id"] for rule in explained["rules"]] == ["agents", "payroll"]
    asked = ["--actor", "climber", "--action", "invoke_query", "--query", "any"]
    explained = run_json("policy", "explain", "--policy", policy, *asked)
    assert explained["message"].endswith("if the query is a read")


def test_a_rule_that_would_mislead_is_refused(tmp_path):
    for allow, complaint in [
        ("actions: [read], branches: []", "'branches' is empty"),
        ("actions: [read], types: ", "'types' is empty"),
        ("actions: [read], hide: [salary]", "expected Type.property"),
        ("actions: [read], types: [Note], hide: [Person.salary]", "not among the rule's types"),
        ("actions: [read, admin], types: [Note]", "types does not apply to the action 'admin'"),
        ("actions: [invoke_query], types: [Note]", "types does not apply"),
        ("actions: [invoke_query], branches: [main]", "branches does not apply"),
        ("actions: [invoke_query, read], queries: [q]", "queries does not apply"),
        ('actions: [read], branches: ["agents/{actor}*"]', "other actors"),
        ('actions: [read], branches: ["*/{actor}/x"]', "other actors"),
        ('actions: [read], branches: ["{actor}"]', "would give main"),
        ('actions: [read], branches: ["{user}/*"]', "braces"),
    ]:
        rule = f"{{ id: r, allow: {{ actors: {{ group: g }}, {allow} }} }}"
        (tmp_path / "p.yaml").write_text(f"version: 1\ngroups: {{ g: [a] }}\nrules: [{rule}]\n")
        refused = run("policy", "validate", "--policy", tmp_path / "p.yaml", status=1).stderr
        assert "rule 'r'" in refused and complaint in refused
