"""Each wire check fails on its own fault, once, and no model case is blamed for it."""

import asyncio
import json

import msgspec
import pytest
from aiohttp import web

from hermes_testkit.conformance.suites.model.run import ModelOptions, ModelRunner
from hermes_testkit.mocks.controls.handle import HermesServer
from hermes_testkit.mocks.personalities import all_overrides
from hermes_testkit.reports.exit_code import exit_code
from tests.conformance.suites.model.servers import GOOD, events, findings, front, refusal, run, serving, suite

# The wire check that fails, and words of its fix.
WIRE_MISBEHAVIOURS = {
    "404-without-v1": ("wire.base-url", "lacks /v1"),
    "unknown-model": (
        "wire.model-name",
        "Wrong alias: use a name that the server has (mock-model, scripted)",
    ),
    "wrong-model-alias": ("wire.alias", "(model.gguf)"),
    "empty-reply": ("wire.chat", "reply is empty"),
    "small-context": ("wire.context", "too small for Hermes"),
    "silent-truncation": ("wire.long-prompt", "too small for Hermes"),
    "template-drops-tools": ("wire.tools", "template drops tools"),
    "call-as-text": ("wire.tool-calls", "printed as text"),
    "truncated-arguments": ("wire.output-limit", "output limit"),
    "merged-parallel-calls": ("wire.parallel-calls", "merges parallel calls"),
    "500-on-invalid-history": ("wire.invalid-history", "Replace them with {}"),
}
MODEL_MISBEHAVIOURS = {"broken-arguments": "arguments not JSON", "invented-tool": "invented tool"}


async def against_mock(defect):
    with HermesServer(scenario=GOOD, defects=(defect,)) as server:
        url = server.url + ("" if defect == "404-without-v1" else "/v1")
        model = "other" if defect == "unknown-model" else "mock-model"
        return await ModelRunner(ModelOptions(url, model), suite()).run()


@pytest.mark.parametrize("defect", WIRE_MISBEHAVIOURS)
async def test_a_misbehaving_server_gets_one_finding(defect):
    check, fix = WIRE_MISBEHAVIOURS[defect]
    report = await against_mock(defect)
    assert report.failed == {check}
    (finding,) = findings(report)
    assert fix in finding.fix
    met_by = "wire.tools" if check == "wire.output-limit" else check  # an invariant sends nothing itself
    assert finding.repeat.endswith(f"--only {met_by}")
    assert {item.reason for item in report.checks if item.status == "blocked"} <= {f"{check} failed"}
    assert not report.ids("error")
    assert exit_code(report) == (suite().checks[check].level == "must")


@pytest.mark.parametrize("defect", MODEL_MISBEHAVIOURS)
async def test_a_misbehaving_model_is_not_blamed_on_the_wire(defect):
    report = await against_mock(defect)
    assert {check.kind for check in report.checks if check.status == "failed"} == {"model"}
    assert {finding.cause for finding in findings(report)} == {MODEL_MISBEHAVIOURS[defect]}
    assert len(report.failed) > 35


async def test_dropped_tools_block_even_the_cases_that_want_no_call():
    report = await against_mock("template-drops-tools")
    assert {check.status for check in report.checks if check.kind == "model"} == {"blocked"}


def has_results(reply):
    return any(message["role"] == "tool" for message in reply.request["messages"])


def earlier_calls(reply):
    return [message["tool_calls"] for message in reply.request["messages"] if "tool_calls" in message]


def when(condition, response):
    return lambda reply: response(reply) if condition(reply) else None


def loses_a_piece(reply):
    if reply.pieces:
        reply.pieces[1]["function"]["arguments"] = ""


def one_index_one_id(reply):
    for piece in reply.pieces if len(reply.calls) > 1 else ():
        piece.update(index=0, id="same")


def no_ids(reply):
    # The scripted model continues a script by its ids, so those of longer scripts stay.
    for call in reply.calls if "/etc/" in reply.prompt or "Run" in reply.prompt else ():
        del call["id"]


def drops_results(reply):
    if has_results(reply):
        reply.whole["usage"]["prompt_tokens"] -= 300
        reply.message["content"] = "I see nothing."


async def endless(request):
    response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
    await response.prepare(request)
    while True:
        await response.write(b"data: {}\n\n" * 5000)


