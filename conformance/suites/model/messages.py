"""The messages that are sent, in the form that Hermes gives them."""

from collections.abc import Iterable
from itertools import count

from .cases import Earlier, Json, as_text
from .completion import ToolCall

SYSTEM = (
    "You are an agent on the user's Linux machine, and the working directory is /srv/app. When a request "
    "needs one of your tools, call it at once: do not ask for permission, and do not describe the call. "
    "When it needs none, or when none can do it, answer in a few words."
)


def conversation(prompt: str = "", history: Iterable[Earlier] = (), system: str = "") -> list[Json]:
    """Return the system prompt, the history and the prompt as messages."""
    messages: list[Json] = [{"role": "system", "content": system or SYSTEM}]
    numbers = count(1)
    for item in history:
        if item.user:
            messages.append({"role": "user", "content": item.user})
        else:
            calls = [
                ToolCall(call_id(next(numbers)), call.tool, as_text(call.arguments)) for call in item.calls
            ]
            messages += turn(item.assistant, calls, [as_text(call.result) for call in item.calls])
    return messages + [{"role": "user", "content": prompt}] * bool(prompt)


def call_id(number: int) -> str:
    """Nine letters and digits, which is all that Mistral's templates take."""
    return f"call{number:05}"


def turn(text: str, calls: list[ToolCall], results: list[str], kept: Json | None = None) -> list[Json]:
    """An assistant message, and a tool message for each of its calls."""
    message: Json = {"role": "assistant", "content": text, **(kept or {})}
    if calls:
        message["tool_calls"] = [
            {"id": call.id, "type": "function", "function": {"name": call.name, "arguments": call.arguments}}
            | call.kept
            for call in calls
        ]
    pairs = zip(calls, results, strict=True)
    return [message, *({"role": "tool", "tool_call_id": call.id, "content": text} for call, text in pairs)]
