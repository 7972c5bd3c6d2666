"""How local models and their servers go wrong. Each can be switched on by name."""

from collections.abc import Callable
from typing import Any

import orjson

from ..core.environment import Environment
from ..core.messages import Request
from ..core.registry import misbehaviour
from ..model import routes
from ..model.answer import ModelAnswer, ModelError, ModelToolCall
from ..model.core import ScriptedModel
from ..model.formats import prompt_tokens
from ..script import Step

Inner = Callable[..., Any]
Json = dict[str, Any]
CHAT = ScriptedModel.answer_chat
FILE_NAME = "model.gguf"
SMALL_CONTEXT = 4096


@misbehaviour("call-as-text", of=CHAT)
async def call_as_text(inner: Inner, model: ScriptedModel, request: Json) -> ModelAnswer:
    """Tool calls are printed in the text, in `<tool_call>` tags."""
    answer: ModelAnswer = await inner(model, request)
    printed = [
        f'<tool_call>{{"name": "{call.name}", "arguments": {call.arguments}}}</tool_call>'
        for call in answer.calls
    ]
    return ModelAnswer(answer.model, [*answer.stream, Step("text", printed, {})])


@misbehaviour("broken-arguments", of=CHAT)
async def broken_arguments(inner: Inner, model: ScriptedModel, request: Json) -> ModelAnswer:
    """Arguments are not JSON: they have single quotes and a trailing comma."""
    answer: ModelAnswer = await inner(model, request)
    for call in answer.calls:
        call.arguments = call.arguments.replace('"', "'").removesuffix("}") + ",}"
    return answer


@misbehaviour("truncated-arguments", of=CHAT)
async def truncated_arguments(inner: Inner, model: ScriptedModel, request: Json) -> ModelAnswer:
    """Arguments stop half-way, with the finish reason `length`."""
    answer: ModelAnswer = await inner(model, request)
    for call in answer.calls:
        call.arguments, answer.finish_reason = call.arguments[: len(call.arguments) // 2], "length"
    return answer


@misbehaviour("invented-tool", of=CHAT)
async def invented_tool(inner: Inner, model: ScriptedModel, request: Json) -> ModelAnswer:
    """Calls name a tool that was not offered."""
    answer: ModelAnswer = await inner(model, request)
    for call in answer.calls:
        call.name = "imaginary_helper"
    return answer


@misbehaviour("merged-parallel-calls", of=CHAT)
async def merged_parallel_calls(inner: Inner, model: ScriptedModel, request: Json) -> ModelAnswer:
    """Parallel calls come as one, with their arguments run together."""
    answer: ModelAnswer = await inner(model, request)
    if calls := answer.calls:
        answer.calls = [ModelToolCall(calls[0].id, calls[0].name, "".join(call.arguments for call in calls))]
    return answer


@misbehaviour("empty-reply", of=CHAT)
async def empty_reply(inner: Inner, model: ScriptedModel, request: Json) -> ModelAnswer:
    """The reply has no text and no calls."""
    return ModelAnswer((await inner(model, request)).model)


@misbehaviour("500-on-invalid-history", of=CHAT)
async def fails_on_invalid_history(inner: Inner, model: ScriptedModel, request: Json) -> ModelAnswer:
    """An earlier tool call whose arguments are not JSON makes every later request fail with 500."""
    try:
        for message in request["messages"]:
            for call in message.get("tool_calls") or ():
                orjson.loads(call["function"]["arguments"])
    except orjson.JSONDecodeError:
        raise ModelError(500, "failed to parse tool call arguments as JSON") from None
    except (LookupError, TypeError, AttributeError):
        pass  # not a history at all, which the model itself deals with
    return await inner(model, request)


@misbehaviour("404-without-v1", of=routes.refusal)
def needs_v1(inner: Inner, env: Environment, request: Request) -> ModelError | None:
    """Only paths under `/v1` exist."""
    return inner(env, request) if request.path.startswith("/v1/") else ModelError(404, "not found")


@misbehaviour("wrong-model-alias", of=routes.listed_models)
def lists_its_file(_inner: Inner, _model: ScriptedModel) -> list[str]:
    """The server lists its model, and signs its replies, under a file name instead of the name asked for."""
    return [FILE_NAME]


@misbehaviour("wrong-model-alias", of=CHAT, also=True)
async def signs_with_its_file(inner: Inner, model: ScriptedModel, request: Json) -> ModelAnswer:
    answer: ModelAnswer = await inner(model, request)
    answer.model = FILE_NAME
    return answer


@misbehaviour("unknown-model", of=CHAT)
async def refuses_other_names(inner: Inner, model: ScriptedModel, request: Json) -> ModelAnswer:
    """A name that the server does not list gets 404."""
    if request.get("model") not in routes.listed_models(model):
        raise ModelError(404, f"the model {request.get('model')} does not exist", "model_not_found")
    return await inner(model, request)


@misbehaviour("template-drops-tools", of=CHAT)
async def drops_tools(inner: Inner, model: ScriptedModel, request: Json) -> ModelAnswer:
    """The chat template leaves out the tools, so the model answers in prose."""
    answer: ModelAnswer = await inner(model, request)
    stream = [Step("text", "I cannot do that from here.", {})] if answer.calls else answer.stream
    return ModelAnswer(answer.model, stream, prompt_tokens=prompt_tokens(request | {"tools": None}))


@misbehaviour("small-context", of=routes.context_length)
def declares_small_context(_inner: Inner, _env: Environment) -> int:
    """The context is 4,096 tokens, and a longer prompt gets 400."""
    return SMALL_CONTEXT


@misbehaviour("small-context", of=CHAT, also=True)
async def refuses_long_prompts(inner: Inner, model: ScriptedModel, request: Json) -> ModelAnswer:
    if prompt_tokens(request) > SMALL_CONTEXT:
        raise ModelError(400, f"the context length is {SMALL_CONTEXT} tokens", "context_length_exceeded")
    return await inner(model, request)


@misbehaviour("silent-truncation", of=CHAT)
async def cuts_long_prompts(inner: Inner, model: ScriptedModel, request: Json) -> ModelAnswer:
    """Only 4,096 tokens of a prompt are read, whatever the server declares."""
    answer: ModelAnswer = await inner(model, request)
    answer.prompt_tokens = min(prompt_tokens(request), SMALL_CONTEXT)
    return answer
