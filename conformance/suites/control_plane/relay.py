"""The WebSocket that relays a profile's gateway."""

from typing import Any
from urllib.parse import quote

from ...clients.http import HttpClient
from ...clients.rpc_connection import Refused, RpcConnection, is_response
from ...clients.target import Target
from ...engine.check import SHOULD, Failed, check
from ...engine.omissions import if_possible
from ...engine.runner import keep_going
from ...resources import ResourceFactory
from ...resources.profile_under_test import ProfileUnderTest
from ...safety.fields import dig
from . import citations
from .declare import any_profile_check, profile_check
from .profile_calls import ask_client, relay_to


async def _reply_to(relay: RpcConnection, method: str, params: Any, id: Any = "call") -> Any:
    """The next response, whatever its id."""
    start = len(relay.frames)
    await relay.send({"jsonrpc": "2.0", "id": id, "method": method, "params": params})
    return await relay.wait(is_response, f"a reply to {method}", start)


def _route(path: dict[str, str]) -> str:
    instance, profile = (quote(path[name], safe="") for name in ("instanceId", "profileId"))
    return f"/v1/instances/{instance}/profiles/{profile}/gateway"


async def _expect_refused(http: HttpClient, route: str, why: str) -> None:
    status = await http.upgrade_status(route)
    if status == 101:
        raise Failed(f"no upgrade for {why}", "the socket opened")
    if status == 500:
        raise Failed(f"a refusal for {why}", "500")


@any_profile_check("relay.ready", source=citations.RELAY_ACCESS)
async def first_frame_is_ready(tested: ProfileUnderTest) -> None:
    """The socket opens for the owner, and its first frame is the event `gateway.ready`."""
    try:
        async with relay_to(tested) as relay:
            first = relay.frames[0]
    except Refused as refused:
        raise Failed("an open socket", refused.reason) from None
    seen = dig(first, "method"), dig(first, "params", "type")
    if seen != ("event", "gateway.ready") or "id" in first:
        raise Failed("the notification event, of type gateway.ready", f"method and type {seen}")


@profile_check("relay.admission", source=citations.RELAY_ACCESS)
async def refused_before_the_upgrade(tested: ProfileUnderTest) -> None:
    """Credentials, ownership, parentage and readiness are checked before the upgrade."""
    elsewhere = await ProfileUnderTest.of(tested.target)
    route = _route(tested.path)
    cases = [
        (tested.http, _route(tested.path | {"profileId": tested.target.unknown_id()}), "an unknown profile"),
        (
            tested.http,
            _route(tested.path | {"instanceId": elsewhere.instance.id}),
            "another instance's profile",
        ),
    ]
    if token := tested.http.token:
        cases += [
            (tested.target.anonymous, route, "no token"),
            (tested.target.with_token("not-a-token"), route, "a bad token"),
        ]
        # A URL may be logged, so a real token goes there only on a target that holds nothing else.
        with if_possible("a token in the query"):
            tested.target.state.guard.require("junk", "a real token in a URL")
            cases.append(
                (tested.target.anonymous, f"{route}?token={quote(token, safe='')}", "a token in the query")
            )
    for case in cases:
        with keep_going():
            await _expect_refused(*case)
    await elsewhere.stop()
    await _expect_refused(tested.http, _route(elsewhere.path), "a stopped instance")


@check("relay.private", source=citations.RELAY_ACCESS)
async def refused_to_another_owner(target: Target) -> None:
    """Another owner cannot open a profile's socket."""
    other = target.other
    await _expect_refused(
        other, _route((await (await ResourceFactory.of(target)).shared("profile")).path), "another owner"
    )


@profile_check("relay.lossless", source=citations.RELAY_MESSAGES)
async def frames_pass_unchanged(tested: ProfileUnderTest) -> None:
    """Replies keep the id of their request, and native errors come back intact and close nothing."""
    error = {"code": 4242, "message": "Refused", "data": {"why": [1, None]}}
    tested.double.answer("tools.list", {"error": error})
    async with relay_to(tested) as relay:
        if dig(reply := await _reply_to(relay, "tools.list", {}), "error") != error:
            raise Failed(f"the error {error}", str(reply))
        for id in ("a string", 0, 2**40):
            reply = await _reply_to(relay, "ping", {}, id)
            if (dig(reply, "id"), dig(reply, "result")) != (id, {"pong": True}):
                raise Failed(f"the id {id!r} and the runtime's result", str(reply))


@profile_check("relay.profile", source=citations.RELAY_ACCESS)
async def profile_is_injected(tested: ProfileUnderTest) -> None:
    """`profile` is set to the path's profile where a method takes it, and nowhere else."""
    async with relay_to(tested) as relay:
        for method, params, expected in [
            ("session.list", {"profile": tested.target.allow_literal("default")}, tested.name),
            ("session.list", {}, tested.name),
            ("ping", {}, None),
        ]:
            await _reply_to(relay, method, params)
            arrived = [dig(params, "profile") for params in tested.double.calls(method)[-1:]]
            if arrived != [expected]:
                raise Failed(f"{method} {params} to arrive with the profile {expected!r}", str(arrived))


@profile_check("relay.duplex", source=citations.RELAY_MESSAGES)
async def server_requests_are_answered_by_the_client(tested: ProfileUnderTest) -> None:
    """Events and server requests reach the client, and its answer reaches the runtime."""
    answer = tested.target.name("answer")
    session = await tested.session()
    async with relay_to(tested, session) as relay:
        _, request = await ask_client(tested, session, relay, {"clarify": "Which?"}, "clarify")
        await relay.respond(request, result={"answers": {"q0": answer}})
        await relay.event("message.complete")
        if answer not in str(results := await tested.tool_results(session)):
            raise Failed("the client's answer on the runtime", str(results))


@profile_check("relay.upstream-close", source=citations.RELAY_MESSAGES, level=SHOULD)
async def client_learns_of_a_lost_runtime(tested: ProfileUnderTest) -> None:
    """When the runtime closes the socket, the client's is closed too: nothing is replayed on a new one."""
    async with relay_to(tested) as relay:
        await tested.double.drop()
        await tested.wait(lambda: relay.closed, "the client's socket to close")
