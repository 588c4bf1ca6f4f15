"""The rows of a query or a mutation."""

import contextlib
from collections.abc import AsyncIterator, Iterator
from typing import Any, overload

from omnigraphdb import _core, _display, _files, _parquet, _values
from omnigraphdb._session import read_before_fork
from omnigraphdb._threads import in_thread

Row = dict[str, Any]


class Result:
    """What a query or a mutation answered. It is a sequence of rows, each a dict.

    A large result comes a batch at a time, so a loop over it or a reader of Arrow needs little
    memory. The batches are kept in a temporary file, and every pass has the same rows.
    """

    __slots__ = ("_answer", "_reply", "_rows")

    def __init__(self, answer: _core.Answer, reply: dict[str, Any] | None = None) -> None:
        """`reply` is the answer's JSON, if that has been decoded already."""
        self._answer = answer
        self._reply = reply
        self._rows: list[Row] | None = None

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
        return self._answer.count("affected_nodes")

    @property
    def affected_edges(self) -> int:
        """How many edges a mutation wrote."""
        return self._answer.count("affected_edges")

    @property
    def rows(self) -> list[Row]:
        """All the rows, which the result then keeps."""
        if self._rows is None:
            if self._answer.is_large:
                self._rows = list(_each_row(self._answer.new_pass()))
            elif self._answer.has_types:
                self._rows = self._answer.first_rows()
            else:
                self._rows = self._decoded().get("rows", [])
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
        return self._answer.new_pass().arrow_stream()

    def __len__(self) -> int:
        return self._answer.row_count if self._answer.has_types else len(self.rows)

    def __bool__(self) -> bool:
        """Whether it has a row, or wrote one."""
        return len(self) > 0 or self.affected_nodes + self.affected_edges > 0

    def __iter__(self) -> Iterator[Row]:
        if self._rows is None and self._answer.is_large:
            return _each_row(self._answer.new_pass())
        return iter(self.rows)

    def __aiter__(self) -> AsyncIterator[Row]:
        if self._rows is None and self._answer.is_large:
            return _each_row_async([], self._answer.new_pass())
        return _each_row_async(self.rows, None)

    @overload
    def __getitem__(self, index: int) -> Row: ...
    @overload
    def __getitem__(self, index: slice) -> list[Row]: ...
    def __getitem__(self, index: int | slice) -> Row | list[Row]:
        # For a look-up, even the call of a property counts.
        if self._rows is None and (rows := self._answer.few_rows()):
            self._rows = rows
        return (self._rows or self.rows)[index]

    def __repr__(self) -> str:
        if "columns" not in self._decoded():
            return f"<Result: {self.affected_nodes} nodes and {self.affected_edges} edges written>"
        return _display.as_text(self.columns, self._preview(), len(self))

    def _repr_html_(self) -> str | None:
        if "columns" not in self._decoded():
            return None
        return _display.as_html(self.columns, self._preview(), len(self))

    def __reduce__(self) -> tuple[Any, ...]:
        has_rows_apart = self._answer.has_types and "row_type" not in self._decoded()
        packed_rows = self._answer.new_pass().pack() if has_rows_apart else None
        return _unpickled, (str(self._answer), packed_rows)

    def _decoded(self) -> Any:
        if self._reply is None:
            self._reply = _values.decode(str(self._answer))
        return self._reply

    def _has_types(self) -> bool:
        """Rows in a write's JSON become columns when first wanted. A statement's never do."""
        if not self._answer.has_types and "row_type" in self._decoded():
            self._answer.give_rows_types()
        return self._answer.has_types

    def _preview(self) -> list[Row]:
        return self._answer.first_rows() if self._answer.is_large else self.rows

    def _by_column(self) -> dict[str, Any]:
        return {name: [row.get(name) for row in self.rows] for name in self.columns}

    @contextlib.contextmanager
    def _arrow_pass(self) -> Iterator[object]:
        """A reader of Arrow gets only the text of a failure. This raises the failure itself."""
        if not self._has_types():
            yield self
            return
        batches = self._answer.new_pass()
        try:
            yield _ArrowPass(batches)
        except Exception:
            batches.raise_failure()
            raise


# These do not hold the result, since the batches of one that nobody holds need not be kept.
def _each_row(batches: _core.Pass) -> Iterator[Row]:
    while (rows := batches.next_rows()) is not None:
        yield from rows


async def _each_row_async(at_hand: list[Row], batches: _core.Pass | None) -> AsyncIterator[Row]:
    rows: list[Row] | None = at_hand
    while rows is not None:
        for row in rows:
            yield row
        rows = await in_thread(batches.next_rows) if batches else None


def _unpickled(text: str, packed_rows: bytes | None) -> Result:
    answer = _core.Answer.unpickle(text, packed_rows)
    if answer.is_large:
        read_before_fork(answer)
    return Result(answer)


class _ArrowPass:
    def __init__(self, batches: _core.Pass) -> None:
        self._batches = batches

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return self._batches.arrow_stream()
