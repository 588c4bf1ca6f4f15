"""The command line's contract: JSON keys, errors, exit codes, formats and Omnigraph's spellings."""

import csv
import io
import json
import os
import pty
import re
import shlex
import subprocess
from contextlib import suppress
from datetime import UTC, datetime

import pytest

from support import edge, node, run, run_json

SCHEMA = """
node Task { slug: String @key  status: String  priority: I32  note: String?  weight: F32? }
node Person { name: String @key }
edge Blocks: Task -> Task
"""
ROWS = [
    node("Task", slug="a", status="open", priority=1, weight=0.1),
    node("Task", slug="b", status="open", priority=-2),
    edge("Blocks", "a", "b"),
]
TASKS = "query tasks() { match { $t: Task } return { $t.slug, $t.priority } order { $t.slug } }"
NOTES = "query q() { match { $t: Task } return { $t.note as note } order { $t.slug } }"
CLAIM = """query claim($slug: String) {
  update Task set { status: "claimed" } where slug = $slug if status = "open" returning { slug }
}"""
BUMP = 'query bump() { update Task set { priority: priority + 1 } where slug = "a" }'
COMMIT_KEYS = {
    *("graph_commit_id", "manifest_version", "graph_manifest_version", "manifest_branch"),
    *("graph_branch", "parent_commit_id", "merged_parent_commit_id", "actor_id", "created_at"),
    *("message", "operation_id", "kind", "published"),
}


@pytest.fixture
def graph(new_graph):
    return new_graph(SCHEMA, ROWS)


def test_results_have_the_keys_of_both_omnigraph_releases(graph):
    loaded = graph.load([node("Person", name="ada")], "--as", "ada", "-m", "hello")
    assert loaded["tables"] == [{"table_key": "node:Person", "rows_loaded": 1}]
    assert loaded["nodes"] == [{"name": "Person", "entities_loaded": 1}]
    commit = loaded["commit"]
    assert set(commit) == COMMIT_KEYS
    assert (commit["actor_id"], commit["message"]) == ("ada", "hello")
    assert graph.json("commit", "show", commit["graph_commit_id"]) == commit
    assert graph.json("commit", "list", "--limit", 1)["commits"] == [commit]
    assert len(graph.json("commit", "list")["commits"]) == 3
    assert graph.json("operation", "status", commit["operation_id"])["commit"] == commit

    snapshot = graph.snapshot()
    version = commit["manifest_version"]
    assert snapshot["manifest_version"] == snapshot["graph_manifest_version"] == version
    assert {(t["table_key"], t["table_version"], t["row_count"]) for t in snapshot["tables"]} == {
        ("edge:Blocks", version - 1, 1),
        ("node:Person", version, 1),
        ("node:Task", version - 1, 2),
    }
    assert [d["entity_count"] for d in snapshot["datasets"]] == [1, 1, 2]
    assert graph.query(TASKS) == {
        "query_name": "tasks",
        "target": {"branch": "main", "snapshot": None},
        "row_count": 2,
        "columns": ["t.slug", "t.priority"],
        "rows": [{"t.slug": "a", "t.priority": 1}, {"t.slug": "b", "t.priority": -2}],
        "graph_commit_id": commit["graph_commit_id"],
        "manifest_version": version,
        "table_versions": {"node:Task": version - 1},
    }


def test_a_lost_claim_is_exit_4_with_the_row_as_it_is(graph):
    won = graph.mutate(CLAIM, params={"slug": "a"})
    assert (won["affected_nodes"], won["rows"]) == (1, [{"slug": "a"}])
    lost = graph.mutate(CLAIM, params={"slug": "a"}, status=4)
    assert lost["reason"] == "precondition_failed"
    assert lost["code"] == "precondition_failed"
    assert lost["disposition"] == {"effects": "none", "action": "refresh"}
    assert lost["precondition_failure"]["values"] == {"status": "claimed"}
    for_people = graph.run("mutate", "-e", CLAIM, "--params", '{"slug":"a"}', status=4)
    assert (for_people.stdout, for_people.stderr[:7]) == ("", "error: ")


