"""Everything at once on one bucket, while servers are killed: 30 seconds, or at full scale 20
minutes. The seed fixes what each client asks for, but not how the clients interleave."""

import random
import threading
import time
import uuid
from statistics import median

import pytest

from support import Graph, in_parallel, scale
from support.fleet import LOST, PATIENCE_SECONDS, Fleet
from support.minio import BUCKET
from support.stored import decoded, stored_objects
from support.workloads import Claims, Migrations, Reviews, Secrets, Stream, properties, schema

SEED = 1
SECONDS = scale(11, 20 * 60)
IS_LONG = scale(False, True)
SECONDS_BETWEEN_KILLS = scale(2, 6)
# A cleanup or a purge takes five seconds, so a short run has no time for one that dies with its
# server.
SHARE_OF_UPKEEP_ON_SERVERS = scale(0, 0.5)
COMMITS_KEPT = 20
# A slow machine gets more time, until each of these has happened.
EVENTS = (
    "claims",
    "streamed lines",
    "merges",
    "migrations",
    "kills",
    "objects removed",
    "purges",
    "passed writes",
)
MOST_EXTRA_SECONDS = 120
# Storage that grew steadily would be about 5/3 as large in the last third as in the middle one.
GROWTH_ALLOWED = 1.25
# A short run has too few cleanups to show a trend, so every run also has a ceiling.
MOST_KEPT = {"objects": 400, "bytes": 6 << 20}
# A new server proves itself, and takes over the branches of the one that was killed.
MOST_NOTICES_PER_KILL = 12


class Operator:
    """Kills servers, backs up, cleans up and purges. `kept` measures what outlived each cleanup."""

    def __init__(self, fleet, minio, graph, backup, claims):
        self.fleet = fleet
        self.minio = minio
        self.graph = graph
        self.backup = backup
        self.claims = claims
        self.victims, self.cleaners = random.Random(SEED), random.Random(SEED)
        self.purgers = random.Random(f"{SEED} purges")
        self.purges_begun = 0
        self.kept = []

    def kill(self):
        place = self.victims.randrange(len(self.fleet.servers))
        passed = self.fleet.servers[place].metric("omnigraph_writes_passed_total")
        self.fleet.kill(place)
        self.fleet.count("passed writes", int(passed))

    def back_up(self):
        acknowledged = dict(self.claims.model)
        self.graph.json("backup", self.backup.store)
        copied = properties(self.backup, "Task", "turn")
        assert all(copied[slug][0] >= turn for slug, (turn, *_) in acknowledged.items())
        assert self.backup.json("verify")["ok"]
        self.fleet.count("backups")

    def attempt(self, chance, command, arguments, body, may_give_way=lambda: True):
        """The report of a cleanup or a purge. None if it was killed, or gave way to the other."""
        if chance.random() < SHARE_OF_UPKEEP_ON_SERVERS:
            server = chance.choice(self.fleet.servers)
            try:
                reply = server.request("POST", command, {**body, "confirm": True}, status=None)
            except LOST:
                assert server.killed
                self.fleet.count(f"{command}s killed")
                return None
            assert reply.status in (200, 429), reply.text
            report = reply.json
        else:
            report = self.graph.json(command, *arguments, "--confirm", "--yes", status=(0, 75))
        if "reason" not in report:
            return report
        assert report["reason"] == "overloaded" and may_give_way(), report
        self.fleet.count(f"{command}s overtaken")
        return None

    def purge(self, type_name, slug):
        self.purges_begun += 1
        deadline = time.monotonic() + 2 * PATIENCE_SECONDS
        body = {"type": type_name, "ids": [slug]}
        while not self.attempt(self.purgers, "purge", (type_name, slug), body):
            assert time.monotonic() < deadline, f"no purge of {slug} came to its end"

    def clean_up(self):
        # A purge starts again at each new cleanup, so cleanups without a break would starve it.
        # It still meets the one that is under way.
        purges = self.purges_begun
        if purges > self.fleet.counts["purges"]:
            return
        before = self.listing()
        report = self.attempt(
            self.cleaners,
            "cleanup",
            ("--keep", COMMITS_KEPT),
            {"keep": COMMITS_KEPT},
            lambda: self.purges_begun > purges,
        )
        if not report:
            return
        self.fleet.count("cleanups")
        self.fleet.count("objects removed", report["objects_removed"])
        # What was written meanwhile is the next cleanup's work, and follows the machine's speed.
        sizes = [size for key, size in self.listing().items() if key in before]
        self.kept.append({"objects": len(sizes), "bytes": sum(sizes)})

    def listing(self):
        """The size of each object, but for the small record that a cleanup or a purge leaves, and
        the servers' notices, which a cleanup removes only after an hour."""
        return {
            key: size
            for key, size in self.sizes_under("").items()
            if "/retention/log/" not in key and "/fleet/" not in key
        }

    def sizes_under(self, folder):
        prefix = self.graph.store.removeprefix(f"s3://{BUCKET}/")
        return self.minio.sizes(f"{prefix}/{folder}")


