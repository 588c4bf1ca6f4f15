"""Diffs, feeds, history, exports, Blobs and merges for a caller from whom a policy hides things."""

import base64
import json
import signal
from pathlib import Path
from urllib.parse import urlencode

import pytest

from support import edge, node
from support.server import wait_until

VISIBLE = """
node Task { slug: String @key title: String? badge: I32? @unique sheet: Blob? %s}
edge Blocks: Task -> Task
"""
SCHEMA = VISIBLE % "hush_pay: String? @unique hush_file: Blob? "
SCHEMA += "node HushNote { slug: String @key text: String? }\nedge HushAbout: HushNote -> Task\n"
POLICY = """
version: 1
groups: { admins: [admin], agents: [agent], mixed: [mixed] }
protected_branches: [main]
rules:
  - id: admins
    allow:
      actors: { group: admins }
      actions: [read, export, change, schema_apply, branch_create, branch_merge, admin]
  - id: agents
    allow:
      actors: { group: agents }
      actions: [read, export, change, branch_create, branch_merge]
      types: [Task, Blocks]
      hide: [Task.hush_pay, Task.hush_file]
  - id: little-of-main
    allow:
      actors: { group: mixed }
      actions: [read]
      branch_scope: protected
      types: [Task, Blocks]
      hide: [Task.hush_pay, Task.hush_file]
  - id: all-of-the-others
    allow: { actors: { group: mixed }, actions: [read], branch_scope: unprotected }
"""
TOKENS = {name: f"token-of-{name}" for name in ("admin", "agent", "mixed")}
ROWS = [
    node("Task", slug="a", title="first", hush_pay="hush-a"),
    node("Task", slug="b", title="second", hush_pay="hush-b"),
    node("HushNote", slug="hush-note", text="hush"),
    edge("Blocks", "a", "b"),
    edge("HushAbout", "hush-note", "a"),
]
# Whatever is hidden has this in its name or its value, and cursors are hexadecimal.
MARKS = ["hush", b"hush".hex(), base64.b64encode(b"hush").decode()[:5].lower()]


class Caller:
    """No reply to any actor but the admin may hold a mark."""

    def __init__(self, server, actor):
        self.server, self.actor = server, actor

    def ask(self, method, route, body=None, status=200, **fields):
        route += "?" + urlencode(fields) if fields else ""
        reply = self.server.request(method, route, body, self.actor, status=status)
        if self.actor != "admin":
            assert not any(mark in reply.text.lower() for mark in MARKS), reply.text
        return reply

    def get(self, route, **fields):
        return self.ask("GET", route, **fields).json

    def post(self, route, status=200, **body):
        return self.ask("POST", route, body, status).json

    def write(self, statements, branch="main"):
        result = self.post("mutate", query=f"query q() {{ {statements} }}", branch=branch)
        return result["commit"]["graph_commit_id"]

    def set(self, slug, assignments, branch="main"):
        return self.write(f'update Task set {{ {assignments} }} where slug = "{slug}"', branch)

    def fork(self, name):
        self.post("branches", name=name)

    def migrate(self, source, branch="main"):
        result = self.post("schema/apply", schema_source=source, branch=branch)
        return result["commit"]["graph_commit_id"]

    def merge(self, source, status=200, **options):
        return self.post("branches/merge", status, source=source, **options)


@pytest.fixture
def graph(new_graph):
    return new_graph(SCHEMA, ROWS)


@pytest.fixture
def policy(graph):
    return Path(graph.file(POLICY))


@pytest.fixture
def server(graph, serve, policy):
    return serve(graph, "--policy", policy, tokens=TOKENS)


@pytest.fixture
def admin(server):
    return Caller(server, "admin")


@pytest.fixture
def agent(server):
    return Caller(server, "agent")


def listed(page):
    return [(change["op"], change["id"]) for change in page["changes"]]


