"""The Python package inside a process: signals, forks, threads, and the interpreter's exit."""

import contextlib
import fcntl
import os
import signal
import subprocess
from pathlib import Path

import pytest

from support.package import only_embedded
from support.server import wait_until

SCHEMA = "node N { k: I64 @key  count: I64  owner: String? }"
ADD = "query q($k: I64) { update N set { count: count + 1 } where k = $k }"
ENDLESS = """query q() { match { $a: N, $b: N, $c: N, $d: N, $a.k + $b.k + $c.k + $d.k < 0 }
    return { count($a) } }"""
WAIT = "query q() { update N set { owner: actor() } where k = -1 }"
ALL = "query q() { match { $a: N, $b: N } return { $a.k, $b.k } }"
STAMPED = "query q() { match { $a: N, $b: N, $b.k < 10 } return { now() as now } }"


@pytest.fixture
def graph(opener):
    graph = opener(SCHEMA)
    graph.load([{"k": key, "count": 0} for key in range(700)], type="N")
    return graph


def count_of(graph, key):
    query = "query q($k: I64) { match { $n: N { k: $k } } return { $n.count as count } }"
    return graph.query(query, {"k": key})[0]["count"]


@pytest.mark.parametrize(
    "call",
    [
        f"graph.query({ENDLESS!r}, timeout=900)",
        f"graph.query({ENDLESS!r})",
        f"graph.mutate({WAIT!r}, wait=900)",
        "next(graph.changes(follow=True))",
    ],
    ids=["query", "plain query", "wait", "feed"],
)
def test_ctrl_c_stops_a_call_while_other_threads_run(graph, opener, call):
    printed = opener.printed_by(f"""
        import os, signal, threading, time
        signal.signal(signal.SIGINT, signal.default_int_handler)

        def interrupt():
            time.sleep(0.2)
            os.kill(os.getpid(), signal.SIGINT)

        try:
            threading.Thread(target=interrupt).start()
            {call}
        except KeyboardInterrupt:
            print("stopped", graph.mutate({ADD!r}, {{"k": 1}}).affected_nodes)
    """)
    assert printed == "stopped 1\n"
    if opener.is_remote:
        wait_until(lambda: opener.server.metric("omnigraph_waiting_mutations") == 0)


@only_embedded
@pytest.mark.parametrize("is_first", [True, False])
def test_ctrl_c_ends_a_wait_for_another_processs_lock(graph, opener, is_first):
    """The other thread's write waits in the same process, and goes on. Polars has its own handler
    in front of Python's."""
    with contextlib.ExitStack() as locks:
        for mark in opener.store.rglob("mark"):
            fcntl.flock(locks.enter_context(mark.open()), fcntl.LOCK_EX)
        code = f"""
            import os, signal, threading, time
            signal.signal(signal.SIGINT, signal.default_int_handler)
            import polars
            other = threading.Timer(
                {0.1 * is_first}, graph.mutate, [{ADD!r}, {{"k": 2}}], {{"timeout": 900}}
            )
            other.start()
            time.sleep({0.1 * (not is_first)})
            try:
                threading.Timer(0.3, os.kill, [os.getpid(), signal.SIGINT]).start()
                graph.mutate({ADD!r}, {{"k": 1}}, timeout=900)
            except KeyboardInterrupt:
                print("stopped", flush=True)
            other.join()
        """
        with opener.script(code) as process, locks.pop_all():
            assert process.stdout.readline() == "stopped\n"
    assert (process.returncode, count_of(graph, 1), count_of(graph, 2)) == (0, 0, 1)


@only_embedded
def test_a_handler_that_does_not_raise_lets_the_call_go_on(graph, opener):
    printed = opener.printed_by(f"""
        import os, signal, threading
        signals = []

        def handle(*_):
            signals.append(1)
            if len(signals) == 3:
                raise TimeoutError
            threading.Timer(0.05, os.kill, [os.getpid(), signal.SIGINT]).start()

        signal.signal(signal.SIGINT, handle)
        try:
            handle()
            graph.query({ENDLESS!r})
        except TimeoutError:
            print(len(signals))
    """)
    assert printed == "3\n"


