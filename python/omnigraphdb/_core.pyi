"""The engine, from src/python. Every call that may wait lets other threads run."""

from typing import Any, final

version: str

def operations() -> str:
    """The operations on a graph, with their fields, as JSON."""

@final
class Reply:
    """An operation's result. `str` gives it as JSON."""

    def count(self, member: str, /) -> int:
        """0 if there is no such member."""

@final
class Rows:
    """One pass over a query's rows."""

    @staticmethod
    def of_reply(reply: str, /) -> Rows:
        """Those of a write's reply, which has `rows` and `row_type`."""
    @staticmethod
    def unpack(packed: bytes, row_count: int, /) -> Rows: ...
    def pack(self) -> bytes:
        """The batches that are left, as an Arrow IPC stream."""
    @property
    def row_count(self) -> int: ...
    @property
    def is_whole(self) -> bool:
        """Whether the first batch has them all."""
    def first_batch(self) -> list[dict[str, Any]]:
        """Does not move the pass on."""
    def first_batch_alone(self) -> Rows: ...
    def next_batch(self) -> list[dict[str, Any]] | None: ...
    def arrow_stream(self) -> object:
        """A capsule of the batches that are left."""
    def raise_failure(self) -> None:
        """Raises what ended the pass, if anything has."""

@final
class Link:
    """The way to one graph. Fields and results are JSON. A forked child cannot use it."""

    @staticmethod
    def open(location: bytes, queries: bytes, init: str | None, actor: str | None, /) -> Link:
        """With the fields of `init`, it makes the graph first."""
    @staticmethod
    def connect(url: str, graph: str, token: str | None, ca_file: bytes, /) -> Link:
        """With None for the token, each request has the one that `set_token` was last given."""
    def set_token(self, token: str, /) -> None: ...
    def perform(
        self, operation: str, fields: dict[str, Any] | str, actor: str | None, /
    ) -> tuple[Reply, Rows | None]:
        """On this thread, where only SIGINT can interrupt it. Not for a server's queries."""
    def perform_plain(
        self,
        writes: bool,
        query: object,
        params: object,
        name: object,
        branch: object,
        actor: object,
        /,
    ) -> tuple[Reply, Rows | None] | None:
        """As `perform` of mutate or query, but quicker. None, with nothing done, if the GQ or an
        argument takes `perform`."""
    def close(self) -> None: ...

@final
class Job:
    """A call on another thread. `data` is bytes, a regular file's descriptor or a capsule."""

    def __init__(
        self, link: Link, operation: str, fields: str, actor: str | None, data: object, /
    ) -> None: ...
    def wait(self, seconds: float, /) -> bool:
        """Whether it has ended or has output."""
    def join(self, seconds: float, /) -> bool:
        """Whether it has ended."""
    def take_output(self) -> bytes:
        """After wait(). It is empty only at the end."""
    def take_answer(self) -> tuple[str, Rows | None]:
        """After wait(), and once."""
    def progress(self) -> tuple[str, int, int | None, str] | None:
        """The stage, how much is done, of how much, and the unit."""
    def cancel(self) -> None: ...
