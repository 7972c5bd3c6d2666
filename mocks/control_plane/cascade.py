"""Forgetting the records under an instance or a profile."""

from ..core.registry import rule
from .call import Scope
from .stores import Principal

# Hermes calls a binding by its id alone, so its owner is filed under a principal that no caller is.
DIRECTORY = Principal("", "")


def forget_binding(scope: Scope, id: str) -> None:
    """Delete a binding's record, and the record of its owner."""
    with scope.store.transaction():
        scope.delete("tool_binding", id)
        scope.store.delete(DIRECTORY, "binding_owner", id)


def forget_under(scope: Scope, **parent: str) -> None:
    """Delete the bindings, turns, sessions and logins of an `instanceId` or a `profileId`."""
    for binding in scope.find("tool_binding", **parent):
        forget_binding(scope, binding["id"])
    for kind in ("turn", "session", "provider_login"):
        scope.delete_all(kind, **parent)


@rule
async def delete_children(scope: Scope, instance_id: str) -> None:
    """Forget everything that lives on an instance."""
    await scope.plane.links.drop(instance_id)
    with scope.store.transaction():
        forget_under(scope, instanceId=instance_id)
        scope.delete_all("profile", instanceId=instance_id)
