"""Keeping outside text as text."""

import hashlib
import re
from collections.abc import Iterable
from difflib import get_close_matches

# Control characters, lone surrogates, non-characters, and those that reorder or split a line.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def printable(text: str) -> str:
    """The text with each unprintable character spelled as an escape. Tabs and newlines stay."""
    return _UNPRINTABLE.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def digest(text: str) -> str:
    """Return six hexadecimal digits that depend on the text alone."""
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:6]


def counted(number: int, noun: str, plural: str = "") -> str:
    """Return the number with its noun, such as "1 check" or "2 checks"."""
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def suggestion(typed: str, names: Iterable[str]) -> str:
    """Return the end of an error that offers the name nearest to a mistyped one, if any is near."""
    return "".join(f"; did you mean {name}?" for name in get_close_matches(typed, list(names), 1))
