"""A tool host with one tool, served both as a callback and as an MCP server."""

from collections.abc import Callable
from typing import Any

from ...mocks.core.mcp_server import answer_mcp
from ...mocks.core.messages import Problem, Request, Response
from ...mocks.core.registry import resolved
from ..safety.fields import dig

TOOL: dict[str, Any] = {
    "name": "lookup",
    "description": "Look up a word.",
    "inputSchema": {"type": "object", "properties": {"word": {"type": "string"}}},
}
CONTENT = [{"type": "text", "text": "found"}]


class ToolHost:
    """Its token is part of its URLs, since a callback need carry no other credential."""

    def __init__(self, origin: str, token: str) -> None:
        self.url = f"{origin}/{token}/callback"
        self.mcp_url = f"{origin}/{token}/mcp"
        self.tools = [TOOL]  # what the MCP server lists
        self.calls: list[Request] = []  # to the callback
        self.mcp_calls: list[Request] = []
        self._reply: Callable[[Request], Any] = lambda _: None

    def answer(self, reply: Callable[[Request], Any]) -> None:
        """Answer callbacks with a function, plain or async, that gives a body, a `Response` or None."""
        self._reply = reply

    async def handle(self, request: Request) -> Response:
        try:
            if request.method != "POST":
                return Response(405, headers={"allow": "POST"})
            return await (self._mcp if request.path.endswith("/mcp") else self._callback)(request)
        except Problem as problem:
            return problem.response()

    async def _callback(self, request: Request) -> Response:
        self.calls.append(request)
        reply = await resolved(self._reply(request))
        if reply is None:  # lenient on purpose: what the target lets through is the target's finding
            reply = {"callId": str(dig(request.json(), "callId")), "isError": False, "content": CONTENT}
        return reply if isinstance(reply, Response) else Response(200, reply)

    async def _mcp(self, request: Request) -> Response:
        async def call_tool(*_: object) -> dict[str, Any]:
            return {"content": CONTENT, "isError": False}

        self.mcp_calls.append(request)
        return await answer_mcp(request, {"name": "hermes-testkit", "version": "1"}, self.tools, call_tool)
