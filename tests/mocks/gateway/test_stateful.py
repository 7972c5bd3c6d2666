"""Every method that is registered as stateful shows it in a story."""

import pytest

from hermes_testkit.contracts import load
from hermes_testkit.mocks.core.registry import METHODS
from tests.mocks.gateway import later_stories, stories_client, stories_sessions, stories_state
from tests.mocks.gateway.stories import Story, tell

STORIES = stories_state.STORIES | stories_sessions.STORIES | stories_client.STORIES
CATALOGS = {method: release for release, stories in later_stories.STORIES.items() for method in stories}
STORIES |= {method: later_stories.STORIES[release][method] for method, release in CATALOGS.items()}


def test_every_stateful_method_has_a_story():
    assert sorted(STORIES) == sorted(METHODS)
    assert len(METHODS) >= 100


@pytest.mark.parametrize("method", STORIES)
async def test_an_earlier_call_changes_a_later_answer(method):
    story, contracts = STORIES[method], load(CATALOGS.get(method))
    before, _ = await tell(story, with_cause=False, contracts=contracts)
    again, _ = await tell(story, with_cause=False, contracts=contracts)
    after, called = await tell(story, with_cause=True, contracts=contracts)
    assert before == again, "the probe's answer varies by itself"
    assert before != after
    assert method in called


async def test_fresh_ids_and_times_do_not_pass_for_state():
    story = Story(
        cause=("projects.create", {"name": "Unrelated"}),
        probe=("cron.manage", {"action": "add", "schedule": "1h", "prompt": "Hi"}),
    )
    before, _ = await tell(story, with_cause=False)
    after, _ = await tell(story, with_cause=True)
    assert before == after
