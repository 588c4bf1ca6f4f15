"""cluster.yaml, from validation to a running server that follows it."""

import json
import shutil
import uuid

import pytest

from support import in_parallel, run, run_json
from support.minio import BUCKET
from support.server import wait_until
from support.tasks import INCREMENT, LOOK_UP, SCHEMA, shared_file, task

CONFIG = """
version: 1
graphs:
  tasks: { schema: tasks.pg, queries: queries/ }
  notes:
    schema: tasks.pg
    queries: { look_up: { file: queries/read.gq } }
"""
PROVIDER = "providers: { embedding: { own: { kind: openai, api_key: '${UNSET_KEY}' } } }\n"


@pytest.fixture
def config(tmp_path):
    directory = tmp_path / "cluster"
    (directory / "queries").mkdir(parents=True)
    (directory / "cluster.yaml").write_text(CONFIG)
    (directory / "tasks.pg").write_text(SCHEMA)
    (directory / "queries/read.gq").write_text(LOOK_UP + INCREMENT)
    return directory


def cluster(verb, config, **options):
    return run_json("cluster", verb, "--config", config, **options)


def changes(result):
    return {change["resource"]: change["operation"] for change in result["changes"]}


def wait_for_revision(server, number):
    wait_until(lambda: server.get("/readyz")["revision"] == number)


def wait_for_refusal(server, cause):
    wait_until(lambda: any(cause in line.get("error", "") for line in server.log()))


def test_validation_warns_of_a_protected_name_that_looks_like_a_pattern(config):
    assert cluster("validate", config)["warnings"] == []
    (config / "p.yaml").write_text('version: 1\nprotected_branches: ["release/*"]\nrules: []\n')
    policies = "policies: { p: { file: p.yaml, applies_to: [tasks] } }\n"
    (config / "cluster.yaml").write_text(CONFIG + policies)
    [warning] = cluster("validate", config)["warnings"]
    assert "p.yaml: protected_branches: 'release/*' is no pattern" in warning
    assert f"warning: {warning}" in run("cluster", "validate", "--config", config).stdout


def test_plan_shows_what_apply_does_and_applying_again_does_nothing(config):
    assert cluster("validate", config)["ok"]
    assert cluster("import", config)["state_revision"] == 0
    planned = cluster("plan", config)
    assert set(changes(planned)) == {
        *("graph.tasks", "schema.tasks", "query.tasks.look_up", "query.tasks.increment"),
        *("graph.notes", "schema.notes", "query.notes.look_up"),
    }
    assert not (config / "graphs").exists()
    assert cluster("apply", config)["changes"] == planned["changes"]
    assert not cluster("apply", config)["state_written"]
    listed = run_json("queries", "list", "--cluster", config, "--graph", "notes")
    assert [query["name"] for query in listed["queries"]] == ["look_up"]
    assert run_json("queries", "validate", "--cluster", config)["ok"]

    notes = ["--cluster", config, "--graph", "notes"]
    (config / "drift.pg").write_text("node Other { name: String @key }")
    run("schema", "apply", "--schema", config / "drift.pg", *notes)
    assert "Task" in run_json("queries", "validate", *notes, status=1)["error"]
    assert changes(cluster("apply", config)) == {"schema.notes": "update"}
    assert cluster("status", config)["state_revision"] == 2


def test_a_bad_configuration_names_its_fault_and_changes_nothing(config):
    cluster("apply", config)
    (config / "server.yaml").write_text(
        "{version: 1, groups: {a: [b]}, rules: [{id: r, allow: {actors: {group: a},"
        " actions: [graph_list]}}]}"
    )
    for file, text, cause in [
        ("cluster.yaml", CONFIG + "pipelines: {}", "unknown key 'pipelines'"),
        ("cluster.yaml", CONFIG.replace("notes:", "../up:"), "cannot be a graph id"),
        ("cluster.yaml", CONFIG.replace("queries/ ", "absent/ "), "absent"),
        ("cluster.yaml", CONFIG + PROVIDER.replace("${UNSET_KEY}", "sk-1"), "not hold the key"),
        ("cluster.yaml", CONFIG + "policies: {p: {file: server.yaml, applies_to: [x]}}", "'x'"),
        ("cluster.yaml", CONFIG + "policies: {p: {file: server.yaml, applies_to: [notes]}}", "[c"),
        ("queries/read.gq", LOOK_UP.replace("Task", "Gone"), "Gone"),
        ("tasks.pg", SCHEMA.replace("note: String?", "note: Bool?"), "not supported"),
    ]:
        good = (config / file).read_text()
        (config / file).write_text(text)
        assert cause in cluster("apply", config, status=1)["error"]
        (config / file).write_text(good)
    assert cluster("plan", config)["converged"]


