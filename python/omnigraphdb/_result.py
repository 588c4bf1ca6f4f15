"""The rows of a query or a mutation."""

import contextlib
import os
from collections.abc import AsyncIterator, Callable, Iterator
from typing import Any, overload

from omnigraphdb import _core, _display, _files, _parquet, _values
from omnigraphdb._errors import Error
from omnigraphdb._threads import in_thread

Row = dict[str, Any]


class Result:
    """What a query or a mutation answered. It is a sequence of rows, each a dict.

    A large result is fetched a batch at a time, so a loop over it or a reader of Arrow needs little
    memory. Each further pass over a large one runs the query again, on the same commit.
    """

    __slots__ = ("_again", "_batches", "_process", "_reply", "_rows", "_text", "_unread")

    def __init__(
        self,
        reply: _core.Reply | str | dict[str, Any],
        batches: _core.Rows | None = None,
        again: Callable[[str], _core.Rows] | None = None,
    ) -> None:
        """`again` runs the query on a commit, and comes only with rows that are not whole."""
        self._reply = self._text = reply
        self._batches = batches
        self._rows: list[Row] | None = None
        self._unread: list[_core.Rows] | None = None
        if batches is not None and again is not None:
            self._batches = batches.first_batch_alone()
            self._unread = [batches]
            self._again = again
            self._process = os.getpid()

    @property
    def details(self) -> dict[str, Any]:
        """The reply without its rows, with the members that `--json` prints."""
        left_out = ("rows", "row_type")
        return {name: value for name, value in self._decoded().items() if name not in left_out}

    @property
    def columns(self) -> list[str]:
        """The names of the columns."""
        return list(self._decoded().get("columns", []))

    @property
    def commit_id(self) -> str | None:
        """The commit that a query read, or that a mutation made. None if it wrote nothing."""
        details = self._decoded()
        return dict(details.get("commit") or details).get("graph_commit_id")

    @property
    def affected_nodes(self) -> int:
        """How many nodes a mutation wrote."""
        return self._count("affected_nodes")

    @property
    def affected_edges(self) -> int:
        """How many edges a mutation wrote."""
        return self._count("affected_edges")

    @property
    def rows(self) -> list[Row]:
        """All the rows, which the result then keeps."""
        if self._rows is None:
            if self._batches is None:
                self._rows = self._decoded().get("rows", [])
            elif self._unread is None:
                self._rows = self._batches.first_batch()
            else:
                self._rows = list(self._each_row())
        return self._rows

    def to_arrow(self) -> Any:
        """A pyarrow.Table."""
        arrow = _parquet.pyarrow()
        if not self._has_types():
            return arrow.table(self._by_column())
        with self._arrow_pass() as rows:
            return arrow.table(rows)

    def to_pandas(self) -> Any:
        """A pandas.DataFrame. It is far quicker if pyarrow is installed."""
        import pandas

        # Without a mask, integers beside a null would become floats, and lose digits.
        if not self._has_types() or not _parquet.has_pyarrow():
            columns = self._by_column()
            for name, values in columns.items():
                if set(map(type, values)) in ({int, type(None)}, {bool, type(None)}):
                    columns[name] = pandas.array(values)
            return pandas.DataFrame(columns)
        table = self.to_arrow()
        frame = table.to_pandas()
        masked = {"int32": "Int32", "int64": "Int64", "uint32": "UInt32", "uint64": "UInt64"}
        for name, column in zip(table.column_names, table.columns, strict=True):
            if column.null_count and (kind := (masked | {"bool": "boolean"}).get(str(column.type))):
                frame[name] = pandas.api.types.pandas_dtype(kind).__from_arrow__(column)
        return frame

    def to_polars(self) -> Any:
        """A polars.DataFrame."""
        import polars

        if not self._has_types():
            return polars.DataFrame(self._by_column())
        with self._arrow_pass() as rows:
            return polars.DataFrame(rows)

    def to_parquet(self, to: _files.Destination) -> None:
        """Writes a Parquet file, to a path or a binary file, in bounded memory."""
        with _files.created(to) as file, self._arrow_pass() as rows:
            reader = _parquet.pyarrow().RecordBatchReader.from_stream(rows)
            _parquet.write_batches(file, reader.schema, reader)

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        if not self._has_types():
            return self.to_arrow().__arrow_c_stream__()
        return self._new_pass().arrow_stream()

    def __len__(self) -> int:
        return len(self.rows) if self._batches is None else self._batches.row_count

    def __bool__(self) -> bool:
        """Whether it has a row, or wrote one."""
        return len(self) > 0 or self.affected_nodes + self.affected_edges > 0

    def __iter__(self) -> Iterator[Row]:
        is_at_hand = self._unread is None or self._rows is not None
        return iter(self.rows) if is_at_hand else self._each_row()

    async def __aiter__(self) -> AsyncIterator[Row]:
        if self._unread is None or self._rows is not None:
            for row in self.rows:
                yield row
            return
        batches = await in_thread(self._new_pass)
        while (batch := await in_thread(batches.next_batch)) is not None:
            for row in batch:
                yield row

    @overload
    def __getitem__(self, index: int) -> Row: ...
    @overload
    def __getitem__(self, index: slice) -> list[Row]: ...
    def __getitem__(self, index: int | slice) -> Row | list[Row]:
        return self.rows[index]

    def __repr__(self) -> str:
        if "columns" not in self._decoded():
            return f"<Result: {self.affected_nodes} nodes and {self.affected_edges} edges written>"
        return _display.as_text(self.columns, self._preview(), len(self))

    def _repr_html_(self) -> str | None:
        if "columns" not in self._decoded():
            return None
        return _display.as_html(self.columns, self._preview(), len(self))

    def __reduce__(self) -> tuple[Any, ...]:
        if "row_type" in self._decoded():
            return Result, (str(self._text),)
        if self._batches is not None:
            try:
                return _unpickled, (self.details, self._new_pass().pack(), len(self))
            except Error:
                # A large query runs again, which a closed graph or a cleanup may prevent.
                if self._rows is None:
                    raise
        return Result, (self.details | {"rows": self.rows},)

    def _decoded(self) -> Any:
        reply = self._reply
        if not isinstance(reply, dict):
            reply = self._reply = _values.decode(str(reply))
        return reply

    def _count(self, member: str) -> int:
        reply = self._reply
        if isinstance(reply, _core.Reply):
            return reply.count(member)
        return int(self._decoded().get(member, 0))

    def _has_types(self) -> bool:
        """A write's rows become columns when those are first wanted. A statement's never do."""
        has_text = not isinstance(self._text, dict)
        if self._batches is None and has_text and "row_type" in self._decoded():
            self._batches = _core.Rows.of_reply(str(self._text))
        return self._batches is not None

    def _preview(self) -> list[Row]:
        # Whoever looks at a result may come back to it later than a server will wait.
        if self._unread:
            self._unread.clear()
        return self.rows if self._batches is None else self._batches.first_batch()

    def _by_column(self) -> dict[str, Any]:
        return {name: [row.get(name) for row in self.rows] for name in self.columns}

    def _new_pass(self) -> _core.Rows:
        assert self._batches is not None
        if self._unread is None:
            return self._batches.first_batch_alone()
        with contextlib.suppress(IndexError):
            if self._process == os.getpid():
                return self._unread.pop()
        return self._again(self.details["graph_commit_id"])

    def _each_row(self) -> Iterator[Row]:
        batches = self._new_pass()
        while (batch := batches.next_batch()) is not None:
            yield from batch

    @contextlib.contextmanager
    def _arrow_pass(self) -> Iterator[object]:
        """A reader of Arrow gets only the text of a failure. This raises the failure itself."""
        if not self._has_types():
            yield self
            return
        batches = self._new_pass()
        try:
            yield _ArrowPass(batches)
        except Exception:
            batches.raise_failure()
            raise


def _unpickled(details: dict[str, Any], packed: bytes, row_count: int) -> Result:
    batches = _core.Rows.unpack(packed, row_count)
    if batches.is_whole:
        return Result(details, batches)
    return Result(details, batches, lambda _commit: _core.Rows.unpack(packed, row_count))


class _ArrowPass:
    def __init__(self, batches: _core.Rows) -> None:
        self._batches = batches

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return self._batches.arrow_stream()
