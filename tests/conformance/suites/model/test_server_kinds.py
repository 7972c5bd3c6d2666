"""Each kind of server gets Hermes's verdict, and a fault of the server is never laid on the model."""

import json

import pytest

from hermes_testkit.conformance.suites.model.cases import Offered
from hermes_testkit.conformance.suites.model.dialect import Dialect
from hermes_testkit.conformance.suites.model.endpoint import ChatResponse
from hermes_testkit.conformance.suites.model.reasoning import split_reasoning
from hermes_testkit.conformance.suites.model.repairs import repair_json
from hermes_testkit.reports.exit_code import exit_code
from tests.conformance.suites.model.kinds import (
    KINDS,
    TAGGED,
    arguments,
    prints,
    wants_padding,
    wants_reasoning,
)
from tests.conformance.suites.model.servers import events, findings, front, refusal, run


@pytest.mark.parametrize("name", KINDS)
async def test_the_right_wire_check_is_blamed(name):
    kind = KINDS[name]
    report = await run(kind.handler(), "wire", model=kind.model)
    failed = {check.id for check in report.checks if check.status == "failed" and check.level == "must"}
    assert (failed, exit_code(report)) == (({kind.fails}, 1) if kind.fails else (set(), 0))


@pytest.mark.parametrize("spoil", [wants_padding, wants_reasoning("reasoning")])
async def test_written_histories_carry_reasoning_too(spoil):
    report = await run(front(spoil), "history", "recovery", "invalid-history", "loop", model="deepseek-v4")
    assert (report.failed, report.ids("blocked")) == (set(), set())
    assert {"history.uses-result", "loop.fix-and-test"} <= report.ids("passed")


async def test_a_call_lost_to_a_byte_order_mark_names_it():
    (finding,) = findings(await run(KINDS["a BOM"].handler(), "wire"))
    assert "byte order mark" in finding.observed


async def test_arguments_that_are_broken_within_are_laid_on_the_model():
    report = await run(front(arguments(lambda text: text.replace('"', "'"))))
    assert exit_code(report) == 1
    assert {finding.cause for finding in findings(report)} == {"arguments not JSON"}


async def test_reasoning_echo_is_the_fix_under_another_name():
    (finding,) = findings(await run(front(wants_padding), "wire.tool-results"))
    assert "--reasoning-echo" in finding.fix
    report = await run(front(wants_padding), "wire.tool-results", reasoning_echo=True)
    assert report.statuses["wire.tool-results"] == "passed"


@pytest.mark.parametrize(
    ("template", "field", "cause"),
    [
        (TAGGED, "reasoning", "call in reasoning"),
        ('So: {"name": "NAME", "arguments": ARGUMENTS}', "reasoning_content", "call in reasoning"),
        (f"<THINKING>{TAGGED}</THINKING>Done.", "content", "call in reasoning"),
        ('<minimax:tool_call><invoke name="NAME">', "content", "call as text"),
        ("<seed:tool_call><function=NAME>", "content", "call as text"),
        ("NAME<arg_key>command</arg_key>", "content", "call as text"),
        ('<\uff5cDSML\uff5cinvoke name="NAME">', "content", "call as text"),
        ("<|tool_call_begin|>functions.NAME:0", "content", "call as text"),
        ("<start_function_call>call:NAME{}", "content", "call as text"),
        ("```tool_code\nprint(NAME())\n```", "content", "call as text"),
        ("NAME[ARGS]ARGUMENTS", "content", "call as text"),
        ("<TOOLCALL>[NAME()]</TOOLCALL>", "content", "call as text"),
        ('<|START_ACTION|>[{"tool_name": "NAME"}]', "content", "call as text"),
    ],
)
async def test_a_call_that_the_server_misses_once_is_still_its_fault(template, field, cause):
    spoil = prints(template, field)
    report = await run(front(lambda reply: spoil(reply) if "git" in reply.prompt else None), "routing.git")
    assert (report.failed, report.statuses["routing.git"]) == ({"wire.tool-calls"}, "blocked")
    assert [finding.cause for finding in findings(report)] == [cause]