@only_embedded
@pytest.mark.parametrize(
    "change",
    [
        "pass",
        "signal.signal(signal.SIGINT, signal.default_int_handler)",
        "faulthandler.register(signal.SIGINT, open(os.devnull, 'w'), chain=True)",
    ],
    ids=["kept", "replaced", "chained"],
)
def test_ctrl_c_works_whatever_became_of_its_handler_between_calls(graph, opener, change):
    printed = opener.printed_by(f"""
        import faulthandler, os, signal, threading, time
        signal.signal(signal.SIGINT, signal.default_int_handler)
        graph.mutate({ADD!r}, {{"k": 1}})
        {change}
        for call in (lambda: graph.query({ENDLESS!r}, timeout=900), lambda: time.sleep(900)):
            try:
                threading.Timer(0.1, os.kill, [os.getpid(), signal.SIGINT]).start()
                call()
            except KeyboardInterrupt:
                print("stopped")
    """)
    assert printed == "stopped\nstopped\n"


def test_children_of_a_busy_process_use_its_graph(graph, opener):
    printed = opener.printed_by(f"""
        import multiprocessing, operator, threading
        unread = graph.query({STAMPED!r})
        began = next(iter(unread))["now"]
        is_done = threading.Event()
        writes = 0

        def keep_writing():
            global writes
            while not is_done.is_set():
                writes += graph.mutate({ADD!r}, {{"k": 0}}, on_conflict="retry").affected_nodes

        def in_child(_):
            graph.mutate({ADD!r}, {{"k": 0}}, on_conflict="retry", timeout=200)
            return sum(row["now"] == began for row in unread)

        writer = threading.Thread(target=keep_writing)
        writer.start()
        with multiprocessing.get_context("fork").Pool(2, maxtasksperchild=1) as pool:
            print(set(pool.map(in_child, range(8), chunksize=1)))
        with multiprocessing.get_context("spawn").Pool(1) as pool:
            print(pool.apply(operator.methodcaller("mutate", {ADD!r}, {{"k": 1}}), [graph]))
        is_done.set()
        writer.join()
        print(len(unread.rows), writes)
    """).splitlines()
    assert printed[:2] == ["{7000}", "<Result: 1 nodes and 0 edges written>"]
    assert printed[2] == f"7000 {count_of(graph, 0) - 8}"


@only_embedded
def test_a_child_keeps_none_of_its_parents_locks(graph, opener):
    with opener.script(
        f"""
        import os, sys
        graph.mutate({ADD!r}, {{"k": 0}})
        if os.fork() == 0:
            print(os.getpid(), flush=True)
        sys.stdin.read()
        """,
        stdin=subprocess.PIPE,
    ) as parent:

        def files_of(process):
            links = map(os.readlink, Path(f"/proc/{process}/fd").iterdir())
            return [link for link in links if link.startswith(str(opener.store))]

        assert files_of(int(parent.stdout.readline())) == []
    assert parent.returncode == 0


def test_the_interpreter_exits_cleanly_in_the_middle_of_things(graph, opener):
    with opener.script(
        f"""
        import contextlib, threading

        def again_and_again(call):
            started.release()
            while True:
                with contextlib.suppress(omnigraphdb.Error):
                    call()

        started = threading.Semaphore(0)
        calls = [
            lambda: graph.query({ENDLESS!r}),
            lambda: graph.mutate({WAIT!r}, wait=900),
            lambda: graph.mutate({ADD!r}, {{"k": 0}}),
        ]
        half_read = iter(graph.query({ALL!r}))
        next(half_read)
        for call in calls:
            threading.Thread(target=again_and_again, args=[call], daemon=True).start()
            started.acquire()
        graph.stream().write({{"type": "N", "data": {{"k": 5, "count": 55}}}})
        """,
        stderr=subprocess.STDOUT,
    ) as process:
        printed = process.stdout.read()
    assert (process.returncode, printed) == (0, "")
    assert count_of(graph, 5) == 55


@only_embedded
def test_no_thread_outlives_a_closed_graph(graph, opener):
    code = f"""
        import os
        graph.mutate({ADD!r}, {{"k": 3}})
        graph.close()
        del graph
        print("closed", flush=True)
        os.read(os.pipe()[0], 1)
    """
    with opener.script(code) as process:
        try:
            assert process.stdout.readline() == "closed\n"
            wait_until(lambda: len(os.listdir(f"/proc/{process.pid}/task")) == 1)
        finally:
            process.kill()


@only_embedded
def test_an_acknowledged_write_survives_a_kill(graph, opener):
    code = f"""
        import os
        graph.mutate({ADD!r}, {{"k": 3}})
        os.kill(os.getpid(), 9)
    """
    with opener.script(code) as process:
        assert process.wait() == -signal.SIGKILL
    assert count_of(graph, 3) == 1
