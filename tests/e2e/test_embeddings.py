import json
import time
from contextlib import closing, suppress
from email.utils import formatdate

import pytest

from support import node, run, run_json
from support.embeddings import EmbeddingServer

SCHEMA = 'node Note { slug: String @key  body: String?  v: Vector(3) @embed("body") @index }'
NEAREST = """query q($text: String) {
  match { $n: Note } return { $n.slug } order { nearest($n.v, $text) } limit 1 }"""
VECTORS = "query q() { match { $n: Note } return { $n.slug, $n.v } order { $n.slug } }"
KEY = "sk-very-secret"


def letter_counts(texts, dimensions):
    return [[text.count(letter) for letter in "xyzw"[:dimensions]] for text in texts]


@pytest.fixture
def provider():
    with closing(EmbeddingServer(letter_counts)) as server:
        server.env |= {"OMNIGRAPH_EMBED_RETRY_BACKOFF_MS": "1", "OPENAI_API_KEY": KEY}
        yield server


@pytest.fixture
def notes(new_graph, provider):
    rows = [node("Note", slug=f"n{i:03}", body="x" * 3 + "y" * 4) for i in range(130)]
    rows += [node("Note", slug="z", body="zz"), node("Note", slug="empty")]
    return new_graph(SCHEMA, rows, env=provider.env)


@pytest.mark.parametrize(
    ("settings", "header", "secret"),
    [
        ({}, "Authorization", f"Bearer {KEY}"),
        (
            {
                "OMNIGRAPH_EMBED_PROVIDER": "gemini",
                "GEMINI_API_KEY": KEY,
                "OMNIGRAPH_EMBED_MODEL": "gemini-embedding-001",
            },
            "x-goog-api-key",
            KEY,
        ),
    ],
)
def test_missing_vectors_are_filled_in_batches_and_found_by_text(
    notes, provider, settings, header, secret
):
    notes.env |= settings
    assert notes.json("embed")["embedded_records"] == 131
    assert len(provider.requests) == 3
    assert all(request["headers"][header] == secret for request in provider.requests)
    vectors = {row["n.slug"]: row["n.v"] for row in notes.rows(VECTORS)}
    assert (vectors["n129"], vectors["z"], vectors["empty"]) == ([0.6, 0.8, 0], [0, 0, 1], None)

    assert notes.rows(NEAREST, params={"text": "zzzzx"}) == [{"n.slug": "z"}]
    again = notes.json("embed")
    assert (again["embedded_records"], again["commit"], len(provider.requests)) == (0, None, 4)


def test_a_text_that_is_purged_meanwhile_does_not_reach_the_provider(new_graph, provider):
    rows = [node("Note", slug=f"n{i:03}", body="x") for i in range(300)]
    rows += [node(kind, slug="z", body="purged z") for kind in ("Note", "Memo")]
    rows += [node("Memo", slug="kept", body="y")]
    graph = new_graph(SCHEMA + SCHEMA.replace("Note", "Memo"), rows, env=provider.env)
    graph.json("optimize")
    sent = []

    def purge_first(texts, dimensions):
        if not sent:
            for kind in ("Note", "Memo"):
                graph.json("purge", kind, "z", "--confirm")
        sent.extend(texts)
        return letter_counts(texts, dimensions)

    provider.model = purge_first
    graph.env |= {"OMNIGRAPH_EMBED_TIMEOUT_MS": "600000", "OMNIGRAPH_EMBED_DEADLINE_MS": "0"}
    assert graph.json("embed")["embedded_records"] == 301
    assert "purged z" not in sent


@pytest.mark.parametrize(
    ("place", "status"), [(100, 200), (10, 429), (10, 400)], ids=["next", "repeated", "split"]
)
def test_a_purge_is_noticed_before_each_request(new_graph, provider, place, status):
    bodies = ["purged z" if i == place else f"x {i}" for i in range(130)]
    rows = [node("Note", slug=f"n{i:03}", body=body) for i, body in enumerate(bodies)]
    graph = new_graph(SCHEMA, rows, env=provider.env)

    def purge_first(_):
        if len(provider.requests) > 1:
            return None
        graph.json("purge", "Note", f"n{place:03}", "--confirm")
        return None if status == 200 else (status, {"error": {"message": "not now"}})

    provider.rule = purge_first
    graph.env |= {"OMNIGRAPH_EMBED_TIMEOUT_MS": "600000", "OMNIGRAPH_EMBED_DEADLINE_MS": "0"}
    assert graph.json("embed")["embedded_records"] == 129
    answered = provider.requests if status == 200 else provider.requests[1:]
    sent = [text for request in answered for text in request["body"]["input"]]
    assert sorted(sent) == sorted(set(bodies) - {"purged z"})


