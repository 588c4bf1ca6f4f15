"""Servers of one graph that may be killed at any moment, and a client that outlasts them."""

import http.client
import threading
import time
from collections import Counter

# What a client sees of a server that has died.
LOST = (OSError, http.client.HTTPException)
PATIENCE_SECONDS = 60


class Fleet:
    """`start()` makes a Server. Any thread may call any method."""

    def __init__(self, start, size):
        self.start = start
        self.servers = [start() for _ in range(size)]
        self.counts = Counter()
        self._counting = threading.Lock()

    def count(self, event, amount=1):
        with self._counting:
            self.counts[event] += amount

    def kill(self, place):
        """Kills a server, which must not have died by itself, and starts another in its place."""
        server = self.servers[place]
        assert server.process.poll() is None, server.log_path.read_text()[-4000:]
        server.kill()
        self.servers[place] = self.start()
        self.count("kills")

    def attempts(self, place):
        """The servers in turn from `place`, until a client would give up."""
        deadline = time.monotonic() + PATIENCE_SECONDS
        while time.monotonic() < deadline:
            yield self.servers[place % len(self.servers)]
            place += 1
            time.sleep(0.02)
        raise AssertionError(f"no answer in {PATIENCE_SECONDS} seconds")

    def settle(self, place, method, route, body=None, headers=None, refusal=None):
        """Sends a request until it succeeds or is refused for the reason `refusal`.

        Returns the reply, and whether an earlier attempt may have taken effect.
        """
        is_in_doubt = False
        for server in self.attempts(place):
            try:
                reply = server.request(method, route, body, headers=headers, status=None)
            except ConnectionRefusedError:
                continue
            except LOST:
                assert server.killed, f"{route}: {server.log_path.read_text()[-4000:]}"
                self.count("lost replies")
                is_in_doubt = True
                continue
            if reply.status == 200 or reply.json["reason"] == refusal:
                return reply, is_in_doubt
            if reply.json["reason"] == "recovery_required":
                # A write can be so slow that a cleanup passes its slot.
                self.count("unknown outcomes")
                is_in_doubt = True
                continue
            assert reply.json["disposition"] == {"effects": "none", "action": "retry"}, (
                f"{route}: {reply.text}"
            )
            self.count(f"retries after {reply.json['reason']}")

    def post(self, place, route, body):
        """For a request that may be repeated."""
        return self.settle(place, "POST", route, body)[0].json

    def once(self, place, method, route, body, repeat):
        """For a request that is refused for the reason `repeat` once it has taken effect."""
        reply, is_in_doubt = self.settle(place, method, route, body, refusal=repeat)
        assert reply.status == 200 or is_in_doubt, f"{route}: {reply.text}"
