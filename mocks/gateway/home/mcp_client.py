"""The gateway as an MCP client: it lists and calls the tools of streamable-HTTP servers.

A stdio server's command is never run, so such a server never connects.
"""

import asyncio
import hashlib
import re
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import urljoin, urlsplit

import orjson

from ....contracts.sse import EventParser
from ...core.environment import Environment
from ...core.mcp_server import PROTOCOL
from ...core.messages import EVENT_STREAM, JSON, Response
from ...core.outbound import OutboundError
from ..messages import Json
from .profile import Profile
from .toolsets import TOOLSETS, enabled_toolsets

CONNECT_SECONDS = 30
CALL_SECONDS = 300
MAX_PAGES = 50
MAX_REDIRECTS = 5
SESSION_HEADER = "mcp-session-id"


class McpError(Exception):
    """A server could not be reached, refused a request, or did not speak MCP."""


class _SessionEnded(McpError):
    """The server no longer knows the session, so it has not acted on the request."""


def _messages(reply: Response) -> list[Any]:
    """The JSON-RPC messages of a reply, which is one JSON value or an event stream."""
    if reply.media_type != EVENT_STREAM:
        return [reply.json()]
    return [event.json for event in EventParser().feed(reply.content + b"\n\n")]


class McpSession:
    """An MCP session with one server."""

    def __init__(self, env: Environment, profile: Profile, entry: Json) -> None:
        def expand(value: Any) -> str:
            return re.sub(r"\$\{(\w+)\}", lambda name: profile.env.get(name[1], name[0]), str(value))

        given = entry.get("headers")
        headers = given.items() if isinstance(given, dict) else ()
        self.tools: list[Json] = []
        self._outbound = env.outbound
        self._url = expand(entry.get("url") or "")
        self._headers = {name: expand(value) for name, value in headers}
        self._headers["accept"] = f"{JSON}, {EVENT_STREAM}"
        self._requests = 0

    async def open(self) -> None:
        """Shake hands and list the tools."""
        if not self._url:
            raise McpError("the mock never runs the command of a stdio server")
        await self._initialize()
        params: Json = {}
        for _ in range(MAX_PAGES):
            page = await self.request("tools/list", params)
            tools = page.get("tools")
            if not isinstance(tools, list) or not all(map(_is_tool, tools)):
                raise McpError("tools/list did not give a list of named tools")
            self.tools += tools
            if not page.get("nextCursor"):
                return
            params = {"cursor": page["nextCursor"]}
        raise McpError(f"tools/list has more than {MAX_PAGES} pages")

    async def _initialize(self) -> None:
        client = {"name": "hermes-testkit", "version": "1"}
        hello = {"protocolVersion": PROTOCOL, "capabilities": {}, "clientInfo": client}
        agreed = await self._ask("initialize", hello, CONNECT_SECONDS)
        self._headers["mcp-protocol-version"] = str(agreed.get("protocolVersion", PROTOCOL))
        await self._post({"method": "notifications/initialized"}, CONNECT_SECONDS)

    async def request(self, method: str, params: Json, timeout: float = CONNECT_SECONDS) -> Json:
        """Return a request's result. If the server has ended the session, ask again in a new one."""
        try:
            return await self._ask(method, params, timeout)
        except _SessionEnded:
            await self._initialize()
            return await self._ask(method, params, timeout)

    async def _ask(self, method: str, params: Json, timeout: float) -> Json:
        self._requests = number = self._requests + 1
        reply = await self._post({"id": number, "method": method, "params": params}, timeout)
        try:
            messages = [message for message in _messages(reply) if isinstance(message, dict)]
        except ValueError:
            raise McpError(f"the reply to {method} is not JSON") from None
        for message in messages:
            if message.get("id") == number and isinstance(message.get("result"), dict):
                return message["result"]
            if isinstance(message.get("error"), dict):
                raise McpError(f"{method} failed: {message['error'].get('message')}")
        raise McpError(f"the server did not answer {method}")

    async def _post(self, message: Json, timeout: float) -> Response:
        headers = dict(self._headers)
        if message["method"] == "initialize":
            headers.pop(SESSION_HEADER, None)
        try:
            reply = await self._follow(headers, {"jsonrpc": "2.0", **message}, timeout)
        except (OutboundError, ValueError) as error:
            raise McpError(str(error)) from None
        if reply.status == 404 and SESSION_HEADER in headers:
            raise _SessionEnded(f"the server answered {message['method']} with HTTP 404")
        if not 200 <= reply.status < 300:
            raise McpError(f"the server answered {message['method']} with HTTP {reply.status}")
        if session_id := reply.headers.get(SESSION_HEADER):
            self._headers[SESSION_HEADER] = session_id
        return reply

    async def _follow(self, headers: dict[str, str], body: Json, timeout: float) -> Response:
        """Post, following the redirects that keep the body. Another origin gets only MCP's own headers."""
        url = self._url
        for _ in range(MAX_REDIRECTS + 1):
            reply = await self._outbound.request("POST", url, headers=headers, json=body, timeout=timeout)
            if reply.status not in (307, 308) or "location" not in reply.headers:
                return reply
            url = urljoin(url, reply.headers["location"])
            if urlsplit(url)[:2] != urlsplit(self._url)[:2]:
                headers = {
                    name: text for name, text in headers.items() if name.startswith(("mcp-", "accept"))
                }
        raise McpError(f"the server redirected more than {MAX_REDIRECTS} times")


