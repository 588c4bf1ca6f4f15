"""One exception for each reason of docs/errors.md."""

from typing import Any, ClassVar

from omnigraphdb import _values


class Error(Exception):
    """Any failure that the database reports. `details` is the error's whole body."""

    reason: ClassVar[str] = "internal"

    def __init__(self, message: str, details: dict[str, Any] | None = None) -> None:
        super().__init__(message)
        self.details = details or {}

    @property
    def effects(self) -> str:
        """What the call has changed: "none", "partial" or "unknown"."""
        return str(self.details.get("disposition", {}).get("effects", "none"))

    @property
    def action(self) -> str:
        """What to do next: "fix", "refresh", "retry" or "recover"."""
        return str(self.details.get("disposition", {}).get("action", "fix"))


class UsageError(Error):
    """The call does not apply to this graph, or the graph has been closed."""

    reason = "usage"


class InvalidQuery(Error):
    """The GQ is wrong. `details["diagnostic"]` has the line and the column."""

    reason = "invalid_query"


class InvalidSchema(Error):
    """The schema is wrong. `details["diagnostic"]` has the line and the column."""

    reason = "invalid_schema"


class InvalidInput(Error):
    """An argument, a parameter or a row is wrong."""

    reason = "invalid_input"


class ConstraintViolation(Error):
    """The write would break a rule of the schema."""

    reason = "constraint_violation"


class Unauthorized(Error):
    """The server got no token, or does not know it."""

    reason = "unauthorized"


class Forbidden(Error):
    """The server's policy refuses, or the token is not that of the actor who was named."""

    reason = "forbidden"


class NotFound(Error):
    """There is no such graph, branch, commit, row or stored query."""

    reason = "not_found"


class AlreadyExists(Error):
    """The place of a new graph, or the name of a new branch, is taken."""

    reason = "already_exists"


class HistoryDropped(Error):
    """Cleanup has removed the commit."""

    reason = "history_dropped"


class PreconditionFailed(Error):
    """A guard or a precondition does not hold, so nothing was written."""

    reason = "precondition_failed"

    @property
    def kind(self) -> str:
        """What was tested, such as "guard", "commit" or "etag"."""
        return str(self._failure.get("kind", ""))

    @property
    def id(self) -> str | None:
        """The row that failed a guard."""
        return self._failure.get("id")

    @property
    def values(self) -> dict[str, Any]:
        """That row's values of the properties that the guard reads."""
        return dict(self._failure.get("values") or {})

    @property
    def _failure(self) -> dict[str, Any]:
        return dict(self.details.get("precondition_failure") or {})


class ReadSetConflict(Error):
    """Another writer changed the rows that the mutation matched. It can be sent again."""

    reason = "read_set_conflict"


class KeyConflict(Error):
    """A row with that id exists."""

    reason = "key_conflict"


class MergeConflict(Error):
    """Both branches changed the same rows."""

    reason = "merge_conflict"

    @property
    def conflicts(self) -> list[dict[str, Any]]:
        """Each with its row's `base`, `source` and `target`."""
        return list(self.details.get("merge_conflicts", []))


class IdempotencyConflict(Error):
    """The idempotency key was used for another request."""

    reason = "idempotency_conflict"


class WrongCommitKind(Error):
    """The commit is published, unpublished or unattached, and the call needs another kind."""

    reason = "wrong_commit_kind"


class ResourceLimit(Error):
    """The call passed a limit on time, memory or size."""

    reason = "resource_limit"


class Overloaded(Error):
    """There were too many requests, or the write's timeout passed. It can be sent again."""

    reason = "overloaded"


class Cancelled(Error):
    """The graph was closed during the call, or the server is stopping."""

    reason = "cancelled"


class StorageUnavailable(Error):
    """The store or the server cannot be reached, and nothing was written."""

    reason = "storage_unavailable"


class RecoveryRequired(Error):
    """The write may or may not have happened. One of the two attributes settles it."""

    reason = "recovery_required"

    @property
    def operation_id(self) -> str | None:
        """To pass to `Graph.operation_status`."""
        return dict(self.details.get("recovery_required") or {}).get("operation_id")

    @property
    def idempotency_key(self) -> str | None:
        """To pass with the same call again."""
        return dict(self.details.get("recovery_required") or {}).get("idempotency_key")


class PermissionDenied(Error):
    """This process lacks a permission on a file or in the bucket."""

    reason = "permission_denied"


class Corrupt(Error):
    """A stored object is damaged."""

    reason = "corrupt"


class UnsupportedFormat(Error):
    """The graph is of a newer release, or is no graph."""

    reason = "unsupported_format"


class InternalError(Error):
    """A bug in the database."""

    reason = "internal"


BY_REASON = {kind.reason: kind for kind in Error.__subclasses__()}


def error_of(body: str) -> Error:
    """The exception for an error's body. The engine calls this."""
    details = _values.json_value(body)
    kind = BY_REASON.get(details["reason"], UsageError)
    failure = details.get("precondition_failure") or {}
    if failure.get("kind") == "guard":
        details = _values.decode(body)
    # A caller who catches a lost claim must not take this for one.
    if failure.get("kind") == "actor":
        kind = Forbidden
    return kind(details["error"], details)
