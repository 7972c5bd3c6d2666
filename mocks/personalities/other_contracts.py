"""Serving contracts other than those that the handlers were written for."""

from collections.abc import Awaitable, Callable
from inspect import isawaitable, iscoroutinefunction
from typing import Any

from ...contracts import InputError, Operation
from ...contracts.sampling import fitted
from ..control_plane.auth import authenticate
from ..control_plane.call import OperationCall
from ..control_plane.core import ControlPlane
from ..control_plane.pipeline import handle, respond
from ..core.declared import declared_refusal
from ..core.generated import generated_response
from ..core.messages import Problem, Request, Response
from ..core.registry import METHODS, Override, behaviour
from ..core.validation import check_parameters, read_body, read_parameters
from ..gateway import MethodCall


def _fit_result(inner: Callable[[MethodCall], Any], call: MethodCall) -> Any:
    return fitted(call.env.contracts.methods[call.method].result, inner(call))


async def _fit_awaited_result(inner: Callable[[MethodCall], Awaitable[Any]], call: MethodCall) -> Any:
    return fitted(call.env.contracts.methods[call.method].result, await inner(call))


def _fit_response(
    inner: Callable[[OperationCall, Any], Response], call: OperationCall, result: Any
) -> Response:
    response = inner(call, result)
    declared = call.operation.response(response.status)
    if declared and declared.schema and response.data is not None and not call.operation.is_foreign:
        response.data = fitted(declared.schema, response.data)
    return response


def _generated(call: OperationCall) -> Response:
    try:
        return generated_response(call.env, call.operation, call.params, call.body, call.request)
    except InputError as error:
        return Problem(501, "Not implemented", str(error)).response()


async def _serve_foreign(
    inner: Callable[..., Awaitable[Response]],
    plane: ControlPlane,
    operation: Operation,
    request: Request,
    path_params: dict[str, str],
) -> Response:
    """Answer a foreign operation from its contract alone, with none of EDITH's rules."""
    if not operation.is_foreign:
        return await inner(plane, operation, request, path_params)
    env = plane.env
    try:
        principal = authenticate(plane, request)
        check_parameters(env, operation, params := read_parameters(operation, request, path_params))
        call = OperationCall(plane, principal, operation, request, params, read_body(env, operation, request))
    except Problem as problem:
        return declared_refusal(env, operation, request, problem)
    result = behaviour(env.behaviour.active, False).operation(operation.id, _generated)(call)
    return respond(call, await result if isawaitable(result) else result)


# Each is of its handler's kind, which keeps it innermost: it must not repair what an override breaks.
_RESULTS = [
    (name, _fit_awaited_result if iscoroutinefunction(handler) else _fit_result)
    for name, handler in METHODS.items()
]
FITTING = Override(
    "fitting", "tap", "", (), "", [(respond, _fit_response), (handle, _serve_foreign), *_RESULTS]
)
