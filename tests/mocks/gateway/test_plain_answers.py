"""Methods without state answer as a fresh Hermes does, and never with generated values."""

import json
import re

import pytest

from hermes_testkit.contracts import Schema, pinned, sample, sampling
from hermes_testkit.contracts.sampling import least, smallest
from hermes_testkit.mocks.core.registry import METHODS
from hermes_testkit.mocks.gateway.rpc.answers import PLAIN_ANSWERS, plain_answers
from hermes_testkit.mocks.gateway.rpc.call import MethodCall
from hermes_testkit.mocks.personalities import BUILT_IN
from tests.mocks.gateway.stories import connected
from tests.mocks.gateway.stories_sessions import LIVE, TALKED

FILLER = re.compile(r'"[a-z]+-[0-9a-f]{4}"|example\.com|/opt/data/example|Hermes-4-70B')


async def replies_to_everything(client):
    """The replies to each method, with the least params and with all that are optional too."""
    replies = []
    for name, method in client.env.contracts.methods.items():
        await client.play(*TALKED)
        required = smallest(method.params, "x")
        texts = {key: "x" for key in method.params.properties if key != "profile"}
        valid = {key: text for key, text in texts.items() if method.params.is_valid(required | {key: text})}
        for params in (required, required | valid):
            replies.append(
                (name, await client.request(name, params | (LIVE if "session_id" in params else {})))
            )
    return replies


@pytest.mark.parametrize("like", BUILT_IN)
async def test_no_reply_of_a_shipped_release_holds_filler(like, monkeypatch):
    invented, invent = [], sampling._Sampler.string
    monkeypatch.setattr(sampling._Sampler, "string", lambda *args: invented.append(args[2]) or invent(*args))
    async with connected(like=like) as client:
        answered = METHODS.keys() | plain_answers(MethodCall(client, "ping", {})).keys()
        assert client.env.contracts.methods.keys() - answered == set()
        replies = await replies_to_everything(client)
    assert [name for name, reply in replies if FILLER.search(json.dumps(reply | {"id": None}))] == []
    assert invented == []
    assert sum("result" in reply for _, reply in replies) > 250


async def test_filler_would_be_noticed():
    async with connected(stateful=False) as client:
        assert FILLER.search(json.dumps(await client.call("complete.slash", {"text": "/hel"})))


def test_no_method_has_both_a_handler_and_a_plain_answer():
    assert not PLAIN_ANSWERS.keys() & METHODS.keys()


def test_an_unknown_method_gets_the_least_that_its_schema_allows():
    fields = {
        "text": {"type": "string"},
        "count": {"type": "integer"},
        "size": {"type": "integer", "minimum": 3},
        "on": {"type": "boolean", "default": True},
        "rows": {"type": "array", "items": {"type": "string"}},
        "maybe": {"anyOf": [{"type": "string"}, {"type": "null"}]},
    }
    schema = Schema({"type": "object", "properties": fields | {"extra": {}}, "required": [*fields]})
    assert least(schema) == {"text": "", "count": 0, "size": 3, "on": False, "rows": [], "maybe": None}


async def test_a_method_that_needs_a_session_refuses_an_unknown_one():
    async with connected() as client:
        for name, method in pinned().methods.items():
            if name in PLAIN_ANSWERS and method.needs_session:
                params = sample(method.params, optional=False) | {"session_id": "deadbeef"}
                assert await client.code(name, params) == (4403 if "controller" in name else 4001), name


@pytest.mark.parametrize(
    ("method", "params", "result"),
    [
        ("input.detect_drop", LIVE | {"text": "/etc/hosts is odd"}, {"matched": False}),
        ("agents.list", {}, {"processes": []}),
        ("terminal.resize", LIVE | {"cols": 132}, {"cols": 132}),
        ("pet.scale", {"scale": 9}, {"ok": True, "scale": 3.0}),
        ("shell.exec", {"command": "echo 'Hi' there"}, {"stdout": "Hi there\n", "stderr": "", "code": 0}),
        ("llm.oneshot", {"input": '@script ["Blue"]'}, {"text": "Blue"}),
        ("slash.exec", LIVE | {"command": "/retry"}, {"type": "send", "message": "Hello"}),
        ("slash.exec", LIVE | {"command": "busy queue"}, {"output": "Busy: queue"}),
        ("command.dispatch", {"name": "q", "arg": "Next"}, {"type": "send", "message": "Next"}),
    ],
)
async def test_a_reply_follows_from_its_params(method, params, result):
    async with connected() as client:
        assert await client.play(*TALKED, (method, params)) == result


@pytest.mark.parametrize(
    ("typed", "whole"), [("/hel", "/help"), ("/help", "/help "), ("/busy q", "/busy queue")]
)
async def test_a_completion_replaces_the_end_of_the_input(typed, whole):
    async with connected() as client:
        offered = await client.call("complete.slash", {"text": typed})
    assert [typed[: offered["replace_from"]] + item["text"] for item in offered["items"]] == [whole]


async def test_every_listed_command_runs():
    async with connected() as client:
        for name, _ in (await client.call("commands.catalog"))["pairs"]:
            said = await client.play(*TALKED, ("slash.exec", LIVE | {"command": f"{name} 1"}))
            assert "Unknown command" not in said.get("output", ""), name


async def test_only_an_equipped_host_has_a_process_to_kill():
    kill = ("process.kill", LIVE | {"process_id": "p1"})
    async with connected() as fresh, connected(defects=["equipped-host"]) as equipped:
        await fresh.play(*TALKED)
        assert await fresh.code(*kill) == 4044
        assert (await equipped.play(*TALKED, kill))["status"] == "killed"
