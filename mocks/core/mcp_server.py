"""An MCP server of tools over streamable HTTP, for the control plane's bindings and the suites' tool host."""

from collections.abc import Awaitable, Callable
from typing import Any

from .environment import log
from .messages import Problem, Request, Response

Json = dict[str, Any]
CallTool = Callable[[Json, Json, str], Awaitable[Json]]  # (tool, arguments, call id) -> MCP result
PROTOCOL = "2025-06-18"


async def answer_mcp(request: Request, server_info: Json, tools: list[Json], call_tool: CallTool) -> Response:
    """Answer one POST to a server that has these tools. It keeps no session and sends no stream."""
    frame = request.json()
    if not isinstance(frame, dict):
        raise Problem(400, "Invalid request", "Send one JSON-RPC object")
    if "id" not in frame:
        return Response(202)
    match frame:
        case {"jsonrpc": "2.0", "id": str() | int() | float() | None as id, "method": str()}:
            outcome = await _outcome(frame, server_info, tools, call_tool)
        case _:
            id, outcome = None, _error(-32600, "Invalid request")
    return Response(200, {"jsonrpc": "2.0", **outcome, "id": id})


async def _outcome(frame: Json, server_info: Json, tools: list[Json], call_tool: CallTool) -> Json:
    hello = {"protocolVersion": PROTOCOL, "capabilities": {"tools": {}}, "serverInfo": server_info}
    fixed = {"initialize": hello, "ping": {}, "tools/list": {"tools": tools}}
    method, params = frame["method"], frame.get("params") or {}
    if method not in (*fixed, "tools/call"):
        return _error(-32601, "Method not found", data=method)
    if not isinstance(params, dict):
        return _error(-32602, "Invalid params", data="params must be an object")
    if method in fixed:
        return {"result": fixed[method]}
    tool = next((tool for tool in tools if tool["name"] == params.get("name")), None)
    if tool is None:
        return _error(-32601, "No such tool")
    if not isinstance(arguments := params.get("arguments") or {}, dict):
        return _error(-32602, "Invalid params", data="arguments must be an object")
    try:
        return {"result": await call_tool(tool, arguments, str(frame["id"]))}
    except Exception as error:
        log.exception("the tool %s failed in the mock", tool["name"])
        return _error(-32603, "Internal error", data=str(error))


def _error(code: int, message: str, **data: str) -> Json:
    return {"error": {"code": code, "message": message, **data}}
