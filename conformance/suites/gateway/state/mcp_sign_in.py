"""OAuth sign-ins to an MCP server: one of the run's if the gateway can reach it, else a void address."""

from collections.abc import Iterator
from urllib.parse import parse_qs, urlsplit

from ....doubles.oauth_mcp import OAuthMcpServer, serve_mcp
from ..local_mcp import shares_loopback
from .family import Family, Read, StateModel, StateStep, existing
from .patterns import Json

_REDIRECT = "http://127.0.0.1:1/callback"


class SignIns(StateModel):
    """The sign-ins of one profile."""

    has_neighbour = False

    async def open(self) -> None:
        self.flows: dict[str, Json] = {}  # the params that name each
        self.states: dict[str, str] = {}
        self.status: dict[str, str] = {}
        self.server: OAuthMcpServer | None = None

    def reads(self) -> Iterator[Read]:
        for key, flow in self.flows.items():
            shows = {"ok": True, "session_id": flow["session_id"], "status": self.status[key]}
            if self.status[key] == "approved" and self.server:
                shows["tools"] = [{"name": tool["name"]} for tool in self.server.tools]
            yield Read("mcp.servers.oauth.poll", flow, shows)
        if tokens := {
            flow["name"]: {"oauth_tokens_present": self.status[key] == "approved"}
            for key, flow in self.flows.items()
        }:
            yield Read("mcp.servers.list", {}, {"servers": self.rows("name", tokens)})

    async def start(self, key: str) -> None:
        named = {"name": f"{self.name}-{key}"}
        config = {"url": f"https://{named['name']}.invalid/mcp", "auth": "oauth", "enabled": False}
        if await shares_loopback(self.target):
            self.server = self.server or await self.undo.enter_async_context(serve_mcp())
            self.server.is_locked, config["url"] = True, self.server.mcp_url
        await self.write("mcp.servers.add", named | {"config": config})
        self.undo.push_async_callback(self.call, "mcp.servers.remove", named)
        params = named | {"client_redirect_uri": _REDIRECT}
        started = await self.write("mcp.servers.oauth.start", params, {"ok": True})
        self.gateway.policy.own.add(started["session_id"])
        self.flows[key], self.status[key] = named | {"session_id": started["session_id"]}, "pending"
        self.undo.push_async_callback(self.call, "mcp.servers.oauth.cancel", self.flows[key])
        query = parse_qs(urlsplit(started["auth_url"]).query)
        started.require(query.get("redirect_uri") == [_REDIRECT], "the client's redirect address", "another")
        self.states[key] = query.get("state", [""])[0]

    async def come_back(self, key: str, status: str, **params: str) -> None:
        given = existing(self.flows, key) | {"state": self.states[key]} | params
        await self.refuse_unknown(
            "mcp.servers.oauth.callback", given, "name", "session_id", "state", shows={"ok": False}
        )
        if self.server and self.gateway.policy.trust.double:
            self.server.is_locked = False  # a double fetches no token
        await self.write("mcp.servers.oauth.callback", given, {"ok": True})
        await self.target.poll(
            lambda: self.call("mcp.servers.oauth.poll", self.flows[key]),
            lambda now: now.get("status") != "pending",
            "the end of the sign-in",
        )
        self.status[key] = status

    async def cancel(self, key: str) -> None:
        await self.refuse_unknown(
            "mcp.servers.oauth.cancel", existing(self.flows, key), "name", "session_id", shows={"ok": False}
        )
        await self.write("mcp.servers.oauth.cancel", self.flows[key], {"ok": True, "status": "error"})
        self.status[key] = "error"

    async def test_without_token(self, key: str) -> None:
        named = {"name": existing(self.flows, key)["name"]}
        if self.server:
            self.server.is_locked = False  # that it lists its tools to anyone must not count
        await self.refuse_unknown("mcp.servers.test", named, "name")
        await self.write(
            "mcp.servers.test", named, {"ok": False, "oauth_needed": True, "oauth_tokens_present": False}
        )


FAMILY = Family(
    "mcp-sign-in",
    "A sign-in to an MCP server ends as its own callback or cancellation says, and only with its state.",
    SignIns,
    methods="""mcp.servers.oauth.start mcp.servers.oauth.poll mcp.servers.oauth.callback
        mcp.servers.oauth.cancel mcp.servers.test""",
    needs=("mcp.servers.add", "mcp.servers.oauth.start"),
    # One at a time: when a sign-in or a test ends, Hermes cancels the others that are under way.
    opening=[StateStep(SignIns.start, "a")],
    steps=[
        StateStep(SignIns.come_back, "a", "approved", code="not-a-code"),
        StateStep(SignIns.start, "b"),
        StateStep(SignIns.come_back, "b", "error", code="not-a-code", error="access_denied"),
        StateStep(SignIns.start, "c"),
        StateStep(SignIns.cancel, "c"),
        StateStep(SignIns.test_without_token, "c"),
    ],
)
