"""Telling which operations and methods are foreign: not EDITH's or Hermes's, whatever they are called."""

from dataclasses import replace
from typing import Any

from .loader import pinned
from .media_types import is_json
from .model import UNLABELLED, Contracts, Operation


def mark_foreign(contracts: Contracts, labels: dict[str, Any], own_labels: dict[str, Any]) -> None:
    """Mark the foreign operations, and leave all that is foreign only the labels that its user gave."""
    is_edith = _describes_edith(contracts)
    for name, operation in contracts.operations.items():
        if not is_edith or not (name in pinned().operations or _is_like_ediths(operation)):
            effect = own_labels["operations"].get(name, UNLABELLED)
            contracts.operations[name] = replace(operation, is_foreign=True, effect=effect)
    for name, method in contracts.methods.items():
        if method.is_foreign:
            label = labels["methods"][name] = own_labels["methods"].get(name, {"effect": UNLABELLED})
            contracts.methods[name] = replace(method, **{"calls_model": False, "pooled": False} | label)


def _describes_edith(contracts: Contracts) -> bool:
    """EDITH's own /openapi.json has the ids and paths but not the bodies, which its checks need."""
    shared = [
        (ours, theirs)
        for name, ours in pinned().operations.items()
        if (theirs := contracts.operations.get(name)) and theirs.path == ours.path
    ]
    bodies = [theirs.body is not None for ours, theirs in shared if ours.body]
    return bool(shared) and 2 * sum(bodies) >= len(bodies)


def _is_like_ediths(operation: Operation) -> bool:
    """Return whether the checks of EDITH can build and judge a new operation's requests."""
    bodies = (is_json(item.declared) and item.schema.types <= {"object"} for item in operation.bodies)
    parameters = (
        item.location != "cookie"
        and item.style in ("form", "simple")
        and not item.media_type
        and "object" not in item.schema.types
        and ("array" not in item.schema.types or (item.location == "query" and item.explode))
        for item in operation.parameters
    )
    return all(bodies) and all(parameters) and any(status[0] == "2" for status in operation.responses)
