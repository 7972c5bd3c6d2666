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
    place = ProfileRuntime(scope, instance, profile)
    return await bind(place, {"bundleId": bundle_id, "scope": {"level": "profile", **place.ids}})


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
async def bind(place: ProfileRuntime, body: Document) -> Document:
    scope = place.scope
    bundle = scope.get("tool_bundle", body["bundleId"])
    id = scope.new_id("binding")
    binding = {
        **body,
        "id": id,
        "status": "pending",
        "nativeServerName": "edith-" + id.removeprefix("binding_")[:20],
        "createdAt": scope.now(),
        "_secret": new_secret(scope.env),
        **{f"_{name}": parent for name, parent in place.ids.items()},
    }
    config = native_config(place, bundle, binding)
    with scope.store.transaction():  # before Hermes hears of it, since it may call back at once
        place.add("tool_binding", binding)
        scope.store.insert(DIRECTORY, "binding_owner", {"id": id, **scope.principal.owner})
    try:
        await place.call("mcp.servers.add", name=binding["nativeServerName"], config=config)
        await reload_sessions(place)
    except Problem:
        await undo_binding(place, binding)
        raise
    return scope.update("tool_binding", id, {"status": "active"})


@rule
def native_config(place: ProfileRuntime, bundle: Document, binding: Document) -> Document:
    if bundle["transport"] == "callback":
        return {
            "transport": "streamable_http",
            "url": place.env.public_url + MCP_PATH.format(bindingId=binding["id"]),
            "headers": {"Authorization": f"Bearer {binding['_secret']}"},
        }
    server = place.scope.get("mcp_server", bundle["mcpServerId"])
    if binding.get("enabledTools") or server.get("secretRefs"):
        raise unsupported("MCP override", "An MCP server is bound whole, and without secretRefs")
    names = {name: name for name in ("transport", "url", "command", "args", "headers", "auth")}
    return {native: server[key] for key, native in (names | {"environment": "env"}).items() if key in server}


@rule
async def undo_binding(place: ProfileRuntime, binding: Document) -> None:
    forget_binding(place.scope, binding["id"])
    with suppress(Problem):
        await place.call("mcp.servers.remove", name=binding["nativeServerName"])


@rule
async def unbind(place: ProfileRuntime, binding: Document) -> None:
    try:
        await place.call("mcp.servers.remove", name=binding["nativeServerName"])
    except NativeError as error:
        if error.code != _UNKNOWN_SERVER:
            raise
    await reload_sessions(place)
    forget_binding(place.scope, binding["id"])


def open_conversations(place: ProfileRuntime) -> list[Conversation]:
    sessions = place.scope.find("session", profileId=place.profile["id"])
    return [Conversation(place, session["id"]) for session in sessions if session["status"] != "closed"]


@rule
async def reload_sessions(place: ProfileRuntime) -> None:
    for conversation in open_conversations(place):
        await conversation.reload_tools()