def repeat_together(jobs, has_done_enough):
    """Repeats each (job, mean pause) on its own thread until the time is up or one fails."""
    stop = threading.Event()
    deadline = time.monotonic() + SECONDS

    def is_over():
        return time.monotonic() > deadline + (0 if has_done_enough() else MOST_EXTRA_SECONDS)

    def repeat(number):
        job, pause = jobs[number]
        chance = random.Random(f"{SEED} pauses {number}")
        try:
            while not stop.wait(pause * chance.uniform(0.5, 1.5)) and not is_over():
                job()
        except BaseException:
            stop.set()
            raise

    in_parallel(len(jobs), repeat)


def last_two_thirds(values):
    """The median of the middle third, and that of the last."""
    third = max(len(values) // 3, 1)
    return median(values[-2 * third : -third] or values), median(values[-third:])


@pytest.mark.stress
@pytest.mark.timeout(SECONDS + 300)
def test_soak(minio, new_graph, serve, tmp_path, capsys):
    kinds = (Claims, Stream, Reviews, Migrations, Secrets)
    seed_rows = [row for kind in kinds for row in kind.SEED]
    store = f"s3://{BUCKET}/{uuid.uuid4().hex}"
    graph = new_graph(schema(0), seed_rows, store=store, env=minio.env)
    backup = Graph(f"{store}-backup", tmp_path, minio.env)
    fleet = Fleet(lambda: serve(graph, "--log-level", "error"), 2)
    workloads = [kind(fleet, random.Random(f"{SEED} {kind.__name__}")) for kind in kinds]
    claims, stream, reviews, migrations, secrets = workloads
    operator = Operator(fleet, minio, graph, backup, claims)

    # A purge that meets a cleanup takes twice as long, so a short run has one, and then cleans up.
    def purge_a_secret():
        if IS_LONG or not fleet.counts["purges"]:
            secrets.step(operator.purge)

    def clean_up():
        if IS_LONG or fleet.counts["purges"]:
            operator.clean_up()

    # The pauses hold the clients, the servers and MinIO to about one core together.
    repeat_together(
        [
            (claims.step, 0.08),
            (stream.step, 0.2),
            (reviews.step, 0.3),
            (migrations.step, scale(1.5, 6)),
            (purge_a_secret, scale(0.5, 30)),
            (operator.kill, SECONDS_BETWEEN_KILLS),
            (operator.back_up, scale(4, 20)),
            (clean_up, scale(0.5, 1)),
        ],
        lambda: all(fleet.counts[event] for event in EVENTS),
    )

    operator.back_up()
    sizes = {unit: last_two_thirds([kept[unit] for kept in operator.kept]) for unit in MOST_KEPT}
    with capsys.disabled():
        print(f"\nsoak of {SECONDS} s with seed {SEED}")
        for event, count in sorted(fleet.counts.items()):
            print(f"{count:>12,}  {event}")
        for unit, (middle, last) in sizes.items():
            print(f"{last:>12,.0f}  {unit} kept in the last third; {middle:,.0f} in the middle one")

    assert graph.json("verify")["ok"]
    for copy in (graph, backup, *(server.through(graph) for server in fleet.servers)):
        for workload in workloads:
            workload.check(copy)
    # The graph itself may hold what a late fold stored, until the next cleanup.
    copied = stored_objects(backup.store, minio)
    texts = {key: b"".join(decoded(key, data)) for key, data in copied.items()}
    assert any(Secrets.KEPT.encode() in text for text in texts.values())
    assert [key for key, text in texts.items() if Secrets.PURGED.encode() in text] == []
    for event in EVENTS:
        assert fleet.counts[event] > 0, event
    assert len(operator.sizes_under("fleet/")) <= MOST_NOTICES_PER_KILL * (
        fleet.counts["kills"] + 2
    )
    for unit, (middle, last) in sizes.items():
        assert last <= MOST_KEPT[unit], unit
        assert last <= GROWTH_ALLOWED * middle or not IS_LONG, unit