async def hang(request):
    await asyncio.Event().wait()


def streams(reply):
    return reply.chunks


FAULTS = {
    "not a completion": ("wire.chat", lambda _: web.json_response({"choices": "none"})),
    "proxy page": ("wire.chat", lambda _: web.Response(status=502, text="<html>Bad Gateway</html>")),
    "web page": (
        "wire.base-url",
        lambda _: web.Response(text="<html>Log in</html>", content_type="text/html"),
    ),
    "huge body": ("wire.base-url", lambda _: web.Response(body=b" " * 17 * 2**20)),
    "deep body": ("wire.chat", lambda _: web.Response(text="[" * 100_000)),
    "stream ignored": ("wire.stream", when(streams, lambda reply: web.json_response(reply.whole))),
    "stream dropped": ("wire.stream", when(streams, lambda reply: events(*reply.chunks[:-1], end=""))),
    "stream of junk": ("wire.stream", when(streams, lambda _: events(end="data: hello\n\n"))),
    "error in stream": ("wire.stream", when(streams, lambda _: events({"error": {"message": "oom"}}))),
    "endless stream": ("wire.stream", when(streams, lambda _: endless)),
    "tools refused": (
        "wire.tools",
        when(lambda r: "tools" in r.request, lambda _: refusal(500, "need --jinja")),
    ),
    "piece lost": ("wire.streamed-calls", loses_a_piece),
    "deltas merged": ("wire.parallel-calls", one_index_one_id),
    "no ids": ("wire.call-format", no_ids),
    "results refused": (
        "wire.tool-results",
        when(has_results, lambda _: refusal(400, "roles must alternate")),
    ),
    "results dropped": ("wire.tool-results", drops_results),
    "one call only": (
        "wire.parallel-results",
        when(lambda r: any(len(calls) > 1 for calls in earlier_calls(r)), lambda _: refusal(500, "one only")),
    ),
    "empty arguments refused": (
        "wire.sanitised-history",
        when(
            lambda r: any(calls[0]["function"]["arguments"] == "{}" for calls in earlier_calls(r)),
            lambda _: refusal(400, "path is required"),
        ),
    ),
    "fails now and then": (
        "wire.replies",
        when(lambda r: ".txt," in r.prompt, lambda _: refusal(500, "oom")),
    ),
}


@pytest.mark.parametrize("fault", FAULTS)
async def test_a_wire_fault_is_reported_once(fault):
    check, spoil = FAULTS[fault]
    report = await run(front(spoil))
    assert report.failed == {check}
    (finding,) = findings(report)
    assert finding.fix
    assert not report.ids("error")
    assert len(msgspec.json.encode(report)) < 100_000


def test_every_wire_check_and_misbehaviour_is_covered():
    wire = {id for id, check in suite().checks.items() if check.kind == "wire"}
    assert {check for check, _ in (*WIRE_MISBEHAVIOURS.values(), *FAULTS.values())} == wire
    misbehaviours = {name for name, override in all_overrides().items() if override.kind == "misbehaviour"}
    assert misbehaviours == {*WIRE_MISBEHAVIOURS, *MODEL_MISBEHAVIOURS}


def one_index(reply):
    for piece in reply.pieces:
        piece["index"] = 0


def repeats_names(reply):
    for piece in reply.pieces:
        piece["function"]["name"] = reply.calls[piece["index"]]["function"]["name"]


def thinks(reply):
    thought = '<think>Maybe <tool_call>{"name": "terminal", "arguments": {}}</tool_call>?</think>'
    reply.message["content"] = thought + (reply.message["content"] or "")


def nulls_and_blanks(reply):
    for call in reply.calls:
        given = json.loads(call["function"]["arguments"])
        call["function"]["arguments"] = json.dumps({"timeout": None} | given) if given else ""


def raw_history(reply):
    return any(
        call["function"]["arguments"][-2:] in ("AN", "or", ",}") for c in earlier_calls(reply) for call in c
    )


