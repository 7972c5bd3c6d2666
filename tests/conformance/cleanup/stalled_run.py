"""`hermes-testkit` with one check, which makes objects of every kind and then waits for a signal."""

import asyncio

from hermes_testkit.conformance.cli.main import main
from hermes_testkit.conformance.suites import contract_suite
from tests.conformance.helpers import make_everything, suite_of


async def stalls(target):
    await make_everything(target)
    print(target.run_id, flush=True)
    await asyncio.Event().wait()


if __name__ == "__main__":
    contract_suite.load_suite = lambda: suite_of(stalls=stalls)
    main()
