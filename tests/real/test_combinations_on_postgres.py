"""The suite on PostgreSQL, with each personality, set of contracts and adapter that has a store."""

import pytest

from lab.postgres import postgres
from tests.mocks.core.combinations import check_combination


@pytest.mark.parametrize(
    ("like", "contracts", "adapter"), [("contract", "changed", "httpx"), ("edith-0.4", "pinned", "server")]
)
async def test_the_suite_runs(like, contracts, adapter, tmp_path):
    with postgres() as server:
        await check_combination(like, contracts, server.new_database(), adapter, tmp_path)
