"""Masking and shortening the outside text in a report."""

from typing import Any

from ...reports import Redactor, Report
from ...reports.publishing import with_outside_text

MAX_TEXT = 2000  # characters of any one string in a report
MAX_ITEMS = 50  # items of any one list or object in an exchange
MAX_NESTING = 24


def redacted(report: Report, redactor: Redactor) -> Report:
    """Mask every field that can hold outside text. Cutting comes after masking, so no half secret stays."""
    return with_outside_text(report, lambda value: _cut(redactor.value(value)))


def _cut(value: Any, depth: int = 0) -> Any:
    if isinstance(value, str):
        text = value if len(value) <= MAX_TEXT else f"{value[:MAX_TEXT]}… ({len(value):,} characters)"
        return text.encode(errors="backslashreplace").decode()
    if not isinstance(value, list | dict):
        return value
    if depth == MAX_NESTING:
        return "…"
    more = f"{len(value) - MAX_ITEMS:,} more" if len(value) > MAX_ITEMS else None
    if isinstance(value, list):
        return [_cut(item, depth + 1) for item in value[:MAX_ITEMS]] + ([f"… {more}"] if more else [])
    kept = {_cut(name): _cut(item, depth + 1) for name, item in list(value.items())[:MAX_ITEMS]}
    return kept | {"…": more} if more else kept
