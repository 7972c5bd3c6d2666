"""The PostgreSQL store: one connection, made again when the server has gone and come back."""

import selectors
from typing import Any, LiteralString, cast

import psycopg

from ....contracts import InputError
from .base import StoreUnavailable
from .sql import SqlStore

# Plans are cached while the tables are still small, when a full scan or a sort looks cheapest.
_SESSION = (
    "SET enable_seqscan = off; SET enable_bitmapscan = off; SET enable_sort = off;"
    " SET jit = off; SET statement_timeout = '10s'"
)
_SCHEMA_LOCK = 0x6865726D6573


class PostgresStore(SqlStore):
    """A store that several replicas can share."""

    backend = "postgresql"
    begin = "BEGIN"

    def __init__(self, url: str) -> None:
        self.column_types = {
            # Not JSONB, which refuses "\u0000" and reorders keys.
            "json": "JSON",
            "time": "TIMESTAMPTZ",
            "position": "BIGSERIAL",
            "identity": "PRIMARY KEY",
        }
        self._url = url
        try:
            self._connect()
        except psycopg.ProgrammingError:
            # The library's message would quote the URL, password included.
            raise InputError("the store is not a valid PostgreSQL URL") from None
        except psycopg.Error as error:
            raise InputError(f"cannot reach the PostgreSQL store: {error}") from error
        try:
            self.prepare()
        except (psycopg.Error, StoreUnavailable, InputError) as error:
            self.disconnect()
            raise InputError(f"cannot use the PostgreSQL store: {error}") from error

    def _connect(self) -> None:
        self._connection = psycopg.connect(self._url, autocommit=True, connect_timeout=5)
        self._cursor = self._connection.execute(_SESSION)

    def _is_lost(self) -> bool:
        """An idle connection has something to read only when the server has said goodbye."""
        if self._connection.closed:
            return True
        with selectors.DefaultSelector() as selector:
            selector.register(self._connection.fileno(), selectors.EVENT_READ)
            return bool(selector.select(0))

    def run(self, sql: str, *values: object) -> list[Any]:
        # TEXT cannot hold NUL. JSON has escaped it already, so this touches only ids and filters.
        safe = [v.replace("\0", "\ufffd") if isinstance(v, str) else v for v in values]
        try:
            if not self.in_transaction and self._is_lost():
                self.disconnect()
                self._connect()
            self._cursor.execute(cast("LiteralString", sql.replace("?", "%s")), safe)
            return self._cursor.fetchall() if self._cursor.rownumber is not None else []
        except psycopg.OperationalError as error:
            raise StoreUnavailable(str(error)) from error

    def table_names(self) -> set[str]:
        self.run(f"SELECT pg_advisory_xact_lock({_SCHEMA_LOCK})")
        rows = self.run("SELECT tablename FROM pg_tables WHERE schemaname = current_schema()")
        return {name for (name,) in rows}

    def disconnect(self) -> None:
        self._connection.close()
