"""The mock's replaceable parts, and the named overrides that wrap them.

A handler or rule holds the correct behaviour and never asks which personality it has. An
override gets the function that it wraps as its first argument:

    @defect("lease-given-twice", of=leases.take_slot, found_by="leases.exclusive")
    async def lease_given_twice(inner, call, instance):
        '''A held instance is leased again.'''

An async override always awaits `inner`, and a plain one never has to: see `Behaviour._wrap`.
"""

import difflib
import inspect
import pkgutil
from collections.abc import Awaitable, Callable, Iterable
from dataclasses import dataclass, field
from functools import cache, lru_cache, partial, wraps
from importlib import import_module
from typing import Any, Literal, TypeVar, cast

from ...contracts import InputError

Handler = Callable[..., Any]
F = TypeVar("F", bound=Handler)
T = TypeVar("T")
Kind = Literal["departure", "defect", "variant", "misbehaviour", "tap"]

OPERATIONS: dict[str, Handler] = {}
METHODS: dict[str, Handler] = {}
ROUTES: dict[tuple[str, str], Handler] = {}
SOCKET = "SOCKET"


def rule(function: F) -> F:
    """Let overrides wrap a function or method, plain or async. Its first argument must have `.mock`."""

    @wraps(function)
    def replaceable(first: Any, *args: Any, **keywords: Any) -> Any:
        return first.env.behaviour.rules.get(replaceable, function)(first, *args, **keywords)

    return cast(F, replaceable)


def _register(table: dict[Any, Handler], keys: Iterable[Any], function: F) -> F:
    table.update(dict.fromkeys(keys, function))
    return function


def operation(*ids: str) -> Callable[[F], F]:
    """Serve operations with state. Overrides name them by id."""
    return lambda function: _register(OPERATIONS, ids, function)


def method(*names: str) -> Callable[[F], F]:
    """Serve native methods with state. Overrides name them by method name."""
    return lambda function: _register(METHODS, names, function)


def route(http_method: str, *paths: str) -> Callable[[F], F]:
    """Serve paths outside the contracts: `async (mock, request, path_params) -> Response`. It is a rule.

    A last segment such as `{rest...}` takes the remainder of the path.
    """
    return lambda function: _register(ROUTES, [(http_method, path) for path in paths], rule(function))


def socket_route(*paths: str) -> Callable[[F], F]:
    """Serve a WebSocket: `async (mock, request, path_params, socket)`. It is a rule."""
    return route(SOCKET, *paths)


async def resolved(value: Awaitable[T] | T) -> T:
    """Return the result of a call to a function that may be plain or async."""
    return await value if inspect.isawaitable(value) else cast(T, value)


async def _awaitable(handler: Handler, *args: Any) -> Any:
    return handler(*args)


@dataclass(frozen=True, eq=False)
class Override:
    name: str
    kind: Kind
    summary: str
    found_by: tuple[str, ...]  # the checks that must report it
    suite: str  # the runner that those checks belong to
    wrappers: list[tuple[Handler | str, Handler]] = field(default_factory=list, repr=False)


_OVERRIDES: dict[str, Override] = {}


def _override(
    kind: Kind,
    name: str,
    *,
    of: Handler | str | Iterable[Handler | str],
    found_by: str | Iterable[str] = (),
    suite: str = "check",
) -> Callable[[F], F]:
    """`of` is rules, operation ids or method names. Repeat a name to wrap several things differently."""
    targets = [of] if isinstance(of, str) or callable(of) else list(of)
    checks = (found_by,) if isinstance(found_by, str) else tuple(found_by)

    def declare(wrapper: F) -> F:
        summary = " ".join((wrapper.__doc__ or "").split())
        override = _OVERRIDES.setdefault(name, Override(name, kind, summary, checks, suite))
        override.wrappers.extend((target, wrapper) for target in targets)
        return wrapper

    return declare


departure = partial(_override, "departure")  # what EDITH 0.4.0 or Hermes 0.21.4 really does
defect = partial(_override, "defect")  # seeded, to prove a check
variant = partial(_override, "variant")  # another choice that the contracts permit
misbehaviour = partial(_override, "misbehaviour", suite="model")  # what local models do


def import_all(package: str) -> None:
    """Import every module under a package, so that what they register is found."""
    for module in pkgutil.walk_packages(import_module(package).__path__, f"{package}."):
        import_module(module.name)


@cache
def overrides() -> dict[str, Override]:
    for folder in ("personalities", "defects"):
        import_all(f"{__name__.rsplit('.', 2)[0]}.{folder}")
    return _OVERRIDES


class Behaviour:
    """The handlers and rules with a set of overrides applied: plain ones inside async ones, then in order."""

    def __init__(self, active: tuple[Override, ...], stateful: bool) -> None:
        self.active = active
        self._stateful = stateful
        self._wrappers: dict[Handler | str, list[Handler]] = {}
        for override in active:
            for target, wrapper in override.wrappers:
                self._wrappers.setdefault(target, []).append(wrapper)
        self.rules = {
            target: self._wrap(target, cast(Any, target).__wrapped__)
            for target in self._wrappers
            if not isinstance(target, str)
        }

    def operation(self, operation_id: str, generated: Handler) -> Handler:
        """The handler of an operation; `generated` stands in where there is no stateful one."""
        return self._wrap(
            operation_id, OPERATIONS.get(operation_id, generated) if self._stateful else generated
        )

    def method(self, name: str, generated: Handler) -> Handler:
        return self._wrap(name, METHODS.get(name, generated) if self._stateful else generated)

    def _wrap(self, target: Handler | str, handler: Handler) -> Handler:
        """Apply a target's wrappers, so that each gets an `inner` of its own kind, plain or async."""
        is_async = inspect.iscoroutinefunction
        for wrapper in sorted(self._wrappers.get(target, ()), key=is_async):
            if is_async(wrapper) != is_async(handler):
                # The callers of a rule await it or do not; those of a handler take either kind.
                if is_async(handler) or not isinstance(target, str):
                    kind = "async" if is_async(handler) else "plain"
                    raise TypeError(f"the override {wrapper.__name__} must be {kind}, like what it wraps")
                handler = partial(_awaitable, handler)
            handler = partial(wrapper, handler)
        return handler


def chosen_overrides(like: str, names: Iterable[str], varied: bool) -> list[Override]:
    """The overrides that a personality, some defects and the variant ask for."""
    if like == "contract" and not names and not varied:
        return []
    known = overrides()
    for name in names:
        if name not in known:
            near = difflib.get_close_matches(name, known, 3)
            hint = f"did you mean {', '.join(near)}?" if near else "`mock --list-defects` names them"
            raise InputError(f"unknown defect {name!r}; {hint}")
    kinds = {"departure": like != "contract", "variant": varied}
    chosen = [item for item in known.values() if kinds.get(item.kind) and item.name not in names]
    return chosen + [known[name] for name in dict.fromkeys(names)]


# Mocks with the same overrides share one, and with it their dispatch tables.
behaviour = lru_cache(maxsize=64)(Behaviour)
