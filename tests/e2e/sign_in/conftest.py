import json
import os
from contextlib import closing

import pytest

from support.issuer import Issuer
from support.programs import clock
from support.sign_in import POLICY
from support.tasks import SCHEMA, task


@pytest.fixture
def graph(new_graph):
    return new_graph(SCHEMA, [task("a")])


@pytest.fixture
def issuer():
    with closing(Issuer()) as running:
        yield running


@pytest.fixture
def trust(tmp_path, issuer):
    """trust(**settings) writes the file of --oidc-identity-trust, and gives its path."""

    def write(**settings):
        if "issuers" not in settings:
            usual = {"issuer": issuer.url, "audience": "graph", "groups_claim": "groups"}
            settings = usual | settings
        (tmp_path / "next").write_text(json.dumps({"version": 1, **settings}))
        return (tmp_path / "next").replace(tmp_path / "trust.yaml")

    return write


@pytest.fixture
def start(graph, serve, trust):
    """start(*flags, tokens=None, env=None, **settings) gives a server that trusts the issuer."""

    def started(*flags, tokens=None, env=None, **settings):
        flags = (*flags, "--oidc-identity-trust", trust(**settings), "--policy", graph.file(POLICY))
        return serve(graph, *flags, tokens=tokens, env=env)

    return started


@pytest.fixture
def start_with_clock(start, issuer, tmp_path):
    """Gives a server, and a function that lets all tokens so far expire for it, a minute ago."""
    offset = tmp_path / "offset"
    offset.touch()

    def expire():
        seconds, issuer.lifetime = issuer.lifetime + 60, issuer.lifetime * 2
        os.truncate(offset, seconds)

    return lambda: (start(env={**clock(), "CLOCK_OFFSET_FILE": str(offset)}), expire)
