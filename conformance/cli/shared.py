"""Click options that several commands have."""

from pathlib import Path

import click

FILE = click.Path(dir_okay=False, path_type=Path)

contracts_option = click.option(
    "--contracts",
    type=click.Path(),
    metavar="DIR|NAME",
    help="Use the OpenAPI and OpenRPC documents in this folder or file, or those of a release "
    "such as hermes-0.22.2, not the pinned ones.",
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
