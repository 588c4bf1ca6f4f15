"""The shell, in a real terminal and as a script, on a store and through a server."""

import fcntl
import json
import re
import signal
import stat
import subprocess
import threading
import time
from contextlib import ExitStack, closing
from pathlib import Path

import pytest

from support import edge, node, run
from support.server import wait_until
from support.terminal import LEFT, UP, Terminal, wait_until_busy

SCHEMA = """
node Task { slug: String @key  title: String?  priority: I32 }
node Person { name: String @key  nickname: String? }
edge AssignedTo: Task -> Person { since: Date? }
"""
STORED = (
    "query by_slug($slug: String) { match { $t: Task { slug: $slug } } return { $t.priority } }"
)
ENDLESS_MATCH = """match { $a: Task, $b: Task, $c: Task, $d: Task, $e: Task,
  $a.priority + $b.priority + $c.priority + $d.priority + $e.priority < 0 }""".replace("\n", "")
ENDLESS_READ = ENDLESS_MATCH + " return { count($a) as n }"
ENDLESS_WRITE = 'insert Person { name: "half" } ' + ENDLESS_MATCH + " update $a set { priority: 1 }"
NAMES = "match { $p: Person } return { $p.name } order { $p.name }"
TOKEN = "a-token-for-ada"


@pytest.fixture
def graph(new_graph):
    tasks = [node("Task", slug=f"t{row}", priority=row) for row in range(200)]
    return new_graph(SCHEMA, [*tasks, node("Person", name="ada"), edge("AssignedTo", "t1", "ada")])


@pytest.fixture
def terminal(tmp_path):
    with ExitStack() as terminals:
        home = {"OMNIGRAPH_HOME": str(tmp_path / "home")}
        yield lambda graph, *flags: terminals.enter_context(
            closing(Terminal(graph, *flags, env=home))
        )


@pytest.fixture(params=["store", "server"])
def server(request, graph, serve):
    if request.param == "store":
        return None
    return serve(graph, "--queries", graph.file(STORED, ".gq"), "--timeout", "1h")


@pytest.fixture
def shell(graph, server, terminal):
    if server:
        return terminal(server.through(graph))
    return terminal(graph, "--queries", graph.file(STORED, ".gq"))


def names(graph, *flags):
    return [row["p.name"] for row in graph.rows(f"query q() {{ {NAMES} }}", *flags)]


def script(graph, text, *flags, **options):
    return graph.run("shell", *flags, stdin=text, **options)


def test_a_session_reads_and_writes_on_its_current_branch(graph, shell):
    assert "\\help" in shell.greeting and shell.prompt == "main> "
    assert shell.enter("match { $t: Task {") == "" and shell.prompt == "{> "
    assert shell.enter('slug: "t7" } } // a comment;') == "" and shell.prompt == "-> "
    assert re.search(r"t\.priority\n-+\n +7\n", shell.enter("return { $t.priority };"))

    shell.enter('branch create "review/a";')
    assert "not found" in shell.enter("\\use nowhere") and shell.prompt == "main> "
    shell.enter("\\use review/a")
    assert shell.prompt == "review/a> "
    shell.enter("\\set who Zoë 日本")
    assert "changed review/a" in shell.enter("insert Person { name: $who };")
    assert (names(graph), names(graph, "--branch", "review/a")) == (["ada"], ["Zoë 日本", "ada"])

    shell.enter("\\set slug t9")
    shell.enter("\\timing on")
    assert re.fullmatch(
        r"t.priority\n9\ntime: [\d.]+ ms\n", shell.enter("\\query by_slug --format csv")
    )
    assert re.search(r"nickname +\| String\?", shell.enter("\\d person"))

    graph.run("branch", "delete", "review/a")
    assert "'review/a' has been deleted" in shell.enter('insert Person { name: "lost" };')
    assert names(graph) == ["ada"]
    shell.leave()


