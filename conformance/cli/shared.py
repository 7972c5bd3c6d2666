"""Options and output that several commands have."""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

import click

if TYPE_CHECKING:
    from ...reports import Report
    from ..engine.check import Check, Suite

NOTHING_CHECKED = "nothing was checked: each selected check is unsupported or excluded on this target"

contracts_option = click.option(
    "--contracts",
    type=click.Path(exists=True),
    metavar="DIR",
    help="Use the OpenAPI and OpenRPC documents in this folder or file, not the pinned ones.",
)

out_option = click.option(
    "--out",
    type=click.Path(file_okay=False, path_type=Path),
    default="hermes-report",
    show_default=True,
    metavar="DIR",
    help="Where the report goes.",
)

accept_partial_option = click.option(
    "--accept-partial", is_flag=True, help="Exit 0, not 3, when checks were only blocked."
)


def require_evidence(report: "Report", suite: "Suite") -> None:
    """Mark a run as not made if every selected check was unsupported or excluded.

    A watch does not count, since it passes on the traffic of set-up alone. One shard need not show anything.
    """
    cases = {id for id, check in suite.checks.items() if check.body}
    statuses = {check.status for check in report.checks if check.id in cases}
    if statuses <= {"unsupported", "excluded"} and not (report.failed or report.stopped or report.shard):
        report.stopped = NOTHING_CHECKED
        report.verdict = "partial"


def print_checks(checks: Iterable["Check"]) -> None:
    """What `--list` prints."""
    from ...reports import printable

    listed = sorted(checks, key=lambda check: check.id)
    width = max(len(check.id) for check in listed)
    for check in listed:
        click.echo(printable(f"{check.id:{width}}  {check.level:6}  {check.title} ({check.source})"))
