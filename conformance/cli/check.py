"""`hermes-testkit check`."""

import os
from typing import Any

import click
from click.core import ParameterSource

from ...contracts import InputError
from ...contracts.extensions import load_extensions
from ..engine.options import Options
from .applicable import given, refuse, refuse_beside_route
from .output import ReportingCommand
from .settings import confine_settings
from .target_options import (
    build_options,
    gateway_options,
    refuse_unshared,
    repeat_command,
    run_options,
    target_options,
)

# The options that only some kinds of target can use.
_FOR_MOCK = ("like", "defects", "variant", "store")
_FOR_CONTROL_PLANE = ("owner", "other_owner", "other_token_command", "base_path", "url_for", "share_token")
_FOR_CONTROL_PLANE += ("instance", "runtimes", "max_runtimes", "base_image", "image_repository")
_FOR_CONTROL_PLANE += ("listen", "advertise")
_FOR_URL = (*_FOR_CONTROL_PLANE, "token_command", "headers", "ca_file", "wait", "allow", "disposable")
_FOR_URL += ("model_listen", "login")
_CREDENTIALS = [f"HERMES_TESTKIT_{who}TOKEN{how}" for who in ("", "OTHER_") for how in ("", "_COMMAND")]


@click.command("check", cls=ReportingCommand)
@click.argument("url", required=False, callback=confine_settings)
@run_options
@click.option("--plan", is_flag=True, help="Say what a run would do and what could remain. Only reads.")
@click.option("--load", multiple=True, metavar="MODULE", help="Take checks and personalities from a module.")
@gateway_options
@target_options
@click.option(
    "--like", metavar="NAME", help="Embedded mock: contract (the default), edith-0.4 or another personality."
)
@click.option("--defect", "defects", metavar="NAME", multiple=True, help="Embedded mock: seed a defect.")
@click.option("--variant", is_flag=True, help="Embedded mock: make other permitted choices.")
@click.option("--store", metavar="URL", help="Embedded mock: sqlite:///PATH or postgresql://….")
def command(**values: Any) -> None:
    """Check a control plane (http[s]://…), a gateway (ws[s]://… or --stdio) or else an embedded mock.

    The token comes from HERMES_TESTKIT_TOKEN, and a second owner's from HERMES_TESTKIT_OTHER_TOKEN.
    By default a run changes only what it created, and removes that again.

    Exit codes: 0 no `must` check failed or was blocked; 1 one failed; 2 the run could not be made,
    or ended early; 3 none failed, but one was blocked.
    """
    from ...reports import printable
    from ..suites.contract_suite import load_suite
    from ..suites.plan import plan
    from ..suites.run import TargetRunner
    from .running import list_checks, run_and_exit, run_async

    context = click.get_current_context()
    if values["listing"]:
        refuse(context, ["plan"], "--list contacts no target")
    runner = TargetRunner(options_of(context), load_suite())
    if values["listing"]:
        list_checks(runner.selection)
    elif values["plan"]:
        click.echo(printable("\n".join(run_async(plan(runner)))))
    else:
        runner.command = repeat_command(context)
        run_and_exit(runner, values, has_ledger=True)


def options_of(context: click.Context) -> Options:
    """Return the run's options. Refuse those that its target cannot use, and load the `--load` modules.

    A gateway is asked for its version here, since its catalog decides which cases there are.
    """
    options = build_options(**context.params)
    load_extensions(context.params["load"])
    if options.url is None:
        _refuse_lost_url(context)
    elif not (
        options.stdio_command or options.url.lower().startswith(("http://", "https://", "ws://", "wss://"))
    ):
        raise InputError("a URL must start with http://, https://, ws:// or wss://, and name a host")
    else:
        refuse(context, _FOR_MOCK, "the target is not the embedded mock")
        if options.is_gateway:
            refuse(context, _FOR_CONTROL_PLANE, "the target is a gateway, not a control plane")
            refuse_beside_route(context, options)
        else:
            refuse(context, ["login", "stdio_command"], "the target is a control plane, not a gateway")
            refuse_unshared(options)
    if context.params["listing"] or not options.is_gateway:
        return options
    from ..suites.gateway_version import with_gateway_version
    from .running import run_async

    try:
        return run_async(with_gateway_version(options, only_reads=context.params["plan"]))
    except KeyboardInterrupt:
        raise InputError("interrupted before any check ran") from None


def _refuse_lost_url(context: click.Context) -> None:
    """Refuse to check the embedded mock, which passes, where there are signs that a real target was meant."""
    typed, stored = ParameterSource.COMMANDLINE, ParameterSource.DEFAULT_MAP
    signs = given(context, _FOR_URL, typed)
    if not (
        context.params["listing"] or given(context, _FOR_MOCK, typed) or given(context, _FOR_MOCK, stored)
    ):
        signs += [f"the settings' {flag}" for flag in given(context, _FOR_URL, stored)]
        signs += [name for name in _CREDENTIALS if os.environ.get(name, "").strip()]
    if signs:
        raise InputError(
            f"no URL is given, but these need the target's URL: {', '.join(signs)}. Is a variable unset? "
            "To check the embedded mock, type none of them, and add --like contract"
        )