def test_tab_completes_from_the_schema_as_it_is_now(graph, shell):
    graph.run("branch", "create", "review/a")
    shell.enter("\\set limit_of_rows 3")
    for typed, completed in [
        ("mat", "match "),
        ("match { $t: ta", "match { $t: Task"),
        ("match { $t: Task { pr", "match { $t: Task { priority: "),
        ("match { $t: Task, $t ass", "match { $t: Task, $t assignedTo "),
        ("match { $t assignedTo $p } return { $p.ni", "$p.nickname"),
        ("match { $p: Person, $p assignedTo $t } return { $t.ti", "$t.title"),
        ("match { $t $e:assignedTo $p } return { $e.s", "$e.since"),
        ("match { $t: Task } return { date_t", "{ date_trunc("),
        ("match { $t: Task } return { $t } limit $l", "$limit_of_rows"),
        ("update Task set { title: 'é' } where sl", "where slug"),
        ("branch merge rev", 'branch merge "review/a"'),
        ("\\use r", "\\use review/a"),
        ("\\commit li", "\\commit list "),
        ("\\commit list --branch r", "--branch review/a"),
        ("\\query by", "\\query by_slug"),
    ]:
        shell.press(typed + "\t", until=re.escape(completed))
        shell.interrupt()

    shell.enter("match { $p: Person }")
    shell.press("return { $p.n\t", until=r"\nname +nickname\n +-> return \{ \$p\.n")
    wider = SCHEMA.replace("nickname: String?", "nickname: String?  nation: String?")
    graph.run("schema", "apply", "--schema", graph.file(wider, ".pg"))
    shell.press("at\t", until=r"\$p\.nation")
    assert "p.nation" in shell.enter(" };")


def test_ctrl_c_stops_only_the_query(graph, server, shell):
    head = graph.head()
    for endless, outcome in [(ENDLESS_READ, "\n"), (ENDLESS_WRITE, "; nothing was committed\n")]:
        shell.start(endless + '; insert Person { name: "next" };')
        wait_until_busy(server.process.pid if server else shell.child.pid)
        assert f"stopped by Ctrl-C{outcome}" in shell.interrupt()
    assert graph.head() == head

    shell.enter('insert Person { name: "unsent" }')
    shell.interrupt()
    assert shell.prompt == "main> "
    shell.enter('insert Person { name: "bo" };')
    assert names(graph) == ["ada", "bo"]


def test_ctrl_c_ends_a_wait_for_another_processs_lock(graph, terminal):
    shell = terminal(graph)
    head = graph.head()
    rows = graph.file(json.dumps(node("Person", name="loaded")), ".jsonl")
    with ExitStack() as locks:
        for mark in Path(graph.store).rglob("mark"):
            fcntl.flock(locks.enter_context(mark.open()), fcntl.LOCK_EX)
        for write in (
            """\\mutate -e 'query q() { insert Person { name: "typed" } }'""",
            f"\\load --mode append --data {rows}",
        ):
            shell.start(write + " --timeout 1h")
            time.sleep(0.2)  # A write that has not yet reached its wait must stop all the same.
            assert "stopped by Ctrl-C; nothing was committed" in shell.interrupt()
    assert graph.head() == head
    shell.enter('insert Person { name: "bo" };')
    assert names(graph) == ["ada", "bo"]


@pytest.mark.parametrize("waits_for_answer", [True, False])
def test_ctrl_c_during_a_commit_tells_the_truth(
    new_s3_graph, proxy, serve, terminal, waits_for_answer
):
    graph = new_s3_graph(SCHEMA, [node("Task", slug="t", priority=0)])
    server = serve(graph)
    shell = terminal(server.through(graph))
    is_committing, may_commit = threading.Event(), threading.Event()

    def hold_the_commit(exchange):
        if exchange.conditional:
            is_committing.set()
            may_commit.wait(120)

    proxy.choose_fault = hold_the_commit
    try:
        shell.start('update Task set { priority: priority + 1 } where slug = "t";')
        assert is_committing.wait(120)
        shell.child.sendintr()
        wait_until(lambda: has_half_closed(server))
        printed = None if waits_for_answer else shell.interrupt()
    finally:
        may_commit.set()
    if waits_for_answer:
        assert re.search("1 nodes.*too late", shell.output(), re.S)
    else:
        retry = re.search(r"may or may not.*(--idempotency-key \w+)", printed)[1]
        assert "1 nodes" in shell.enter("\\again " + retry)
    assert graph.rows("query q() { match { $t: Task } return { $t.priority as n } }") == [{"n": 1}]


