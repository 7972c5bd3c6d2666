"""Plain records, such as tool bundles and MCP servers: writing one has no other effect."""

from ..core.messages import Problem
from ..core.registry import rule
from .call import Scope
from .stores import Document

_ATTEMPTS = 100


def create_record(scope: Scope, kind: str, prefix: str, fields: Document) -> Document:
    """Store a record under a new id."""
    return scope.add(kind, {**fields, "id": scope.new_id(prefix), "createdAt": scope.now()})


@rule
def replace_record(scope: Scope, kind: str, id: str, fields: Document) -> Document:
    """Replace a record, as PUT does: only its id, its age and its position in lists stay."""
    for _ in range(_ATTEMPTS):
        old = scope.get(kind, id)
        kept = {key: value for key, value in old.items() if key in ("id", "createdAt") or key[:1] == "_"}
        if stored := scope.replace(kind, fields | kept):
            return stored
    raise Problem(409, "Conflict", "Other requests keep changing it")


@rule
def delete_record(scope: Scope, kind: str, id: str) -> None:
    """Delete a record. As on the real server, that succeeds if it is not there."""
    scope.delete(kind, id)
