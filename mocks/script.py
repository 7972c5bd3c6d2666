"""Scripts: what the model says and does in a turn, as plain data.

A script is a string, a list of steps, or `{"match": ..., "repeat": ..., "steps": [...]}`.
It is compiled into replies, one for each call that an agent makes to its model. The mock
gateway and the scripted model take them from the same queue.
"""

import asyncio
import re
from collections import defaultdict, deque
from collections.abc import Collection
from dataclasses import dataclass, field
from functools import cache
from itertools import islice
from json import JSONDecoder
from typing import Any

import orjson

from ..contracts import Contracts, InputError, Schema, parse_json
from .core.registry import unknown_name

DIRECTIVE = "@script "
CLOSING_TEXT = "Done."
MAX_STEPS = 10_000
# How often Hermes tries a model call that fails with a status worth retrying.
ATTEMPTS = 3

_STRING = {"type": "string"}
_NAME = {"type": "string", "minLength": 1}
_OBJECT = {"type": "object"}
_STRINGS = {"type": "array", "items": _STRING}
_DELTAS = {"type": ["string", "array"], "items": _STRING}
_SECONDS = {"type": "number", "minimum": 0}
_CALL = {"parallel": {"type": "boolean"}, "result": {}, "duration": _SECONDS}

# The keys of each kind of step. The first one names the kind.
_STEPS: dict[str, dict[str, Any]] = {
    "text": {"text": _DELTAS},
    "reasoning": {"reasoning": _DELTAS},
    "tool": {"tool": _NAME, "arguments": _OBJECT, **_CALL},
    "approval": {"approval": _NAME, "description": _STRING, **_CALL},
    "clarify": {
        "clarify": {"type": ["string", "array"], "items": _NAME, "minItems": 1, "maxItems": 5},
        "choices": {**_STRINGS, "maxItems": 4},
        "multi_select": {"type": "boolean"},
    },
    "request": {"request": _NAME, "params": _OBJECT},
    "event": {"event": _NAME, "payload": _OBJECT},
    "error": {
        "error": {"type": "integer", "minimum": 400, "maximum": 599},
        "message": _STRING,
        "times": {"type": "integer", "minimum": 1, "maximum": 100},
    },
    "wait": {"wait": _SECONDS},
    "hold": {"hold": _NAME},
}


def _closed(required: str, properties: dict[str, Any]) -> dict[str, Any]:
    return {
        "type": "object",
        "required": [required],
        "properties": properties,
        "additionalProperties": False,
    }


def _script_schema(step: dict[str, Any]) -> dict[str, Any]:
    steps = {"type": "array", "items": step, "maxItems": MAX_STEPS}
    return _closed("steps", {"steps": steps, "match": _STRING, "repeat": {"type": "boolean"}})


_FULL = _script_schema({"anyOf": [_STRING, *(_closed(*kind) for kind in _STEPS.items())]})
SCRIPT_SCHEMA: dict[str, Any] = {"anyOf": [_STRING, _FULL["properties"]["steps"], _FULL]}


@dataclass(frozen=True, slots=True)
class Step:
    """One step: its kind, the value under that key, and the step as it was written."""

    kind: str
    value: Any
    options: dict[str, Any]

    @property
    def deltas(self) -> list[str]:
        """A text or reasoning step in the pieces that are streamed: a string goes by words."""
        if isinstance(self.value, str):
            return re.findall(r"\s*\S+|\s+", self.value)
        return [delta for delta in self.value if delta]

    @property
    def tool_call(self) -> tuple[str, dict[str, Any]]:
        """The tool that a tool, approval or clarify step calls, and its arguments."""
        if self.kind == "approval":
            return "terminal", {"command": self.value}
        if self.kind == "clarify":
            shared = {key: value for key, value in self.options.items() if key != "clarify"}
            asked = [self.value] if isinstance(self.value, str) else self.value
            return "clarify", {"questions": [{"question": text, **shared} for text in asked]}
        return self.value, self.options.get("arguments", {})