def test_diffs_and_history_show_only_what_is_visible(server, admin, agent):
    admin.fork("work")
    unseen = admin.set("a", 'hush_pay: "hush-new"', "work")
    admin.write('insert HushNote { slug: "hush-2" }', "work")
    both = admin.set("b", 'title: "again", hush_pay: "hush-too"', "work")

    # The admin goes first, and the agent's turn does not change what the admin sees.
    for _ in range(2):
        assert len(admin.get("branches/diff", source="work")["changes"]) == 3
        assert listed(agent.get("branches/diff", source="work")) == [("update", "b")]
    page = agent.get("diff", **{"from": "main", "to": "work"}, limit=1)
    assert listed(page) == [("update", "b")] and "next_page_token" not in page
    [total] = agent.get("branches/diff", source="work", stat="true")["totals"]
    assert (total["type"]["name"], total["update"]) == ("Task", 1)
    assert agent.get("branches/diff", source="work", type="HushNote")["changes"] == []
    assert agent.get(f"commits/{unseen}/changes")["changes"] == []
    [change] = agent.get(f"commits/{both}/changes")["changes"]
    assert list(change["after"]["properties"]) == ["slug", "title", "badge", "sheet"]

    for caller, ops in ((admin, ["update", "insert"]), (agent, ["insert"])):
        entries = caller.get("history", type="Task", id="a", branch="work")["history"]
        assert [entry["op"] for entry in entries] == ops
    errors = [
        server.get(f"history?type={name}&id=x", actor="agent", status=404)["error"]
        for name in ("HushNote", "HushNots")
    ]
    assert errors[0].replace("HushNote", "HushNots") == errors[1]

    # What is hidden on one of the branches is left out of everything that draws on it.
    mixed = Caller(server, "mixed")
    assert listed(mixed.get("branches/diff", source="work")) == [("update", "b")]
    assert listed(mixed.get("diff", **{"from": "work", "to": "main"})) == [("update", "b")]
    feed = server.get("changes?branch=work&start=beginning", actor="mixed")
    assert "hush-new" in json.dumps(feed["blocks"][1:])
    assert "hush" not in json.dumps(feed["blocks"][0]).lower()


def test_a_feed_makes_a_replica_of_the_visible_part(new_graph, server, admin, agent):
    admin.set("a", 'hush_pay: "hush-new"')
    hidden_step = admin.migrate(SCHEMA + "node HushMore { n: I32 }")
    wider = SCHEMA.replace("title: String?", "title: String? size: I32 @default(3)")
    mixed_step = admin.migrate(wider + "node HushMore { n: I32 m: I32? }")
    admin.write('delete Task where slug = "a"')
    assert "schema_steps" not in agent.get(f"commits/{hidden_step}/changes")
    [step] = agent.get(f"commits/{mixed_step}/changes")["schema_steps"]
    assert step["property_name"] == "size"

    feed = agent.ask("GET", "changes/follow", start="beginning", limit=1, once="true", blobs="true")
    assert any("next_page_token" in page for page in feed.lines)
    replica = new_graph(VISIBLE % "")
    replica.json("changes", "apply", "--data", "-", stdin=feed.text)
    exported = agent.ask("POST", "export", {})
    assert replica.run("export").stdout == exported.text and len(exported.lines) == 1
    for encoding in ("gq2", "classic", "tagged"):
        assert len(agent.ask("POST", "export", {"encoding": encoding}).lines) == 1
    refusal = server.post("export", {"type_names": ["HushNote"]}, actor="agent", status=400)
    assert refusal["error"] == "unknown export type 'HushNote'"
    agent.ask("POST", "changes/apply", feed.text, status=403)


def test_a_renamed_property_is_hidden_in_older_commits_too(new_graph, serve, policy):
    graph = new_graph(
        SCHEMA.replace("hush_pay", "wage"), [node("Task", slug="a", wage="hush-early")]
    )
    server = serve(graph, "--policy", policy, tokens=TOKENS)
    renamed = SCHEMA.replace("hush_pay: String?", 'hush_pay: String? @rename_from("wage")')
    Caller(server, "admin").migrate(renamed)
    blocks = Caller(server, "agent").get("changes", start="beginning")["blocks"]
    assert [listed(block) for block in blocks] == [[("insert", "a")], []]
    assert "wage" not in json.dumps(blocks)


def test_hidden_commits_and_purges_are_no_news(admin, agent):
    *rows, last = agent.ask("POST", "changes/baseline", {}).lines
    assert len(rows) == 3
    cursor = last["baseline"]["resume_cursor"]
    unseen = admin.set("a", 'hush_pay: "hush-new"')
    admin.post("purge", type="Task", ids=["b"], property="hush_pay", confirm=True)
    page = agent.get("changes", cursor=cursor, wait="0.5")
    # On a slow machine the wait may be over before the block has been passed over.
    assert page.get("skipped_to_commit_id") == unseen or listed(page["blocks"][0]) == []
    assert "purges" not in page

    admin.post("purge", type="Task", ids=["a"], property="title", confirm=True)
    [purge] = agent.get("changes", cursor=page["cursor"])["purges"]
    assert purge["property_names"] == ["title"]


def test_a_wait_goes_on_past_a_hidden_commit(admin, agent):
    cursor = agent.get("changes")["cursor"]
    unseen = admin.set("a", 'hush_pay: "hush-new"')
    admin.set("a", 'title: "news"')
    page = agent.get("changes", cursor=cursor, wait=60, limit=1)
    assert page["skipped_to_commit_id"] == unseen
    assert [listed(block) for block in page["blocks"]] == [[("update", "a")]]


