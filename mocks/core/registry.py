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
import threading
from collections.abc import Awaitable, Callable, Iterable
from dataclasses import dataclass, field
from functools import lru_cache, partial, wraps
from importlib import import_module
from types import FunctionType
from typing import Any, Literal, TypeVar, cast

from ...contracts import Contracts, InputError, pinned

Handler = Callable[..., Any]
F = TypeVar("F", bound=Handler)
T = TypeVar("T")
Kind = Literal["departure", "defect", "variant", "misbehaviour", "tap"]

OPERATIONS: dict[str, Handler] = {}
METHODS: dict[str, Handler] = {}
_RULES: dict[Handler, Handler | None] = {}  # each with its own behaviour, once it has been diverted
_diverting = threading.Lock()


def rule(function: F) -> F:
    """Let overrides wrap a function or method, plain or async. Its first argument must have `.env`.

    A request passes dozens of rules, so each stays as it is until some mock overrides it: see `_divert`.
    """
    if function.__closure__ or inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
        # Python lets only code of the same kind replace a function's own.
        function = cast(F, wraps(function)(lambda *args, _own=function, **keywords: _own(*args, **keywords)))
    _RULES[function] = None
    return function


def _look_up(*args: Any, _rule: Handler, _own: Handler, **keywords: Any) -> Any:
    return args[0].env.behaviour.rules.get(_rule, _own)(*args, **keywords)


async def _look_up_async(*args: Any, _rule: Handler, _own: Handler, **keywords: Any) -> Any:
    return await args[0].env.behaviour.rules.get(_rule, _own)(*args, **keywords)


def _divert(target: Handler) -> Handler:
    """Make a rule look in the overrides of its caller's mock from now on. Return its own behaviour.

    Its code is replaced in place, because its callers already hold the function.
    """
    with _diverting:
        if (own := _RULES[target]) is None:
            copy = FunctionType(target.__code__, target.__globals__, None, target.__defaults__)
            copy.__kwdefaults__ = target.__kwdefaults__
            own = _RULES[target] = getattr(target, "__wrapped__", copy)
            target.__kwdefaults__ = (target.__kwdefaults__ or {}) | {"_rule": target, "_own": own}
            target.__code__ = (_look_up_async if inspect.iscoroutinefunction(target) else _look_up).__code__
        return own


def _register(table: dict[str, Handler], keys: Iterable[str], function: F) -> F:
    for key in keys:
        if table.setdefault(key, function) is not function:
            raise InputError(f"{key} has two handlers")
    return function


def operation(*ids: str) -> Callable[[F], F]:
    """Serve operations with state. Overrides name them by id."""
    return lambda function: _register(OPERATIONS, ids, function)


def method(*names: str) -> Callable[[F], F]:
    """Serve native methods with state. Overrides name them by method name."""
    return lambda function: _register(METHODS, names, function)


async def resolved(value: Awaitable[T] | T) -> T:
    """Return the result of a call to a function that may be plain or async."""
    return await value if inspect.isawaitable(value) else cast(T, value)


async def _awaitable(handler: Handler, *args: Any) -> Any:
    return handler(*args)


@dataclass(frozen=True, eq=False)
class Override:
    """A named change of behaviour: wrappers around handlers and rules."""

    name: str
    kind: Kind
    summary: str
    found_by: tuple[str, ...]  # the checks that must report it
    suite: str  # the runner that those checks belong to
    wrappers: list[tuple[Handler | str, Handler]] = field(default_factory=list, repr=False)
    home: object = field(default=None, repr=False)  # the table that declared it; others only inherit it


def by_name(overrides: Iterable[Override]) -> dict[str, Override]:
    """Index overrides by name, refusing two that share one."""
    table: dict[str, Override] = {}
    for override in overrides:
        if table.setdefault(override.name, override) is not override:
            raise InputError(f"two overrides are called {override.name!r}")
    return table


def declare(
    table: dict[str, Override],
    contracts: Contracts | None,
    kind: Kind,
    name: str,
    *,
    of: Handler | str | Iterable[Handler | str],
    found_by: str | Iterable[str] = (),
    suite: str = "check",
    also: bool = False,
) -> Callable[[F], F]:
    """Add the decorated function to `table`, as a wrapper `of` rules, operation ids or method names.

    With `also`, it is a further wrapper of the override that was declared last.
    """
    targets = [of] if isinstance(of, str) or callable(of) else list(of)
    checks = (found_by,) if isinstance(found_by, str) else tuple(found_by)
    known = contracts or pinned()
    for target in targets:
        if not isinstance(target, str):
            if target not in _RULES:
                raise InputError(f"{name} cannot wrap {target!r}, which is no rule")
        elif target not in known.operations and target not in known.methods and target not in METHODS:
            raise unknown_name("operation or method", target, [*known.operations, *known.methods])

    def add(wrapper: F) -> F:
        if also and (name != next(reversed(table), None) or table[name].home is not table):
            raise InputError(f"{name} has also=True, but is not the override that was declared last")
        if name not in table:
            table[name] = Override(
                name, kind, " ".join((wrapper.__doc__ or "").split()), checks, suite, home=table
            )
        elif not also:
            raise InputError(f"two overrides are called {name!r}; drop the inherited one, or rename this")
        table[name].wrappers.extend((target, wrapper) for target in targets)
        return wrapper

    return add


def unknown_name(what: str, name: str, known: Iterable[str]) -> InputError:
    """Return the error for a name that is not known, with the nearest ones that are."""
    near = ", ".join(difflib.get_close_matches(name, list(known), 3))
    return InputError(f"no {what} is called {name!r}" + (near and f"; did you mean {near}?"))


SEEDED: dict[str, Override] = {}  # the overrides of no personality, from the modules imported so far
defect = partial(declare, SEEDED, None, "defect")  # seeded, to prove a check
variant = partial(declare, SEEDED, None, "variant")  # another choice that the contracts permit
misbehaviour = partial(declare, SEEDED, None, "misbehaviour", suite="model")  # what local models do


def import_all(package: str) -> None:
    """Import every module under a package, so that what they register is found."""
    for module in pkgutil.walk_packages(import_module(package).__path__, f"{package}."):
        import_module(module.name)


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
            target: self._wrap(target, _divert(target))
            for target in self._wrappers
            if not isinstance(target, str)
        }

    def operation(self, operation_id: str, generated: Handler) -> Handler:
        """Return the handler of an operation; `generated` stands in where there is no stateful one."""
        return self._wrap(
            operation_id, OPERATIONS.get(operation_id, generated) if self._stateful else generated
        )

    def method(self, name: str, generated: Handler) -> Handler:
        return self._wrap(name, METHODS.get(name, generated) if self._stateful else generated)

    def _wrap(self, target: Handler | str, handler: Handler) -> Handler:
        """Apply a target's wrappers, so that each gets an `inner` of its own kind, plain or async."""
        if target not in self._wrappers:
            return handler
        is_async = inspect.iscoroutinefunction
        for wrapper in sorted(self._wrappers[target], key=is_async):
            if is_async(wrapper) != is_async(handler):
                # The callers of a rule await it or do not; those of a handler take either kind.
                if is_async(handler) or not isinstance(target, str):
                    kind = "async" if is_async(handler) else "plain"
                    raise TypeError(f"the override {wrapper.__name__} must be {kind}, like what it wraps")
                handler = partial(_awaitable, handler)
            handler = partial(wrapper, handler)
        return handler


# Mocks with the same overrides share one, and with it their dispatch tables.
behaviour = lru_cache(maxsize=64)(Behaviour)
