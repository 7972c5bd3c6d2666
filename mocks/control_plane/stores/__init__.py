"""Where the control plane keeps its state: memory, SQLite or PostgreSQL."""

from importlib.util import find_spec

from ....contracts import InputError
from ...core.store_location import parse_location
from .base import Document, Job, Principal, Remembered, RequestKey, Store, StoreUnavailable
from .memory import MemoryStore

__all__ = [
    "Document",
    "Job",
    "MemoryStore",
    "Principal",
    "Remembered",
    "RequestKey",
    "Store",
    "StoreUnavailable",
    "open_store",
]


def open_store(location: str) -> Store:
    """Open `memory`, a SQLite file (`sqlite:///PATH`, or a path such as `state.db`) or a PostgreSQL URL."""
    backend, address = parse_location(location)
    if backend == "memory":
        return MemoryStore()
    if backend == "sqlite":
        from .sqlite import SqliteStore

        return SqliteStore(address)
    if find_spec("psycopg") is None:
        raise InputError("a PostgreSQL store needs the extra: pip install hermes-testkit[postgres]")
    from .postgres import PostgresStore

    return PostgresStore(address)
