"""Members of a room take real turns, which a client can approve, refuse or stop."""

import pytest

from tests.mocks.gateway.stories import connected
from tests.mocks.gateway.stories_state import ASKS_APPROVAL, BEE, DEN, PENDING, ROOM, say

STATE, LOG = ("groups.state", DEN), ("groups.log", DEN)


def speakers(log):
    return [event["actor"]["id"] for event in log["events"] if event["kind"] == "message.member"]


@pytest.mark.parametrize(("text", "expected"), [("Hi", ["default", "bee"]), ("Hi @Bee", ["bee"])])
async def test_the_addressed_members_answer_once(text, expected):
    async with connected() as client:
        log = await client.play(BEE, ROOM, say(text), say(text), STATE, LOG)
        assert speakers(log) == expected
        assert (await client.call("session.active_list"))["sessions"] == []


async def test_an_approval_is_answered_once_and_only_for_its_generation():
    async with connected() as client:
        await client.play(BEE, ROOM, say(ASKS_APPROVAL), STATE)
        answer = DEN | PENDING | {"choice": "deny"}
        assert await client.code("groups.approve", answer | {"execution_generation": 9}) == 5119
        assert await client.code("groups.approve", answer | {"choice": "always"}) == 5119
        assert speakers(await client.play(("groups.approve", answer), LOG)) == ["bee"]
        assert await client.code("groups.approve", answer) == 5119


async def test_stop_ends_a_waiting_turn_without_a_message():
    async with connected() as client:
        assert await client.play(BEE, ROOM, say(ASKS_APPROVAL), ("groups.stop", DEN)) == {"cancelled": 1}
        status = (await client.play(STATE))["driver_status"]
        assert (status["counts"], status["pending_actions"]) == ({"cancelled": 1}, [])
        assert speakers(await client.play(LOG)) == []
        assert (await client.call("session.active_list"))["sessions"] == []
