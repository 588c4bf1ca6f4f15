"""The soak's clients. Each writes a fixed set of rows for ever, and keeps a model of them.

Every write to a row builds on the one before, so the last state shows the loss of any of them.
`step()` does one piece of work and settles it. `check(graph)` compares a graph with the model.
"""

import base64
import json
from contextlib import closing

from support.fleet import LOST
from support.graph import edge, node
from support.programs import in_parallel
from support.streams import as_text, has_landed, streamed
from support.tasks import call


def schema(generation):
    """Each generation drops a property of every node type, adds one, and renames another."""
    renamed = f'@rename_from("label_{generation - 1}")' if generation else ""
    moving = f"extra_{generation}: I64?"
    return f"""
        node Task {{ slug: String @key  turn: I64  owner: String @index  trail: I64  {moving} }}
        node Item {{ slug: String @key  number: I64  body: String @index  {moving} }}
        node Page {{ slug: String @key  edits: I64  scan: Blob?  {moving} }}
        node Meta {{ slug: String @key  label_{generation}: I64 {renamed}  {moving} }}
        node Secret {{ slug: String @key  text: String @index  {moving} }}
        edge About: Page -> Task {{ @key(@src, @dst) }}
    """


def properties(graph, type_name, *names):
    rows = (line["data"] for line in graph.export("--type", type_name))
    return {row["slug"]: tuple(row[name] for name in names) for row in rows}


class Workload:
    def __init__(self, fleet, chance):
        self.fleet = fleet
        self.chance = chance

    def place(self):
        return self.chance.randrange(len(self.fleet.servers))

    def read(self, place, method, route, body=None):
        """A purge may fail a read that is under way, but not the one that is sent after it."""
        reply, _ = self.fleet.settle(place, method, route, body, refusal="history_dropped")
        if reply.status != 200:
            self.fleet.count("reads sent again")
            reply, _ = self.fleet.settle(place, method, route, body)
        return reply.json


class Claims(Workload):
    """Rivals race for a task's next turn through different servers. `trail` hashes the winners."""

    SLUGS = [f"task-{number}" for number in range(20)]
    SEED = [node("Task", slug=slug, turn=0, owner="", trail=0) for slug in SLUGS]
    RIVALS = 3
    MODULUS = 1_000_000_007
    CLAIM = f"""query claim($slug: String, $turn: I64, $me: String, $mark: I64) {{
      update Task set {{ turn: turn + 1, owner: $me, trail: (trail * 31 + $mark) % {MODULUS} }}
        where slug = $slug if turn = $turn }}"""
    READ = """query read($slug: String) { match { $t: Task { slug: $slug } }
      return { $t.turn as turn, $t.owner as owner, $t.trail as trail } }"""

    def __init__(self, fleet, chance):
        super().__init__(fleet, chance)
        self.model = dict.fromkeys(self.SLUGS, (0, "", 0))

    def step(self):
        slug = self.chance.choice(self.SLUGS)
        turn, _, trail = self.model[slug]
        marks = [self.chance.randrange(self.MODULUS) for _ in range(self.RIVALS)]
        # Keys are stored for a day, so many of them would hide a leak.
        has_keys = self.chance.random() < 0.02

        def claim(rival):
            body = call(self.CLAIM, slug=slug, turn=turn, me=str(rival), mark=marks[rival])
            headers = {"Idempotency-Key": f"{slug}-{turn}-{rival}"} if has_keys else {}
            return self.fleet.settle(rival, "POST", "mutate", body, headers, "precondition_failed")

        outcomes = dict(enumerate(in_parallel(self.RIVALS, claim)))
        told = [rival for rival, (reply, _) in outcomes.items() if reply.status == 200]
        untold = [rival for rival, (_, in_doubt) in outcomes.items() if in_doubt and not has_keys]
        assert len(told) <= 1, f"{told} all won turn {turn} of {slug}"

        (row,) = self.read(self.place(), "POST", "query", call(self.READ, slug=slug))["rows"]
        winner = int(row["owner"])
        assert winner in (told or untold), (slug, row, outcomes)
        self.model[slug] = (turn + 1, str(winner), (trail * 31 + marks[winner]) % self.MODULUS)
        assert tuple(row.values()) == self.model[slug]
        self.fleet.count("claims")

    def check(self, graph):
        assert properties(graph, "Task", "turn", "owner", "trail") == self.model


class Stream(Workload):
    """Chained writes and deletions. After a kill it sends the unacknowledged lines again."""

    KEYS = 2000
    LINES = 100
    SEED = []

    def __init__(self, fleet, chance):
        super().__init__(fleet, chance)
        self.model = {}
        self.last_write = {}
        self.number = 0

    def next_line(self):
        self.number += 1
        slug = f"item-{self.chance.randrange(self.KEYS)}"
        if self.chance.random() < 0.1:
            row = {"type": "Item", "delete": slug}
            self.model.pop(slug, None)
        else:
            body = self.chance.randbytes(40).hex(" ")
            row = node("Item", slug=slug, number=self.number, body=body)
            self.model[slug] = (self.number, body)
        line = streamed(row, self.number, self.last_write.get(slug))
        self.last_write[slug] = self.number
        return line

    def step(self):
        pending = [self.next_line() for _ in range(self.LINES)]
        may_have_landed = False
        for server in self.fleet.attempts(self.place()):
            acks = self.send(server, pending)
            for line, ack in zip(pending, acks, strict=False):
                assert ack["write_id"] == line["$stream"]["write_id"], ack
                assert has_landed(ack) if may_have_landed else ack["status"] == "durable", ack
            self.fleet.count("streamed lines", len(acks))
            pending = pending[len(acks) :]
            if not pending:
                return
            assert server.killed, server.log_path.read_text()[-4000:]
            self.fleet.count("lines sent again", len(pending))
            may_have_landed = True

    @staticmethod
    def send(server, lines):
        """The acknowledgements that arrive before the server dies."""
        acks = []
        headers = {"Content-Type": "application/x-ndjson"}
        try:
            with closing(server.connect()) as connection:
                connection.request("POST", server.path("stream"), as_text(lines), headers)
                reply = connection.getresponse()
                assert reply.status == 200, reply.read()
                while (text := reply.readline()).endswith(b"\n"):
                    acks.append(json.loads(text))
        except LOST:
            pass
        return acks

    def check(self, graph):
        assert properties(graph, "Item", "number", "body") == self.model


