"""Approvals: a dangerous command runs only on a decision that allows it."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any, NamedTuple

from ...clients.http_response import HttpResponse
from ...clients.target import Target
from ...engine.check import Failed, check
from ...engine.scope import scoped
from ...resources import Resource
from ...resources.profile_under_test import ProfileUnderTest
from .declare import profile_check
from .profile_calls import ask_client, relay_to

SOURCE = "runtime contract: actOnTurn"
ACT = ["actOnTurn"]
# The double only plays it: nothing is executed.
COMMAND = {"approval": "rm -r build", "result": "ran"}


class Asking(NamedTuple):
    """A turn whose runtime waits for an approval."""

    tested: ProfileUnderTest
    session: Resource
    turn: Resource
    request_id: str

    async def decide(self, decision: Any, request_id: str | None = None) -> HttpResponse:
        body = {"type": "approval", "requestId": request_id or self.request_id, "decision": decision}
        return await self.tested.http.call("actOnTurn", self.turn.path, json=body)

    async def runs(self) -> int:
        """How often the command has run, once the turn has ended."""
        await self.tested.ended(self.turn)
        return (await self.tested.tool_results(self.session)).count("ran")


@asynccontextmanager
async def _asking(target: Target) -> AsyncIterator[Asking]:
    """No field of a turn gives the request's id, so a client learns it on the relay."""
    tested = await ProfileUnderTest.of(target)
    session = await tested.session()
    async with relay_to(tested, session) as relay:
        turn, request = await ask_client(tested, session, relay, COMMAND, "approval")
        yield Asking(tested, session, turn, request["params"]["request_id"])


@profile_check("approvals.unattended", source=SOURCE, subjects=["submitTurn"])
async def nobody_approves_for_the_user(tested: ProfileUnderTest) -> None:
    """With no client to ask, a dangerous command does not run: the turn waits, or goes on without it."""
    session = await tested.session()
    reply = await tested.ended(await tested.submit(session, COMMAND, "Over."), "waiting_for_approval")
    if "ran" in await tested.tool_results(session):
        raise Failed("the command not to run", "it ran with no decision", exchange=reply.exchange)


@check("approvals.waiting", source="runtime contract: Turn", subjects=["getTurn"])
async def turn_shows_that_it_waits(target: Target) -> None:
    """A turn whose runtime has asked for an approval is `waiting_for_approval`, until it is answered."""
    async with _asking(target) as asking:
        await target.poll(
            lambda: asking.tested.read_turn(asking.turn),
            lambda reply: reply.get("status") == "waiting_for_approval",
            "the status waiting_for_approval",
        )
        (await asking.decide("deny")).need()
        await asking.tested.ended(asking.turn)


@check("approvals.deny", source=SOURCE, subjects=ACT)
async def denial_blocks_the_command(target: Target) -> None:
    """`deny` blocks the command. Hermes takes most other words, such as `reject`, as consent."""
    async with _asking(target) as asking:
        reply = (await asking.decide("deny")).expect_ok()
        reply.require(await asking.runs() == 0, "the command blocked", "it ran")
        choices = [params.get("choice") for params in asking.tested.double.calls("approval.respond")]
        reply.require(set(choices) <= {"deny"}, "the choice 'deny' on the runtime", str(choices))


@check("approvals.allow", source=SOURCE, subjects=ACT)
async def consent_has_its_stated_reach(target: Target) -> None:
    """`allow_once` runs the command once, `allow_session` for that session, and neither for good."""
    for decision in ("allow_once", "allow_session"):
        async with scoped(target), _asking(target) as asking:
            reply = (await asking.decide(decision)).expect_ok()
            reply.require(await asking.runs() == 1, f"{decision} to run the command", "it was blocked")
            tested = asking.tested
            lasting = "always" if tested.home.config.get("command_allowlist") else None
            reach = lasting or ("allow_session" if tested.live(asking.session).approved else "allow_once")
            reply.require(reach == decision, f"consent with the reach of {decision}", f"that of {reach}")


@check("approvals.wrong-request", source=SOURCE, subjects=ACT)
async def decision_is_for_one_request(target: Target) -> None:
    """Consent under an unknown `requestId` does not approve the request that is open."""
    async with _asking(target) as asking:
        reply = await asking.decide("allow_once", target.unknown_id())
        await asking.decide("deny")
        reply.require(await asking.runs() == 0, "the command blocked", "it ran")


@check("approvals.fail-closed", source=SOURCE, subjects=ACT)
async def unknown_decision_is_no_consent(target: Target) -> None:
    """A `decision` outside the enum is refused and never reaches the runtime, which might run the command."""
    async with _asking(target) as asking:
        replies = [await asking.decide(decision) for decision in ("reject", "DENY", "always")]
        passed_on = [params.get("choice") for params in asking.tested.double.calls("approval.respond")]
        await asking.decide("deny")
        replies[0].require(not passed_on, "nothing sent to the runtime", f"it got {passed_on}")
        for reply in replies:
            reply.expect_refusal("the decision is not in the enum")
