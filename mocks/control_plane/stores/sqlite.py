"""The SQLite store: one file, in write-ahead mode, readable by an observer while the mock runs."""

import os
import sqlite3
from typing import Any

from ....contracts import InputError
from .base import StoreUnavailable
from .sql import SqlStore


class SqliteStore(SqlStore):
    """A store in one file."""

    backend = "sqlite"
    begin = "BEGIN IMMEDIATE"

    def __init__(self, path: str) -> None:
        self.column_types = {
            "json": "TEXT",
            "time": "TEXT",
            "position": "INTEGER PRIMARY KEY AUTOINCREMENT",
            "identity": "UNIQUE",
        }
        try:
            # It will hold runtime credentials, so a new file is for its owner alone.
            os.close(os.open(path, os.O_CREAT | os.O_RDWR, 0o600))
            self._connection = sqlite3.connect(path, isolation_level=None, check_same_thread=False)
            try:
                self.prepare()
                self.run("PRAGMA journal_mode = WAL")
                self.run("PRAGMA synchronous = NORMAL")
            except BaseException:
                self.disconnect()
                raise
        except (OSError, sqlite3.Error, StoreUnavailable) as error:
            raise InputError(f"cannot open the store {path}: {error}") from error

    def run(self, sql: str, *values: object) -> list[Any]:
        try:
            return self._connection.execute(sql, values).fetchall()
        except sqlite3.OperationalError as error:
            raise StoreUnavailable(str(error)) from error

    def table_names(self) -> set[str]:
        return {name for (name,) in self.run("SELECT name FROM sqlite_master")}

    def disconnect(self) -> None:
        self._connection.close()