@pytest.mark.parametrize(
    ("content", "parts"),
    [
        ("<Reasoning>a</reasoning>b<thought>c</thought>", ("b", "a\nc")),
        ("a</think>b", ("b", "a")),
        ("b\n<REASONING_SCRATCHPAD>a", ("b", "a")),
        ("Use the <think> tag.", ("Use the  tag.", "")),
    ],
)
def test_reasoning_is_told_from_the_answer(content, parts):
    assert split_reasoning(content) == parts


@pytest.mark.parametrize(
    "text", ['{"a": ["},\n"],}', '{"a": ["},\\n"}', '{"a": ["},\\n"]}}', '{"a": ["},\\n"']
)
def test_streamed_arguments_are_mended(text):
    assert json.loads(repair_json(text)) == {"a": ["},\n"]}


@pytest.mark.parametrize(
    ("url", "kept"),
    [
        ("https://api.moonshot.ai/v1", {"reasoning_content"}),
        ("https://openrouter.ai/api/v1", {"reasoning_details"}),
        ("https://notmoonshot.ai/v1", set()),
    ],
)
def test_some_hosts_get_reasoning_back(url, kept):
    message = {"role": "assistant", "content": "", "reasoning_content": "a", "reasoning_details": [{}]}
    (sent,) = Dialect(url, "m").request([message], None, True)["messages"]
    assert sent.keys() - {"role", "content"} == kept


async def test_a_model_that_falls_silent_after_a_result_is_prompted_once():
    def silent(reply):
        is_nudged = "was empty" in reply.prompt
        if reply.request["messages"][-1]["role"] == "tool" or is_nudged:
            reply.message.update(content="Port 7431." * is_nudged, tool_calls=[])
            reply.choice["finish_reason"] = "stop"

    assert (await run(front(silent), "history.uses-result")).statuses["history.uses-result"] == "passed"


def test_patterns_are_stripped_from_schemas_after_a_grammar_error():
    schema = {"properties": {"pattern": {"type": "string", "pattern": "a+"}}}
    tools, dialect = (
        {"t": Offered({"function": {"parameters": schema}}, None)},
        Dialect("http://localhost", "m"),
    )
    refusal = ChatResponse("", dialect.request([], tools, True), None, 400, body=b"Error parsing grammar")
    assert [dialect.adapt(refusal), dialect.adapt(refusal)] == [True, False]
    (sent,) = dialect.request([], tools, True)["tools"]
    assert sent["function"]["parameters"] == {"properties": {"pattern": {"type": "string"}}}


@pytest.mark.parametrize(
    ("change", "failed"), [(lambda text: f"{text}<|call|>", "wire.tool-calls"), (json.dumps, "routing.git")]
)
async def test_a_call_spoilt_once_is_the_servers_fault_only_by_its_markup(change, failed):
    spoil = arguments(change)
    report = await run(front(lambda reply: spoil(reply) if "git" in reply.prompt else None), "routing.git")
    assert report.failed == {failed}


@pytest.mark.parametrize(
    ("words", "check", "fix"),
    [
        ("No models loaded. Load one first.", "wire.model-name", "use a name that the server has"),
        ("System role not supported", "wire.chat", "chat template that takes one"),
        ("library/m:latest does not support tools", "wire.tools", "Choose a model"),
    ],
)
async def test_a_known_refusal_gets_its_own_fix(words, check, fix):
    def spoil(reply):
        return refusal(400, words) if "tools" in reply.request or check != "wire.tools" else None

    report = await run(front(spoil), "wire")
    assert report.failed == {check}
    assert fix in findings(report)[0].fix


async def test_a_refusal_outside_the_data_of_a_stream_is_found():
    def spoil(reply):
        words = "the request exceeds the available context size"
        if len(json.dumps(reply.request)) > 30_000:
            return events(end=f"error: {words}\n\n") if reply.chunks else refusal(400, words)

    (finding,) = findings(await run(front(spoil), "wire.long-prompt"))
    assert "context size" in finding.observed
    assert "context is too small" in finding.fix
