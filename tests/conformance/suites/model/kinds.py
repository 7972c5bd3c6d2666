"""Kinds of model server, each with whether Hermes 0.21.4 completes a tool turn on it.

`tests/real/test_model_differential.py` holds every entry against real Hermes.
"""

import json
import math
import re
from dataclasses import dataclass, field
from itertools import count, pairwise

from aiohttp import web

from tests.conformance.suites.model.servers import Reply, events, refusal

ANSWER = "The first word is maple."
LISTED = {"/v1/models": {"data": [{"id": "m", "max_model_len": 131_072}]}}
SILENT = {"/v1/models": {"data": [{"id": "m"}]}}


@dataclass
class Kind:
    """A server whose model reads the files that a prompt names. `fails` is the wire check to blame."""

    spoil: object = lambda reply: None
    fails: str = ""
    model: str = "m"
    pages: dict = field(default_factory=lambda: LISTED)

    def handler(self):
        ids, memory = count(), {}

        async def handle(request):
            if not request.path.rstrip("/").endswith("/chat/completions"):
                page = self.pages.get(request.path)
                return refusal(404, "no") if page is None else web.json_response(page)
            body = await request.json()
            reply = Reply(body, _completion(body, ids))
            reply.memory, reply.path = memory, request.path
            instead = self.spoil(reply)
            return reply.response() if instead is None else instead

        return handle


def _completion(request, ids):
    messages = request["messages"]
    is_due = "tools" in request and not any(message["role"] == "tool" for message in messages)
    paths = re.findall(r"/etc/\w+", messages[1]["content"]) if is_due else []
    functions = [{"name": "read_file", "arguments": json.dumps({"path": path})} for path in paths]
    calls = [{"id": f"own{next(ids):06}", "type": "function", "function": one} for one in functions]
    message = {"content": None, "tool_calls": calls} if calls else {"content": ANSWER}
    choice = {"message": {"role": "assistant"} | message, "finish_reason": "tool_calls" if calls else "stop"}
    read = len(json.dumps([messages, request.get("tools")])) // 4
    usage = {"prompt_tokens": read, "completion_tokens": 9, "total_tokens": read + 9}
    return {"choices": [choice], "usage": usage}


def earlier(reply):
    return [message for message in reply.request["messages"] if "tool_calls" in message]


def refuses(parameter, status, words):
    return lambda reply: refusal(status, words) if parameter in reply.request else None


def wants_reasoning(field_name):
    def spoil(reply):
        for message in earlier(reply):
            if message.get("reasoning_content") != f"About {message['tool_calls'][0]['id']}.":
                return refusal(400, "reasoning_content must be passed back")
        if reply.calls:
            reply.message[field_name] = f"About {reply.calls[0]['id']}."

    return spoil


def wants_padding(reply):
    if not all(message.get("reasoning_content") for message in earlier(reply)):
        return refusal(400, "reasoning_content is missing")


def refuses_reasoning(reply):
    if any(message.keys() - {"role", "content", "tool_calls"} for message in earlier(reply)):
        return refusal(422, "extra fields in a message")
    reply.message.update(
        reasoning_content="Hm.", reasoning_details=[{"type": "reasoning.text", "text": "Hm."}]
    )


def wants_signature(reply):
    signed = {"google": {"thought_signature": "c2ln"}}
    if any(message["tool_calls"][0].get("extra_content") != signed for message in earlier(reply)):
        return refusal(400, "a function call lacks its thought_signature")
    for call in reply.calls:
        call["extra_content"] = signed


def wants_own_ids(reply):
    if any(call["id"][:3] != "own" for message in earlier(reply) for call in message["tool_calls"]):
        return refusal(400, "unknown tool call id")


def prints(template, field_name="content"):
    def spoil(reply):
        if reply.calls:
            function = reply.message.pop("tool_calls")[0]["function"]
            text = template.replace("NAME", function["name"]).replace("ARGUMENTS", function["arguments"])
            reply.message[field_name] = text
            reply.choice["finish_reason"] = "stop"

    return spoil


