"""Methods without state answer from the contract, unless Hermes would refuse the call."""

import pytest

from hermes_testkit.contracts import pinned, sample
from hermes_testkit.mocks.core.registry import METHODS
from hermes_testkit.mocks.gateway.rpc.refusals import CHECKS
from tests.mocks.gateway.stories import connected

STATELESS = [method for name, method in pinned().methods.items() if name not in METHODS]
GOOD = {"session_id": "$session.create.session_id", "profile": "default"}
NEEDED = {
    "command.resolve": {"name": "help"},
    "file.attach": {"path": "notes.txt"},
    "image.attach_bytes": {"data": "AAAA"},
    "message.react": {"row_id": 1},
    "paste.collapse": {"text": "Hi"},
    "pet.scale": {"scale": 0.5},
    "profiles.remember_onboarding": {"answers": {"name": "Ada"}},
    "spawn_tree.save": {"subagents": [{}]},
}


def good_params(method):
    sampled = sample(method.params, 0)
    required = {key: sampled[key] for key in method.params.required}
    known = {key: value for key, value in GOOD.items() if key in method.params.properties}
    return required | known | NEEDED.get(method.name, {})


def test_checks_name_methods_of_the_catalog():
    assert CHECKS.keys() <= pinned().methods.keys()


@pytest.mark.parametrize("method", STATELESS, ids=lambda method: method.name)
async def test_a_good_call_succeeds_and_an_unknown_session_is_refused(method):
    async with connected() as client:
        await client.call("session.create")
        assert "result" in await client.request(method.name, good_params(method))
        if method.needs_session:
            assert await client.code(method.name, good_params(method) | {"session_id": "deadbeef"}) == 4001
