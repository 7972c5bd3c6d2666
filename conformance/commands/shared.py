"""Options that several commands have."""

import click

contracts_option = click.option(
    "--contracts",
    type=click.Path(exists=True),
    metavar="DIR",
    help="Use the OpenAPI and OpenRPC documents in this folder or file, not the pinned ones.",
)
