"""The table of writes and reads, as the test of the mock's state and of what a run leaves."""

import pytest

from hermes_testkit.conformance.engine.options import UNLOCKABLE
from hermes_testkit.conformance.suites.gateway.state.checks import FAMILIES
from hermes_testkit.conformance.suites.gateway.state.patterns import Rows, Whole, matches, repeats
from hermes_testkit.mocks.gateway import LocalConnection
from tests.conformance.suites.gateway.helpers import outcomes, run_native

CHECKS = {f"native.state.{family.name}" for family in FAMILIES} | {"native.state.machine"}
LISTS = ("profiles.list", "projects.list", "vault.list", "mcp.servers.list", "session.list", "groups.list")


async def test_mock_keeps_what_is_written_by_every_method_of_the_table():
    report = await run_native(only=("native.state",))
    assert outcomes(report, "passed").keys() >= CHECKS
    assert not outcomes(report, "failed")
    succeeded = {name for name, depth in report.coverage.methods.items() if depth == "succeeded"}
    assert {name for family in FAMILIES for name in family.methods.split()} <= succeeded


async def test_run_on_anothers_gateway_passes_and_removes_what_it_made(start_mock):
    mock, url = await start_mock()
    client = LocalConnection(mock.gateway)
    client.open()
    before = [await client.call(method, {}) for method in (*LISTS, "delegation.status", "model.options")]
    report = await run_native(url=url, only=("native.state",), allow=frozenset(UNLOCKABLE), examples=1)
    assert outcomes(report, "passed").keys() >= CHECKS
    assert not outcomes(report, "failed") and not report.leftovers
    assert [
        await client.call(method, {}) for method in (*LISTS, "delegation.status", "model.options")
    ] == before


async def test_conversations_ask_for_the_scripted_model_and_not_for_a_real_one(start_mock):
    _, url = await start_mock()
    report = await run_native(url=url, only=("native.state.conversations",))
    [check] = [check for check in report.checks if check.id == "native.state.conversations"]
    assert (check.status, check.unlock) == ("excluded", "--model-listen HOST:PORT")


async def test_default_run_finds_an_inverted_switch(start_mock):
    _, url = await start_mock(defects=["hidden-inverted"])
    report = await run_native(url=url, only=("native.state",))
    assert outcomes(report, "failed").keys() == {"native.state.sessions"}


@pytest.mark.parametrize(
    ("ids", "holds"),
    [
        (["run-a", "theirs", "run-b"], True),
        (["run-a"], False),
        (["run-b", "run-a"], False),
        (["run-a", "run-b", "run-deleted"], False),
        (["run-a", "run-b", "theirs", "theirs"], False),
    ],
)
def test_rows_are_the_runs_own_once_and_in_order(ids, holds):
    pattern = Rows("id", {"run-a": {}, "run-b": {}}, ["run-"], ordered=True)
    assert matches(pattern, [{"id": id} for id in ids]) is holds


def test_field_that_no_write_names_must_stay():
    pattern = Whole({"name": "a"}, {}, varying=("updated",))
    assert matches(pattern, {"name": "a", "created": 1, "updated": 1})
    assert matches(pattern, {"name": "a", "created": 1, "updated": 2})
    assert not matches(pattern, {"name": "a", "created": 2})


def test_repeats_are_found_at_any_depth_but_not_in_a_users_arguments():
    found = repeats({"rows": [{"tools": ["a", "a"], "args": ["-v", "-v"]}]})
    assert [mismatch.path for mismatch in found] == ["rows[].tools"]
