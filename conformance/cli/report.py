"""`hermes-testkit report`: render, merge, compare and publish reports."""

import os
from contextlib import chdir
from itertools import groupby
from pathlib import Path
from typing import Any

import click
import orjson

from ...contracts import InputError
from ...reports import printable, read_report
from ...reports.compare import compare, merge
from ...reports.files import FORMATS, render, report_schema
from ...reports.outline import some
from ...reports.own_files import write_files
from ...reports.publishing import Publisher
from ...reports.repeat import repeat_arguments
from ...reports.text import counted, suggestion
from .output import MergingCommand, make_out
from .shared import accept_partial_option, out_option

_EXISTING = click.Path(exists=True, path_type=Path)
_FOLDER = click.Path(file_okay=False, path_type=Path)
_keep_hosts = click.option(
    "--keep-hosts", is_flag=True, help="Show hosts and other unknown names, not aliases."
)
_keep_owners = click.option("--keep-owners", is_flag=True, help="Show tenants and subjects, not aliases.")


class _RendersByDefault(click.Group):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        named = not args or args[0] in self.commands or args[0] in ctx.help_option_names
        if not named and args[0].isalpha() and not os.path.exists(args[0]):
            raise click.UsageError(
                f"{args[0]} is no report or command{suggestion(args[0], self.commands)}", ctx
            )
        return super().parse_args(ctx, args if named else ["render", *args])


@click.group("report", cls=_RendersByDefault)
def command() -> None:
    """Render, merge, compare and publish reports, or repeat a finding.

    `report FILE` is `report render FILE`.
    """


@command.command("render")
@click.argument("report", type=_EXISTING)
@click.option(
    "--format",
    "formats",
    multiple=True,
    type=click.Choice(FORMATS, case_sensitive=False),
    help="Only this; `json` is a copy fit to publish. Default: all but json.",
)
@click.option(
    "--out",
    type=click.Path(file_okay=False, allow_dash=True, path_type=Path),
    help="A folder, or - to print one format. Default: beside the report.",
)
@click.option("--name", help="What to call the target.")
@click.option(
    "--github-summary", is_flag=True, help="Also add the Markdown to this GitHub Actions step's summary."
)
@_keep_hosts
@_keep_owners
def render_(
    report: Path,
    formats: tuple[str, ...],
    out: Path | None,
    name: str | None,
    github_summary: bool,
    **keep: bool,
) -> None:
    """Render REPORT (a file, or a run's folder) as HTML, Markdown, JUnit XML and SVG badges."""
    public = Publisher(**keep).publish(read_report(report))
    if name:
        public.target.name, public.target.key = name, ""
    files = render(public, formats or FORMATS[:-1])
    if github_summary:
        if not (summary := os.environ.get("GITHUB_STEP_SUMMARY")):
            raise InputError("--github-summary needs GITHUB_STEP_SUMMARY, which GitHub Actions sets")
        with open(summary, "a", encoding="utf-8") as file:
            file.write(render(public, ["markdown"])["report.md"])
    if str(out) == "-":
        if len(files) != 1:
            raise click.UsageError("--out - prints one --format, other than badges.")
        return click.echo(files.popitem()[1], nl=False)
    folder = out or (report if report.is_dir() else report.parent)
    for file in write_files(folder, files):
        click.echo(file)


@command.command("merge", cls=MergingCommand)
@click.argument("shards", nargs=-1, required=True, type=_EXISTING)
@out_option
@accept_partial_option
def merge_(shards: tuple[Path, ...], out: Path, accept_partial: bool) -> None:
    """Join all the SHARDS of one run. The exit code is that of the whole run."""
    from .summary import finish

    merged = merge({str(path): read_report(path) for path in shards})
    make_out(out)
    raise SystemExit(finish(merged, out, accept_partial))


@command.command("diff")
@click.argument("old", type=_EXISTING)
@click.argument("new", type=_EXISTING)
def diff_(old: Path, new: Path) -> None:
    """Show regressions and fixes from OLD to NEW. Exits 1 if there is a regression."""
    before, after = read_report(old), read_report(new)
    found = compare(before, after)

    def group(shift: Any) -> tuple[str, str, str]:
        return shift.check, shift.was, shift.now

    for title, shifts in (
        ("Regressions", found.regressions),
        ("Fixes", found.fixes),
        ("Other changes", found.other),
    ):
        if shifts:
            click.echo(f"{title}:")
        for (check, was, now), same in groupby(sorted(shifts, key=group), group):
            subjects = some([shift.subject for shift in same], 6)
            click.echo(printable(f"  {check}: {was} -> {now}" + (f" ({subjects})" if subjects else "")))
    click.echo(
        f"{counted(len(found.regressions), 'regression')}, {counted(len(found.fixes), 'fix', 'fixes')}; "
        f"verdict {before.verdict} -> {after.verdict}"
    )
    raise SystemExit(bool(found.regressions))


@command.command("site")
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--out", type=_FOLDER, default="site", show_default=True)
@click.option("--title", default="Hermes conformance reports", show_default=True)
@_keep_hosts
@_keep_owners
def site(folder: Path, out: Path, title: str, **keep: bool) -> None:
    """Build a static site from the reports under FOLDER."""
    from ...reports.site import report_files, write_site

    count = write_site(report_files(folder), out, title, **keep)
    click.echo(f"{counted(count, 'report')}: {out / 'index.html'}")


@command.command("repeat")
@click.argument("finding")
@click.option(
    "--report",
    "path",
    type=_EXISTING,
    help="The run's report.json, or its folder. Default: the one here, or else in hermes-report.",
)
@click.pass_context
def repeat(context: click.Context, finding: str, path: Path | None) -> None:
    """Run FINDING (CHECK or CHECK[SUBJECT]) again, with the target and options of its run.

    It writes to the folder `repeat` beside the report, and exits as that run does.
    """
    path = path or (Path() if Path("report.json").exists() else Path("hermes-report"))
    report = read_report(path)
    out = (path if path.is_dir() else path.parent).resolve() / "repeat"
    arguments = [*repeat_arguments(report, finding), "--out", str(out)]
    click.echo(printable(f"Repeating {finding} on {report.target.name}"), err=True)
    with chdir(report.directory if os.path.isdir(report.directory) else "."):
        root = context.find_root()
        root.command.main(arguments, root.info_name)


@command.command("schema")
def schema() -> None:
    """Print the JSON Schema of report.json."""
    click.echo(orjson.dumps(report_schema(), option=orjson.OPT_INDENT_2))