def each_call(change):
    def spoil(reply):
        for call in reply.calls:
            change(call)

    return spoil


def arguments(change):
    return each_call(lambda call: call["function"].update(arguments=change(call["function"]["arguments"])))


def answers_in_reasoning(reply):
    reply.message.update(reasoning=reply.message["content"], content=None)


def fails_once(reply):
    if not reply.memory.get("failed"):
        reply.memory["failed"] = True
        return refusal(500, "the worker restarted")


def low_default_limit(reply):
    if reply.calls and "max_tokens" not in reply.request:
        arguments(lambda text: text[:12])(reply)
        reply.choice["finish_reason"] = "length"


def mislabels_streams(reply):
    response = reply.response()
    response.content_type = "text/plain"
    return response


def never_finishes(reply):
    return events(*reply.chunks[:-1]) if reply.chunks else None


def adds_slash(reply):
    if not reply.path.endswith("/"):
        return web.Response(status=307, headers={"Location": f"{reply.path}/"})


def keeps_alive(reply):
    response = reply.response()
    response.text = "data:\n\n" * bool(reply.chunks) + response.text
    return response


def content_in_parts(reply):
    for delta in (chunk["choices"][0]["delta"] for chunk in reply.chunks):
        if "content" in delta:
            thought = {"type": "thinking", "thinking": [{"type": "text", "text": "Hm."}]}
            delta["content"] = [thought, {"type": "text", "text": delta["content"]}]


def call_in_streams_only(reply):
    return prints(TAGGED)(reply) if reply.request.get("stream") else None


def refuses_role(role):
    def spoil(reply):
        if any(message["role"] == role for message in reply.request["messages"]):
            return refusal(400, f"no role {role}")

    return spoil


def empty_after_results(reply):
    if earlier(reply):
        reply.message["content"] = ""


def each_piece(change):
    def spoil(reply):
        for piece in reply.pieces:
            change(piece)

    return spoil


def splits_names(reply):
    for head, following in pairwise(reply.pieces):
        if "id" in head:
            head["function"]["name"], following["function"]["name"] = "read_", "file"


def adds_delta(calls):
    def spoil(reply):
        if reply.pieces:
            reply.chunks.insert(-1, {"choices": [{"delta": {"tool_calls": calls}}]})

    return spoil


def no_empty_lines(content_type):
    def spoil(reply):
        if reply.chunks:
            return web.Response(text=reply.response().text.replace("\n\n", "\n"), content_type=content_type)

    return spoil


def starts_with_bom(content_type, *first):
    def spoil(reply):
        if reply.chunks:
            return web.Response(text="\ufeff" + events(*first, *reply.chunks).text, content_type=content_type)

    return spoil


def ends_in_error_event(content_type, times=math.inf):
    def spoil(reply):
        if reply.chunks and (failed := reply.memory.get("failed", 0)) < times:
            reply.memory["failed"] = failed + 1
            stream = events(*reply.chunks, {"error": {"message": "the worker died"}})
            return web.Response(text=stream.text, content_type=content_type)

    return spoil


def wraps_arguments(before, after=""):
    return Kind(arguments(lambda text: before + text + after), "wire.tool-calls")


def prefixes_name(prefix):
    return Kind(each_call(lambda call: call["function"].update(name=f"{prefix}read_file")), "wire.tool-calls")


def ollama(trained, parameters=""):
    show = {"parameters": parameters, "model_info": {"qwen3.context_length": trained}}
    return SILENT | {"/api/tags": {"models": [{"name": "m"}]}, "/api/show": show}


def lm_studio(*loaded):
    instances = [{"config": {"context_length": size}} for size in loaded]
    model = {"key": "maker/m", "max_context_length": 131_072, "loaded_instances": instances}
    return SILENT | {"/api/v1/models": {"models": [model, {"key": "other"}]}}


def llama_cpp(allocated, trained):
    return {
        "/v1/models": {"data": [{"id": "m", "owned_by": "llamacpp", "meta": {"n_ctx_train": trained}}]},
        "/props": {"model_alias": "m", "default_generation_settings": {"n_ctx": allocated}},
    }


