"""The cause of a finding, in words that are the same in every run."""

import re
from typing import Any

from .model import Finding

_MASK = "…"
_COLLECTION = re.compile(r"""\[[^\[\]]*\]|\{[^{}]*\}|\((?=['"\d…]|True|False|None)[^()]*,[^()]*\)""")
_MAX_NESTING = 8
_WORD = re.compile(r"""[^\s,;'"`()=<>]*[^\s,;'"`()=<>.:]""")
_ADDRESS = re.compile(r"://|:\d")
_ID_PART = re.compile(r"(?=[a-z]*\d)[a-z\d]{8,}|htk[a-z\d]{10}", re.IGNORECASE)
_NUMBER = re.compile(r"-?\d+(\.\d+)*")
_STATUS = re.compile(r"[1-5]\d\d")
_BEFORE_STATUS = ("status ", "or ", "got ", ", ", "(", "answers ", "answered ")
_RPC_OUTCOME = re.compile(r"(?:internal )?(error -?\d+|a result$)")


def cause_of(finding: Finding) -> str:
    """Return what tells a finding's fault from the others of its check and subject.

    That is the cause that the check named, or else what it expected and the status or error code that came.
    """
    outcome = "" if finding.cause else _outcome(finding)
    return _without_values(finding.cause or finding.expected) + (f"; got {outcome}" if outcome else "")


def _outcome(finding: Finding) -> str:
    if match := _RPC_OUTCOME.match(finding.observed):
        return match[1]
    response: Any = finding.exchange.get("response") if isinstance(finding.exchange, dict) else None
    status = str(response.get("status")) if isinstance(response, dict) else ""
    return status if status == finding.observed.partition(" ")[0] else ""


def _without_values(text: str) -> str:
    """Mask ids, addresses, times, counts and collections. Statuses and error codes stay."""
    text = " ".join(text.split())
    for _ in range(_MAX_NESTING):
        text = _COLLECTION.sub(_MASK, text)

    def masked(match: re.Match[str]) -> str:
        word = match[0]
        if _NUMBER.fullmatch(word):
            return word if _is_code(word, text[max(0, match.start() - 10) : match.start()]) else "N"
        is_id = any(map(_ID_PART.fullmatch, re.split(r"[\W_]", word))) or re.search(r"[-_]\d+$", word)
        return _MASK if _ADDRESS.search(word) or (is_id and word != "UTF-8") else word

    return _WORD.sub(masked, text)


def _is_code(number: str, before: str) -> bool:
    if before.endswith("error ") or re.fullmatch(r"-32\d{3}", number):
        return True
    return bool(_STATUS.fullmatch(number)) and (not before or before.endswith(_BEFORE_STATUS))
