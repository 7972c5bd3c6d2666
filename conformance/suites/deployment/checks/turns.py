"""A real turn calls a Python tool. The evidence is the callback that arrived, never the reply's text."""

import json
import secrets
from dataclasses import dataclass

from ....doubles.tool_host import ToolHost
from ....engine.check import Excluded
from ....engine.once import once
from ....engine.runner import evidence
from ....resources import ResourceFactory, scripted_model
from ....safety.fields import dig
from ..lifecycle import Lifecycle
from ..steps import need, require, same
from .declare import Phase, declare

_RUNNING = ("queued", "running")


@dataclass(frozen=True)
class BoundTool:
    """A callback tool that is bound to the first profile."""

    name: str
    server: str  # the MCP server that stands for its binding in Hermes
    host: ToolHost


async def _servers(life: Lifecycle, path: dict[str, str]) -> set[str]:
    return {server["name"] for server in (await life.rpc(path, "mcp.servers.list"))["servers"]}


async def _bind(life: Lifecycle, name: str) -> BoundTool:
    """Give the first profile a tool that is a function in this process."""
    path, _ = await need(life.profiles())
    doubles = (await ResourceFactory.of(life.target)).doubles
    if not doubles.addressable:
        raise Excluded(
            "the target has no address for the tool's callback", "--listen HOST:PORT --advertise URL"
        )
    host, before = doubles.tool_host(), await _servers(life, path)
    schema = {"type": "object", "properties": {"word": {"type": "string"}}, "required": ["word"]}
    body = {
        "name": life.target.name(name),
        "transport": "callback",
        "callback": {"url": host.url},
        "tools": [{"name": name, "description": f"{name.capitalize()} a word.", "inputSchema": schema}],
    }
    bundle = (await life.http.call("createToolBundle", json=body)).expect_ok()
    binding = {"bundleId": bundle["id"], "scope": {"level": "profile", **path}}
    (await life.http.call("createToolBinding", json=binding, timeout=life.setup.start_timeout)).expect_ok()
    added = sorted(await _servers(life, path) - before)
    require(len(added) == 1, "one new MCP server in the profile", added)
    return BoundTool(name, added[0], host)


@once
async def _first_tool(life: Lifecycle) -> BoundTool:
    return await _bind(life, "lookup")


async def _scripted_model(life: Lifecycle) -> dict[str, str]:
    """Serve the scripted model until the run ends, and return the `model` section of a profile."""
    target, setup = life.target, life.setup
    if not (setup.model_url or scripted_model.has_address(target, setup.environment)):
        unlock = "--model-listen HOST:PORT, with --model-url if the runtime knows it by another name"
        raise Excluded("the runtime has no address for the scripted model", unlock)
    return await scripted_model.serve(target, setup.model_url)


@once
async def _session(life: Lifecycle) -> dict[str, str]:
    """A session in the first profile, which has its model and its first tool."""
    target, config = life.target, life.setup.model_config
    if config is not None:
        target.state.guard.require("model", "a turn with your own model")
        target.state.redactor.learn(config)
    path, _ = await need(life.profiles())
    # By default Hermes hides MCP tools behind a search, which small models rarely get through.
    settings = {"tools": {"tool_search": {"enabled": "off"}}}
    settings |= {"model": await _scripted_model(life)} if config is None else config
    body, timeout = {"config": target.allow_literal(settings)}, life.setup.start_timeout
    (await life.http.call("updateProfile", path, json=body, timeout=timeout)).expect_ok()
    if config is None:
        described = await life.rpc(path, "profiles.describe", name=life.mark("a"))
        same("the profile's model", target.run_id, dig(described, "model", "default"))
        target.state.guard.scripted.add(path["instanceId"])
    life.target.notes.append(
        f"The model was {'the scripted one of hermes-testkit' if config is None else 'a real one'}."
    )
    await need(_first_tool(life))
    reply = await life.http.call("createSession", path, json={"title": target.name("turns")}, timeout=timeout)
    return path | {"sessionId": reply.expect_ok()["id"]}


async def _turn_calls(life: Lifecycle, session: dict[str, str], tool: BoundTool) -> None:
    arguments = {"word": secrets.token_hex(4)}
    name = f"mcp__{tool.server.replace('-', '_')}__{tool.name}"
    prompt = f"Call the tool {name} once with the arguments {json.dumps(arguments)}, then say done."
    if life.setup.model_config is None:
        prompt = f"@script {json.dumps([{'tool': name, 'arguments': arguments}])}"
    timeout = life.setup.start_timeout
    turn = (
        await life.http.call("submitTurn", session, json={"content": prompt}, timeout=timeout)
    ).expect_ok()
    turn = await life.target.poll(
        lambda: life.http.call("getTurn", session | {"turnId": turn["id"]}),
        until=lambda reply: reply.expect_ok()["status"] not in _RUNNING,
        what="the turn to end",
        seconds=timeout,
    )
    arrived = [[dig(call.json(), field) for field in ("tool", "arguments")] for call in tool.host.calls]
    observed = f"the turn ended as {turn['status']}, and the callbacks were {arrived}"
    turn.require([tool.name, arguments] in arrived, f"a callback for {tool.name} with {arguments}", observed)
    turn.require(turn["status"] == "completed", "the turn to complete", observed)
    evidence(f"a callback arrived for {tool.name} with {json.dumps(arguments)}")


@once
async def _first_turn(life: Lifecycle) -> dict[str, str]:
    session = await _session(life)
    await _turn_calls(life, session, await _first_tool(life))
    return session


@declare("runtime.turn.tool", Phase.TURN)
async def turn_calls_tool(life: Lifecycle) -> None:
    """A turn calls a Python tool of its profile."""
    await _first_turn(life)


@declare("runtime.turn.added-tool", Phase.TURN)
async def turn_calls_added_tool(life: Lifecycle) -> None:
    """A turn calls a tool that was added to the running session."""
    session = await need(_first_turn(life))
    await _turn_calls(life, session, await _bind(life, "spell"))


@declare("runtime.tools.apart", Phase.USE, "createToolBinding")
async def tools_apart(life: Lifecycle) -> None:
    """A tool bound to one profile is an MCP server there, and is not in the other."""
    tool = await _first_tool(life)
    _, other = await life.profiles()
    require(
        tool.server not in await _servers(life, other), "no server for it in the other profile", tool.server
    )
