"""What every store offers: documents, idempotency records and the job queue.

Stores are synchronous. Code between two awaits is therefore atomic within a process, and
`replace` and `insert` arbitrate between processes.
"""

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping
from contextlib import AbstractContextManager
from typing import Any, NamedTuple

# Never changed in place once stored. The store adds `_version` (+1 per write) and `_position`
# (creation order). Top-level keys that start with "_" are left out of replies.
Document = dict[str, Any]

# The fields that `find` can match, most selective first. `_poolId` counts as `poolId`.
INDEXED = ("sessionId", "profileId", "instanceId", "poolId", "imageId", "status")
_SPELLINGS = [(name, f"_{name}") for name in INDEXED]


def indexed_values(document: Document) -> dict[str, str]:
    """Return the document's values of the `INDEXED` fields."""
    values = {}
    for name, private in _SPELLINGS:
        if name in document and isinstance(document[name], str):
            values[name] = document[name]
        elif private in document and isinstance(document[private], str):
            values[name] = document[private]
    return values


class StoreUnavailable(Exception):
    """The database cannot be reached for now."""


class Principal(NamedTuple):
    """The owner of documents, and the caller of a request."""

    tenant: str
    subject: str

    @property
    def owner(self) -> dict[str, str]:
        return {"tenantId": self.tenant, "subjectId": self.subject}


class RequestKey(NamedTuple):
    """An idempotency key, with the operation and principal that it is private to."""

    operation: str
    key: str
    principal: Principal


class Remembered(NamedTuple):
    """The first request under an idempotency key. It has no status while it is running."""

    request_hash: str
    status: int | None = None
    body: Any = None


class Job(NamedTuple):
    """An entry of the job queue."""

    id: str
    kind: str
    principal: Principal
    payload: Document


class Store(ABC):
    """The interface of the three stores."""

    backend: str
    durable: bool

    @abstractmethod
    def get(self, principal: Principal, kind: str, id: str) -> Document | None: ...

    @abstractmethod
    def insert(self, principal: Principal, kind: str, document: Document) -> Document | None:
        """Store a new document under its `id`. None if that id is taken."""

    @abstractmethod
    def replace(self, principal: Principal, kind: str, document: Document) -> Document | None:
        """Store a changed document. None if it is gone, or no longer at its `_version`."""

    @abstractmethod
    def delete(self, principal: Principal, kind: str, id: str, seen: Document | None = None) -> bool:
        """Remove a document, if it exists and has not changed since it was `seen`."""

    @abstractmethod
    def find(
        self,
        principal: Principal,
        kind: str,
        where: Mapping[str, str],
        after: int | None = None,
        limit: int | None = None,
    ) -> list[Document]:
        """Documents whose indexed fields match, in creation order, past the position `after`."""

    @abstractmethod
    def transaction(self) -> AbstractContextManager[object]:
        """Make the writes inside durable together. Never await inside: the connection is shared."""

    @abstractmethod
    def reserve_key(self, key: RequestKey, request_hash: str) -> Remembered | None:
        """Take an idempotency key (None), or learn of the request that has it."""

    @abstractmethod
    def complete_key(self, key: RequestKey, answer: Remembered) -> None: ...

    @abstractmethod
    def release_key(self, key: RequestKey) -> None: ...

    # A store that dies with its process has no job to hand on, so it keeps no queue.

    def add_job(self, job: Job, worker: str) -> None:
        """Record a job as taken by `worker`."""
        return

    def keep_jobs(self, ids: Collection[str], worker: str) -> Collection[str]:
        """Renew the worker's claim on these jobs, and return those that it still holds."""
        return ids

    def claim_jobs(self, worker: str, silent_seconds: float) -> list[Job]:
        """Take the jobs that were handed back, or whose worker has fallen silent."""
        return []

    def finish_job(self, id: str, status: str, result: Document, logs: list[str]) -> None:
        return

    def close(self, worker: str) -> None:
        """Hand back the worker's unfinished jobs, and disconnect."""
        return
