"""A request as the safety rules and the ledger see it, and the facts that they read from bodies."""

from dataclasses import dataclass
from typing import Any

from ...contracts import Operation
from ..engine.options import RUNTIME_KINDS
from .fields import dig
from .guard import origin

DELETES = {
    "lease": "releaseInstanceLease",
    "login": "cancelProviderLogin",
    "binding": "deleteToolBinding",
    "session": "deleteSession",
    "profile": "deleteProfile",
    "pool": "deletePool",
    "instance": "deleteInstance",
    "bundle": "deleteToolBundle",
    "server": "deleteMcpServer",
    "image": "deleteManagedImage",
    "recipe": "deleteImageRecipe",
}
DELETED_KIND = {operation: kind for kind, operation in DELETES.items()}
INSTANCE_MAKERS = {"createInstance", "provisionUserInstance"}


@dataclass(slots=True)
class OperationRequest:
    """A request to one operation of the contracts."""

    operation: Operation
    ids: dict[str, str]  # its path parameters
    body: Any = None
    junk: bool = False  # the body breaks its schema
    who: str = "owner"
    vetted: bool = False  # the gateway's own policy has passed this native call


def is_marked(item: Any, run_id: str) -> bool:
    """Whether an object carries a run's id in its name or a label. Junk may have no name to carry it."""
    if not isinstance(dig(item, "name"), str) and dig(item, "profileId") is None:
        return run_id in repr(item)
    marks = [dig(item, field) for field in ("name", "title", "labels", "description", "metadata")]
    return run_id in repr([marks, dig(item, "template", "labels")])


def runtime_facts(runtime: Any) -> dict[str, Any]:
    """What the ledger keeps of a runtime spec: enough to know its trust, and no credential."""
    kind = dig(runtime, "kind")
    return {"runtime": kind if kind in RUNTIME_KINDS else None, "origin": origin(dig(runtime, "endpoint"))}


def far_end_facts(body: Any) -> dict[str, Any]:
    """What the ledger keeps of a tool bundle or an MCP server: what using it would reach."""
    server = dig(body, "mcpServerId")
    return {
        "origin": origin(dig(body, "callback", "url") or dig(body, "url")),
        "command": dig(body, "command") is not None,
        "server": server if isinstance(server, str) else None,
    }


def pool_size(body: Any) -> int:
    """Return how many members a pool is asked to have."""
    sizes = [dig(body, "minimumSize"), dig(body, "desiredSize"), 0]
    return max(int(size) for size in sizes if isinstance(size, int | float))
