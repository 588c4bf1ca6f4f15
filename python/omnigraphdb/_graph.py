"""A graph, and the two ways to get one."""

import contextlib
import os
from collections.abc import Callable, Mapping, Sequence
from datetime import datetime
from functools import partial
from typing import Any, Literal, Self, TypeVar, Unpack

from omnigraphdb import _core, _files, _parquet, _progress, _values
from omnigraphdb._errors import InvalidInput, UsageError
from omnigraphdb._feed import Feed
from omnigraphdb._operation_types import (
    CommitOptions,
    Duration,
    Reply,
    WriteOptions,
    strings,
    with_options,
)
from omnigraphdb._operations import Operations
from omnigraphdb._result import Result
from omnigraphdb._session import (
    OnProgress,
    Session,
    encode,
    given,
    is_url,
    moment,
    seconds,
    this_thread,
)
from omnigraphdb._stream import OnRefusal, Stream
from omnigraphdb._transaction import Transaction, run_transaction

T = TypeVar("T")
Names = str | Sequence[str]


class LoadOptions(WriteOptions, total=False):
    """How a file spells its rows: see docs/loading.md."""

    delimiter: str
    header: bool
    no_header: bool
    columns: Sequence[str]
    skip_lines: int
    date_order: Literal["dmy", "mdy"]
    decimal_mark: Literal["point", "comma"]
    charset: str


