"""Calls to the user's tool host: from Hermes through a binding's MCP endpoint, or from a client."""

import hmac
from contextlib import suppress
from functools import partial
from typing import Any

import orjson

from ...core.mcp_server import answer_mcp
from ...core.messages import JSON, Request, Response
from ...core.outbound import OutboundError
from ...core.registry import operation, rule
from ...core.routing import route
from ...core.tokens import is_one_of
from ..call import OperationCall, Scope
from ..cascade import DIRECTORY
from ..core import ControlPlane
from ..link import outbound_problem
from ..problems import Problem, not_found, unavailable
from ..profile_runtime import ProfileRuntime
from ..stores import Document, Principal
from ..tool_approval import approved, needs_approval
from .bindings import MCP_PATH, open_conversations

VIA = "1.1 hermes-testkit"


@operation("executeToolCall")
async def execute(call: OperationCall) -> Response:
    if call.header("via") == VIA:
        raise Problem(422, "Callback loop", "A bundle's callback must name a tool host, not the mock")
    target = call.body["target"]
    where = {name: target[name] for name in ("instanceId", "profileId") if name in target}
    if "sessionId" in target:
        call.get("session", target["sessionId"], **where)
    for binding in ranked(call, call.find("tool_binding", **where, status="active")):
        bundle = call.peek("tool_bundle", binding["bundleId"])
        if bundle and "profileId" in where and call.body["tool"] in offered(call, binding, bundle):
            return Response(200, await call_host(call, binding, bundle, call.body))
    raise Problem(404, "Tool not found", "No callback bundle that is bound to the target has this tool")


@rule
def ranked(scope: Scope, bindings: list[Document]) -> list[Document]:
    """The highest priority first, and among equals the oldest."""
    return sorted(bindings, key=lambda binding: -binding.get("priority", 0))


@rule
def offered(scope: Scope, binding: Document, bundle: Document) -> dict[str, Document]:
    tools = bundle.get("tools", ()) if bundle["transport"] == "callback" else ()
    enabled = binding.get("enabledTools")
    return {tool["name"]: tool for tool in tools if enabled is None or tool["name"] in enabled}


@rule
def signature(scope: Scope, key: str, body: bytes) -> dict[str, str]:
    """The contract names the header and no algorithm. This is HMAC-SHA256 of the body."""
    return {"x-hermes-signature": "sha256=" + hmac.digest(key.encode(), body, "sha256").hex()}


@rule
async def call_host(scope: Scope, binding: Document, bundle: Document, request: Document) -> Document:
    """One attempt. The signing key is the secret that `secretRef` names, or else the binding's id."""
    callback, body = bundle["callback"], orjson.dumps(request)
    headers, key = {"content-type": JSON, "via": VIA}, binding["id"]
    if reference := callback.get("secretRef"):
        if reference not in scope.env.settings.secrets:
            raise Problem(503, "Tool unavailable", f"Start the mock with --secret {reference}=VALUE")
        key = scope.env.settings.secrets[reference]
        headers["authorization"] = f"Bearer {key}"
    headers |= signature(scope, key, body)
    try:
        reply = await scope.env.outbound.request(
            "POST", callback["url"], headers=headers, body=body, timeout=callback.get("timeoutSeconds", 60)
        )
    except OutboundError as error:
        raise outbound_problem(error) from None
    if not 200 <= reply.status < 300:
        raise unavailable(f"The tool host answered HTTP {reply.status}")
    return host_result(scope, reply)


@rule
def host_result(scope: Scope, reply: Response) -> Document:
    declared = scope.env.contracts.operations["executeToolCall"].responses["200"].schema
    with suppress(ValueError):
        if declared and declared.is_valid(result := reply.json()):
            return result
    raise Problem(502, "Invalid tool result", "The tool host did not answer with a ToolCallResult")


@route("plane", "POST", MCP_PATH)
async def serve_mcp(plane: ControlPlane, request: Request, path: dict[str, str]) -> Response:
    """A callback binding as Hermes sees it: an MCP server over streamable HTTP."""
    owner = plane.store.get(DIRECTORY, "binding_owner", path["bindingId"])
    if owner is None:
        raise not_found("tool_binding", path["bindingId"])
    scope = Scope(plane, Principal(owner["tenantId"], owner["subjectId"]))
    binding = scope.get("tool_binding", path["bindingId"])
    check_secret(scope, binding, request)
    bundle = scope.peek("tool_bundle", binding["bundleId"])
    if bundle is None:
        raise Problem(410, "Bundle gone", "The binding's bundle has been deleted")
    server = {"name": binding["nativeServerName"], "version": plane.env.personality.versions["edith"]}
    tools = list(offered(scope, binding, bundle).values())
    return await answer_mcp(request, server, tools, partial(_call_tool, scope, binding, bundle))


@rule
def check_secret(scope: Scope, binding: Document, request: Request) -> None:
    if not is_one_of(request.bearer, [binding["_secret"]]):
        raise Problem(401, "Unauthorized", "Send the binding's secret as the bearer token")


async def _call_tool(
    scope: Scope, binding: Document, bundle: Document, tool: Document, arguments: Document, call_id: str
) -> Document:
    request = {
        "callId": call_id,
        "tool": tool["name"],
        "arguments": arguments,
        "target": binding["scope"],
        "metadata": {"bindingId": binding["id"]},
    }
    try:
        if needs_approval(scope, binding, tool):
            conversations = open_conversations(ProfileRuntime.find(scope, binding["scope"]))
            if not await approved(conversations, binding, request):
                raise Problem(403, "Not approved", "The user did not allow this call")
        result = await call_host(scope, binding, bundle, request)
    except Problem as problem:
        return {"isError": True, "content": [{"type": "text", "text": str(problem)}]}
    shown = {"isError": result["isError"], "content": [_as_mcp(part) for part in result["content"]]}
    structured = result.get("structuredContent")
    return shown | ({"structuredContent": structured} if isinstance(structured, dict) else {})


def _as_mcp(part: dict[str, Any]) -> dict[str, Any]:
    if part["type"] == "json":
        return {"type": "text", "text": orjson.dumps(part.get("data")).decode()}
    return {"text": "", **part} if part["type"] == "text" else part
