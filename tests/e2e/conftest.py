import os

import pytest

from support import Graph

# The only settings of the product that pass from the person who runs the tests to the programs.
KEPT = {"OMNIGRAPH_BIN_DIR", "OMNIGRAPH_TEST_SCALE", "OMNIGRAPH_FOLD"}


@pytest.fixture(scope="session", autouse=True)
def clean_environment(tmp_path_factory):
    """Keeps the programs away from the user's configuration, credentials, proxies and caches."""
    with pytest.MonkeyPatch.context() as patch:
        for name in set(os.environ) - KEPT:
            if name.startswith(("AWS_", "OMNIGRAPH_", "XDG_")) or name.lower().endswith("_proxy"):
                patch.delenv(name)
        patch.setenv("HOME", str(tmp_path_factory.mktemp("home")))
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
