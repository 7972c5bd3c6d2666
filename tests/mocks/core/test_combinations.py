"""The suite, over a set of mocks in which every two settings meet. tests/real adds PostgreSQL."""

from itertools import combinations, product

import pytest

from hermes_testkit.contracts import RELEASES
from hermes_testkit.mocks.personalities import BUILT_IN
from tests.mocks.core.combinations import ADAPTERS, check_combination

# The later releases have catalogs of their own, which tests/mocks/gateway/test_releases.py covers.
ON_PINNED = tuple(name for name in BUILT_IN if name not in RELEASES[1:])
VALUES = ON_PINNED, ("pinned", "changed"), ("memory", "sqlite"), tuple(ADAPTERS)
ROWS = [
    ("contract", "pinned", "sqlite", "server"),
    ("edith-0.4", "changed", "memory", "server"),
    ("contract", "pinned", "memory", "httpx"),
    ("edith-0.4", "changed", "sqlite", "httpx"),
    ("contract", "changed", "memory", "stdio"),
    ("edith-0.4", "pinned", "memory", "stdio"),
    ("hermes-0.21.4", "pinned", "memory", "server"),
    ("hermes-0.21.4", "changed", "sqlite", "httpx"),
    ("hermes-0.21.4", "changed", "memory", "stdio"),
]


def test_every_two_values_meet():
    pairs = {pair for two in combinations(VALUES, 2) for pair in product(*two)}
    met = {pair for row in ROWS for pair in combinations(row, 2)}
    assert pairs - met == {("sqlite", "stdio")}  # --stdio refuses a store


@pytest.mark.parametrize(("like", "contracts", "store", "adapter"), ROWS)
async def test_the_suite_runs(like, contracts, store, adapter, tmp_path, caplog):
    store = f"sqlite:///{tmp_path}/state.db" if store == "sqlite" else store
    await check_combination(like, contracts, store, adapter, tmp_path)
    logged = [record.message for record in caplog.records if record.name == "hermes_testkit.mock"]
    # A check interrupts a turn that waits at a question, on purpose.
    assert [line for line in logged if not line.endswith("was withdrawn: its turn was interrupted")] == []
