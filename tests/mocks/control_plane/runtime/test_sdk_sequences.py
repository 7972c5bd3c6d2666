"""Every sequence of the real SDK, on both personalities."""

import pytest

from tests.mocks.control_plane.runtime.sdk import SdkError, script, text_of, tool_host, tool_step, until

pytestmark = pytest.mark.parametrize("like", ["contract", "edith-0.4"])


async def test_create_and_open_an_instance(sdk, host):
    first = await sdk.create_instance(model="m", provider="custom", config={"agent.max_turns": 7})
    await first.add_tools(host)
    second = await first.sibling("second")
    assert (await sdk.get(first.instance))["status"] == "ready"
    listed = (await sdk.get(f"{first.instance}/profiles"))["items"]
    assert [(item["name"], item["id"]) for item in listed] == [
        ("main", first.scope["profileId"]),
        ("second", second.scope["profileId"]),
    ]
    assert (await first.native("config.get", key="full"))["config"]["agent"]["max_turns"] == 7
    assert len((await first.native("mcp.servers.list"))["servers"]) == 1
    assert (await second.native("mcp.servers.list"))["servers"] == []


async def test_a_failed_second_agent_lets_the_instance_be_deleted(sdk, agent):
    with pytest.raises(SdkError, match="422"):
        await agent.sibling("main")
    await sdk.delete(agent.instance)
    assert await sdk.refusal("GET", agent.instance) == (404, "Not found")


async def test_patches_are_sent_as_plain_json(sdk, agent):
    profile = await sdk.send("PATCH", agent.path, {"soul": "Be brief.", "description": "Changed"})
    assert profile["description"] == "Changed"
    assert agent.gateway.home.find("main").soul == "Be brief."
    revision = (await sdk.get(agent.instance))["revision"]
    assert (await sdk.send("PATCH", agent.instance, {"name": "two"}, **{"If-Match": revision}))[
        "name"
    ] == "two"
    pool = await sdk.post(
        "/v1/pools", {"name": "p", "maximumSize": 2, "template": {"runtime": {"kind": "process"}}}
    )
    assert (await sdk.send("PATCH", f"/v1/pools/{pool['id']}", {"desiredSize": 1}))["desiredSize"] == 1


async def test_run_polls_a_turn(sdk, agent):
    session = await agent.new_session(title="First")
    assert (await sdk.get(session))["title"] == "First"
    for words in ("Hello", "Again"):
        turn = await agent.run(session, words)
        assert (turn["status"], text_of(turn)) == ("completed", f"You said: {words}")


async def test_a_model_error_fails_the_turn(agent):
    turn = await agent.run(await agent.new_session(), script({"error": 400, "message": "no such model"}))
    assert turn["status"] == "failed"
    assert "no such model" in text_of(turn)


async def test_stop(sdk, agent):
    turn = await agent.start(await agent.new_session(), script({"text": "1 2"}, {"wait": 600}))
    assert (await sdk.get(turn))["status"] == "running"
    assert await sdk.post(f"{turn}/actions", {"type": "stop"}) == {"status": "interrupted"}
    stopped = await agent.wait(turn)
    assert (stopped["status"], text_of(stopped)) == ("stopped", "1 2")


async def test_steer(sdk, agent):
    session = await agent.new_session()
    turn = await agent.start(session, script({"tool": "terminal", "duration": 600}))
    await sdk.post(f"{turn}/actions", {"type": "steer", "content": "Go left"})
    await sdk.mock.env.clock.advance(600)
    assert (await agent.wait(turn))["status"] == "completed"
    history = await agent.native("session.history", session_id=session.rpartition("/")[2])
    assert any("Go left" in message.get("text", "") for message in history["messages"])


@pytest.mark.parametrize(
    ("decision", "blocked"), [("allow_once", False), ("allow_session", False), ("deny", True)]
)
async def test_approval(sdk, agent, decision, blocked):
    session = await agent.new_session()
    async with agent.connect() as duplex:
        await duplex.call("session.activate", session_id=session.rpartition("/")[2])
        turn = await agent.start(session, script({"approval": "rm -rf ./x"}))
        assert (await agent.wait(turn))["status"] == "waiting_for_approval"
        request = await duplex.frame(lambda frame: frame.get("method") == "approval")
        action = {"type": "approval", "requestId": request["params"]["request_id"], "decision": decision}
        assert await sdk.post(f"{turn}/actions", action | {"requestId": "another"}) == {"resolved": 0}
        assert await sdk.post(f"{turn}/actions", action) == {"resolved": 1}
        assert (await agent.wait(turn))["status"] == "completed"
        done = await duplex.frame(lambda frame: frame.get("params", {}).get("type") == "tool.complete")
        assert (done["params"]["payload"]["result"].get("status") == "blocked") is blocked


