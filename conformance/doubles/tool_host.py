"""A tool host with one tool, served both as a callback and as an MCP server."""

from collections.abc import Callable
from typing import Any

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
            return self._mcp(request) if request.path.endswith("/mcp") else await self._callback(request)
        except Problem as problem:
            return problem.response()

    async def _callback(self, request: Request) -> Response:
        self.calls.append(request)
        reply = await resolved(self._reply(request))
        if reply is None:  # lenient on purpose: what the target lets through is the target's finding
            reply = {"callId": str(dig(request.json(), "callId")), "isError": False, "content": CONTENT}
        return reply if isinstance(reply, Response) else Response(200, reply)

    def _mcp(self, request: Request) -> Response:
        self.mcp_calls.append(request)
        frame = request.json()
        if dig(frame, "id") is None:
            return Response(202)
        results = {
            "initialize": {
                "protocolVersion": "2025-06-18",
                "capabilities": {"tools": {}},
                "serverInfo": {"name": "hermes-testkit", "version": "1"},
            },
            "ping": {},
            "tools/list": {"tools": self.tools},
            "tools/call": {"content": CONTENT, "isError": False},
        }
        result = results.get(str(frame.get("method")))
        unknown = {"error": {"code": -32601, "message": "Method not found"}}
        outcome = unknown if result is None else {"result": result}
        return Response(200, {"jsonrpc": "2.0", "id": frame["id"]} | outcome)