class Reviews(Workload):
    """Edits a page on a branch, which it merges or abandons, and then deletes."""

    SLUGS = [f"page-{number}" for number in range(4)]
    SEED = [
        *(node("Page", slug=slug, edits=0) for slug in SLUGS),
        *(edge("About", slug, Claims.SLUGS[0]) for slug in SLUGS),
    ]
    SCAN_BYTES = 20_000  # Too large to lie in its row.
    EDIT = """query edit($slug: String, $edits: I64, $scan: Blob, $task: String) {
      update Page set { edits: edits + 1, scan: $scan } where slug = $slug if edits = $edits
      delete About where from = $slug
      insert About { from: $slug, to: $task } }"""

    def __init__(self, fleet, chance):
        super().__init__(fleet, chance)
        self.model = dict.fromkeys(self.SLUGS, (0, None))
        self.tasks = dict.fromkeys(self.SLUGS, Claims.SLUGS[0])

    def step(self):
        branch = f"review-{self.chance.randrange(5)}"
        slug, task = self.chance.choice(self.SLUGS), self.chance.choice(Claims.SLUGS)
        edits = self.model[slug][0]
        scan = "base64:" + base64.b64encode(self.chance.randbytes(self.SCAN_BYTES)).decode()
        edit = {**call(self.EDIT, slug=slug, edits=edits, scan=scan, task=task), "branch": branch}

        self.fleet.once(self.place(), "POST", "branches", {"name": branch}, "already_exists")
        self.fleet.once(self.place(), "POST", "mutate", edit, "precondition_failed")
        if self.chance.random() < 0.8:
            self.fleet.post(self.place(), "branches/merge", {"source": branch})
            self.model[slug], self.tasks[slug] = (edits + 1, scan), task
            self.fleet.count("merges")
        self.fleet.once(self.place(), "DELETE", f"branches/{branch}", None, "not_found")
        self.fleet.count("branches")

    def check(self, graph):
        assert properties(graph, "Page", "edits", "scan") == self.model
        edges = [(line["from"], line["to"]) for line in graph.export("--type", "About")]
        assert sorted(edges) == sorted(self.tasks.items())
        assert graph.json("branch", "list")["branches"] == ["main"]


class Migrations(Workload):
    """Moves to the schema's next generation, and writes to the properties that it brings."""

    SEED = [node("Meta", slug="only", label_0=0)]

    def __init__(self, fleet, chance):
        super().__init__(fleet, chance)
        self.generation = 0

    def step(self):
        number = self.generation + 1
        fill = f"""query fill() {{
          update Meta set {{ label_{number}: {number}, extra_{number}: {number} }}
            where slug = "only" if label_{number} = {number - 1} and extra_{number} is null }}"""
        self.fleet.post(
            self.place(), "schema/apply", {"schema_source": schema(number), "allow_data_loss": True}
        )
        self.fleet.once(self.place(), "POST", "mutate", call(fill), "precondition_failed")
        self.generation = number
        self.fleet.count("migrations")

    def check(self, graph):
        number = self.generation
        found = properties(graph, "Meta", f"label_{number}", f"extra_{number}")
        assert found == {"only": (number, number)}


class Secrets(Workload):
    """Inserts a row and has it purged. The row beside it must stay."""

    KEPT, PURGED = "to-be-kept", "to-be-purged"
    SEED = [node("Secret", slug=KEPT, text=KEPT)]
    INSERT = "query add($slug: String) { insert Secret { slug: $slug, text: $slug } }"
    READ = "query all() { match { $s: Secret } return { $s.slug as slug } }"

    def __init__(self, fleet, chance):
        super().__init__(fleet, chance)
        self.number = 0

    def step(self, purge):
        self.number += 1
        slug = f"{self.PURGED}-{self.number}"
        self.fleet.once(
            self.place(), "POST", "mutate", call(self.INSERT, slug=slug), "key_conflict"
        )
        # This also puts the row in both servers' caches.
        assert all(slugs == {self.KEPT, slug} for slugs in self.slugs_on_each_server())
        purge("Secret", slug)
        assert all(slugs == {self.KEPT} for slugs in self.slugs_on_each_server())
        for place in range(len(self.fleet.servers)):
            assert self.read(place, "GET", f"history?type=Secret&id={slug}")["history"] == []
        self.fleet.count("purges")

    def slugs_on_each_server(self):
        for place in range(len(self.fleet.servers)):
            yield {
                row["slug"] for row in self.read(place, "POST", "query", call(self.READ))["rows"]
            }

    def check(self, graph):
        assert properties(graph, "Secret", "text") == {self.KEPT: (self.KEPT,)}