async def test_a_server_request_is_answered_on_the_socket(agent):
    async with agent.connect() as duplex:
        assert await duplex.call("ping") == {"pong": True}
        created = await duplex.call("session.create")
        assert created["info"]["profile_name"] == "main"
        await duplex.call(
            "prompt.submit", session_id=created["session_id"], text=script({"approval": "rm x"})
        )
        request = await duplex.frame(lambda frame: frame.get("method") == "approval")
        await duplex.send(id=request["id"], result={"choice": "once"})
        done = await duplex.frame(lambda frame: frame.get("params", {}).get("type") == "tool.complete")
        assert done["params"]["payload"]["result"].get("status") != "blocked"


async def test_tools_are_called_added_to_a_live_session_and_removed(sdk, agent, host):
    binding = await agent.add_tools(host)
    session = await agent.new_session()
    assert (await agent.run(session, script(tool_step(binding, "multiply", a=12, b=8))))[
        "status"
    ] == "completed"
    (call,) = [request.json() for request in host.requests]
    assert call == {
        "callId": call["callId"],
        "tool": "multiply",
        "arguments": {"a": 12, "b": 8},
        "target": agent.scope,
        "metadata": {"bindingId": binding["id"]},
    }
    async with tool_host(add=lambda a, b: a + b) as second:
        later = await agent.add_tools(second)
        await agent.run(session, script(tool_step(later, "add", a=19, b=23)))
        await agent.remove_tools(later)
        await agent.run(session, script(tool_step(later, "add", a=1, b=1)))
        assert [request.json()["arguments"] for request in second.requests] == [{"a": 19, "b": 23}]
    await sdk.delete(agent.instance)
    await agent.release_bundle(binding)


async def test_session_actions(sdk, agent):
    session = await agent.new_session()

    async def act(type):
        return await sdk.post(f"{session}/actions", {"type": type})

    assert (await sdk.refusal("POST", f"{session}/actions", {"type": "branch"}))[0] == 422
    await agent.run(session, "Hello")
    original = await act("activate")
    branch = await act("branch")
    assert branch["id"] != original["id"]
    assert (await agent.run(f"{agent.path}/sessions/{branch['id']}", "On"))["status"] == "completed"
    assert [(await act(type))["status"] for type in ("compress", "interrupt")] == ["idle", "interrupted"]
    assert (await sdk.refusal("DELETE", session))[0] == 422
    assert (await act("close"))["status"] == "closed"
    assert (await sdk.refusal("POST", f"{session}/turns", {"content": "Still there?"}))[0] == 422
    resumed = await act("resume")
    assert (resumed["id"], resumed["status"]) == (original["id"], "idle")
    assert resumed["nativeSessionId"] != original["nativeSessionId"]
    turn = await agent.start(session, "Back")
    assert text_of(await agent.wait(turn)) == "You said: Back"
    assert (await act("undo"))["nativeActionResult"] == {"removed": 2}
    await act("close")
    reopened = await agent.new_session(resumeNativeSessionId=original["stored_session_id"])
    await sdk.post(f"{reopened}/actions", {"type": "close"})
    await sdk.delete(session)
    assert [await sdk.refusal("GET", path) for path in (session, turn)] == [(404, "Not found")] * 2


async def test_events(agent):
    session = await agent.new_session()
    async with agent.events(session) as events:
        await anext(events)
        await agent.start(session, "Hello")
        assert "You said: Hello" in str(
            await until(lambda: anext(events), lambda e: "message.complete" in str(e))
        )


@pytest.mark.parametrize(
    ("outcome", "status", "code"),
    [
        ("approve", "approved", None),
        ("deny", "denied", "authorization_denied"),
        ("expire", "expired", "authorization_expired"),
        ("fail", "failed", "authorization_failed"),
    ],
)
async def test_provider_login(sdk, agent, outcome, status, code):
    provider = f"{agent.path}/providers/openai-codex"
    login = await sdk.post(f"{provider}/logins")
    assert login["verificationUrl"].startswith("https://")
    assert login["pollInterval"] > 0
    path = f"{provider}/logins/{login['id']}"
    assert (await sdk.get(path))["status"] == "pending"
    getattr(agent.gateway.dashboard, outcome)(login["userCode"])
    assert await sdk.get(path) == login | {"status": status, "errorCode": code}
    assert (await sdk.get(provider))["status"]["loggedIn"] is (status == "approved")


async def test_inference(sdk):
    chat = await sdk.post(
        "/v1/inference/chat/completions", {"model": "m", "messages": [{"role": "user", "content": "Hi"}]}
    )
    assert chat["choices"][0]["message"]["content"] == "You said: Hi"
    text = await sdk.post("/v1/inference/completions", {"model": "m", "prompt": "Hi"})
    assert text["choices"][0]["text"] == "You said: Hi"
