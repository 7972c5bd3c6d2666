"""How EDITH 0.4.0 departs from the contracts on every operation: errors, parameters, keys, lists."""

from typing import Any

from ....contracts import Operation, Parameter
from ...control_plane import auth, idempotency, pipeline
from ...control_plane.call import OperationCall
from ...control_plane.core import ControlPlane
from ...core import routing, validation
from ...core.environment import Environment
from ...core.messages import JSON, Problem, Request, Response
from ...core.registry import Handler
from . import departure


class _FrameworkError(Problem):
    """An error that the web framework sends in its own format."""

    def response(self) -> Response:
        return Response(self.status, {"detail": self.detail})


@departure("framework-errors-not-problems", of=auth.unauthorized, found_by="http.problem")
def plain_401(inner: Handler, plane: ControlPlane, detail: str) -> Problem:
    """A refused token, an unknown route and a wrong method are answered as plain JSON."""
    return _FrameworkError(401, "Unauthorized", detail)


@departure("framework-errors-not-problems", of=routing.no_route, also=True)
def plain_404_and_405(inner: Handler, env: Environment, request: Request, allowed: list[str]) -> Response:
    if methods := [method for method in allowed if method != routing.SOCKET]:
        return Response(405, {"detail": "Method Not Allowed"}, headers={"allow": methods[0]})
    response = inner(env, request, allowed)
    return Response(404, {"detail": "Not Found"}) if response.status == 404 else response


@departure("parameters-unchecked", of=validation.check_parameter, found_by="http.parameters.invalid")
def accept_any_parameter(
    inner: Handler, env: Environment, operation: Operation, parameter: Parameter, values: dict[str, Any]
) -> None:
    """The bounds, types and enums of parameters are not enforced, except by the provider operations."""
    if parameter.name == idempotency.HEADER:
        if parameter.required:
            _require_key(values)
    elif operation.document == "providers":
        inner(env, operation, parameter, values)


def _require_key(values: dict[str, Any]) -> None:
    if len(values.get(idempotency.HEADER, "")) < 8:
        raise Problem(400, "Idempotency key required", "Send an Idempotency-Key of 8 or more characters")


@departure("optional-key-required", of=idempotency.key_of, found_by="http.idempotency.optional")
def require_optional_key(inner: Handler, call: OperationCall) -> object:
    """createSession and submitTurn need an Idempotency-Key of 8 characters, though it is optional."""
    if call.operation.parameter(idempotency.HEADER):
        _require_key(call.params)
    return inner(call)


@departure("replayed-errors-not-problems", of=idempotency.replay, found_by="http.idempotency.refusal")
def replay_as_plain_json(inner: Handler, *args: object) -> Response:
    """An error that is replayed under its idempotency key is sent as application/json."""
    response = inner(*args)
    response.media_type = JSON
    return response


@departure(
    "paging-ignored", of=OperationCall.page_bounds, found_by=("http.lists.paging", "http.lists.cursor")
)
def one_page(inner: Handler, call: OperationCall) -> tuple[None, None]:
    """`limit` and `cursor` are ignored: every list is returned whole."""
    return None, None


@departure("owner-filter-ignored", of=OperationCall.asks_for_own, found_by="http.lists.filters")
def no_owner_filter(inner: Handler, call: OperationCall) -> bool:
    """The `ownerId` filter is ignored."""
    return True


@departure("query-overrides-path", of=pipeline.handle, found_by="http.ids.path-wins")
async def query_wins(
    inner: Handler, plane: ControlPlane, operation: Operation, request: Request, ids: dict[str, str]
) -> Response:
    """A query parameter replaces the id of the same name in the path, except in the provider operations."""
    if operation.document != "providers":
        ids = {name: request.query.get(name, id) for name, id in ids.items()}
    return await inner(plane, operation, request, ids)
