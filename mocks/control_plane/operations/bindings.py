"""Tool bindings: a bundle registered with a profile as one of its MCP servers."""

from contextlib import suppress

from ...core.registry import operation, rule
from ...core.tokens import new_secret
from ..call import OperationCall, Scope
from ..cascade import DIRECTORY, forget_binding
from ..conversation import Conversation
from ..documents import whole_list
from ..link import NativeError
from ..problems import Problem, unsupported
from ..profile_runtime import ProfileRuntime
from ..records import create_record
from ..stores import Document

MCP_PATH = "/internal/mcp/{bindingId}"
_UNKNOWN_SERVER = 4064


@operation("listToolBindings")
def list_bindings(call: OperationCall) -> Document:
    where = call.filters("instanceId", "profileId", "sessionId")
    return whole_list(call.find("tool_binding", **where))


@operation("getToolBinding")
def get_binding(call: OperationCall) -> Document:
    return call.get("tool_binding", call.path["bindingId"])


@operation("createToolBinding")
async def create_binding(call: OperationCall) -> Document:
    body = call.fields()
    if body["scope"].get("level") != "profile":
        raise unsupported("tool scope", "Hermes registers tools for a profile; give these one of their own")
    return await bind(ProfileRuntime.find(call, body["scope"]).ready(), body)


@operation("deleteToolBinding")
async def delete_binding(call: OperationCall) -> None:
    binding = get_binding(call)
    await unbind(ProfileRuntime.find(call, binding["scope"]).ready(), binding)


async def bind_bundle(scope: Scope, instance: Document, profile: Document, bundle_id: str) -> Document:
    """Bind a bundle to a profile, with the default options."""
    runtime = ProfileRuntime(scope, instance, profile)
    return await bind(runtime, {"bundleId": bundle_id, "scope": {"level": "profile", **runtime.ids}})


async def bind_mcp_server(scope: Scope, instance: Document, profile: Document, server_id: str) -> Document:
    """Bind a server through a bundle that stands for it, made if there is none."""
    fields = {
        "name": scope.get("mcp_server", server_id)["name"],
        "transport": "mcp",
        "mcpServerId": server_id,
    }
    known = [bundle for bundle in scope.find("tool_bundle") if fields.items() <= bundle.items()]
    bundle = known[0] if known else create_record(scope, "tool_bundle", "bundle", fields | {"tools": []})
    return await bind_bundle(scope, instance, profile, bundle["id"])


@rule
async def bind(runtime: ProfileRuntime, body: Document) -> Document:
    """Store a binding, register its MCP server on the runtime, and reload the open sessions."""
    scope = runtime.scope
    bundle = scope.get("tool_bundle", body["bundleId"])
    id = scope.new_id("binding")
    binding = {
        **body,
        "id": id,
        "status": "pending",
        "nativeServerName": "edith-" + id.removeprefix("binding_")[:20],
        "createdAt": scope.now(),
        "_secret": new_secret(scope.env),
        **{f"_{name}": parent for name, parent in runtime.ids.items()},
    }
    config = native_config(runtime, bundle, binding)
    with scope.store.transaction():  # before Hermes hears of it, since it may call back at once
        runtime.add("tool_binding", binding)
        scope.store.insert(DIRECTORY, "binding_owner", {"id": id, **scope.principal.owner})
    try:
        await runtime.call("mcp.servers.add", name=binding["nativeServerName"], config=config)
        await reload_sessions(runtime)
    except Problem:
        await undo_binding(runtime, binding)
        raise
    return scope.update("tool_binding", id, {"status": "active"})


@rule
def native_config(runtime: ProfileRuntime, bundle: Document, binding: Document) -> Document:
    """Return the MCP server settings that Hermes gets for a binding."""
    if bundle["transport"] == "callback":
        return {
            "transport": "streamable_http",
            "url": runtime.env.public_url + MCP_PATH.format(bindingId=binding["id"]),
            "headers": {"Authorization": f"Bearer {binding['_secret']}"},
        }
    server = runtime.scope.get("mcp_server", bundle["mcpServerId"])
    if binding.get("enabledTools") or server.get("secretRefs"):
        raise unsupported("MCP override", "An MCP server is bound whole, and without secretRefs")
    names = {name: name for name in ("transport", "url", "command", "args", "headers", "auth")}
    return {native: server[key] for key, native in (names | {"environment": "env"}).items() if key in server}


@rule
async def undo_binding(runtime: ProfileRuntime, binding: Document) -> None:
    """Remove what exists of a binding that could not be made."""
    forget_binding(runtime.scope, binding["id"])
    with suppress(Problem):
        await runtime.call("mcp.servers.remove", name=binding["nativeServerName"])


@rule
async def unbind(runtime: ProfileRuntime, binding: Document) -> None:
    """Remove a binding from the runtime and from the store."""
    try:
        await runtime.call("mcp.servers.remove", name=binding["nativeServerName"])
    except NativeError as error:
        if error.code != _UNKNOWN_SERVER:
            raise
    await reload_sessions(runtime)
    forget_binding(runtime.scope, binding["id"])


def open_conversations(runtime: ProfileRuntime) -> list[Conversation]:
    """Return the profile's sessions that are not closed."""
    sessions = runtime.scope.find("session", profileId=runtime.profile["id"])
    return [Conversation(runtime, session["id"]) for session in sessions if session["status"] != "closed"]


@rule
async def reload_sessions(runtime: ProfileRuntime) -> None:
    """Make the profile's open sessions load their tools again."""
    for conversation in open_conversations(runtime):
        await conversation.reload_tools()
