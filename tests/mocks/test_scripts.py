"""Scripts as data: what is refused, how steps become replies, and the queue."""

import pytest

from hermes_testkit.contracts import InputError, Schema, pinned
from hermes_testkit.mocks.script import SCRIPT_SCHEMA, Scripts, parse_script

WRONG = [
    (7, "must be of type object"),
    ({"step": []}, "step is not a known field"),
    (["fine", {"txet": "Hi"}], "step 2: give it exactly one of the keys text,"),
    ([{"text": "Hi", "tool": "search"}], "exactly one"),
    ([{"tool": "search", "args": {}}], "step 1: args is not a known field"),
    ([{"error": 200}], "step 1: error"),
    ([{"wait": -1}], "step 1: wait"),
]
BEYOND_THE_SCHEMA = [
    ([{"tool": "search", "result": {1, 2}}], "plain JSON data"),
    ([{"event": "nope"}], "'nope' is not an event"),
    ([{"event": "error", "payload": {}}], "message is required"),
    ([{"request": "nope"}], "use one of approval,"),
    ([{"request": "secret", "params": {}}], "env_var is required"),
]


@pytest.mark.parametrize(("script", "message"), WRONG + BEYOND_THE_SCHEMA)
def test_a_wrong_script_is_refused_by_step_and_nothing_is_queued(script, message):
    scripts = Scripts(pinned())
    with pytest.raises(InputError, match=message):
        scripts.add("fine", script)
    assert not scripts.waiting


def test_the_published_schema_agrees_with_the_parser():
    schema = Schema(SCRIPT_SCHEMA)
    assert not any(schema.is_valid(script) for script, _ in WRONG)
    assert all(map(schema.is_valid, ["Hi", ["Hi", {"tool": "a"}], {"match": "x", "steps": [{"wait": 1}]}]))


def test_steps_are_grouped_into_model_calls():
    steps = ["Look", {"tool": "a"}, {"tool": "b", "parallel": True}, {"tool": "c"}]
    replies = parse_script(steps, pinned()).replies
    grouped = [(reply.text, [call.value for call in reply.calls]) for reply in replies]
    assert grouped == [("Look", ["a", "b"]), ("", ["c"]), ("Done.", [])]


def test_a_prompt_takes_the_first_script_that_matches_it():
    scripts = Scripts(pinned())
    scripts.add({"match": "rain", "steps": ["Wet"], "repeat": True}, "Once")
    prompts = ['@script "Inline" and more', "sun?", "rain?", "rain!", "sun?"]
    said = [scripts.replies_to(prompt)[0].text for prompt in prompts]
    assert said == ["Inline", "Once", "Wet", "Wet", "You said: sun?"]


@pytest.mark.parametrize("written", ["[oops", "[" * 100_000, '[{"txet": 1}]'], ids=len)
def test_a_broken_script_in_a_prompt_is_a_model_error(written):
    [reply] = Scripts(pinned()).replies_to(f"@script {written}")
    assert reply.error.value == 400
    assert "is not a script" in reply.failure
