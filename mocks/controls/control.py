"""Declaring a control: one typed method, which is also its HTTP route, scenario step and schema."""

import inspect
from collections.abc import Awaitable, Callable
from functools import cached_property, wraps
from typing import Annotated, Any, ParamSpec, TypeVar, cast

import msgspec

from ...contracts import InputError
from ..adapters.background_loop import wait
from ..core.registry import unknown_name
from .controlled_mock import ControlledMock
from .stubs import is_route

P = ParamSpec("P")
R = TypeVar("R")
Json = dict[str, Any]
Count = Annotated[int, msgspec.Meta(ge=0)]
Positive = Annotated[int, msgspec.Meta(ge=1)]
Seconds = Annotated[float, msgspec.Meta(ge=0, le=10**10)]


class ControlGroup:
    """A class whose `@control` methods act on `self.mock`."""

    def __init__(self, mock: ControlledMock) -> None:
        self._mock = mock

    @property
    def mock(self) -> ControlledMock:
        return self._mock


class Control:
    """A control's function, with the validator and schema that its signature gives."""

    def __init__(self, function: Callable[..., Awaitable[Any]], reads: bool) -> None:
        self.function = function
        self.name = function.__name__
        self.reads = reads  # it changes nothing, so it has no place in a scenario
        self.description = inspect.getdoc(function) or ""
        self.signature = inspect.signature(function)

    @cached_property
    def arguments(self) -> type[msgspec.Struct]:
        _, *parameters = self.signature.parameters.values()
        fields: list[Any] = [
            (item.name, item.annotation, *(() if item.default is item.empty else (item.default,)))
            for item in parameters
        ]
        return msgspec.defstruct(self.name, fields, kw_only=True, forbid_unknown_fields=True)

    @property
    def schema(self) -> Json:
        return msgspec.json.schema_components([self.arguments])[1][self.name]

    async def run(self, mock: ControlledMock, arguments: Any) -> Any:
        try:
            checked = msgspec.convert({} if arguments is None else arguments, self.arguments, strict=False)
        except msgspec.ValidationError as error:
            known = ", ".join(self.arguments.__struct_fields__) or "nothing"
            raise InputError(f"{error} ({self.name} takes: {known})") from None
        return await self.function(ControlGroup(mock), **msgspec.structs.asdict(checked))


CONTROLS: dict[str, Control] = {}


def control(function: Callable[P, Awaitable[R]], reads: bool = False) -> Callable[P, R]:
    """Register an async method as a control. Return it as a plain one, which waits for the mock's loop."""
    declared = CONTROLS[function.__name__] = Control(function, reads)

    @wraps(function)
    def method(self: ControlGroup, *args: Any, **keywords: Any) -> R:
        __tracebackhide__ = True
        _, *given = declared.signature.bind(self, *args, **keywords).arguments.items()
        try:
            return wait(declared.run(self.mock, dict(given)))
        except AssertionError as failure:
            raise failure.with_traceback(None) from None

    return cast(Callable[P, R], method)


def reading(function: Callable[P, Awaitable[R]]) -> Callable[P, R]:
    """Register a control that changes nothing."""
    return control(function, reads=True)


def check_target(mock: ControlledMock, target: str) -> None:
    """Refuse a name that is no route, no operation or method of the contracts, and no stubbed method."""
    operations, methods = mock.env.contracts.operations, mock.env.contracts.methods
    if not (is_route(target) or target in operations or target in methods or target in mock.added_methods):
        raise unknown_name("operation or method", target, [*operations, *methods])
