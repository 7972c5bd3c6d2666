"""`hermes-testkit-python`: a Python on which `-m tui_gateway.entry` is the mock gateway."""

import os
import subprocess
import sys

import click

from ...contracts import InputError
from .mock import command

ENTRY = ["-m", "tui_gateway.entry"]


def main() -> None:
    """Serve the gateway of `HERMES_TESTKIT_GATEWAY_URL`, or a new mock. Other arguments go to Python."""
    arguments = sys.argv[1:]
    if arguments[-2:] != ENTRY:
        sys.exit(subprocess.call([sys.executable, *arguments]))
    if not (url := os.environ.get("HERMES_TESTKIT_GATEWAY_URL")):
        return command(["--stdio"])
    from ...mocks.adapters.stdio_relay import relay_stdio

    try:
        sys.exit(0 if relay_stdio(url) else 1)
    except InputError as error:
        click.echo(f"Error: {error}", err=True)
        sys.exit(2)


if __name__ == "__main__":
    main()
