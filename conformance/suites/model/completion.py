"""Reading a chat completion, whole or from chunks. What is not one raises ValueError."""

import re
import zlib
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import msgspec
from msgspec import Struct

from ....contracts import parse_json
from .cases import Json, as_text

_MARKUP = re.compile(
    r"<tool_call>|<function[= ]|<function_calls>|<invoke name=|\[TOOL_CALLS\]|<\|python_tag\|>"
    r"|<[|\uff5c]tool.calls?|to=functions\."
)
_JSON_NAME = re.compile(r'"(?:name|tool|function)"\s{0,9}:\s{0,9}"([\w-]{1,64})"')
_JSON_ARGUMENTS = re.compile(r'"(?:arguments|parameters|args)"\s{0,9}:')
_PYTHONIC = re.compile(r"(?:```\w{0,12}\s{0,9})?\[?([\w-]{1,64})\(")


class _Function(Struct):
    name: str | None = None
    arguments: Any = None


class _Call(Struct):
    function: _Function | None = None
    id: str | int | None = None
    index: int | None = None
    extra_content: Any = None


class _Part(Struct):
    text: str = ""


class _Message(Struct):
    content: str | list[_Part] | None = None
    refusal: str | None = None
    reasoning_content: str | None = None
    tool_calls: list[_Call] | None = None


class _Choice(Struct):
    message: _Message | None = None
    delta: _Message | None = None
    finish_reason: str | None = None


class _Usage(Struct):
    prompt_tokens: int | None = None


class _Body(Struct):
    choices: list[_Choice] | None = None
    model: str | None = None
    usage: _Usage | None = None


@dataclass
class ToolCall:
    """A call that the model made, with its arguments as written."""

    id: str
    name: str
    arguments: str
    kept: Json = field(default_factory=dict)  # what the server wants back, such as a thought signature

    def parsed(self) -> Json | None:
        """Its arguments, if they are a JSON object. Hermes takes a blank for an empty one."""
        try:
            value = parse_json(self.arguments.strip() or "{}")
        except ValueError:
            return None
        return value if isinstance(value, dict) else None

    @property
    def is_merged(self) -> bool:
        """Whether its arguments are several JSON objects, run together."""
        try:
            return len(parse_json("[" + re.sub(r"\}\s{0,9}\{", "},{", self.arguments) + "]")) > 1
        except ValueError:
            return False


@dataclass
class Completion:
    """What the model said in one reply."""

    content: str = ""
    reasoning: str = ""
    calls: list[ToolCall] = field(default_factory=list)
    finish_reason: str = ""
    model: str = ""
    prompt_tokens: int = 0  # 0 if the server does not count
    flaw: str = ""  # how its calls depart from the format, though they could be read

    @property
    def text(self) -> str:
        """The content without reasoning in `<think>` tags, which Hermes removes too."""
        return self.content.rpartition("</think>")[2].partition("<think>")[0].strip()

    @property
    def is_cut_off(self) -> bool:
        """Whether the output limit left nothing to use."""
        usable = all(call.parsed() is not None for call in self.calls) if self.calls else self.text
        return self.finish_reason == "length" and not usable

    @property
    def repeats_itself(self) -> bool:
        written = "".join([self.content, self.reasoning, *(call.arguments for call in self.calls)]).encode()
        return len(written) > 200 and len(zlib.compress(written, 1)) < len(written) / 4

    def prints_call(self, tools: Iterable[str]) -> bool:
        """Whether the text holds what was meant as a call."""
        if self.calls:
            return False
        text = self.text
        named = set(_JSON_NAME.findall(text) if _JSON_ARGUMENTS.search(text) else ())
        named |= {start[1]} if (start := _PYTHONIC.match(text)) else set()
        return bool(_MARKUP.search(text) or named.intersection(tools))


def read_completion(body: Any) -> Completion:
    """Read the body of a reply that was not streamed."""
    whole = _body(body)
    if not whole.choices or not (message := whole.choices[0].message):
        raise ValueError("it has no choices[0].message")
    calls = [[call] for call in message.tool_calls or ()]
    return _assemble([whole], [message], calls)


def read_chunks(chunks: Iterable[Any]) -> Completion:
    """Join deltas as Hermes does: by index, except that a new id at an old index starts another call."""
    bodies = [_body(chunk) for chunk in chunks]
    deltas = [body.choices[0].delta for body in bodies if body.choices and body.choices[0].delta]
    calls: list[list[_Call]] = []
    latest: dict[int, list[_Call]] = {}
    ids: dict[int, str | int] = {}
    for piece in (piece for delta in deltas for piece in delta.tool_calls or ()):
        index = piece.index or 0
        if index not in latest or (piece.id and ids.get(index, piece.id) != piece.id):
            calls.append([])
            latest[index] = calls[-1]
        if piece.id:
            ids[index] = piece.id
        latest[index].append(piece)
    return _assemble(bodies, deltas, calls)


def _body(data: Any) -> _Body:
    try:
        return msgspec.convert(data, _Body)
    except msgspec.ValidationError as error:
        raise ValueError(str(error)) from None


def _last(values: Iterable[Any]) -> Any:
    return next(filter(None, reversed(list(values))), None)


def _assemble(bodies: list[_Body], messages: list[_Message], calls: list[list[_Call]]) -> Completion:
    contents = [message.content or message.refusal or "" for message in messages]
    completion = Completion(
        "".join(item if isinstance(item, str) else "".join(part.text for part in item) for item in contents),
        "".join(message.reasoning_content or "" for message in messages),
        finish_reason=_last(body.choices[0].finish_reason for body in bodies if body.choices) or "",
        model=_last(body.model for body in bodies) or "",
        prompt_tokens=_last(body.usage.prompt_tokens for body in bodies if body.usage) or 0,
    )
    for pieces in calls:
        functions = [piece.function for piece in pieces if piece.function]
        parts = [function.arguments for function in functions if function.arguments is not None]
        extra = _last(piece.extra_content for piece in pieces)
        call = ToolCall(
            str(_last(piece.id for piece in pieces) or ""),
            _last(function.name for function in functions) or "",
            "".join(map(as_text, parts)),
            {"extra_content": extra} if extra else {},
        )
        if not call.name:
            raise ValueError("a tool call has no function name")
        if not all(isinstance(part, str) for part in parts):
            completion.flaw = "arguments that are a JSON value, not a string that holds one"
        completion.calls.append(call)
    ids = {call.id for call in completion.calls}
    if "" in ids or len(ids) < len(calls):
        completion.flaw = "a call without an id" if "" in ids else "several calls with one id"
    return completion
