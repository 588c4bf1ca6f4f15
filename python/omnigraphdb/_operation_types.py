"""What the generated methods have in common."""

import os
from collections.abc import Mapping
from datetime import timedelta
from typing import Any, Literal, TypedDict

from omnigraphdb import _files
from omnigraphdb._session import Fields, Session, seconds

Reply = dict[str, Any]
# Seconds, or text such as "500ms" or "7d".
Duration = float | str | timedelta


class _Unset:
    def __repr__(self) -> str:
        return "UNSET"


# The default of a precondition. None is refused, so that a lost variable cannot drop one.
UNSET: Any = _Unset()


class CommitOptions(TypedDict, total=False):
    """What every call that commits may ask for: see docs/writes.md."""

    if_commit: str
    if_manifest_version: int
    if_table_versions: Mapping[str, int]
    idempotency_key: str | None
    timeout: Duration | None
    message: str | None


class WriteOptions(CommitOptions, total=False):
    """The same for all but a transaction, which is always run again after a conflict."""

    on_conflict: Literal["fail", "retry"]


def with_options(fields: Fields, options: Mapping[str, Any]) -> Fields:
    for name, value in options.items():
        if value is not UNSET:
            fields[name] = seconds(value)
    return fields


def strings(value: object) -> object:
    """One name will do for a list of them."""
    return [value] if isinstance(value, str) else value


def place(path: _files.Path | None) -> str | None:
    return None if path is None else os.fsdecode(path)


class Caller:
    _session: Session

    def _call(
        self,
        operation: str,
        fields: Fields,
        options: Mapping[str, Any] | None = None,
        actor: str | None = None,
        data: _files.Content | None = None,
    ) -> Reply:
        fields = with_options(fields, options or {})
        if data is None:
            return self._session.run(operation, fields, actor)
        with _files.opened_content(data) as content:
            return self._session.run(operation, fields, actor, content)