def has_half_closed(server):
    """Whether one of the server's connections is in TCP's state CLOSE_WAIT."""
    with open("/proc/net/tcp") as table:
        sockets = [line.split() for line in table]
    return any(each[1].endswith(f":{server.port:04X}") and each[3] == "08" for each in sockets)


def test_pasted_blocks_keep_their_tabs_and_stop_at_a_failure(graph, terminal):
    shell = terminal(graph)
    block = 'query add() {\n\tinsert\tPerson {\tname: "%s\tü\n✓" }\n}'
    assert "1 nodes" in shell.paste(block % "marked")
    # An older terminal sends the text alone.
    shell.child.send((block % "plain").replace("\n", "\r") + "\r")
    shell.child.expect("1 nodes")
    shell.output()
    printed = shell.paste('\\use nowhere\ninsert Person { name: "astray" };')
    assert "the rest of the input was not run" in printed
    assert names(graph) == ["ada", "marked\tü\n✓", "plain\tü\n✓"]


def test_stored_text_cannot_steer_the_terminal(graph, terminal):
    graph.load([node("Person", name="\x1b]0;x\x07\x9b31m\u202e\x7f\r!")])
    shell = terminal(graph)
    formats = [f"\\again --format {name}" for name in ("kv", "csv", "json", "jsonl")]
    failing = "match { $p: Person } return { cast($p.name, I64) as n };"
    for entry in [NAMES + ";", *formats, "\\export --type Person", failing, "\\again --json"]:
        printed = shell.enter(entry)
        assert re.search("31m|ada", printed), printed
        assert not re.search("[\x1b\x07\x9b\u202e\x7f\r]", printed), printed


def test_the_history_is_private_shared_and_holds_no_token(graph, serve, terminal, tmp_path):
    remote = serve(graph, tokens={"ada": TOKEN}).through(graph, "ada")
    first, second = terminal(remote), terminal(remote)
    first.enter("\\d Task")
    second.enter('match { $t: Task { slug: "t3" } }')
    second.enter('return { $t.priority, "é\\\\" as s };')
    for secret in (
        f"\\set key {TOKEN}",
        "\\login prod --token other-secret",
        "other-secret;",
        "\\set jwt eyJa.eyJb.secret",
    ):
        first.enter(secret)
    path = tmp_path / "home/shell_history"
    assert stat.S_IMODE(path.stat().st_mode) == 0o600
    assert "Task" in path.read_text() and not re.search("secret|token", path.read_text())

    later = terminal(remote)
    assert re.search(r"3 \| é\\\n", later.enter(UP))
    assert "priority" in later.enter(UP + UP + LEFT)
    later.child.send("\x12slug")
    assert "t.priority" in later.enter("")


def test_a_later_login_takes_effect(graph, serve, terminal, tmp_path):
    server = serve(graph, tokens={"ada": TOKEN, "bo": "a-token-for-bo"})
    home = {"OMNIGRAPH_HOME": str(tmp_path / "home")}
    run("login", "prod", stdin=TOKEN, env=home)
    (tmp_path / "home/config.yaml").write_text(f"servers: {{ prod: {{ url: '{server.url}' }} }}")
    shell = terminal(server.through(graph))
    run("login", "prod", stdin="withdrawn", env=home)
    assert "token" in shell.enter(NAMES + ";")
    run("login", "prod", stdin="a-token-for-bo", env=home)
    assert '"bo"' in shell.enter("\\access --json")


def test_a_script_stops_at_its_first_failure_with_that_exit_code(graph, server):
    target = server.through(graph) if server else graph
    guarded = 'update Task set { priority: 0 } where slug = "t1" if priority = 5;'
    done = script(
        target,
        f'insert Person {{ name: "a;b" }};\n/* ; */\n{guarded}\ninsert Person {{ name: "c" }};',
        status=4,
    )
    assert "line 3: precondition failed" in done.stderr
    assert names(graph) == ["a;b", "ada"]
    assert script(target, NAMES, "--format", "csv").stdout == 'p.name\n"a;b"\nada\n'
    assert (
        json.loads(script(target, "match;", "--json", status=1).stdout)["reason"] == "invalid_query"
    )


