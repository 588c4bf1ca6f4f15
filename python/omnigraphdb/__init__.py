"""A typed graph database with git-like branches, in this process or through a server.

    graph = omnigraphdb.create("tasks.omni", "node Task { slug: String @key }")
    graph.load([{"slug": "design"}], type="Task")
    graph.query("query q() { match { $t: Task } return { $t.slug } }").to_pandas()

The manual is docs/python.md.
"""

from omnigraphdb import _core
from omnigraphdb._async import (
    AsyncGraph,
    AsyncStream,
    AsyncTransaction,
    create_async,
    open_async,
)
from omnigraphdb._errors import (
    AlreadyExists,
    Cancelled,
    ConstraintViolation,
    Corrupt,
    Error,
    Forbidden,
    HistoryDropped,
    IdempotencyConflict,
    InternalError,
    InvalidInput,
    InvalidQuery,
    InvalidSchema,
    KeyConflict,
    MergeConflict,
    NotFound,
    Overloaded,
    PermissionDenied,
    PreconditionFailed,
    ReadSetConflict,
    RecoveryRequired,
    ResourceLimit,
    StorageUnavailable,
    Unauthorized,
    UnsupportedFormat,
    UsageError,
    WrongCommitKind,
)
from omnigraphdb._feed import Feed
from omnigraphdb._graph import Graph, create, open
from omnigraphdb._result import Result
from omnigraphdb._stream import Stream
from omnigraphdb._transaction import Transaction

__version__: str = _core.version

__all__ = [
    "AlreadyExists",
    "AsyncGraph",
    "AsyncStream",
    "AsyncTransaction",
    "Cancelled",
    "ConstraintViolation",
    "Corrupt",
    "Error",
    "Feed",
    "Forbidden",
    "Graph",
    "HistoryDropped",
    "IdempotencyConflict",
    "InternalError",
    "InvalidInput",
    "InvalidQuery",
    "InvalidSchema",
    "KeyConflict",
    "MergeConflict",
    "NotFound",
    "Overloaded",
    "PermissionDenied",
    "PreconditionFailed",
    "ReadSetConflict",
    "RecoveryRequired",
    "ResourceLimit",
    "Result",
    "StorageUnavailable",
    "Stream",
    "Transaction",
    "Unauthorized",
    "UnsupportedFormat",
    "UsageError",
    "WrongCommitKind",
    "create",
    "create_async",
    "open",
    "open_async",
]

# Tracebacks and pickles then show the public name.
for _name in __all__:
    globals()[_name].__module__ = __name__
