"""How EDITH 0.4.0 departs from the contracts on every operation: errors, validation, keys, paging."""

from typing import Any

from ....contracts import Operation, Parameter, parse_json
from ...control_plane import auth, idempotency, runtimes
from ...control_plane.call import OperationCall
from ...control_plane.core import ControlPlane
from ...control_plane.problems import internal_error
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


@departure(
    "bodies-unchecked", of=(validation.check_body, runtimes.check_runtime), found_by="http.body.invalid"
)
def accept_any_body(inner: Handler, *_: object) -> None:
    """Bodies are not validated: a missing field gives 500, and anything else is stored and echoed."""


@departure("bodies-unchecked", of=OperationCall.fields, also=True)
def keep_every_field(inner: Handler, call: OperationCall) -> dict[str, Any]:
    return {key: value for key, value in call.body.items() if key != "id" and key[:1] != "_"}


@departure("bodies-unchecked", of=routing.crashed, also=True)
def expected_crash(inner: Handler, env: Environment, request: Request, error: Exception) -> Response:
    if isinstance(error, LookupError | TypeError | AttributeError | ValueError):
        return internal_error().response()
    return inner(env, request, error)


@departure("broken-json-accepted", of=validation.read_body, found_by="http.body.malformed")
def broken_json_is_empty(inner: Handler, env: Environment, operation: Operation, request: Request) -> Any:
    """A body that is not JSON counts as an empty object, and one that is not UTF-8 gives 500."""
    if operation.body is None:
        return None
    try:
        return parse_json(request.body.decode().encode())
    except UnicodeDecodeError:
        raise internal_error() from None
    except ValueError:
        return {}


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