@dataclass(slots=True)
class ScriptedReply:
    """The answer to one model call: streamed steps, then tool calls or an error."""

    stream: list[Step] = field(default_factory=list)
    calls: list[Step] = field(default_factory=list)
    error: Step | None = None

    @property
    def text(self) -> str:
        return "".join(delta for step in self.stream if step.kind == "text" for delta in step.deltas)

    @property
    def failure(self) -> str:
        """The message of its error."""
        return self.error.options.get("message", "scripted failure") if self.error else ""


@dataclass(frozen=True, slots=True)
class Script:
    """A checked script. It answers prompts that contain `match`: one, or all if `repeat`."""

    replies: tuple[ScriptedReply, ...]
    match: str = ""
    repeat: bool = False


def is_retried(status: int) -> bool:
    """Whether Hermes calls the model again after this HTTP status."""
    return status == 429 or status >= 500


def parse_script(data: Any, contracts: Contracts) -> Script:
    """Check and compile a script; an `InputError` names the step that is wrong."""
    try:
        data = parse_json(orjson.dumps(data))  # a copy, and sure to be serializable
    except (TypeError, ValueError) as error:
        raise InputError(f"script: it must be plain JSON data: {error}") from None
    if isinstance(data, str):
        data = [data]
    if isinstance(data, list):
        data = {"steps": data}
    _require(_schema(None), data, "script")
    steps = [
        _parse_step(step, f"script step {number}", contracts) for number, step in enumerate(data["steps"], 1)
    ]
    return Script(_replies(steps), data.get("match", ""), data.get("repeat", False))


@cache
def _schema(kind: str | None) -> Schema:
    return Schema(_closed(kind, _STEPS[kind]) if kind else _script_schema({}))


def _require(schema: Schema, value: Any, where: str) -> None:
    if not schema.is_valid(value):
        raise InputError(f"{where}: {schema.problems(value)[0]}")


def _parse_step(data: Any, where: str, contracts: Contracts) -> Step:
    if isinstance(data, str):
        data = {"text": data}
    kinds = [kind for kind in _STEPS if kind in data] if isinstance(data, dict) else []
    if len(kinds) != 1:
        keys = data if isinstance(data, dict) and not kinds else ()
        wrong = "".join(f"; {unknown_name('kind of step', key, _STEPS)}" for key in islice(keys, 3))
        raise InputError(f"{where}: give it exactly one of the keys {', '.join(_STEPS)}{wrong}")
    step = Step(kinds[0], data[kinds[0]], data)
    _require(_schema(step.kind), data, where)
    if step.kind == "event":
        check_event(contracts, step.value, data.get("payload"), where)
    elif step.kind == "request":
        request = contracts.server_requests.get(step.value)
        if request is None:
            known = ", ".join(contracts.server_requests)
            raise InputError(f"{where}: {step.value!r} is not a server request; use one of {known}")
        if "params" in data:
            _require(request.params, {"session_id": "", **data["params"]}, f"{where}: params")
    return step


def check_event(contracts: Contracts, kind: str, payload: Any, where: str) -> None:
    """Refuse an event that the catalog lacks, or a payload (if given) that breaks its schema."""
    notification = contracts.notifications.get(kind)
    if notification is None:
        raise InputError(f"{where}: {kind!r} is not an event of the catalog")
    if payload is not None:
        _require(notification, payload, f"{where}: payload of {kind}")


