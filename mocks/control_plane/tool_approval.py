"""A binding's `approvalPolicy`: a callback waits until the user has allowed it.

Hermes does not say which session is calling, so the question appears as `pendingToolCall` on each
of the profile's turns in progress. With no turn to ask, or no answer, the call is refused.
"""

import asyncio
from contextlib import suppress

from ..core.registry import rule
from .call import Scope
from .conversation import ACTIVE, Conversation
from .stores import Document

ANSWER_SECONDS = 300


@rule
def needs_approval(scope: Scope, binding: Document, tool: Document) -> bool:
    """Return whether the binding's policy has the user asked about a tool."""
    policy = binding.get("approvalPolicy", "on_dangerous")
    dangerous = tool.get("annotations", {}).get("destructiveHint") is True
    return policy == "always" or (policy == "on_dangerous" and dangerous)


async def approved(conversations: list[Conversation], binding: Document, call: Document) -> bool:
    """Ask the user about a tool call, unless they have granted it. Return whether it may run."""
    if not conversations:
        return False
    scope, grant = conversations[0].scope, f"{binding['id']}/{call['tool']}"
    async with conversations[0].runtime.link.lock(binding["_profileId"]):
        turns = []
        for conversation in conversations:
            async with conversation.lock():
                await conversation.catch_up()
                turns += conversation.turns(*ACTIVE)
        sessions = [scope.get("session", turn["sessionId"]) for turn in turns]
        if all(grant in session.get("_grants", ()) for session in sessions):
            return bool(sessions)
        question = {
            "requestId": scope.new_id("approval"),
            "tool": call["tool"],
            "arguments": call["arguments"],
        }
        answered = await _ask(scope, [turn["id"] for turn in turns], question)
        if answered and answered["_choice"] == "session":
            scope.update(
                "session", answered["sessionId"], lambda old: {"_grants": [*old.get("_grants", ()), grant]}
            )
        return answered is not None and answered["_choice"] != "deny"


async def _ask(scope: Scope, turn_ids: list[str], question: Document) -> Document | None:
    """The turn on which the question was answered. The answer may reach another replica, so poll."""
    for id in turn_ids:
        scope.update("turn", id, {"pendingToolCall": question, "_choice": None})
    try:
        with suppress(TimeoutError):
            async with scope.env.clock.timeout(ANSWER_SECONDS):
                while True:
                    turns = [turn for id in turn_ids if (turn := scope.peek("turn", id))]
                    answered = next((turn for turn in turns if turn["_choice"]), None)
                    if answered or not any(turn["status"] in ACTIVE for turn in turns):
                        return answered
                    await asyncio.sleep(0.02)
        return None
    finally:
        for id in turn_ids:
            if scope.peek("turn", id):
                scope.update("turn", id, {"pendingToolCall": None})


def decide(scope: Scope, turn: Document, request_id: str, choice: str) -> bool:
    """Record the user's answer, if the turn is asking that question."""
    asking = (turn.get("pendingToolCall") or {}).get("requestId") == request_id
    if asking:
        scope.update("turn", turn["id"], {"pendingToolCall": None, "_choice": choice})
    return asking
