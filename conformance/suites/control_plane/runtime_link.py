"""The target's connection to a runtime: kept, remade after a drop, and not used while stopped."""

from typing import Any

from ...engine.check import SHOULD
from ...engine.runner import keep_going
from ...resources.profile_under_test import ProfileUnderTest
from . import citations
from .declare import profile_check
from .profile_calls import rpc

SUBJECTS = ["invokeHermesRpc"]
CALLS = 8


def _drop_on(tested: ProfileUnderTest, method: str) -> None:
    async def drop(_: object) -> dict[str, Any]:
        await tested.double.drop()
        return {}

    tested.double.answer(method, drop)


@profile_check("runtime.retained", source=citations.CONNECTIONS, subjects=SUBJECTS)
async def one_socket_carries_the_calls(tested: ProfileUnderTest) -> None:
    """Calls share a socket that stays open, since Hermes drops the sessions of one that closes."""
    before = len(tested.double.requests)
    replies = [(await rpc(tested, "ping", {})).need() for _ in range(CALLS)]
    # Each replica of a target has a socket of its own.
    dialled = len(tested.double.requests) - before
    replies[-1].require(dialled < CALLS - 1, "a retained socket", f"{dialled} handshakes for {CALLS} calls")


@profile_check("runtime.reconnect", source=citations.CONNECTIONS, subjects=SUBJECTS)
async def dropped_call_is_not_resent(tested: ProfileUnderTest) -> None:
    """A call whose socket drops fails and is not sent again, and the next call connects anew."""
    _drop_on(tested, "tools.list")
    lost = await rpc(tested, "tools.list", {}, upstream_fails=True)
    lost.require(lost.get("result") is None, "an error, as the runtime never answered")
    (await rpc(tested, "ping", {}, upstream_fails=True)).expect_ok("the runtime is back")
    sent = len(tested.double.calls("tools.list"))
    lost.require(sent == 1, "the call sent once", f"it was sent {sent} times")


@profile_check("runtime.unreachable", source="RFC 9110 §15.6.3", subjects=["createSession"], level=SHOULD)
async def lost_runtime_is_a_gateway_error(tested: ProfileUnderTest) -> None:
    """A runtime that hangs up gives a gateway error, not an internal one, and leaves no session."""
    _drop_on(tested, "session.create")
    reply = await tested.http.call("createSession", tested.path, json={}, upstream_fails=True)
    reply.require(not reply.ok and reply.status != 500, "502, 503 or 504")
    left = await tested.factory.listed("listSessions", tested.path)
    reply.require(not left, "no session after the error", f"{len(left)} listed")


_WHILE_STOPPED = ["createSession", "invokeHermesRpc", "updateProfile", "createToolBinding"]


@profile_check(
    "runtime.stopped", source="control-plane contract: InstanceStatus", subjects=_WHILE_STOPPED, level=SHOULD
)
async def stopped_instance_does_no_work(tested: ProfileUnderTest) -> None:
    """Work for the runtime of a stopped instance is refused."""
    templates = [await tested.factory.request(operation, tested.profile) for operation in _WHILE_STOPPED]
    await tested.stop()
    for template in templates:
        with keep_going():
            tested.double.frames.clear()
            reply = await tested.factory.send(template)
            sent = [frame.get("method") for frame in tested.double.frames]
            reply.require(
                not sent, "no call to the runtime of a stopped instance", f"{reply.summary} after {sent}"
            )
