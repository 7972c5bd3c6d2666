"""Regular expressions in schemas: text that matches one, and the respelling of lenient ones."""

import json
import re
import string
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from random import Random

from .documents import InputError
from .schema import Schema

_ALPHABET = string.ascii_letters + string.digits + string.punctuation + " "
_TOKEN = re.compile(
    r"""(?P<flags>\(\?[a-z]+\))
    | (?P<open>\((?:\?(?:<?[=!]|P?<\w+>|[a-z]*:))?)
    | (?P<repeat>[*+?]|\{\d+,?\d*\})\??
    | \[(?:\\.|[^\]\\])*\] | \\[pP]\{[^}]*\} | \\u\w{4} | \\x\w{2} | \\. | .""",
    re.VERBOSE | re.DOTALL,
)
_OTHER_SCRIPTS = "\xe9\u03b1\u0416\u0436\u05d0\u0627\u0915\u0e01\u3042\u30a2\u4e2d\uac00\u20ac"
_PIECE = re.compile(r"\[\^\]|\[(?:\\.|[^\]\\])*\]|\\[pPu]\{[^}]*\}|\\.|\{(?:\d+,?\d*|,\d+)\}|[{}]", re.DOTALL)
_IN_CLASS = re.compile(r"(?P<loose>\\[wdsWDS]-|-\\[wdsWDS])|\\.", re.DOTALL)  # a range cannot end in a class
_SURROGATES = re.compile(r"\\u[dD][89abAB]\w\w\\u[dD][c-fC-F]\w\w")
_RESPELLINGS = {"{": r"\{", "}": r"\}", "[^]": r"[\s\S]", r"\Z": "$"}
_BOUNDS = {"*": "0,", "+": "1,", "?": "0,1"}

# An atom is the pattern of one character, or the alternatives of a group. It has a least and a most count.
Alternatives = list[list[tuple["str | Alternatives", int, int | None]]]


def matching_text(pattern: str, random: Random, length: int = 0) -> str:
    """Return a likely match, with open repeats stretched towards `length`. The caller validates it."""
    lookaheads: list[Alternatives] = []
    parsed, wanted = _parse(_TOKEN.finditer(pattern), lookaheads), []

    def text(atom: str | Alternatives) -> str:
        if isinstance(atom, str):
            if fitting := [character for character in wanted if character in _characters(atom)]:
                wanted.remove(fitting[0])
                return fitting[0]
            return random.choice(_characters("[a-z]" if atom == "." else atom) or [""])
        pieces = []
        for part, least, most in random.choice(atom):
            count = max(least, random.randint(1, max(4, length)))
            pieces += [text(part) for _ in range(count if most is None else min(count, most))]
        return "".join(pieces)

    # A lookahead such as (?=.*\d) asks for a character somewhere.
    asked = [[[item for item in parts if item[1]] for parts in group] for group in lookaheads]
    wanted += "".join([text(group) for group in asked])
    return text(parsed)


def _parse(tokens: Iterator[re.Match[str]], lookaheads: list[Alternatives]) -> Alternatives:
    """Read up to the end of the group that is open. Lookarounds are left out, and lookaheads set aside."""
    found: Alternatives = [[]]
    for token in tokens:
        if token[0] == ")":
            break
        if token["flags"]:
            continue
        if token[0] == "|":
            found.append([])
        elif token["open"]:
            group = _parse(tokens, lookaheads)
            lookaheads += [group] * (token[0] == "(?=")
            found[-1].append(([[]] if token[0][-1] in "=!" else group, 1, 1))
        elif token["repeat"] and found[-1]:
            counts = _BOUNDS.get(token["repeat"], token["repeat"].strip("{}")).split(",")
            found[-1][-1] = (found[-1][-1][0], int(counts[0]), int(counts[-1]) if counts[-1] else None)
        else:
            found[-1].append((token[0], 1, 1))
    return found


@lru_cache(maxsize=1024)
def _characters(atom: str) -> list[str]:
    """The characters that an atom matches: none for an anchor."""
    escaped = [chr(int(code, 16)) for code in re.findall(r"\\[ux]([0-9a-fA-F]{4}|[0-9a-fA-F]{2})", atom)]
    candidates = [
        c for c in dict.fromkeys([*_ALPHABET, *atom, *escaped, *"\t\n\r"]) if not "\ud800" <= c <= "\udfff"
    ]
    with suppress(InputError):
        matches = Schema({"pattern": rf"\A(?:{atom})\z"}).is_valid
        return [*filter(matches, candidates)] or [*filter(matches, _OTHER_SCRIPTS)]
    return []


def _is_usable(pattern: str) -> bool:
    try:
        return bool(Schema({"pattern": pattern}).validator)
    except InputError:
        return False


def respelled(pattern: str) -> str:
    """Return a pattern that the validator takes, for one in the lenient syntax of browsers, Java or Python.

    One that it takes already, or would still refuse, comes back as it is.
    """
    if _is_usable(pattern):
        return pattern

    def in_class(match: re.Match[str]) -> str:
        return match[0].replace("-", r"\-") if match["loose"] else match[0]

    def piece(match: re.Match[str]) -> str:
        token = match[0]
        if token in _RESPELLINGS:
            return _RESPELLINGS[token]
        return _IN_CLASS.sub(in_class, token) if token[0] == "[" else token.replace("{,", "{0,")

    joined = _SURROGATES.sub(lambda pair: json.loads(f'"{pair[0]}"'), pattern)
    changed = _PIECE.sub(piece, joined)
    return changed if _is_usable(changed) else pattern