def _replies(steps: list[Step]) -> tuple[ScriptedReply, ...]:
    replies: list[ScriptedReply] = []
    current = ScriptedReply()
    for step in steps:
        if current.calls and not step.options.get("parallel"):
            replies.append(current)
            current = ScriptedReply()
        if step.kind in ("tool", "approval", "clarify"):
            current.calls.append(step)
        elif step.kind == "error":
            current.error = step
            times = step.options.get("times", ATTEMPTS if is_retried(step.value) else 1)
            replies += [current, *[ScriptedReply(error=step)] * (int(times) - 1)]
            current = ScriptedReply()
        else:
            current.stream.append(step)
    if current.calls:
        replies.append(current)
        current = ScriptedReply()
    if current.stream or not (replies and replies[-1].error):
        if not any(step.kind == "text" for step in current.stream):
            current.stream.append(Step("text", CLOSING_TEXT, {}))
        replies.append(current)
    return tuple(replies)


def saying(text: str) -> deque[ScriptedReply]:
    """The replies of a script that only says `text`."""
    return deque([ScriptedReply([Step("text", text, {})])])


def text_of(content: Any) -> str:
    """The text of a prompt or message: a string, or a list of parts."""
    if isinstance(content, list):
        return "\n".join(filter(None, map(text_of, content)))
    if isinstance(content, dict):
        content = content.get("text")
    return content if isinstance(content, str) else ""


def full_tool_name(name: str, known: Collection[str]) -> str:
    """A script may name an MCP tool without its `mcp__<server>__`, if only one server has it."""
    ending = "__" + re.sub(r"\W", "_", name)
    found = {tool for tool in known if tool.startswith("mcp__") and tool.endswith(ending)}
    return found.pop() if len(found) == 1 and name not in known else name


def tokens(text: str) -> int:
    """A rough count, at four characters to a token."""
    return (len(text) + 3) // 4


def title_for(prompt: str) -> str:
    """The title that the model gives a conversation."""
    return " ".join(prompt.partition(DIRECTIVE)[0].split()[:6])[:60].capitalize() or "Scripted turn"


class Scripts:
    """The queue of scripts that wait for a prompt."""

    def __init__(self, contracts: Contracts) -> None:
        self._contracts: Contracts = contracts
        self.waiting: deque[Script] = deque()
        self.pace: float | None = None  # seconds before each delta of a gateway's turn, if a test has set it
        self._gates: defaultdict[str, asyncio.Event] = defaultdict(asyncio.Event)

    def add(self, *scripts: Any) -> None:
        """Queue scripts. If one is wrong, none is queued."""
        self.waiting.extend([parse_script(script, self._contracts) for script in scripts])

    def clear(self) -> None:
        self.waiting.clear()

    def gate(self, name: str) -> asyncio.Event:
        """What a `hold` step waits for."""
        return self._gates[name]

    def release(self, name: str) -> None:
        """Let the `hold` steps of that name pass, from now on."""
        self.gate(name).set()

    def take(self, prompt: str) -> deque[ScriptedReply] | None:
        """The replies for `prompt`: of the script written in it, or the first that matches."""
        if DIRECTIVE in prompt:
            return self._written_in(prompt)
        for index, script in enumerate(self.waiting):
            if script.match in prompt:
                if not script.repeat:
                    del self.waiting[index]
                return deque(script.replies)
        return None

    def missed_by(self, prompt: str) -> str:
        """List the `match` texts of the scripts that wait for one turn, if no script answers `prompt`."""
        if DIRECTIVE in prompt or any(script.match in prompt for script in self.waiting):
            return ""
        return ", ".join(repr(script.match) for script in self.waiting if not script.repeat)[:300]

    def replies_to(self, prompt: str) -> deque[ScriptedReply]:
        """As `take`, with a short echo when there is no script."""
        return self.take(prompt) or saying(f"You said: {prompt[:200]}".strip())

    def _written_in(self, prompt: str) -> deque[ScriptedReply]:
        try:
            data, _ = JSONDecoder().raw_decode(prompt.partition(DIRECTIVE)[2].lstrip())
            return deque(parse_script(data, self._contracts).replies)
        except (ValueError, RecursionError, InputError) as error:
            message = f"what follows {DIRECTIVE.strip()} is not a script: {error}"
            return deque([ScriptedReply(error=Step("error", 400, {"message": message}))])
