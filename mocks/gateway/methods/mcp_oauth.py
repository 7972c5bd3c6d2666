"""`mcp.servers.oauth.*`: sign-in flows. The authorization server is simulated, and takes any code."""

from contextlib import suppress
from dataclasses import dataclass, field
from urllib.parse import urlencode, urlsplit

from ...core.outbound import is_loopback
from ...core.registry import method
from ..home.mcp_client import McpError
from ..messages import Json, RpcError
from ..rpc.call import MethodCall
from .mcp import MISSING, Authorized, probe, saved_server

CALLBACK_SECONDS = 300
DEFAULT_REDIRECT = "http://127.0.0.1/callback"
UNKNOWN_FLOW = "OAuth session not found or expired"


@dataclass
class Flow:
    """One sign-in to an MCP server."""

    id: str
    server: str
    entry: Json
    state: str
    auth_url: str
    deadline: float
    status: str = "pending"
    error: str | None = None
    tools: list[Json] = field(default_factory=list)

    def fail(self, error: str) -> None:
        if self.status == "pending":
            self.status, self.error = "error", error

    def expire(self, now: float) -> None:
        if now > self.deadline:
            self.fail("Timed out waiting for MCP OAuth callback")


@dataclass
class Flows:
    """A profile's sign-ins: by id, and the latest of each server."""

    by_id: dict[str, Flow] = field(default_factory=dict)
    latest: dict[str, Flow] = field(default_factory=dict)


def _flow(call: MethodCall) -> Flow | None:
    """The flow that `session_id` names, if it belongs to this server and profile."""
    name, flow_id = call.text("name", code=MISSING), call.text("session_id", code=MISSING)
    flow = call.profile().part(Flows).by_id.get(flow_id)
    if flow is None or flow.server != name:
        return None
    flow.expire(call.env.clock.now())
    return flow


def _redirect(call: MethodCall) -> str:
    uri = call.optional_text("client_redirect_uri") or DEFAULT_REDIRECT
    with suppress(ValueError):
        if uri.startswith("http://") and is_loopback(urlsplit(uri).hostname or ""):
            return uri
    raise RpcError(4001, "client_redirect_uri must be an http URL on loopback")


@method("mcp.servers.oauth.start")
def start(call: MethodCall) -> Json:
    profile, name, entry = saved_server(call)
    if not entry.get("url") or (entry.get("headers") and entry.get("auth") != "oauth"):
        raise RpcError(4001, "this server authenticates with a key, not with OAuth")
    redirect, flows, now = _redirect(call), profile.part(Flows), call.env.clock.now()
    if earlier := flows.latest.get(name):
        earlier.expire(now)
        if earlier.status == "pending":
            raise RpcError(5024, f"MCP OAuth for '{name}' is already in progress")
    state = call.env.ids.hex()
    query = urlencode({"response_type": "code", "redirect_uri": redirect, "state": state})
    auth_url = f"https://oauth.invalid/authorize?{query}"
    flow = Flow(call.env.ids.hex(), name, entry, state, auth_url, now + CALLBACK_SECONDS)
    flows.by_id[flow.id] = flows.latest[name] = flow
    return {"ok": True, "session_id": flow.id, "auth_url": auth_url, "flow": "pkce"}


@method("mcp.servers.oauth.poll")
def poll(call: MethodCall) -> Json:
    if (flow := _flow(call)) is None:
        return {"ok": True, "status": "error", "error_message": UNKNOWN_FLOW}
    return {
        "ok": True,
        "session_id": flow.id,
        "status": flow.status,
        "error_message": flow.error,
        "auth_url": flow.auth_url,
        **({"tools": flow.tools} if flow.status == "approved" else {}),
    }


@method("mcp.servers.oauth.callback")
async def callback(call: MethodCall) -> Json:
    """`state` must be the one in the flow's `auth_url`."""
    if (flow := _flow(call)) is None:
        return {"ok": False, "error_message": UNKNOWN_FLOW}
    if flow.status != "pending":
        return {"ok": False, "error_message": "OAuth callback already received"}
    if call.optional_text("state") != flow.state:
        return {"ok": False, "error_message": "OAuth callback state mismatch"}
    if (error := call.optional_text("error")) or not call.optional_text("code"):
        flow.fail(f"OAuth authorization failed: {error or 'no code'}")
    else:
        profile = call.profile()
        flow.status, flow.entry["auth"] = "approved", "oauth"
        profile.part(Authorized).add(flow.server)
        with suppress(McpError):
            flow.tools = await probe(call, profile, flow.entry)
    return {"ok": True, "session_id": flow.id}


@method("mcp.servers.oauth.cancel")
def cancel(call: MethodCall) -> Json:
    if (flow := _flow(call)) is None:
        return {"ok": False, "error_message": UNKNOWN_FLOW}
    flow.fail("OAuth cancelled by user")
    return {"ok": True, "status": flow.status}
