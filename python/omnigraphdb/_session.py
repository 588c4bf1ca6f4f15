"""Making calls: which thread runs them, what stops them, and what a fork does to them."""

import atexit
import contextlib
import os
import threading
import time
import weakref
from collections.abc import Callable, Generator, Iterator
from datetime import date, timedelta
from typing import Any

from omnigraphdb import _core, _values
from omnigraphdb._errors import Cancelled, Error, InvalidInput, UsageError

Fields = dict[str, Any]
OnProgress = Callable[[str, int, int | None, str], None]

# How often a thread that waits for a job sees to signals, cancellation and progress.
POLL_SECONDS = 0.05
# How long an interrupted call waits for its job to stop. A job that is held up stops later.
STOP_SECONDS = 1.0
# How often a call that is under way asks for the current token, to go on with if its own expires.
TOKEN_SECONDS = 1.0


class _ThisThread(threading.local):
    # Set on a thread that makes a call for a coroutine, which may be cancelled.
    cancellation: threading.Event | None = None


this_thread = _ThisThread()


def check_cancellation() -> None:
    if this_thread.cancellation is not None and this_thread.cancellation.is_set():
        raise Cancelled("the task was cancelled")


def encode(value: object, what: str = "an argument") -> str:
    try:
        return _values.encode(value)
    except RecursionError:
        raise InvalidInput(f"{what} is nested too deeply, or holds itself") from None
    except (TypeError, ValueError, OverflowError) as cause:
        advice = "; for a missing value pass None, not NaN" if "float values" in str(cause) else ""
        raise InvalidInput(f"{what}: {cause}{advice}") from None


def seconds(duration: float | str | timedelta | None) -> float | str | None:
    return duration.total_seconds() if isinstance(duration, timedelta) else duration


def moment(at: object) -> str | None:
    if at is None:
        return None
    return at.isoformat() if isinstance(at, date) else str(at)


def given(**fields: object) -> Fields:
    """Those that are not None. A keyword of Python comes with an underscore: `from_`."""
    return {name.rstrip("_"): value for name, value in fields.items() if value is not None}


def is_url(location: str) -> bool:
    return location.lower().startswith(("http://", "https://"))


class Session:
    """One graph's link. A forked child makes its own at its first call."""

    def __init__(self, location: str, actor: str | None, connect: Callable[[], _core.Link]) -> None:
        self.location = location
        self.actor = actor
        self.is_on_disk = "://" not in location or location.startswith("file://")
        # The link, if the graph is on a disk and this process has opened it.
        self.disk_link: _core.Link | None = None
        self.before_closing: dict[object, Callable[[], None]] = {}
        self.current_token: Callable[[], str] | None = None
        self._token_due = 0.0
        self._connect = connect
        self._link: _core.Link | None = None
        self._lock = threading.Lock()
        self._is_closed = False
        _sessions.add(self)

    def link(self, connect: Callable[[], _core.Link] | None = None) -> _core.Link:
        with self._lock:
            if self._is_closed:
                raise UsageError("the graph has been closed")
            if self._link is None:
                connect = connect or self._connect
                is_in_bucket = self.location.startswith("s3://")
                self._link = _interruptibly(connect) if is_in_bucket else connect()
                self.disk_link = self._link if self.is_on_disk else None
            return self._link

    def run_gq(
        self, operation: str, fields: Fields | str, actor: str | None, waits: bool = False
    ) -> _core.Answer:
        """Most of these end sooner than another thread could be woken. `fields` may be JSON."""
        if self.disk_link and not waits and this_thread.cancellation is None:
            answer = self.disk_link.perform(operation, fields, actor or self.actor)
        else:
            text = fields if isinstance(fields, str) else encode(fields)
            answer = self._answer(operation, text, actor)
        if answer.is_large and is_url(self.location):
            # The caller may come back for the rows later than a server will wait.
            _read_to_end(answer)
        elif answer.is_large:
            read_before_fork(answer)
        return answer

    def run(
        self,
        operation: str,
        fields: Fields,
        actor: str | None = None,
        data: object = None,
        on_progress: OnProgress | None = None,
    ) -> dict[str, Any]:
        text = str(self._answer(operation, encode(fields), actor, data, on_progress))
        reply: dict[str, Any] = (
            _values.decode(text) if "encoding" in fields else _values.json_value(text)
        )
        return reply

    def output(
        self, operation: str, fields: Fields, actor: str | None = None, data: object = None
    ) -> Generator[bytes, None, None]:
        """The operation waits while its output is not taken, and ends if this is closed."""
        with self._job(operation, encode(fields), actor, data) as job:
            while self._wait(job, None) and (piece := job.take_output()):
                yield piece
            job.take_answer()

    def close(self) -> None:
        try:
            # One stream's refusal must not cost the others their lines.
            with contextlib.ExitStack() as closing:
                for close in list(self.before_closing.values()):
                    closing.callback(close)
        finally:
            self._is_closed = True
            if self._link is not None:
                self._link.close()

    def _answer(
        self,
        operation: str,
        fields: str,
        actor: str | None,
        data: object = None,
        on_progress: OnProgress | None = None,
    ) -> _core.Answer:
        with self._job(operation, fields, actor, data) as job:
            self._wait(job, on_progress)
            return job.take_answer()

    @contextlib.contextmanager
    def _job(
        self, operation: str, fields: str, actor: str | None, data: object
    ) -> Iterator[_core.Job]:
        check_cancellation()
        self._renew_token()
        job = _core.Job(self.link(), operation, fields, actor or self.actor, data)
        try:
            yield job
        except BaseException:
            job.cancel()
            job.join(STOP_SECONDS)
            raise

    def _wait(self, job: _core.Job, on_progress: OnProgress | None) -> bool:
        while not job.wait(POLL_SECONDS):
            check_cancellation()
            if on_progress and (progress := job.progress()):
                on_progress(*progress)
            if time.monotonic() >= self._token_due:
                # The call may well end under the token that it has, and the next one will raise.
                with contextlib.suppress(Exception):
                    self._renew_token()
        return True

    def _renew_token(self) -> None:
        if self.current_token is not None:
            self._token_due = time.monotonic() + TOKEN_SECONDS
            self.link().set_token(self.current_token().strip())

    def forget_parent(self) -> None:
        self._link = self.disk_link = None
        self._lock = threading.Lock()
        self.before_closing = {}


