"""Reading a chat completion, whole or from chunks. What is not one raises ValueError."""

import re
import zlib
from collections.abc import Collection, Iterable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import groupby
from typing import Any

import msgspec
from msgspec import Struct

from ....contracts import parse_json
from ...safety.fields import dig
from .cases import Json, as_text
from .printed_calls import has_bare_call, has_markup
from .reasoning import split_reasoning
from .repairs import repair_json

_FINISH_REASONS = {"max_tokens": "length", "end": "stop", "function_call": "tool_calls"}
_MARKUP_TAGS = re.compile(r"(\s{0,9}<[^<>\s]{1,40}>){1,4}")
_GEMMA_QUOTE = '<|"|>'
_TEXT_KEYS = ("text", "content", "summary", "output_text")


class _Function(Struct):
    name: str | None = None
    arguments: Any = None


class _Call(Struct):
    function: _Function | None = None
    id: str | int | None = None
    index: int | str | None = None
    extra_content: Any = None


class _Nothing(Struct, forbid_unknown_fields=True):
    """`{}`, which some servers write for an empty list."""


class _Message(Struct):
    content: Any = None
    refusal: str | None = None
    reasoning_content: Any = None
    reasoning: Any = None
    reasoning_details: Any = None
    tool_calls: list[_Call] | _Nothing | None = None

    @property
    def calls(self) -> list[_Call]:
        return self.tool_calls if isinstance(self.tool_calls, list) else []


class _Choice(Struct):
    message: _Message | None = None
    delta: _Message | None = None
    finish_reason: str | int | None = None


class _Body(Struct):
    choices: list[_Choice] | None = None
    model: Any = None
    usage: Any = None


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

    def holds_markup(self, tools: Collection[str]) -> bool:
        """Whether a model family's markup was left around its name or its arguments, and spoils it."""
        if self.name not in tools:
            return self.name.removeprefix("functions.").partition(":")[0] in tools
        if _GEMMA_QUOTE in self.arguments and self.parsed() is None:
            return True
        before, brace, rest = self.arguments.partition("{")
        return bool(brace and _MARKUP_TAGS.fullmatch((before + rest.rpartition("}")[2]).strip()))

    def is_wrapped(self, tools: Collection[str]) -> bool:
        """Whether it would be sound but for a prefix, a fence, quotes or other text around a part."""
        if self.name not in tools:
            return re.split(r"[.:>\]]", self.name)[-1] in tools
        if self.parsed() is not None:
            return False
        inner = self.arguments[self.arguments.find("{") : self.arguments.rfind("}") + 1]
        with suppress(ValueError):
            inner = parse_json(f'"{inner}"')  # encoded twice
        return bool(replace(self, arguments=inner).parsed())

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
    has_usage: bool = False
    details: list[Any] = field(default_factory=list)  # `reasoning_details`

    @cached_property
    def spoken(self) -> str:
        """The content without the reasoning in tags."""
        return split_reasoning(self.content)[0]

    @cached_property
    def thoughts(self) -> str:
        """The reasoning, from whichever field or tags hold it."""
        return f"{self.reasoning or _text_of(self.details)}\n{split_reasoning(self.content)[1]}".strip()

    @property
    def text(self) -> str:
        """The answer. Hermes takes the reasoning for it if the model stops with no content at all."""
        is_silent = not (self.content.strip() or self.calls) and self.finish_reason in ("stop", "")
        return self.thoughts if is_silent else self.spoken

    @property
    def is_empty(self) -> bool:
        return not (self.calls or self.text or self.thoughts)

    @property
    def is_cut_off(self) -> bool:
        """Whether the output limit left nothing to use. Hermes runs no call of a reply that hit it."""
        return self.finish_reason == "length" and bool(self.calls or not self.text)

    @property
    def has_lost_call(self) -> bool:
        """Whether the server announces calls and gives none."""
        return self.finish_reason == "tool_calls" and not self.calls

    @property
    def repeats_itself(self) -> bool:
        written = "".join([self.content, self.reasoning, *(call.arguments for call in self.calls)]).encode()
        return len(written) > 200 and len(zlib.compress(written, 1)) < len(written) / 4

    def prints_call(self, tools: Collection[str]) -> bool:
        """Whether the answer holds what was meant as a call."""
        return not self.calls and (has_markup(self.spoken) or has_bare_call(self.spoken, tools))

    def thinks_call(self, tools: Collection[str]) -> bool:
        """Whether a call of one of the tools was left inside the reasoning."""
        thoughts = self.thoughts
        if self.calls or not any(tool in thoughts for tool in tools):
            return False
        return has_markup(thoughts) or (not self.spoken and has_bare_call(thoughts, tools))