def test_each_precondition_flag_is_honoured(graph):
    for flag, kind, current in [
        ("--if-commit", "commit", lambda read: read["graph_commit_id"]),
        ("--if-manifest-version", "manifest_version", lambda read: read["manifest_version"]),
        ("--if-table-version", "table_version", lambda read: f"Task={read['manifest_version']}"),
    ]:
        value = current(graph.query(TASKS))
        assert graph.mutate(BUMP, flag, value)["commit"]
        assert graph.mutate(BUMP, flag, value, status=4)["precondition_failure"]["kind"] == kind
        assert graph.load(ROWS[:1], flag, value, status=4)["precondition_failure"]["kind"] == kind


def test_an_idempotency_key_ignores_what_does_not_bear_on_the_effect(graph):
    first = graph.mutate(CLAIM, "--idempotency-key", "k", "--params", '{"slug":"a","x":1}')
    again = graph.json(
        *("mutate", "--query", graph.file(CLAIM), "--params", '{"x": 1, "slug": "a"}'),
        *("--idempotency-key", "k", "--branch", "main", "--timeout", "1m"),
    )
    assert again == {**first, "replayed": True}
    other = graph.mutate(CLAIM, "--idempotency-key", "k", params={"slug": "b"}, status=1)
    assert other["reason"] == "idempotency_conflict"
    too_long = graph.mutate(BUMP, "--idempotency-key", "k" * 256, status=1)
    assert too_long["resource_limit"]["limit"] == 255


@pytest.mark.parametrize(
    ("arguments", "fragment"),
    [
        (["mutat"], "did you mean 'mutate'"),
        (["branch", "lst"], "did you mean 'list'"),
        (["branch"], "needs one of"),
        (["mutate", "-e", BUMP, "--if-comit", "x"], "did you mean '--if-commit'"),
        (["mutate", "-e", BUMP, "--if-commit", ""], "empty"),
        (["mutate", "-e", BUMP, "--if-commit="], "empty"),
        (["mutate", "-e", BUMP, "--if-commit", "--quiet"], "needs a value"),
        (["mutate", "-e", BUMP, "--if-commit", "a", "--if-commit", "b"], "more than once"),
        (["mutate", "-e", BUMP, "--if-manifest-version", "-1"], "whole number"),
        (["mutate", "-e", BUMP, "--if-manifest-version", "2" * 30], "whole number"),
        (["mutate", "-e", BUMP, "--if-table-version", "Task"], "TABLE=VERSION"),
        (["mutate", "-e", BUMP, "--if-table-version", "Task="], "version number"),
        (["mutate", "-e", BUMP, "--if-table-version=T=1", "--if-table-version=T=2"], "two"),
        (["mutate", "-e", BUMP, "--timeout", "soon"], "duration"),
        (["mutate", "-e", BUMP, "--query", "file.gq"], "not both"),
        (["mutate", "bump"], "only a server"),
        (["mutate"], "needs --query"),
        (["query", "-e", TASKS, "--if-commit", "x"], "unknown flag"),
        (["query", "-e", TASKS, "--branch", "main", "--snapshot", "x"], "not both"),
        (["query", "-e", TASKS, "--graph", "g"], "a store is one graph"),
        (["load", "--data", "-"], "needs --mode"),
        (["load", "--data", "-", "--mode", "merg"], "did you mean 'merge'"),
        (["load", "--mode", "merge"], "needs --data"),
        (["snapshot", "other.omni"], "two addresses"),
        (["version"], "does not apply"),
    ],
)
def test_bad_usage_is_exit_64_and_opens_nothing(arguments, fragment):
    refusal = run_json(*arguments, "--store", "/no/such/graph", status=64)
    assert refusal["reason"] == "usage"
    assert fragment in refusal["error"]


