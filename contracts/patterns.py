"""Text that matches a regular expression, for sampling."""

import re
import string
from random import Random
from re import _parser  # pyright: ignore[reportAttributeAccessIssue]
from typing import Any

_ALPHABET = string.ascii_lowercase + string.digits + string.ascii_uppercase + "-_ ." + string.punctuation


def matching_text(pattern: str, random: Random, length: int = 0) -> str:
    """A likely match, with open repeats stretched towards `length`. The caller validates it."""

    def text(nodes: Any) -> str:
        return "".join(piece(str(code), argument) for code, argument in nodes)

    def piece(code: str, argument: Any) -> str:
        if code == "LITERAL":
            return chr(argument)
        if code in ("ANY", "NOT_LITERAL"):
            return random.choice(string.ascii_lowercase)
        if code == "IN":
            return _member([(str(kind), value) for kind, value in argument], random)
        if code == "BRANCH":
            return text(random.choice(argument[1]))
        if code == "SUBPATTERN":
            return text(argument[3])
        if code.endswith("_REPEAT"):
            least, most, body = argument
            return "".join(
                text(body) for _ in range(min(most, max(least, random.randint(1, max(4, length)))))
            )
        return ""

    try:
        return text(_parser.parse(pattern))
    except re.error:  # valid in ECMA-262 only
        return ""


def _member(items: list[tuple[str, Any]], random: Random) -> str:
    if items[0][0] == "NEGATE":
        return random.choice(
            [char for char in _ALPHABET if not any(_holds(*item, char) for item in items[1:])] or [""]
        )
    kind, value = random.choice(items)
    if kind == "CATEGORY":
        return next(char for char in _ALPHABET if _holds(kind, value, char))
    return chr(value if kind == "LITERAL" else random.randint(*value))


def _holds(kind: str, value: Any, char: str) -> bool:
    if kind == "CATEGORY":
        name = str(value)
        inside = (
            char.isdigit()
            if "DIGIT" in name
            else char.isspace()
            if "SPACE" in name
            else char.isalnum() or char == "_"
        )
        return inside != ("NOT" in name)
    return ord(char) == value if kind == "LITERAL" else value[0] <= ord(char) <= value[1]
