"""MCP server records, and the actions that a profile's gateway carries out on a bound one."""

import re

from ...core.registry import operation, rule
from ..call import OperationCall, StatusReply
from ..documents import whole_list
from ..link import Frame, NativeError
from ..problems import Problem
from ..profile_runtime import ProfileRuntime
from ..records import create_record, delete_record, replace_record
from ..stores import Document
from .bindings import reload_sessions

# Each action's native method, and the native names of the fields that it passes on.
_FLOW = {"sessionId": "session_id"}
_ACTIONS = {
    "test": ("test", {}),
    "begin_oauth": ("oauth.start", {"clientRedirectUri": "client_redirect_uri"}),
    "poll_oauth": ("oauth.poll", _FLOW),
    "complete_oauth": (
        "oauth.callback",
        _FLOW | {"code": "code", "state": "state", "error": "error", "issuer": "iss"},
    ),
    "cancel_oauth": ("oauth.cancel", _FLOW),
}


@operation("listMcpServers")
def list_servers(call: OperationCall) -> Document:
    return whole_list(call.find("mcp_server"))


@operation("createMcpServer")
def create_server(call: OperationCall) -> Document:
    return create_record(call, "mcp_server", "mcp", call.fields() | {"status": "unknown"})


@operation("getMcpServer")
def get_server(call: OperationCall) -> Document:
    return call.get("mcp_server", call.path["serverId"])


@operation("replaceMcpServer")
def replace_server(call: OperationCall) -> Document:
    return replace_record(call, "mcp_server", call.path["serverId"], call.fields() | {"status": "ready"})


@operation("deleteMcpServer")
def delete_server(call: OperationCall) -> None:
    delete_record(call, "mcp_server", call.path["serverId"])


@operation("actOnMcpServer")
async def act_on_server(call: OperationCall) -> Document | StatusReply:
    server, action = get_server(call), call.body.get("type")
    if action != "reload" and action not in _ACTIONS:
        raise Problem(422, "Unknown MCP action", f"Use reload or one of: {', '.join(_ACTIONS)}")
    binding = chosen_binding(call, server)
    runtime = ProfileRuntime.find(call, binding["scope"]).ready()
    if action == "reload":
        return await reload(runtime, server)
    method, names = _ACTIONS[action]
    if "sessionId" in names:
        require_flow(call)
    params = {native: call.body[key] for key, native in names.items() if key in call.body}
    try:
        result = await runtime.call(f"mcp.servers.{method}", name=binding["nativeServerName"], **params)
    except NativeError as error:
        raise refusal(call, error) from None
    server = call.update("mcp_server", server["id"], learned(call, action, result))
    return {"id": server["id"], "status": server["status"], "action": action, "result": result}


@rule
def refusal(call: OperationCall, error: NativeError) -> Problem:
    """Return the answer to a native error. Hermes gives a second OAuth flow the code of its own faults."""
    in_progress = "already in progress" in error.detail
    return Problem(409, "OAuth flow in progress", error.detail) if in_progress else error


@rule
def chosen_binding(call: OperationCall, server: Document) -> Document:
    """Return the one binding that an action goes through, or raise a 409."""
    bindings = [
        binding
        for binding in call.find("tool_binding", status="active")
        if (call.peek("tool_bundle", binding["bundleId"]) or {}).get("mcpServerId") == server["id"]
        and call.body.get("bindingId", binding["id"]) == binding["id"]
    ]
    if len(bindings) != 1:
        detail = "Bind the server to a profile, and send bindingId if it has several bindings"
        raise Problem(409, "MCP target required", detail)
    return bindings[0]


@rule
def require_flow(call: OperationCall) -> None:
    """Refuse an OAuth step that names no flow."""
    if not call.body.get("sessionId"):
        raise Problem(422, "OAuth flow required", "Send the session_id that begin_oauth gave as sessionId")


@rule
async def reload(runtime: ProfileRuntime, server: Document) -> Document | StatusReply:
    """Carry out the `reload` action."""
    await reload_sessions(runtime)
    return StatusReply(202)


@rule
def learned(call: OperationCall, action: str, result: Frame) -> Document:
    """What an action's result says about the server."""
    if action == "test":
        status = "ready" if result.get("ok") else "needs_auth" if result.get("oauth_needed") else "failed"
        return {"status": status, "discoveredTools": [_definition(tool) for tool in result.get("tools", ())]}
    if action == "begin_oauth":
        return {"status": "needs_auth" if result.get("ok") else "failed"}
    if action == "poll_oauth":
        return {
            "status": {"approved": "ready", "error": "failed"}.get(result.get("status", ""), "needs_auth")
        }
    return {}


def _definition(tool: Frame) -> Document:
    """Hermes reports no input schema, and MCP allows names that a ToolDefinition does not."""
    name = re.sub(r"[^A-Za-z0-9_.-]", "_", tool.get("name") or "_")
    return {"name": name, "description": tool.get("description") or "", "inputSchema": {"type": "object"}}
