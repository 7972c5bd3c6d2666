"""Native calls through invokeHermesRpc: relayed to the addressed profile, and answered unchanged."""

import asyncio

from ....contracts import sample
from ...clients.target import Target
from ...engine.check import Excluded, check
from ...engine.omissions import leave_out
from ...engine.runner import keep_going
from ...resources import ResourceFactory
from ...resources.profile_under_test import ProfileUnderTest
from ...safety.fields import dig
from .declare import profile_check
from .profile_calls import rpc

SOURCE = "runtime contract: invokeHermesRpc"
SUBJECTS = ["invokeHermesRpc"]


@check("rpc.id.kept", source="JSON-RPC 2.0 §5", subjects=SUBJECTS)
async def reply_has_the_id_of_its_request(target: Target) -> None:
    """The reply has the id of the request, be it a string, zero or a large integer."""
    profile = await (await ResourceFactory.of(target)).shared("profile")
    for id in ("a string", 0, 2**40):
        reply = await target.http.call(
            "invokeHermesRpc", profile.path, json={"jsonrpc": "2.0", "id": id, "method": "ping"}
        )
        reply.need().require(reply.get("id") == id, f"the id {id!r}", reply.show(reply.get("id")))


@profile_check("rpc.errors.intact", source=SOURCE, subjects=SUBJECTS)
async def native_errors_come_back_whole(tested: ProfileUnderTest) -> None:
    """A native error comes back in a 200, with its code, message and data unchanged."""
    for code in (4001, 5032, -32601):
        error = {"code": code, "message": "Refused", "data": {"why": [1, None]}}
        tested.double.answer("ping", {"error": error})
        reply = await rpc(tested, "ping", {}, upstream_fails=True)
        reply.expect(200).require(
            reply.get("error") == error, f"the error {error}", reply.show(reply.get("error"))
        )


@profile_check("rpc.methods.relayed", source=SOURCE, subjects=SUBJECTS)
async def every_method_is_relayed(tested: ProfileUnderTest) -> None:
    """Each method reaches the runtime, with `profile` exactly where it is taken, and returns whole.

    The double answers for the method, so nothing is carried out; still, only allowed effects are sent.
    """
    place = tested.target.state.guard.trust_in(tested.instance.id)
    for number, method in enumerate(tested.target.contracts.methods.values()):
        try:
            tested.target.state.guard.require(method.effect, "the method", place)
        except Excluded as why:
            leave_out("some methods", why, [method.name])
            continue
        result = sample(method.result, tested.target.seed)
        tested.double.answer(method.name, {"result": result})
        tested.double.frames.clear()
        # Every other call names a profile of its own, which must be overwritten.
        reply = await rpc(
            tested, method.name, {"profile": "default"} if method.takes_profile and number % 2 else {}
        )
        tested.double.answer(method.name, None)
        reply.expect_ok(f"{method.name} is in the catalog")
        arrived = [dig(params, "profile") for params in tested.double.calls(method.name)[-1:]]
        expected = tested.name if method.takes_profile else None
        reply.require(
            arrived == [expected], f"{method.name} to arrive with the profile {expected!r}", str(arrived)
        )
        reply.require(reply.get("result") == result, f"the result of {method.name} unchanged", "it differs")


@profile_check("rpc.params.intact", source=SOURCE, subjects=SUBJECTS)
async def params_arrive_as_sent(tested: ProfileUnderTest) -> None:
    """Params reach the runtime as they were sent, be they an object or an array."""
    tested.double.answer("ping", {"result": {"pong": True}})
    for params in ({"nested": {"profile": None, "list": [0.5, False, "ü"]}}, [1, "two", {"three": 3}]):
        with keep_going():
            reply = (await rpc(tested, "ping", params)).expect_ok(f"{type(params).__name__} params are valid")
            arrived = tested.double.calls("ping")[-1:]
            reply.require(arrived == [params], f"the params {params} on the runtime", str(arrived))


@profile_check("rpc.concurrent", source=SOURCE, subjects=SUBJECTS)
async def callers_get_their_own_results(tested: ProfileUnderTest) -> None:
    """Calls in flight together, all with one id, each get their own result."""
    tested.double.answer(
        "complete.slash", lambda frame: {"result": {"items": [{"text": frame["params"]["text"]}]}}
    )
    texts = [f"/call-{number}" for number in range(8)]
    replies = await asyncio.gather(*(rpc(tested, "complete.slash", {"text": text}) for text in texts))
    for text, reply in zip(texts, replies, strict=True):
        result = reply.expect_ok().get("result")
        reply.require(result == {"items": [{"text": text}]}, f"the result for {text}", reply.show(result))
