"""`python -m lab.check_list` writes docs/checks.md from the checks' own declarations."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from hermes_testkit.conformance.engine.check import Check
from hermes_testkit.conformance.proxy.run import CLIENT_CHECKS
from hermes_testkit.conformance.suites.contract_suite import load_suite
from hermes_testkit.conformance.suites.deployment.checks import suite_for
from hermes_testkit.conformance.suites.model.suite import model_suite
from hermes_testkit.conformance.suites.plugin.checks import suite as plugin_suite
from hermes_testkit.reports.impacts import impact_of

from . import ROOT

PAGE = ROOT / "docs" / "checks.md"
RUNTIMES = ("process", "docker", "kubernetes")


def _table(title: str, checks: Iterable[Check]) -> Iterator[str]:
    """A check that stands in several suites has one row, with each of its levels."""
    levels: dict[tuple[str, str, str, str], set[str]] = defaultdict(set)
    for check in checks:
        levels[check.id, check.impact or impact_of(check.id), check.title, check.source].add(check.level)
    yield from (
        "",
        f"## {title}",
        "",
        "| Check | Level | Impact | Promise | Source |",
        "|---" * 5 + "|",
    )
    for (id, impact, promise, source), its in sorted(levels.items()):
        cells = (f"`{id}`", " or ".join(sorted(its)), impact, promise, source)
        yield "| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |"


def page() -> str:
    runtimes = [check for name in RUNTIMES for check in suite_for(name).checks.values()]
    lines = [
        "# Checks",
        "",
        "Generated from the checks' declarations by `nox -s generate`.",
        *_table("`check`", load_suite().checks.values()),
        *_table("`verify process`, `docker` and `kubernetes`", runtimes),
        *_table("`verify postgres`", suite_for("postgres").checks.values()),
        *_table("`model`", model_suite().checks.values()),
        *_table("`plugin`", plugin_suite.checks.values()),
        *_table("Clients, under `proxy` and the mock", CLIENT_CHECKS.values()),
    ]
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
