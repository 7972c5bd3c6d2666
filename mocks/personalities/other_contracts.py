"""Keeping stateful replies valid under contracts other than those that the handlers were written for."""

from collections.abc import Awaitable, Callable
from inspect import iscoroutinefunction
from typing import Any

from ...contracts.sampling import fitted
from ..control_plane.call import OperationCall
from ..control_plane.pipeline import respond
from ..core.messages import Response
from ..core.registry import METHODS, Override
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
    if declared and declared.schema and response.data is not None:
        response.data = fitted(declared.schema, response.data)
    return response


# Each is of its handler's kind, which keeps it innermost: it must not repair what an override breaks.
_RESULTS = [
    (name, _fit_awaited_result if iscoroutinefunction(handler) else _fit_result)
    for name, handler in METHODS.items()
]
FITTING = Override("fitting", "tap", "", (), "", [(respond, _fit_response), *_RESULTS])
