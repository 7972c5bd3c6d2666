"""The control plane reaching a gateway over the network: bearer, password, bridge, and failures."""

from contextlib import asynccontextmanager

import pytest
from aiohttp.test_utils import TestServer as AppServer

from hermes_testkit.mocks import Mock, Settings
from hermes_testkit.mocks.adapters.server import address, bind, listening
from hermes_testkit.mocks.backends.bridge import Bridge
from hermes_testkit.mocks.core.messages import Request, Response
from tests.mocks.control_plane.runtime.sdk import TOKEN, script, text_of, tool_step, until

SECRET = "runtime-token"


class Runtime:
    """A mock gateway behind a password login, which closes its socket on one method."""

    def __init__(self, mock):
        self.mock, self.frames, self.tickets = mock, [], set()

    async def handle(self, request):
        if request.path == "/auth/password-login":
            right = request.json() == {"provider": "basic", "username": "edith", "password": "pw"}
            return Response(200, {}, headers={"set-cookie": "at=1; HttpOnly"}) if right else Response(401)
        if request.headers.get("cookie") == "at=1":
            request.headers["authorization"] = f"Bearer {SECRET}"
        if request.path != "/api/auth/ws-ticket":
            return await self.mock.handle(request)
        self.tickets.add(ticket := self.mock.env.ids.hex())
        return Response(200, {"ticket": ticket}) if request.bearer == SECRET else Response(401)

    async def open_socket(self, request, socket):
        if (ticket := request.query.get("ticket")) in self.tickets:
            self.tickets.remove(ticket)
            request = Request("GET", request.path, f"token={SECRET}")
        receive = socket.receive

        async def tapped():
            self.frames.append(text := await receive())
            return None if "system.battery" in (text or "") else text

        socket.receive = tapped
        await self.mock.open_socket(request, socket)


@pytest.fixture
async def runtime():
    with bind("127.0.0.1", 0) as listener:
        async with Mock(Settings(seed=1, tokens={SECRET: ("a", "b")})) as mock:
            runtime = Runtime(mock)
            runtime.endpoint = f"ws{address(listener).removeprefix('http')}/api/ws"
            async with listening(runtime, listener):
                yield runtime


def external(endpoint, **authorization):
    authorization = authorization or {"scheme": "bearer", "token": SECRET}
    return {"kind": "external", "endpoint": endpoint, "authorization": authorization}


@asynccontextmanager
async def reached(runtime, way):
    if way == "bridge":
        async with AppServer(Bridge(runtime.endpoint, SECRET, "outer").application()) as server:
            yield external(str(server.make_url("")), scheme="bearer", token="outer")
    elif way == "password":
        yield external(runtime.endpoint, scheme="dashboard_password", username="edith", password="pw")
    else:
        yield external(runtime.endpoint)


@pytest.mark.parametrize("way", ["bearer", "password", "bridge"])
async def test_everything_works_over_each_way_in(sdk, host, runtime, way):
    async with reached(runtime, way) as spec:
        agent = await sdk.create_instance(spec)
        binding, session = await agent.add_tools(host), await agent.new_session()
        async with agent.events(session) as events, agent.connect() as duplex:
            turn = await agent.run(session, script(tool_step(binding, "multiply", a=2, b=3), {"text": "Six"}))
            assert (text_of(turn), len(host.requests)) == ("Six", 1)
            await until(lambda: anext(events), lambda event: event["type"] == "message.complete")
            assert await duplex.call("ping") == {"pong": True}
        login = await sdk.post(f"{agent.path}/providers/nous/logins")
        assert [pending.user_code for pending in runtime.mock.gateway.dashboard.pending()] == [
            login["userCode"]
        ]
        await sdk.delete(agent.instance)


@pytest.mark.parametrize(("like", "status"), [("contract", 502), ("edith-0.4", 500)])
async def test_one_socket_is_retained_and_nothing_is_resent(sdk, runtime, status):
    agent = await sdk.create_instance(external(runtime.endpoint))
    await agent.native("ping")
    (first,) = runtime.mock.gateway.connections
    refusal = await sdk.refusal("POST", f"{agent.path}/rpc", {"jsonrpc": "2.0", "method": "system.battery"})
    assert refusal[0] == status
    assert await agent.native("ping") == {"pong": True}
    (second,) = runtime.mock.gateway.connections
    assert second is not first
    assert sum("system.battery" in (text or "") for text in runtime.frames) == 1


async def test_a_failed_registration_leaves_no_binding(sdk, host, runtime):
    agent = await sdk.create_instance(
        external(runtime.endpoint, scheme="bearer", token="wrong"), name="default", soul=None
    )
    with pytest.raises(Exception, match=r"502.*HTTP 403"):
        await agent.add_tools(host)
    assert (await sdk.get("/v1/tool-bindings"))["items"] == []


async def test_runtimes_that_use_the_same_session_ids_do_not_clash(sdk, runtime):
    agents = [await sdk.create_instance(external(runtime.endpoint), name=name) for name in "ab"]
    sessions = []
    for agent in agents:
        runtime.mock.gateway.restart()
        await sdk.post(f"{agent.instance}/actions/restart")
        runtime.mock.env.ids.random.seed(5)
        sessions.append(await sdk.get(await agent.new_session()))
    assert len({session["nativeSessionId"] for session in sessions}) == 1
    assert len({session["id"] for session in sessions}) == 2


async def test_a_host_that_is_not_allowed_is_never_dialled(sdk, monkeypatch):
    monkeypatch.setattr("hermes_testkit.mocks.core.outbound.is_loopback", lambda host: False)
    agent = await sdk.create_instance(
        external(f"{sdk.mock.env.url.replace('http', 'ws')}/elsewhere"), name="default", soul=None
    )
    assert await sdk.refusal("POST", f"{agent.path}/sessions", {}) == (422, "Address not allowed")


async def test_an_instance_can_adopt_the_mocks_own_gateway(sdk):
    endpoint = f"{sdk.mock.env.url.replace('http', 'ws')}/api/ws"
    await sdk.create_instance(external(endpoint, scheme="bearer", token=TOKEN))
    assert sdk.mock.gateway.home.find("main")
