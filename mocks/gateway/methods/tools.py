"""`tools.*` and `toolsets.list`: which tools a profile offers its model."""

from collections.abc import Iterator

from ...core.registry import method
from ..home.mcp_client import session_tools
from ..home.profile import Profile
from ..home.toolsets import SELECTION, TOOLSETS, selected_toolsets
from ..messages import Json, RpcError
from ..rpc.call import MethodCall


def _toolsets(call: MethodCall) -> Iterator[tuple[Json, list[str]]]:
    """Yield each toolset's row, and the names of its tools."""
    enabled = session_tools(call.profile())
    for name, tools in sorted((TOOLSETS | enabled).items()):
        row = {"name": name, "description": f"The {name} toolset", "tool_count": len(tools)}
        yield row | {"enabled": name in enabled}, list(tools)


@method("tools.list")
def list_tools(call: MethodCall) -> Json:
    return {"toolsets": [row | {"tools": tools} for row, tools in _toolsets(call)]}


@method("toolsets.list")
def list_toolsets(call: MethodCall) -> Json:
    return {"toolsets": [row for row, _ in _toolsets(call)]}


@method("tools.show")
def show(call: MethodCall) -> Json:
    sections = [
        {"name": name, "tools": [{"name": tool, "description": ""} for tool in tools]}
        for name, tools in sorted(session_tools(call.profile()).items())
    ]
    return {"sections": sections, "total": sum(len(section["tools"]) for section in sections)}


def _switch_mcp_tool(profile: Profile, server: str, tool: str, enable: bool) -> None:
    entry = profile.mcp_servers[server]
    if not isinstance(entry.get("tools"), dict):
        entry["tools"] = {}
    others = [name for name in entry["tools"].get("exclude") or [] if name != tool]
    entry["tools"]["exclude"] = others if enable else [*others, tool]


@method("tools.configure")
def configure(call: MethodCall) -> Json:
    """Switch toolsets, or single MCP tools named `server:tool`. Hermes ignores `profile` here."""
    session = call.session() if call.optional_text("session_id") else None
    profile = session.profile if session else call.gateway.home.default
    action = call.optional_text("action").lower()
    if action not in ("enable", "disable"):
        raise RpcError(4017, f"unknown tools action: {action}")
    if not (targets := call.names("names")):
        raise RpcError(4018, "names required")
    changed, unknown, missing = [], [], set()
    for target in targets:
        server, is_mcp, tool = target.partition(":")
        if target in TOOLSETS:
            others = set(selected_toolsets(profile)) - {target}
            profile.config.set(SELECTION, sorted(others | {target} if action == "enable" else others))
            changed.append(target)
        elif not is_mcp:
            unknown.append(target)
        elif server in profile.mcp_servers:
            _switch_mcp_tool(profile, server, tool, action == "enable")
            changed.append(target)
        else:
            missing.add(server)
    if session:
        session.reset_agent()
        session.announce()
    return {
        "changed": changed,
        "enabled_toolsets": selected_toolsets(profile),
        "info": session.info() if session else None,
        "missing_servers": sorted(missing),
        "reset": session is not None,
        "unknown": unknown,
    }
