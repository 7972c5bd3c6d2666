"""`python -m hermes_testkit.conformance` is `hermes-testkit`."""

from .cli.main import main

main(prog_name="hermes-testkit")
