"""`hermes-testkit proxy`."""

import os
from functools import partial
from pathlib import Path

import click

from ...contracts import load
from ...reports import printable
from .applicable import refuse
from .hangup import surviving_hangup
from .output import ReportingCommand, make_out
from .shared import FILE, contracts_option, out_option
from .wrapping import WrappedCommand, WrappingCommand, client_options


class _ProxyCommand(WrappingCommand, ReportingCommand):
    pass


@click.command("proxy", cls=_ProxyCommand)
@click.argument("url")
@click.option("--port", type=click.IntRange(0, 65535), default=0, help="On 127.0.0.1.  [default: a free one]")
@out_option
@click.option("--record", type=FILE, help="Write the traffic, conversations included, for `mock --replay`.")
@client_options
@contracts_option
@click.option("--ca-file", type=FILE, help="Trust these CA certificates for an https target.")
def command(
    url: str,
    port: int,
    out: Path,
    record: Path | None,
    waive: tuple[str, ...],
    fail_under: str | None,
    contracts: str | None,
    ca_file: Path | None,
    wrapped: tuple[str, ...],
) -> None:
    """Relay a client's traffic to the origin at URL, and judge both sides. It sends nothing of its own.

    The first line of standard output is its address, and findings follow as they come. The report is written
    on SIGINT or SIGTERM, or when COMMAND ends, which gets HERMES_TESTKIT_URL and HERMES_TESTKIT_GATEWAY_URL.

    Exit codes: 0 no `must` check failed; 1 one failed; 2 the run could not be made; 3 no call came.
    With COMMAND: its own code if that is not 0, else 1 if the client broke a rule, or 3 if no call came.
    """
    from ...mocks.controls.client_report import coverage_lines, read_least
    from ..proxy.run import ProxyOptions, ProxyRunner
    from .running import run_with_interrupts
    from .summary import finish

    context, least = click.get_current_context(), read_least(fail_under, "--fail-under")
    child = WrappedCommand(wrapped) if wrapped else None
    if not url.strip().lower().startswith("https:"):
        refuse(context, ["ca_file"], "the target is not https")
    runner = ProxyRunner(
        ProxyOptions(url=url, port=port, record=record, waive=waive, ca_file=ca_file),
        load(contracts),
        lambda text: click.echo(printable(text)),
        partial(child.run, token=os.environ.get("HERMES_TESTKIT_TOKEN", "").strip()) if child else None,
    )
    make_out(out)
    context.with_resource(surviving_hangup())
    report = run_with_interrupts(runner, None)
    lines, enough = coverage_lines(report.coverage, least)
    report.command_code, report.covers_too_little = child.code if child else None, not enough
    code = finish(report, out)
    if fail_under:
        click.echo("\n".join(lines))
    context.exit(code)
