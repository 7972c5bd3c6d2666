"""The scripted model: which reply a request gets."""

import re
from collections import deque
from collections.abc import Callable
from typing import Any

import orjson

from ..core.environment import Environment
from ..core.messages import Response
from ..core.registry import resolved, rule
from ..script import ScriptedReply, Scripts, Step, full_tool_name, parse_script, saying, text_of, title_for
from . import formats
from .answer import ModelAnswer, ModelError, ModelToolCall

Json = dict[str, Any]
KEPT_REQUESTS = 100
UNFINISHED_SCRIPTS = 1000

# Hermes's requests beside a turn, known by a phrase of their instructions. They take no script.
SIDE_REPLIES = {"APPROVE, DENY, or ESCALATE": "ESCALATE", "context checkpoint": "Summary: the work so far."}
REVIEW = "Review the conversation above"


class ScriptedModel:
    """A model that answers from its scripts, or from `responder` if that is set and no script matches."""

    def __init__(self, env: Environment) -> None:
        self.env: Environment = env
        self.names: list[str] = ["mock-model", "scripted"]  # what it lists; it answers to any name
        self.scripts: Scripts = Scripts(env.contracts)
        self.requests: deque[Json] = deque(maxlen=KEPT_REQUESTS)  # the latest bodies
        self.responder: Callable[[Json], Any] | None = None
        # The rest of each script, by the id of a tool call or by the request that got an error.
        self._unfinished: dict[object, deque[ScriptedReply]] = {}

    async def chat(self, request: Any) -> Response:
        """Answer the body of a chat completion request."""
        return await self._respond(request, chat=True)

    async def complete(self, request: Any) -> Response:
        """Answer the body of a text completion request."""
        return await self._respond(request, chat=False)

    async def _respond(self, request: Any, chat: bool) -> Response:
        try:
            if not isinstance(request, dict):
                raise ModelError(400, "the body must be a JSON object")
            self.requests.append(request)
            answer = await (self.answer_chat(request) if chat else self._answer_text(request))
        except ModelError as error:
            return Response(error.status, error.body)
        return await formats.respond(self.env, self.scripts, request, answer, chat=chat)

    @rule
    async def answer_chat(self, request: Json) -> ModelAnswer:
        messages = request.get("messages")
        if not (isinstance(messages, list) and all(isinstance(message, dict) for message in messages)):
            raise ModelError(400, "messages must be an array of objects")
        prompt = text_of(_last(messages, "user").get("content"))
        if (side := _side_reply(request, prompt)) is not None:
            return self._answer(request, saying(side), None)
        retry = (hash(prompt), len(messages))
        replies = (
            self._unfinished.pop(retry, None)
            or self._unfinished.pop(_answered_call(messages), None)
            or await self._begin(request, prompt)
        )
        return self._answer(request, replies, retry)

    async def _answer_text(self, request: Json) -> ModelAnswer:
        if "prompt" not in request:
            raise ModelError(400, "prompt is required")
        prompt = text_of(request["prompt"])
        replies = self._unfinished.pop(hash(prompt), None) or await self._begin(request, prompt)
        while replies[0].calls:
            replies.popleft()
        return self._answer(request, replies, hash(prompt))

    async def _begin(self, request: Json, prompt: str) -> deque[ScriptedReply]:
        if replies := self.scripts.take(prompt):
            return replies
        if self.responder and (script := await resolved(self.responder(request))) is not None:
            # It is asked again after each tool result, so only its first reply counts.
            return deque(parse_script(script, self.env.contracts).replies[:1])
        return self.scripts.replies_to(prompt)

    def _answer(self, request: Json, replies: deque[ScriptedReply], retry: object) -> ModelAnswer:
        reply = replies.popleft()
        calls = [self._call(request, step) for step in reply.calls]
        if replies:
            self._unfinished[calls[0].id if calls else retry] = replies
            if len(self._unfinished) > UNFINISHED_SCRIPTS:
                del self._unfinished[next(iter(self._unfinished))]
        if reply.error:
            raise ModelError(reply.error.value, reply.failure)
        model = str(request.get("model") or self.names[0])
        return ModelAnswer(model, list(reply.stream), calls, "tool_calls" if calls else "stop")

    def _call(self, request: Json, step: Step) -> ModelToolCall:
        name, arguments = step.tool_call
        offered = _offered_tools(request)
        # Behind Hermes's tool search, MCP tools are only listed in a description.
        listed = re.findall(r"mcp__\w+", orjson.dumps(request.get("tools")).decode())
        name = full_tool_name(name, [*map(str, offered), *listed])
        is_deferred = name.startswith("mcp__") or name in _searchable_tools(request)
        if name not in offered and is_deferred and "tool_call" in offered:
            name, arguments = "tool_call", {"name": name, "arguments": arguments}  # Hermes's tool search
        return ModelToolCall(f"call_{self.env.ids.hex(24)}", name, orjson.dumps(arguments).decode())


def _offered_tools(request: Json) -> list[Any]:
    tools = request.get("tools")
    return [_field(tool, "function", "name") for tool in tools] if isinstance(tools, list) else []


def _searchable_tools(request: Json) -> list[str]:
    """The names with an underscore in the description of `tool_search`, which lists the tools behind it."""
    offered = _offered_tools(request)
    search = request["tools"][offered.index("tool_search")] if "tool_search" in offered else None
    return re.findall(r"\w+_\w+", str(_field(search, "function", "description")))


def _field(value: Any, *path: str) -> Any:
    for key in path:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def _last(messages: list[Json], role: str) -> Json:
    return next((message for message in reversed(messages) if message.get("role") == role), {})


def _answered_call(messages: list[Json]) -> str | None:
    """The id of the first tool call, if the model's last message made any."""
    calls = _last(messages, "assistant").get("tool_calls")
    return str(_field(calls[0], "id")) if calls and isinstance(calls, list) else None


def _side_reply(request: Json, prompt: str) -> str | None:
    if _field(request, "response_format", "json_schema", "name") == "session_title":
        return orjson.dumps({"title": title_for(prompt)}).decode()
    if request.get("tools"):
        return "Nothing to save." if prompt.startswith(REVIEW) else None
    instructions = text_of([message.get("content") for message in request["messages"][:2]])
    return next((reply for phrase, reply in SIDE_REPLIES.items() if phrase in instructions), None)