def read_completion(body: Any) -> Completion:
    """Read the body of a reply that was not streamed."""
    whole = _body(body)
    if not whole.choices or not (message := whole.choices[0].message):
        raise ValueError("it has no choices[0].message")
    calls = [[call] for call in message.calls]
    return _assemble([whole], [message], calls)


def read_chunks(chunks: Iterable[Any]) -> Completion:
    """Join deltas as Hermes does: by index, except that a new id at an old index starts another call."""
    bodies = [_body(chunk) for chunk in chunks]
    deltas = [body.choices[0].delta for body in bodies if body.choices and body.choices[0].delta]
    calls: list[list[_Call]] = []
    latest: dict[int | str, list[_Call]] = {}
    ids: dict[int | str, str | int] = {}
    for piece in (piece for delta in deltas for piece in delta.calls):
        index = piece.index or 0
        if index not in latest or (piece.id and ids.get(index, piece.id) != piece.id):
            calls.append([])
            latest[index] = calls[-1]
        if piece.id:
            ids[index] = piece.id
        latest[index].append(piece)
        if piece.function and not isinstance(piece.function.arguments or "", str):
            raise ValueError("streamed arguments that are a JSON value, not a string that holds one")
    completion = _assemble(bodies, deltas, calls)
    for call in completion.calls:
        call.arguments = repair_json(call.arguments)
    return completion


def _body(data: Any) -> _Body:
    try:
        return msgspec.convert(data, _Body)
    except msgspec.ValidationError as error:
        raise ValueError(str(error)) from None


def _last(values: Iterable[Any]) -> Any:
    return next(filter(None, reversed(list(values))), None)


def _text_of(value: Any) -> str:
    """Return the text of a string, a part or a list of parts."""
    if isinstance(value, list):
        return "".join(map(_text_of, value))
    texts = (value, *(dig(value, key) for key in _TEXT_KEYS))
    return next((text for text in texts if isinstance(text, str)), "")


def _assemble(bodies: list[_Body], messages: list[_Message], calls: list[list[_Call]]) -> Completion:
    finish = str(_last(body.choices[0].finish_reason for body in bodies if body.choices) or "").lower()
    tokens = _last(dig(body.usage, "prompt_tokens") for body in bodies)
    details = (message.reasoning_details for message in messages)
    completion = Completion(
        _text_of([message.content or message.refusal for message in messages]),
        _text_of([message.reasoning_content or message.reasoning for message in messages]),
        finish_reason=_FINISH_REASONS.get(finish, finish),
        model=str(_last(body.model for body in bodies) or ""),
        prompt_tokens=tokens if isinstance(tokens, int) else 0,
        has_usage=any(body.usage is not None for body in bodies),
        details=_joined(item for items in details if isinstance(items, list) for item in items),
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
        completion.calls.append(call)
    # Hermes runs the other calls beside an empty entry.
    completion.calls = [call for call in completion.calls if call.name or call.arguments] or completion.calls
    if not all(call.name for call in completion.calls):
        raise ValueError("a tool call has no function name")
    return completion


def _joined(details: Iterable[Any]) -> list[Any]:
    """Return `reasoning_details` with each run of streamed text as one item, which its signature covers."""
    joined: list[Any] = []
    for kind, run in groupby(details, lambda item: dig(item, "type")):
        items = list(run)
        if kind in ("reasoning.text", "reasoning.summary"):
            fields = {key: value for item in items for key, value in item.items() if value is not None}
            items = [fields | {kind.removeprefix("reasoning."): _text_of(items)}]
        joined += items
    return joined
