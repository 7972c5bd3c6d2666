"""Refusing a `match` or a route that no call can fit, since a test with one would prove nothing."""

import logging
import re
from collections.abc import Iterable
from contextvars import ContextVar
from difflib import get_close_matches
from typing import Any

from ...contracts import InputError, Operation, Schema
from ..core.registry import unknown_name
from ..core.routing import ROUTES
from .controlled_mock import ControlledMock
from .stubs import is_route

_NO_FIELDS = Schema({"additionalProperties": False})
log = logging.getLogger("hermes_testkit.mock")
# The step of a stored scenario that is being played. Such a file keeps loading, so its typos only warn.
scenario_step: ContextVar[str] = ContextVar("scenario_step", default="")


def _refuse(typo: InputError) -> None:
    if not scenario_step.get():
        raise typo
    log.warning("%s: %s", scenario_step.get(), typo)


def check_keys(match: dict[str, Any] | None, schema: Schema, where: str, others: Iterable[str] = ()) -> None:
    """Refuse a key, at any depth, that is not in `others` and for which the schema has no place."""
    fields = [name for branch in schema.branches for name in branch.get("properties", ())]
    is_open = any(map(_takes_any_key, schema.branches))
    for key, value in (match or {}).items():
        if key in fields:
            if isinstance(value, dict):
                check_keys(value, schema.child(key), f"{where}.{key}")
        elif not (is_open or key in others):
            _refuse(unknown_name(f"field of {where}", str(key), dict.fromkeys([*fields, *others])))


def _takes_any_key(branch: dict[str, Any]) -> bool:
    says_nothing = "properties" not in branch and branch.get("type") != "null"
    return "patternProperties" in branch or branch.get("additionalProperties", says_nothing) is not False


def check_match(mock: ControlledMock, target: str, match: dict[str, Any] | None) -> None:
    """Refuse a key that the arguments of an operation, its route, or a method do not have."""
    contracts = mock.env.contracts
    found = _served(mock, target) if is_route(target) else contracts.operations.get(target)
    if isinstance(found, Operation) and not found.twins:  # twins share a route, but not their fields
        parameters = [*(item.key for item in found.parameters), *re.findall(r"\{(\w+)", target)]
        check_keys(match, found.body or _NO_FIELDS, target, parameters)
    elif method := contracts.methods.get(target):
        check_keys(match, method.params, target)


def check_route(mock: ControlledMock, target: str) -> None:
    """Refuse a route that is neither served nor stubbed, and is nearly one that is."""
    if not is_route(target) or _served(mock, target):
        return
    method, path = _parts(target)
    known = [
        *(f"{item.method} {item.path}" for item in mock.env.contracts.operations.values()),
        *map(" ".join, ROUTES),
    ]
    if (route := f"{method} {path}") not in mock.added_routes and (
        near := get_close_matches(route, known, 1, 0.92)
    ):
        _refuse(InputError(f"the mock does not serve {route}; did you mean {near[0]}? If not, stub it first"))


def _parts(route: str) -> tuple[str, str]:
    method, _, path = route.strip().partition(" ")
    return method.upper(), path.strip()


def _served(mock: ControlledMock, route: str) -> Any:
    return mock.router.find(*_parts(route))[0]
