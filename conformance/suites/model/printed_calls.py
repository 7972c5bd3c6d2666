"""Recognising a tool call in text. Hermes runs no such call, in any markup."""

import re
from collections.abc import Collection

_BAR = r"[|\uff5c]"
_MARKUP = re.compile(
    "|".join(
        (
            # Qwen, Hermes, GLM, MiniMax, Seed, Nemotron, LongCat, FunctionGemma, Claude
            r"<(?:\w{1,20}[:_])?(?:tool_?calls?|function_calls?|tool_use|invoke name=)(?![a-z_])",
            r"<function(?:=| name ?=)|<arg_key>",  # Qwen Coder, Llama 3.1, GLM
            rf"<{_BAR}(?:tool.calls?|DSML{_BAR})",  # DeepSeek, Kimi, Gemma 4, Granite, Phi, LFM
            r"<\|(?:python_tag|python_start|START_ACTION|action_start|tools_prefix)\|>",  # Llama, Command
            r"\[(?:TOOL_CALLS?|TOOL_REQUEST)\]|\w\[ARGS\]",  # Mistral, LM Studio
            r"to=functions\.|commentary to=|\bfunctions\.[\w-]{1,64}:\d",  # gpt-oss, Kimi
            r"```tool_(?:code|call)|\bcall:[\w-]{1,64}\{",  # Gemma
            r"\bfunctools\[|\u273fFUNCTION\u273f|>>>[\w-]{1,64}\n\{",  # FireFunction, Qwen-Agent, Functionary
        )
    ),
    re.IGNORECASE,
)
_JSON_NAME = re.compile(r'"(?:name|tool|tool_name|function|action)"\s{0,9}:\s{0,9}"([\w-]{1,64})"')
_JSON_ARGUMENTS = re.compile(r'"(?:arguments|parameters|args|input|action_input)"\s{0,9}:')
_LEADING_NAME = re.compile(r"(?:```\w{0,12}\s{0,9})?\[?([\w-]{1,64})(?:\(|\s{0,9}\{)")


def has_markup(text: str) -> bool:
    """Whether the text holds a model family's own markup for calls, which a server's parser should take."""
    return bool(_MARKUP.search(text))


def has_bare_call(text: str, tools: Collection[str]) -> bool:
    """Whether the text holds a call of one of the tools as plain JSON, or starts with one as code."""
    named = set(_JSON_NAME.findall(text) if _JSON_ARGUMENTS.search(text) else ())
    named |= {start[1]} if (start := _LEADING_NAME.match(text)) else set()
    return not named.isdisjoint(tools)
