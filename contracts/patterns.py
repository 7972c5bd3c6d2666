"""Text that matches a regular expression, for sampling."""

import re
import string
from collections.abc import Iterator
from contextlib import suppress
from random import Random

_ALPHABET = string.ascii_letters + string.digits + string.punctuation + " "
_TOKEN = re.compile(
    r"""(?P<open>\((?:\?(?:<?[=!]|P?<\w+>|[a-z]*:))?)
    | (?P<repeat>[*+?]|\{\d+,?\d*\})\??
    | \[(?:\\.|[^\]\\])*\] | \\u\w{4} | \\x\w{2} | \\. | .""",
    re.VERBOSE | re.DOTALL,
)
_BOUNDS = {"*": "0,", "+": "1,", "?": "0,1"}

# An atom is the pattern of one character, or the alternatives of a group. It has a least and a most count.
Alternatives = list[list[tuple["str | Alternatives", int, int | None]]]


def matching_text(pattern: str, random: Random, length: int = 0) -> str:
    """Return a likely match, with open repeats stretched towards `length`. The caller validates it."""

    def text(atom: str | Alternatives) -> str:
        if isinstance(atom, str):
            return random.choice(_characters("[a-z]" if atom == "." else atom) or [""])
        pieces = []
        for part, least, most in random.choice(atom):
            count = max(least, random.randint(1, max(4, length)))
            pieces += [text(part) for _ in range(count if most is None else min(count, most))]
        return "".join(pieces)

    return text(_parse(_TOKEN.finditer(pattern)))


def _parse(tokens: Iterator[re.Match[str]]) -> Alternatives:
    """Read up to the end of the group that is open. Lookarounds are left out."""
    found: Alternatives = [[]]
    for token in tokens:
        if token[0] == ")":
            break
        if token[0] == "|":
            found.append([])
        elif token["open"]:
            group = _parse(tokens)
            found[-1].append(([[]] if token[0][-1] in "=!" else group, 1, 1))
        elif token["repeat"] and found[-1]:
            counts = _BOUNDS.get(token["repeat"], token["repeat"].strip("{}")).split(",")
            found[-1][-1] = (found[-1][-1][0], int(counts[0]), int(counts[-1]) if counts[-1] else None)
        else:
            found[-1].append((token[0], 1, 1))
    return found


def _characters(atom: str) -> list[str]:
    """The characters that an atom matches: none for an anchor, or for what only ECMA-262 knows."""
    with suppress(re.error):
        escaped = [chr(int(code, 16)) for code in re.findall(r"\\[ux]([0-9a-fA-F]{4}|[0-9a-fA-F]{2})", atom)]
        return list(
            filter(re.compile(atom).fullmatch, dict.fromkeys([*_ALPHABET, *atom, *escaped, *"\t\n\r"]))
        )
    return []
