"""Random streams, plain writes and folds against a model made of dictionaries."""

import copy
import random
from dataclasses import dataclass

import pytest

from support import scale
from support.streams import send, streamed, token_of, write_id

SCHEMA = """
node Item { name: String @key  size: I32  code: I32? @unique  @range(size, 0..9) }
edge Link: Item -> Item @card(0..2) { weight: I32? }
"""
NAMES = ["a", "b", "c", "d"]
LINKS = ["l1", "l2", "l3", "l4", "l5"]


@dataclass
class Key:
    """The streaming state of a key. A token is a number here, which `Model.tokens` spells."""

    token: int
    write: int
    own: bool = True  # no other kind of write has moved the token
    predecessor: tuple = (None, None)  # its token and, if that was a write's own, the write
    payload: tuple = ()


@dataclass
class Line:
    key: tuple  # (type, id)
    mode: str
    data: dict
    write: int
    after: tuple  # ("token", number or None) or ("write", number)

    def payload(self, actor):
        data = {k: v for k, v in self.data.items() if v is not None or self.mode == "patch"}
        return self.mode, sorted(data.items()), actor


class Model:
    def __init__(self):
        self.rows = {}
        self.keys = {}
        self.tokens = {None: None}
        self.numbers = iter(range(1, 10**9))

    def move(self, key):
        if key in self.keys:
            self.keys[key] = Key(next(self.numbers), self.keys[key].write, own=False)

    def erase(self, key):
        self.rows.pop(key, None)
        for other, row in list(self.rows.items()):
            if key[0] == "Item" and key[1] in (row.get("from"), row.get("to")):
                del self.rows[other]
                self.move(other)

    @staticmethod
    def fits(key, row):
        return key[0] == "Link" or row.get("size") in range(10)

    @staticmethod
    def consistent(rows):
        codes = [row["code"] for row in rows.values() if row.get("code") is not None]
        links = [row for key, row in rows.items() if key[0] == "Link"]
        sources = [link["from"] for link in links]
        return (
            len(codes) == len(set(codes))
            and all(("Item", link[end]) in rows for link in links for end in ("from", "to"))
            and all(sources.count(source) <= 2 for source in sources)
        )

    def apply(self, line, actor):
        """Returns the line's status."""
        state = self.keys.get(line.key)
        present = (state.token, state.write if state.own else None) if state else (None, None)
        form, named = line.after
        if (
            state
            and state.own
            and (state.write, state.predecessor[form == "write"]) == (line.write, named)
        ):
            same = state.payload == line.payload(actor)
            return "already_durable" if same else "stream_idempotency_conflict"
        if line.mode in ("replace", "create") and not self.fits(line.key, line.data):
            return "invalid"
        if present[form == "write"] != named or (line.mode == "create" and line.key in self.rows):
            return "stream_sequence_conflict"
        if line.mode == "delete":
            self.erase(line.key)
        else:
            row = {**(self.rows.get(line.key, {}) if line.mode == "patch" else {}), **line.data}
            if not self.fits(line.key, row) or not self.consistent({**self.rows, line.key: row}):
                return "invalid"
            self.rows[line.key] = row
        self.keys[line.key] = Key(
            next(self.numbers), line.write, True, present, line.payload(actor)
        )
        return "durable"

    def learn(self, key_state, spelling):
        """Each token has one spelling, which no other has."""
        token = key_state.token if key_state else None
        if token not in self.tokens:
            assert spelling not in self.tokens.values()
            self.tokens[token] = spelling
        assert self.tokens[token] == spelling

    def wire(self, line):
        kind, row_id = line.key
        if line.mode == "delete":
            row = {"type" if kind == "Item" else "edge": kind, "delete": row_id}
        elif kind == "Item":
            row = {"type": kind, "data": {"name": row_id, **line.data}}
        else:
            data = dict(line.data)
            row = {
                "edge": kind,
                "id": row_id,
                "from": data.pop("from"),
                "to": data.pop("to"),
                "data": data,
            }
        form, named = line.after
        after = named if form == "write" else self.tokens[named]
        return streamed(row, line.write, after, None if line.mode == "delete" else line.mode)


