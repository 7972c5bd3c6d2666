"""`hermes-testkit manifest`: how each operation and method is served and checked."""

from collections import defaultdict
from pathlib import Path

import click

from ...contracts import load, read_document, write_atomically
from ...coverage_manifest import CHECKED_IN, build_manifest, dump_manifest, faults_of
from ...mocks import mock  # noqa: F401  (registers the handlers)
from ...mocks.core.registry import METHODS, OPERATIONS
from ...mocks.gateway.rpc.answers import PLAIN_ANSWERS
from ...reports import printable, read_report
from ..suites.contract_suite import load_suite
from .shared import contracts_option

SHOWN_FAULTS = 20


@click.command("manifest")
@click.option(
    "--check", is_flag=True, help="Exit 1 if the stored manifest is stale, or anything has no entry."
)
@click.option("--write", is_flag=True, help="Store the manifest.")
@click.option("--json", "as_json", is_flag=True, help="Print the whole manifest.")
@click.option(
    "--file",
    type=click.Path(dir_okay=False, path_type=Path),
    help="The stored manifest, if not the package's own.",
)
@click.option("--report", type=click.Path(exists=True, path_type=Path), help="Add how deep this run got.")
@contracts_option
def command(
    check: bool, write: bool, as_json: bool, file: Path | None, report: Path | None, contracts: str | None
) -> None:
    """Show each operation's and method's SDK path, how the mock serves it, and which checks cover it."""
    if write and (contracts or report) and not file:
        raise click.UsageError("With --contracts or --report, --write needs a --file of its own.")
    if write and check:
        raise click.UsageError("--check cannot fail after --write; give one of them.")
    if file and not (write or check):
        raise click.UsageError("--file cannot take effect without --check or --write.")
    if write and file and file.exists() and not _is_manifest(file):
        raise click.UsageError(f"{file} is no manifest; move it, or choose another --file.")
    loaded = load(contracts)
    subjects: dict[str, set[str]] = defaultdict(set)
    for case in load_suite().cases(loaded):
        subjects[case.check.id].update(case.subjects)
    manifest = build_manifest(
        loaded, {*OPERATIONS, *METHODS}, subjects, read_report(report) if report else None, PLAIN_ANSWERS
    )
    if write:
        write_atomically(file or CHECKED_IN, dump_manifest(manifest))
    if as_json:
        click.echo(dump_manifest(manifest), nl=False)
    for kind in () if as_json else ("operations", "methods"):
        entries = manifest[kind].values()
        counts = [f"{sum(entry['served'] == 'stateful' for entry in entries)} of {len(entries)} stateful"]
        counts.append(f"{sum(bool(entry['checks']) for entry in entries)} checked")
        counts += [f"{sum(entry['depth'] == 'succeeded' for entry in entries)} succeeded"] if report else []
        click.echo(f"{kind.capitalize()}: {', '.join(counts)}")
    if check and (faults := faults_of(read_document(file or CHECKED_IN), manifest)):
        listing = printable("\n".join(faults[:SHOWN_FAULTS]))
        click.echo(
            f"{listing}\n{len(faults)} faults; `hermes-testkit manifest --write` renews the entries", err=True
        )
        raise SystemExit(1)


def _is_manifest(file: Path) -> bool:
    stored = read_document(file)
    return isinstance(stored, dict) and {"operations", "methods"} <= stored.keys()