def test_a_cursor_is_bound_to_what_its_reader_sees(server, policy, admin, agent):
    cursor = agent.get("changes")["cursor"]
    agent.get("changes", cursor=admin.get("changes")["cursor"], status=400)
    policy.write_text(POLICY.replace("[Task, Blocks]", "[Task]"))
    server.process.send_signal(signal.SIGHUP)
    wait_until(lambda: agent.ask("GET", "changes", cursor=cursor, status=None).status == 400)
    assert "other types or properties" in agent.get("changes", cursor=cursor, status=400)["error"]


def test_a_hidden_blob_is_like_one_that_does_not_exist(server, admin, agent):
    cell = {"entity": "node", "type": "Task", "id": "a"}
    cursor = agent.get("changes")["cursor"]
    admin.ask("PUT", "blob", "hush" * 300_000, **cell, property="hush_file")
    agent.ask("PUT", "blob", "plain", **cell, property="sheet")
    assert agent.ask("GET", "blob", **cell, property="sheet").text == "plain"
    [page] = agent.ask("GET", "changes/follow", cursor=cursor, once="true", blobs="true").lines
    assert page["blocks"][1]["changes"][0]["after"]["properties"]["sheet"] == "base64:cGxhaW4="

    routes = [(method, "blob") for method in ("GET", "HEAD", "PUT", "DELETE")]
    for method, route in [*routes, ("GET", "blob/stat")]:
        hidden, unknown = (
            server.request(
                method,
                f"{route}?{urlencode(cell)}&property={name}",
                "x" if method == "PUT" else None,
                "agent",
                status=400,
            ).text.replace(name, "")
            for name in ("hush_file", "no_such")
        )
        assert hidden == unknown
    assert admin.get("blob/stat", **cell, property="hush_file")["size"] == 1_200_000


def test_visible_conflicts_are_reviewed_and_settled(admin, agent):
    admin.fork("work")
    admin.set("a", 'title: "ours"', "work")
    theirs = admin.set("a", 'title: "theirs"')
    first = agent.merge("work", 409, dry_run=True)
    [conflict] = first["merge_conflicts"]
    assert conflict["base"]["properties"]["title"] == "first"

    # Ids and digests are hashes, against which a guess at a hidden value could be tested.
    admin.set("b", 'hush_pay: "hush-main"')
    assert admin.merge("work", 409)["merge_conflicts"][0]["conflict_id"] != conflict["conflict_id"]
    admin.migrate(SCHEMA + "node HushMore { n: I32 }")
    assert agent.merge("work", 409)["conflict_digest"] == first["conflict_digest"]

    choice = {"take_source": [conflict["conflict_id"]], "if_conflicts": first["conflict_digest"]}
    assert agent.merge("work", **choice)["settled_conflicts"][0]["count"] == 1
    [row] = admin.get("history", type="Task", id="a", limit=1)["history"]
    assert [row["after"]["properties"][name] for name in ("title", "hush_pay")] == [
        "ours",
        "hush-a",
    ]
    assert agent.post(f"commits/{theirs}/revert", 409)["merge_conflict_count"] == 1


def test_conflicts_that_involve_hidden_things_are_refused(graph, admin, agent):
    update_note = 'update HushNote set { text: "hush-%s" } where slug = "hush-note"'
    update = 'update Task set { %s } where slug = "%s"'
    cases = {
        "type": (update_note % "x", update_note % "y"),
        "property": (update % ('hush_pay: "hush-x"', "a"), update % ('hush_pay: "hush-y"', "a")),
        "beside": (update % ('title: "x"', "a"), update % ('hush_pay: "hush-z"', "a")),
        "unique": (update % ('hush_pay: "hush-1"', "a"), update % ('hush_pay: "hush-1"', "b")),
        "orphan": (
            'delete Task where slug = "b"',
            'insert HushAbout { from: "hush-note", to: "b" }',
        ),
    }
    commits = {}
    for name, (on_source, on_target) in cases.items():
        admin.fork(name)
        admin.write(on_source, name)
        head = commits[name] = admin.write(on_target)
        admin.merge(name, 409)
        for options in ({}, {"dry_run": True}, {"prefer": "target"}, {"prefer": "source"}):
            agent.merge(name, 403, **options)
        assert graph.head() == head
    admin.post(f"commits/{commits['property']}/revert", 409)
    agent.post(f"commits/{commits['property']}/revert", 403, prefer="target")
    assert agent.merge("beside", per_property=True)["outcome"] == "merged"

    admin.fork("schema")
    admin.migrate(SCHEMA + "node HushMore { n: I32 }", "schema")
    agent.merge("schema", 403, dry_run=True)
    admin.migrate(SCHEMA + "node HushMore { n: String }")
    admin.merge("schema", 409)
    agent.merge("schema", 403)
