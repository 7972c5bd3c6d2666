"""`hermes-testkit check`."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ...contracts import InputError
from ..target.options import Options
from .settings import confine_settings
from .shared import accept_partial_option, out_option, print_checks
from .target_options import build_options, target_options

if TYPE_CHECKING:
    from ...reports import Report
    from ..registry import Suite

_FILE = click.Path(dir_okay=False, path_type=Path)


@click.command("check")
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

    Exit codes: 0 no `must` check failed or was blocked; 1 one failed; 2 the run could not be made;
    3 none failed, but one was blocked.
    """
    from ..checks import load_suite

    options = options_of(values)
    suite = load_suite()
    if values["listing"]:
        _list(suite, options)
    elif values["plan"]:
        from ...reports import printable
        from ..plan import plan
        from .running import run_async

        click.echo(printable("\n".join(run_async(plan(options, suite)))))
    else:
        raise click.exceptions.Exit(_run(suite, options, values))


def options_of(values: dict[str, Any]) -> Options:
    options = build_options(**values)
    if options.url is not None:
        plain = Options()
        if replace(options, like=plain.like, defects=(), variant=False, store=plain.store) != options:
            raise InputError(
                "--like, --defect, --variant and --store are for the embedded mock: drop the URL"
            )
    return options


def _list(suite: "Suite", options: Options) -> None:
    from ...contracts import load
    from ..selection import select

    selection = select(suite, load(options.contracts), options)
    checks = {case.check for case in selection.cases}
    checks |= {check for check in suite.checks.values() if not check.body and check not in selection.muted}
    print_checks(checks)


def _run(suite: "Suite", options: Options, values: dict[str, Any]) -> int:
    from .. import baseline
    from ..outcome import finish
    from .running import run_suite

    # Whatever is wrong with these files and folders is better heard before the run than after it.
    rewrite: Path | None = values["write_known_failures"]
    source = rewrite if rewrite and rewrite.exists() else values["known_failures"]
    known = baseline.read_failures(source) if source and (source.exists() or not rewrite) else set()
    make_folder(values["out"])
    if rewrite:
        make_folder(rewrite.parent)

    report = run_suite(options, suite)
    if rewrite:
        known = baseline.spelled_as(known, report)
        known = (known - baseline.now_passing(known, report, suite)) | baseline.failures_of(report)
    baseline.accept(report, known, suite)
    code = finish(report, values["out"], values["accept_partial"])
    if rewrite:
        baseline.write_failures(rewrite, known)
        click.echo(f"Known failures: {len(known)} written to {rewrite}")
    point_to_cleanup(report, options)
    return code


def make_folder(out: Path) -> None:
    try:
        out.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"cannot write {out}: {error.strerror}") from None


def point_to_cleanup(report: "Report", options: Options) -> None:
    if options.out and any(options.out.glob("ledger-*.jsonl")):
        whose = "this run" if report.leftovers else "another run"
        click.echo(f"To remove what {whose} left: hermes-testkit cleanup {options.out}")
