"""What Hermes mends in a tool call before it runs it: the name, the JSON and the types of values."""

import difflib
import json
import re
from collections.abc import Collection
from contextlib import suppress
from typing import Any

from ....contracts import parse_json
from ...safety.fields import dig

# A string, which may lack its end; a comma before a closing bracket; or a bracket.
_TOKEN = re.compile(r'"(?:[^"\\]++|\\.)*+"?|,(?=\s*+(?:[}\]]|\Z))|[{}\[\]]', re.DOTALL)
_CLOSER = {"{": "}", "[": "]"}
_TYPES = {"integer": int, "number": int | float, "boolean": bool, "array": list, "object": dict}


def repair_name(name: str, tools: Collection[str]) -> str:
    """Return the tool that Hermes would take this name for, or else the name."""
    if name in tools:
        return name
    bare = re.split("[\"'<>]", name[:200])[0]
    snake = re.sub(r"(?<=[a-z])(?=[A-Z])|[- ]", "_", bare).lower()
    spellings = (bare.lower(), snake, re.sub(r"(_?tool){1,2}$", "", snake))
    close = difflib.get_close_matches(bare.lower(), tools, 1, 0.7)
    return next((other for other in (*spellings, *close) if other in tools), name)


def repair_json(text: str) -> str:
    """Return streamed arguments without trailing commas, unmatched brackets and raw control characters.

    Sound text, and text that this does not turn into JSON, comes back as it is.
    """
    with suppress(ValueError):
        parse_json(text)
        return text
    due: list[str] = []

    def mend(match: re.Match[str]) -> str:
        token = match[0]
        if token in _CLOSER:
            due.append(_CLOSER[token])
        elif token in _CLOSER.values():
            closed = []
            while due and token not in closed[-1:]:
                closed.append(due.pop())
            return "".join(closed)
        return "" if token == "," else token

    mended = _TOKEN.sub(mend, text) + "".join(reversed(due))
    with suppress(ValueError, RecursionError):
        if value := json.loads(mended, strict=False):
            return json.dumps(value)
    return text


def coerce(value: Any, schema: Any) -> Any:
    """Return an argument in the type that its schema names, if it is that value in a string.

    A lone value for a list becomes a list of one.
    """
    named = dig(schema, "type")
    kinds = named if isinstance(named, list) else [named]
    if isinstance(value, str) and "string" not in kinds:
        with suppress(ValueError):
            parsed = parse_json(value.lower() if "boolean" in kinds else value)
            if any(isinstance(parsed, _TYPES.get(kind, ())) for kind in kinds):
                return parsed
    return [value] if named == "array" and not isinstance(value, list | None) else value
