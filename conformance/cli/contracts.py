"""`hermes-testkit contracts`: import and compare contracts."""

from collections import Counter
from dataclasses import replace
from itertools import groupby
from pathlib import Path
from tempfile import TemporaryDirectory

import click
import orjson
from click.core import ParameterSource

from ...contracts import Contracts, InputError, load
from ...contracts.diff import Change, affecting, diff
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
@click.option("--breaking", is_flag=True, help="Leave out the compatible changes.")
@click.option("--json", "as_json", is_flag=True, help="Print the changes as JSON.")
def diff_(old: str, new: str, coverage: Path | None, breaking: bool, as_json: bool) -> None:
    """List what changes from OLD to NEW, each a file, a folder or `pinned`. Exits 1 on a break."""
    before, after = load(old, complete=False), load(new, complete=False)
    if Path(new).is_file():
        before = _same_documents(before, after)
    if Path(old).is_file():
        after = _same_documents(after, before)
    if not (before.operations and after.operations) and not (before.methods and after.methods):
        raise InputError(
            "nothing to compare: one side has only HTTP documents, the other only a gateway catalog"
        )
    changes = diff(before, after)
    if coverage:
        seen = read_report(coverage).coverage
        changes = affecting(
            changes, {name for name, depth in (seen.operations | seen.methods).items() if depth != "untried"}
        )
    shown = [change for change in changes if change.breaking or not breaking]
    click.echo(
        orjson.dumps(shown, option=orjson.OPT_INDENT_2) if as_json else printable(_listing(shown, changes))
    )
    raise SystemExit(any(change.breaking for change in changes))


def _same_documents(whole: Contracts, file: Contracts) -> Contracts:
    """One file is compared with the document that has its operations, not with the whole set."""
    documents = {item.document for name, item in whole.operations.items() if name in file.operations}
    kept = {name: item for name, item in whole.operations.items() if item.document in documents}
    return replace(whole, operations=kept or whole.operations)


def _listing(shown: list[Change], changes: list[Change]) -> str:
    lines = []
    for title, wanted in (("Breaking", True), ("Compatible", False)):
        section = [change for change in shown if change.breaking == wanted]
        lines += [f"{title}:"] * bool(section)
        for (area, subject), group in groupby(section, lambda change: (change.area, change.subject)):
            items = list(group)
            lines.append(f"  {items[0].kind if not items[0].part else 'changed'} {area} {subject}")
            for item in filter(lambda item: item.part, items):
                what = (
                    item.detail
                    if item.kind == "changed"
                    else item.kind + (f" ({item.detail})" if item.detail else "")
                )
                lines.append(f"      {f'{item.part} {item.field}'.strip()}: {what}")
    subjects = {
        (change.area, change.subject, "changed" if change.part else change.kind) for change in changes
    }
    for area in sorted({area for area, _, _ in subjects}):
        counts = Counter(kind for other, _, kind in subjects if other == area)
        lines.append(
            f"{area.capitalize()}s: "
            + ", ".join(f"{counts[kind]} {kind}" for kind in ("added", "removed", "changed"))
        )
    broken = sum(change.breaking for change in changes)
    return "\n".join(
        [*lines, f"{broken} breaking, {len(changes) - broken} compatible" if changes else "No changes"]
    )
