"""Where the control plane keeps its state: memory, SQLite or PostgreSQL."""

import re
from importlib.util import find_spec

from ....contracts import InputError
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


def open_store(location: str | None) -> Store:
    """Open `memory`, a SQLite file (a path or `sqlite:///path`) or a `postgresql://` URL."""
    if not location or location == "memory":
        return MemoryStore()
    # SQLAlchemy's spelling, such as postgresql+asyncpg://, is what EDITH's operators have.
    url = re.fullmatch(r"(\w+)(?:\+\w+)?://(.*)", location)
    scheme, rest = (url[1].lower(), url[2]) if url else ("sqlite", f"/{location}")
    if scheme == "sqlite":
        from .sqlite import SqliteStore

        return SqliteStore(rest.removeprefix("/"))
    if scheme not in ("postgres", "postgresql"):
        raise InputError(f"unknown store {scheme}://: use memory, a SQLite file or postgresql://")
    if find_spec("psycopg") is None:
        raise InputError("a PostgreSQL store needs the extra: pip install hermes-testkit[postgres]")
    from .postgres import PostgresStore

    return PostgresStore(f"postgresql://{rest}")
