"""The `hermes-testkit` command."""

import atexit
import gc
import io
import sys
from importlib import import_module
from typing import Any

import click

from ...contracts import InputError

# Listed here, so that `--help` imports none of them.
COMMANDS = {
    "mock": "Serve a mock control plane, gateway and model.",
    "check": "Check a control plane or a gateway against the contracts.",
    "proxy": "Relay real traffic, and judge the client and the server.",
    "verify": "Verify a deployment, observing what it really does.",
    "model": "Check a model endpoint for Hermes-class tool calling.",
    "plugin": "Check a plugin in the real Hermes loader.",
    "report": "Render, merge, compare and publish reports.",
    "contracts": "Import and compare contracts.",
    "manifest": "Show how each operation and method is served and checked.",
    "cleanup": "Remove what a run left on a target.",
}


class _Refused(click.ClickException):
    exit_code = 2


class _Commands(click.Group):
    def main(self, *args: Any, **more: Any) -> Any:
        if isinstance(sys.stdout, io.TextIOWrapper):  # its encoding may lack a character of a finding
            sys.stdout.reconfigure(errors="backslashreplace")
        atexit.register(gc.freeze)  # or Python would search all our objects for cycles as it exits
        return super().main(*args, **more)

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return import_module(f"{__package__}.{cmd_name}").command if cmd_name in COMMANDS else None

    def resolve_command(self, ctx: click.Context, args: list[str]) -> Any:
        if args[0] not in COMMANDS and args[0].isalpha() and not ctx.resilient_parsing:
            from ...reports.text import suggestion

            ctx.fail(f"No such command {args[0]!r}{suggestion(args[0].lower(), COMMANDS) or '.'}")
        return super().resolve_command(ctx, args)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(COMMANDS.items()))

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except InputError as error:
            from ...reports import printable

            raise _Refused(printable(str(error))) from None
        except (click.ClickException, click.Abort, click.exceptions.Exit, BrokenPipeError):
            raise
        except Exception:  # exit code 1 is reserved for a failed check
            import traceback

            from ...reports import Redactor, printable

            trace = printable(Redactor().text(traceback.format_exc()))
            raise _Refused(f"a fault in hermes-testkit itself:\n{trace}") from None


@click.group(
    cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100}
)
@click.version_option(package_name="hermes-testkit")
def main() -> None:
    """Conformance suite and mock server for the EDITH control plane and the Hermes Agent gateway."""
