"""Parquet files, which pyarrow reads and writes."""

import itertools
import os
from collections.abc import Iterable
from typing import IO, Any

from omnigraphdb import _values
from omnigraphdb._errors import InvalidInput

MAGIC = b"PAR1"
ROWS_PER_GROUP = 65_536
BYTES_PER_GROUP = 64 << 20


def has_pyarrow() -> bool:
    from importlib.util import find_spec

    return find_spec("pyarrow") is not None


def pyarrow(part: str = "pyarrow") -> Any:
    from importlib import import_module

    try:
        return import_module(part)
    except ImportError as cause:
        raise ImportError("this needs pyarrow, which the extra `parquet` installs") from cause


def is_parquet(content: bytes | int) -> bool:
    """It starts and ends with the same mark."""
    if isinstance(content, bytes):
        return content.startswith(MAGIC) and content.endswith(MAGIC)
    last = max(0, os.fstat(content).st_size - len(MAGIC))
    return os.pread(content, len(MAGIC), 0) == os.pread(content, len(MAGIC), last) == MAGIC


def stream_of(content: bytes | int) -> object:
    arrow = pyarrow()
    source = (
        arrow.BufferReader(content) if isinstance(content, bytes) else f"/proc/self/fd/{content}"
    )
    try:
        file = pyarrow("pyarrow.parquet").ParquetFile(source)
    except (arrow.ArrowException, OSError) as cause:
        raise InvalidInput(f"the Parquet file cannot be read: {cause}") from None
    batches = file.iter_batches(batch_size=8192)
    return arrow.RecordBatchReader.from_batches(file.schema_arrow, batches).__arrow_c_stream__()


def write_batches(file: IO[bytes], schema: Any, batches: Iterable[Any]) -> None:
    with pyarrow("pyarrow.parquet").ParquetWriter(file, schema) as writer:
        group: list[Any] = []
        rows = size = 0
        for batch in itertools.chain(batches, [None]):
            if batch is not None:
                group.append(batch)
                rows, size = rows + batch.num_rows, size + batch.nbytes
            if group and (batch is None or rows >= ROWS_PER_GROUP or size >= BYTES_PER_GROUP):
                writer.write_table(pyarrow().Table.from_batches(group, schema))
                group, rows, size = [], 0, 0


def _arrow_type(spelling: str) -> Any:
    arrow = pyarrow()
    spelling = spelling.removesuffix("?")
    if spelling.startswith("["):
        return arrow.list_(_arrow_type(spelling[1:-1]))
    # Parquet's reader cannot take null for a list of a fixed size.
    if spelling.startswith("Vector("):
        return arrow.list_(arrow.float32())
    if spelling == "DateTime":
        return arrow.timestamp("ms", "UTC")
    names = {"Bool": "bool", "Date": "date32", "Blob": "binary", "I32": "int32", "I64": "int64"}
    names |= {"U32": "uint32", "U64": "uint64", "F32": "float32", "F64": "float64"}
    return arrow.type_for_alias(names.get(spelling, "string"))


def _stored_blob(image: str) -> Any:
    if image.startswith(_values.BLOB_PREFIX):
        return _values.TAGS["$blob"](image)
    raise InvalidInput(f"Parquet cannot hold the external Blob {image!r}; export JSONL instead")


def write_export(file: IO[bytes], outline: dict[str, Any], lines: Iterable[bytes]) -> None:
    """Writes the exported lines of one type, in the columns that a load takes."""
    arrow = pyarrow()
    columns = {each["name"]: _arrow_type(each["type"]) for each in outline["properties"]}
    own = ["from", "to"] if outline["kind"] == "edge" else []
    if not any(each["key"] for each in outline["properties"]):
        own.insert(0, "id")
    reserved = {"id": "@id", "from": "@src", "to": "@dst"}
    own_names = {member: reserved[member] if member in columns else member for member in own}
    schema = arrow.schema({name: arrow.string() for name in own_names.values()} | columns)
    decode = _values.decoder(_values.TAGS | {"$json": str, "$vector": list, "$blob": _stored_blob})

    def batches() -> Iterable[Any]:
        rows, size = [], 0
        for text in lines:
            line = decode(text.decode())
            ends = {name: line[member] for member, name in own_names.items() if member in line}
            rows.append(line["data"] | ends)
            size += len(text)
            if size >= 4 << 20:
                yield arrow.RecordBatch.from_pylist(rows, schema)
                rows, size = [], 0
        yield arrow.RecordBatch.from_pylist(rows, schema)

    write_batches(file, schema, batches())
