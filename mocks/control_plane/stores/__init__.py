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
    "parse_location",
]


_FORMS = "memory, sqlite:///PATH or postgresql://USER:PASSWORD@HOST/DATABASE"


def parse_location(location: str) -> tuple[str, str]:
    """Return a store's back end, and its path or URL. No refusal quotes it, as it may hold a password."""
    location = location.strip()
    # SQLAlchemy's spelling, such as postgresql+asyncpg://, is what EDITH's operators have.
    url = re.fullmatch(r"(\w+)(?:\+\w+)?://(.*)", location)
    scheme, rest = (url[1].lower(), url[2]) if url else ("", location)
    if scheme in ("postgres", "postgresql"):
        return "postgresql", f"postgresql://{rest}"
    if location.lower() == "memory" or (scheme, rest) == ("sqlite", "/:memory:"):
        return "memory", ""
    if scheme == "sqlite" and re.fullmatch(r"/[^?]+", rest):
        return "sqlite", rest[1:]
    if not scheme and re.fullmatch(r"[^=@]+\.(db|sqlite3?)", rest, re.IGNORECASE):
        return "sqlite", rest
    raise InputError(f"the store must be {_FORMS}")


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
