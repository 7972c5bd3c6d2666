"""MCP servers: bound through a bundle, and tested, reloaded and authorised on the runtime."""

from typing import Any

from ...clients.http_response import HttpResponse
from ...clients.target import Target
from ...doubles.tool_host import TOOL, ToolHost
from ...engine.check import check
from ...engine.runner import keep_going
from ...resources import Resource, ResourceFactory
from ...resources.profile_under_test import ProfileUnderTest
from ...safety.fields import dig
from .declare import factory_check, profile_check
from .shared_objects import bind_server

SOURCE = "tools contract: actOnMcpServer"
ACT = ["actOnMcpServer"]


class Bound:
    """An MCP server of its own, bound to the profile under test."""

    def __init__(
        self, tested: ProfileUnderTest, host: ToolHost, server: Resource, bundle: Resource, binding: Resource
    ) -> None:
        self.tested, self.host, self.server, self.bundle, self.binding = tested, host, server, bundle, binding

    @classmethod
    async def to(cls, tested: ProfileUnderTest, **fields: Any) -> "Bound":
        factory, host = tested.factory, await tested.factory.tool_host()
        server = await factory.fresh("server", url=host.mcp_url, **fields)
        bundle = await factory.fresh(
            "bundle", transport="mcp", mcpServerId=server.id, callback=None, tools=[]
        )
        return cls(
            tested, host, server, bundle, await factory.fresh("binding", tested.profile, bundleId=bundle.id)
        )

    async def act(self, action: str, **fields: Any) -> HttpResponse:
        return await self.tested.http.call("actOnMcpServer", self.server.path, json={"type": action} | fields)

    async def read(self) -> HttpResponse:
        return (await self.tested.http.call("getMcpServer", self.server.path)).need()


@profile_check("mcp.bound", source="tools contract: CreateMcpServerRequest", subjects=["createToolBinding"])
async def turn_reaches_the_mcp_server(tested: ProfileUnderTest) -> None:
    """A turn can call the tool of a bound MCP server, which gets the headers that were configured."""
    bound = await Bound.to(tested, headers=tested.target.allow_literal({"X-Team": "blue"}))
    session = await tested.session()
    turn = await tested.run(session, {"tool": (await tested.native_tools())[TOOL["name"]]}, "Done.")
    calls = [request for request in bound.host.mcp_calls if dig(request.json(), "method") == "tools/call"]
    teams = [request.headers.get("x-team") for request in calls]
    turn.require(
        teams == ["blue"], "one call with the header X-Team: blue", str(teams), subject="createToolBinding"
    )


@profile_check("mcp.test", source=SOURCE, subjects=ACT)
async def status_follows_the_test(tested: ProfileUnderTest) -> None:
    """`test` tries the server on the runtime and answers 200; the server is `ready` only if it worked."""
    bound = await Bound.to(tested)
    reply = (await bound.act("test")).expect(200)
    reply.require(bound.host.mcp_calls, "a request on the MCP server", "it was not contacted")
    server = await bound.read()
    reply.require(server.get("status") == "ready", "the status ready", server.show(server.get("status")))
    tools = server.get("discoveredTools")
    names = [dig(tool, "name") for tool in tools] if isinstance(tools, list) else None
    reply.require(names in (None, [TOOL["name"]]), f"the discovered tool {TOOL['name']}", str(names))
    for oauth in (False, True):
        failure = {"ok": False, "tools": [], "error": "Refused", "oauth_needed": oauth}
        tested.double.answer("mcp.servers.test", {"result": failure})
        reply = await bound.act("test")
        status = (await bound.read()).get("status")
        reply.require(status != "ready", "a status other than ready after a failed test", "ready")


@profile_check("mcp.binding-choice", source=SOURCE, subjects=ACT)
async def binding_id_picks_the_profile(tested: ProfileUnderTest) -> None:
    """`bindingId` picks the profile to act through, and that of another server is refused."""
    other = await tested.neighbour()
    bound, unrelated = await Bound.to(tested), await Bound.to(tested)
    second = await tested.factory.fresh("binding", other.profile, bundleId=bound.bundle.id)
    for binding, name in ((second, other.name), (bound.binding, tested.name)):
        reply = (await bound.act("test", bindingId=binding.id)).expect_ok()
        used = [params.get("profile") for params in tested.double.calls("mcp.servers.test")[-1:]]
        reply.require(used == [name], f"a test in the profile {name}", str(used))
    (await bound.act("test", bindingId=unrelated.binding.id)).expect_refusal(
        "the binding is another server's"
    )


@profile_check("mcp.reload", source=SOURCE, subjects=ACT)
async def reload_reloads(tested: ProfileUnderTest) -> None:
    """After `reload`, a running session can call a tool that the MCP server has gained."""
    bound, session = await Bound.to(tested), await tested.session()
    await tested.run(session, {"tool": (await tested.native_tools())[TOOL["name"]]}, "Done.")
    bound.host.tools = [TOOL, TOOL | {"name": "gained"}]
    reply = (await bound.act("reload")).expect_ok()
    await tested.run(session, {"tool": (await tested.native_tools())["gained"]}, "Done.")
    result = (await tested.tool_results(session))[-1]
    reply.require(dig(result, "result"), "the new tool to work", f"the runtime did not reload: {result}")


