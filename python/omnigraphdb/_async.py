"""The same, for asyncio. Cancelling a task stops its call, as Ctrl-C would."""

import contextlib
from collections.abc import Awaitable, Callable, Mapping
from typing import Any, Self, TypeVar, Unpack

from omnigraphdb import _files, _graph
from omnigraphdb._graph import Graph
from omnigraphdb._operation_types import CommitOptions
from omnigraphdb._operations import AsyncOperations
from omnigraphdb._session import POLL_SECONDS, check_cancellation
from omnigraphdb._stream import OnRefusal, Stream
from omnigraphdb._threads import awaitable, in_thread
from omnigraphdb._transaction import Transaction

T = TypeVar("T")


class AsyncTransaction:
    """A Transaction whose methods are awaited, one at a time."""

    def __init__(self, blocking: Transaction) -> None:
        self._blocking = blocking

    query = awaitable(Transaction.query)
    mutate = awaitable(Transaction.mutate)
    load = awaitable(Transaction.load)


class AsyncStream:
    """A Stream whose methods are awaited, for an `async with` block."""

    def __init__(self, blocking: Stream) -> None:
        self._blocking = blocking

    async def write(self, line: Mapping[str, Any], *, mode: str | None = None) -> None:
        """As Stream.write."""
        if self._blocking._has_room():
            self._blocking.write(line, mode=mode)
        else:
            await in_thread(lambda: self._blocking.write(line, mode=mode))

    flush = awaitable(Stream.flush)
    close = awaitable(Stream.close)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        await in_thread(lambda: self._blocking.__exit__(kind, error, traceback))


class AsyncGraph(AsyncOperations):
    """A Graph whose methods are awaited, from `open_async` or `create_async`."""

    def __init__(self, blocking: Graph) -> None:
        self._blocking = blocking

    @property
    def uri(self) -> str:
        """As Graph.uri."""
        return self._blocking.uri

    query = awaitable(Graph.query)
    mutate = awaitable(Graph.mutate)
    load = awaitable(Graph.load)
    export = awaitable(Graph.export)
    changes = awaitable(Graph.changes)
    changes_baseline = awaitable(Graph.changes_baseline)
    blob_get = awaitable(Graph.blob_get)
    blob_download = awaitable(Graph.blob_download)
    close = awaitable(Graph.close)

    async def transaction(
        self,
        function: Callable[[AsyncTransaction], Awaitable[T]],
        *,
        branch: str | None = None,
        actor: str | None = None,
        attempts: int = 100,
        **options: Unpack[CommitOptions],
    ) -> T:
        """As Graph.transaction, for an async function."""
        import asyncio
        from concurrent.futures import wait

        loop = asyncio.get_running_loop()

        async def attempt(transaction: Transaction) -> T:
            return await function(AsyncTransaction(transaction))

        def on_loop(transaction: Transaction) -> T:
            running = asyncio.run_coroutine_threadsafe(attempt(transaction), loop)
            try:
                while not wait([running], POLL_SECONDS).done:
                    check_cancellation()
                return running.result()
            finally:
                with contextlib.suppress(RuntimeError):  # The loop may have closed.
                    running.cancel()

        return await in_thread(
            lambda: self._blocking.transaction(
                on_loop, branch=branch, actor=actor, attempts=attempts, **options
            )
        )

    def stream(
        self,
        *,
        branch: str | None = None,
        actor: str | None = None,
        message: str | None = None,
        retry_seconds: float = 60,
        on_refusal: OnRefusal | None = None,
    ) -> AsyncStream:
        """As Graph.stream."""
        blocking = self._blocking.stream(
            branch=branch,
            actor=actor,
            message=message,
            retry_seconds=retry_seconds,
            on_refusal=on_refusal,
        )
        return AsyncStream(blocking)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    def __repr__(self) -> str:
        return f"<AsyncGraph {self.uri}>"


async def open_async(
    uri: _files.Path,
    *,
    actor: str | None = None,
    queries: _files.Path | None = None,
    token: str | Callable[[], str] | None = None,
    ca_file: _files.Path | None = None,
) -> AsyncGraph:
    """As `open`."""
    return AsyncGraph(
        await in_thread(
            lambda: _graph.open(uri, actor=actor, queries=queries, token=token, ca_file=ca_file)
        )
    )


async def create_async(
    uri: _files.Path,
    schema: str,
    *,
    actor: str | None = None,
    queries: _files.Path | None = None,
    message: str | None = None,
) -> AsyncGraph:
    """As `create`."""
    return AsyncGraph(
        await in_thread(
            lambda: _graph.create(uri, schema, actor=actor, queries=queries, message=message)
        )
    )
