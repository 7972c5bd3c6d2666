"""Endpoints for the tests of `model`: the scripted model, behind a front that can spoil its replies."""

import json
from contextlib import asynccontextmanager
from functools import cache, cached_property

from aiohttp import web

from hermes_testkit.conformance.suites.model.run import ModelOptions, ModelRunner
from hermes_testkit.conformance.suites.model.suite import model_suite
from hermes_testkit.contracts import read_document
from hermes_testkit.mocks import Mock
from hermes_testkit.mocks import Settings as MockSettings
from lab import ROOT

GOOD = ROOT / "examples" / "good-model.yaml"
MINE = ROOT / "examples" / "model-cases.yaml"


@cache
def good_scripts():
    scripts = [step["script"] for step in read_document(GOOD)["steps"]]
    return [item | {"steps": [item["steps"]]} if isinstance(item["steps"], str) else item for item in scripts]


@cache
def suite():
    return model_suite()


class Reply:
    """What the front is about to send: the `whole` completion, or its `chunks` if a stream was asked for."""

    def __init__(self, request, whole):
        self.request, self.whole, self.choice = request, whole, whole["choices"][0]
        self.message = self.choice["message"]
        self.calls = self.message.get("tool_calls", [])
        self.prompt = next(m["content"] for m in reversed(request["messages"]) if m["role"] == "user")

    @cached_property
    def chunks(self):
        """Made from `whole` as it is when they are first read."""
        return _chunks(self.whole) if self.request.get("stream") else []

    def response(self):
        return events(*self.chunks) if self.chunks else web.json_response(self.whole)

    @property
    def pieces(self):
        choices = [choice for chunk in self.chunks for choice in chunk["choices"]]
        return [piece for choice in choices for piece in choice["delta"].get("tool_calls", ())]


def events(*chunks, end="data: [DONE]\n\n"):
    text = "".join(f"data: {json.dumps(chunk)}\n\n" for chunk in chunks) + end
    return web.Response(text=text, content_type="text/event-stream")


def refusal(status, message):
    return web.json_response({"error": {"message": message}}, status=status)


def _cut(value):
    return [value[at : at + 7] for at in range(0, len(value), 7)] if isinstance(value, str) else [value]


def _chunks(whole):
    choice = whole["choices"][0]
    said = {key: value for key, value in choice["message"].items() if value and key != "tool_calls"}
    deltas = [{key: piece} for key, value in said.items() if key != "role" for piece in _cut(value)]
    for index, call in enumerate(choice["message"].get("tool_calls", ())):
        deltas.append(
            {"tool_calls": [call | {"index": index, "function": call["function"] | {"arguments": ""}}]}
        )
        deltas += [
            {"tool_calls": [{"index": index, "function": {"arguments": piece}}]}
            for piece in _cut(call["function"]["arguments"])
        ]
    last = {"choices": [{"delta": {}, "finish_reason": choice["finish_reason"]}], "usage": whole["usage"]}
    return [*({"choices": [{"delta": delta}]} for delta in deltas), last]


@asynccontextmanager
async def serving(handler):
    runner = web.ServerRunner(web.Server(handler, handler_cancellation=True), shutdown_timeout=0.1)
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0).start()
    try:
        yield f"http://127.0.0.1:{runner.addresses[0][1]}"
    finally:
        await runner.cleanup()


def front(spoil=lambda reply: None, scripts=None, pages=None):
    """`spoil` changes a Reply, or returns a response in its place. `pages` answer the other paths."""
    mock = Mock(MockSettings())
    mock.model.scripts.add(*(good_scripts() if scripts is None else scripts))
    pages = {"/v1/models": {"data": [{"id": "m", "max_model_len": 64_000}]}} if pages is None else pages

    async def handler(request):
        if not request.path.endswith("/chat/completions"):
            return web.json_response(pages[request.path]) if request.path in pages else refusal(404, "no")
        body = await request.json()
        whole = (await mock.model.chat(body | {"stream": False})).data
        reply = Reply(body, whole)
        instead = spoil(reply)
        if instead is not None:
            return await instead(request) if callable(instead) else instead
        return reply.response()

    return handler


async def run(handler, *only, key=None, timeout=60, model="m", **more):
    async with serving(handler) as url:
        return await ModelRunner(
            ModelOptions(f"{url}/v1", model, key, timeout, only=only, **more), suite()
        ).run()


def findings(report):
    return [finding for check in report.checks for finding in check.findings]
