"""`hermes-testkit contracts`: import and compare contracts."""

from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import click
import orjson
from click.core import ParameterSource

from ...contracts import Contracts, InputError, load
from ...contracts.diff import affecting, diff
from ...contracts.diff_listing import as_markdown, as_text
from ...contracts.importer import read_contracts
from ...contracts.installed import export_catalog
from ...contracts.saving import write_contracts
from ...reports import printable, read_report

_EXISTING = click.Path(exists=True, path_type=Path)


@click.group("contracts")
def command() -> None:
    """Import and compare contracts."""


@command.command("import")
@click.argument("sources", nargs=-1, type=_EXISTING)
@click.option(
    "--hermes",
    type=_EXISTING,
    metavar="PYTHON",
    help="Take the catalog from the Hermes in this interpreter or venv.",
)
@click.option(
    "--out", type=click.Path(file_okay=False, path_type=Path), default="contracts/pinned", show_default=True
)
def import_(sources: tuple[Path, ...], hermes: Path | None, out: Path) -> None:
    """Keep the wire facts of the OpenAPI and OpenRPC documents in SOURCES (files or folders)."""
    if not sources and not hermes:
        raise click.UsageError("Name a file or folder of contracts, or --hermes PYTHON.")
    source = click.get_current_context().get_parameter_source("out")
    if source is ParameterSource.DEFAULT and (out.parent / "importer.py").exists():
        raise click.UsageError(f"{out} is the set that hermes-testkit ships; name a folder with --out.")
    with TemporaryDirectory() as scratch:
        imported = read_contracts([*sources, *([export_catalog(hermes, Path(scratch))] if hermes else [])])
    kept, unlabelled = write_contracts(imported, out)
    contracts = imported.contracts
    for source in contracts.sources:
        repairs = f"  (repairs: {', '.join(source.repairs)})" if source.repairs else ""
        click.echo(printable(f"{source.name}.json  from {source.file}{repairs}"))
    for notice in imported.notices:
        click.echo(printable(notice))
    if kept:
        click.echo(
            printable(f"Kept the labels in effects.json that differ from the import's: {', '.join(kept)}")
        )
    if unlabelled:
        click.echo(
            f"{unlabelled} have no effect label and need --allow exec,external; label them in effects.json."
        )
    click.echo(
        f"Wrote {len(contracts.operations)} operations, {len(contracts.methods)} methods, "
        f"{len(contracts.server_requests)} server requests "
        f"and {len(contracts.notifications)} notifications to {out}"
    )


@command.command("diff")
@click.argument("old")
@click.argument("new")
@click.option(
    "--coverage", type=_EXISTING, metavar="REPORT", help="Show only what affects the client of this report."
)
@click.option("--breaking", is_flag=True, help="Leave out the changes that are not breaking.")
@click.option("--strict", is_flag=True, help="Count what breaks only strict decoders as breaking.")
@click.option("--json", "as_json", is_flag=True, help="Print the changes as JSON.")
@click.option("--markdown", is_flag=True, help="Print the changes as Markdown.")
def diff_(
    old: str, new: str, coverage: Path | None, breaking: bool, strict: bool, as_json: bool, markdown: bool
) -> None:
    """List what changes from OLD to NEW. Exits 1 on a break.

    Each is a file, a folder, `pinned`, or a release such as hermes-0.22.2.
    """
    if as_json and markdown:
        raise click.UsageError("Choose --json or --markdown, not both.")
    before, after = load(old, complete=False), load(new, complete=False)
    if Path(new).is_file():
        before = _same_documents(before, after)
    if Path(old).is_file():
        after = _same_documents(after, before)
    if not (before.operations and after.operations) and not (before.methods and after.methods):
        raise InputError(
            "nothing to compare: one side has only HTTP documents, the other only a gateway catalog"
        )
    changes = diff(before, after, strict=strict)
    if coverage:
        seen = read_report(coverage).coverage
        called = {name for name, depth in (seen.operations | seen.methods).items() if depth != "untried"}
        if not called:
            raise InputError(f"--coverage: {coverage} records no call, so it cannot show what is affected")
        changes = affecting(changes, called)
    shown = [change for change in changes if change.breaking or not breaking]
    if as_json:
        click.echo(orjson.dumps(shown, option=orjson.OPT_INDENT_2))
    else:
        click.echo(printable((as_markdown if markdown else as_text)(shown, changes)))
    raise SystemExit(int(any(change.breaking for change in changes)))


def _same_documents(whole: Contracts, file: Contracts) -> Contracts:
    """One file is compared with the document that has its operations, not with the whole set."""
    documents = {item.document for name, item in whole.operations.items() if name in file.operations}
    kept = {name: item for name, item in whole.operations.items() if item.document in documents}
    return replace(whole, operations=kept or whole.operations)
