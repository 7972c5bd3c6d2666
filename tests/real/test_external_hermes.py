"""The mock control plane in front of a real Hermes, whose model is the mock's scripted one."""

import asyncio

from tests.mocks.control_plane.runtime.sdk import TOKEN, script, served, text_of, tool_host, tool_step, until


async def test_a_real_hermes_as_an_external_instance(start_hermes):
    async with served() as sdk, tool_host(multiply=lambda a, b: a * b) as host:
        options = {"model_url": f"{sdk.mock.env.url}/v1", "config": {"model": {"api_key": TOKEN}}}
        hermes = await asyncio.to_thread(start_hermes, **options)
        authorization = {"scheme": "bearer", "token": hermes.token}
        runtime = {"kind": "external", "endpoint": hermes.endpoint, "authorization": authorization}
        agent = await sdk.create_instance(runtime, name="default")
        session = await agent.new_session()
        await call_a_python_tool(sdk, agent, session, host)
        await overlap_and_stop(sdk, agent, session)
        await approve(sdk, agent, session)
        await branch_resume_and_delete(sdk, agent, session)
        await read_providers(sdk, agent)
        await delete_a_used_profile(sdk, agent)


async def call_a_python_tool(sdk, agent, session, host):
    binding = await agent.add_tools(host)
    async with agent.events(session) as events:
        turn = await agent.run(session, script(tool_step(binding, "multiply", a=12, b=8), {"text": "Done"}))
        done = await until(lambda: anext(events), lambda event: event["type"] == "tool.complete")
    assert (turn["status"], text_of(turn)) == ("completed", "Done")
    assert [request.json()["arguments"] for request in host.requests] == [{"a": 12, "b": 8}]
    assert "96" in str(done["data"]["result"])
    async with agent.events(session, after=done["id"]) as events:
        ended = await until(lambda: anext(events), lambda event: event["type"] == "message.complete")
    assert ended["data"]["text"] == "Done"
    await agent.remove_tools(binding)
    assert (await agent.native("mcp.servers.list"))["servers"] == []


async def overlap_and_stop(sdk, agent, session):
    slow = await agent.start(session, script({"text": "one two"}, {"wait": 600}))
    later = [await agent.start(session, "Same") for _ in range(2)]
    await until(lambda: sdk.get(slow), text_of)
    await sdk.post(f"{slow}/actions", {"type": "stop"})
    assert (await agent.wait(slow))["status"] == "stopped"
    for turn in later:
        assert text_of(await agent.wait(turn)).endswith("Same")


async def approve(sdk, agent, session):
    async with agent.connect() as duplex:
        await duplex.call("session.activate", session_id=session.rpartition("/")[2])
        turn = await agent.start(session, script({"approval": "rm -rf ./absent"}))
        assert (await agent.wait(turn))["status"] == "waiting_for_approval"
        request = await duplex.frame(lambda frame: frame.get("method") == "approval")
        action = {"type": "approval", "requestId": request["params"]["request_id"], "decision": "deny"}
        assert await sdk.post(f"{turn}/actions", action) == {"resolved": 1}
        assert (await agent.wait(turn))["status"] == "completed"


async def branch_resume_and_delete(sdk, agent, session):
    branch = await sdk.post(f"{session}/actions", {"type": "branch"})
    path = f"{agent.path}/sessions/{branch['id']}"
    for type, status in (("close", "closed"), ("resume", "idle"), ("close", "closed")):
        assert (await sdk.post(f"{path}/actions", {"type": type}))["status"] == status
    await sdk.delete(path)


async def read_providers(sdk, agent):
    provider = await sdk.get(f"{agent.path}/providers/openai-codex")
    assert (provider["loginSupported"], provider["status"]["state"]) == (True, "unauthenticated")
    assert (await sdk.get(f"{agent.path}/providers/openai-codex/accounts"))["items"] == []


async def delete_a_used_profile(sdk, agent):
    work = await agent.sibling("work")
    await sdk.send("PATCH", work.path, {"config": {"agent": {"max_turns": 7}}})
    assert (await work.native("config.get", key="full"))["config"]["agent"]["max_turns"] == 7
    await sdk.post(f"{await work.new_session()}/actions", {"type": "close"})
    await sdk.delete(work.path)
    assert [row["name"] for row in (await agent.native("profiles.list"))["profiles"]] == ["default"]
