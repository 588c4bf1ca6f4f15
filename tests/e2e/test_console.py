"""The web console in headless Chromium. OMNIGRAPH_SCREENSHOTS names a directory for pictures.

The page changes some time after an action. So each step waits for something that only the new state
shows, with a locator that cannot match twice on the way. A slow reply is one that the test holds.
"""

import csv
import itertools
import json
import os
import shutil
from pathlib import Path
from urllib.parse import urlencode

import pytest
from playwright.sync_api import expect, sync_playwright

from support import edge, node
from support.programs import ROOT, scale
from support.server import wait_until

EXAMPLE = ROOT / "examples/task-tracker"
SCHEMA = """
node Doc { name: String @key  body: String?  code: String? @unique }
node Tag { name: String @key }
edge Cites: Doc -> Doc { page: I32? }
edge Answers: Doc -> Doc
"""
MARKUP = '<img src=x onerror="window.hacked=1"><script>window.hacked=1</script>'
MERGE = "Merge into main"
SCREENSHOTS = os.environ.get("OMNIGRAPH_SCREENSHOTS")


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium")
    assert chromium, "Chromium is not installed; `./dev setup` installs it"
    expect.set_options(timeout=60_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def page(browser):
    """A tab in which any script error or breach of the content security policy fails the test."""
    tab = browser.new_page(viewport={"width": 1180, "height": 760})
    tab.set_default_timeout(60_000)
    problems = []
    tab.on("pageerror", lambda error: problems.append(error.message))
    tab.on("console", lambda line: "Security Policy" in line.text and problems.append(line.text))
    yield tab
    assert tab.evaluate("window.hacked") is None
    tab.close()
    assert problems == []


@pytest.fixture
def docs(new_graph):
    """Three documents, and a branch `work` that has changed nothing."""
    graph = new_graph(SCHEMA, [node("Doc", name=name, body="old") for name in "abc"])
    graph.json("branch", "create", "work")
    return graph


def write(graph, branch, *arguments, **bodies):
    rows = [node("Doc", name=name, body=body) for name, body in bodies.items()]
    graph.load(rows, "--branch", branch, *arguments)


def bodies(graph):
    return {line["data"]["name"]: line["data"]["body"] for line in graph.export()}


def migrate(graph, branch, schema):
    path = graph.file(schema, ".pg")
    graph.json("schema", "apply", "--schema", path, "--branch", branch, "--allow-data-loss")


def visit(page, server, name, **state):
    return page.goto(f"{server.url}/#{name}?{urlencode(state)}")


def button(place, name):
    return place.get_by_role("button", name=name, exact=True)


def press(place, role, name):
    place.get_by_role(role, name=name).first.press("Enter")


def sees(place, text):
    expect(place.get_by_text(text).first).to_be_visible()


def take(page, side, row=None):
    """Chooses a side for one conflict, or for all the rest."""
    card = page.get_by_role("article").filter(has_text=f"Doc {row}")
    place = card if row else page.get_by_role("region", name="Merge")
    place.get_by_role("radio", name=f"Take {side}").check()


def set_query(page, source):
    page.locator(".CodeMirror").evaluate("(box, text) => box.CodeMirror.setValue(text)", source)


def run_query(page, source):
    set_query(page, source)
    button(page, "Run").click()


def hold(page, pattern):
    """Holds the next request that matches. Returns a function that waits for its route."""
    held = []
    page.route(pattern, lambda route: route.fallback() if held else held.append(route))
    # Playwright calls handlers only while it is itself being called.
    return lambda: wait_until(lambda: page.evaluate("true") and held)[0]


def fits_a_phone(page):
    page.set_viewport_size({"width": 360, "height": 740})
    wait_until(lambda: page.evaluate("document.documentElement.scrollWidth") <= 360)


def screenshot(page, name):
    if SCREENSHOTS:
        page.screenshot(path=Path(SCREENSHOTS) / f"{name}.png")


def test_merge_waits_for_the_check_of_what_is_shown(docs, serve, page):
    write(docs, "work", a="of work")
    write(docs, "main", a="of main")
    visit(page, serve(docs), "review", branch="work")
    sees(page, "1 conflict is not settled")
    take(page, "work")
    sees(page, "Overwrites what main did to 1 Doc row")

    slow_check = hold(page, "**/branches/merge")
    take(page, "main")
    route = slow_check()
    expect(button(page, MERGE)).to_have_count(0)
    route.fallback()
    sees(page, "Discards what work did to 1 Doc row")

    # The answer to an earlier choice must not bring the button back for that choice.
    slow_check = hold(page, "**/branches/merge")
    take(page, "work")
    route = slow_check()
    take(page, "main")
    sees(page, "Discards what work did to 1 Doc row")
    route.fallback()

    slow_merge = hold(page, "**/branches/merge")
    button(page, MERGE).click()
    route = slow_merge()
    expect(page.get_by_role("radio", disabled=False)).to_have_count(0)
    route.fallback()
    sees(page, "Merged into main as")
    assert bodies(docs)["a"] == "of main"


def test_conflicts_are_settled_one_by_one_while_both_branches_move(docs, serve, page):
    docs.json("branch", "create", "another")
    write(docs, "work", a="of work", b="of work", c="of work")
    write(docs, "main", a="of main", b="of main")
    visit(page, serve(docs), "review")
    expect(page.get_by_role("row", name="work")).to_contain_text("3 changes")
    press(page, "link", "work")
    take(page, "work", "a")
    take(page, "main", "b")
    take(page, "work")
    page.reload()
    expect(button(page, MERGE)).to_be_visible()

    write(docs, "main", b="newer", c="unseen")
    button(page, MERGE).click()
    sees(page, "Nothing was merged")
    press(page, "button", "Review again")
    sees(page, "1 choice is withdrawn")
    sees(page, "2 conflicts are not settled")
    take(page, "main", "b")
    take(page, "main", "c")
    expect(button(page, MERGE)).to_be_visible()

    write(docs, "work", slipped="in")
    button(page, MERGE).click()
    sees(page, "Nothing was merged")
    press(page, "button", "Review again")
    sees(page, "work has new commits")
    expect(page.get_by_role("heading", name="4 changes")).to_be_visible()
    expect(button(page, MERGE)).to_be_visible()

    write(docs, "main", other="row")
    button(page, MERGE).click()
    sees(page, "Merged into main as")
    merged = {"a": "of work", "b": "newer", "c": "unseen", "slipped": "in", "other": "row"}
    assert bodies(docs) == merged


def test_a_large_review_gives_its_size_and_the_differing_part_of_a_text(docs, serve, page):
    text = "word " * 1000
    write(docs, "main", a=f"{text}first {text}")
    docs.json("branch", "create", "large")
    for branch, word in [("large", "second"), ("main", "third")]:
        many = {f"d{i}": word for i in range(scale(1200, 3000))}
        write(docs, branch, a=f"{text}{word} {text}", **many)
    visit(page, serve(docs), "review", branch="large")
    for total in ("changes", "conflicts"):
        expect(page.get_by_role("heading", name=f"{len(many) + 1:,} {total}")).to_be_visible()
    sees(page, f"25 of {len(many) + 1:,}")
    press(page, "button", "Show more conflicts")
    expect(page.locator("article")).to_have_count(50)
    take(page, "large")
    sees(page, f"Overwrites what main did to {len(many):,} Doc rows (divergent insert)")

    press(page, "button", "1 conflict of Doc: divergent update")
    expect(page.locator("article mark")).to_have_text(["first", "second", "third"])
    assert len(page.locator("article").inner_text()) < 1000
    page.locator("article .fold").first.click()
    expect(page.locator("article")).to_contain_text(text)
    press(page, "button", f"{len(many):,} inserts of Doc")
    sees(page, f"25 of {len(many):,}")
    fits_a_phone(page)


def test_what_no_side_settles_is_said(docs, serve, page):
    for branch, kind in [("work", "I32"), ("main", "Bool")]:
        migrate(docs, branch, SCHEMA.replace("body:", f"extra: {kind}?  body:"))
    docs.json("branch", "create", "codes")
    docs.load([node("Doc", name="a", code="x")], "--branch", "codes")
    docs.load([node("Doc", name="a", code="y"), node("Doc", name="b", code="x")])
    visit(page, serve(docs), "review", branch="work")
    clash = page.get_by_role("region", name="The schemas clash")
    expect(clash).to_contain_text("extra")
    expect(page.locator("main")).not_to_contain_text("0 conflicts")

    page.get_by_role("combobox", name="Branch").select_option("codes")
    take(page, "codes", "a")
    expect(page.get_by_role("region", name="Merge")).to_contain_text("@unique")
    expect(button(page, MERGE)).to_have_count(0)


def test_a_loss_of_data_needs_consent_and_properties_combine(docs, serve, page):
    schema = SCHEMA.replace("body:", "size: I32?  body:")
    migrate(docs, "main", schema)
    docs.json("branch", "create", "sizes")
    docs.load([node("Doc", name="a", body="old", size=1, code="x")], "--branch", "sizes")
    write(docs, "main", a="new")
    migrate(docs, "main", schema.replace("code: String? @unique", ""))
    visit(page, serve(docs), "review", branch="sizes")
    sees(page, "2 conflicts are not settled")
    page.get_by_label("Combine by property").click()
    sees(page, "In 1 Doc row, sizes wrote a property that main dropped")
    sees(page, "tick “Allow data loss”")
    page.get_by_label("Allow data loss").check()
    button(page, MERGE).click()
    sees(page, "Merged into main as")
    rows = docs.rows('query q() { match { $d: Doc { name: "a" } } return { $d.body, $d.size } }')
    assert rows == [{"d.body": "new", "d.size": 1}]


def test_a_commit_leads_to_the_history_of_its_own_rows(docs, serve, page):
    docs.load([node("Tag", name="x"), node("Tag", name="y")])
    write(docs, "work", "--as", "agent", "-m", "Reword", a="reworded")
    docs.json("branch", "merge", "work", "--as", "rita")
    write(docs, "work", "-m", "Only on work", b="draft")
    migrate(docs, "main", SCHEMA.replace("node Tag { name: String @key }", ""))
    dropping = docs.head()
    migrate(docs, "main", 'node Paper @rename_from("Doc") { name: String @key  body: String? }')
    server = serve(docs)

    visit(page, server, "commits", commit=dropping)
    expect(page.get_by_role("row", name="Tag dropped").get_by_role("cell").last).to_have_text("2")
    expect(page.locator(".steps")).to_contain_text("Tag")
    press(page, "button", "Merge work into main")
    press(page, "link", "Doc a")
    headings = ["merge of work into main by rita", "update on work by agent", "insert on main"]
    expect(page.locator("article h3")).to_have_text(headings)

    page.go_back()
    press(page, "button", "Add other branches")
    press(page, "button", "Only on work")
    press(page, "link", "Doc b")
    expect(page.locator("article h3")).to_have_text(["update on work", "insert on main"])
    fits_a_phone(page)


def test_long_lists_say_so_and_go_on_even_after_a_failure(docs, serve, page):
    server = serve(docs)
    for number in range(100):
        query = f'query q() {{ update Doc set {{ body: "v{number}" }} where name = "a" }}'
        server.post("mutate", {"query": query})
    for number in range(29):
        server.post("branches", {"name": f"b{number}"})

    visit(page, server, "commits")
    sees(page, "With 0 of 30 other branches")
    sees(page, "50 so far")
    failing = hold(page, "**/commits?*page_token=*")
    press(page, "button", "Show more commits")
    failing().abort()
    sees(page, "The server could not be reached")
    press(page, "button", "Try again")
    sees(page, "100 so far")
    press(page, "button", "Show more commits")
    expect(page.locator(".commits button")).to_have_count(102)

    visit(page, server, "row", type="node:Doc", id="a")
    page.get_by_text("Show more changes").click()
    expect(page.locator("article")).to_have_count(101)

    press(page, "link", "Review")
    sees(page, "25 of 30")
    press(page, "button", "Show more branches")
    expect(page.get_by_text("No changes")).to_have_count(30)


def test_a_token_is_asked_for_and_opens_only_what_it_may(docs, serve, page):
    write(docs, "work", a="of work")
    addresses = []
    page.on("request", lambda request: addresses.append(request.url))
    server = serve(docs, "--graph-id", "library", tokens={"ada": "secret-of-ada"})
    visit(page, server, "review", branch="work")
    sees(page, "This server needs a token")
    expect(page.get_by_role("alert")).to_have_count(0)
    page.get_by_label("Token").fill("secret-of-nobody")
    button(page, "Sign in").click()
    sees(page, "does not accept that token")
    page.get_by_label("Token").fill("secret-of-ada")
    button(page, "Sign in").dblclick()

    sees(page, "ada may not merge into main")
    expect(button(page, MERGE)).to_have_count(0)
    expect(page.get_by_role("combobox", name="Graph")).to_have_value("library")
    assert all(url.startswith(server.url) and "secret" not in url for url in [*addresses, page.url])
    button(page, "Sign out").click()
    sees(page, "This server needs a token")


def test_a_selector_shows_what_is_in_use_and_a_slow_page_never_replaces_a_later(docs, serve, page):
    server = serve(docs)
    slow_schema = hold(page, "**/snapshot?*")
    visit(page, server, "schema", branch="work")
    route = slow_schema()
    sees(page, "Loading…")
    docs.json("branch", "delete", "work")
    press(page, "link", "Commits")
    sees(page, "There is no branch “work”")
    route.fallback()
    chosen = page.locator("header select:visible option:checked")
    expect(chosen).to_have_text(["default", "work (not found)"])
    page.get_by_role("combobox", name="Branch").select_option("main")
    sees(page, "Choose a commit")

    visit(page, server, "schema", graph="gone")
    sees(page, "no graph named “gone”")
    expect(chosen).to_have_text(["gone (not found)"])


def test_stored_markup_stays_text_on_every_page(docs, serve, page):
    branch = "<b>x</b>"
    docs.json("branch", "create", branch)
    write(docs, branch, "-m", MARKUP, "--as", MARKUP, **{MARKUP: MARKUP})
    write(docs, "main", **{MARKUP: "other"})
    response = visit(page, serve(docs), "query", branch=branch)
    assert "default-src 'none'" in response.headers["content-security-policy"]
    run_query(page, f"query q() {{ match {{ $d: Doc {{ name: '{MARKUP}' }} }} return {{ $d }} }}")
    press(page, "button", MARKUP)
    press(page, "link", "History of this row")
    sees(page, f"on {branch} by {MARKUP}")
    press(page, "link", "Commits")
    press(page, "button", MARKUP)
    expect(page.get_by_role("link", name=f"Doc {MARKUP}")).to_be_visible()
    press(page, "link", "Review")
    take(page, branch, MARKUP)
    sees(page, f"The row is as {branch} has it")
    expect(page.locator("img, b")).to_have_count(0)


def label_boxes(page):
    script = "all => all.map((label) => label.getBoundingClientRect().toJSON())"
    return page.locator(".labels text").evaluate_all(script)


def overlap(one, other):
    """By more than the empty margin that some fonts have."""
    across = min(one["right"], other["right"]) - max(one["left"], other["left"])
    return across > 2 and min(one["bottom"], other["bottom"]) - max(one["top"], other["top"]) > 2


def test_a_dense_schema_has_legible_labels_at_any_zoom(new_graph, serve, page):
    kinds = [f"Kind{number}" for number in range(12)]
    pairs = [*itertools.combinations(kinds, 2)][::2] + [("Kind0", "Kind0"), ("Kind9", "Kind0")] * 2
    schema = "".join(f"node {kind} {{ name: String @key }}\n" for kind in kinds)
    schema += "".join(f"edge LongRelation{i}: {a} -> {b}\n" for i, (a, b) in enumerate(pairs))
    visit(page, serve(new_graph(schema)), "schema")
    expect(page.locator(".node-label")).to_have_count(len(kinds))
    expect(page.locator(".link")).to_have_count(len(pairs))
    for zoom in ("Zoom out", "Zoom in", "Zoom in"):
        button(page, zoom).click()
        boxes = label_boxes(page)
        assert boxes and all(box["height"] >= 10 for box in boxes)
        assert not any(overlap(*pair) for pair in itertools.combinations(boxes, 2))

    place = page.locator(".node").first.get_attribute("transform")
    press(page.get_by_role("region", name="Types"), "button", "LongRelation0")
    sees(page, "0 edges")
    assert page.locator(".node").first.get_attribute("transform") == place
    page.reload()
    expect(page.get_by_role("heading", name="LongRelation0")).to_be_visible()
    fits_a_phone(page)


def test_every_edge_is_drawn_and_can_be_chosen(docs, serve, page):
    links = [edge("Cites", "a", "b", page=7), edge("Cites", "a", "b", page=8)]
    docs.load([*links, edge("Answers", "b", "c")])
    visit(page, serve(docs), "query")
    for number, hop in enumerate(["(cites | answers)", "*"]):
        pattern = f"$a: Doc, $b: Doc, $a $e:{hop} $b"
        run_query(page, f"query q{number}() {{ match {{ {pattern} }} return {{ $e }} }}")
        expect(page.locator(".legend li")).to_have_text(["Doc 3", "Cites 2", "Answers 1"])
    lines = page.locator(".link .line[d]")
    expect(lines).to_have_count(3)
    assert len({line.get_attribute("d") for line in lines.all()}) == 3
    page.locator(".link-label", has_text="Cites").first.click()
    expect(page.locator("dt").last).to_have_text("page")

    run_query(page, 'query q() { match { $d: Doc { name: "a" } } return { $d } }')
    expect(page.locator(".node[transform]")).to_have_count(1)
    button(page, "Zoom out").click()
    place = button(page, "a").get_attribute("transform")
    button(page, "a").press("Enter")
    expect(page.locator(".link")).to_have_count(2)
    assert page.locator(".node").first.get_attribute("transform") == place
    pages = set()
    for link in page.locator(".link").all():
        link.press("Enter")
        pages.add(page.locator("dd").last.inner_text())
    assert pages == {"7", "8"}


def test_paths_are_drawn_and_json_keeps_its_values(new_graph, serve, page):
    rows = [node("Doc", name=name, body={"n": 2**64 + 1}) for name in "abcd"]
    rows += [edge("Cites", "a", "b"), edge("Cites", "c", "b"), edge("Cites", "a", "d")]
    graph = new_graph(SCHEMA.replace("body: String?", "body: Json?"), rows)
    pattern = '$a: Doc { name: "a" }, $b: Doc, $a $p:<cites>{1,} $b'
    query = f"query q() {{ match {{ {pattern} }} return {{ $p, $b.body }} order {{ $b.name }} }}"
    visit(page, serve(graph), "query", q=query, run="true")
    paths = page.locator(".paths button")
    expect(paths).to_have_text(["a → b", "a → b ← c", "a → d"])
    paths.nth(1).click()
    expect(page.locator(".link.chosen")).to_have_count(2)
    expect(page.locator(".node.faded")).to_have_count(1)
    button(page, "Table").click()
    expect(page.locator("tbody tr").nth(1).locator("summary")).to_have_count(2)
    sees(page, f'{{"n":{2**64 + 1}}}')


def test_a_query_outlasts_reload_back_and_a_change_of_branch(docs, serve, page):
    write(docs, "work", b="of work")
    visit(page, serve(docs), "query")
    source = """query count_all() { match { $d: Doc } return { count($d) as docs } }
        // query commented_out() {}
        query body($unused: [{ at: Date }]?, $name: String, $n: I64) {
          match { $d: Doc { name: $name } } return { $d.body, $n as n } }"""
    set_query(page, source)
    expect(page.locator("#query-choice option")).to_have_text(["count_all", "body"])
    page.get_by_label("Choose").select_option(label="body")
    page.get_by_label("$name").fill("b")
    page.get_by_label("$n", exact=True).fill("9007199254740993")
    button(page, "Run").click()
    cells = page.get_by_role("cell")
    expect(cells).to_have_text(["old", "9007199254740993"])

    page.get_by_role("combobox", name="Branch").select_option("work")
    expect(cells).to_have_text(["of work", "9007199254740993"])
    page.reload()
    expect(cells).to_have_text(["of work", "9007199254740993"])
    page.get_by_label("$name").fill("a")
    sees(page, "from before the last edit")
    page.get_by_label("$name").press("Enter")
    expect(cells).to_have_text(["old", "9007199254740993"])
    page.go_back()
    expect(cells).to_have_text(["of work", "9007199254740993"])
    press(page, "link", "Commits")
    sees(page, "Choose a commit")
    press(page, "link", "Query")
    expect(cells).to_have_text(["of work", "9007199254740993"])

    slow_query = hold(page, "**/query")
    button(page, "Run").click()
    route = slow_query()
    expect(cells).to_have_count(0)
    with page.expect_event("requestfailed", lambda request: request == route.request):
        button(page, "Cancel").click()
    sees(page, "The query was cancelled")


def test_the_editor_completes_and_marks_errors(docs, serve, page):
    visit(page, serve(docs), "query", q="")
    page.get_by_role("textbox", name="Query").focus()
    hints = page.locator(".CodeMirror-hint")
    for typed, offered in [
        ("query q() { match { $d: D", ["Doc"]),
        (", $d ci", ["cites"]),
        (" $e } return { $e.", ["name", "body", "code", "@id"]),
    ]:
        page.keyboard.type(typed)
        expect(hints).to_have_text(offered)
        page.keyboard.press("Enter")
    page.keyboard.type(" } }")
    page.keyboard.press("Control+Enter")
    sees(page, "0 rows from main")
    expect(page.locator(".cm-keyword")).to_have_text(["query", "match", "return"])

    set_query(page, 'query q() {\n match { $d: Doc { name: "😀" }, $t: Tga } return { $t } }')
    expect(page.locator(".mistake")).to_have_text(["Tga"])
    expect(page.locator(".diagnostic")).to_contain_text("Line 2")
    button(page, "Run").click()
    expect(page.get_by_role("alert")).to_contain_text("Tga")


def test_a_stored_query_runs_and_its_result_is_downloaded(docs, serve, page, tmp_path):
    word = "unbroken-" + "x" * 20
    write(docs, "main", a='=1+1, "quoted"\n', b=word, c=None)
    (tmp_path / "stored").mkdir()
    (tmp_path / "stored/docs.gq").write_text("""
        query whole() { match { $d: Doc } return { $d } }
        query texts($n: I64 = -1) {
          match { $d: Doc } return { $d.name, $d.body, $n as n, $d.code } order { $d.name } }
        query erase() { delete Doc where name = "a" }""")
    visit(page, serve(docs, "--queries", tmp_path / "stored"), "query", stored="whole", run="true")
    expect(page.locator(".node")).to_have_count(3)
    expect(page.locator("#query-choice option")).to_have_text(["explore", "texts", "whole"])
    page.get_by_label("Choose").select_option(label="texts")
    button(page, "Run").click()
    sees(page, word)

    def saved(name):
        with page.expect_download() as download:
            button(page, f"Download {name}").click()
        return Path(download.value.path()).read_text()

    command = ["query", "texts", "--query", tmp_path / "stored/docs.gq", "--format"]
    assert json.loads(saved("JSON")) == json.loads(docs.run(*command, "json").stdout)["rows"]
    texts = saved("CSV"), docs.run(*command, "csv").stdout
    ours, theirs = ([*csv.reader(text.splitlines(keepends=True))] for text in texts)
    assert ours == theirs
    fits_a_phone(page)
    assert page.get_by_text(word).evaluate("value => value.getClientRects().length") == 1


def test_a_large_graph_is_shown_in_bounded_pieces(new_graph, serve, page):
    count = scale(600, 1_000_000)
    rows = [node("Page", name=f"p{i}") for i in range(count)]
    rows += [edge("Links", "p0", f"p{i}") for i in range(1, count)]
    graph = new_graph("node Page { name: String @key } edge Links: Page -> Page", rows)
    visit(page, serve(graph), "query")
    run_query(page, 'query q() { match { $p: Page { name: "p0" } } return { $p } }')
    press(page, "button", "p0")
    expect(page.locator(".node")).to_have_count(26)
    press(page, "button", "Show more neighbours")
    expect(page.locator(".node")).to_have_count(51)

    run_query(page, "query q() { match { $p: Page } return { $p } limit 600 }")
    sees(page, "Not everything is drawn")
    expect(page.locator(".node")).to_have_count(500)
    page.locator("button", has_text="Table").click()
    sees(page, "100 of 600")


def test_the_example_is_reviewed_by_keyboard(new_graph, serve, page):
    tasks = new_graph((EXAMPLE / "schema.pg").read_text(), (EXAMPLE / "seed.jsonl").read_text())
    tasks.json("branch", "create", "agent/triage")
    for branch, changes in [
        ("agent/triage", ['title: "Set up continuous integration with a cache"', "priority: 5"]),
        ("main", ['title: "Set up continuous integration on every push"', "priority: 3"]),
    ]:
        for slug, change in zip(["set-up-ci", "write-style-guide"], changes, strict=True):
            query = f'query q() {{ update Task set {{ {change} }} where slug = "{slug}" }}'
            tasks.mutate(query, "--branch", branch)
    visit(page, serve(tasks), "review")
    press(page, "link", "agent/triage")
    cards = page.get_by_role("article")
    cards.first.get_by_role("radio", name="No choice").press("ArrowRight")
    cards.last.get_by_role("radio", name="Take main").press("Space")
    expect(button(page, MERGE)).to_be_visible()
    screenshot(page, "review")
    press(page, "button", MERGE)
    sees(page, "Merged into main as")
    merged = {line["data"].get("slug"): line["data"] for line in tasks.export()}
    assert merged["set-up-ci"]["title"].endswith("with a cache")
    assert merged["write-style-guide"]["priority"] == 3


def propose(graph, name, *arguments):
    source = f'query p() as commit {{ update Doc set {{ body: "new" }} where name = "{name}" }}'
    return graph.mutate(source, *arguments)["commit"]["graph_commit_id"]


def test_proposals_are_listed_beside_branches_and_published_or_dropped(docs, serve, page):
    wanted = propose(docs, "a", "--as", "crawler", "-m", MARKUP)
    unwanted, overtaken = propose(docs, "b"), propose(docs, "c")
    server = serve(docs)
    visit(page, server, "review")
    listed = page.get_by_role("row").filter(has_text=wanted)
    for text in ("proposal", "1 change", "crawler", MARKUP):
        expect(listed).to_contain_text(text)
    expect(page.get_by_role("link", name="work")).to_be_visible()

    press(page, "link", unwanted)
    button(page, "Drop…").click()
    button(page, "Drop for good").click()
    sees(page, "Dropped.")
    page.reload()
    sees(page, "it has been dropped")

    visit(page, server, "review", proposal=wanted)
    sees(page, "Publishing it makes 1 other proposal expire")
    sees(page, "Doc a")
    # The server publishes, and its reply is lost.
    lost = hold(page, "**/publish")
    button(page, "Publish on main").click()
    route = lost()
    expect(button(page, "Drop…")).to_have_count(0)
    route.fetch()
    route.abort()
    sees(page, "It may have been published")
    button(page, "Try again").click()
    sees(page, f"Published on main as {docs.head()}")
    assert bodies(docs) == {"a": "new", "b": "old", "c": "old"}
    press(page, "link", docs.head())
    sees(page, "It brought in these changes from a proposal")

    visit(page, server, "review", proposal=overtaken)
    sees(page, "it has expired")
    visit(page, server, "review", proposal=propose(docs, "c"))
    expect(button(page, "Publish on main")).to_be_visible()
    fits_a_phone(page)
    write(docs, "main", b="of main")
    button(page, "Publish on main").click()
    sees(page, "Nothing was published: main has moved")
    assert bodies(docs)["c"] == "old"
