"""The same scripts and calls give the same events on the mock and on real Hermes."""

import asyncio
from collections import defaultdict
from contextlib import ExitStack

import pytest
import pytest_asyncio
import yaml

import lab.hermes
from hermes_testkit.mocks import Mock, Settings, serve
from hermes_testkit.mocks.gateway import Config
from tests.mocks.gateway.frame_cases import FRAMES, outcome
from tests.mocks.gateway.peer import kind_of, peer_of
from tests.mocks.gateway.scenarios import SCENARIOS, play
from tests.real.shapes import RELEASES, differences, listed, shape

pytestmark = pytest.mark.asyncio(loop_scope="module")
# Replies, and events that come only if a turn is slow or one of Hermes's watchers happens to tick.
TIMED = {None, "session.usage", "sessions.changed", "projects.changed"}
TITLES = {"auxiliary": {"title_generation": {"enabled": True}}}


@pytest_asyncio.fixture(scope="module", loop_scope="module", params=RELEASES)
async def real(request):
    """Real Hermes, and the scripted model behind it."""
    async with serve(Mock()) as server:
        with ExitStack() as stack:
            starting = lab.hermes.running(request.param, model_url=f"{server.url}/v1", config=TITLES)
            yield await asyncio.to_thread(stack.enter_context, starting), server.mock.model


async def on_hermes(name, hermes, model):
    file = hermes.home / "config.yaml"
    original = file.read_text()
    config = Config(yaml.safe_load(original))

    def configure(path, value):
        config.set(path, value)
        file.write_text(yaml.safe_dump(config.tree))

    model.scripts.clear()
    try:
        return await play(name, hermes.url, model.scripts, configure)
    finally:
        file.write_text(original)


def event_shapes(name, peers):
    """The shape of each kind of event and server request in a scenario."""
    shapes = defaultdict(set)
    for frame in (frame for peer in peers for frame in peer.frames if kind_of(frame) not in TIMED):
        shapes[kind_of(frame), name] |= shape(frame["params"])
    return shapes


@pytest.mark.parametrize("name", SCENARIOS)
async def test_the_mock_leaves_the_same_trace(real, name):
    release = real[0].version
    expected, real_peers = await on_hermes(name, *real)
    async with serve(Mock(Settings(like=f"hermes-{release}"))) as server:
        mock = server.mock
        trace, peers = await play(
            name, server.gateway_url, mock.model.scripts, mock.gateway.home.default.config.set
        )
    assert trace["events"] == expected["events"]
    assert trace == expected
    real_shapes = event_shapes(name, real_peers)
    different = differences(real_shapes, event_shapes(name, peers))
    print(f"{len(real_shapes) - len(different)} of {len(real_shapes)} kinds of event agree")
    assert different.keys() == {row for row in listed(release) if row[1] == name}, different


@pytest.mark.parametrize(("frame", "strict", "departing"), FRAMES, ids=lambda value: str(value)[:40])
async def test_hermes_answers_each_frame_as_the_mock_is_tested_to(real, frame, strict, departing):
    async with peer_of(real[0].url) as peer:
        await peer.send(frame)
        await peer.send({"jsonrpc": "2.0", "id": "marker", "method": "ping"})
        while (await peer.receive()).get("id") != "marker":
            pass
    replies = [outcome(reply) for reply in peer.frames[:-1] if "method" not in reply]
    assert replies == (strict if departing is None else departing)