def test_refusals_name_their_reason_and_change_nothing(graph, tmp_path):
    head = graph.head()
    for arguments, reason in [
        (["query", "-e", BUMP], "invalid_query"),
        (["mutate", "-e", TASKS], "invalid_query"),
        (["mutate", "-e", CLAIM], "invalid_input"),
        (["mutate", "-e", CLAIM, "--params", "{slug}"], "invalid_input"),
        (["mutate", "-e", BUMP, "--if-table-version", "Tusk=1"], "invalid_input"),
        (["mutate", "-e", BUMP, "--branch", "nope"], "not_found"),
        (["mutate", "-e", "branch create x", "--if-commit", head], "invalid_input"),
        (["query", "--query", tmp_path / "absent.gq"], "not_found"),
        (["query", "-e", TASKS, "--snapshot", "nonsense"], "not_found"),
        (["query", "-e", TASKS, "--at", "noon"], "invalid_input"),
        (["query", "--query", graph.file(" " * (4 << 20) + TASKS)], "resource_limit"),
        (["init", "--schema", graph.file(SCHEMA), "--force"], "already_exists"),
    ]:
        assert graph.json(*arguments, status=1)["reason"] == reason, arguments
    assert graph.head() == head
    assert graph.json("branch", "list") == {"branches": ["main"]}
    assert run_json("snapshot", tmp_path / "absent", status=1)["reason"] == "not_found"
    assert not (tmp_path / "absent").exists()

    path = graph.file("query q() {\n match { $t: Tusk } return { $t } }", ".gq")
    diagnostic = graph.json("query", "--query", path, status=1)["diagnostic"]
    assert (diagnostic["code"], diagnostic["file"], diagnostic["line"]) == ("T1", path, 2)


def test_omnigraphs_spellings_keep_working(graph):
    store, queries = graph.store, graph.file(TASKS + CLAIM, ".gq")
    params = graph.file('\ufeff{"slug": "b"}')
    data = graph.file(json.dumps(node("Person", name="bo")))
    assert run_json("--store", store, "read", "tasks", "--query", queries)["row_count"] == 2
    changed = run_json(
        *("--as", "ada", "--yes", "change", "--query", queries, "claim", "--store", store),
        *("--params-file", params),
    )
    assert changed["actor_id"] == "ada"
    ingested = run_json("ingest", "--data", data, "--branch", "review", f"file://{store}")
    assert (ingested["mode"], ingested["base_branch"], ingested["branch_created"]) == (
        *("merge", "main", True),
    )
    assert run("branch", "list", "--uri", store).stdout == "main\nreview\n"
    assert run_json("branch", "--target", store, "delete", "review")["name"] == "review"
    for words in (["check"], ["query", "lint"], ["query", "check"]):
        assert run_json(*words, "--query", queries, store)["queries_processed"] == 2
    assert "node Task" in run("schema", "get", store).stdout
    assert len(run("export", store, "--jsonl", "--table", "node:Task").stdout.splitlines()) == 2
    assert run("-v").stdout == run("version").stdout


def test_lint_needs_no_graph_and_fails_with_its_report(tmp_path):
    (tmp_path / "schema.pg").write_text(SCHEMA)
    lint = ["lint", "--schema", tmp_path / "schema.pg", "-e"]
    assert run_json(*lint, TASKS)["status"] == "ok"
    assert run_json(*lint, TASKS.replace("slug", "slog"), status=1)["errors"] == 1
    assert "ERROR query `tasks`" in run(*lint, TASKS.replace("slug", "slog"), status=1).stdout
    report = run_json(*lint, "query q() { match { $t: Task } return { $t, [$t.slug] as l } }")
    assert report["results"][0]["operation"] == {
        "result": [
            {"name": "t", "kind": "object", "nullable": False},
            {"name": "l", "kind": "list", "item_kind": "string", "nullable": False},
        ],
        "reads": [{"kind": "node", "type_name": "Task"}],
        "writes": [],
    }
    assert run_json(*lint, "query q {", status=1)["findings"][0]["code"] == "Q000"


def test_the_past_is_read_by_commit_and_by_time(graph):
    before = graph.json("commit", "list")["commits"][0]
    moment = datetime.fromtimestamp(before["created_at"] / 1e6, UTC)
    graph.mutate(BUMP)
    for flags in (
        ["--snapshot", before["graph_commit_id"]],
        ["--at", moment.isoformat(timespec="milliseconds")],
    ):
        assert graph.rows(TASKS, *flags)[0]["t.priority"] == 1
    assert graph.rows(TASKS)[0]["t.priority"] == 2


