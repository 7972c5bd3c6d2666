"""What Hermes 0.21.4 sends to a custom endpoint, and what it leaves out once the server has refused it."""

import re
from collections.abc import Mapping
from typing import Any
from urllib.parse import urlsplit

from .cases import Json, Offered
from .endpoint import ChatResponse

_ECHO_HOSTS = ("api.kimi.com", "moonshot.ai", "moonshot.cn", "api.deepseek.com", "xiaomimimo.com")
_DETAILS_HOSTS = ("openrouter.ai", "nousresearch.com")

# Hermes recovers from a refusal only if it knows the wording.
_UNKNOWN_FIELD = re.compile("extra|not supported|unrecognized|unexpected|unknown")
_REASONING_FIELD = re.compile(
    r"(?<![\w/-])(reasoning(_effort)?|think(ing)?|thinking_?(config|budget)|enable_thinking)"
    r"(?![\w/-]|\s+models?\b)"
)
_REASONING_PARAM = re.compile(
    r'"param"\s*:\s*"(reasoning([._]effort)?|thinking)"|invalid_reasoning_effort|reasoning is mandatory'
)
_UNSUPPORTED = re.compile(
    r"(unsupported|unknown|unrecognized|invalid) parameter|unsupported_parameter|not supported"
    r"|does(n't| not) support|is deprecated for this model|unrecognized request argument"
    r"|extra inputs are not permitted|invalid option: expected one of"
)
_GRAMMAR = re.compile(
    "error parsing grammar|json-schema-to-grammar|unable to generate parser|regex lookaround"
)


class Dialect:
    """The form of requests to one model at one URL."""

    def __init__(self, url: str, model: str, reasoning_echo: bool = False) -> None:
        host, name = "." + (urlsplit(url).hostname or ""), model.lower()
        self.model = model
        self.streams = True
        self.parameters: Json = {"temperature": 0, "reasoning_effort": "medium"}
        self.dropped: list[str] = []  # what the server refused, and requests go without
        self._system_role = "developer" if re.search("gpt-5|codex", name) else "system"
        self._echoes = reasoning_echo or bool(re.search("deepseek|mimo", name)) or _is_at(host, _ECHO_HOSTS)
        self._keeps_details = _is_at(host, _DETAILS_HOSTS)
        self._keeps_signatures = bool(re.search("gemini|gemma", name))

    def request(self, messages: list[Json], tools: Mapping[str, Offered] | None, stream: bool) -> Json:
        """Return a request's body. Like Hermes's, it sets neither `tool_choice` nor an output limit."""
        request = {"model": self.model, "messages": list(map(self._message, messages)), **self.parameters}
        if tools:
            definitions = [tool.definition for tool in tools.values()]
            request["tools"] = _without_patterns(definitions) if "pattern" in self.dropped else definitions
        if stream and "stream" not in self.dropped:
            request |= {"stream": True, "stream_options": {"include_usage": True}}
        return {key: value for key, value in request.items() if key not in self.dropped}

    def _message(self, message: Json) -> Json:
        if message["role"] != "assistant":
            return message | {"role": self._system_role} if message["role"] == "system" else message
        sent = dict(message)
        reasoning = sent.pop("reasoning_content", "")
        if self._echoes:
            sent["reasoning_content"] = reasoning or " "
        if not self._keeps_details:
            sent.pop("reasoning_details", None)
        if "tool_calls" in sent and not self._keeps_signatures:
            sent["tool_calls"] = [
                {key: value for key, value in call.items() if key != "extra_content"}
                for call in sent["tool_calls"]
            ]
        return sent

    def adapt(self, refusal: ChatResponse) -> bool:
        """Drop what the server has refused, if Hermes would. Return whether anything was dropped."""
        request, status, text = refusal.request or {}, refusal.status, refusal.complaint
        is_refused = {
            "stream_options": status in (400, 422)
            and "stream_options" in text
            and _UNKNOWN_FIELD.search(text),
            "reasoning_effort": status == 400 and _refuses_reasoning(text),
            "temperature": "temperature" in text,  # which Hermes never sends
            # After a 4xx Hermes gives the turn up, although it stops streaming.
            "stream": not 400 <= status < 500 and "stream" in text and "not supported" in text,
            "pattern": status == 400 and "tools" in request and _GRAMMAR.search(text),
        }
        sent = {*request, "pattern"} - {*self.dropped}
        refused = [name for name, applies in is_refused.items() if applies and name in sent][:1]
        self.dropped += refused
        return bool(refused)


def _is_at(host: str, domains: tuple[str, ...]) -> bool:
    return any(host.endswith(f".{domain}") for domain in domains)


def _refuses_reasoning(text: str) -> bool:
    if _REASONING_PARAM.search(text):
        return True
    field = _REASONING_FIELD.search(text)
    near = text[max(0, field.start() - 32) : field.end() + 32] if field else ""
    return bool(field and ("unsupported" in near or _UNSUPPORTED.search(text)))


def _without_patterns(node: Any) -> Any:
    """Return schemas without the keywords `pattern` and `format`. Properties of those names stay."""
    if isinstance(node, list):
        return list(map(_without_patterns, node))
    if not isinstance(node, dict):
        return node
    return {
        key: _without_patterns(value)
        for key, value in node.items()
        if not (key in ("pattern", "format") and isinstance(value, str))
    }
