"""Changes between contracts as a person reads them: by tier, and each shared schema once."""

import re
import textwrap
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from .diff import Change
from .schema_diff import Tier

TITLES: dict[Tier, str] = {
    "breaks": "Breaks",
    "if-read": "Breaks if you read it",
    "strict": "Breaks only strict decoders",
    "compatible": "Compatible",
}
_WRAPPER = textwrap.TextWrapper(
    110, subsequent_indent=" " * 10, break_on_hyphens=False, break_long_words=False
)
Style = Callable[[str], str]


@dataclass
class _Entry:
    """A subject, a shared schema or a list of whole subjects, with its changes in one tier."""

    title: str
    names: list[str]  # the subjects that it lists, or those that use the schema
    fields: dict[tuple[str, str], list[str]] = field(default_factory=dict)  # by part and what befell them

    def lines(self, title: Style, name: Style, words: Style) -> Iterator[str]:
        """Yield the heading and then the rows, with each kind of text in its style."""
        names = ", ".join(map(name, self.names))
        yield title(self.title) + (names and (", in " if self.fields else ": ") + names)
        for (part, what), fields in self.fields.items():
            where = f"{words(part)} {', '.join(map(name, filter(None, fields)))}".strip()
            yield f"{where or 'the object'}: {words(what)}"


def as_text(shown: list[Change], changes: list[Change]) -> str:
    """Return the `shown` changes for a terminal, and the totals of all."""
    lines: list[str] = []
    for tier, entries in _entries(shown).items():
        lines.append(f"{TITLES[tier]}:")
        for entry in entries:
            for index, line in enumerate(entry.lines(str, str, str)):
                lines += _WRAPPER.wrap(" " * (6 if index else 2) + line)
    return "\n".join([*lines, *_totals(changes)])


def as_markdown(shown: list[Change], changes: list[Change]) -> str:
    """Return the totals of all changes and a list of the `shown` ones, as for a pull request."""
    lines = ["## Contract changes", "", *(f"- {line}" for line in _totals(changes))]
    for tier, entries in _entries(shown).items():
        lines += ["", f"### {TITLES[tier]}", ""]
        for entry in entries:
            heading, *rows = entry.lines(lambda text: f"**{_escaped(text)}**", _code, _escaped)
            lines += [f"- {heading}", *(f"  - {row}" for row in rows)]
    return "\n".join(lines)


def _distinct(changes: list[Change]) -> Iterator[list[Change]]:
    """Yield each change with its repeats at the other places that use the same schema."""
    same: defaultdict[object, list[Change]] = defaultdict(list)
    for change in changes:
        shared = (change.schema, change.schema_field, change.kind, change.detail, change.tier)
        same[shared if change.schema else change].append(change)
    yield from same.values()


def _entries(changes: list[Change]) -> dict[Tier, list[_Entry]]:
    tiers: dict[Tier, dict[object, _Entry]] = {tier: {} for tier in TITLES}
    for repeats in sorted(_distinct(changes), key=lambda repeats: bool(repeats[0].part)):
        change = repeats[0]
        if not change.part:
            title = f"{change.kind} {change.area}s"
            entry = tiers[change.tier].setdefault(title, _Entry(title, []))
            entry.names.append(f"{change.subject} {change.detail}".strip())
            continue
        title, users, part, name = f"{change.area} {change.subject}", [], change.part, change.field
        if len(repeats) > 1:
            users = [*dict.fromkeys(item.subject for item in repeats)]
            title, part, name = f"schema {change.schema}", "", change.schema_field
        entry = tiers[change.tier].setdefault((title, *users), _Entry(title, users))
        entry.fields.setdefault((part, _what(change)), []).append(name)
    return {tier: list(entries.values()) for tier, entries in tiers.items() if entries}


def _what(change: Change) -> str:
    if change.kind == "changed":
        return change.detail
    if change.kind == "renamed":
        return f"renamed {change.detail}"
    return change.kind + (f" ({change.detail})" if change.detail else "")


def _totals(changes: list[Change]) -> Iterator[str]:
    subjects = {(item.area, item.subject, "changed" if item.part else item.kind) for item in changes}
    counts = Counter((area, kind) for area, _, kind in subjects)
    for area in sorted({area for area, _ in counts}):
        kinds = ("added", "removed", *["renamed"] * bool(counts[area, "renamed"]), "changed")
        yield f"{area.capitalize()}s: " + ", ".join(f"{counts[area, kind]} {kind}" for kind in kinds)
    tiers = Counter(repeats[0].tier for repeats in _distinct(changes))
    yield "; ".join(f"{title}: {tiers[tier]}" for tier, title in TITLES.items()) if changes else "No changes"


def _code(name: str) -> str:
    """Names come from the compared files, so none may end its code span."""
    return "`" + " ".join(name.replace("`", "'").split()) + "`"


def _escaped(text: str) -> str:
    return re.sub(r"[\\`*\[\]<>&|~$@#:]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", " ".join(text.split()))
