"""A producer for the protocol of docs/streaming.md."""

import itertools
import os
import threading
import time
from collections import OrderedDict, deque
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, Self

from omnigraphdb import _files, _values
from omnigraphdb._errors import (
    BY_REASON,
    Error,
    InvalidInput,
    KeyConflict,
    PreconditionFailed,
    RecoveryRequired,
    UsageError,
)
from omnigraphdb._session import POLL_SECONDS, Fields, Session, check_cancellation, encode

Ack = dict[str, Any]
Key = tuple[str, str, str]
OnRefusal = Callable[[dict[str, Any], Error], None]

BATCH_BYTES = 2 << 20
MOST_QUEUED_BYTES = 16 << 20
MOST_TOKENS = 1_000_000
FIRST_PAUSE_SECONDS = 0.05
LONGEST_PAUSE_SECONDS = 2.0
# No write has this id, so a line that follows it is never applied. Its answer names its key, as
# only the graph can spell it, and gives that key's token.
NO_WRITE = '"predecessor_write_id":"00000000-0000-4000-8000-000000000000"'


class _Line(NamedTuple):
    text: str  # the caller's object
    mode: str
    write_id: str
    number: int

    def after(self, predecessor: str) -> str:
        members = f'"write_id":"{self.write_id}",{self.mode}{predecessor}'
        return f'{self.text[:-1]},"$stream":{{{members}}}}}\n'


def _key_of(ack: Ack) -> Key:
    return ack["kind"], ack["type"], ack["id"]


def _raise_first(errors: list[Exception]) -> None:
    if len(errors) > 1:
        errors[0].add_note(f"{len(errors) - 1} more followed, the last of them {errors[-1]!r}")
    if errors:
        raise errors[0]


