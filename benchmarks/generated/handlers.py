"""One view of the mock's two kinds of handler: those of HTTP operations and of gateway methods."""

from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import hermes_testkit.mocks.mock  # noqa: F401  # registers the handlers
from hermes_testkit.contracts import Schema, pinned
from hermes_testkit.mocks.control_plane.pipeline import respond
from hermes_testkit.mocks.core.messages import Response
from hermes_testkit.mocks.core.registry import METHODS, OPERATIONS, Handler, resolved

from . import paths
from .writes import GatewayWrites, StoreWrites


@dataclass(frozen=True)
class Subject:
    """A gateway method that has a handler, and how to reach into a call of it."""

    side = "gateway"

    name: str
    handler: Handler
    is_read: bool
    params: dict[str, bool]  # whether each is required
    switches: list[str]  # the paths of the booleans among them
    results: list[Schema]
    is_stream: bool = False
    twins: tuple[str, ...] = ()  # the operations whose requests cannot be told from its own
    constants: tuple[str, ...] = ()  # the required params that have one valid value

    def input_of(self, call: Any) -> dict[str, Any]:
        return dict(call.params)

    def set_input(self, call: Any, values: dict[str, Any], kind: type[dict[str, Any]] = dict) -> None:
        call.params = kind(values)

    def watch_writes(self, call: Any) -> GatewayWrites | StoreWrites:
        return GatewayWrites(call)

    async def answer(self, inner: Handler, call: Any) -> Any:
        return await resolved(await inner(call))  # a plain handler may return work that is still to do

    def data_of(self, reply: Any) -> Any:
        return reply

    def with_data(self, reply: Any, data: Any) -> Any:
        return data


class OperationSubject(Subject):
    """An HTTP operation. Its params are its query and header parameters and its body's top-level fields."""

    side = "http"

    def input_of(self, call: Any) -> dict[str, Any]:
        return (call.body if isinstance(call.body, dict) else {}) | call.params

    def set_input(self, call: Any, values: dict[str, Any], kind: type[dict[str, Any]] = dict) -> None:
        dropped = {name.lower() for name in call.params.keys() - values.keys()}
        headers = {name: value for name, value in call.request.headers.items() if name not in dropped}
        if isinstance(call.body, dict):
            own = {name: values.get(name, value) for name, value in call.body.items() if name in values}
            call.body = kind(own | {name: call.body[name] for name in call.body.keys() & call.params.keys()})
        params = kind({name: values[name] for name in call.params if name in values})
        headers |= {name.lower(): str(value) for name, value in dict.items(params) if name.lower() in headers}
        call.path = call.query = call.params = params
        call.request = replace(call.request, headers=headers)

    def watch_writes(self, call: Any) -> StoreWrites:
        return StoreWrites(call)

    async def answer(self, inner: Handler, call: Any) -> Response:
        return respond(call, await super().answer(inner, call))

    def data_of(self, reply: Response) -> Any:
        return reply.data

    def with_data(self, reply: Response, data: Any) -> Response:
        return replace(reply, data=data)


def _fields(schema: Schema | None) -> dict[str, bool]:
    if schema is None:
        return {}
    root = schema.flatten(schema.json)
    branches = [root, *map(schema.flatten, (*root.get("oneOf", ()), *root.get("anyOf", ())))]
    required = {name for branch in branches for name in branch.get("required", ())}
    return {name: name in required for branch in branches for name in branch.get("properties", {})}


@cache
def subjects() -> dict[str, Subject]:
    """Return each operation and method that has a handler. The others answer with samples of a schema."""
    contracts, table = pinned(), dict[str, Subject]()
    for name, operation in contracts.operations.items():
        outside = [item for item in operation.parameters if item.location != "path"]
        specs = [spec for status in operation.success_statuses if (spec := operation.response(status))]
        fields = operation.body.properties if operation.body else {}
        table[name] = OperationSubject(
            name,
            OPERATIONS[name],
            operation.method == "GET",
            {item.name: item.required for item in outside} | _fields(operation.body),
            [item.name for item in outside if item.schema.json.get("type") == "boolean"]
            + paths.declared(operation.body, "boolean"),
            [spec.schema for spec in specs if spec.schema],
            any(spec.media_type == "text/event-stream" for spec in specs),
            operation.twins,
            tuple(name for name, node in fields.items() if "const" in node),
        )
    for name, method in contracts.methods.items():
        if name in METHODS:
            switches = paths.declared(method.params, "boolean")
            is_read = method.effect == "read"
            table[name] = Subject(
                name, METHODS[name], is_read, _fields(method.params), switches, [method.result]
            )
    return table
