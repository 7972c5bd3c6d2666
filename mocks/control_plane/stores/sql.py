"""The SQL that SQLite and PostgreSQL share, on the three tables of EDITH 0.4.0.

`resources` has extra columns for creation order and the indexed fields, so a page costs the same
however much is stored.
"""

from abc import abstractmethod
from collections.abc import Collection, Generator, Mapping, Sequence
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta
from typing import Any

import orjson

from ....contracts import InputError
from .base import (
    INDEXED,
    Document,
    Job,
    Principal,
    Remembered,
    RequestKey,
    Store,
    StoreUnavailable,
    indexed_values,
)

SCHEMA_VERSION = 1
# Longer than any request may run, so only a crashed process leaves a key this old unanswered.
ABANDONED_KEY_SECONDS = 330

_COLUMNS = {name: "by_" + name.removesuffix("Id") for name in INDEXED}
_OWNED = "tenant_id = ? AND subject_id = ? AND kind = ?"
_ONE = f"{_OWNED} AND resource_id = ?"
_UNCHANGED = f"{_ONE} AND version = ? AND position = ?"
_KEY = "operation_id = ? AND idempotency_key = ? AND tenant_id = ? AND subject_id = ?"
_SELECT = "SELECT CAST(payload AS TEXT), version, position FROM resources WHERE "
_INSERT = (
    "INSERT INTO resources (tenant_id, subject_id, kind, resource_id, payload, created_at,"
    f" updated_at, {', '.join(_COLUMNS.values())}, version)"
    f" VALUES ({'?, ' * (7 + len(_COLUMNS))}1) ON CONFLICT DO NOTHING RETURNING position"
)
_UPDATE = (
    "UPDATE resources SET version = version + 1, payload = ?, updated_at = ?,"
    f" {', '.join(f'{column} = ?' for column in _COLUMNS.values())}"
    f" WHERE {_UNCHANGED} RETURNING version"
)

_TABLES = (
    """CREATE TABLE resources (
        kind TEXT NOT NULL, resource_id TEXT NOT NULL, tenant_id TEXT NOT NULL,
        subject_id TEXT NOT NULL, payload {json} NOT NULL, version INTEGER NOT NULL,
        created_at {time} NOT NULL, updated_at {time} NOT NULL, {indexed},
        position {position}, {identity} (kind, resource_id, tenant_id, subject_id))""",
    # Every index is partial, so that only the queries it is meant for can choose it.
    "CREATE INDEX resources_in_order ON resources (tenant_id, subject_id, kind, position) WHERE version > 0",
    *(
        f"CREATE INDEX resources_{column} ON resources"
        f" (tenant_id, subject_id, kind, {column}, position) WHERE {column} IS NOT NULL"
        for column in _COLUMNS.values()
    ),
    """CREATE TABLE jobs (
        job_id TEXT PRIMARY KEY, kind TEXT NOT NULL, tenant_id TEXT NOT NULL,
        subject_id TEXT NOT NULL, status TEXT NOT NULL, payload {json} NOT NULL, result {json},
        error {json}, logs {json}, cancel_requested BOOLEAN NOT NULL DEFAULT FALSE,
        worker_id TEXT, heartbeat_at {time}, created_at {time} NOT NULL, started_at {time},
        completed_at {time})""",
    "CREATE INDEX jobs_open ON jobs (heartbeat_at) WHERE completed_at IS NULL",
    """CREATE TABLE idempotency_records (
        operation_id TEXT NOT NULL, idempotency_key TEXT NOT NULL, tenant_id TEXT NOT NULL,
        subject_id TEXT NOT NULL, request_hash TEXT NOT NULL, state TEXT NOT NULL,
        status_code INTEGER, response {json}, created_at {time} NOT NULL,
        PRIMARY KEY (operation_id, idempotency_key, tenant_id, subject_id))""",
    "CREATE TABLE schema_version (version INTEGER NOT NULL)",
    f"INSERT INTO schema_version VALUES ({SCHEMA_VERSION})",
)


def _json(value: object) -> str:
    return orjson.dumps(value).decode()


