"""Stubs and faults that wait for a call."""

from collections.abc import Awaitable, Callable, Iterable
from dataclasses import dataclass
from functools import lru_cache
from random import Random
from typing import Any, Literal, TypeVar

from ...contracts import InputError
from ..core.messages import Request
from ..core.routing import Router
from .journal import mismatches

Moment = Literal["before", "after"]
EVERY_CALL = "*"
MAX_WAITING = 1000  # of each kind


@dataclass(kw_only=True, eq=False)
class Interception:
    """Which calls a stub or fault applies to."""

    target: str
    match: dict[str, Any] | None = None
    times: int | None = None  # None: for ever
    rate: float | None = None
    met: bool = False  # whether any call has fitted it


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


def enqueue(waiting: list[Any], item: Any, *, first: bool = False) -> None:
    """Add to what waits for a call or an event, within the limit."""
    if len(waiting) >= MAX_WAITING:
        raise InputError(f"at most {MAX_WAITING:,} stubs, and as many faults or logins, can wait")
    waiting.insert(0 if first else len(waiting), item)


def is_route(target: str) -> bool:
    """Return whether a target is written as `GET /path`."""
    return " " in target


@lru_cache(maxsize=2 * MAX_WAITING)
def _router_of(route: str) -> Router:
    router, (method, path) = Router(), route.split(" ")
    router.add(method, path, route)
    return router


def routes_of(request: Request, waiting: Iterable[Interception]) -> dict[str, dict[str, str]]:
    """Return the routes of stubs and faults that a request fits, each with its path parameters."""
    routers = [_router_of(item.target) for item in waiting if is_route(item.target)]
    found = [router.find(request.method, request.path) for router in routers]
    return {route: path_params for route, path_params, _ in found if route}


def take(waiting: list[P], names: tuple[str, ...], arguments: Callable[[], Any], random: Random) -> P | None:
    """Use up the first that fits a call. Those with a count go before those that stay."""
    for item in sorted(waiting, key=lambda item: item.times is None):
        if item.target not in names or (
            item.match and any(True for _ in mismatches(item.match, arguments()))
        ):
            continue
        item.met = True
        if item.rate is not None and random.random() >= item.rate:
            continue
        if item.times is not None:
            item.times -= 1
            if not item.times:
                waiting.remove(item)
        return item
    return None