def _is_tool(tool: Any) -> bool:
    return isinstance(tool, dict) and isinstance(tool.get("name"), str)


@dataclass(frozen=True)
class McpTool:
    """A tool of a connected server."""

    server: str
    name: str
    description: str
    schema: Any
    session: McpSession


@dataclass
class LoadedServers:
    """What a profile has loaded. Saving or removing a server changes it only at the next load."""

    changing: asyncio.Lock = field(default_factory=asyncio.Lock)
    # By server: its session, or None if connecting failed.
    sessions: dict[str, McpSession | None] = field(default_factory=dict)
    tools: dict[str, McpTool] = field(default_factory=dict)


def is_enabled(entry: Json) -> bool:
    """Whether a saved server is switched on."""
    return entry.get("enabled") is not False and not entry.get("disabled")


def revision(profile: Profile) -> str:
    """A digest that changes when the saved servers do."""
    saved = orjson.dumps(profile.mcp_servers, option=orjson.OPT_SORT_KEYS)
    return hashlib.sha256(saved).hexdigest()[:12]


def _offered(server: str, entry: Json, session: McpSession) -> dict[str, McpTool]:
    """The tools that the entry's `tools.include` or `tools.exclude` lets through."""
    filters = entry["tools"] if isinstance(entry.get("tools"), dict) else {}
    include, exclude = (filters.get(key) for key in ("include", "exclude"))
    offered = {}
    for tool in session.tools:
        name = tool["name"]
        excluded = isinstance(exclude, list) and name in exclude
        if name in include if isinstance(include, list) else not excluded:
            full_name = re.sub(r"[^A-Za-z0-9_]", "_", f"mcp__{server}__{name}")
            description = str(tool.get("description") or "")
            offered[full_name] = McpTool(server, name, description, tool.get("inputSchema"), session)
    return offered


async def _load(env: Environment, profile: Profile, loaded: LoadedServers) -> None:
    sessions: dict[str, McpSession | None] = {}
    tools: dict[str, McpTool] = {}
    for server, entry in profile.mcp_servers.items():
        if is_enabled(entry):
            session = sessions[server] = McpSession(env, profile, entry)
            try:
                await session.open()
                tools |= _offered(server, entry, session)
            except McpError:
                sessions[server] = None
    loaded.sessions, loaded.tools = sessions, tools


async def discover(env: Environment, profile: Profile) -> dict[str, McpTool]:
    """A profile's MCP tools by the name that the model sees. It connects if it has no MCP sessions yet."""
    loaded = profile.part(LoadedServers)
    async with loaded.changing:
        if not loaded.sessions:
            await _load(env, profile, loaded)
    return loaded.tools


async def disconnect(profile: Profile) -> None:
    """Drop a profile's MCP sessions and their tools."""
    loaded = profile.part(LoadedServers)
    async with loaded.changing:
        loaded.sessions, loaded.tools = {}, {}


async def call_tool(env: Environment, profile: Profile, name: str, arguments: Json) -> Json:
    """Call `mcp__<server>__<tool>`. Gives `{"result": text}` or `{"error": text}`."""
    tool = (await discover(env, profile)).get(name)
    if tool is None:
        return {"error": f"Unknown tool: {name}"}
    try:
        params = {"name": tool.name, "arguments": arguments}
        outcome = await tool.session.request("tools/call", params, CALL_SECONDS)
    except McpError as error:
        return {"error": f"MCP call failed: {error}"}
    content = outcome.get("content")
    parts = content if isinstance(content, list) else []
    text = "\n".join(str(part["text"]) for part in parts if isinstance(part, dict) and "text" in part)
    return {"error" if outcome.get("isError") else "result": text}


def session_tools(profile: Profile) -> dict[str, list[str]]:
    """The names of the tools that a profile's sessions have, by toolset."""
    toolsets = {name: list(TOOLSETS[name]) for name in enabled_toolsets(profile)}
    for name, tool in profile.part(LoadedServers).tools.items():
        toolsets.setdefault(f"mcp-{tool.server}", []).append(name)
    return toolsets


def server_states(profile: Profile) -> list[Json]:
    """The rows of `mcp.servers.status`."""
    sessions, rows = profile.part(LoadedServers).sessions, []
    for name, entry in profile.mcp_servers.items():
        session, disabled = sessions.get(name), not is_enabled(entry)
        idle = "disabled" if disabled else "failed" if name in sessions else "configured"
        rows.append(
            {
                "name": name,
                "transport": "http" if entry.get("url") else "stdio",
                "tools": len(session.tools) if session else 0,
                "connected": session is not None,
                "disabled": disabled,
                "status": "connected" if session else idle,
            }
        )
    return rows
