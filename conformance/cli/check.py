"""`hermes-testkit check`."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
from click.core import ParameterSource

from ...contracts import InputError
from ..engine.options import Options
from .applicable import given, refuse
from .output import ReportingCommand, make_folder, make_out
from .settings import confine_settings
from .shared import accept_partial_option, out_option, print_checks, require_evidence
from .target_options import build_options, refuse_unshared, target_options

if TYPE_CHECKING:
    from ...reports import Report
    from ..engine.check import Suite

_FILE = click.Path(dir_okay=False, path_type=Path)

# The options that only some kinds of target can use.
_FOR_MOCK = ("like", "defects", "variant", "store")
_FOR_CONTROL_PLANE = ("owner", "other_owner", "other_token_command", "base_path", "url_for", "share_token")
_FOR_CONTROL_PLANE += ("instance", "runtimes", "max_runtimes", "base_image", "image_repository")
_FOR_CONTROL_PLANE += ("listen", "advertise")
_FOR_URL = (*_FOR_CONTROL_PLANE, "token_command", "headers", "ca_file", "wait", "allow", "disposable")
_FOR_URL += ("model_listen",)
_CREDENTIALS = [f"HERMES_TESTKIT_{who}TOKEN{how}" for who in ("", "OTHER_") for how in ("", "_COMMAND")]


@click.command("check", cls=ReportingCommand)
@click.argument("url", required=False, callback=confine_settings)
@out_option
@click.option("--list", "listing", is_flag=True, help="List the selected checks, and run none.")
@click.option("--plan", is_flag=True, help="Say what a run would do and what could remain. Only reads.")
@accept_partial_option
@click.option("--known-failures", type=_FILE, help="Accept these failures, and fail once one passes.")
@click.option("--write-known-failures", type=_FILE, help="Write this run's failures to such a file.")
@target_options
@click.option("--like", metavar="NAME", help="Embedded mock: contract (the default) or edith-0.4.")
@click.option("--defect", "defects", metavar="NAME", multiple=True, help="Embedded mock: seed a defect.")
@click.option("--variant", is_flag=True, help="Embedded mock: make other permitted choices.")
@click.option("--store", metavar="URL", help="Embedded mock: sqlite:///PATH or postgresql://….")
def command(**values: Any) -> None:
    """Check a control plane (http[s]://…), a gateway (ws[s]://…) or, with no URL, an embedded mock.

    The token comes from HERMES_TESTKIT_TOKEN, and a second owner's from HERMES_TESTKIT_OTHER_TOKEN.
    By default a run changes only what it created, and removes that again.

    Exit codes: 0 no `must` check failed or was blocked; 1 one failed; 2 the run could not be made,
    or ended early; 3 none failed, but one was blocked.
    """
    from ..suites.contract_suite import load_suite

    context = click.get_current_context()
    if values["listing"]:
        refuse(context, ["plan"], "--list contacts no target")
    if values["listing"] or values["plan"]:
        refuse(context, ["write_known_failures"], "no check is run")
    options = options_of(context)
    suite = load_suite()
    if values["listing"]:
        _list(suite, options)
    elif values["plan"]:
        from ...reports import printable
        from ..suites.plan import plan
        from .running import run_async

        click.echo(printable("\n".join(run_async(plan(options, suite)))))
    else:
        raise click.exceptions.Exit(_run(suite, options, values))


def options_of(context: click.Context) -> Options:
    """The run's options. Those that its kind of target cannot use are refused."""
    options = build_options(**context.params)
    if options.url is None:
        _refuse_lost_url(context)
    elif not options.url.lower().startswith(("http://", "https://", "ws://", "wss://")):
        raise InputError("a URL must start with http://, https://, ws:// or wss://, and name a host")
    else:
        refuse(context, _FOR_MOCK, "the target is not the embedded mock")
        if options.is_gateway:
            refuse(context, _FOR_CONTROL_PLANE, "the target is a gateway, not a control plane")
        else:
            refuse_unshared(options)
    return options


def _refuse_lost_url(context: click.Context) -> None:
    """Refuse to check the embedded mock, which passes, where there are signs that a real target was meant."""
    typed, stored = ParameterSource.COMMANDLINE, ParameterSource.DEFAULT_MAP
    signs = given(context, _FOR_URL, typed)
    if not (
        context.params["listing"] or given(context, _FOR_MOCK, typed) or given(context, _FOR_MOCK, stored)
    ):
        signs += [f"the settings' {flag}" for flag in given(context, _FOR_URL, stored)]
    if signs:
        raise InputError(
            f"no URL is given, but these need the target's URL: {', '.join(signs)}. Is a variable unset? "
            "To check the embedded mock, type none of them, and add --like contract"
        )
    if unused := [name for name in _CREDENTIALS if os.environ.get(name, "").strip()]:
        click.echo(f"No URL is given: the target is the embedded mock; not using {unused[0]}.", err=True)


def _list(suite: "Suite", options: Options) -> None:
    from ...contracts import load
    from ..engine.selection import select

    selection = select(suite, load(options.contracts), options)
    checks = {case.check for case in selection.cases}
    checks |= {check for check in suite.checks.values() if not check.body and check not in selection.muted}
    print_checks(checks)


def _run(suite: "Suite", options: Options, values: dict[str, Any]) -> int:
    from ..engine import known_failures
    from ..engine.outcome import finish
    from .running import run_suite

    # Whatever is wrong with these files and folders is better heard before the run than after it.
    rewrite: Path | None = values["write_known_failures"]
    files = {values["known_failures"], rewrite} - {None}
    if rewrite and not rewrite.exists():
        files.remove(rewrite)
    known = known_failures.KnownFailures(
        entry for file in files for entry in known_failures.read_known(file).entries
    )
    make_out(values["out"])
    if rewrite:
        make_folder(rewrite.parent)

    report = run_suite(options, suite)
    require_evidence(report, suite)
    if rewrite:
        known = known_failures.renewed(known, report, suite)
    known_failures.mark_accepted(report, known, suite)
    code = finish(report, values["out"], values["accept_partial"])
    if rewrite:
        click.echo(known_failures.save(rewrite, known, report))
    point_to_cleanup(report, options)
    return code


def point_to_cleanup(report: "Report", options: Options) -> None:
    if options.out and any(options.out.glob("ledger-*.jsonl")):
        whose = "this run" if report.leftovers else "another run"
        click.echo(f"To remove what {whose} left: hermes-testkit cleanup {options.out}")
