"""What a handler is given: one principal's view of the store, and the request being answered."""

from __future__ import annotations

import asyncio
import re
from collections.abc import Callable, Container
from typing import TYPE_CHECKING, Any, NamedTuple

from ...contracts import Operation
from ..core.messages import Request
from ..core.registry import rule
from .problems import Problem, not_found
from .stores import Document, Principal

if TYPE_CHECKING:
    from .core import ControlPlane

DEFAULT_PAGE_SIZE = 50
_CURSOR = re.compile(r"after-([0-9]{1,18})")


class StatusReply(NamedTuple):
    """A handler's answer, when the status is not the operation's first success."""

    status: int
    body: Any = None


class Scope:
    """One principal's view of the store. Stored documents must not be changed in place."""

    def __init__(self, plane: ControlPlane, principal: Principal) -> None:
        self.plane = plane
        self.env = plane.env
        self.store = plane.store
        self.principal = principal

    def now(self, after: float = 0) -> str:
        return self.env.clock.iso(after)

    def new_id(self, prefix: str) -> str:
        return self.env.ids.new(prefix)

    @rule
    def peek(self, kind: str, id: str) -> Document | None:
        return self.store.get(self.principal, kind, id)

    @rule
    def get(self, kind: str, id: str, **parents: str) -> Document:
        """A foreign id, or a child under the wrong parent, is refused like an unknown one."""
        document = self.peek(kind, id)
        if document is None:
            raise not_found(kind, id)
        for name, parent in parents.items():
            if document.get(name, document.get(f"_{name}")) != parent:
                raise not_found(kind, id)
        return document

    @rule
    def find(self, kind: str, **where: str) -> list[Document]:
        """Oldest first. Only the fields in `stores.base.INDEXED` can be matched."""
        return self.store.find(self.principal, kind, where)

    @rule
    def add(self, kind: str, document: Document) -> Document:
        stored = self.store.insert(self.principal, kind, document)
        if stored is None:
            raise Problem(409, "Already exists", f"{kind} {document['id']} exists already")
        return stored

    @rule
    def replace(self, kind: str, document: Document) -> Document | None:
        """Store a changed copy, unless the original has changed or gone since it was read."""
        return self.store.replace(self.principal, kind, document)

    def update(self, kind: str, id: str, changes: Document | Callable[[Document], Document]) -> Document:
        """Set top-level fields, given outright or worked out from the current document."""
        while True:
            current = self.get(kind, id)
            changed = current | (changes if isinstance(changes, dict) else changes(current))
            if stored := self.replace(kind, changed):
                return stored

    def hold(self, kind: str, id: str) -> Document:
        """Inside a transaction: read a document, and make other processes wait for it until the end."""
        return self.update(kind, id, {}) if self.store.backend == "postgresql" else self.get(kind, id)

    @rule
    def delete(self, kind: str, id: str) -> bool:
        return self.store.delete(self.principal, kind, id)

    @rule
    def delete_all(self, kind: str, **where: str) -> None:
        with self.store.transaction():
            for document in self.find(kind, **where):
                self.delete(kind, document["id"])


class OperationCall(Scope):
    """One checked request, in its caller's scope."""

    def __init__(
        self,
        plane: ControlPlane,
        principal: Principal,
        operation: Operation,
        request: Request,
        params: dict[str, Any],
        body: Any,
    ) -> None:
        super().__init__(plane, principal)
        self.operation = operation
        self.request = request
        # The declared parameters that were sent, typed. Their names never clash, so one dict serves.
        self.path = self.query = self.params = params
        self.body = body
        self.started_jobs: list[asyncio.Task[None]] = []

    def header(self, name: str) -> str | None:
        return self.request.headers.get(name.lower())

    @property
    def declared(self) -> Container[str]:
        """The top-level fields that the contract gives the body."""
        return self.operation.body.properties if self.operation.body else ()

    @rule
    def fields(self) -> Document:
        """The body's declared top-level fields, so that a client cannot set what the server owns."""
        declared = self.declared
        return {key: value for key, value in self.body.items() if key in declared}

    def native_params(self, method: str, given: Document) -> Document:
        """Return the undeclared fields that a native method accepts beside `given`, such as `messages`.

        The body is open, so any other field is valid too, and is ignored.
        """
        described = self.env.contracts.methods.get(method)
        return {
            key: value
            for key, value in self.body.items()
            if key not in self.declared and key != "profile"
            if described and key in described.params.properties
            if described.params.is_valid({key: value} | given)
        }

    def instance(self) -> Document:
        return self.get("instance", self.path["instanceId"])

    @rule
    def filters(self, *names: str) -> dict[str, str]:
        return {name: str(self.query[name]) for name in names if name in self.query}

    @rule
    def asks_for_own(self) -> bool:
        """Whether the `ownerId` filter, if there is one, names either half of the caller."""
        return self.query.get("ownerId", self.principal.subject) in self.principal

    @rule
    def page_bounds(self) -> tuple[int | None, int | None]:
        """The position that the page starts after, and its greatest length."""
        cursor = self.query.get("cursor")
        match = _CURSOR.fullmatch(cursor) if cursor else None
        if cursor and not match:
            raise Problem(400, "Invalid cursor", "cursor must be the nextCursor of an earlier page")
        return int(match[1]) if match else None, int(self.query.get("limit", DEFAULT_PAGE_SIZE))

    @rule
    def page(self, kind: str, **where: str) -> Document:
        after, limit = self.page_bounds()
        found = self.store.find(self.principal, kind, where, after, limit and limit + 1)
        if limit and len(found) > limit:
            return {"items": found[:limit], "nextCursor": f"after-{found[limit - 1]['_position']}"}
        return {"items": found, "nextCursor": None}