class Graph(Operations):
    """An open graph, from `open` or `create`. Its methods and exceptions are the same in this
    process and through a server. Threads can share it, a fork inherits it, and it can be pickled.
    """

    def __init__(self, session: Session, reopen: Callable[[], "Graph"]) -> None:
        self._session = session
        self._reopen = reopen

    @property
    def uri(self) -> str:
        """Its absolute path, its place in a bucket, or its server's URL."""
        return self._session.location

    def query(
        self,
        query: str | None = None,
        params: Mapping[str, Any] | None = None,
        *,
        name: str | None = None,
        branch: str | None = None,
        snapshot: str | None = None,
        at: datetime | str | None = None,
        timeout: Duration | None = None,
        memory_limit: int | str | None = None,
        settings: Mapping[str, Any] | None = None,
        actor: str | None = None,
    ) -> Result:
        """Runs a read on one state of the graph.

        Args:
            query: The GQ. Without it, `name` is that of a stored query.
            params: The parameters, keyed without '$'.
            name: Which query to run, if the GQ holds several.
            branch: The branch to read; by default main.
            snapshot: Read the graph as of this commit.
            at: Read the branch as it was at this time.
            timeout: Stop the query after this long.
            memory_limit: Bytes, or text such as "512MiB"; by default 2 GiB.
            settings: Settings for this call, by name.
            actor: What `actor()` gives.
        """
        session = self._session
        has_limits = timeout is not None or memory_limit is not None or settings is not None
        if not has_limits and snapshot is None and at is None and (link := session.disk_link):
            answer = link.read_plainly(query, params, name, branch, actor or session.actor)
            if answer is not None:
                return Result(answer)
        operation = "invoke_query" if query is None else "query"
        fields: dict[str, Any] = {"expect_mutation": False} if query is None else {"query": query}
        fields["encoding"] = "tagged"
        if params is not None:
            fields["params"] = params
        if (name, branch, snapshot, at, timeout, memory_limit, settings) != (None,) * 7:
            fields |= given(name=name, branch=branch, snapshot=snapshot, at=moment(at))
            fields |= given(timeout=seconds(timeout), memory_limit=memory_limit, settings=settings)
        return Result(session.run_gq(operation, fields, actor))

    def mutate(
        self,
        query: str | None = None,
        params: Mapping[str, Any] | None = None,
        *,
        name: str | None = None,
        branch: str | None = None,
        wait: Duration | None = None,
        memory_limit: int | str | None = None,
        settings: Mapping[str, Any] | None = None,
        actor: str | None = None,
        **options: Unpack[WriteOptions],
    ) -> Result:
        """Runs a mutation as one commit, which is durable when this returns.

        The result has the rows of `returning`. If a guard or a precondition fails, nothing changes
        and PreconditionFailed is raised.

        Args:
            query: The GQ. Without it, `name` is that of a stored query.
            params: The parameters, keyed without '$'.
            name: Which query to run, if the GQ holds several.
            branch: The branch to write; by default main.
            wait: If the mutation has no row to write yet, wait this long for one.
            memory_limit: Bytes, or text such as "512MiB"; by default 2 GiB.
            settings: Settings for this call, by name.
            actor: Who writes. A server refuses any but the token's actor.
            options: Preconditions, `idempotency_key`, `on_conflict`, `timeout` and `message`.
        """
        session = self._session
        is_plain = not options and wait is None and memory_limit is None and settings is None
        if is_plain and (link := session.disk_link) and this_thread.cancellation is None:
            answer = link.write_plainly(query, params, name, branch, actor or session.actor)
            if answer is not None:
                return Result(answer)
        operation = "invoke_query" if query is None else "mutate"
        fields: dict[str, Any] = {"expect_mutation": True} if query is None else {"query": query}
        fields["encoding"] = "tagged"
        if params is not None:
            fields["params"] = params
        if options or (name, branch, wait, memory_limit, settings) != (None,) * 5:
            fields |= given(name=name, branch=branch, wait=seconds(wait), settings=settings)
            with_options(fields, given(memory_limit=memory_limit) | options)
        return Result(session.run_gq(operation, fields, actor, bool(wait)))

    def transaction(
        self,
        function: Callable[[Transaction], T],
        *,
        branch: str | None = None,
        actor: str | None = None,
        attempts: int = 100,
        **options: Unpack[CommitOptions],
    ) -> T:
        """Calls `function`, commits what it wrote as one commit, and returns what it returned.

        If another writer changes an answer that it saw, the function is called again, up to
        `attempts` times in all. So it should have no effect outside the transaction. If it raises,
        nothing is written.

        Args:
            options: Preconditions, `timeout`, `message` and `idempotency_key`. If that key has
                been committed already, IdempotencyConflict is raised, and nothing is written again.
        """
        fields = with_options(given(branch=branch), options)
        return run_transaction(
            function, lambda: Transaction(self._session, fields, actor), attempts
        )

    def load(
        self,
        data: _files.Rows,
        type: str | None = None,
        *,
        mode: Literal["append", "merge", "upsert", "overwrite"] = "append",
        branch: str | None = None,
        from_: str | None = None,
        ignore_column: Names | None = None,
        rejects: bool = False,
        progress: bool | OnProgress | None = None,
        actor: str | None = None,
        **options: Unpack[LoadOptions],
    ) -> Reply:
        """Loads rows of any number as one commit. If one is bad, nothing is loaded.

        Args:
            data: A data frame, or anything else that speaks Arrow; an iterable of dicts; or the
                path, the bytes or the open file of JSON, CSV or Parquet.
            type: The type of flat rows. Without it, each row names its own, as an export's do.
            mode: For a row that exists: append fails, merge replaces it, and upsert sets the
                properties given. overwrite replaces whole types.
            branch: The branch to write; by default main.
            from_: Create the branch from this one if it is missing.
            ignore_column: Columns to leave out.
            rejects: Load the good rows, and return the others in the reply's `rejects`.
            progress: Whether to show a bar, which by default a terminal or a notebook gets; or a
                function of the stage, the amount done, the total or None, and the unit.
            actor: Who writes. A server refuses any but the token's actor.
            options: How a file spells its rows, and the options of any write.
        """
        fields = given(type=type, mode=mode, branch=branch, ignore_column=strings(ignore_column))
        fields |= given(from_=from_, rejects=rejects or None)
        fields["data_file"] = (
            _files.name_of(data) if isinstance(data, str | os.PathLike) else "data"
        )
        with _files.opened_rows(data) as rows, _progress.reporting(progress) as on_progress:
            return self._session.run(
                "load", with_options(fields, options), actor, rows, on_progress
            )

    def export(
        self,
        to: _files.Destination,
        type: Names | None = None,
        *,
        format: Literal["jsonl", "parquet"] | None = None,
        branch: str | None = None,
        snapshot: str | None = None,
        at: datetime | str | None = None,
    ) -> None:
        """Writes rows as `load` reads them, to a path or a binary file, in bounded memory.

        Args:
            type: Only these types. Parquet takes exactly one.
            format: By default Parquet for a path that ends in .parquet, and else JSONL.
        """
        state = given(branch=branch, snapshot=snapshot, at=moment(at))
        if format is None and isinstance(to, str | os.PathLike):
            suffix = os.path.splitext(to)[1].lower()
            if suffix in (".csv", ".tsv", ".arrow", ".feather", ".gz", ".zst", ".xlsx"):
                raise InvalidInput(f"export writes JSONL or Parquet, not {suffix}")
            format = "parquet" if suffix == ".parquet" else "jsonl"
        if format == "parquet":
            return self._export_parquet(to, type, state)
        if format not in (None, "jsonl"):
            raise InvalidInput(f"the format is 'jsonl' or 'parquet', not {format!r}")
        return self._download(to, "export", state | given(type_names=strings(type)))

    def _export_parquet(self, to: _files.Destination, type: object, state: dict[str, Any]) -> None:
        commit = self.snapshot(**state)["graph_commit_id"]
        types = self.schema_show(snapshot=commit, types=True)["types"]
        keys = {f"{each['kind']}:{each['name']}": each for each in types}
        named = [key for key, each in keys.items() if type in (key, each["name"])]
        if len(named) != 1:
            raise InvalidInput(f"a Parquet file holds one type, out of {', '.join(keys)}")
        fields = {"snapshot": commit, "table_keys": named, "encoding": "tagged"}
        output = self._session.output("export", fields)
        with _files.created(to) as file, contextlib.closing(output):
            _parquet.write_export(file, keys[named[0]], _files.lines_of(output))

    def changes(
        self,
        *,
        branch: str | None = None,
        start: str | None = None,
        cursor: str | None = None,
        follow: bool = False,
        kind: Names | None = None,
        type: Names | None = None,
        op: Names | None = None,
    ) -> Feed:
        """Iterates over a branch's commits, each with its changes.

        Args:
            start: "beginning", "now" or "after:COMMIT". By default "now" with `follow`, and else
                "beginning".
            cursor: Instead, go on from the `cursor` of an earlier feed, or of a baseline.
            follow: Wait for new commits for ever, instead of ending at the newest.
            kind, type, op: Keep only the changes to nodes or edges, to these types, or by insert,
                update or delete.
        """
        if start and cursor:
            raise InvalidInput("give 'start' or 'cursor', not both")
        fields = given(branch=branch, kind=strings(kind), type=strings(type), op=strings(op))
        position = cursor or start or ("now" if follow else "beginning")
        return Feed(self._session, fields, position, follow)

    def changes_baseline(
        self,
        to: _files.Destination,
        *,
        branch: str | None = None,
        kind: Names | None = None,
        type: Names | None = None,
        op: Names | None = None,
    ) -> Reply:
        """Exports a branch, and returns `snapshot_commit_id` and the `resume_cursor` after it."""
        fields = given(branch=branch, kind=strings(kind), type=strings(type), op=strings(op))
        output = self._session.output("changes_baseline", fields)
        with _files.created(to) as file, contextlib.closing(output):
            lines = _files.lines_of(output)
            last = next(lines)
            for line in lines:
                file.write(last + b"\n")
                last = line
        return dict(_values.json_value(last)["baseline"])

    def stream(
        self,
        *,
        branch: str | None = None,
        actor: str | None = None,
        message: str | None = None,
        retry_seconds: float = 60,
        on_refusal: OnRefusal | None = None,
    ) -> Stream:
        """Opens a stream of writes, for a `with` block.

        Args:
            retry_seconds: How long to go on sending after a failure of the server or the store.
            on_refusal: Called with each refused line and its error, in place of raising that.
                If it raises, it still gets the other lines, and then the first exception is raised.
        """
        fields = given(branch=branch, message=message)
        return Stream(self._session, fields, actor, retry_seconds, on_refusal)

    def blob_get(
        self,
        entity: Literal["node", "edge"],
        type: str,
        id: str,
        property: str,
        *,
        offset: int | None = None,
        length: int | None = None,
        branch: str | None = None,
        snapshot: str | None = None,
        at: datetime | str | None = None,
    ) -> bytes:
        """Returns a Blob's bytes, or a part of them."""
        fields = given(entity=entity, type=type, id=id, property=property)
        fields |= given(
            offset=offset, length=length, branch=branch, snapshot=snapshot, at=moment(at)
        )
        return b"".join(self._session.output("blob_get", fields))

    def blob_download(
        self,
        entity: Literal["node", "edge"],
        type: str,
        id: str,
        property: str,
        to: _files.Destination,
        *,
        branch: str | None = None,
        snapshot: str | None = None,
        at: datetime | str | None = None,
    ) -> None:
        """Writes a Blob of any size to a path or a binary file, in bounded memory."""
        fields = given(entity=entity, type=type, id=id, property=property)
        self._download(
            to, "blob_get", fields | given(branch=branch, snapshot=snapshot, at=moment(at))
        )

    def close(self) -> None:
        """Flushes its streams, and cancels other threads' calls. Python's exit does this too."""
        self._session.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<Graph {self.uri}>"

    def __reduce__(self) -> tuple[Any, ...]:
        return self._reopen, ()

    def _download(self, to: _files.Destination, operation: str, fields: dict[str, Any]) -> None:
        output = self._session.output(operation, fields)
        with _files.created(to) as file, contextlib.closing(output):
            file.writelines(output)


