"""Profiles, refusals, and native calls over HTTP and the relay."""

import pytest
from websockets.exceptions import ConnectionClosed, InvalidStatus

from hermes_testkit.contracts import pinned
from hermes_testkit.mocks.gateway import LocalConnection

edith = pytest.mark.parametrize("like", ["edith-0.4"])


async def test_config_is_merged_and_null_removes_a_key(sdk, agent):
    await sdk.send("PATCH", agent.path, {"config": {"agent": {"max_turns": 5, "name": "a"}}})
    profile = await sdk.send("PATCH", agent.path, {"config": {"agent": {"name": None}}})
    assert profile["config"] == {"agent": {"max_turns": 5}}
    assert agent.gateway.home.find("main").config.get("agent") == {"max_turns": 5}


@pytest.mark.parametrize("config", [{"--help": 1}, {"": 1}, {str(n): n for n in range(201)}])
async def test_a_setting_that_the_cli_cannot_take_makes_no_profile(sdk, agent, config):
    body = {"name": "work", "config": config}
    assert await sdk.refusal("POST", f"{agent.instance}/profiles", body) == (422, "Invalid configuration")
    assert agent.gateway.home.find("work") is None


async def test_the_default_profile_is_single_and_protected(sdk):
    agent = await sdk.create_instance(name="default")
    assert (await sdk.refusal("POST", f"{agent.instance}/profiles", {"name": "Default"}))[0] == 409
    assert await sdk.refusal("DELETE", agent.path) == (409, "Protected profile")


async def test_deleting_a_profile_takes_its_children(sdk, agent, host):
    other = await agent.sibling("other")
    kept, session = await other.new_session(), await agent.new_session()
    await agent.add_tools(host)
    await sdk.delete(agent.path)
    assert agent.gateway.home.find("main") is None
    assert (await sdk.get("/v1/tool-bindings"))["items"] == []
    assert (await sdk.refusal("GET", session))[0] == 404
    assert (await sdk.get(kept))["status"] == "idle"


@edith
async def test_edith_cannot_delete_a_used_profile_or_an_unprompted_session(sdk, agent):
    session = await agent.new_session()
    await sdk.post(f"{session}/actions", {"type": "close"})
    assert (await sdk.refusal("DELETE", session))[0] == 422
    for _ in range(2):
        assert await sdk.refusal("DELETE", agent.path) == (502, "Profile deletion failed")


async def test_an_unprompted_session_can_be_deleted_once_closed(sdk, agent):
    session = await agent.new_session()
    await sdk.post(f"{session}/actions", {"type": "close"})
    await sdk.delete(session)
    assert (await sdk.get(f"{agent.path}/sessions"))["items"] == []


@pytest.mark.parametrize("like", ["contract", "edith-0.4"])
async def test_what_the_vendor_does_not_support_is_refused_by_name(sdk, agent):
    session = await agent.new_session()
    whole_instance = {"level": "instance", "instanceId": agent.scope["instanceId"]}
    for path, body, feature in [
        (f"{agent.path}/sessions", {"environment": {"A": "1"}}, "session override"),
        (f"{agent.path}/sessions", {"toolBindingIds": ["b"]}, "session override"),
        (f"{session}/turns", {"content": "a", "toolBindingIds": ["b"]}, "turn override"),
        (f"{session}/actions", {"type": "branch", "fromTurnId": "t"}, "branch boundary"),
        ("/v1/tool-bindings", {"bundleId": "b", "scope": whole_instance}, "tool scope"),
    ]:
        assert await sdk.refusal("POST", path, body) == (422, f"Unsupported {feature}")


async def test_a_stopped_instance_is_not_called(sdk, agent):
    await sdk.post(f"{agent.instance}/actions/stop")
    assert await sdk.refusal("POST", f"{agent.path}/sessions", {}) == (409, "Instance unavailable")
    assert await sdk.refusal("PATCH", agent.path, {"soul": "a"}) == (409, "Instance unavailable")
    with pytest.raises(InvalidStatus, match="403"):
        await agent.dial()


async def test_profile_is_overwritten_exactly_where_the_schema_takes_it(agent, monkeypatch):
    async def echo(connection, method, params):
        return {"result": params}

    monkeypatch.setattr(LocalConnection, "request", echo)
    seen = {name: (await agent.native(name, profile="other"))["profile"] for name in pinned().methods}
    assert list(seen.values()).count("main") == 195
    assert (seen["session.list"], seen["reload.mcp"]) == ("main", "other")


async def test_rpc_keeps_ids_and_errors(agent):
    assert await agent.rpc("ping", {}, "abc") == {"jsonrpc": "2.0", "id": "abc", "result": {"pong": True}}
    assert (await agent.rpc("no.such", {}))["error"]["code"] == -32601
    assert (await agent.rpc("session.list", [1]))["error"]["code"] == -32602


@edith
async def test_edith_loses_rpc_ids_and_errors(sdk, agent):
    assert (await agent.rpc("ping", {}, "abc"))["id"] == 1
    refusal = await sdk.refusal("POST", f"{agent.path}/rpc", {"jsonrpc": "2.0", "method": "no.such"})
    assert refusal == (422, "Native Hermes rejected the request")


@pytest.mark.parametrize("token", ["wrong", "other-token"])
async def test_the_relay_refuses_strangers(agent, token):
    with pytest.raises(InvalidStatus, match="403"):
        await agent.dial(token)


@pytest.mark.parametrize(
    ("text", "code"),
    [
        ("[]", 1008),
        ('{"jsonrpc":"1.0","method":"ping"}', 1008),
        ('{"jsonrpc":"2.0","method":"session.list","params":[]}', 1008),
        ("{", 1000),
    ],
)
async def test_the_relay_closes_on_a_frame_that_may_not_pass(agent, text, code):
    async with agent.connect() as duplex:
        await duplex.socket.send(text)
        with pytest.raises(ConnectionClosed) as closed:
            await duplex.frame(lambda frame: False)
    assert closed.value.rcvd.code == code
