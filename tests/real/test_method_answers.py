"""Through long sequences of stateful calls, the mock's answers equal those of real Hermes."""

import json
import re

from tests.mocks.gateway.stories import INCIDENTAL
from tests.real.side_by_side import side_by_side
from tests.real.walkthroughs import WALKTHROUGHS

PROSE = {"message", "output", "hint", "warning", "error", "error_message"}
HOME = re.compile(r'/opt/data|/[^"]*/hermes-home')


def without_prose(value):
    """Wording is the mock's own, and a null says as much as an absent key."""
    if isinstance(value, list):
        return [without_prose(item) for item in value]
    if isinstance(value, dict):
        return {
            key: without_prose(item) for key, item in value.items() if key not in PROSE and item is not None
        }
    return value


async def answer(caller, step):
    reply = await caller.request(*step)
    value = without_prose(reply["result"]) if "result" in reply else reply["error"]["code"]
    return INCIDENTAL.sub("*", HOME.sub("~", json.dumps(value, sort_keys=True)))


async def test_answers_are_equal(start_hermes):
    steps = [step for walkthrough in WALKTHROUGHS.values() for step in walkthrough]
    async with side_by_side(start_hermes) as (real, mock):
        answers = [(step, await answer(real, step), await answer(mock, step)) for step in steps]
    differences = [f"{step}\n  real {one}\n  mock {other}" for step, one, other in answers if one != other]
    assert not differences, "\n".join(differences)
