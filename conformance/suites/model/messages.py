"""The messages of a conversation. `Dialect` strips and pads them for the server."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from .cases import Earlier, Json, as_text
from .completion import Completion, ToolCall

SYSTEM = (
    "You are an agent on the user's Linux machine, and the working directory is /srv/app. When a request "
    "needs one of your tools, call it at once: do not ask for permission, and do not describe the call. "
    "When it needs none, or when none can do it, answer in a few words."
)


def conversation(
    prompt: str = "", history: Iterable[Earlier] = (), system: str = "", own: Sequence[Completion] = ()
) -> list[Json]:
    """Return the system prompt, the history and the prompt as messages.

    A server may take back only the ids, signatures and reasoning that it gave out, so the history's calls
    borrow those of its `own` replies as far as they go.
    """
    messages: list[Json] = [{"role": "system", "content": system or SYSTEM}]
    spare = list(own)
    for item in history:
        if item.user:
            messages.append({"role": "user", "content": item.user})
            continue
        lender = next((said for said in spare if 0 < len(item.calls) <= len(said.calls)), Completion())
        spare = [said for said in spare if said is not lender]
        lent = lender.calls or [ToolCall("", "", "")] * len(item.calls)
        calls = [
            replace(theirs, name=call.tool, arguments=as_text(call.arguments))
            for call, theirs in zip(item.calls, lent, strict=False)
        ]
        said = replace(lender, content=item.assistant, calls=calls)
        add_turn(messages, said, [as_text(call.result) for call in item.calls])
    return messages + [{"role": "user", "content": prompt}] * bool(prompt)


def add_turn(messages: list[Json], said: Completion, results: list[str]) -> None:
    """Append a reply, and a tool message for each of its calls. Missing and repeated ids are replaced."""
    message: Json = {"role": "assistant", "content": said.spoken}
    message |= {"reasoning_content": said.reasoning or said.thoughts}
    message |= {"reasoning_details": said.details} if said.details else {}
    taken = {earlier.get("tool_call_id") for earlier in messages}
    messages.append(message)
    for call, result in zip(said.calls, results, strict=True):
        # Nine letters and digits are all that Mistral's templates take.
        id = call.id if call.id and call.id not in taken else f"call{len(messages):05}"
        taken.add(id)
        function = {"name": call.name, "arguments": call.arguments.strip() or "{}"}
        message.setdefault("tool_calls", []).append(
            {"id": id, "type": "function", "function": function} | call.kept
        )
        messages.append({"role": "tool", "tool_call_id": id, "content": result})


def nudged(messages: list[Json]) -> list[Json]:
    """Return the messages with the prompt to go on, which Hermes adds after an empty reply to a result."""
    nudge = "Your reply was empty. Use the tool results above and go on with the task."
    return [*messages, {"role": "assistant", "content": "(empty)"}, {"role": "user", "content": nudge}]
