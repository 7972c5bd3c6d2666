"""Comparing media types, which may have parameters or be ranges."""

import re
from collections.abc import Iterable

FORM, MULTIPART = "application/x-www-form-urlencoded", "multipart/form-data"
EVENT_STREAM = "text/event-stream"
_PARAMETER = re.compile(r';\s*([^\s=;]+)=(?:"([^"]*)"|([^\s;]*))')


def essence(media_type: str) -> str:
    """Return a media type without its parameters, in lower case."""
    return media_type.partition(";")[0].strip().lower()


def options(header: str) -> dict[str, str]:
    """Return the parameters of a media type or a Content-Disposition, by lower-case name."""
    return {name.lower(): quoted or plain for name, quoted, plain in _PARAMETER.findall(header)}


def is_json(media_type: str) -> bool:
    """Return whether a media type is one JSON value, which JSON Lines is not."""
    return essence(media_type).endswith(("/json", "+json"))


def best_match(declared: Iterable[str], sent: str) -> str | None:
    """Return the most specific declared type or range that covers a Content-Type.

    Parameters only choose among declared types that are otherwise the same.
    """
    kind = essence(sent)
    ranks = {"*/*": 0, f"{kind.partition('/')[0]}/*": 1, kind: 2}

    def rank(name: str) -> tuple[int, int]:
        wanted, given = options(name.lower()).items(), options(sent.lower()).items()
        return ranks[essence(name)], len(wanted & given) - len(wanted - given)

    covering = [name for name in declared if essence(name) in ranks]
    return max(covering, key=rank) if len(covering) > 1 else next(iter(covering), None)


def accepted(offered: list[str], accept: str) -> str:
    """Return the offered type that an Accept header likes best, or the first if it likes none."""

    def quality(media_type: str) -> float:
        found = best_match(accept.split(","), media_type)
        weight = options(found).get("q", "1") if found else "0"
        return float(weight) if re.fullmatch(r"[01](\.\d*)?", weight) else 0

    return max(offered, key=quality)
