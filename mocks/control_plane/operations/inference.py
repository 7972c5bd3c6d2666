"""The two inference operations, answered by the scripted model."""

from ...messages import Response
from ...rules import operation
from ..call import Call


@operation("createChatCompletion")
async def chat(call: Call) -> Response:
    return await call.mock.model.chat(call.body)


@operation("createCompletion")
async def complete(call: Call) -> Response:
    return await call.mock.model.complete(call.body)
