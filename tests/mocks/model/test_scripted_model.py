"""The scripted model as an OpenAI-compatible endpoint, well-behaved and not."""

import json

import pytest

from hermes_testkit.mocks import Mock, Settings
from hermes_testkit.mocks.core.messages import Request

HELLO = [{"role": "user", "content": "Hello"}]
SEARCH = {"tool": "search", "arguments": {"for": "keys"}}


async def post(mock, body, path="/v1/chat/completions", headers=None):
    return await mock.handle(Request("POST", path, "", headers or {}, json.dumps(body).encode()))


async def say(mock, messages=HELLO, **options):
    response = await post(mock, {"model": "any", "messages": messages, **options})
    return response.json()["choices"][0]["message"]


async def chunks(response):
    *lines, last = [line async for line in response.stream]
    assert last == b"data: [DONE]\n\n"
    return [json.loads(line.removeprefix(b"data: ")) for line in lines]


def after(message):
    results = [
        {"role": "tool", "tool_call_id": call["id"], "content": "{}"} for call in message["tool_calls"]
    ]
    return [*HELLO, message, *results]


async def test_interleaved_conversations_each_keep_their_script():
    mock = Mock()
    mock.model.scripts.add([SEARCH, "First"], [SEARCH, "Second"])
    first, second = await say(mock), await say(mock)
    assert first["tool_calls"][0]["function"] == {"name": "search", "arguments": '{"for":"keys"}'}
    assert [(await say(mock, after(message)))["content"] for message in (second, first)] == [
        "Second",
        "First",
    ]


@pytest.mark.parametrize(
    ("offered", "called"),
    [
        (["mcp__a__search", "mcp__a__research"], "mcp__a__search"),
        (["mcp__a__search", "mcp__b__search"], "search"),
        (["mcp__a__search", "search"], "search"),
    ],
)
async def test_a_bare_name_reaches_the_one_mcp_tool_that_has_it(offered, called):
    mock = Mock()
    mock.model.scripts.add([SEARCH])
    message = await say(mock, tools=[{"type": "function", "function": {"name": name}} for name in offered])
    assert message["tool_calls"][0]["function"]["name"] == called


async def test_a_stream_has_deltas_split_arguments_and_usage():
    mock = Mock()
    mock.model.scripts.add([{"reasoning": "Hm"}, "Two words", SEARCH])
    body = {"messages": HELLO, "stream": True, "stream_options": {"include_usage": True}}
    *parts, usage = await chunks(await post(mock, body))
    deltas = [part["choices"][0]["delta"] for part in parts]
    assert deltas[1:4] == [{"reasoning_content": "Hm"}, {"content": "Two"}, {"content": " words"}]
    pieces = [delta["tool_calls"][0]["function"]["arguments"] for delta in deltas if "tool_calls" in delta]
    assert (len(pieces), json.loads("".join(pieces))) == (3, SEARCH["arguments"])
    assert parts[-1]["choices"][0]["finish_reason"] == "tool_calls"
    assert usage["usage"]["total_tokens"] > 0


async def test_text_completions_whole_and_streamed():
    mock = Mock()
    mock.model.scripts.add([SEARCH, "Upon a time"])
    whole = await post(mock, {"prompt": "Once"}, "/v1/completions")
    assert whole.json()["choices"][0]["text"] == "Upon a time"
    streamed = await chunks(await post(mock, {"prompt": "Once", "stream": True}, "/v1/completions"))
    assert "".join(part["choices"][0]["text"] for part in streamed) == "You said: Once"


async def test_an_error_is_repeated_to_retries_and_then_the_script_goes_on():
    mock = Mock()
    mock.model.scripts.add([{"error": 503, "times": 2, "message": "busy"}, "At last"])
    failures = [await post(mock, {"messages": HELLO}) for _ in range(2)]
    assert [(reply.status, reply.json()["error"]["message"]) for reply in failures] == [(503, "busy")] * 2
    assert (await say(mock))["content"] == "At last"


async def test_side_requests_take_no_script():
    mock = Mock()
    mock.model.scripts.add("For the turn")
    titled = await say(
        mock, response_format={"type": "json_schema", "json_schema": {"name": "session_title"}}
    )
    judged = await say(mock, [{"role": "system", "content": "One word: APPROVE, DENY, or ESCALATE"}])
    assert (json.loads(titled["content"]), judged["content"]) == ({"title": "Hello"}, "ESCALATE")
    assert (await say(mock))["content"] == "For the turn"


async def test_a_users_function_answers_each_request():
    async def responder(request):
        return "Found" if request["messages"][-1]["role"] == "tool" else [SEARCH]

    mock = Mock()
    mock.model.responder = responder
    assert (await say(mock, after(await say(mock))))["content"] == "Found"


async def test_only_the_latest_requests_are_recorded():
    mock = Mock()
    for number in range(150):
        await say(mock, seed=number)
    assert [request["seed"] for request in mock.model.requests] == list(range(50, 150))


@pytest.mark.parametrize("body", [[], {}, {"messages": "Hi"}, {"messages": [7]}])
async def test_a_malformed_request_gets_400(body):
    assert (await post(Mock(), body)).status == 400


async def test_the_mocks_tokens_are_its_api_keys():
    mock = Mock(Settings(tokens={"secret": ("t", "s")}))
    assert (await post(mock, {"messages": HELLO})).status == 401
    assert (await mock.handle(Request("GET", "/v1/models"))).status == 401
    assert (await post(mock, {"messages": HELLO}, headers={"authorization": "Bearer secret"})).status == 200


@pytest.mark.parametrize(
    ("name", "content", "calls"),
    [
        ("call-as-text", '<tool_call>{"name": "a", "arguments": {"n":1}}</tool_call>' * 2, []),
        ("broken-arguments", None, [("a", "{'n':1,}")] * 2),
        ("truncated-arguments", None, [("a", '{"n')] * 2),
        ("invented-tool", None, [("imaginary_helper", '{"n":1}')] * 2),
        ("merged-parallel-calls", None, [("a", '{"n":1}{"n":1}')]),
        ("empty-reply", "", []),
    ],
)
async def test_misbehaviours_of_a_reply(name, content, calls):
    mock = Mock(Settings(defects=(name,)))
    mock.model.scripts.add([{"tool": "a", "arguments": {"n": 1}, "parallel": True}] * 2)
    message = await say(mock)
    assert message["content"] == content
    assert [tuple(call["function"].values()) for call in message.get("tool_calls", [])] == calls


async def test_misbehaviours_of_a_server():
    broken = {"role": "assistant", "tool_calls": [{"id": "c", "function": {"name": "a", "arguments": "{"}}]}

    async def observe(*defects):
        mock = Mock(Settings(defects=defects))
        return (
            (await post(mock, {"messages": after(broken)})).status,
            (await post(mock, {"messages": HELLO}, "/chat/completions")).status,
            (await post(mock, {"messages": HELLO, "model": "asked"})).json()["model"],
            (await mock.handle(Request("GET", "/v1/models"))).json()["data"][0]["id"],
        )

    assert await observe() == (200, 200, "asked", "mock-model")
    names = ("500-on-invalid-history", "404-without-v1", "wrong-model-alias")
    assert await observe(*names) == (500, 404, "model.gguf", "model.gguf")
