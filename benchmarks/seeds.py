"""Looks for false alarms: the healthy mock and its variant must be conformant on every seed.

python -m benchmarks.seeds [--seeds 20]
"""

import asyncio
from concurrent.futures import ProcessPoolExecutor
from itertools import product

import click

from hermes_testkit.conformance.engine.options import Options
from hermes_testkit.conformance.suites.run import run_check


def complaints(seed: int, variant: bool) -> list[str]:
    """All that one run reports other than a pass."""
    report = asyncio.run(run_check(Options(seed=seed, variant=variant)))
    unwell = [check for check in report.checks if check.status not in ("passed", "unsupported")]
    lines = [f"{check.id} {check.status} {', '.join(check.subjects):.80} {check.reason}" for check in unwell]
    lines += [f"  {found.expected}; {found.observed}" for check in unwell for found in check.findings]
    return lines + [f"left behind: {left.kind}, {left.reason}" for left in report.leftovers]


@click.command()
@click.option("--seeds", default=20, show_default=True)
@click.option("--jobs", default=2, show_default=True, help="How many runs are made at once.")
def main(seeds: int, jobs: int) -> None:
    runs, clean = list(product(range(seeds), (False, True))), 0
    with ProcessPoolExecutor(jobs) as pool:
        for (seed, variant), lines in zip(runs, pool.map(complaints, *zip(*runs, strict=True)), strict=True):
            click.echo(
                "\n  ".join([f"seed {seed}{', variant' * variant}: {'' if lines else 'clean'}", *lines])
            )
            clean += not lines
    click.echo(f"Clean runs: {clean} of {len(runs)}")
    raise SystemExit(clean < len(runs))


if __name__ == "__main__":
    main()
