"""How EDITH 0.4.0 departs from the contracts on bundles, bindings, MCP servers and callbacks."""

from ...control_plane import tool_approval
from ...control_plane.call import OperationCall, Scope
from ...control_plane.conversation import Conversation
from ...control_plane.link import Frame
from ...control_plane.operations import bundles, callbacks, mcp_servers
from ...control_plane.problems import internal_error
from ...control_plane.profile_runtime import ProfileRuntime
from ...control_plane.stores import Document
from ...core.messages import Response
from ...core.registry import Handler
from . import departure


@departure("bundle-stored-as-sent", of=bundles.bundle_fields, found_by="http.schema")
def store_as_sent(inner: Handler, call: OperationCall) -> Document:
    """An MCP bundle may name no existing server, and lacks the required `tools` if it was sent without."""
    return call.fields()


@departure("callbacks-unsigned", of=callbacks.signature, found_by="tools.callback.signed")
def no_signature(inner: Handler, *_: object) -> dict[str, str]:
    """A callback has no X-Hermes-Signature."""
    return {}


@departure("approval-policy-ignored", of=tool_approval.needs_approval, found_by="tools.approval-policy")
def never_ask(inner: Handler, *_: object) -> bool:
    """A binding's `approvalPolicy` has no effect: every call reaches the tool host."""
    return False


@departure("binding-priority-ignored", of=callbacks.ranked, found_by="tools.priority")
def oldest_bundle_first(inner: Handler, scope: Scope, bindings: list[Document]) -> list[Document]:
    """A binding's `priority` has no effect: of two bundles that have a tool, the older gets the call."""
    ages = {bundle["id"]: age for age, bundle in enumerate(scope.find("tool_bundle"))}
    return sorted(bindings, key=lambda binding: ages.get(binding["bundleId"], 0))


@departure("mcp-reload-unconfirmed", of=mcp_servers.reload, found_by="mcp.reload")
async def reload_without_confirming(inner: Handler, runtime: ProfileRuntime, server: Document) -> Document:
    """The `reload` action answers 200 and reloads nothing: it omits the confirmation that Hermes wants."""
    sessions = runtime.scope.find("session", profileId=runtime.profile["id"])
    results = [await Conversation(runtime, session["id"]).call("reload.mcp") for session in sessions]
    return {"id": server["id"], "action": "reload", "reloadedSessions": len(results), "results": results}


@departure("discovered-tools-lack-schema", of=mcp_servers.learned, found_by="http.schema")
def tools_as_reported(inner: Handler, call: OperationCall, action: str, result: Frame) -> Document:
    """`discoveredTools` are stored as Hermes reports them, without the required `inputSchema`."""
    learned = inner(call, action, result)
    return learned | {"discoveredTools": result.get("tools", [])} if action == "test" else learned


@departure("tool-results-unchecked", of=callbacks.host_result, found_by="tools.callback.broken-host")
def pass_result_on(inner: Handler, scope: Scope, reply: Response) -> Document:
    """Any JSON that a tool host answers is passed on as the result, and anything else gives 500."""
    try:
        return reply.json()
    except ValueError:
        raise internal_error() from None
