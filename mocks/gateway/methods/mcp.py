"""`mcp.servers.*`: save, test and remove a profile's MCP servers."""

import copy
import re

from ...core.registry import method
from ..home.mcp_client import McpError, McpSession, server_states
from ..home.profile import Profile
from ..messages import Json, RpcError
from ..rpc.call import MethodCall

MISSING = 4063
PRESETS: dict[str, Json] = {"codex": {"command": "codex", "args": ["mcp-server"]}}


class Authorized(set[str]):
    """The servers for which a profile holds an OAuth token."""


def saved_server(call: MethodCall) -> tuple[Profile, str, Json]:
    """Return the profile, name and entry of the server that `name` names."""
    name = call.text("name", code=MISSING)
    profile = call.profile()
    if name not in profile.mcp_servers:
        raise RpcError(4064, f"server '{name}' not found")
    return profile, name, profile.mcp_servers[name]


async def probe(call: MethodCall, profile: Profile, entry: Json) -> list[Json]:
    """Connect once and name the tools. Raises `McpError`."""
    server = McpSession(call.env, profile, entry)
    await server.open()
    return [
        {"name": tool["name"], "description": str(tool.get("description") or "")} for tool in server.tools
    ]


def _has_token(profile: Profile, name: str, entry: Json) -> bool | None:
    return name in profile.part(Authorized) if entry.get("auth") == "oauth" else None


def _strings(value: object) -> list[str]:
    return [str(item) for item in value] if isinstance(value, list | dict) else []


def _summary(profile: Profile, name: str, entry: Json) -> Json:
    """A server without its secrets: `env` lists only names, and headers are left out."""
    has_header = "authorization" in map(str.lower, _strings(entry.get("headers")))
    texts = {key: str(entry[key]) if entry.get(key) else None for key in ("url", "command", "auth")}
    return {
        "name": name,
        "transport": "http" if entry.get("url") else "stdio",
        **texts,
        "auth": texts["auth"] or ("header" if has_header else None),
        "args": _strings(entry.get("args")),
        "env": sorted(_strings(entry.get("env"))),
        "oauth_tokens_present": _has_token(profile, name, entry),
        "enabled": entry.get("enabled") is not False,
        "tools": copy.deepcopy(entry.get("tools")),
    }


def _key_variable(name: str) -> str:
    return f"MCP_{re.sub('[^A-Z0-9_]', '_', name.upper()).strip('_')}_API_KEY"


def _store_bearer(profile: Profile, entry: Json, variable: str, token: str) -> None:
    """The token goes to `.env`; the saved header only refers to it."""
    if not (token := re.sub(r"(?i)^bearer(\s+|$)", "", token)):
        raise RpcError(MISSING, "value is not a valid credential")
    profile.env[variable] = token
    entry["headers"] = {"Authorization": f"Bearer ${{{variable}}}"}


@method("mcp.servers.add")
def add(call: MethodCall) -> Json:
    name, config = call.text("name", code=MISSING), call.params.get("config")
    profile = call.profile()
    if name in profile.mcp_servers:
        raise RpcError(4090, f"server '{name}' already exists")
    entry: Json = copy.deepcopy(config) if isinstance(config, dict) else {}
    preset = call.optional_text("preset")
    if preset and preset not in PRESETS:
        raise RpcError(5024, f"Unknown MCP preset: {preset}")
    if not entry.get("url") and not entry.get("command"):
        if not preset:
            raise RpcError(MISSING, "give a preset, or a config with a url or a command")
        entry |= copy.deepcopy(PRESETS[preset])
    if token := call.optional_text("bearer_token"):
        _store_bearer(profile, entry, _key_variable(name), token)
    profile.config.section("mcp_servers")[name] = entry
    return {"ok": True, "name": name, "server": _summary(profile, name, entry)}


@method("mcp.servers.list")
def list_servers(call: MethodCall) -> Json:
    profile = call.profile()
    return {"servers": [_summary(profile, *server) for server in sorted(profile.mcp_servers.items())]}


@method("mcp.servers.status")
def status(call: MethodCall) -> Json:
    return {"servers": server_states(call.profile()), "checked_at": int(call.env.clock.now() * 1000)}


@method("mcp.servers.remove")
def remove(call: MethodCall) -> Json:
    """An API key that was saved for the server stays in `.env`."""
    profile, name, _ = saved_server(call)
    del profile.config.section("mcp_servers")[name]
    return {"ok": True, "removed": True}


@method("mcp.servers.set_api_key")
def set_api_key(call: MethodCall) -> Json:
    value = call.text("value", code=MISSING)
    profile, name, entry = saved_server(call)
    variable = call.optional_text("env_var") or _key_variable(name)
    if entry.get("url"):
        _store_bearer(profile, entry, variable, value)
    else:
        profile.env[variable] = value
        others = entry["env"] if isinstance(entry.get("env"), dict) else {}
        entry["env"] = others | {variable: f"${{{variable}}}"}
    return {"ok": True, "name": name, "env_var": variable, "server": _summary(profile, name, entry)}


@method("mcp.servers.test")
async def test(call: MethodCall) -> Json:
    """A server that fails the test is a result, not an error."""
    profile, name, entry = saved_server(call)
    has_token = _has_token(profile, name, entry)
    oauth = {"oauth_needed": has_token is not None, "oauth_tokens_present": has_token}
    if has_token is False:
        return {"ok": False, "error": "sign in with OAuth first", "tools": [], **oauth}
    try:
        tools = await probe(call, profile, entry)
    except McpError as error:
        return {"ok": False, "error": str(error), "tools": [], **oauth}
    return {"ok": True, "tools": tools, "prompts": 0, "resources": 0, **oauth}