def test_statements_and_settings(graph):
    assert graph.mutate("branch create x")["outcome"]["kind"] == "created"
    assert graph.rows("branch list") == [{"name": "main"}, {"name": "x"}]
    graph.mutate(BUMP, "--branch", "x")
    assert [(row["id"], row["op"]) for row in graph.rows("branch diff x")] == [("a", "update")]
    assert graph.head() in graph.rows("branch merge-base x")[0].values()
    assert graph.mutate("branch merge x dry run")["commit"] is None
    graph.mutate("branch merge x", "--if-manifest-version", 99, status=4)
    assert graph.mutate("branch merge x")["outcome"]["merge"] == "fast_forward"
    assert graph.mutate("branch delete x")["outcome"]["kind"] == "deleted"

    def source(text, *flags):
        return graph.rows(text, *flags, env={"OMNIGRAPH_ANN_NPROBES": "3"})[0]["source"]

    assert source("show ann_nprobes;") == "env"
    assert source("show ann_nprobes;", "--set", "ann_nprobes=4") == "request"
    assert source("set ann_nprobes = 5; show ann_nprobes;", "--set", "ann_nprobes=4") == "file"
    assert graph.query("explain " + CLAIM)["columns"] == ["tree", "depth", "node", "detail"]
    assert graph.mutate("set write_max_bytes = 1; " + BUMP, status=1)["reason"] == "resource_limit"

    people = graph.file("name\nada\nbo\n", ".csv")
    loaded = graph.mutate(f'load csv "file://{people}" into node:Person mode append header')
    assert (loaded["query_name"], loaded["affected_nodes"]) == ("load csv", 2)


def test_a_diff_statement_lists_more_than_one_page(graph):
    names = [f"p{number:04}" for number in range(1500)]
    graph.load([node("Person", name=name) for name in names], "--branch", "x", "--from", "main")
    assert [row["id"] for row in graph.rows("branch diff x")] == names


def test_formats(graph):
    def printed(name, source=TASKS):
        return graph.run("query", "-e", source, "--format", name).stdout

    assert printed("table").splitlines() == [
        "2 rows from branch main via tasks",
        "t.slug | t.priority",
        "-------+-----------",
        "a      |          1",
        "b      |         -2",
    ]
    assert printed("csv") == "t.slug,t.priority\na,1\nb,-2\n"
    assert printed("kv").endswith("\n\nrow 2\nt.slug: b\nt.priority: -2\n")
    metadata, *rows = map(json.loads, printed("jsonl").splitlines())
    assert (metadata["kind"], metadata["row_count"], rows) == ("metadata", 2, graph.rows(TASKS))

    weight = 'query q() { match { $t: Task { slug: "a" } } return { $t.weight as w } }'
    assert printed("csv", weight) == "w\n0.1\n"
    assert graph.rows(weight, env={"OMNIGRAPH_ENCODING": "classic"}) == [{"w": 0.10000000149011612}]
    assert graph.rows(NOTES, "--encoding", "gq2") == [{}, {}]


def test_stored_text_cannot_steer_a_spreadsheet_or_a_terminal(new_graph):
    formulas = ["=1+1", "+1", "-1", "@SUM(A1)", "\t=1", " =1"]
    plain = ['a,"b"\nc', "x;=1", "\x1b[2J\u009b\u202e", "日本語"]
    graph = new_graph(
        SCHEMA,
        [
            node("Task", slug=f"{place:02}", status="open", priority=0, note=note)
            for place, note in enumerate(formulas + plain)
        ],
    )
    text = graph.run("query", "-e", NOTES, "--format", "csv").stdout
    cells = [row["note"] for row in csv.DictReader(io.StringIO(text))]
    assert cells == ["'" + formula for formula in formulas] + plain
    assert '"x;=1"' in text
    for name in ("table", "kv"):
        text = graph.run("query", "-e", NOTES, "--format", name).stdout
        assert r"\u001b[2J\u009b\u202e" in text
        assert not re.search("[\x00-\x09\x0b-\x1f\u009b\u202e]", text)


