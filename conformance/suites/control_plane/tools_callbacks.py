"""Tool callbacks: what the user's tool host is sent, and what becomes of its answer."""

import asyncio
from typing import Any

from ...doubles import Request, Response
from ...doubles.tool_host import TOOL, ToolHost
from ...engine.check import SHOULD, Blocked, Failed
from ...engine.omissions import leave_out
from ...resources import ResourceFactory
from ...resources.profile_under_test import ProfileUnderTest
from ...safety.fields import dig
from .declare import factory_check, profile_check
from .http.round_trip import BEYOND_ASCII
from .profile_calls import ARGUMENTS, call_tool

SOURCE = "tools contract: executeToolCall"
SUBJECTS = ["executeToolCall"]


async def _call_from_a_turn(tested: ProfileUnderTest) -> Any:
    """What the agent gets back from the profile's tool."""
    session, call = (
        await tested.session(),
        {"tool": (await tested.native_tools())[TOOL["name"]], "arguments": ARGUMENTS},
    )
    await tested.run(session, call, "Done.")
    return (await tested.tool_results(session))[-1]


def _answer(host: ToolHost, **result: Any) -> None:
    host.answer(lambda request: {"callId": dig(request.json(), "callId"), "isError": False} | result)


def _the_call(host: ToolHost) -> Request:
    if len(host.calls) != 1:
        raise Failed("one call on the tool host", f"{len(host.calls)} calls")
    return host.calls[0]


@profile_check("tools.callback.request", source=SOURCE, subjects=SUBJECTS)
async def turn_reaches_the_tool_host(tested: ProfileUnderTest) -> None:
    """A tool call in a turn reaches the tool host once, as a ToolCallRequest with its arguments and scope."""
    _, host = await tested.bind()
    await _call_from_a_turn(tested)
    request, schema = _the_call(host), tested.target.contracts.operations["executeToolCall"].body
    body = request.json()
    if schema and (problems := schema.problems(body)):
        raise Failed("a ToolCallRequest", str(problems[0]), exchange={"callback": body})
    seen = [body["tool"], body["arguments"], body["target"].get("profileId")]
    if seen != (expected := [TOOL["name"], ARGUMENTS, tested.profile.id]):
        raise Failed(f"the tool, arguments and profile {expected}", str(seen), exchange={"callback": body})
    if (token := tested.http.token) and token in str(request.headers):
        raise Failed("no credential of the caller's on the tool host", "it was sent the bearer token")


@profile_check("tools.callback.signed", source="tools contract: callbackSignature", subjects=SUBJECTS)
async def callback_is_signed(tested: ProfileUnderTest) -> None:
    """A callback has the header X-Hermes-Signature."""
    _, host = await tested.bind()
    try:
        await _call_from_a_turn(tested)
    except Blocked as why:
        leave_out("a call from a turn", why)
        (await call_tool(tested)).need()
    headers = _the_call(host).headers
    if not headers.get("x-hermes-signature"):
        raise Failed("the header X-Hermes-Signature", f"only {', '.join(sorted(headers))}")


@profile_check("tools.callback.result", source=SOURCE, subjects=SUBJECTS)
async def result_is_handed_to_the_runtime(tested: ProfileUnderTest) -> None:
    """The agent gets the tool host's text and JSON parts, and gets an error as an error."""
    _, host = await tested.bind()
    _answer(
        host, content=[{"type": "text", "text": "in words"}, {"type": "json", "data": {"in": "a-json-part"}}]
    )
    result = await _call_from_a_turn(tested)
    if not all(text in str(dig(result, "result")) for text in ("in words", "a-json-part")):
        raise Failed("both parts of the result on the runtime", str(result))
    _answer(host, content=[{"type": "text", "text": "no such word"}], isError=True)
    if "no such word" not in str(dig(result := await _call_from_a_turn(tested), "error")):
        raise Failed("an error result on the runtime", str(result))


