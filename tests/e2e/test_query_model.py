"""Random schemas, loads, mutations and reads must give what a naive model of the language does.

A step is a new process, which reopens the graph; for odd seeds most go through one warm server
instead. A failure prints the steps, and `-k 'test_agrees_with_the_model[SEED]'` replays it.
"""

import math
from collections import Counter
from random import Random

import pytest

from query_model.graph import Model, Refused, TooCostly, hashable
from query_model.reads import Reads
from query_model.writes import Writes
from support import scale

FOLDS = ["always", "random", "never"]


def check_load(graph, model):
    """Merges rows that keep the graph valid."""
    lines = {}
    for table in model.rows:
        for _ in range(model.random.randint(0, 16 if table.source else 8) * model.size):
            before, chosen_id = model.copy_rows(), f"id{model.random.randrange(30 * model.size)}"
            row = model.put(table, model.random_cells(table), chosen_id)
            if model.is_valid_table(table):
                lines[table.name, row.id] = row.line()
            else:
                model.rows = before
    if lines:
        graph.load(model.random.sample(list(lines.values()), len(lines)))
    model.adopt(graph.export())


def within_budget(model, compute):
    """What it computes, a refusal, or None if that is too costly."""
    before, model.budget = model.copy_rows(), 30_000
    try:
        return compute()
    except (Refused, TooCostly) as stopped:
        model.rows = before
        return stopped if isinstance(stopped, Refused) else None
    finally:
        model.budget = math.inf


def check_mutation(graph, model):
    writes = Writes(model)
    mutation = writes.mutation()
    if (expected := within_budget(model, mutation.apply)) is None:
        return
    source = writes.wrap(mutation.text)
    print(source, writes.parameters)
    reply = graph.mutate(source, params=writes.parameters, status=(0, 1, 4))
    if isinstance(expected, Refused):
        assert str(expected) in (reply.get("reason"), reply.get("diagnostic", {}).get("code")), (
            reply
        )
    else:
        assert (reply.get("affected_nodes"), reply.get("affected_edges")) == expected, reply
        assert (reply["commit"] is None) == (expected == (0, 0))
    model.adopt(graph.export())


def check_read(graph, model):
    reads = Reads(model)
    read = reads.read()
    if (rows := within_budget(model, lambda: read.rows({}))) is None:
        return
    source = reads.wrap(read.text)
    print(source, reads.parameters)
    found = list(map(hashable, graph.rows(source, params=reads.parameters)))
    expected = list(map(hashable, rows))
    assert found == expected if read.is_ordered else Counter(found) == Counter(expected)


@pytest.mark.parametrize("seed", range(scale(15, 600)))
def test_agrees_with_the_model(new_graph, serve, seed):
    model = Model(Random(seed), size=16 if seed % 5 == 4 else 1)
    print(model.schema())
    graph = new_graph(model.schema(), env={"OMNIGRAPH_FOLD": FOLDS[seed % len(FOLDS)]})
    handles = [graph] + [serve(graph).through(graph)] * 3 if seed % 2 else [graph]
    check_load(graph, model)
    for step in range(60):
        (check,) = model.random.choices([check_load, check_mutation, check_read], [1, 5, 14])
        check(handles[step % len(handles)], model)
