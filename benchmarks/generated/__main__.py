"""Scores the checks on mutants that are made by machine.

python -m benchmarks.generated [--side http|gateway] [--sample N] [--write] [GLOB ...]
"""

import asyncio
import pickle
import random
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from fnmatch import fnmatchcase
from itertools import repeat
from pathlib import Path

import click

from hermes_testkit.conformance.clients.http_invariants import ANSWERS

from .faults import READ_EARLIER, Fault, Mutant, all_mutants
from .handlers import subjects
from .running import cases_of, first_failure
from .survey import Survey, take_survey
from .unobservable import why_unobservable

PATIENT = 30  # seconds
SIDES = ("http", "gateway")


def survivors_file(side: str) -> Path:
    """Return the file that lists a side's survivors, one a line, each with any remark after a `#`."""
    return Path(__file__).with_name(f"survivors-{side}.txt")


def listed_survivors(side: str) -> dict[str, str]:
    """Return the lines of that file, by mutant."""
    lines = survivors_file(side).read_text().splitlines()
    return {name: line for line in lines if (name := line.partition("#")[0].strip())}


def likeliest_cases(mutant: Mutant, survey: Survey) -> list[str]:
    """Return the cases in which a mutant acts: those about its handler first, then the quickest."""
    cases = cases_of(subjects()[mutant.subject].side)
    is_replayed = mutant.kind == "stale" and survey.stores_nothing(mutant.subject)
    acting = survey.acts_in.get(mutant._replace(kind="skip-write") if is_replayed else mutant, ())
    names = [name for name in acting if name in cases]
    if mutant.path in READ_EARLIER:  # the healthy mock may refuse these before the handler sees them
        names += [
            name for name, case in cases.items() if case.subject == mutant.subject and name not in names
        ]
    return sorted(
        names,
        key=lambda name: (
            cases[name].check.phase,
            mutant.subject not in cases[name].subjects,
            survey.seconds[name],
        ),
    )


def hunt(
    mutant: Mutant, names: list[str], timeout: float, stores_nothing: bool = False
) -> tuple[str, str] | None:
    """Return the case in which a mutant is first caught, and the check that fails."""
    if not names:
        return None
    cases, fault = cases_of(subjects()[mutant.subject].side), Fault(mutant, stores_nothing)
    caught = asyncio.run(first_failure(fault.wrappers(), map(cases.__getitem__, names), timeout))
    if caught and caught[1] == ANSWERS.id and timeout < PATIENT:  # no mutant is silent; the machine was busy
        return hunt(mutant, names, PATIENT, stores_nothing)
    return caught if fault.has_run else None


def _survey(side: str, kept: Path | None) -> Survey:
    file = kept and kept / f"survey-{side}.pickle"
    if file and file.exists():
        return pickle.loads(file.read_bytes())
    with ProcessPoolExecutor(1) as pool:  # it starts threads, which the workers' forks would wait for in vain
        survey = pool.submit(take_survey, side).result()
    if file:
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(pickle.dumps(survey))
    return survey


@click.command()
@click.argument("globs", nargs=-1)
@click.option("--side", "sides", type=click.Choice(SIDES), multiple=True, default=SIDES)
@click.option("--sample", type=int, metavar="N", help="Try only so many of each side, chosen by --seed.")
@click.option("--seed", default=0, show_default=True)
@click.option("--survivors", is_flag=True, help="Try only the listed survivors.")
@click.option("--write", is_flag=True, help="Bring the lists of survivors up to date with what was tried.")
@click.option("--left-out", is_flag=True, help="Print the mutants that are left out, and why.")
@click.option("--cases", "most", default=60, show_default=True, help="The most cases that one mutant meets.")
@click.option("--timeout", default=3.0, show_default=True, help="Seconds for one request or wait.")
@click.option("--jobs", default=3, show_default=True, help="How many mutants are tried at once.")
@click.option("--keep", type=Path, metavar="DIR", help="Keep the survey here, or use the one that is there.")
def main(
    globs: tuple[str, ...],
    sides: tuple[str, ...],
    sample: int | None,
    seed: int,
    survivors: bool,
    write: bool,
    left_out: bool,
    most: int,
    timeout: float,
    jobs: int,
    keep: Path | None,
) -> None:
    """Try the mutants whose names match GLOBS, such as 'vault.* drop *'. Fail if an unlisted one survives."""
    unlisted: list[str] = []
    for side in sides:
        survey, listed = _survey(side, keep), listed_survivors(side)
        reasons = {mutant: why_unobservable(mutant, survey) for mutant in all_mutants(side)}
        observable = [mutant for mutant, reason in reasons.items() if not reason]
        click.echo(f"{side}: {len(reasons)} mutants, of which {len(observable)} can be observed")
        for mutant, reason in reasons.items() if left_out else ():
            if reason:
                click.echo(f"{mutant!s:<70} left out: {reason}")
        chosen = [
            mutant
            for mutant in observable
            if any(fnmatchcase(str(mutant), glob) for glob in globs or "*")
            and (str(mutant) in listed or not survivors)
        ]
        if sample is not None:  # a mutant's place in the draw does not depend on the others
            chosen = sorted(chosen, key=lambda mutant: random.Random(f"{seed} {mutant}").random())[:sample]
        plans = [likeliest_cases(mutant, survey)[:most] for mutant in chosen]
        alive: list[Mutant] = []
        with ProcessPoolExecutor(jobs) as pool:
            stateless = [survey.stores_nothing(mutant.subject) for mutant in chosen]
            outcomes = pool.map(hunt, chosen, plans, repeat(timeout), stateless)
            for mutant, plan, caught in zip(chosen, plans, outcomes, strict=True):
                ending = f"caught by {caught[1]} in {caught[0]}" if caught else f"SURVIVED {len(plan)} cases"
                click.echo(f"{mutant!s:<70} {ending}")
                alive += [] if caught else [mutant]
        for kind, count in sorted(Counter(mutant.kind for mutant in chosen).items()):
            click.echo(f"  {kind}: {count - sum(mutant.kind == kind for mutant in alive)} of {count}")
        dead = len(chosen) - len(alive)
        click.echo(f"{side}: caught {dead} of {len(chosen)} ({dead / max(len(chosen), 1):.1%})")
        if write:
            untried = set(map(str, observable)) - set(map(str, chosen))
            names = sorted({*map(str, alive), *(listed.keys() & untried)})
            survivors_file(side).write_text("".join(f"{listed.get(name, name)}\n" for name in names))
        else:
            unlisted += [str(mutant) for mutant in alive if str(mutant) not in listed]
    if unlisted:
        raise click.ClickException(f"these survive and are not listed: {', '.join(unlisted)}")


if __name__ == "__main__":
    main()