class Stream:
    """Writes rows in the background. Each is applied once, in the order of its key's rows, however
    often it has to be sent. Safe to share between threads."""

    def __init__(
        self,
        session: Session,
        fields: Fields,
        actor: str | None,
        retry_seconds: float,
        on_refusal: OnRefusal | None,
    ) -> None:
        self._session = session
        self._fields = fields
        self._actor = actor
        self._retry_seconds = retry_seconds
        self._on_refusal = on_refusal
        self._process = os.getpid()
        self._tokens: OrderedDict[Key, str | None] = OrderedDict()  # only the sender uses them
        self._numbers = itertools.count()
        # For a key that someone else has written: the first line queued after that was reported.
        self._informed_from: dict[Key, int] = {}

        self._changed = threading.Condition()
        self._queue: deque[_Line] = deque()
        self._queued_bytes = 0  # with the batch that is being sent
        self._refusals: list[tuple[_Line, Error]] = []
        self._failure: BaseException | None = None
        self._is_closed = False
        session.before_closing[self] = self.close
        threading.Thread(target=self._send_all, name="omnigraphdb-stream", daemon=True).start()

    def write(self, line: Mapping[str, Any], *, mode: str | None = None) -> None:
        """Queues `{"type": T, "data": {...}}`, `{"edge": E, "from": ID, "to": ID, ...}` or
        `{"type": T, "delete": ID}`. It waits only while the queue is full.

        `mode` is "replace" (the default), "patch" or "create". Once the line is queued, this
        reports the refusals of earlier ones, as `flush` does.
        """
        import uuid

        if not isinstance(line, Mapping) or not line or "$stream" in line:
            raise InvalidInput("a line is a dict with a type or an edge, and with no '$stream'")
        mode_member = "" if mode is None else f'"mode":{encode(mode)},'
        text = encode(line, "the line")
        queued = _Line(text, mode_member, str(uuid.uuid4()), next(self._numbers))
        self._wait_until(self._has_room)
        with self._changed:
            if self._is_closed:
                raise UsageError("the stream has been closed")
            self._queue.append(queued)
            self._queued_bytes += len(queued.text)
            self._changed.notify_all()
        self._report_refusals()

    def flush(self) -> None:
        """Waits until every line is durable or refused.

        Without `on_refusal`, it raises the first refusal, whose `details["refused"]` lists every
        refused line. The stream can go on after that.
        """
        self._wait_until(lambda: self._queued_bytes == 0)
        self._report_refusals()

    def close(self) -> None:
        """Flushes, and ends the stream."""
        if self._is_closed or self._process != os.getpid():
            return
        raised: list[Exception] = []
        try:
            # `on_refusal`, or another thread, may write meanwhile.
            while not self._end_if_idle():
                self._wait_until(lambda: self._queued_bytes == 0)
                try:
                    self._report_refusals()
                except Exception as error:
                    raised.append(error)
        except Exception as failure:
            raised.insert(0, failure)  # The stream's own failure matters most.
        finally:
            self._abandon()
        _raise_first(raised)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        # Ctrl-C must not wait for a server that is down, and a failure need not be raised twice.
        is_orderly = isinstance(error, Exception | SystemExit | GeneratorExit)
        if error is None or (is_orderly and error is not self._failure):
            self.close()
        else:
            self._abandon()

    def _end_if_idle(self) -> bool:
        with self._changed:
            self._is_closed |= not (self._queued_bytes or self._refusals or self._failure)
            return self._is_closed

    def _abandon(self) -> None:
        self._session.before_closing.pop(self, None)
        with self._changed:
            self._is_closed = True
            self._changed.notify_all()

    def _has_room(self) -> bool:
        return self._queued_bytes < MOST_QUEUED_BYTES

    def _wait_until(self, condition: Callable[[], bool]) -> None:
        if self._process != os.getpid():
            raise UsageError("the stream was opened before a fork; open one in this process")
        with self._changed:
            while not (condition() or self._failure or self._is_closed):
                self._changed.wait(POLL_SECONDS)
                check_cancellation()
            if self._failure:
                raise self._failure
            if not condition():
                raise UsageError("the stream has been closed")

    def _report_refusals(self) -> None:
        if not self._refusals:
            return
        with self._changed:
            refusals, self._refusals = self._refusals, []
        for _, error in refusals:
            if isinstance(error, PreconditionFailed):
                self._informed_from.setdefault(_key_of(error.details), next(self._numbers))
        if self._on_refusal:
            self._pass_each(deque(refusals), self._on_refusal)
        elif refusals:
            first = refusals[0][1]
            first.details["refused"] = [
                {"line": _values.as_encoded(line.text), "error": str(why)} for line, why in refusals
            ]
            raise first

    def _pass_each(self, refusals: deque[tuple[_Line, Error]], on_refusal: OnRefusal) -> None:
        raised = []
        try:
            while refusals:
                line, error = refusals.popleft()
                try:
                    on_refusal(_values.as_encoded(line.text), error)
                except Exception as failure:
                    raised.append(failure)
        finally:
            # After Ctrl-C or sys.exit(), the rest wait for the next report.
            with self._changed:
                self._refusals[:0] = refusals
        _raise_first(raised)

    def _send_all(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._queue or self._is_closed)
                if self._is_closed:
                    return
                batch, size = [], 0
                while self._queue and size < BATCH_BYTES:
                    batch.append(self._queue.popleft())
                    size += len(batch[-1].text)
            try:
                while batch:
                    batch = self._apply(self._with_predecessors(batch))
            except Exception as error:
                self._failure = error
            with self._changed:
                self._queued_bytes -= size
                self._changed.notify_all()
            if self._failure:
                return

    def _with_predecessors(self, batch: list[_Line]) -> list[tuple[_Line, Key, str]]:
        """Leaves out the lines whose rows others have written since this stream last did."""
        acks = self._exchange([line.after(NO_WRITE) for line in batch])
        planned = []
        last_writes: dict[Key, str] = {}
        for line, ack in zip(batch, acks, strict=True):
            if ack["status"] != "stream_sequence_conflict":
                self._refuse(line, ack)
                continue
            key, token = _key_of(ack), ack.get("current_token")
            if key in self._informed_from and line.number >= self._informed_from[key]:
                del self._informed_from[key]
                self._tokens[key] = token
            if self._tokens.setdefault(key, token) != token:
                self._refuse(line, ack)
                continue
            earlier = last_writes.get(key)
            member = "predecessor_write_id" if earlier else "predecessor_token"
            planned.append((line, key, f'"{member}":{_values.encode(earlier or token)}'))
            last_writes[key] = line.write_id
        return planned

    def _apply(self, planned: list[tuple[_Line, Key, str]]) -> list[_Line]:
        """Returns the lines that failed only because an earlier line of their key did."""
        acks = self._exchange([line.after(predecessor) for line, _, predecessor in planned])
        # The graph remembers only a key's last write, which shows that those before it landed too.
        last_landed: dict[Key, int] = {}
        for index, ((_, key, _), ack) in enumerate(zip(planned, acks, strict=True)):
            if ack["status"] in ("durable", "already_durable"):
                last_landed[key] = index
                self._tokens[key] = ack["stream_token"]
                self._tokens.move_to_end(key)
        again = []
        refused: set[Key] = set()
        for index, ((line, key, _), ack) in enumerate(zip(planned, acks, strict=True)):
            if index <= last_landed.get(key, -1):
                continue
            if key in refused:
                again.append(line)
            else:
                refused.add(key)
                self._refuse(line, ack)
        while len(self._tokens) > MOST_TOKENS and not again:
            self._tokens.popitem(last=False)
        return again

    def _exchange(self, lines: list[str]) -> list[Ack]:
        """Sends the lines until each has an answer."""
        data = "".join(lines).encode()
        pause, deadline = FIRST_PAUSE_SECONDS, None
        while lines:
            try:
                output = self._session.output("stream", self._fields, self._actor, data)
                acks = list(map(_values.json_value, _files.lines_of(output)))
                if len(acks) == len(lines) and all(ack["status"] != "ack_unknown" for ack in acks):
                    return acks
                raise RecoveryRequired("the store stopped answering during a stream's commit")
            except Error as error:
                deadline = deadline or time.monotonic() + self._retry_seconds
                may_pass = error.action == "retry" or isinstance(error, RecoveryRequired)
                if not may_pass or self._is_closed or time.monotonic() >= deadline:
                    raise
            time.sleep(pause)
            pause = min(2 * pause, LONGEST_PAUSE_SECONDS)
        return []

    def _refuse(self, line: _Line, ack: Ack) -> None:
        if ack["status"] == "invalid":
            error = BY_REASON.get(ack["reason"], InvalidInput)(ack["error"], ack)
        elif ack.get("current_token") == self._tokens[_key_of(ack)]:
            error = KeyConflict(f"{ack['type']} {ack['id']!r} exists already", ack)
        else:
            failure = {"precondition_failure": {"kind": "stream_token", "id": ack["id"]}}
            message = f"{ack['type']} {ack['id']!r} has been written by someone else meanwhile"
            error = PreconditionFailed(message, ack | failure)
        with self._changed:
            self._refusals.append((line, error))
