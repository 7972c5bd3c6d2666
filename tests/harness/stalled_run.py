"""`hermes-testkit` with one check, which makes objects of every kind and then waits for a signal."""

import asyncio

from hermes_testkit.conformance import checks
from hermes_testkit.conformance.cli import main
from tests.harness.helpers import make_everything, suite_of


async def stalls(target):
    await make_everything(target)
    print(target.run_id, flush=True)
    await asyncio.Event().wait()


if __name__ == "__main__":
    checks.load_suite = lambda: suite_of(stalls=stalls)
    main()