HARMLESS = {
    "as it is": lambda _: None,
    "one index, distinct ids": one_index,
    "name in every chunk": repeats_names,
    "no [DONE]": when(streams, lambda reply: events(*reply.chunks, end="")),
    "reasoning in tags": thinks,
    "nulls and blanks": nulls_and_blanks,
    "no usage": lambda reply: reply.whole["usage"].clear(),
    "constant usage": lambda reply: reply.whole["usage"].update(prompt_tokens=10),
    "stop after calls": lambda reply: reply.whole["choices"][0].update(finish_reason="stop"),
    "no temperature": when(lambda r: "temperature" in r.request, lambda _: refusal(400, "bad temperature")),
    "400 on invalid history": when(raw_history, lambda _: refusal(400, "invalid arguments")),
}


@pytest.mark.parametrize("habit", HARMLESS)
async def test_what_hermes_copes_with_is_no_fault(habit):
    report = await run(front(HARMLESS[habit]))
    assert (report.verdict, report.failed) == ("conformant", set())
    assert len(report.ids("passed")) >= 68


async def test_constant_token_counts_do_not_prove_dropped_tools():
    report = await run(front(HARMLESS["constant usage"], scripts=[]), "routing.git")
    assert (report.statuses["wire.tools"], report.failed) == ("unsupported", {"routing.git"})


@pytest.mark.parametrize(
    ("pages", "status"),
    [
        ({}, "unsupported"),
        ({"/v1/models": {"data": [{"id": "m:latest", "context_length": 63_999}]}}, "failed"),
        ({"/v1/models": {"data": [{"id": "m", "meta": {"n_ctx": 4096, "n_ctx_train": 131_072}}]}}, "failed"),
        (
            {
                "/v1/models": {
                    "data": [{"id": "m", "owned_by": "llamacpp", "meta": {"n_ctx_train": 131_072}}]
                },
                "/props": {"model_alias": "m", "default_generation_settings": {"n_ctx": 4096}},
            },
            "failed",
        ),
    ],
)
async def test_where_servers_declare_their_context(pages, status):
    report = await run(front(pages=pages), "wire.context", "wire.alias")
    assert report.statuses["wire.context"] == status
    assert "wire.alias" not in report.failed


async def test_a_server_that_hangs_ends_the_run():
    asked = []

    async def handler(request):
        asked.append(request.path)
        await hang(request)

    report = await run(handler, timeout=0.2)
    report.accept_partial = True
    assert (exit_code(report), report.failed) == (2, set())
    assert "within 0.2 s" in report.stopped
    assert len(asked) <= 2  # streamed, then whole


async def test_a_busy_server_is_asked_again_and_then_given_up():
    def busy(_):
        return web.json_response({"error": "slow down"}, status=429, headers={"Retry-After": "0"})

    turns = iter(range(1000))
    assert (await run(front(when(lambda _: next(turns) % 2, busy)), "wire")).ids("blocked") == set()
    report = await run(front(when(lambda reply: "/srv/app" in reply.prompt and not has_results(reply), busy)))
    assert (report.failed, exit_code(report)) == (set(), 2)
    assert "stays busy (429 slow down)" in report.stopped


async def test_the_key_follows_no_redirect():
    reached = []

    async def other(request):
        reached.append(request.path)
        return web.Response()

    async with serving(other) as elsewhere:
        report = await run(
            front(lambda _: web.Response(status=307, headers={"Location": elsewhere})), key="k-123456"
        )
    assert (report.failed, reached) == ({"wire.base-url"}, [])


@pytest.mark.parametrize("padding", [0, 150, 1990])
async def test_an_echoed_key_is_masked_whole_cut_or_streamed(padding):
    key = "sk-Zq7vXw91LmNo4455PpQr"
    echo = [{"steps": ["." * padding + key], "repeat": True}]
    report = await run(front(scripts=echo), "streaming", "routing.git", key=key)
    assert {"streaming.call", "routing.git"} <= report.failed
    assert b"sk-Zq" not in msgspec.json.encode(report)


async def test_a_cancelled_run_still_reports():
    reached = asyncio.Event()

    def stall(reply):
        if "uname" in reply.prompt:
            reached.set()
            return hang

    async with serving(front(stall)) as url:
        interrupt = asyncio.Event()
        running = asyncio.create_task(ModelRunner(ModelOptions(f"{url}/v1", "m"), suite()).run(interrupt))
        await reached.wait()
        interrupt.set()
        report = await running
    assert report.stopped == "the run was interrupted"
    assert (report.statuses["wire.tools"], report.statuses["routing.git"]) == ("passed", "blocked")