def _location_of(uri: _files.Path) -> str:
    """A relative path must outlast a change of directory."""
    location = os.fsdecode(uri)
    if not location or "\0" in location:
        raise InvalidInput("the graph's path is empty, or holds a NUL")
    return location if "://" in location else os.path.abspath(os.path.expanduser(location))


def _embedded(
    location: str, actor: str | None, queries: _files.Path | None, init: str | None = None
) -> Graph:
    stored = None if queries is None else os.path.abspath(queries)
    link = partial(_core.Link.open, os.fsencode(location), os.fsencode(stored or ""))
    session = Session(location, actor, partial(link, None, None))
    session.link(partial(link, init, actor))
    return Graph(session, partial(open, location, actor=actor, queries=stored))


def open(
    uri: _files.Path,
    *,
    actor: str | None = None,
    queries: _files.Path | None = None,
    token: str | Callable[[], str] | None = None,
    ca_file: _files.Path | None = None,
) -> Graph:
    """Opens a graph in this process, or through a server, which the first call then reaches.

    Args:
        uri: A path, "s3://bucket/prefix", or "https://host", with "/graphs/ID" if the server has
            several graphs.
        actor: Who writes, unless a call names another. A server refuses any but the token's actor.
        queries: A .gq file, or a directory of them, whose queries can then be run by name. A server
            has its own instead.
        token: For a server; by default $OMNIGRAPH_BEARER_TOKEN. A function is asked for the current
            token before each call, and once a second during a long one.
        ca_file: Certificates to trust in place of the system's; by default $OMNIGRAPH_CA_FILE.
    """
    location = _location_of(uri)
    if not is_url(location):
        return _embedded(location, actor, queries)
    if any(sign in location for sign in "@?#"):
        raise UsageError("a server's URL has no password and no query; pass the token as token=")
    url, _, graph = location.rstrip("/").rpartition("/graphs/")
    if not url or "/" in graph:
        url, graph = location.rstrip("/"), ""
    chosen = os.environ.get("OMNIGRAPH_BEARER_TOKEN", "") if token is None else token
    bearer = None if callable(chosen) else chosen.strip()
    trusted = os.fsencode(ca_file or os.environ.get("OMNIGRAPH_CA_FILE", ""))
    session = Session(location, actor, partial(_core.Link.connect, url, graph, bearer, trusted))
    session.current_token = chosen if callable(chosen) else None
    return Graph(session, partial(open, location, actor=actor, token=token, ca_file=ca_file))


def create(
    uri: _files.Path,
    schema: str,
    *,
    actor: str | None = None,
    queries: _files.Path | None = None,
    message: str | None = None,
) -> Graph:
    """Makes a graph at a path or in a bucket, and opens it. A used place is AlreadyExists.

    Args:
        schema: The schema's text.
        actor, queries: As in `open`.
    """
    location = _location_of(uri)
    if is_url(location):
        raise UsageError("a server makes no graphs; create this one at its path or in its bucket")
    fields = given(schema_source=schema, message=message)
    return _embedded(location, actor, queries, encode(fields))
