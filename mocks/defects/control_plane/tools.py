"""Seeded defects of bundles, bindings, callbacks and MCP servers."""

from ...control_plane import records
from ...control_plane.call import OperationCall, Scope
from ...control_plane.cascade import forget_binding
from ...control_plane.documents import without
from ...control_plane.link import Frame
from ...control_plane.operations import bindings, callbacks, mcp_servers
from ...control_plane.profile_runtime import ProfileRuntime
from ...control_plane.stores import Document
from ...core.messages import Response
from ...core.registry import Handler, defect
from .tampering import Send, on_native


@on_native("mcp.servers.add", "binding-in-default-profile", "tools.binding.registered")
async def register_in_default(send: Send, params: Frame) -> Frame:
    """Tools are registered in the default profile, whichever the scope names."""
    return await send(without(params, "profile"))


@defect("binding-skips-reload", of=bindings.reload_sessions, found_by="tools.binding.detached")
async def skip_reload(inner: Handler, runtime: ProfileRuntime) -> None:
    """Running sessions keep the tools that they had."""


@defect("binding-skips-reload", of=bindings.unbind, also=True)
async def keep_serving(inner: Handler, runtime: ProfileRuntime, binding: Document) -> None:
    await runtime.call("mcp.servers.remove", name=binding["nativeServerName"])
    runtime.scope.update("tool_binding", binding["id"], {"status": "failed"})


@defect(
    "binding-trips-on-closed-session", of=bindings.reload_sessions, found_by="tools.binding.live-sessions"
)
async def reload_closed_too(inner: Handler, runtime: ProfileRuntime) -> None:
    """A closed session in the profile makes binding fail."""
    for session in runtime.scope.find("session", profileId=runtime.profile["id"]):
        await runtime.call("session.activate", session_id=session["nativeSessionId"])
    await inner(runtime)


@defect("failed-binding-kept", of=bindings.undo_binding, found_by="tools.binding.failed")
async def keep_binding(inner: Handler, runtime: ProfileRuntime, binding: Document) -> None:
    """A binding whose registration failed is still listed."""


@defect("failed-binding-left-native", of=bindings.undo_binding, found_by="tools.binding.undone")
async def forget_record_only(inner: Handler, runtime: ProfileRuntime, binding: Document) -> None:
    """After a failed reload, the native server of the abandoned binding stays."""
    forget_binding(runtime.scope, binding["id"])


@defect("enabled-tools-ignored", of=callbacks.offered, found_by="tools.enabled-tools")
def offer_everything(inner: Handler, scope: Scope, binding: Document, bundle: Document) -> Document:
    """`enabledTools` is ignored."""
    return inner(scope, without(binding, "enabledTools"), bundle)


@defect("no-tools-means-all", of=callbacks.offered, found_by="tools.enabled-tools.none")
def empty_is_absent(inner: Handler, scope: Scope, binding: Document, bundle: Document) -> Document:
    """An empty `enabledTools` enables every tool."""
    return inner(scope, binding | {"enabledTools": binding.get("enabledTools") or None}, bundle)


@defect("callback-url-never-changes", of=records.replace_record, found_by="tools.bundle.replaced")
def keep_callback(inner: Handler, scope: Scope, kind: str, id: str, fields: Document) -> Document:
    """A replaced bundle keeps its first callback."""
    old = scope.get(kind, id)
    return inner(scope, kind, id, fields | ({"callback": old["callback"]} if "callback" in old else {}))


@defect("callback-without-target", of=callbacks.call_host, found_by="tools.callback.request")
async def drop_target(
    inner: Handler, scope: Scope, binding: Document, bundle: Document, request: Document
) -> Document:
    """A callback lacks the required `target`."""
    return await inner(scope, binding, bundle, without(request, "target"))


@defect(
    "tool-error-shown-as-success",
    of=callbacks.host_result,
    found_by=("tools.callback.result", "tools.call.intact"),
)
def clear_error(inner: Handler, scope: Scope, reply: Response) -> Document:
    """A tool's `isError` is lost."""
    return inner(scope, reply) | {"isError": False}


@defect("bridge-unguarded", of=callbacks.check_secret, found_by="tools.callback.guarded")
def skip_secret(inner: Handler, *_: object) -> None:
    """Anyone who knows a binding's id can call its tools."""


@defect("tool-call-ignores-profile", of=callbacks.ranked, found_by="tools.call.unbound")
def any_binding(inner: Handler, scope: Scope, found: list[Document]) -> list[Document]:
    """A tool that is bound to one profile of an instance can be called for any."""
    target = scope.body["target"] if isinstance(scope, OperationCall) else {}
    return inner(scope, found or scope.find("tool_binding", instanceId=target.get("instanceId", "")))


@defect("callback-timeout-ignored", of=callbacks.call_host, found_by="tools.callback.timeout")
async def default_timeout(
    inner: Handler, scope: Scope, binding: Document, bundle: Document, request: Document
) -> Document:
    """`timeoutSeconds` is ignored."""
    return await inner(
        scope, binding, bundle | {"callback": without(bundle["callback"], "timeoutSeconds")}, request
    )


@defect("mcp-headers-dropped", of=bindings.native_config, found_by="mcp.bound")
def drop_headers(inner: Handler, runtime: ProfileRuntime, bundle: Document, binding: Document) -> Document:
    """An MCP server's `headers` do not reach the runtime."""
    config = inner(runtime, bundle, binding)
    return without(config, "headers") if bundle["transport"] == "mcp" else config


@defect("mcp-always-ready", of=mcp_servers.learned, found_by="mcp.test")
def call_it_ready(inner: Handler, call: OperationCall, action: str, result: Frame) -> Document:
    """An MCP server is `ready` after any test, even a failed one."""
    return inner(call, action, result | {"ok": True})


@defect("mcp-binding-id-ignored", of=mcp_servers.chosen_binding, found_by="mcp.binding-choice")
def first_binding(inner: Handler, call: OperationCall, server: Document) -> Document:
    """An action goes through the server's oldest binding, whichever `bindingId` names."""
    for binding in call.find("tool_binding", status="active"):
        if (call.peek("tool_bundle", binding["bundleId"]) or {}).get("mcpServerId") == server["id"]:
            return binding
    return inner(call, server)


@on_native("mcp.servers.oauth.callback", "mcp-oauth-issuer-dropped", "mcp.oauth")
async def drop_issuer(send: Send, params: Frame) -> Frame:
    """`issuer` does not reach the runtime."""
    return await send(without(params, "iss"))


@defect("mcp-oauth-flow-optional", of="actOnMcpServer", found_by="mcp.oauth.needs-flow")
async def invent_flow(inner: Handler, call: OperationCall) -> object:
    """A flow's steps are accepted without `sessionId`."""
    if call.body["type"] in ("poll_oauth", "cancel_oauth") and "sessionId" not in call.body:
        return {"result": {}}
    return await inner(call)
