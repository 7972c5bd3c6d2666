"""An MCP server of tools over streamable HTTP, for the control plane's bindings and the suites' tool host."""

import warnings
from collections.abc import Awaitable, Callable
from typing import Any

import orjson

from .messages import Problem, Request, Response

Json = dict[str, Any]
CallTool = Callable[[Json, Json, str], Awaitable[Json]]  # (tool, arguments, call id) -> MCP result
PROTOCOL = "2025-06-18"


async def answer_mcp(request: Request, server_info: Json, tools: list[Json], call_tool: CallTool) -> Response:
    """Answer one POST to a server that has these tools. It keeps no session and sends no stream."""
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):  # of its own import
        from jsonrpcserver import Error, InvalidParams, Result, Success, async_dispatch  # slow to import

    frame = request.json()
    if not isinstance(frame, dict):
        raise Problem(400, "Invalid request", "Send one JSON-RPC object")
    if "id" not in frame:
        return Response(202)

    def fixed(result: Json) -> Callable[..., Any]:
        async def method(**_: Any) -> Result:
            return Success(result)

        return method

    async def call(name: Any = None, arguments: Any = None, **_: Any) -> Result:
        tool = next((tool for tool in tools if tool["name"] == name), None)
        if tool is None:
            return Error(-32601, "No such tool")
        if not isinstance(arguments or {}, dict):
            return InvalidParams("arguments must be an object")
        return Success(await call_tool(tool, arguments or {}, str(frame["id"])))

    hello = {"protocolVersion": PROTOCOL, "capabilities": {"tools": {}}, "serverInfo": server_info}
    methods: dict[str, Any] = {
        "initialize": fixed(hello),
        "ping": fixed({}),
        "tools/list": fixed({"tools": tools}),
        "tools/call": call,
    }
    text = orjson.dumps(frame | {"params": frame.get("params") or {}})  # jsonrpcserver refuses null params
    return Response(200, orjson.loads(await async_dispatch(text.decode(), methods)))
