"""From results to a redacted report, its files, a summary and an exit code."""

from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from typing import Any

from ...contracts import Contracts
from ...reports import Coverage, Redactor, Report, verdict_of, write_report
from ...reports.exit_code import exit_code
from ...reports.model import Depth
from ...reports.publishing import with_outside_text
from .results import Results

MAX_TEXT = 2000  # characters of any one string in a report
MAX_ITEMS = 50  # items of any one list or object in an exchange
MAX_NESTING = 24


def build_report(
    runner: str,
    results: Results,
    redactor: Redactor,
    *,
    started: datetime,
    contracts: Contracts,
    operations: dict[str, Depth] | None = None,
    methods: dict[str, Depth] | None = None,
    **fields: Any,
) -> Report:
    """`fields` are those of Report. What is not in `operations` or `methods` is untried."""
    checks = results.records()
    report = Report(
        verdict=verdict_of(checks),
        runner=runner,
        tool_version=version("hermes-testkit"),
        started_at=started.astimezone(UTC).isoformat(timespec="seconds"),
        seconds=round((datetime.now(UTC) - started).total_seconds(), 1),
        contracts=contracts.checksums,
        checks=checks,
        coverage=Coverage.of(contracts, (operations or {}) | (methods or {})),
        stopped=results.stopped,
        **fields,
    )
    return redacted(report, redactor)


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


def finish(report: Report, out: Path, accept_partial: bool = False) -> int:
    """Write the files, print the summary, and return the exit code."""
    from ..cli.summary import print_summary

    report.accept_partial = accept_partial
    files: list[Path] = []
    try:
        files = write_report(report, out)
    finally:  # on a full disk the summary is all that there is
        print_summary(report, files)
    return exit_code(report)