def random_data(chance, kind):
    if kind == "Link":
        data = {"from": chance.choice(NAMES[:2]), "to": chance.choice(NAMES)}
        return data | chance.choice([{}, {"weight": None}, {"weight": chance.randrange(3)}])
    size = chance.choice([{}] + [{"size": chance.randrange(11)}] * 6)
    return size | chance.choice([{}, {"code": None}, {"code": chance.randrange(3)}])


def random_line(chance, model, sent):
    if sent and chance.random() < 0.25:
        line = copy.copy(chance.choice(sent[-6:]))
        if line.mode != "delete" and chance.random() < 0.3:
            line.data = random_data(chance, line.key[0])
        return line
    key = chance.choice([("Item", chance.choice(NAMES)), ("Link", chance.choice(LINKS))])
    state = model.keys.get(key)
    afters = [("token", chance.choice(list(model.tokens)))]
    if state is None or state.token in model.tokens:
        afters += [("token", state and state.token)] * 5
    if state:
        afters += [("write", state.write)] * 4
    mode = chance.choice(["replace"] * 4 + ["patch"] * 3 + ["create", "delete"])
    data = {} if mode == "delete" else random_data(chance, key[0])
    return Line(key, mode, data, next(model.numbers), chance.choice(afters))


def stream_some(chance, model, graph, sent):
    actor = chance.choice(["ann", "ann", "bo"])
    lines, expected = [], []
    for _ in range(chance.randrange(1, 60)):
        sent.append(random_line(chance, model, sent))
        lines.append(model.wire(sent[-1]))
        expected.append((model.apply(sent[-1], actor), model.keys.get(sent[-1].key)))
    found = {status for status, _ in expected}
    code = 1 if "invalid" in found else 4 if found - {"durable", "already_durable"} else 0
    acks = send(graph, lines, "--as", actor, status=code)
    for line, ack, (status, state) in zip(lines, acks, expected, strict=True):
        assert ack["status"] == status, (line, ack)
        if status.startswith("stream_"):
            model.learn(state, ack["current_token"])
            assert ack["last_write_id"] == (state and write_id(state.write))
        elif status != "invalid":
            model.learn(state, ack["stream_token"])
    return found


def write_plainly(chance, model, graph):
    name, size = chance.choice(NAMES), chance.randrange(10)
    key = ("Item", name)
    action = chance.choice(["update", "delete", "insert", "load"])
    if key in model.rows or action in ("insert", "load"):
        model.move(key)
    if action == "update":
        graph.mutate(f'query q() {{ update Item set {{ size: {size} }} where name = "{name}" }}')
        model.rows.get(key, {})["size"] = size
    elif action == "delete":
        graph.mutate(f'query q() {{ delete Item where name = "{name}" }}')
        model.erase(key)
    else:
        if action == "insert":
            graph.mutate(f'query q() {{ insert Item {{ name: "{name}", size: {size} }} }}')
        else:
            graph.load([{"type": "Item", "data": {"name": name, "size": size}}])
        model.rows[key] = {"size": size}
    model.learn(model.keys.get(key), token_of(graph, *key)["stream_token"])


def stored_rows(graph):
    items = graph.rows(
        "query q() { match { $i: Item }"
        " return { $i.name as id, $i.size as size, $i.code as code } }"
    )
    links = graph.rows(
        "query q() { match { $a: Item  $a $l:link $b }"
        " return { $l.@id as id, $a.name as from, $b.name as to, $l.weight as weight } }"
    )
    return {
        (kind, row.pop("id")): row
        for kind, rows in (("Item", items), ("Link", links))
        for row in rows
    }


def without_nulls(rows):
    return {key: {k: v for k, v in row.items() if v is not None} for key, row in rows.items()}


@pytest.mark.parametrize("seed", range(scale(4, 200)))
def test_streams_agree_with_the_model(new_graph, seed):
    chance = random.Random(seed)
    graph = new_graph(SCHEMA, env={"OMNIGRAPH_FOLD": ["never", "random"][seed % 2]})
    model, sent, seen = Model(), [], set()
    for _ in range(20):
        seen |= stream_some(chance, model, graph, sent)
        if chance.random() < 0.6:
            write_plainly(chance, model, graph)
        if chance.random() < 0.2:
            graph.json("optimize")
        assert without_nulls(stored_rows(graph)) == without_nulls(model.rows)
    assert len(seen) == 5, "the run must reach every verdict"
