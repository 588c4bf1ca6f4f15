"""The engine, from src/python. Every call that may wait lets other threads run."""

from typing import Any, final

version: str

def operations() -> str:
    """The operations on a graph, with their fields, as JSON."""

@final
class Answer:
    """An operation's result, which `str` gives as JSON. The rows of a query or a plain write are
    apart from that, in columns that have types."""

    @staticmethod
    def unpickle(text: str, packed_rows: bytes | None, /) -> Answer: ...
    def count(self, member: str, /) -> int:
        """Of what a write wrote. 0 if there is no such member."""
    def last_step(self) -> Answer:
        """Of a transaction."""
    def give_rows_types(self) -> None:
        """For a write's result, which has `rows` and `row_type`."""
    @property
    def has_types(self) -> bool: ...
    @property
    def is_large(self) -> bool:
        """Whether its rows have types, and take several batches."""
    def few_rows(self) -> list[dict[str, Any]] | None:
        """All its rows, if they have types and take one batch."""
    # The others need rows that have types.
    @property
    def row_count(self) -> int: ...
    def first_rows(self) -> list[dict[str, Any]]: ...
    def read_ahead(self) -> bool:
        """Fetches one more batch, and keeps it. False if there is none."""
    def new_pass(self) -> Pass: ...

@final
class Pass:
    """One pass over an answer's rows. For one thread at a time."""

    def next_rows(self) -> list[dict[str, Any]] | None: ...
    def pack(self) -> bytes:
        """The batches that are left, as an Arrow IPC stream."""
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
    def perform(self, operation: str, fields: dict[str, Any] | str, actor: str | None, /) -> Answer:
        """On this thread, where only SIGINT can interrupt it. Not for a server's queries."""
    def read_plainly(
        self, query: object, params: object, name: object, branch: object, actor: object, /
    ) -> Answer | None:
        """As `perform` of query, but quicker. None if the GQ or an argument takes `perform`, as a
        query does that lasts more than a millisecond or has a large answer."""
    def write_plainly(
        self, query: object, params: object, name: object, branch: object, actor: object, /
    ) -> Answer | None:
        """The same for mutate, however long it lasts. With None, nothing has been done."""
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
    def take_answer(self) -> Answer:
        """After wait(), and once."""
    def progress(self) -> tuple[str, int, int | None, str] | None:
        """The stage, how much is done, of how much, and the unit."""
    def cancel(self) -> None: ...
