"""Sessions: their two ids, their profile, and sequences of what can be done to them."""

from ....contracts import Contracts
from ...clients.target import Target
from ...engine.check import Unsupported
from .method_calls import ask_about_nothing
from .method_setup import CONVERSATION
from .under_test import PROTOCOL, direct_gateway, gateway_check, gateway_of

# These have an answer of their own for a session that is not there, such as `closed: false`.
_TOLERATE_ANY_SESSION = ("session.close", "session.events.since", "session.set_hidden")
SOURCE = f"{PROTOCOL}: sessions"


@gateway_check("native.session.ids", source=SOURCE, subjects=["session.resume", "session.history"])
async def live_and_stored_ids_differ(target: Target) -> None:
    """A live id is for a running session and a stored id for resuming; neither stands in for the other."""
    gateway = await gateway_of(target)
    async with gateway.session(messages=CONVERSATION) as session:
        if session.id == session.stored_id:
            raise Unsupported("the gateway has one id for a session")
        (await gateway.call("session.history", session.stored_ids)).expect_refusal("a stored id")
        (await gateway.call("session.resume", session.ids)).expect_refusal("a live id")
        resumed = (await gateway.call("session.resume", session.stored_ids)).expect_ok()
        resumed.require(resumed["session_id"] == session.id, "the live session to be reused", "a second one")


@gateway_check("native.session.delete-live", source=SOURCE, subjects=["session.delete"])
async def live_session_is_not_deleted(target: Target) -> None:
    """A session cannot be deleted while it is live."""
    gateway = await gateway_of(target)
    async with gateway.session(messages=CONVERSATION) as session:
        (await gateway.call("session.delete", session.stored_ids)).expect_refusal("a live session")


@gateway_check("native.session.profile", source=f"{PROTOCOL}: profiles", subjects=["session.create"])
async def unknown_profile_is_refused(target: Target) -> None:
    """A session is not made in the default profile when the one asked for does not exist."""
    gateway = await direct_gateway(target)
    params = {"title": target.name("session"), "profile": target.unknown_id()}
    (await gateway.call("session.create", params)).expect_refusal("a profile that does not exist")


@gateway_check("native.session.machine", source=SOURCE, kind="model")
async def sessions_follow_the_model(target: Target) -> None:
    """Any sequence of create, rename, undo, branch, close, resume and delete does what it says."""
    from ...generation.worker import run_machine
    from .session_machine import SessionMachine

    gateway = await gateway_of(target)
    await gateway.require_store()
    examples = max(target.options.examples // 2, 1)
    await run_machine(lambda: SessionMachine(gateway), seed=target.seed, examples=examples, steps=14)


def _session_methods(contracts: Contracts) -> list[str]:
    return [
        name
        for name, method in contracts.methods.items()
        if method.needs_session and method.effect in ("read", "session") and not method.calls_model
        if "session_id" in method.params.required and name not in _TOLERATE_ANY_SESSION
    ]


@gateway_check("native.session.unknown", source=f"{PROTOCOL}: sessions", each=_session_methods)
async def unknown_session_is_refused(target: Target, name: str) -> None:
    """A method that works on a session refuses an id that names none."""
    (await ask_about_nothing(target, name)).expect_refusal("a session that does not exist")
