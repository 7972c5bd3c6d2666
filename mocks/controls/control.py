"""A control is a typed function. Its signature is also its validator and its schema."""

import inspect
from collections.abc import Awaitable, Callable
from difflib import get_close_matches
from functools import cached_property
from typing import Annotated, Any, TypeVar

import msgspec

from ...contracts import InputError
from .controlled_mock import ControlledMock

F = TypeVar("F", bound=Callable[..., Awaitable[Any]])
Json = dict[str, Any]
Count = Annotated[int, msgspec.Meta(ge=0)]
Positive = Annotated[int, msgspec.Meta(ge=1)]
Seconds = Annotated[float, msgspec.Meta(ge=0, le=10**10)]


class Control:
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
        return await self.function(mock, **msgspec.structs.asdict(checked))


CONTROLS: dict[str, Control] = {}


def control(function: F, reads: bool = False) -> F:
    CONTROLS[function.__name__] = Control(function, reads)
    return function


def reading(function: F) -> F:
    return control(function, reads=True)


def unknown(what: str, name: str, known: list[str]) -> InputError:
    near = get_close_matches(name, known, 3)
    return InputError(
        f"no {what} is called {name!r}" + (f"; did you mean {', '.join(near)}?" if near else "")
    )


def check_target(mock: ControlledMock, target: str) -> None:
    operations, methods = mock.env.contracts.operations, mock.env.contracts.methods
    if target not in operations and target not in methods:
        raise unknown("operation or method", target, [*operations, *methods])