def _interruptibly(connect: Callable[[], _core.Link]) -> _core.Link:
    """A store that does not answer is tried for many seconds."""
    outcome: list[_core.Link | Exception] = []

    def run() -> None:
        try:
            outcome.append(connect())
        except Exception as error:
            outcome.append(error)

    thread = threading.Thread(target=run, daemon=True)
    thread.start()
    thread.join()
    if isinstance(outcome[0], Exception):
        raise outcome[0]
    return outcome[0]


_sessions: weakref.WeakSet[Session] = weakref.WeakSet()
_large_answers: weakref.WeakValueDictionary[int, _core.Answer] = weakref.WeakValueDictionary()


def read_before_fork(answer: _core.Answer) -> None:
    """A child lacks the threads to finish its parent's query, and another run might differ."""
    _large_answers[id(answer)] = answer


def _read_to_end(answer: _core.Answer) -> None:
    while answer.read_ahead():
        check_cancellation()


def _before_fork() -> None:
    for reference in _large_answers.valuerefs():
        if (answer := reference()) is not None:
            with contextlib.suppress(Error):  # Whoever reads that far will get it.
                _read_to_end(answer)


def _after_fork() -> None:
    sessions = list(_sessions)
    for session in sessions:
        session.forget_parent()
    places = [each.location.removeprefix("file://") for each in sessions if each.is_on_disk]
    if places:
        _let_go_of_files(tuple(os.path.realpath(place) + os.sep for place in places))


def _let_go_of_files(directories: tuple[str, ...]) -> None:
    """A lock lasts while any process has its file open. If the parent were killed during a commit,
    a child that kept the file would shut out every writer. The numbers stay taken, since the
    parent's objects still name them."""
    nothing = os.open(os.devnull, os.O_RDONLY)
    for number in os.listdir("/proc/self/fd"):
        with contextlib.suppress(OSError):
            if os.readlink(f"/proc/self/fd/{number}").startswith(directories):
                os.dup2(nothing, int(number), inheritable=False)
    os.close(nothing)


def _close_all() -> None:
    with contextlib.ExitStack() as closing:
        for session in list(_sessions):
            closing.callback(session.close)


os.register_at_fork(before=_before_fork, after_in_child=_after_fork)
atexit.register(_close_all)
