"""An answer in OpenAI's formats: a chat completion or a text completion, whole or in chunks."""

from collections.abc import AsyncGenerator
from typing import Any

import orjson

from ..core.environment import Environment
from ..core.messages import Response, event_stream, server_sent_event
from ..script import Scripts, tokens
from .answer import ModelAnswer, ModelToolCall

Json = dict[str, Any]
FIELDS = {"text": "content", "reasoning": "reasoning_content"}


async def respond(
    env: Environment, scripts: Scripts, request: Json, answer: ModelAnswer, *, chat: bool
) -> Response:
    """Return the answer as the request wants it: streamed, or whole once its pauses have passed."""
    head = {
        "id": f"{'chatcmpl' if chat else 'cmpl'}-{env.ids.hex(24)}",
        "object": "chat.completion" if chat else "text_completion",
        "created": int(env.clock.now()),
        "model": answer.model,
    }
    if request.get("stream"):
        chunk = {"object": "chat.completion.chunk"} if chat else {}
        return event_stream(_chunks(env, scripts, request, answer, head | chunk, chat))
    said: dict[str, list[str]] = {"content": []}
    async for field, delta in _deltas(env, scripts, answer):
        said.setdefault(field, []).append(delta)
    message: Json = {"role": "assistant"} | {field: "".join(deltas) for field, deltas in said.items()}
    if answer.calls:
        message["content"] = message["content"] or None
        message["tool_calls"] = [_tool_call(call, call.arguments) for call in answer.calls]
    body = {"message": message} if chat else {"text": message["content"] or ""}
    return Response(200, head | _choice(body, answer.finish_reason) | {"usage": _usage(request, answer)})


async def _deltas(
    env: Environment, scripts: Scripts, answer: ModelAnswer
) -> AsyncGenerator[tuple[str, str], None]:
    for step in answer.stream:
        await env.holds.gate("turns")
        if step.kind in FIELDS:
            for delta in step.deltas:
                yield FIELDS[step.kind], delta
        elif step.kind == "wait":
            await env.clock.sleep(step.value)
        elif step.kind == "hold":
            await scripts.gate(step.value).wait()


async def _chunks(
    env: Environment, scripts: Scripts, request: Json, answer: ModelAnswer, head: Json, chat: bool
) -> AsyncGenerator[bytes, None]:
    def chunk(delta: Json, finish_reason: str | None = None) -> bytes:
        body = {"delta": delta} if chat else {"text": delta.get("content", "")}
        return server_sent_event(head | _choice(body, finish_reason))

    if chat:
        yield chunk({"role": "assistant", "content": ""})
    async for field, delta in _deltas(env, scripts, answer):
        yield chunk({field: delta})
    for index, call in enumerate(answer.calls):
        yield chunk({"tool_calls": [{"index": index, **_tool_call(call, "")}]})
        middle = len(call.arguments) // 2  # real servers split the arguments, so clients must join them
        for piece in (call.arguments[:middle], call.arguments[middle:]):
            yield chunk({"tool_calls": [{"index": index, "function": {"arguments": piece}}]})
    yield chunk({}, answer.finish_reason)
    if isinstance(options := request.get("stream_options"), dict) and options.get("include_usage"):
        yield server_sent_event(head | {"choices": [], "usage": _usage(request, answer)})
    yield b"data: [DONE]\n\n"


def _choice(body: Json, finish_reason: str | None) -> Json:
    return {"choices": [{"index": 0, **body, "finish_reason": finish_reason}]}


def _tool_call(call: ModelToolCall, arguments: str) -> Json:
    return {"id": call.id, "type": "function", "function": {"name": call.name, "arguments": arguments}}


def prompt_tokens(request: Json) -> int:
    """Count the tokens of a request's messages and tools."""
    parts = (request.get("messages") or request.get("prompt"), request.get("tools"))
    return sum(tokens(orjson.dumps(part).decode()) for part in parts if part)


def _usage(request: Json, answer: ModelAnswer) -> Json:
    read = answer.prompt_tokens or prompt_tokens(request)
    said = (delta for step in answer.stream if step.kind in FIELDS for delta in step.deltas)
    written = tokens("".join([*said, *(call.name + call.arguments for call in answer.calls)]))
    return {"prompt_tokens": read, "completion_tokens": written, "total_tokens": read + written}
