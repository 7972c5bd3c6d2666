"""Background jobs: run at once, stepped by a test when held, and resumed after a crash.

A job's progress is a stored document, which clients read. With a database the job is also a row
of the queue, claimed by one worker at a time.
"""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from secrets import token_hex
from typing import TYPE_CHECKING, NamedTuple

from ..core.messages import Problem
from ..core.registry import rule
from .call import OperationCall, Scope
from .documents import public
from .stores import Document, Job, StoreUnavailable

if TYPE_CHECKING:
    from .core import ControlPlane

HEARTBEAT_SECONDS = 1
SILENT_SECONDS = 5  # then another worker may take the job
REPLY_WAIT_SECONDS = 2  # how long a reply waits for the jobs that its request started

Work = Callable[["JobAttempt"], Awaitable[Document]]


class _Kind(NamedTuple):
    work: Work
    document: str  # the kind of the document that shows its progress
    state: str  # that document's field for it
    succeeded: str
    hold: str
    undone: Document  # what a failure or a cancellation resets


_KINDS: dict[str, _Kind] = {}


def job(
    name: str, document: str, *, state: str, succeeded: str, hold: str, undone: Document | None = None
) -> Callable[[Work], Work]:
    """Register the work of a kind of job. It returns the fields that success adds to the document."""

    def register(work: Work) -> Work:
        _KINDS[name] = _Kind(work, document, state, succeeded, hold, undone or {})
        return work

    return register


class Abandoned(Exception):
    """The job was cancelled, or another worker has it now."""


class JobAttempt(Scope):
    """One attempt at a job."""

    def __init__(self, plane: ControlPlane, job: Job) -> None:
        super().__init__(plane, job.principal)
        self.job = job
        self.kind = _KINDS[job.kind]
        self.on_success: Callable[[], object] | None = None  # stored as one with the success

    def document(self) -> Document:
        return self.get(self.kind.document, self.job.id)

    def note(self, fields: Document) -> Document:
        def while_open(current: Document) -> Document:
            if current["completedAt"]:
                raise Abandoned
            return fields

        with self.store.transaction():
            if not self.store.keep_jobs([self.job.id], self.plane.jobs.worker):
                raise Abandoned
            document = self.update(self.kind.document, self.job.id, while_open)
        self.plane.jobs.announce(self.job.id)
        return document

    @rule
    async def pause(self) -> None:
        await self.env.holds.gate(self.kind.hold)

    async def step(self, state: str, fields: Document | None = None) -> None:
        """Enter a state. A held job waits there, before that state's work."""
        self.note({self.kind.state: state, **(fields or {})})
        await self.pause()

    async def wait_for(self, kind: str, id: str) -> Document:
        """The document of another job, once that has ended."""
        document = self.get(kind, id)
        while not document["completedAt"]:
            document = await self.plane.jobs.next_version(self, kind, document)
        return document

    def finish(self, status: str, fields: Document) -> Document:
        state = self.kind.succeeded if status == "succeeded" else status
        with self.store.transaction():
            # Only an open job counts towards a pool.
            document = self.note(
                {**fields, self.kind.state: state, "completedAt": self.now(), "_poolId": None}
            )
            if status == "succeeded" and self.on_success:
                self.on_success()
            self.store.finish_job(self.job.id, status, public(document), document.get("_logs", []))
        return document


@rule
def failure(run: JobAttempt, error: Exception) -> Document:
    """The fields that a failure adds to a job's document."""
    detail = error.detail if isinstance(error, Problem) else f"{type(error).__name__}: {error}"
    return {"error": {"type": "about:blank", "title": "Job failed", "status": 500, "detail": detail}}


class Jobs:
    """Starts, cancels and supervises the jobs of this process."""

    def __init__(self, plane: ControlPlane) -> None:
        self.plane = plane
        self.env = plane.env
        self.worker = f"worker_{token_hex(8)}"
        self._running: dict[str, asyncio.Task[None]] = {}
        self._watched: dict[str, asyncio.Event] = {}

    def start(
        self, scope: Scope, kind: str, document: Document, payload: Document, awaited: bool = True
    ) -> Document:
        """Store a job's document and run it. A reply waits for an `awaited` job unless it is held."""
        new = Job(document["id"], kind, scope.principal, payload)
        with scope.store.transaction():
            stored = scope.add(_KINDS[kind].document, document)
            scope.store.add_job(new, self.worker)
        task = self._launch(new)
        held = self.env.holds.held(_KINDS[kind].hold) or (
            "image" in payload and self.env.holds.held("builds")
        )
        if awaited and not held and isinstance(scope, OperationCall):
            scope.started_jobs.append(task)
        return stored

    @rule
    async def let_finish(self, tasks: list[asyncio.Task[None]]) -> None:
        """The reply still says `queued`, but the client's first poll finds the job done."""
        await asyncio.sleep(0)  # most jobs never wait, and so need no timer
        if not all(map(asyncio.Task.done, tasks)):
            await asyncio.wait(tasks, timeout=REPLY_WAIT_SECONDS)

    def cancel(self, scope: Scope, kind: str, id: str) -> Document:
        """End an open job now; its work stops at the next step. A finished one stays as it is."""
        document_kind, state = _KINDS[kind].document, _KINDS[kind].state
        ended = {**_KINDS[kind].undone, state: "cancelled", "completedAt": scope.now()}
        with scope.store.transaction():
            document = scope.update(
                document_kind, id, lambda current: {} if current["completedAt"] else ended
            )
            if document[state] == "cancelled":
                scope.store.finish_job(id, "cancelled", public(document), document.get("_logs", []))
        self.announce(id)
        return document

    def announce(self, id: str) -> None:
        if changed := self._watched.pop(id, None):
            changed.set()

    async def next_version(self, scope: Scope, kind: str, seen: Document) -> Document:
        """A job's document once it changes, or after a heartbeat, since another process may run it."""
        if scope.get(kind, seen["id"])["_version"] == seen["_version"]:
            with suppress(TimeoutError):
                async with asyncio.timeout(HEARTBEAT_SECONDS):
                    await self._watched.setdefault(seen["id"], asyncio.Event()).wait()
        return scope.get(kind, seen["id"])

    @rule
    def claim(self) -> list[Job]:
        return self.plane.store.claim_jobs(self.worker, SILENT_SECONDS)

    async def supervise(self) -> None:
        """Keep our claims alive, and take over the jobs of workers that have died."""
        while True:
            with suppress(StoreUnavailable):
                if self._running:
                    self.plane.store.keep_jobs(self._running, self.worker)
                for orphan in self.claim():
                    if orphan.id not in self._running:
                        self._launch(orphan)
            await asyncio.sleep(HEARTBEAT_SECONDS)

    def _launch(self, new: Job) -> asyncio.Task[None]:
        task = self._running[new.id] = self.env.spawn(self._attempt(JobAttempt(self.plane, new)))
        return task

    async def _attempt(self, run: JobAttempt) -> None:
        # A job that loses its database falls silent, and is claimed again when that is back.
        try:
            with suppress(Abandoned, StoreUnavailable):
                try:
                    await run.pause()
                    result = await run.kind.work(run)
                except (Abandoned, StoreUnavailable):
                    raise
                except Exception as error:
                    run.finish("failed", run.kind.undone | failure(run, error))
                else:
                    run.finish("succeeded", result)
        finally:
            self._running.pop(run.job.id, None)