def test_a_server_goes_on_serving_while_it_waits_for_the_provider(new_graph, provider, serve):
    graph = new_graph(SCHEMA, [node("Note", slug="a", v=[1, 0, 0])], env=provider.env)
    server = serve(graph, "--threads", "1")
    answered = []

    def ask_the_server_first(texts, dimensions):
        with closing(server.connect()) as connection, suppress(TimeoutError):
            connection.timeout = 20
            connection.request("GET", "/healthz")
            answered.append(connection.getresponse().status)
        return letter_counts(texts, dimensions)

    provider.model = ask_the_server_first
    server.post("query", {"query": NEAREST, "params": {"text": "x"}})
    assert (answered, len(provider.requests)) == ([200], 1)


def test_a_row_that_changes_meanwhile_is_left_alone(notes, provider):
    def change_two_rows_first(texts, dimensions):
        provider.model = letter_counts
        notes.mutate("""query q() { update Note set { body: "y" } where slug = "z"
                                    update Note set { v: [0.0, 1.0, 0.0] } where slug = "n000"
                                    delete Note where slug = "n001" }""")
        return letter_counts(texts, dimensions)

    provider.model = change_two_rows_first
    result = notes.json("embed")
    assert (result["embedded_records"], result["changed_records"]) == (128, 3)
    vectors = {row["n.slug"]: row["n.v"] for row in notes.rows(VECTORS)}
    assert (vectors["z"], vectors["n000"], "n001" in vectors) == (None, [0, 1, 0], False)


def test_overload_is_retried_and_a_refusal_is_not(notes, provider):
    provider.refusals = [(429, {}), (503, {})]
    assert notes.rows(NEAREST, params={"text": "x"}) == []
    assert len(provider.requests) == 3

    provider.refusals = [(500, {})] * 4
    assert notes.query(NEAREST, params={"text": "x"}, status=75)["reason"] == "storage_unavailable"

    for status, expected in [(401, "check the API key"), (400, "check the API key")]:
        provider.refusals = [(status, {"error": {"message": f"bad key {KEY}"}})]
        done = notes.run("embed", status=1)
        assert expected in done.stderr and KEY not in done.stderr + done.stdout
    assert len(provider.requests) == 9


@pytest.mark.parametrize(
    ("vector", "message"), [([1, 2], "2 dimensions where 3"), ([0, 0, 0], "zero or not finite")]
)
def test_a_bad_vector_is_refused_and_nothing_is_stored(notes, provider, vector, message):
    provider.model = lambda texts, _: [vector] * len(texts)
    head = notes.head()
    assert message in json.dumps(notes.json("embed", status=1))
    assert notes.head() == head


def openai_error(message, status=400):
    return status, {"error": {"message": message, "type": "invalid_request_error"}}


LONG = "This model's maximum context length is 8192 tokens. " + "Please reduce it. " * 6 + "Thanks."
TOO_LONG = {
    "openai": openai_error(LONG),
    "vllm": (400, {"object": "error", "message": LONG, "code": 400}),
    "hugging face": (413, {"message": "`inputs` must have less than 512 tokens. Thanks."}),
    "llama.cpp": openai_error("input is too large to process. Thanks.", 500),
    "fastapi": (422, {"detail": [{"msg": "Thanks."}]}),
    "openrouter": (200, {"error": {"code": 400, "message": "Thanks."}}),
    "a crash": (500, {"error": "Thanks."}),
}


