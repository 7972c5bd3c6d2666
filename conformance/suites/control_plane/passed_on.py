"""What a request holds for the runtime, or for a tool host, arrives there."""

from typing import Any

from ...clients.http_response import HttpResponse
from ...doubles.tool_host import TOOL
from ...engine.check import SHOULD
from ...engine.omissions import if_possible
from ...resources import Resource, ResourceFactory
from ...resources.bodies import BODIES
from ...resources.profile_under_test import ProfileUnderTest
from ...safety.fields import dig
from .declare import factory_check
from .http.round_trip import BEYOND_ASCII

_SWITCHES = {"cloneAll": True, "cloneChannels": True, "includeSkills": False, "mirrorCredentials": False}
_NATIVE_SWITCHES = {"clone_all": True, "clone_channels": True, "no_skills": True, "mirror_credentials": False}
_MAKE_PROFILES = ("createProfile", "createInstance", "provisionUserInstance", "acquireInstanceLease")


async def bind_server(tested: ProfileUnderTest, server: Resource, **fields: Any) -> HttpResponse:
    """Ask to bind an MCP server to a profile, through a new bundle."""
    bundle = await tested.factory.fresh(
        "bundle", transport="mcp", mcpServerId=server.id, callback=None, tools=[]
    )
    body = {"bundleId": bundle.id, "scope": tested.profile.scope} | fields
    return await tested.http.call("createToolBinding", json=body)


@factory_check(
    "profiles.create.switches",
    source="control-plane contract: CreateProfileRequest",
    each=lambda _: _MAKE_PROFILES,
)
async def switches_reach_the_runtime(factory: ResourceFactory, id: str) -> None:
    """Wherever a request describes a new profile, its switches and its soul reach the runtime."""
    target, place = factory.target, await factory.reachable()
    name, soul = target.name("profile"), f"Be brief.{BEYOND_ASCII}"
    profile = {"name": name, "soul": soul, "cloneFrom": target.allow_literal("default")} | _SWITCHES
    if id == "createProfile":
        double, reply = place.double, await factory.http.call(id, place.path, json=profile)
    elif id == "acquireInstanceLease":
        pool = await factory.pools[1].borrow()
        double, reply = pool.double, await factory.http.call(id, pool.path, json={"profile": profile})
    else:
        double, template = factory.doubles.gateway(), await factory.request(id)
        body = template.body | {"runtime": double.runtime, "bootstrap": {"profile": profile}}
        await factory.undo(template, reply := await factory.send(template.but(body=body)))
    reply.need()
    sent = next((call for call in double.calls("profiles.create") if dig(call, "name") == name), {})
    wrong = [key for key, value in _NATIVE_SWITCHES.items() if sent.get(key) != value]
    reply.require(not wrong, f"profiles.create with {_NATIVE_SWITCHES}", f"it differs in {', '.join(wrong)}")
    if home := double.profile(name):
        reply.require(home.soul == soul, f"the soul {soul!a} on the runtime", ascii(home.soul))


@factory_check("turns.mode.steer", source="runtime contract: SubmitTurnRequest", subjects=["submitTurn"])
async def steering_does_not_wait(factory: ResourceFactory) -> None:
    """With `mode: steer`, content reaches the runtime while a turn runs, and is not queued behind it."""
    tested = await ProfileUnderTest.of(factory.target)
    turn = await tested.submit_held(session := await tested.session(), "Going")

    def frames_with(text: str) -> list[Any]:
        return [frame for frame in tested.double.frames if dig(frame, "params", "text") == text]

    try:
        for operation, path, fields in (
            *[("actOnTurn", turn.path, {"type": "steer"})] * 2,
            ("submitTurn", session.path, {"mode": "steer"}),
        ):
            advice = tested.target.name("advice") + BEYOND_ASCII
            reply = (await tested.http.call(operation, path, json=fields | {"content": advice})).expect_ok()
            await tested.wait(
                lambda text=advice: frames_with(text), f"the content of {operation} on the runtime"
            )
            queued = any(dig(frame, "params", "queued") for frame in frames_with(advice))
            reply.require(not queued, "the running turn to be steered", "the prompt was queued")
    finally:
        tested.release()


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


@factory_check("tools.call.context", source="tools contract: ToolCallRequest", subjects=["executeToolCall"])
async def a_call_keeps_its_context(factory: ResourceFactory) -> None:
    """Each call's own `arguments`, `deadline` and `metadata` reach the tool host."""
    tested = await ProfileUnderTest.of(factory.target)
    _, host = await tested.bind()
    for word in ("first", f"second{BEYOND_ASCII}"):
        body = {"callId": tested.target.name("call"), "tool": TOOL["name"], "target": tested.profile.scope}
        context = {
            "deadline": "2999-01-01T00:00:00Z",
            "metadata": {"word": word},
            "arguments": {"word": word},
        }
        reply = (await tested.http.call("executeToolCall", json=body | context)).need()
        sent = host.calls and host.calls[-1].json()
        reply.require(dig(sent, "deadline"), "a deadline on the tool host", "none")
        for field in ("arguments", "metadata"):
            reply.require(dig(sent, field, "word") == word, f"the {field} on the tool host", "none, or other")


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


@factory_check(
    "inference.request",
    source="Nous inference API: requests",
    level=SHOULD,
    each=lambda _: ("createChatCompletion", "createCompletion"),
)
async def an_answer_is_to_its_request(factory: ResourceFactory, id: str) -> None:
    """An answer is to its own prompt, names the model that was asked for, and is streamed if that was."""
    answers: list[Any] = []
    words = ("marmalade", "porcupine")
    for model, word, other in zip(("Hermes-4-70B", "Hermes-4-405B"), words, reversed(words), strict=True):
        prompt = f"{word}: repeat the first word of this line."
        body = (
            {"prompt": prompt}
            if "prompt" in BODIES[id]
            else {"messages": [{"role": "user", "content": prompt}]}
        )
        reply = (await factory.http.call(id, json=body | {"model": model, "max_tokens": 16})).need()
        named = model.lower() in str(reply.get("model") or model).lower()
        reply.require(named, f"the model {model}", reply.show(reply.get("model")), cause="another model")
        is_own = reply.get("choices") not in answers and other not in reply.text
        reply.require(is_own, "an answer to this prompt", "that to another")
        answers.append(reply.get("choices"))
    with if_possible("a streamed answer"):  # `inference.stream` reports a refusal
        reply = (await factory.http.call(id, json=BODIES[id] | {"max_tokens": 16, "stream": True})).need()
        reply.require(reply.media_type == "text/event-stream", "events, for `stream`", reply.media_type)
