"""What a gateway has loaded: MCP servers and its .env, which follow what is saved only at a reload."""

from collections.abc import Iterator

from ....doubles.oauth_mcp import serve_mcp
from ....doubles.tool_host import TOOL
from ....engine.check import Unsupported
from ..local_mcp import shares_loopback
from ..scripted import learn_model
from .family import TEXT, Family, Read, StateModel, StateStep
from .patterns import Is, Json, mentioning

_ASK_FIRST = "approvals.mcp_reload_confirm"
_RELOADED, _ASKED = {"status": "reloaded"}, {"status": "confirm_required"}


class Reloads(StateModel):
    """An MCP server of the run's in the default profile, and settings that are put back at the end."""

    async def open(self) -> None:
        self.named = {"name": self.name}
        self.status: Json | None = None  # its row, while it is saved

    def reads(self) -> Iterator[Read]:
        rows = {self.name: self.status} if self.status else {}
        yield Read("mcp.servers.status", {}, {"servers": self.rows("name", rows)})

    async def _configure(self, *argv: str) -> None:
        await learn_model(self.target)
        await self.write("cli.exec", {"argv": ["config", *argv]}, {"code": 0})

    async def load_server(self) -> None:
        if not await shares_loopback(self.target):
            raise Unsupported("the gateway has not shown, by calling --model-listen, that it can reach us")
        server = await self.undo.enter_async_context(serve_mcp())
        await self.write("mcp.servers.add", self.named | {"config": {"url": server.mcp_url}})
        self.status = {"connected": False, "disabled": False}
        names = [f"{self.target.run_id}_{letter}" for letter in "ab"]
        for count in (1, 2):
            tools = [{"name": name, "description": TEXT} for name in names[:count]]
            server.tools = [TOOL | tool for tool in tools]
            await self.write("mcp.servers.test", self.named, {"ok": True, "tools": tools})
            await self.write("reload.mcp", {"confirm": True, "always": False}, _RELOADED)
            self.status |= {"connected": True, "tools": len(tools)}
            await self.look()
        self.expect(await self.call("tools.show", {}), {"sections": mentioning(*names)})
        await self.write("mcp.servers.remove", self.named)
        await self.write("reload.mcp", {"confirm": True}, _RELOADED)
        self.status = None
        gone = Is("free of the server's tools", lambda shown: names[0] not in str(shown))
        self.expect(await self.call("tools.show", {}), gone)

    async def confirm_for_good(self) -> None:
        """`always` answers the question for later reloads too."""
        await learn_model(self.target)
        self.gateway.policy.admit_method("cli.exec")  # which puts the setting back
        was_asking = (await self.call("reload.mcp", {})).get("status") == _ASKED["status"]
        if not was_asking:
            await self._configure("set", _ASK_FIRST, "true")
        await self.write("reload.mcp", {"confirm": True, "always": False}, _RELOADED)
        await self.write("reload.mcp", {"confirm": False}, _ASKED)
        if was_asking:
            self.undo.push_async_callback(self.call, "cli.exec", {"argv": ["config", "unset", _ASK_FIRST]})
        await self.write("reload.mcp", {"confirm": True, "always": True}, _RELOADED)
        await self.write("reload.mcp", {}, _RELOADED)

    async def load_variable(self) -> None:
        """The command line writes the .env from another process."""
        variable = f"{self.target.run_id}_API_KEY".upper()
        await self._configure("set", variable, "not-a-key")
        self.undo.push_async_callback(self.call, "cli.exec", {"argv": ["config", "unset", variable]})
        await self.write("reload.env", {})
        await self.write("reload.env", {}, {"updated": 0})


FAMILY = Family(
    "reloads",
    "A reload brings in an MCP server's present tools and a changed .env, and asks first until told not to.",
    Reloads,
    methods="reload.mcp reload.env mcp.servers.test mcp.servers.status",
    needs=("reload.mcp", "reload.env"),
    opening=[],
    steps=[
        StateStep(Reloads.load_server),
        StateStep(Reloads.confirm_for_good),
        StateStep(Reloads.load_variable),
    ],
    in_own_profile=False,
    relayed="never",
    is_global=True,
)
