"""The target's connection to a runtime: kept, remade after a drop, and not used while stopped."""

from typing import Any

from ...clients.target import Target
from ...engine.check import SHOULD
from ...engine.runner import keep_going
from ...resources.profile_under_test import ProfileUnderTest
from ..contract_suite import suite
from .rpc import SUBJECTS, rpc

SOURCE = "EDITH 0.4.0 docs: reaching the runtime"
CALLS = 8


def _drop_on(stage: ProfileUnderTest, method: str) -> None:
    async def drop(_: object) -> dict[str, Any]:
        await stage.double.drop()
        return {}

    stage.double.answer(method, drop)


@suite.check("runtime.retained", source=SOURCE, subjects=SUBJECTS)
async def one_socket_carries_the_calls(target: Target) -> None:
    """Calls share a socket that stays open, since Hermes drops the sessions of one that closes."""
    stage = await ProfileUnderTest.of(target)
    before = len(stage.double.requests)
    replies = [(await rpc(stage, "ping", {})).need() for _ in range(CALLS)]
    # Each replica of a target has a socket of its own.
    dialled = len(stage.double.requests) - before
    replies[-1].require(dialled < CALLS - 1, "a retained socket", f"{dialled} handshakes for {CALLS} calls")


@suite.check("runtime.reconnect", source=SOURCE, subjects=SUBJECTS)
async def dropped_call_is_not_resent(target: Target) -> None:
    """A call whose socket drops fails and is not sent again, and the next call connects anew."""
    stage = await ProfileUnderTest.of(target)
    _drop_on(stage, "tools.list")
    lost = await rpc(stage, "tools.list", {}, upstream_fails=True)
    lost.require(lost.get("result") is None, "an error, as the runtime never answered")
    (await rpc(stage, "ping", {}, upstream_fails=True)).expect_ok("the runtime is back")
    sent = len(stage.double.calls("tools.list"))
    lost.require(sent == 1, "the call sent once", f"it was sent {sent} times")


@suite.check("runtime.unreachable", source="RFC 9110 §15.6.3", subjects=["createSession"], level=SHOULD)
async def lost_runtime_is_a_gateway_error(target: Target) -> None:
    """A runtime that hangs up gives a gateway error, not an internal one, and leaves no session."""
    stage = await ProfileUnderTest.of(target)
    _drop_on(stage, "session.create")
    reply = await stage.http.call("createSession", stage.path, json={}, upstream_fails=True)
    reply.require(not reply.ok and reply.status != 500, "502, 503 or 504")
    left = await stage.world.listed("listSessions", stage.path)
    reply.require(not left, "no session after the error", f"{len(left)} listed")


_WHILE_STOPPED = ["createSession", "invokeHermesRpc", "updateProfile", "createToolBinding"]


@suite.check(
    "runtime.stopped", source="control-plane contract: InstanceStatus", subjects=_WHILE_STOPPED, level=SHOULD
)
async def stopped_instance_does_no_work(target: Target) -> None:
    """Work for the runtime of a stopped instance is refused."""
    stage = await ProfileUnderTest.of(target)
    drafts = [await stage.world.request(operation, stage.profile) for operation in _WHILE_STOPPED]
    (await stage.http.call("changeInstanceState", stage.path | {"action": "stop"})).need()
    await stage.world.until(stage.instance, lambda instance: instance.get("status") == "stopped")
    for draft in drafts:
        with keep_going():
            stage.double.frames.clear()
            reply = await stage.world.send(draft)
            sent = [frame.get("method") for frame in stage.double.frames]
            reply.require(
                not sent, "no call to the runtime of a stopped instance", f"{reply.summary} after {sent}"
            )
