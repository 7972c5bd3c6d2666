"""Which of a callback's return values Hermes acts on, from the code that fires each hook."""

from typing import Any

from ..inside.callback_source import COMPUTED

_NO_OBJECTION = (None, "", "allow", "continue", "pass", "proceed", "ok", "none", COMPUTED)
_VETOES = ("block", "blocked", "deny", "denied", "cancel", "abort", "skip", "stop")
_PERMITS = ("allow", "allowed", "approved", "proceed")
_REPLACEMENTS = (
    *("args", "arguments", "content", "context", "messages", "output", "request"),
    *("response", "response_text", "result", "system_prompt", "text"),
)
_TEXT_HOOKS = ("transform_tool_result", "transform_terminal_output", "transform_llm_output")


def _is_text(value: Any) -> bool:
    return isinstance(value, str) and bool(value)


def _asks_for_something(value: Any) -> bool:
    """Whether a value reads as an order. A callback that happens to return a count or a status gives none."""
    if not isinstance(value, dict):
        return _is_text(value) and (value == COMPUTED or value.lower() not in _NO_OBJECTION)
    return (
        any(value.get(key) not in _NO_OBJECTION for key in ("action", "decision"))
        or any(value.get(key) for key in (*_VETOES, *_REPLACEMENTS))
        or any(value.get(key) is False for key in _PERMITS)
    )


def ignored(hook: str, value: Any, *, modifies: bool = False) -> str:
    """Return what Hermes would act on, if it ignores this value. With `modifies`, it has that action."""
    fields = value if isinstance(value, dict) else {}
    action, message = fields.get("action"), fields.get("message")
    asks = _asks_for_something(value)
    if hook in _TEXT_HOOKS:
        taken, asks, form = isinstance(value, str), isinstance(value, dict | list) and bool(value), "a string"
    elif hook == "pre_tool_call":
        taken = action in ("approve", COMPUTED) or (action == "block" and _is_text(message))
        taken |= modifies and action == "modify" and bool(fields.get("args"))
        asks, form = asks or value is False, '{"action": "block", "message": text}, or the action "approve"'
    elif hook == "pre_llm_call":
        taken, form = isinstance(value, str) or "context" in fields, '{"context": text}, or a string'
        asks = bool(value) and (isinstance(value, list) or (bool(fields) and action != "allow"))
    elif hook == "pre_gateway_dispatch":
        taken = action in ("skip", "allow", COMPUTED)
        taken |= action == "rewrite" and isinstance(fields.get("text"), str)
        asks, form = asks or value is False, '{"action": "skip"}, or {"action": "rewrite", "text": text}'
    elif hook == "pre_verify":
        taken = str(action or fields.get("decision")).strip().lower() in ("continue", "block", COMPUTED)
        asks = asks or taken
        taken &= _is_text(message or fields.get("reason"))
        form = '{"action": "continue", "message": text}'
    elif hook == "transform_api_error_classification":
        taken, asks, form = _is_text(fields.get("reason")), bool(value), '{"reason": name}'
    elif hook == "pre_transcription":
        taken = bool(fields) and fields.keys() <= {"prompt", "language", "model"}
        asks, form = bool(value), "a dictionary of prompt, language or model"
    elif hook.startswith("command:"):
        decision = str(fields.get("decision")).strip().lower()
        taken = decision in ("allow", "deny", "handled") or (
            decision == "rewrite" and "command_name" in fields
        )
        form = '{"decision": "deny"}, "handled", or "rewrite" with a command_name'
    else:
        taken, form = False, "None, since this hook only observes"
    return form if asks and not taken else ""
