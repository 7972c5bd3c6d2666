"""`python -m lab.check_list` writes docs/checks.md from the checks' own declarations."""

from collections.abc import Iterator

from hermes_testkit.conformance.checks import load_suite
from hermes_testkit.conformance.registry import Suite

from . import ROOT

PAGE = ROOT / "docs" / "checks.md"


def suites() -> dict[str, Suite]:
    return {"check": load_suite()}


def _lines() -> Iterator[str]:
    yield from ("# Checks", "", "Generated from the checks' declarations by `nox -s generate`.")
    for command, suite in suites().items():
        yield from ("", f"## `{command}`", "", "| Check | Level | Promise | Source |", "|---|---|---|---|")
        for check in sorted(suite.checks.values(), key=lambda check: check.id):
            cells = (f"`{check.id}`", check.level, check.title, check.source)
            yield f"| {' | '.join(cell.replace('|', chr(92) + '|') for cell in cells)} |"


def page() -> str:
    return "\n".join(_lines()) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
