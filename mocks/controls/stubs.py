"""Stubs and faults that wait for a call."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from random import Random
from typing import Any, Literal, TypeVar

from .journal import mismatches

Moment = Literal["before", "after"]
EVERY_CALL = "*"


@dataclass(kw_only=True, eq=False)
class Interception:
    """Which calls a stub or fault applies to."""

    target: str
    match: dict[str, Any] | None = None
    times: int | None = None  # None: for ever
    rate: float | None = None


@dataclass(kw_only=True, eq=False)
class Stub(Interception):
    """A reply that replaces the mock's own."""

    reply: bytes | Callable[[Any], Awaitable[bytes]]  # as JSON, so that no caller can change it
    status: int
    media_type: str
    headers: dict[str, str]


@dataclass(kw_only=True, eq=False)
class Fault(Interception):
    """What goes wrong with a call; see the control `fault`."""

    status: int | None = None
    retry_after: int | None = None
    error: int | None = None
    message: str = ""
    delay: float = 0
    drop: Moment | None = None
    overflow_replay: Moment | None = None
    restart_gateway: Moment | None = None
    cut_after: int | None = None
    stall_after: int | None = None
    close_after: int | None = None


P = TypeVar("P", bound=Interception)


def take(waiting: list[P], names: tuple[str, ...], arguments: Callable[[], Any], random: Random) -> P | None:
    """Use up the first that fits a call. Those with a count go before those that stay."""
    for item in sorted(waiting, key=lambda item: item.times is None):
        if item.target not in names or (
            item.match and any(True for _ in mismatches(item.match, arguments()))
        ):
            continue
        if item.rate is not None and random.random() >= item.rate:
            continue
        if item.times is not None:
            item.times -= 1
            if not item.times:
                waiting.remove(item)
        return item
    return None