@pytest.mark.parametrize("refusal", TOO_LONG.values(), ids=TOO_LONG)
def test_a_row_that_cannot_be_embedded_is_named_and_blocks_no_other(notes, provider, refusal):
    provider.rule = lambda body: refusal if "zz" in body["input"] else None
    result = notes.json("embed", status=1)
    assert (result["embedded_records"], result["failed_records"]) == (130, 1)
    [failure] = result["failures"]
    assert failure["record"] == 'Note.v of "z"' and "Thanks." in failure["error"]
    assert 'could not embed 1 row\n  Note.v of "z": ' in notes.run("embed", status=1).stdout


def test_batches_shrink_to_what_the_provider_takes(notes, provider):
    refusal = (413, {"message": "batch size > maximum allowed batch size 10"})
    provider.rule = lambda body: refusal if len(body["input"]) > 10 else None
    assert notes.json("embed")["embedded_records"] == 131
    sizes = [len(request["body"]["input"]) for request in provider.requests]
    assert sizes == [64, 64, 32, 32, 16, 16] + [8] * 16 + [3]


def test_a_refusal_of_every_text_blames_no_row(notes, provider):
    provider.rule = lambda _: openai_error("m is not a valid model ID")
    assert "not a valid model ID" in notes.json("embed", status=1)["error"]
    assert len(provider.requests) <= 16


def test_what_was_paid_for_is_stored_when_the_provider_stops(notes, provider):
    refusal = openai_error("Incorrect API key provided: sk-ve*****cret. See the docs.", 401)
    provider.rule = lambda _: refusal if len(provider.requests) > 1 else None
    error = notes.json("embed", status=1)["error"]
    assert "after storing 64 vectors" in error and "provided: [key] See the docs" in error


def test_dimensions_are_left_out_for_a_model_that_refuses_them(notes, provider):
    refusal = openai_error("This model does not support specifying dimensions.")
    provider.rule = lambda body: refusal if "dimensions" in body else None
    assert notes.json("embed")["embedded_records"] == 131
    assert ["dimensions" in r["body"] for r in provider.requests] == [True, False, False, False]
    assert notes.rows(NEAREST, params={"text": "z"}) == [{"n.slug": "z"}]

    provider.native_dimensions = 4
    error = notes.query(NEAREST, params={"text": "z"}, status=1)["error"]
    assert "specifying dimensions" in error and "4 dimensions where 3" in error


@pytest.mark.parametrize(
    ("model", "expected"),
    [
        ("", [("title: none | text: x", None), ("task: search result | query: y", None)]),
        ("models/gemini-embedding-001", [("x", "RETRIEVAL_DOCUMENT"), ("y", "RETRIEVAL_QUERY")]),
    ],
)
def test_gemini_is_told_the_purpose_as_its_model_wants(new_graph, provider, model, expected):
    env = provider.env | {"OMNIGRAPH_EMBED_PROVIDER": "gemini", "OMNIGRAPH_EMBED_MODEL": model}
    graph = new_graph(SCHEMA, [node("Note", slug="a", body="x")], env=env)
    graph.json("embed")
    graph.rows(NEAREST, params={"text": "y"})
    bodies = [request["body"] for request in provider.requests]
    assert [(b["content"]["parts"][0]["text"], b.get("taskType")) for b in bodies] == expected
    assert (
        provider.requests[0]["path"] == f"/v1/{model or 'models/gemini-embedding-2'}:embedContent"
    )


def test_a_provider_is_given_the_time_that_it_asks_for(new_graph, provider):
    def retry_info(delay):
        detail = {"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": delay}
        return {"error": {"code": 429, "message": "Slow down", "details": [detail]}}

    graph = new_graph(SCHEMA, [node("Note", slug="a", body="x")], env=provider.env)
    for refusal, wait in [
        ((429, {}, {"Retry-After": "90"}), "wait 90s"),
        ((429, {}, {"retry-after-ms": "70500", "Retry-After": "1"}), "wait 71s"),
        ((503, {}, {"Retry-After": formatdate(time.time() + 3950, usegmt=True)}), "wait 39"),
        ((429, retry_info("80.5s")), "'Slow down'; it asks to wait 81s"),
    ]:
        provider.refusals = [refusal]
        assert wait in graph.query(NEAREST, params={"text": "x"}, status=75)["error"]

    # A query keeps to its deadline, but `embed` waits beyond it.
    provider.refusals = [(429, retry_info("1.1s"))]
    started = time.monotonic()
    assert graph.json("embed", env={"OMNIGRAPH_EMBED_DEADLINE_MS": "1000"})["embedded_records"] == 1
    assert time.monotonic() - started >= 1.1


