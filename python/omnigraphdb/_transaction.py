"""Transactions, by the protocol of docs/transactions.md."""

import time
from collections.abc import Callable, Iterable, Mapping
from typing import Any, TypeVar

from omnigraphdb import _core, _files, _values
from omnigraphdb._errors import (
    ConstraintViolation,
    Error,
    IdempotencyConflict,
    InvalidInput,
    KeyConflict,
    PreconditionFailed,
    UsageError,
)
from omnigraphdb._result import Result
from omnigraphdb._session import Fields, Session, encode, given

T = TypeVar("T")

FIRST_PAUSE_SECONDS = 0.001
LONGEST_PAUSE_SECONDS = 0.2
# A step that once passed and now fails in one of these ways has met another writer's change.
ABOUT_ROWS = (PreconditionFailed, KeyConflict, ConstraintViolation, InvalidInput)


class _Conflict(BaseException):
    """Unwinds the caller's function, past its own `except Exception`."""


def _joined(first: str, second: str) -> str:
    """The members of two JSON objects, of which the first has some."""
    return first if second == "{}" else f"{first[:-1]},{second[1:]}"


class Transaction:
    """What the function of `Graph.transaction` reads and writes through. Each step sees the writes
    of those before it, and nobody else does until the function has returned."""

    def __init__(self, session: Session, fields: Fields, actor: str | None) -> None:
        self._session = session
        self._fields = fields | {"encoding": "tagged"}
        self._actor = actor
        self._steps: list[str] = []  # as JSON, since the caller may change its parameters later
        self._writes = False
        self._conflict: Error | None = None
        self._failure: BaseException | None = None
        self._has_ended = False

    def query(
        self,
        query: str | None = None,
        params: Mapping[str, Any] | None = None,
        *,
        name: str | None = None,
    ) -> Result:
        """Runs a read. The transaction commits only if it still has this answer."""
        return self._add(given(query=query, params=params, name=name), "read")

    def mutate(
        self,
        query: str | None = None,
        params: Mapping[str, Any] | None = None,
        *,
        name: str | None = None,
    ) -> Result:
        """Runs a mutation, as a part of the transaction's one commit."""
        return self._add(given(query=query, params=params, name=name), "mutation")

    def load(
        self, rows: Iterable[Mapping[str, Any]], type: str | None = None, *, mode: str = "append"
    ) -> Result:
        """Loads dicts, as a part of the transaction's one commit."""
        if hasattr(rows, "__arrow_c_stream__") and not isinstance(rows, Result):
            raise InvalidInput(
                "a transaction loads dicts, not a table; pass its to_dict('records'), "
                "to_dicts() or to_pylist()"
            )
        data = b"".join(_files.json_lines(rows)).decode()
        return self._add(given(data=data, type=type, mode=mode), "load")

    def _add(self, step: Fields, kind: str) -> Result:
        self._check_usable()
        text = encode(step)
        answer = self._send([*self._steps, text], dry_run=True)
        reply = _values.decode(str(answer))
        last = reply["steps"][-1]
        if kind == "read" and last["kind"] != kind:
            raise UsageError(f"'{last['query_name']}' is a mutation; run it with mutate")
        self._fields["transaction_id"] = reply["transaction_id"]
        self._steps.append(_joined(text, encode(given(if_digest=last.get("digest")))))
        self._writes |= last["kind"] != "read"
        return Result(answer.last_step(), last)

    def _check_key(self) -> None:
        """After its own commit the function would read other rows, and might fail or write nothing.
        So the key is tried first, on a write of no rows, which does not use it up."""
        if self._fields.get("idempotency_key"):
            self._send([encode({"data": "[]", "mode": "append"})], dry_run=False)

    def _commit(self) -> None:
        self._check_usable()
        if self._writes:
            self._send(self._steps, dry_run=False)

    def _check_usable(self) -> None:
        if self._has_ended:
            raise UsageError("the transaction has ended")
        if self._conflict:
            raise _Conflict
        # Nothing could check at the commit that the step would still fail.
        if self._failure:
            raise UsageError(
                "a step has failed, so the transaction cannot go on"
            ) from self._failure

    def _send(self, steps: list[str], dry_run: bool) -> _core.Answer:
        others = encode(self._fields | {"dry_run": dry_run})
        fields = _joined(others, f'{{"steps":[{",".join(steps)}]}}')
        try:
            return self._session.run_gq("transaction", fields, self._actor)
        except IdempotencyConflict as error:
            key = self._fields.get("idempotency_key")
            message = (
                f"idempotency key {key!r} has been committed already; nothing more was written"
            )
            raise IdempotencyConflict(message, error.details) from None
        except BaseException as error:
            if isinstance(error, ABOUT_ROWS) and self._is_of_earlier_step(error):
                self._conflict = error
                raise _Conflict from None
            self._failure = error
            raise

    def _is_of_earlier_step(self, error: Error) -> bool:
        return 0 < int(error.details.get("step", 0)) <= len(self._steps)


def run_transaction(
    function: Callable[[Transaction], T], begin: Callable[[], Transaction], attempts: int
) -> T:
    import random

    for attempt in range(1, max(attempts, 1) + 1):
        transaction = begin()
        try:
            transaction._check_key()
            outcome = function(transaction)
            if hasattr(outcome, "__await__"):
                raise UsageError("an async function needs a graph from open_async")
            transaction._commit()
            return outcome
        except _Conflict:
            if transaction._conflict is None:
                raise  # It is that of an enclosing transaction.
        finally:
            transaction._has_ended = True
        if attempt < attempts:
            pause = min(FIRST_PAUSE_SECONDS * 2 ** min(attempt, 16), LONGEST_PAUSE_SECONDS)
            time.sleep(random.SystemRandom().uniform(0, pause))
    assert transaction._conflict is not None
    raise transaction._conflict