def _time(seconds_ago: float = 0) -> str:
    """Real time, not the mock's clock: other processes compare it with their own."""
    return (datetime.now(UTC) - timedelta(seconds=seconds_ago)).isoformat(timespec="microseconds")


def _row_values(document: Document) -> tuple[str, list[str | None]]:
    payload = dict(document)
    payload.pop("_version", None)
    payload.pop("_position", None)
    values = indexed_values(document)
    return _json(payload), [values.get(name) for name in INDEXED]


def _document(row: Sequence[Any]) -> Document:
    document = orjson.loads(row[0])
    document["_version"], document["_position"] = row[1], row[2]
    return document


class SqlStore(Store):
    """A store on a SQL database, whose dialect a subclass gives."""

    durable = True
    begin: str
    column_types: Mapping[str, str]
    in_transaction = False

    @abstractmethod
    def run(self, sql: str, *values: object) -> list[Any]:
        """Run one statement with `?` placeholders, and return its rows."""

    @abstractmethod
    def table_names(self) -> set[str]:
        """The tables that exist. Other processes that ask wait until this transaction ends."""

    @abstractmethod
    def disconnect(self) -> None: ...

    def prepare(self) -> None:
        """Create the tables in an empty database, and refuse one that is not ours."""
        indexed = ", ".join(f"{column} TEXT" for column in _COLUMNS.values())
        with self.transaction():
            tables = self.table_names()
            if "schema_version" in tables and "resources" in tables:
                found = self.run("SELECT version FROM schema_version")[0][0]
                if found != SCHEMA_VERSION:
                    raise InputError(
                        f"the store has schema version {found}, and this release reads version "
                        f"{SCHEMA_VERSION}: use the release that made it, or an empty database"
                    )
            elif taken := tables & {"resources", "jobs", "idempotency_records", "schema_version"}:
                raise InputError(
                    f"the store has tables that the mock did not make ({', '.join(sorted(taken))})"
                    ": give it a database of its own"
                )
            else:
                for statement in _TABLES:
                    self.run(statement.format(indexed=indexed, **self.column_types))

    @contextmanager
    def transaction(self) -> Generator[None]:
        if self.in_transaction:
            yield
            return
        self.run(self.begin)
        self.in_transaction = True
        try:
            yield
            self.run("COMMIT")
        except BaseException:
            with suppress(StoreUnavailable):
                self.run("ROLLBACK")
            raise
        finally:
            self.in_transaction = False

    def get(self, principal: Principal, kind: str, id: str) -> Document | None:
        rows = self.run(_SELECT + _ONE, *principal, kind, id)
        return _document(rows[0]) if rows else None

    def insert(self, principal: Principal, kind: str, document: Document) -> Document | None:
        payload, indexed = _row_values(document)
        now = _time()
        rows = self.run(_INSERT, *principal, kind, document["id"], payload, now, now, *indexed)
        return {**document, "_version": 1, "_position": rows[0][0]} if rows else None

    def replace(self, principal: Principal, kind: str, document: Document) -> Document | None:
        payload, indexed = _row_values(document)
        seen = document["id"], document["_version"], document["_position"]
        rows = self.run(_UPDATE, payload, _time(), *indexed, *principal, kind, *seen)
        return {**document, "_version": rows[0][0]} if rows else None

    def delete(self, principal: Principal, kind: str, id: str, seen: Document | None = None) -> bool:
        condition, more = (_UNCHANGED, (seen["_version"], seen["_position"])) if seen else (_ONE, ())
        sql = f"DELETE FROM resources WHERE {condition} RETURNING 1"
        return bool(self.run(sql, *principal, kind, id, *more))

    def find(
        self,
        principal: Principal,
        kind: str,
        where: Mapping[str, str],
        after: int | None = None,
        limit: int | None = None,
    ) -> list[Document]:
        names = sorted(where, key=INDEXED.index)
        values: list[object] = [where[name] for name in names]
        # COALESCE hides the less selective fields from the planner.
        conditions = [f"{_COLUMNS[names[0]]} = ?" if names else "version > 0"]
        conditions += [f"COALESCE({_COLUMNS[name]} = ?, FALSE)" for name in names[1:]]
        if after is not None:
            conditions.append("position > ?")
            values.append(after)
        sql = f"{_SELECT}{_OWNED} AND {' AND '.join(conditions)} ORDER BY position"
        sql += f" LIMIT {limit:d}" if limit else ""
        return [_document(row) for row in self.run(sql, *principal, kind, *values)]

    def reserve_key(self, key: RequestKey, request_hash: str) -> Remembered | None:
        name = key.operation, key.key, *key.principal
        if self.run(
            "INSERT INTO idempotency_records AS old (operation_id, idempotency_key, tenant_id,"
            " subject_id, request_hash, state, created_at) VALUES (?, ?, ?, ?, ?, 'in_progress', ?)"
            " ON CONFLICT (operation_id, idempotency_key, tenant_id, subject_id) DO UPDATE"
            " SET created_at = excluded.created_at WHERE old.state = 'in_progress'"
            " AND old.request_hash = excluded.request_hash AND old.created_at < ? RETURNING 1",
            *name,
            request_hash,
            _time(),
            _time(ABANDONED_KEY_SECONDS),
        ):
            return None
        [(first_hash, status, body)] = self.run(
            f"SELECT request_hash, status_code, CAST(response AS TEXT) FROM idempotency_records WHERE {_KEY}",
            *name,
        )
        return Remembered(first_hash, status, body and orjson.loads(body))

    def complete_key(self, key: RequestKey, answer: Remembered) -> None:
        self.run(
            f"UPDATE idempotency_records SET state = 'complete', status_code = ?, response = ? WHERE {_KEY}",
            *(answer.status, _json(answer.body), key.operation, key.key, *key.principal),
        )

    def release_key(self, key: RequestKey) -> None:
        self.run(
            f"DELETE FROM idempotency_records WHERE {_KEY} AND state = 'in_progress'",
            *(key.operation, key.key, *key.principal),
        )

    def add_job(self, job: Job, worker: str) -> None:
        now = _time()
        self.run(
            "INSERT INTO jobs (job_id, kind, tenant_id, subject_id, status, payload, worker_id,"
            " heartbeat_at, created_at, started_at) VALUES (?, ?, ?, ?, 'running', ?, ?, ?, ?, ?)",
            *(job.id, job.kind, *job.principal, _json(job.payload), worker, now, now, now),
        )

    def keep_jobs(self, ids: Collection[str], worker: str) -> Collection[str]:
        sql = "UPDATE jobs SET heartbeat_at = ? WHERE job_id = ? AND worker_id = ? RETURNING 1"
        with self.transaction():
            return {id for id in ids if self.run(sql, _time(), id, worker)}

    def claim_jobs(self, worker: str, silent_seconds: float) -> list[Job]:
        # One UPDATE: of two processes that try at once, the second finds a fresh heartbeat.
        rows = self.run(
            "UPDATE jobs SET status = 'running', worker_id = ?, heartbeat_at = ?"
            " WHERE completed_at IS NULL AND (heartbeat_at IS NULL OR heartbeat_at < ?)"
            " RETURNING job_id, kind, tenant_id, subject_id, CAST(payload AS TEXT)",
            *(worker, _time(), _time(silent_seconds)),
        )
        return [
            Job(id, kind, Principal(tenant, subject), orjson.loads(payload))
            for id, kind, tenant, subject, payload in rows
        ]

    def finish_job(self, id: str, status: str, result: Document, logs: list[str]) -> None:
        error = result.get("error") and _json(result["error"])
        self.run(
            "UPDATE jobs SET status = ?, result = ?, error = ?, logs = ?, cancel_requested = ?,"
            " completed_at = ? WHERE job_id = ?",
            *(status, _json(result), error, _json(logs), status == "cancelled", _time(), id),
        )

    def close(self, worker: str) -> None:
        with suppress(StoreUnavailable):
            self.run(
                "UPDATE jobs SET status = 'queued', worker_id = NULL, heartbeat_at = NULL"
                " WHERE completed_at IS NULL AND worker_id = ?",
                worker,
            )
        self.disconnect()
