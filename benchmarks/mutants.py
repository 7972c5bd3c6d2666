"""Seeds each defect and departure into the mock, one at a time, and sees that its check reports it.

python -m benchmarks.mutants [NAME_OR_CHECK_GLOB ...]
"""

import asyncio
import logging
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, field
from fnmatch import fnmatchcase

import click

from hermes_testkit.conformance.engine.check import Case
from hermes_testkit.conformance.engine.options import Options
from hermes_testkit.conformance.engine.runner import run_cases
from hermes_testkit.conformance.suites.contract_suite import load_suite
from hermes_testkit.conformance.suites.open_target import open_target
from hermes_testkit.contracts import pinned
from hermes_testkit.mocks.core.registry import Override
from hermes_testkit.mocks.personalities import all_overrides

# Many defects show as something that never happens, so the first try waits only briefly.
# A miss is tried again with every case and more patience.
TIMEOUTS = (3, 20)
# These check the run rather than the mock: they need objects from before it, or a broken set-up.
NOT_BEHAVIOURAL = {"http.fresh-id", "run.set-up"}


@dataclass
class Outcome:
    name: str
    missed_by: list[str]
    subjects: list[str] = field(default_factory=list)  # where it was found
    remarks: list[str] = field(default_factory=list)
    seconds: float = 0


def mutants() -> list[Override]:
    seeded = [item for item in all_overrides().values() if item.kind in ("defect", "departure")]
    return [item for item in seeded if item.suite == "check"]


def cases_for(mutant: Override, *, near: bool) -> list[Case]:
    """Return the cases of its checks; an invariant sees any traffic. `near` keeps only the likeliest."""
    suite = load_suite()
    cases = suite.cases(pinned())
    if all(suite.checks[id].body for id in mutant.found_by):
        cases = [case for case in cases if case.check.id in mutant.found_by]
    elif near:
        on_gateway = not mutant.found_by[0].startswith("http.")
        cases = [case for case in cases if (case.check.applies_to == "gateway") == on_gateway]
    wrapped = {target for target, _ in mutant.wrappers}
    return [case for case in cases if near and not wrapped.isdisjoint(case.subjects)] or cases


async def hunt(mutant: Override, timeout: float, seed: int, *, near: bool = False) -> Outcome:
    """Run the mutant's checks on a mock that has it, until each of them has failed."""
    wanted = set(mutant.found_by)
    async with open_target(Options(defects=(mutant.name,), timeout=timeout, seed=seed)) as target:

        def stop_if_caught(_: Case) -> None:
            if wanted <= {
                record.id for record in target.state.results.records() if record.status == "failed"
            }:
                run.cancel()

        limits = {"concurrency": target.options.at_once, "timeout": 10 * timeout}
        cases = cases_for(mutant, near=near)
        run = asyncio.create_task(
            run_cases(cases, target, target.state.results, on_done=stop_if_caught, **limits)
        )
        await asyncio.wait([run])
    records = [record for record in target.state.results.records() if record.id in wanted]
    failed = [record for record in records if record.status == "failed"]
    return Outcome(
        mutant.name,
        sorted(wanted - {record.id for record in failed}),
        sorted({subject for record in failed for subject in record.subjects}),
        [f"{record.id} {record.status} {record.reason}".strip() for record in records],
    )


def try_mutant(name: str, seed: int) -> Outcome:
    logging.disable(logging.ERROR)  # a seeded crash is not news
    mutant, started = all_overrides()[name], time.monotonic()
    if not mutant.found_by or not load_suite().checks.keys() >= set(mutant.found_by):
        return Outcome(
            name, list(mutant.found_by) or ["any check"], remarks=["`found_by` names no known check"]
        )
    outcome = asyncio.run(hunt(mutant, TIMEOUTS[0], seed, near=True))
    if outcome.missed_by:
        outcome = asyncio.run(hunt(mutant, TIMEOUTS[1], seed))
    outcome.seconds = time.monotonic() - started
    return outcome


def unproven_checks() -> list[str]:
    """Return the checks that no defect or departure is meant to make fail."""
    proven = {id for mutant in mutants() for id in mutant.found_by}
    return sorted(load_suite().checks.keys() - proven - NOT_BEHAVIOURAL)


@click.command()
@click.argument("patterns", nargs=-1)
@click.option("--jobs", default=3, show_default=True, help="How many mutants are tried at once.")
@click.option("--seed", default=0, show_default=True)
@click.option(
    "--schemathesis", type=float, metavar="MINUTES", help="Also score plain Schemathesis, this long."
)
def main(patterns: tuple[str, ...], jobs: int, seed: int, schemathesis: float | None) -> None:
    """Try the mutants whose name or check matches a glob in PATTERNS, or else all of them."""
    chosen = [
        mutant
        for mutant in mutants()
        if not patterns
        or any(fnmatchcase(name, glob) for name in (mutant.name, *mutant.found_by) for glob in patterns)
    ]
    if not chosen:
        raise click.UsageError("no defect, departure or check matches")
    unproven = [] if patterns else unproven_checks()
    load_suite()  # once, before the workers fork
    outcomes = []
    with ProcessPoolExecutor(min(jobs, len(chosen))) as pool:
        for outcome in pool.map(try_mutant, [mutant.name for mutant in chosen], [seed] * len(chosen)):
            outcomes.append(outcome)
            missed = f"MISSED by {', '.join(outcome.missed_by)}: {'; '.join(outcome.remarks):.300}"
            click.echo(
                f"{outcome.name:<44} {outcome.seconds:5.1f} s  {missed if outcome.missed_by else 'caught'}"
            )
    caught = {outcome.name for outcome in outcomes if not outcome.missed_by}
    for kind in ("defect", "departure"):
        names = {mutant.name for mutant in chosen if mutant.kind == kind}
        click.echo(f"{kind.capitalize()}s caught: {len(names & caught)} of {len(names)}")
    if unproven:
        click.echo(f"Checks that no mutant proves: {', '.join(unproven)}")
    if schemathesis:
        from .plain_schemathesis import score

        score({outcome.name: outcome.subjects for outcome in outcomes}, seed, jobs, schemathesis)
    raise SystemExit(bool(unproven) or len(caught) < len(chosen))


if __name__ == "__main__":
    main()