def _script_oauth(tested: ProfileUnderTest, flow: str) -> None:
    started = {"ok": True, "session_id": flow, "auth_url": "https://login.example/authorize", "flow": "pkce"}
    pending = {"ok": True, "status": "pending"}
    for step, result in {
        "start": started,
        "poll": pending,
        "callback": {"ok": True},
        "cancel": {"ok": True},
    }.items():
        tested.double.answer(f"mcp.servers.oauth.{step}", {"result": result})


@profile_check("mcp.oauth", source=SOURCE, subjects=ACT)
async def oauth_flow_is_relayed(tested: ProfileUnderTest) -> None:
    """`begin_oauth` gives the flow's id and URL, and the later steps pass their fields to the runtime."""
    flow = tested.target.name("flow")
    bound = await Bound.to(tested, auth="oauth")
    _script_oauth(tested, flow)
    began = (await bound.act("begin_oauth", clientRedirectUri=bound.host.url)).expect(200)
    for needed in (flow, "login.example"):
        began.require(needed in began.text, f"a result with {needed}", "it is not there")
    answer = {"code": "a-code", "state": "a-state"}
    steps = [
        (began, "start", {"client_redirect_uri": bound.host.url}),
        (await bound.act("poll_oauth", sessionId=flow), "poll", {"session_id": flow}),
        (
            await bound.act(
                "complete_oauth", sessionId=flow, issuer=tested.target.allow_literal("an-issuer"), **answer
            ),
            "callback",
            answer | {"iss": "an-issuer"},
        ),
        (await bound.act("cancel_oauth", sessionId=flow), "cancel", {"session_id": flow}),
    ]
    for reply, step, expected in steps:
        sent = tested.double.calls(f"mcp.servers.oauth.{step}")
        arrived = any((expected | {"profile": tested.name}).items() <= params.items() for params in sent)
        reply.expect_ok().require(
            arrived, f"mcp.servers.oauth.{step} with {list(expected)}", str([*map(list, sent)])
        )
    status = (await bound.read()).get("status")
    began.require(status != "ready", "a status other than ready, as no poll said approved", "ready")


@check("mcp.oauth.needs-flow", source=SOURCE, subjects=ACT)
async def flow_steps_need_their_id(target: Target) -> None:
    """`poll_oauth`, `complete_oauth` and `cancel_oauth` are refused without `sessionId`."""
    bound = await Bound.to(await ProfileUnderTest.of(target), auth="oauth")
    for action in ("poll_oauth", "complete_oauth", "cancel_oauth"):
        with keep_going():
            (await bound.act(action)).expect_refusal(f"{action} has no sessionId")


@factory_check(
    "mcp.listed", source="tools contract: McpServer", subjects=["actOnMcpServer", "listMcpServers"]
)
async def a_test_shows_in_the_list(factory: ResourceFactory) -> None:
    """What a test has learned of an MCP server is the same in its reply, in a read and in the list."""
    tested, server = await ProfileUnderTest.of(factory.target), await factory.fresh("server")
    (await bind_server(tested, server)).need()
    tried = (await factory.http.call("actOnMcpServer", server.path, json={"type": "test"})).need()
    read = await factory.read(server)
    same = tried.get("id") != server.id or tried.get("status") in (None, read.get("status"))
    tried.require(same, "the status that the server then has", tried.show(tried.get("status")))
    reply = (await factory.http.call("listMcpServers")).need()
    for item in (item for item in reply.items if item.get("id") == server.id):
        for field in item.keys() & {"status", "discoveredTools"}:
            reply.require(item[field] == read.get(field), f"the {field} that a read shows", "it differs")
    await factory.remove(server)


@factory_check(
    "mcp.settings",
    source="tools contract: CreateMcpServerRequest",
    each=lambda _: ("createMcpServer", "replaceMcpServer"),
)
async def masked_settings_reach_the_runtime(factory: ResourceFactory, id: str) -> None:
    """A server's `headers` and `environment`, which a read may mask, reach the runtime once it is bound."""
    tested, target = await ProfileUnderTest.of(factory.target), factory.target
    marks = {field: target.name(field) for field in ("headers", "environment")}
    fields = target.allow_literal({field: {"TEAM": mark} for field, mark in marks.items()})
    template = await factory.request(id)
    reply = (await factory.send(template := template.but(body=template.body | fields))).need()
    (await bind_server(tested, template.subject or await factory.made(template, reply))).need()
    await tested.wait(lambda: tested.home.mcp_servers, "the server on the runtime")
    lost = [field for field, mark in marks.items() if mark not in repr(tested.home.mcp_servers)]
    reply.require(not lost, "both on the runtime", f"it lacks the {' and '.join(lost)}")


@factory_check("mcp.oauth.denied", source="tools contract: actOnMcpServer", subjects=["actOnMcpServer"])
async def a_denial_reaches_the_runtime(factory: ResourceFactory) -> None:
    """The `error` with which an authorization server ended a flow reaches the runtime."""
    tested, server = await ProfileUnderTest.of(factory.target), await factory.fresh("server", auth="oauth")
    (await bind_server(tested, server)).need()
    tested.double.answer("mcp.servers.oauth.callback", {"result": {"ok": True}})
    body = {"type": "complete_oauth", "sessionId": tested.target.name("flow"), "error": "access_denied"}
    reply = (await tested.http.call("actOnMcpServer", server.path, json=body | {"state": "a"})).need()
    errors = [dig(params, "error") for params in tested.double.calls("mcp.servers.oauth.callback")[-1:]]
    reply.require(errors == ["access_denied"], "the error on the runtime", str(errors))
