"""Scripted calls of tools that a session lacks. tests/real plays the same scenarios on Hermes."""

from hermes_testkit.mocks import Mock, serve
from tests.mocks.gateway.scenarios import play


async def trace_of(name, **config):
    async with serve(Mock()) as server:
        configure = server.mock.gateway.home.default.config.set
        for path, value in config.items():
            configure(path, value)
        return (await play(name, server.gateway_url, server.mock.model.scripts, configure))[0]


def started(trace):
    return [gist["name"] for kind, gist in trace["events"] if kind == "tool.start"]


async def test_an_unknown_tool_never_starts_and_the_turn_goes_on():
    trace = await trace_of("unknown_tool")
    assert started(trace) == []
    assert dict(trace["events"])["message.complete"] == ("complete", "It is not there", None)
    assert ("tool", "multiply", None) in trace["history"]


async def test_a_known_tool_beside_it_runs():
    assert started(await trace_of("unknown_tool_beside_a_known_one")) == ["terminal"]


async def test_the_third_unknown_call_in_a_row_fails_the_turn():
    error, *_ = dict((await trace_of("unknown_tool_three_times"))["events"])["message.complete"]
    assert "invalid tool call: multiply" in error


async def test_a_tool_of_a_toolset_that_is_off_is_unknown():
    assert started(await trace_of("one_tool", **{"tools.enabled_toolsets": ["web"]})) == []


async def test_an_unknown_mcp_tool_fails_inside_tool_search_or_never_starts():
    assert started(await trace_of("unknown_mcp_tool")) == ["tool_call"]
    assert started(await trace_of("unknown_mcp_tool", **{"tools.tool_search.enabled": "off"})) == []
