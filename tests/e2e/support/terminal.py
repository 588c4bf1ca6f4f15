"""`omnigraph shell` on a pseudo-terminal, with an emulator that keeps the screen."""

import os
import re
from pathlib import Path

import pexpect
import pyte

from support.server import wait_until

# The shell asks for marked pastes while it reads a line, and only then.
READING, DONE_READING = "\x1b[?2004h", "\x1b[?2004l"
UP, LEFT = "\x1b[A", "\x1b[D"


def wait_until_busy(pid):
    """Waits until the process has computed for a while."""

    def ticks():
        return int(Path(f"/proc/{pid}/stat").read_text().rsplit(")")[-1].split()[11])

    before = ticks()
    wait_until(lambda: ticks() > before + 10)


class Terminal:
    def __init__(self, graph, *flags, env=None):
        program, *arguments = graph.command("shell", *flags)
        env = {**os.environ, **graph.env, "TERM": "xterm", "LC_ALL": "C", **(env or {})}
        self.screen = pyte.Screen(120, 50)
        self.stream = pyte.Stream(self.screen)
        self.child = pexpect.spawn(
            program, arguments, env=env, encoding="utf-8", dimensions=(50, 120), timeout=120
        )
        self.child.delaybeforesend = None
        self.child.logfile_read = self
        self.greeting = self.output()

    def write(self, text):
        self.stream.feed(text)

    def flush(self):
        pass

    def output(self):
        """Waits for the next prompt, and returns what was printed before it."""
        self.child.expect_exact(READING)
        printed = self.child.before.replace("\r\n", "\n")
        self.child.expect(r"(\S*> )")
        self.prompt = self.child.match[1]
        return printed

    def start(self, keys):
        """Types the keys and Enter, and waits until the shell has taken the line."""
        self.child.send(keys + "\r")
        self.child.expect_exact(DONE_READING)

    def enter(self, keys):
        self.start(keys)
        return self.output()

    def paste(self, text):
        return self.enter("\x1b[200~" + text.replace("\n", "\r") + "\x1b[201~")

    def interrupt(self):
        self.child.sendintr()
        return self.output()

    def press(self, keys, until):
        """Types the keys, and waits until the screen, up to the cursor, ends with that pattern."""
        self.child.send(keys)
        while not re.search(f"(?:{until})\\Z", self.shown(), re.S):
            self.child.expect(r"(?s).+")

    def shown(self):
        cursor = self.screen.cursor
        rows = [self.screen.buffer[y] for y in range(cursor.y + 1)]
        lines = ["".join(row[x].data for x in range(self.screen.columns)) for row in rows[:-1]]
        last = "".join(rows[-1][x].data for x in range(cursor.x))
        return "\n".join([*map(str.rstrip, lines), last])

    def leave(self):
        self.child.sendeof()
        self.child.expect(pexpect.EOF)
        assert self.child.wait() == 0

    def close(self):
        self.child.ptyproc.delayafterclose = 0
        if self.child.isalive():
            self.child.kill(9)
            self.child.wait()
        self.child.close()
