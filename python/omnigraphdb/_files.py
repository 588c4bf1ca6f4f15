"""What loads read, and where exports go."""

import contextlib
import io
import os
import stat
import sys
from collections.abc import Iterable, Iterator, Mapping
from typing import IO, Any, Protocol

from omnigraphdb import _parquet
from omnigraphdb._errors import InvalidInput
from omnigraphdb._session import check_cancellation, encode


class ArrowTable(Protocol):
    """A data frame of pandas or Polars, a table of pyarrow, a relation of DuckDB, a Result..."""

    def __arrow_c_stream__(self, requested_schema: Any = None) -> object: ...


Path = str | os.PathLike[str]
Content = Path | bytes | bytearray | memoryview | IO[bytes] | IO[str]
Rows = Content | ArrowTable | Iterable[Mapping[str, Any]]
Destination = Path | IO[bytes]

# More than this waits in a temporary file.
MOST_HELD_BYTES = 8 << 20
PIECE_BYTES = 1 << 20


def name_of(path: Path) -> str:
    """For messages."""
    return os.fsdecode(path).encode(errors="replace").decode()


@contextlib.contextmanager
def _held(pieces: Iterable[bytes]) -> Iterator[bytes | int]:
    """The pieces are all taken first, on the caller's thread. So a generator that fails has written
    nothing, and a lost reply can be settled by sending the same bytes again."""
    with contextlib.ExitStack() as cleanup:
        memory = io.BytesIO()
        sink: IO[bytes] = memory
        for piece in pieces:
            sink.write(piece)
            if sink is memory and memory.tell() > MOST_HELD_BYTES:
                import tempfile

                sink = cleanup.enter_context(tempfile.TemporaryFile())
                sink.write(memory.getvalue())
            check_cancellation()
        sink.flush()
        yield memory.getvalue() if sink is memory else sink.fileno()


def _pieces_of(file: Any) -> Iterator[bytes]:
    while piece := file.read(PIECE_BYTES):
        yield piece.encode() if isinstance(piece, str) else piece


@contextlib.contextmanager
def opened_content(data: Content) -> Iterator[bytes | int]:
    """As a job takes it."""
    with contextlib.ExitStack() as cleanup:
        if isinstance(data, bytes | bytearray | memoryview):
            yield bytes(data)
        elif isinstance(data, str | os.PathLike):
            file = cleanup.enter_context(open(data, "rb"))
            is_regular = stat.S_ISREG(os.fstat(file.fileno()).st_mode)
            yield file.fileno() if is_regular else cleanup.enter_context(_held(_pieces_of(file)))
        elif hasattr(data, "read"):
            yield cleanup.enter_context(_held(_pieces_of(data)))
        else:
            raise InvalidInput(f"expected a path, bytes or a file, not {type(data).__name__}")


def json_lines(rows: Iterable[Mapping[str, Any]]) -> Iterator[bytes]:
    if isinstance(rows, Mapping) or not isinstance(rows, Iterable):
        raise InvalidInput(f"expected a list of rows, a table or a file, not {type(rows).__name__}")
    number = 0
    for number, row in enumerate(rows, 1):
        if not isinstance(row, Mapping):
            raise InvalidInput(f"row {number}: expected a dict, not {type(row).__name__}")
        yield encode(row, f"row {number}").encode() + b"\n"
    if number == 0:
        yield b"[]"


def _records_of_pandas(frame: Any) -> Iterator[dict[str, Any]]:
    if any(frame.index.names):
        frame = frame.reset_index()
    for start in range(0, len(frame), 10_000):
        part = frame.iloc[start : start + 10_000]
        yield from part.astype(object).where(part.notna(), None).to_dict("records")


@contextlib.contextmanager
def opened_rows(data: Any) -> Iterator[object]:
    """As a job takes them."""
    is_pandas = isinstance(data, getattr(sys.modules.get("pandas"), "DataFrame", ()))
    # pandas speaks Arrow only through pyarrow.
    if is_pandas and not _parquet.has_pyarrow():
        data = _records_of_pandas(data)
    if hasattr(data, "__arrow_c_stream__"):
        try:
            stream = data.__arrow_c_stream__()
        except (TypeError, ValueError) as cause:
            raise InvalidInput(f"the table cannot be given as Arrow: {cause}") from cause
        yield stream
    elif isinstance(data, str | os.PathLike | bytes | bytearray | memoryview) or hasattr(
        data, "read"
    ):
        with opened_content(data) as content:
            yield _parquet.stream_of(content) if _parquet.is_parquet(content) else content
    else:
        with _held(json_lines(data)) as content:
            yield content


@contextlib.contextmanager
def created(to: Destination) -> Iterator[IO[bytes]]:
    """A path gets its file only once that is whole and durable."""
    if not isinstance(to, str | os.PathLike):
        yield to
        return
    if os.path.exists(to) and not os.path.isfile(to):
        with open(to, "wb") as device:
            yield device
        return
    path = os.path.realpath(to)
    draft = f"{path}.{os.urandom(6).hex()}.partial"
    try:
        with open(draft, "xb") as file:
            if os.path.exists(path):
                os.fchmod(file.fileno(), stat.S_IMODE(os.stat(path).st_mode))
            yield file
            file.flush()
            os.fsync(file.fileno())
        os.replace(draft, path)
    finally:
        with contextlib.suppress(FileNotFoundError):
            os.remove(draft)


def lines_of(pieces: Iterable[bytes]) -> Iterator[bytes]:
    """Without their line feeds, which every line has."""
    start: list[bytes] = []
    for piece in pieces:
        *whole, rest = piece.split(b"\n")
        if whole:
            whole[0] = b"".join([*start, whole[0]])
            start.clear()
        yield from whole
        start.append(rest)