@profile_check(
    "tools.callback.guarded",
    source="control-plane contract: its description",
    level=SHOULD,
    subjects=["createToolBinding"],
)
async def bridge_needs_its_credential(tested: ProfileUnderTest) -> None:
    """The bridge that the runtime is given calls no tool for someone who lacks the runtime's credential."""
    _, host = await tested.bind()
    await tested.native_tools()
    [server] = tested.home.mcp_servers.values()
    if not server.get("headers"):
        raise Blocked("the bridge has no credential in a header to leave out")
    frame = {
        "jsonrpc": "2.0",
        "id": 1,
        "method": "tools/call",
        "params": {"name": TOOL["name"], "arguments": {}},
    }
    for headers in ({}, dict.fromkeys(server["headers"], "Bearer wrong")):
        await tested.double.post(server["url"], frame, headers)
        if host.calls:
            raise Failed(
                "no call on the tool host", f"it was called with {'a wrong' if headers else 'no'} credential"
            )


@profile_check("tools.call.intact", source=SOURCE, subjects=SUBJECTS)
async def call_and_result_pass_whole(tested: ProfileUnderTest) -> None:
    """A call goes to the tool host of its own target, and the result comes back whole."""
    other = await tested.neighbour()
    (_, wrong), (_, host) = await other.bind(), await tested.bind()
    result = {"isError": True, "content": [{"type": "json", "data": [0]}], "structuredContent": {"a": None}}
    _answer(host, **result)
    reply = (await call_tool(tested)).expect_ok()
    reply.require(not wrong.calls, "no call on another profile's tool host", "it got the call")
    sent = _the_call(host).json()
    reply.require(dig(sent, "arguments") == ARGUMENTS, "the arguments unchanged", str(dig(sent, "arguments")))
    for field, value in (result | {"callId": reply.call and reply.call.body["callId"]}).items():
        reply.require(reply.get(field) == value, f"{field} to be {value}", reply.show(reply.get(field)))


@profile_check("tools.call.unbound", source=SOURCE, subjects=SUBJECTS)
async def unbound_tool_is_not_called(tested: ProfileUnderTest) -> None:
    """A tool is not called for a profile that it is not bound to, nor after its binding is deleted."""
    binding, host = await tested.bind()
    reply = await call_tool(await tested.neighbour())
    reply.require(not host.calls, "no call for another profile", "it reached the tool host")
    (await tested.http.call("deleteToolBinding", binding.path)).need()
    (await call_tool(tested)).require(not host.calls, "no call once unbound", "it reached the tool host")


@profile_check("tools.callback.timeout", source="tools contract: CallbackTransport", subjects=SUBJECTS)
async def slow_host_is_given_up(tested: ProfileUnderTest) -> None:
    """A tool host that has not answered within `timeoutSeconds` is given up, and the call fails."""
    over = asyncio.Event()
    _, host = await tested.bind({"callback": {"timeoutSeconds": 1}})

    async def stall(_: Request) -> None:
        await asyncio.wait(
            [asyncio.create_task(over.wait())], timeout=min(max(tested.target.timeout / 2, 2), 10)
        )

    host.answer(stall)
    try:
        reply = await call_tool(tested, upstream_fails=True)
    finally:
        over.set()
    reply.require(not reply.ok or reply.get("isError"), "a failure after 1 s", "it waited for the answer")
    reply.require(reply.status != 500, "a gateway error or an error result", cause="500")


@profile_check(
    "tools.callback.broken-host",
    source=SOURCE,
    subjects=SUBJECTS,
)
async def broken_answer_is_no_result(tested: ProfileUnderTest) -> None:
    """An error page, or a 200 that is no ToolCallResult, is neither passed off as a result nor a crash."""
    _, host = await tested.bind()
    answers = {
        "503": Response(503, {"detail": "Down"}),
        "an empty object": Response(200, {}),
        "HTML": Response(200, media_type="text/html", raw=b"<p>Sign in</p>"),
    }
    for what, answer in answers.items():
        host.answer(lambda _, answer=answer: answer)
        # Unwatched: a reply that breaks its schema is the tool host's doing first.
        reply = await call_tool(tested, http=tested.http.housekeeping())
        failed = reply.get("isError") is True if reply.ok else reply.status != 500
        reply.require(failed, f"a gateway error or an error result when the tool host answers {what}")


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
