"""Profiles keep their state apart, and the commands that manage them are only interpreted."""

import pytest

from hermes_testkit.contracts import pinned, sample
from tests.mocks.gateway.stories import connected
from tests.mocks.gateway.stories_state import BEE, CONFIG, ITEM, PROJECT, SERVER, STORIES

DELETE_BEE = ("cli.exec", {"argv": ["profile", "delete", "bee", "--yes"]})
WRITES_AND_READS = [
    (CONFIG.cause, CONFIG.probe),
    (SERVER, ("mcp.servers.list", {})),
    (PROJECT, ("projects.list", {})),
    (ITEM, ("vault.list", {})),
    (STORIES["cron.manage"].cause, STORIES["cron.manage"].probe),
]


def in_bee(step):
    return step[0], step[1] | {"profile": "bee"}


@pytest.mark.parametrize(("write", "read"), WRITES_AND_READS, ids=lambda step: step[0])
async def test_state_stays_in_its_profile_and_ends_with_it(write, read):
    async with connected() as client:
        fresh_default, fresh_bee = await client.play(BEE, read), await client.play(in_bee(read))
        assert await client.play(in_bee(write), in_bee(read)) != fresh_bee
        assert await client.play(read) == fresh_default
        await client.play(DELETE_BEE)
        assert await client.code(*in_bee(read)) == 4064
        assert await client.play(BEE, in_bee(read)) == fresh_bee


async def test_a_clone_starts_as_a_copy_and_then_goes_its_own_way():
    async with connected() as client:
        await client.play(SERVER, ("profiles.create", {"name": "bee", "clone_from": "default"}))
        await client.play(in_bee(("mcp.servers.remove", {"name": "docs"})))
        assert len((await client.call("mcp.servers.list"))["servers"]) == 1


@pytest.mark.parametrize(
    ("text", "value"), [("7", 7), ("off", False), ('{"a": [1]}', {"a": [1]}), ("NaN", "NaN"), ("hi", "hi")]
)
async def test_config_set_reads_values_as_the_command_does(text, value):
    async with connected() as client:
        await client.play(BEE, ("cli.exec", {"argv": ["-p", "bee", "config", "set", "x.y", text]}))
        full = await client.call("config.get", {"key": "full", "profile": "bee"})
        assert full["config"]["x"] == {"y": value}


@pytest.mark.parametrize(("like", "code"), [("contract", 0), ("edith-0.4", 1)])
async def test_deleting_a_profile_that_had_a_session(like, code):
    async with connected(like=like) as client:
        deleted = await client.play(BEE, ("session.create", {"profile": "bee"}), DELETE_BEE)
        assert deleted["code"] == code
        assert await client.code("profiles.describe", {"name": "bee"}) == 4064


@pytest.mark.parametrize(
    "argv",
    [
        ["chat", "-q", "hi"],
        ["profile", "delete", "default", "--yes"],
        ["config", "set", "a." * 999 + "z", "1"],
    ],
)
async def test_other_commands_fail(argv):
    async with connected() as client:
        assert (await client.call("cli.exec", {"argv": argv}))["code"] != 0


@pytest.mark.parametrize("like", ["contract", "edith-0.4"])
async def test_odd_params_are_answered_or_refused_but_crash_no_handler(like):
    """Each key of a valid call in turn gets a value of another type, after the method's story."""
    for method, story in STORIES.items():
        schema = pinned().methods[method].params
        steps = [step for step in (story.cause, story.probe) if not callable(step) and step[0] == method]
        async with connected(like=like) as client:
            await client.play(*story.given)
            base = steps[0][1] if steps else sample(schema, 0)
            for key in schema.properties:
                for value in (None, "", "x", -1, True, [None], {"kind": []}):
                    reply = await client.request(method, base | {key: value})
                    assert reply.get("error", {}).get("code") not in (-32603, -32000), (method, key, value)