def small(pages, model="m"):
    return Kind(fails="wire.context", pages=pages, model=model)


TAGGED = '<tool_call>{"name": "NAME", "arguments": ARGUMENTS}</tool_call>'
KINDS = {
    "plain": Kind(),
    "wants reasoning, as deepseek": Kind(wants_reasoning("reasoning_content"), model="DeepSeek-V4"),
    "wants its `reasoning` field, as mimo": Kind(wants_reasoning("reasoning"), model="mimo-v2"),
    "wants reasoning that it never gave": Kind(wants_padding, model="deepseek-chat"),
    "wants reasoning, under another name": Kind(wants_reasoning("reasoning_content"), "wire.tool-results"),
    "refuses reasoning in a history": Kind(refuses_reasoning),
    "wants signatures, as gemini": Kind(wants_signature, model="gemini-3"),
    "wants signatures, under another name": Kind(wants_signature, "wire.tool-results"),
    "wants its own ids": Kind(wants_own_ids),
    "stream_options is unknown": Kind(refuses("stream_options", 422, "Unknown field: stream_options")),
    "stream_options is bad": Kind(refuses("stream_options", 400, "bad stream_options"), "wire.stream"),
    "cannot think": Kind(refuses("reasoning_effort", 400, '"m" does not support thinking')),
    "reasoning_effort is bad": Kind(refuses("reasoning_effort", 400, "bad reasoning_effort"), "wire.chat"),
    "reasoning_effort gets 422": Kind(
        refuses("reasoning_effort", 422, "reasoning_effort: not supported"), "wire.chat"
    ),
    "refuses sampling": Kind(refuses("temperature", 400, "sampling is fixed")),
    "only streams": Kind(lambda reply: None if reply.chunks else refusal(400, "stream must be true")),
    "no streams, with 400": Kind(refuses("stream", 400, "streaming is not supported"), "wire.stream"),
    "no streams, with 501": Kind(refuses("stream", 501, "streaming is not supported")),
    "ignores stream": Kind(lambda reply: web.json_response(reply.whole), "wire.stream"),
    "mislabels streams": Kind(mislabels_streams),
    "never finishes": Kind(never_finishes, "wire.stream"),
    "redirects to a slash": Kind(adds_slash, "wire.base-url"),
    "empty keep-alive events": Kind(keeps_alive),
    "content in parts": Kind(content_in_parts),
    "always announces calls": Kind(lambda reply: reply.choice.update(finish_reason="tool_calls")),
    "always says stop": Kind(lambda reply: reply.choice.update(finish_reason="STOP")),
    "always says length": Kind(
        lambda reply: reply.choice.update(finish_reason="length"), "wire.output-limit"
    ),
    "always filters": Kind(lambda reply: reply.choice.update(finish_reason="content_filter"), "wire.chat"),
    "no parser for streams": Kind(call_in_streams_only, "wire.streamed-calls"),
    "no developer role": Kind(refuses_role("developer"), "wire.chat", "my-codex"),
    "no tool role": Kind(refuses_role("tool"), "wire.tool-results"),
    "empty after results": Kind(empty_after_results, "wire.tool-results"),
    "fails once": Kind(fails_once),
    "low default limit": Kind(low_default_limit),
    "answers in the reasoning": Kind(answers_in_reasoning),
    "call in reasoning_content": Kind(prints(TAGGED, "reasoning_content"), "wire.tool-calls"),
    "call in reasoning": Kind(prints(TAGGED, "reasoning"), "wire.tool-calls"),
    "call in thought tags": Kind(prints(f"<thought>{TAGGED}</thought>"), "wire.tool-calls"),
    "call in Gemma's markup": Kind(prints("<|tool_call>call:NAMEARGUMENTS<tool_call|>"), "wire.tool-calls"),
    "call announced and lost": Kind(lambda reply: reply.message.update(tool_calls=[]), "wire.tool-calls"),
    "no ids": Kind(each_call(lambda call: call.pop("id")), "wire.call-format"),
    "one id": Kind(each_call(lambda call: call.update(id="call_0"))),
    "markup in the name": Kind(each_call(lambda call: call["function"].update(name="read_file<|channel|>"))),
    "last brace lost": Kind(arguments(lambda text: text[:-1])),
    "object arguments": Kind(arguments(json.loads), "wire.streamed-calls"),
    "arguments encoded twice": Kind(arguments(json.dumps), "wire.tool-calls"),
    "a tag after the arguments": wraps_arguments("", "\n</tool_call>"),
    "a token before the arguments": wraps_arguments("[ARGS]"),
    "a token after the arguments": wraps_arguments("", "[TOOL_CALLS]"),
    "fenced arguments": wraps_arguments("```json\n", "\n```"),
    "arguments in single quotes": wraps_arguments("'", "'"),
    "arguments in double quotes": wraps_arguments('"', '"'),
    "arguments in a list": wraps_arguments("[", "]"),
    "escaped arguments": Kind(arguments(lambda text: json.dumps(text)[1:-1]), "wire.tool-calls"),
    "Gemma's quotes in the arguments": Kind(
        arguments(lambda text: text.replace('"', '<|"|>')), "wire.tool-calls"
    ),
    "a brace too many": Kind(arguments(lambda text: text + "}")),
    "a namespace in the name": prefixes_name("functions."),
    "another namespace in the name": prefixes_name("default_api:"),
    "a tag before the name": prefixes_name("<|tool_call|>"),
    "a token before the name": prefixes_name("[TOOL_CALLS]"),
    "a BOM": Kind(starts_with_bom("text/event-stream"), "wire.streamed-calls"),
    "a BOM, mislabelled": Kind(starts_with_bom("text/plain"), "wire.streamed-calls"),
    "a BOM before the role": Kind(
        starts_with_bom("text/event-stream", {"choices": [{"delta": {"role": "assistant"}}]})
    ),
    "names in pieces": Kind(splits_names, "wire.streamed-calls"),
    "indexes as text": Kind(each_piece(lambda piece: piece.update(index=str(piece["index"])))),
    "an empty entry after the calls": Kind(adds_delta([{"index": 5, "function": {"arguments": ""}}])),
    "an object for no calls": Kind(adds_delta({})),
    "a number for the model": Kind(lambda reply: reply.chunks[0].update(model=5) if reply.chunks else None),
    "ends in error": Kind(lambda reply: reply.choice.update(finish_reason="error"), "wire.stream"),
    "no empty lines": Kind(no_empty_lines("text/event-stream"), "wire.stream"),
    "an error event": Kind(ends_in_error_event("text/event-stream"), "wire.stream"),
    "an error event, mislabelled": Kind(ends_in_error_event("text/plain"), "wire.stream"),
    "one error event": Kind(ends_in_error_event("text/event-stream", 1)),
    "one error event, mislabelled": Kind(ends_in_error_event("text/plain", 1)),
    "no empty lines, mislabelled": Kind(no_empty_lines("text/plain"), "wire.stream"),
    "Ollama, trained for 32K": small(ollama(32_768)),
    "Ollama, set to 32K": small(ollama(131_072, "stop <end>\nnum_ctx    32768")),
    "Ollama, set to 64K": Kind(pages=ollama(32_768, "num_ctx 65536")),
    "LM Studio, loaded with 32K": small(lm_studio(32_768)),
    "LM Studio, loaded with 64K": Kind(pages=lm_studio(65_536)),
    "LM Studio, not loaded": Kind(pages=lm_studio()),
    "llama.cpp with 32K": small(llama_cpp(32_768, 131_072)),
    "llama.cpp, stretched": Kind(pages=llama_cpp(65_536, 32_768)),
    "nested context": small(
        {"/v1/models": {"data": [{"id": "m", "limits": {"max_input_tokens": "32,768"}}]}}
    ),
    "context on the model's page": small(SILENT | {"/v1/models/m": {"max_model_len": 32_768}}),
    "no context": Kind(pages=SILENT),
    "no context, as gemma": small(SILENT, "gemma3:27b"),
}
