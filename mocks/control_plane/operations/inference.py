"""The two inference operations, answered by the scripted model."""

from ...core.messages import Response
from ...core.registry import operation
from ..call import OperationCall


@operation("createChatCompletion")
async def chat(call: OperationCall) -> Response:
    return await call.plane.model.chat(call.body)


@operation("createCompletion")
async def complete(call: OperationCall) -> Response:
    return await call.plane.model.complete(call.body)
