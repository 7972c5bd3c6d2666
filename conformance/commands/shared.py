"""Options and output that several commands have."""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

import click

if TYPE_CHECKING:
    from ..registry import Check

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


def print_checks(checks: Iterable["Check"]) -> None:
    """What `--list` prints."""
    from ...reports import printable

    listed = sorted(checks, key=lambda check: check.id)
    width = max(len(check.id) for check in listed)
    for check in listed:
        click.echo(printable(f"{check.id:{width}}  {check.level:6}  {check.title} ({check.source})"))
