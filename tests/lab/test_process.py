"""`verify process`, on real child processes."""

import json
import re
from collections import defaultdict, deque
from dataclasses import replace

import psutil
import pytest

from hermes_testkit.conformance.suites.deployment.observation import Observation
from hermes_testkit.conformance.suites.deployment.observers.base import Sighting
from hermes_testkit.mocks.adapters.server import serve
from hermes_testkit.mocks.mock import Mock
from hermes_testkit.mocks.personalities import all_overrides
from lab import images
from lab.isolated import require_isolation
from tests.lab.helpers import (
    DEFECT_SETTLE,
    Verifier,
    assert_all_passed,
    assert_caught,
    defects,
    selected,
    trouble,
)


@pytest.fixture(scope="module")
def verifier(tmp_path_factory):
    require_isolation("Real Hermes")
    real, quick = (images.executable(tmp_path_factory.mktemp("bin"), real=real) for real in (True, False))
    return Verifier("process", str(real), str(quick))


@pytest.fixture(scope="module")
def seeded(verifier, request):
    return verifier.seed_each(selected(request), at_once=4)


def test_every_check_passes_with_real_hermes(verifier):
    assert verifier.verify_real().target.components["Hermes"].startswith("0.21.4")


async def test_a_model_of_your_own_is_judged_by_the_callback(verifier):
    def obey(request):
        last = request["messages"][-1]
        asked = re.search(r"Call the tool (\S+) once with the arguments (\{.*?\})", str(last["content"]))
        return [{"tool": asked[1], "arguments": json.loads(asked[2])}] if asked else "done"

    async with serve(Mock()) as model:
        model.mock.model.responder = obey
        own = {"model": {"provider": "custom", "default": "own", "base_url": f"{model.url}/v1"}}
        report = await replace(verifier, quick=verifier.real).verify_quick(
            only=("runtime.turn.tool",), allow=("model",), model_config=own
        )
    assert report.ids("passed") == {"runtime.turn.tool"}, trouble(report)


async def test_every_check_passes_with_the_mock_gateway(verifier):
    assert_all_passed(await verifier.verify_quick(), "process")


@pytest.fixture
def lagging(monkeypatch):
    """Each look returns what there was two looks ago."""
    look, sights = Observation.look, defaultdict(lambda: deque([Sighting()] * 2))

    async def look_late(observation, id):
        sights[id].append(await look(observation, id))
        return sights[id].popleft()

    monkeypatch.setattr(Observation, "look", look_late)


async def test_an_observer_that_lags_fails_nothing(verifier, lagging):
    only = ("runtime.provision.exists", "runtime.restart.identity", "runtime.restart.connection")
    report = await verifier.verify_quick(only=only)
    assert report.ids("passed") == set(only), trouble(report)


async def test_what_edith_gets_wrong_fails_and_leaves_nothing(verifier):
    quirks = ("runtime-identity-stale", "process-doubled", "runtime-failed-start-keeps-data")
    report = await verifier.verify_quick(*quirks, like="edith-0.4", settle=DEFECT_SETTLE)
    found = {check for name in quirks for check in all_overrides()[name].found_by}
    assert report.failed == found | {"runtime.failed-start.deletable"}, trouble(report)
    assert (report.verdict, report.leftovers) == ("nonconformant", [])
    assert not [child for child in psutil.Process().children() if child.status() != psutil.STATUS_ZOMBIE]


@pytest.mark.parametrize("name", defects("runtime", "process"))
def test_finds(seeded, name):
    assert_caught(seeded[name], name)
