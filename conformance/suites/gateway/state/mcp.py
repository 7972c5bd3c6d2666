"""Saved MCP servers. None is ever dialled or started: the addresses cannot resolve, and all are disabled."""

from collections.abc import Iterator
from typing import Any

from .family import REFUSED, Family, NotNow, Read, StateModel, StateStep, existing, require_new
from .patterns import EMPTY, All, Json, Whole
from .vault import NO_SECRET


class McpServers(StateModel):
    """The MCP servers of one profile."""

    async def open(self) -> None:
        self.servers: dict[str, Whole] = {}
        self.chosen: dict[str, Json] = {}  # what `profiles.configure` has switched, by name

    def reads(self) -> Iterator[Read]:
        rows = {server.fields["name"]: server for server in self.servers.values()}
        yield Read("mcp.servers.list", {}, All({"servers": self.rows("name", rows)}, NO_SECRET))
        states = {name: {"transport": server.fields["transport"]} for name, server in rows.items()}
        idle = {name: state | {"connected": False, "disabled": True} for name, state in states.items()}
        yield Read("mcp.servers.status", {}, {"servers": self.rows("name", idle)})
        if self.profile:
            chosen = {name: state | self.chosen.get(name, {}) for name, state in states.items()}
            yield Read(
                "profiles.describe", {"name": self.profile}, {"mcp_servers": self.rows("name", chosen)}
            )

    def _require_own(self) -> None:
        if not self.may_change_settings:
            raise NotNow  # a key outlasts its server in the profile's .env

    async def remove(self, id: str, kind: str) -> None:
        if self.profile:
            await self.call("mcp.servers.remove", {"name": id})
        await super().remove(id, kind)

    async def add(self, key: str, transport: str, **params: Any) -> None:
        require_new(self.servers, key)
        if params:
            self._require_own()
        name = f"{self.name}-{key}"
        config: Json = {"url": f"https://{name}.invalid/mcp"}
        if transport == "stdio":
            config = {"command": f"{name}-absent", "args": ["one", "two"], "env": {"ONE": "not-a-secret"}}
        fields = {"name": name, "transport": transport, "url": None, "command": None, "args": []}
        auth = "header" if params else None
        server = self.servers[key] = Whole(fields | config | {"env": [*config.get("env", ())]}, {})
        if key == "oauth":
            config["auth"] = auth = "oauth"
        server.fields.update(auth=auth, enabled=False, oauth_tokens_present=EMPTY)
        given = {"name": name, "config": config | {"enabled": False}} | params
        await self.write(
            "mcp.servers.add", given, All({"ok": True, "name": name, "server": server}, NO_SECRET)
        )

    async def add_preset(self, key: str) -> None:
        require_new(self.servers, key)
        params = {"name": f"{self.name}-{key}", "config": {"enabled": False}}
        await self.refuse_unknown("mcp.servers.add", params, "preset")
        fields = {"name": params["name"], "transport": "stdio", "command": "codex", "enabled": False}
        await self.write("mcp.servers.add", params | {"preset": "codex"}, {"server": fields})
        self.servers[key] = Whole(fields, {})

    async def add_again(self, key: str) -> None:
        name = existing(self.servers, key).fields["name"]
        config = {"url": f"https://{name}.invalid/other", "enabled": False}
        await self.write("mcp.servers.add", {"name": name, "config": config}, REFUSED)

    async def set_key(self, key: str, **params: str) -> None:
        self._require_own()
        server = existing(self.servers, key)
        name = server.fields["name"]
        server.fields.update(
            {"auth": server.fields["auth"] or "header"}
            if server.fields["url"]
            else {"env": sorted(["ONE", params["env_var"]])}
        )
        shows = All({"ok": True, "name": name, "server": server} | params, NO_SECRET)
        await self.write("mcp.servers.set_api_key", {"name": name, "value": ""} | params, REFUSED)
        await self.refuse_unknown("mcp.servers.set_api_key", {"value": "not-a-secret"} | params, "name")
        await self.write("mcp.servers.set_api_key", {"name": name, "value": "not-a-secret"} | params, shows)

    async def remove_server(self, key: str) -> None:
        named = {"name": existing(self.servers, key).fields["name"]}
        await self.write("mcp.servers.remove", named, {"ok": True, "removed": True})
        await self.write("mcp.servers.remove", named, REFUSED)
        del self.servers[key]
        self.chosen.pop(named["name"], None)

    async def choose_none(self) -> None:
        if not (self.profile and self.servers):
            raise NotNow
        params = {"name": self.profile, "enabled_mcp_servers": []}
        await self.write("profiles.configure", params, {"ok": True, "applied": {"mcp_servers": True}})
        self.chosen = {server.fields["name"]: {"enabled": False} for server in self.servers.values()}


FAMILY = Family(
    "mcp",
    "An MCP server is listed as it was saved, without its key, until it is removed.",
    McpServers,
    methods="mcp.servers.add mcp.servers.list mcp.servers.status mcp.servers.set_api_key mcp.servers.remove",
    needs=("mcp.servers.add",),
    opening=[StateStep(McpServers.add, "a", "http"), StateStep(McpServers.add, "b", "stdio")],
    steps=[
        StateStep(McpServers.add, "c", "http", bearer_token="not-a-secret"),
        StateStep(McpServers.add, "oauth", "http"),
        StateStep(McpServers.add_preset, "preset"),
        StateStep(McpServers.add_again, "a"),
        StateStep(McpServers.set_key, "a"),
        StateStep(McpServers.set_key, "oauth"),
        StateStep(McpServers.set_key, "b", env_var="HERMES_TESTKIT_UNUSED_KEY"),
        StateStep(McpServers.choose_none),
        StateStep(McpServers.remove_server, "a"),
        StateStep(McpServers.remove_server, "b"),
    ],
    has_machine=True,
)