def test_a_table_on_a_terminal_cuts_long_cells_and_a_piped_one_does_not(new_graph):
    graph = new_graph(SCHEMA, [node("Task", slug="a", status="x", priority=0, note="n" * 500)])
    assert "n" * 500 in graph.run("query", "-e", NOTES).stdout
    reader, writer = pty.openpty()
    subprocess.run(graph.command("query", "-e", NOTES), stdout=writer, check=True)
    os.close(writer)
    shown = b""
    # A terminal hands its text over in pieces, and ends with an error.
    with open(reader, "rb", buffering=0) as terminal, suppress(OSError):
        while piece := terminal.read(4096):
            shown += piece
    assert "\n" + "n" * 79 + "…" in shown.decode()


def test_stats_go_to_stderr(graph):
    done = graph.run("snapshot", "--json", "--stats")
    assert json.loads(done.stdout)["branch"] == "main"
    assert json.loads(done.stderr)["bytes_read"] > 0


def test_output_that_cannot_be_written(graph, tmp_path):
    def outcome(stdout, *arguments):
        done = subprocess.run(graph.command(*arguments), stdout=stdout, stderr=subprocess.PIPE)
        return done.returncode, done.stderr.decode()

    reader, gone = os.pipe()
    os.close(reader)
    assert outcome(gone, "export") == (141, "")
    os.close(gone)
    with open("/dev/full", "w") as full:
        code, message = outcome(full, "export")
        assert code == 1
        assert "No space left" in message
        code, message = outcome(full, "mutate", "-e", BUMP)
    assert code == 2
    assert graph.head() in message

    subprocess.run(shlex.join(graph.command("mutate", "-e", BUMP)) + " <&- >&- 2>&-", shell=True)
    assert graph.rows(TASKS)[0]["t.priority"] == 3

    out = tmp_path / "out" / "rows.jsonl"
    out.parent.mkdir()
    graph.run("export", "--out", out)
    graph.run("export", "--out", out, "--type", "Tusk", status=1)
    assert out.read_text() == graph.run("export").stdout
    assert list(out.parent.iterdir()) == [out]


def listed_commands():
    listing = run("--help").stdout.split("Commands:\n")[1].split("\n\n")[0]
    return re.findall(r"^  (\S+(?: \S+)?)(?:  |$)", listing, re.M)


def test_every_command_has_help_whose_example_uses_its_real_flags():
    commands = listed_commands()
    assert {"init", "mutate", "branch create", "mcp"} <= set(commands)
    for command in commands:
        text = run(*command.split(), "--help").stdout
        example, options = text.split("Example:\n")[1].split("\n\n", 1)
        assert f"omnigraph {command}" in example
        for flag in re.findall(r" (--[a-z-]+)", example):
            assert re.search(rf" {flag}\s", options), (command, flag)


def test_the_configuration_gives_defaults_and_profiles(graph, new_graph, tmp_path):
    other = new_graph(SCHEMA)
    env = {"OMNIGRAPH_HOME": str(tmp_path)}
    (tmp_path / "config.yaml").write_text(f"""
        operator: {{ actor: ada, colour: blue }}
        defaults: {{ store: {graph.store}, output: csv }}
        profiles:
          empty: {{ store: {other.store} }}
          broken: {{ store: a, server: b }}
        """)
    done = run("query", "-e", TASKS, env=env)
    assert done.stdout == "t.slug,t.priority\na,1\nb,-2\n"
    assert "operator.colour" in done.stderr
    assert run_json("mutate", "-e", BUMP, env=env)["actor_id"] == "ada"
    assert run_json("mutate", "-e", BUMP, "--as", "bo", env=env)["actor_id"] == "bo"
    assert run_json("query", "-e", TASKS, "--profile", "empty", env=env)["rows"] == []
    env["OMNIGRAPH_PROFILE"] = "empty"
    assert run_json("query", "-e", TASKS, "--store", graph.store, env=env)["row_count"] == 2
    assert run_json("profile", "show", env=env)["endpoint"] == other.store
    listed = run_json("profile", "list", env=env)
    assert [(p["name"], p["valid"], p["active"]) for p in listed] == [
        ("broken", False, False),
        ("empty", True, True),
    ]

    (tmp_path / "config.yaml").write_text("servers:\n  prod: [")
    assert "config.yaml: line" in run_json("snapshot", env=env, status=1)["error"]
