"""Every result of every MCP tool keeps to the page limit, and its pages add up to all of it."""

import json
import random

import pytest

from support import node
from support.mcp_client import McpClient
from support.server import wait_until

SCHEMA = "node Doc { slug: String @key  text: String?  v: Vector(1536)?  meta: Json? }\n"
LONG = 'é"\n𝄞 words ' * 6000
ALL = "query q() { match { $d: Doc } return { $d.slug, $d.text, $d.v, $d.meta } order { $d.slug } }"
TAKE = 'query take() { delete Doc where slug != "" returning { slug, text } }'


def docs(count, seed=0):
    numbers = random.Random(seed)
    return [
        node("Doc", slug=f"d{n:03}", v=[round(numbers.random(), 3) for _ in range(1536)])
        for n in range(count)
    ]


def lines(rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


def listing(client, tool, member, **arguments):
    """Follows an operation's own pages too."""
    result = client.whole(tool, **arguments)
    items = result[member]
    arguments.pop("start", None)
    while token := result.get("next_page_token"):
        result = client.whole(tool, **arguments, page_token=token)
        items += result[member]
    return items


def changes_of(blocks):
    return [change for block in blocks for change in block["changes"]]


def test_every_tool_gives_all_of_a_large_result_in_pages(new_graph, serve):
    server = serve(new_graph(SCHEMA))
    client = McpClient(server)
    walked = set()

    def whole(tool, **arguments):
        walked.add(tool)
        return client.whole(tool, **arguments)

    def listed(tool, member, **arguments):
        walked.add(tool)
        return listing(client, tool, member, **arguments)

    whole("branch_create", name="b")
    rows = [*docs(12), node("Doc", slug="d005x", text=LONG)]
    commit = whole("load", data=lines(rows), mode="append", branch="b", message=LONG[:30_000] * 2)
    commit = commit["commit"]
    commit_id = commit["graph_commit_id"]
    assert commit == whole("commit_show", commit_id=commit_id) == server.get(f"commits/{commit_id}")
    assert whole("commit_list", branch="b") == server.get("commits?branch=b")
    assert whole("operation_status", operation_id=commit["operation_id"])["commit"] == commit
    assert whole("branch_list", detailed=True) == server.get("branches?detailed=true")
    wanted = server.post("query", {"query": ALL, "branch": "b"})["rows"]
    assert whole("query", query=ALL, branch="b", page_size=1000)["rows"] == wanted
    read = whole("transaction", steps=[{"query": ALL}], branch="b")
    assert read["steps"][0]["rows"] == wanted

    changes = server.get(f"commits/{commit_id}/changes")["changes"]
    assert len(changes) == len(rows)
    assert listed("commit_changes", "changes", commit_id=commit_id) == changes
    assert listed("branch_diff", "changes", source="b", limit=1000) == changes
    assert changes_of(listed("changes_poll", "blocks", branch="b", start="beginning")) == changes
    row = {"type": "Doc", "id": "d005x", "branch": "b"}
    assert whole("history", **row) == server.get("history?type=Doc&id=d005x&branch=b")

    rivals = [node("Doc", slug=f"c{n}", text="t" * 100) for n in range(150)]
    whole("load", data=lines(rivals), mode="append", branch="b")
    others = [node("Doc", slug=f"c{n}") for n in range(150)]
    added = whole("load", data=lines(others), mode="append")["commit"]["graph_commit_id"]
    refusal = server.post("branches/merge", {"source": "b"}, status=409)
    conflicts = whole("branch_merge", fails=True, source="b")["merge_conflicts"]
    assert conflicts == refusal["merge_conflicts"] and len(conflicts) == 150
    whole("branch_merge", source="b", prefer="source")
    assert len(whole("commit_revert", fails=True, commit_id=added)["merge_conflicts"]) == 150
    whole("branch_delete", name="b")

    bad = lines([node("Doc", slug="good"), *[node("Doc", slug="x", other=LONG[:2000])] * 20])
    assert whole("load", data=bad, mode="append", rejects=True)["rejects"].count("\n") == 20
    proposing = TAKE.replace("()", "() as commit")
    dropped, published = (whole("mutate", query=proposing) for _ in range(2))
    assert len(dropped["rows"]) == 164 and {"slug": "d005x", "text": LONG} in dropped["rows"]
    whole("commit_drop", commit_id=dropped["commit"]["graph_commit_id"])
    whole(
        "commit_publish",
        commit_id=published["commit"]["graph_commit_id"],
        message=LONG[:30_000] * 2,
    )

    wide = SCHEMA + "".join(
        f'node Type{n} @description("{"d" * 100}") {{ key: String @key }}\n' for n in range(320)
    )
    assert (
        whole("schema_plan", schema_source=wide)["steps"]
        == whole("schema_apply", schema_source=wide)["steps"]
    )
    assert whole("schema_show", types=True) == server.get("schema?types=true")
    assert whole("snapshot")["datasets"] == server.get("snapshot")["datasets"]
    wrong = "".join(f"query q{n}() {{ match {{ $x: No }} return {{ $x }} }}\n" for n in range(120))
    assert whole("lint", query=wrong) == server.post("lint", {"query": wrong})
    whole("gq_guide")
    assert walked == set(client.tools())


def random_value(numbers, size, depth=0):
    """A JSON value of about `size` bytes."""
    kind = numbers.choice(["text", "array", "object", "object"]) if size > 20 else "number"
    if kind == "number":
        return numbers.choice([1, -2.5, True, "é"])
    if kind == "text" or depth > 14:
        return "".join(numbers.choices('ab"\\\n\x01é𝄞', k=size // 3))
    shares = [numbers.random() ** 6 for _ in range(numbers.choice([1, 1, 3, 8]))]
    parts = [random_value(numbers, int(size * s / sum(shares)), depth + 1) for s in shares]
    if kind == "array":
        return parts
    name = "k" * numbers.choice([1] * 12 + [200])
    return {f"{name}{n}": part for n, part in enumerate(parts)}


def test_pages_of_values_of_any_shape_add_up(new_graph, serve):
    numbers = random.Random(1)
    values = [random_value(numbers, numbers.choice([100, 20_000, 90_000])) for _ in range(12)]
    deep = LONG
    for _ in range(30):
        deep = [deep]
    values += [deep, {"k" * 50_000: 1}, list(range(20_000))]
    rows = [node("Doc", slug=f"d{n:02}", meta=value) for n, value in enumerate(values)]
    client = McpClient(serve(new_graph(SCHEMA, rows)))
    assert [row["d.meta"] for row in client.whole("query", query=ALL)["rows"]] == values


@pytest.fixture
def long_rows(new_graph):
    return new_graph(SCHEMA, [node("Doc", slug=slug, text=LONG) for slug in "ab"])


def test_a_cut_value_is_named_and_can_be_skipped(long_rows, serve):
    client = McpClient(serve(long_rows))
    first = client.call("query", query=ALL, page="")
    assert first["page"]["cut"] == ["rows", 0, "d.text"]
    second = client.call("query", query=ALL, page=first["page"]["next"])
    assert second["rows"][0]["d.slug"] == "a"
    assert LONG.startswith(first["rows"][0]["d.text"] + second["rows"][0]["d.text"])
    skipped = client.call("query", query=ALL, page=first["page"]["skip"])
    assert [row["d.slug"] for row in skipped["rows"] if "d.text" in row] == ["b"]


AGES = """query ages() { match { $d: Doc } return { $d.slug as slug, now() as now } order { slug } }
query unexpired() { match { $d: Doc, now() > datetime("2020-01-01T00:00:00Z") }
    return { $d.slug as slug } order { slug } }
query stamp() { update Doc set { text: "x" } where slug = "a" returning { now() as now } }"""


def test_later_pages_of_a_read_have_the_time_of_the_first(long_rows, serve):
    server = serve(long_rows)
    client = McpClient(server)
    ages = {"query": AGES, "name": "ages"}
    first = client.call("query", **ages, page_size=1)
    long_rows.load([node("Doc", slug="newer")])
    wait_until(lambda: server.post("query", ages)["now_ms"] > first["now_ms"])
    second = client.call("query", **ages, page=first["page"]["next"])
    assert second["rows"] == [{"slug": "b", "now": first["rows"][0]["now"]}]
    assert "9999" in server.post("query", ages | {"now_ms": 2**63}, status=400)["error"]


def test_no_caller_sets_the_time_of_a_stored_query_or_a_write(long_rows, serve):
    server = serve(long_rows, "--queries", long_rows.file(AGES, ".gq"))
    client = McpClient(server)
    assert [row["slug"] for row in client.whole("unexpired", page_size=1)["rows"]] == ["a", "b"]
    first = client.call("ages", page_size=1)
    wait_until(lambda: client.call("ages")["now_ms"] > first["now_ms"])
    token = first["page"]["next"]
    assert "present time" in client.call("ages", fails=True, page=token)["error"]
    for tool, arguments in [
        ("ages", {"page": f"{token}.n{first['now_ms']}"}),
        ("ages", {"now_ms": 1}),
        ("stamp", {"now_ms": 1}),
        ("mutate", {"query": AGES, "name": "stamp", "now_ms": 1}),
    ]:
        assert "unknown field 'now_ms'" in client.call(tool, fails=True, **arguments)["error"]


def test_a_feed_gives_its_cursor_only_after_all_that_it_passes(long_rows, serve):
    client = McpClient(serve(long_rows))
    first = client.pages("changes_poll", start="beginning")
    last = client.pages("changes_poll", page_token=first[-1]["next_page_token"])
    assert "cursor" in last[-1] and len(first) > 1
    for page in first[:-1] + last[:-1]:
        assert not {"cursor", "next_page_token", "caught_up"} & set(page)


@pytest.mark.parametrize("more", [{}, {"wait": 60}, {"idempotency_key": "own.key"}])
def test_a_later_page_of_a_write_never_writes(long_rows, serve, more):
    client = McpClient(serve(long_rows, "--queries", long_rows.file(TAKE, ".gq")))
    token = client.call("take", **more)["page"]["next"]
    long_rows.load([node("Doc", slug="newer")])
    client.call("branch_create", name="other")
    heads = long_rows.head(), long_rows.head("other")

    again = client.call("take", **more, page=token)
    assert again["replayed"] and again["rows"][0]["slug"] == "a"
    for tool, arguments in [
        ("take", {**more, "page": token, "branch": "other"}),
        ("take", {"page": "0-1.1"}),
        ("take", {"page": "0-1.1.d"}),
        ("mutate", {"query": TAKE, "page": "0-1.1.kunused"}),
        ("mutate", {"query": TAKE.replace("()", "() as commit"), "page": "0-1.1.kunused"}),
        ("mutate", {"query": "branch delete other", "page": token}),
        ("load", {"data": lines(docs(1)), "mode": "merge", "page": "0.1.kunused"}),
        ("load", {"data": "", "mode": "merge", "branch": "new", "from": "main", "page": "0.1"}),
        ("branch_delete", {"name": "other", "page": token}),
    ]:
        client.call(tool, fails=True, **arguments)
    assert (long_rows.head(), long_rows.head("other")) == heads
    assert client.call("branch_list")["branches"] == ["main", "other"]
    assert client.call("commit_list", unpublished=True)["commits"] == []


def test_a_failed_write_that_cannot_be_rehearsed_says_what_it_cut(long_rows, serve):
    guarded = 'query q() { update Doc set { text: "x" } where slug = "a" if text = "y" }'
    refusal = McpClient(serve(long_rows)).call("mutate", fails=True, query=guarded)
    assert refusal["reason"] == "precondition_failed"
    assert refusal["page"]["cut"] == ["precondition_failure", "values", "text"]
    assert "next" not in refusal["page"] and "`query`" in refusal["page"]["note"]


@pytest.mark.parametrize("through_server", [False, True])
def test_pages_over_stdio_need_no_session(long_rows, serve, through_server):
    graph = serve(long_rows).through(long_rows) if through_server else long_rows
    client = McpClient(None)
    client.send = lambda message: json.loads(graph.run("mcp", stdin=json.dumps(message)).stdout)
    changes = listing(client, "commit_changes", "changes", commit_id=long_rows.head(), limit=1)
    assert [change["after"]["properties"]["text"] for change in changes] == [LONG, LONG]
    assert [row["text"] for row in client.whole("mutate", query=TAKE)["rows"]] == [LONG, LONG]
