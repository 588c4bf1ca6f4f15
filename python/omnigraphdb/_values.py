"""Between Python's values and those of the graph.

A program that only looks things up needs no JSON, so modules are imported where they are used.
"""

import os
import re
import sys
from collections.abc import Callable, Mapping, Sequence, Set
from datetime import UTC, date, datetime, timedelta
from enum import Enum
from functools import cache
from typing import Any

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
EPOCH_ORDINAL = EPOCH.toordinal()
BLOB_PREFIX = "base64:"
# A String refuses a value under this tag, and a Json holds only its text.
TIME_TAG = "$iso8601"
# `json` cannot write a number with given digits. So a Decimal is written as a string that starts
# with this, which no caller's does, and then loses its quotes.
DECIMAL_MARK = f"decimal-{os.urandom(12).hex()}:"


def _is_instance(value: object, module: str, name: str) -> bool:
    """Without importing the module, which a caller who has such a value has done."""
    kind = getattr(sys.modules.get(module), name, None)
    return kind is not None and isinstance(value, kind)


def _time_of_numpy(value: Any) -> Any:
    """NumPy gives a bare count of the value's own unit for what `datetime` cannot hold."""
    time = value.astype(str(value.dtype).replace("[ns]", "[us]")).tolist()
    if isinstance(time, int):
        raise ValueError(f"{value!r} does not fit Python's own times; give it as text")
    return time


def _for_json(value: Any) -> Any:
    if isinstance(value, date):
        return {TIME_TAG: value.isoformat()} if value == value else None  # pandas' NaT is a date
    if isinstance(value, timedelta):
        return {TIME_TAG: f"{'-' if value.days < 0 else ''}PT{abs(value).total_seconds():.3f}S"}
    if isinstance(value, bytes | bytearray | memoryview):
        from binascii import b2a_base64

        return {"$blob": BLOB_PREFIX + b2a_base64(value, newline=False).decode()}
    if hasattr(value, "tolist"):
        if getattr(getattr(value, "dtype", None), "kind", None) in ("M", "m"):
            return list(value) if value.ndim else _time_of_numpy(value)
        return value.tolist()
    if isinstance(value, Enum):
        return value.value
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, Sequence | Set):
        return list(value)
    if _is_instance(value, "uuid", "UUID"):
        return str(value)
    if _is_instance(value, "decimal", "Decimal"):
        if not value.is_finite():
            raise ValueError(f"{value} is not a finite number")
        is_integer = value.adjusted() < 20 and value == value.to_integral_value()
        return int(value) if is_integer else f"{DECIMAL_MARK}{value}"
    if value is getattr(sys.modules.get("pandas"), "NA", None):
        return None
    if isinstance(value, os.PathLike):
        raise TypeError("expected text, not a path; pass the file's read_text(), or str(path)")
    raise TypeError(f"the graph has no type for a value of {type(value).__name__}")


@cache
def _json() -> Any:
    import json

    return json


@cache
def _marked_encoder() -> Callable[[object], str]:
    import json

    return json.JSONEncoder(
        separators=(",", ":"), allow_nan=False, check_circular=False, default=_for_json
    ).encode


def encode(value: object) -> str:
    """Raises TypeError, ValueError or RecursionError for what the graph cannot take."""
    text = _marked_encoder()(value)
    return re.sub(f'"{DECIMAL_MARK}([^"]*)"', r"\1", text) if DECIMAL_MARK in text else text


def _exact_number(digits: str) -> Any:
    from decimal import Decimal

    return float(digits) if repr(float(digits)) == digits else Decimal(digits)


def as_encoded(text: str) -> Any:
    """What `encode` turns into this very text."""
    return _json().loads(text, parse_float=_exact_number)


def date_of_days(days: int) -> date:
    return date.fromordinal(EPOCH_ORDINAL + days)


def datetime_of_milliseconds(milliseconds: int) -> datetime:
    return EPOCH + timedelta(0, 0, 0, milliseconds)


@cache
def _vector_maker() -> Callable[[bytearray], Any]:
    try:
        import numpy
    except ImportError:
        from array import array

        return lambda floats: array("f", floats)
    return lambda floats: numpy.frombuffer(floats, numpy.float32)


def vector_of_bytes(floats: bytearray) -> Any:
    return _vector_maker()(floats)


def _vector_of_numbers(items: list[Any]) -> Any:
    from array import array

    return vector_of_bytes(bytearray(array("f", map(float, items))))


def json_value(text: str | bytes) -> Any:
    return _json().loads(text)


def _moment(parse: Callable[[str], date]) -> Callable[[str], date | str]:
    """Python's years run from 1 to 9999. A moment outside them stays text."""
    return lambda text: text if text.startswith(("-", "+", "0000")) else parse(text)


def _blob(image: str | dict[str, Any]) -> Any:
    """An external URI stays text, and a large Blob its size and ETag."""
    if isinstance(image, str) and image.startswith(BLOB_PREFIX):
        from binascii import a2b_base64

        return a2b_base64(image[len(BLOB_PREFIX) :])
    return image


TAGS: dict[str, Callable[[Any], Any]] = {
    "$date": _moment(date.fromisoformat),
    "$datetime": _moment(datetime.fromisoformat),
    "$float": float,
    "$vector": _vector_of_numbers,
    "$json": json_value,
    "$blob": _blob,
}


def decoder(tags: dict[str, Callable[[Any], Any]]) -> Callable[[str], Any]:
    """Reads JSON in the encoding `tagged`."""

    def untagged(members: dict[str, Any]) -> Any:
        if len(members) == 1:
            ((tag, value),) = members.items()
            if tag in tags:
                return tags[tag](value)
        return members

    tagged = cache(lambda: _json().JSONDecoder(object_hook=untagged))
    return lambda text: tagged().decode(text) if '{"$' in text else json_value(text)


decode = decoder(TAGS)
