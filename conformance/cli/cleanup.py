"""`hermes-testkit cleanup`."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from ...contracts import InputError
from ..engine.options import STDIO_URL, Options
from ..safety.ledger import RUN_ID, Ledger
from .applicable import refuse, refuse_beside_route, refuse_empty
from .hangup import surviving_hangup
from .target_options import build_options, config_option, connection_options, gateway_options

_FROM_LEDGER = ("url", "url_for", "share_token", "owner", "other_owner", "instance")


@click.command("cleanup")
@click.argument("source", metavar="[LEDGER|DIR|URL]", default="hermes-report")
@click.option("--run", "run_id", type=str.lower, metavar="ID", help="The run's id, as its report has it.")
@click.option("--url", help="Where the ledger's target is now, if it has moved.")
@click.option("--dry-run", is_flag=True, help="List what would be removed, and change nothing.")
@gateway_options
@connection_options
@config_option
def command(source: str, dry_run: bool, **values: Any) -> None:
    """Remove what a run left on a target, and nothing of any other run.

    Give the run's ledger, the folder that holds ledgers in it or one level down (default: hermes-report),
    or, from another machine, the target's URL (or `stdio:`) with --run.
    Tokens come from the environment, as for `check`.
    A run that had --login or --stdio needs it again, since a ledger holds neither.

    Exit codes: 0 nothing is left; 1 something is; 2 the cleanup could not be made.
    """
    from .running import run_async

    context = click.get_current_context()
    refuse_empty(context)
    context.with_resource(surviving_hangup())
    options = build_options(**values)
    refuse_beside_route(context, options)
    if options.run_id is not None and not RUN_ID.fullmatch(options.run_id):
        raise InputError("--run takes a whole run id: htk and ten hexadecimal digits")
    if "://" in source or source == STDIO_URL:
        refuse(context, ["url"], "the URL is already given")
        if options.run_id is None:
            raise InputError("with a URL, say which run to remove: --run ID")
        jobs = [(replace(options, url=source), Ledger(options.run_id))]
    else:
        jobs = [(_completed(options, ledger), ledger) for ledger in _ledgers(Path(source), options.run_id)]
    left, refusals = [], []
    for job in jobs:
        try:
            left.append(run_async(_clean(*job, dry_run)))
        except InputError as refusal:  # the next run may be this token's
            refusals.append(str(refusal))
    if refusals:
        raise InputError("\n".join(dict.fromkeys(refusals)))
    raise click.exceptions.Exit(int(any(left)))


def _ledgers(path: Path, run_id: str | None) -> list[Ledger]:
    # A run whose ledger is empty got no further than opening it.
    found = (*path.glob("ledger-*.jsonl"), *path.glob("*/ledger-*.jsonl"))
    files = sorted(file for file in found if file.stat().st_size) if path.is_dir() else [path]
    ledgers = [ledger for ledger in map(Ledger.read, files) if run_id in (None, ledger.run_id)]
    if run_id and not ledgers:
        raise InputError(f"{path} has no ledger of run {run_id}; give the target's URL instead")
    if not ledgers:
        click.echo(f"No ledger in {path}: nothing is left.")
    if len({ledger.about.get("url") for ledger in ledgers}) > 1:
        runs = ", ".join(f"{ledger.run_id} on {ledger.about.get('url')}" for ledger in ledgers)
        raise InputError(f"one token must not go to several targets; choose with --run: {runs}")
    running = [ledger for ledger in ledgers if ledger.is_in_use()]
    for ledger in running:
        click.echo(f"Run {ledger.run_id} is still going, and is spared.")
    return [ledger for ledger in ledgers if ledger not in running]


def _completed(options: Options, ledger: Ledger) -> Options:
    """What the command line leaves open comes from the ledger."""
    if options.stdio_command and ledger.about.get("url") != STDIO_URL:
        raise InputError(f"--stdio cannot take effect: run {ledger.run_id} was on {ledger.about.get('url')}")
    kept = {name: ledger.about[name] for name in _FROM_LEDGER if ledger.about.get(name)}
    options = replace(options, **{name: value for name, value in kept.items() if not getattr(options, name)})
    options = replace(options, run_id=ledger.run_id)
    if options.url is None:
        raise InputError(f"{ledger.file}: it names no target; add --url")
    return options


async def _clean(options: Options, ledger: Ledger, dry_run: bool) -> bool:
    """Returns whether anything is left."""
    from ...reports import printable
    from ..cleanup.control_plane import Cleanup
    from ..cleanup.inventory import spare_strangers
    from ..cleanup.ownership import confirm_owner
    from ..suites.open_target import reach

    async with reach(options, ledger=ledger) as target:
        cleanup = Cleanup(target)
        recorded = ledger.entries()
        for http in cleanup.clients.values():
            await confirm_owner(http, recorded)
        left = [item for http in cleanup.clients.values() for item in await spare_strangers(http)]
        found = await cleanup.find()
        if not dry_run:
            ledger.resume()
            left += await cleanup.run()
            ledger.close(discard=not left)
        verb = "would remove" if dry_run else "removed"
        done = [entry for entry in found if dry_run or entry.gone]
        lines = [f"{verb} {entry.kind} {entry.id}" for entry in done]
        lines += [f"left {item.kind} {item.id}: {item.reason}" for item in left]
        if target.principals and not (ledger.file or found):
            lines.append("Nothing of the run was found. A token sees only its own owner's objects.")
        lines.append(
            f"Run {ledger.run_id}: {verb} {len(done)}" + ("." if dry_run else f", {len(left)} left.")
        )
        click.echo(printable(target.state.redactor.text("\n".join(lines))))
    return bool(left)
