"""Keeping stateful replies valid under contracts other than those that the handlers were written for."""

from collections.abc import Callable
from typing import Any

from ..contracts.sampling import fitted
from .control_plane.call import Call as OperationCall
from .control_plane.core import respond
from .gateway import Call
from .messages import Response
from .rules import METHODS, Override, resolved


async def _fit_result(inner: Callable[[Call], Any], call: Call) -> Any:
    return fitted(call.mock.contracts.methods[call.method].result, await resolved(inner(call)))


def _fit_response(
    inner: Callable[[OperationCall, Any], Response], call: OperationCall, result: Any
) -> Response:
    response = inner(call, result)
    declared = call.operation.response(response.status)
    if declared and declared.schema and response.data is not None:
        response.data = fitted(declared.schema, response.data)
    return response


FITTING = Override(
    "fitting", "tap", "", (), "", [(respond, _fit_response), *((name, _fit_result) for name in METHODS)]
)