def test_a_server_follows_applied_changes_and_keeps_the_old_if_the_new_is_bad(config, serve):
    cluster("apply", config)
    server = serve(None, "--cluster", config, graph_id="tasks")
    server.post("load", {"data": json.dumps(task("t1"))})
    t1 = {"params": {"slug": "t1"}}
    assert server.post("/graphs/notes/queries/look_up", t1)["rows"] == []
    assert "--graph" in run_json("snapshot", "--server", server.url, status=64)["error"]

    (config / "tasks.pg").write_text(SCHEMA.replace("note:", "tag: String?  note:"))
    (config / "queries/tags.gq").write_text("query tags() { match { $t: Task } return { $t.tag } }")
    (config / "cluster.yaml").write_text(CONFIG.replace("notes:", "drafts:"))
    server.post("queries/tags", {}, status=404)
    assert "stays at" in cluster("apply", config)["notices"][0]
    wait_for_revision(server, 2)
    assert run_json("query", "tags", "--server", server.url, "--graph", "tasks")["row_count"] == 1
    assert [graph["graph_id"] for graph in server.get("/graphs")["graphs"]] == ["drafts", "tasks"]

    with_provider = CONFIG.replace("queries/ }", "queries/, embedding_provider: own }") + PROVIDER
    (config / "cluster.yaml").write_text(with_provider)
    cluster("apply", config)
    wait_for_refusal(server, "UNSET_KEY")
    partial = serve(None, "--cluster", config)
    assert [graph["graph_id"] for graph in partial.get("/graphs")["graphs"]] == ["notes"]
    assert partial.get("/readyz")["blocked_graph_count"] == 1
    revisions = config / "__cluster/revisions"
    damaged = (revisions / "0000000003.json").read_text().replace('"revision":3', '"revision":4')
    (revisions / "0000000004.json").write_text(damaged)
    wait_for_refusal(server, "checksum")
    assert server.get("/readyz")["revision"] == 2
    assert server.post("queries/increment", t1)["rows"][0]["count"] == 1

    (config / "cluster.yaml").write_text(CONFIG)
    cluster("apply", config)
    wait_for_revision(server, 5)
    server.get("/graphs/notes/snapshot")


def test_a_graph_that_is_deleted_and_applied_again_is_opened_anew(config, serve):
    cluster("apply", config)
    server = serve(None, "--cluster", config, graph_id="tasks")
    server.post("load", {"data": json.dumps(task("old"))})
    shutil.rmtree(config / "graphs/tasks.omni")
    cluster("apply", config)
    wait_for_revision(server, 2)
    server.post("load", {"data": json.dumps(task("new"))})
    assert server.post("queries/look_up", {"params": {"slug": "old"}})["rows"] == []
    assert '"new"' in run("export", config / "graphs/tasks.omni").stdout


def test_a_cluster_on_s3_is_served_from_its_uri_and_racing_applies_are_safe(config, proxy, serve):
    root = f"s3://{BUCKET}/{uuid.uuid4().hex}"
    (config / "cluster.yaml").write_text(CONFIG + f"storage: {root}")
    cluster("apply", config, env=proxy.env)
    server = serve(None, "--cluster", root, env=proxy.env, graph_id="tasks")
    (config / "queries/read.gq").write_text(LOOK_UP)
    outcomes = in_parallel(3, lambda _: cluster("apply", config, env=proxy.env, status=(0, 75)))
    assert any(outcome.get("state_written") for outcome in outcomes)
    assert cluster("status", root, env=proxy.env)["state_revision"] == 2
    wait_for_revision(server, 2)
    assert len(server.get("queries")["queries"]) == 1
    assert run_json("snapshot", "--cluster", config, "--graph", "notes", env=proxy.env)["tables"]


def test_a_refused_revision_does_not_change_which_uris_are_admitted(config, serve):
    (config / "tasks.pg").write_text(SCHEMA.replace("note:", "scan: Blob?  note:"))
    cluster("apply", config)
    server = serve(None, "--cluster", config, graph_id="notes")
    allow = "    external_blobs: { allow: [{ base: 's3://assets/', scope: server_safe }] }\n"
    broken = CONFIG.replace("queries/ }", "queries/, embedding_provider: own }")
    (config / "cluster.yaml").write_text(broken + allow + PROVIDER)
    cluster("apply", config)
    wait_for_refusal(server, "UNSET_KEY")
    server.post("load", {"data": json.dumps(task("t", scan="s3://assets/a"))}, status=400)


def test_omnigraphs_cookbook_deploys_unchanged(tmp_path, serve):
    cookbook = shared_file("cookbooks/industry-intel")
    if cookbook is None:
        pytest.skip("the cookbook is not at hand; set OMNIGRAPH_SHARED")
    config = shutil.copytree(cookbook, tmp_path / "intel")
    config.chmod(0o700)
    assert cluster("apply", config)["converged"]
    tokens = {f"act-{role}": role for role in ("reader", "analyst", "admin")}
    server = serve(None, "--cluster", config, tokens=tokens, graph_id="spike")
    seed = (config / "seed.jsonl").read_bytes()
    server.post("load/ndjson", seed, actor="act-reader", status=403)
    server.post("load/ndjson", seed, actor="act-analyst")
    queries = server.get("queries", actor="act-reader")["queries"]
    plain = [query["name"] for query in queries if not query["params"] and not query["mutation"]]
    assert sum(server.post(f"queries/{n}", {}, actor="act-reader")["row_count"] for n in plain) > 0
    server.get("/graphs", actor="act-admin")
    server.get("/graphs", actor="act-reader", status=403)
    question = ["--actor", "act-analyst", "--action", "change", "--branch", "main"]
    explained = run_json("policy", "explain", "--cluster", config, *question)
    assert explained["matched_rule"] == "analyst-writes"
