import os
import re
import shutil
import sys
import uuid
from contextlib import ExitStack, closing

import pytest

from support import Graph
from support.minio import BUCKET, Minio
from support.programs import PACKAGES
from support.proxy import FaultProxy
from support.server import Server

sys.path.insert(0, str(PACKAGES))

# The only settings of the product that pass from the person who runs the tests to the programs.
KEPT = {
    "OMNIGRAPH_BIN_DIR",
    "OMNIGRAPH_TEST_SCALE",
    "OMNIGRAPH_FOLD",
    "OMNIGRAPH_WRITE",
    "OMNIGRAPH_SHARED",
}

# The sanitizers' build is many times slower. These cover what the C++ tests do not: the fronts, the
# readers of users' files, and queries from their text to their rows.
SANITIZED = re.compile(
    r"test_(access_control|cli|load_input|mcp|mutations|search|server|stream_server)\.py"
    r"|test_sign_in\.py.*_refused|test_logic\.py.*-random"
)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if SANITIZED.search(item.nodeid) and not item.get_closest_marker("stress"):
            item.add_marker("sanitized")


@pytest.fixture(scope="session", autouse=True)
def clean_environment(tmp_path_factory):
    """Keeps the programs away from the user's configuration, credentials, proxies and caches."""
    with pytest.MonkeyPatch.context() as patch:
        for name in set(os.environ) - KEPT:
            if name.startswith(("AWS_", "OMNIGRAPH_", "XDG_")) or name.lower().endswith("_proxy"):
                patch.delenv(name)
        patch.setenv("HOME", str(tmp_path_factory.mktemp("home")))
        patch.setenv("PYTHONPATH", str(PACKAGES))
        patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        # A sanitizer's report must not pass for an ordinary refusal, which exits 1.
        for name in ("ASAN_OPTIONS", "UBSAN_OPTIONS", "TSAN_OPTIONS"):
            patch.setenv(name, "exitcode=99:halt_on_error=1:" + os.environ.get(name, ""))
        yield


@pytest.fixture
def new_graph(tmp_path):
    """new_graph(schema, rows=(), store=None, env=None) makes a graph, by default on local disk."""
    made = []

    def make(schema, rows=(), store=None, env=None):
        scratch = tmp_path / f"graph-{len(made)}"
        scratch.mkdir()
        graph = Graph(store or scratch / "graph.omni", scratch, env)
        made.append(graph)
        graph.init(schema)
        if rows:
            graph.load(rows)
        return graph

    return make


@pytest.fixture(scope="session")
def minio(tmp_path_factory):
    if shutil.which("minio") is None:
        reason = "MinIO is not installed; `./dev setup` installs it where micromamba is at hand"
        if os.environ.get("CI", "").lower() in ("true", "1"):
            pytest.fail(reason)
        pytest.skip(reason)
    with closing(Minio(tmp_path_factory.mktemp("minio"))) as server:
        yield server


@pytest.fixture
def proxy(minio):
    """A FaultProxy in front of MinIO that starts with no delay and no faults."""
    with closing(FaultProxy(minio.port)) as running:
        yield running


@pytest.fixture
def new_s3_graph(new_graph, proxy):
    """new_s3_graph(schema, rows=()) makes a graph on MinIO that is reached through `proxy`."""
    return lambda schema, rows=(): new_graph(
        schema, rows, store=f"s3://{BUCKET}/{uuid.uuid4().hex}", env=proxy.env
    )


@pytest.fixture
def serve(tmp_path):
    """serve(graph, *flags, tokens=None, env=None) starts a Server. With None for the graph, the
    flags say what to serve."""
    with ExitStack() as servers:

        def start(graph, *flags, env=None, **options):
            source = ["--store", graph.store] if graph else []
            env = {**(graph.env if graph else {}), **(env or {})}
            log = tmp_path / f"server-{uuid.uuid4().hex}.log"
            return servers.enter_context(
                closing(Server([*source, *flags], log, env=env, **options))
            )

        yield start


@pytest.fixture(params=["embedded", "remote"])
def opener(request, tmp_path, serve):
    """opener(schema, queries=None) makes a graph and opens it with the Python package, in each way.
    To ask for one way, parametrize this indirectly."""
    from support.package import Opener

    with closing(Opener(request.param == "remote", tmp_path, serve)) as made:
        yield made
