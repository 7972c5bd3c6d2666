"""Fields of one result that say the same thing twice, and so must agree wherever they occur."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from .patterns import USERS_FIELDS, Json, Mismatch

_LOADED = ("loaded", "truncated", "flagged")


class Agreement(NamedTuple):
    """A rule for every object that has `field` and `beside`. `holds` gets their values."""

    field: str
    beside: str
    holds: Callable[[Any, Any], bool]


def _offers(choice: str) -> Callable[[Any, Any], bool]:
    return lambda is_allowed, choices: bool(is_allowed) or choice not in choices


AGREEMENTS = (
    Agreement(
        "context_estimated", "context_source", lambda flag, source: flag == (source != "provider_usage")
    ),
    Agreement("loaded", "status", lambda flag, status: flag == (status in _LOADED)),
    Agreement("fast", "service_tier", lambda flag, tier: bool(tier) or not flag),
    Agreement("lazy", "tools", lambda flag, tools: not (flag and tools)),
    Agreement("messages_omitted", "messages", lambda flag, messages: not (flag and messages)),
    Agreement("confirm_required", "confirm_message", lambda flag, message: flag == bool(message)),
    Agreement("allow_session", "choices", _offers("session")),
    Agreement("allow_permanent", "choices", _offers("always")),
)


def _faults(value: Json, path: str) -> Iterator[Mismatch]:
    for field, beside, holds in AGREEMENTS:
        if None not in (value.get(field), value.get(beside)) and not holds(value[field], value[beside]):
            yield Mismatch(f"{path}.{field}".lstrip("."), f"in agreement with {beside}", value[field])


def contradictions(value: Any, path: str = "") -> Iterator[Mismatch]:
    """Yield each field, at any depth, that another field of its object contradicts."""
    if isinstance(value, dict):
        yield from _faults(value, path)
        for key in value.keys() - USERS_FIELDS:
            yield from contradictions(value[key], f"{path}.{key}".lstrip("."))
    elif isinstance(value, list):
        for item in value:
            yield from contradictions(item, f"{path}[]")