def test_no_provider_is_called_unless_one_is_configured(notes, provider):
    notes.env = {"OPENAI_API_KEY": KEY}
    error = notes.query(NEAREST, params={"text": "x"}, status=1)["error"]
    assert "no embedding provider is configured" in error


def test_a_query_must_use_the_model_of_the_stored_vectors(new_graph, provider):
    schema = SCHEMA.replace('"body")', '"body", model="small")')
    graph = new_graph(schema, [node("Note", slug="a", v=[1, 0, 0])], env=provider.env)
    assert "'small'" in graph.query(NEAREST, params={"text": "x"}, status=1)["error"]
    assert provider.requests == []
    graph.env["OMNIGRAPH_EMBED_MODEL"] = "small"
    assert graph.rows(NEAREST, params={"text": "x"}) == [{"n.slug": "a"}]


def test_a_load_file_is_filled_selected_and_cleaned(tmp_path, provider):
    lines = [
        node("Note", slug="a", body="zzz"),
        node("Note", slug="b", body="xxx", v=[0, 0, 1]),
        {"edge": "Cites", "from": "a", "to": "b"},
    ]
    (tmp_path / "raw.jsonl").write_text("\r\n".join(map(json.dumps, lines)), encoding="utf-8-sig")
    (tmp_path / "seed.yaml").write_text(
        "sources: {raw_seed: raw.jsonl}\n"
        "embeddings: {dimension: 3, types: {Note: {target: v, fields: [body]}}}\n"
    )
    output = tmp_path / "build/seed.embedded.jsonl"

    def vectors(*arguments):
        run_json("embed", "--seed", tmp_path / "seed.yaml", *arguments, env=provider.env)
        written = [json.loads(line) for line in output.read_text().splitlines()]
        assert written[2] == lines[2]
        return [
            line["data"].get("v") and [round(x, 2) for x in line["data"]["v"]]
            for line in written[:2]
        ]

    assert vectors() == [[0, 0.55, 0.83], [0, 0, 1]]
    assert provider.requests[0]["body"]["input"] == ["type: Note\nbody: zzz"]
    assert vectors("--select", "Note:slug=b") == [None, [0.83, 0.55, 0]]
    assert vectors("--clean") == [None, None]

    provider.rule = lambda body: (400, {"error": "no"}) if "zzz" in str(body) else None
    done = run(
        "embed", "--seed", tmp_path / "seed.yaml", "--reembed-all", env=provider.env, status=1
    )
    assert "raw.jsonl:1: the embedding provider answered 400" in done.stdout
    written = [json.loads(line) for line in output.read_text().splitlines()]
    assert written[0] == lines[0] and written[1] != lines[1]

    (tmp_path / "raw.jsonl").write_text('{"type":"Note","data":{}}\n{oops\n')
    before = output.read_text()
    done = run("embed", "--seed", tmp_path / "seed.yaml", env=provider.env, status=1)
    assert "raw.jsonl:2" in done.stderr and output.read_text() == before


def test_a_transaction_embeds_a_text_once_and_holds_up_no_write_meanwhile(new_graph, serve):
    def embed_while_another_writes(texts, dimensions):
        server.post("mutate", {"query": 'query q() { insert Note { slug: "other" } }'})
        return letter_counts(texts, dimensions)

    with closing(EmbeddingServer(embed_while_another_writes)) as provider:
        graph = new_graph(SCHEMA, [node("Note", slug="z", v=[0, 0, 1])], env=provider.env)
        server = serve(graph)
        read = {"query": NEAREST, "params": {"text": "z"}}
        write = {"query": 'query q() { insert Note { slug: "own" } }'}
        done = server.post("transaction", {"steps": [read, write, read]})
        assert (done["steps"][2]["rows"], len(provider.requests)) == ([{"n.slug": "z"}], 1)
        assert len(graph.export()) == 3
