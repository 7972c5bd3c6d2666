"""Read params as leniently as Hermes's handlers do, for whom no schema is enforced."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .call import MethodCall

Json = dict[str, Any]

SWITCH_WORDS = {
    **dict.fromkeys(("1", "on", "true", "yes"), True),
    **dict.fromkeys(("0", "off", "false", "no"), False),
}


def flag(call: MethodCall, key: str, *, default: bool = False) -> bool:
    """A boolean param, which the catalog also lets a client spell as a word."""
    value = call.params.get(key)
    return default if value is None else SWITCH_WORDS.get(str(value).strip().lower(), False)


def names(call: MethodCall, key: str) -> list[str]:
    """A list param as distinct, stripped, non-empty names, in order."""
    values = call.params.get(key)
    stripped = (str(value).strip() for value in values) if isinstance(values, list) else ()
    return list(dict.fromkeys(filter(None, stripped)))