@pytest.mark.parametrize(
    "text, status, message",
    [
        ('insert Person { name: "x" }\n\\use main\n', 64, "before the ';'"),
        (
            'query q() { insert Person { name: "x" }; delete Person where name = "ada"; }',
            1,
            "parse",
        ),
        ('insert Person { name: "x }', 1, "never closed"),
        ("/* insert", 1, "never closed"),
        ("\\comit list", 64, "did you mean 'commit'"),
        ("\\load --mode append --data -", 64, "standard input"),
        ("\\snapshot --store elsewhere", 64, "when the shell starts"),
        ("\\shell", 64, "outside the shell"),
        ("\\set tags [1,", 1, "JSON"),
        ("set no_such = 1;", 1, "unknown setting"),
        pytest.param("match { " + "x" * (4 << 20), 1, "query source bytes", id="too long"),
    ],
)
def test_bad_input_is_named_and_changes_nothing(graph, text, status, message):
    head = graph.head()
    assert message in script(graph, text, status=status).stderr
    assert graph.head() == head


def test_the_current_branch_is_the_default_wherever_main_was(graph):
    script(
        graph,
        """branch create draft; \\use draft
        insert Person { name: "bo" };
        branch create side; \\branch create other
        \\use side
        insert Person { name: "cy" };
        \\use draft
        branch merge side;
        \\use other
        \\branch merge side
        branch create fresh from main;
        """,
    )
    assert names(graph) == names(graph, "--branch", "fresh") == ["ada"]
    for branch in ("draft", "other"):
        assert names(graph, "--branch", branch) == ["ada", "bo", "cy"]


def test_parameters_and_settings_last_for_the_session(graph):
    text = """\\set slugs ["t1", "t2"]
        \\set text '20'
        match { $t: Task } where $t.slug in $slugs
        return { $t.priority * $n as n, $text || "!" as s } order { n };
        \\set day 2026-03-01
        query q($day: Date) { match { $p: Person } return { year($day) as year } }
        set traversal_work_limit = 7; show traversal_work_limit;
        reset all; show traversal_work_limit;"""
    lines = script(graph, text, "--format", "csv", "--params", '{"n": 10}').stdout.splitlines()
    assert lines[:5] == ["n,s", "10,20!", "20,20!", "year", "2026"]
    assert [line.split(",")[3] for line in lines[6::2]] == ["request", "default"]


def test_a_parameter_does_not_hide_a_variable_of_its_name(graph):
    text = "match { $t: Task { priority: $n }, $t assignedTo $p } return { $p }"
    result = json.loads(
        script(graph, text, "--json", "--params", '{"t": 0, "p": 0, "n": 1}').stdout
    )
    assert [row["p"]["name"] for row in result["rows"]] == ["ada"]


@pytest.mark.parametrize(
    "encoding, end", [("utf-8-sig", "\r\n"), ("utf-16", "\r\n"), ("utf-8", "\r")]
)
def test_a_script_may_be_saved_in_any_usual_way(graph, encoding, end):
    text = '\\set n Zoë\n// comment\ninsert Person { name: $n || "\n" };\n'.replace("\n", end)
    subprocess.run(graph.command("shell"), input=text.encode(encoding), check=True)
    assert names(graph) == ["Zoë\n", "ada"]


def test_a_script_runs_as_it_arrives_and_ends_at_ctrl_c(graph):
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen(graph.command("shell", "--format", "csv"), text=True, **pipes) as shell:
        try:
            print(NAMES + ";", file=shell.stdin, flush=True)
            assert shell.stdout.readline() == "p.name\n"
            print(ENDLESS_WRITE + ";", file=shell.stdin, flush=True)
            wait_until_busy(shell.pid)
            shell.send_signal(signal.SIGINT)
            assert "line 2: stopped by Ctrl-C; nothing was committed" in shell.stderr.read()
            assert shell.wait() == 130
        finally:
            shell.kill()


def test_a_timeout_stops_the_evaluation_of_a_write(graph, server):
    target = server.through(graph) if server else graph
    source = f"query q() {{ {ENDLESS_WRITE} }}"
    steps = json.dumps([{"query": source}])
    for command in (["mutate", "-e", source], ["transaction", "--steps", steps]):
        limit = target.json(*command, "--timeout", "100ms", status=1)["resource_limit"]
        assert (limit["resource"], limit["limit"]) == ("timeout_ms", 100)
    assert names(graph) == ["ada"]
