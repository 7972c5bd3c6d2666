"""Every native check is shown failing on a seeded defect."""

import pytest

from hermes_testkit.mocks.personalities import all_overrides
from tests.conformance.suites.gateway.helpers import findings, native_checks, outcomes, run_native

DEFECTS = {
    name: override.found_by[0]
    for name, override in all_overrides().items()
    if override.kind == "defect" and ".defects.gateway." in override.wrappers[0][1].__module__
}
# An invariant has no traffic of its own, and a check of every method is only needed for one.
CASES = {
    "call-drops-connection": "native.method.succeeds[system.battery]",
    "error-with-null-result": "rpc.unknown-method",
    "errors-sent-twice": "native.session.ids",
    "method-crashes": "native.params.valid[insights.get]",
    "result-field-mistyped": "native.method.succeeds[session.history]",
    "event-field-mistyped": "gateway.seq",
    "event-not-in-catalog": "native.turn.text",
    "approval-command-mistyped": "native.approval.deny",
    "method-always-refuses": "native.method.succeeds[session.status]",
    "flags-crash-together": "native.params.valid[session.create]",
    "flag-crashes": "native.params.valid[session.list]",
    "null-refused": "native.params.valid[session.list]",
    "mistyped-param-taken": "native.params.types[terminal.resize]",
}


def test_every_native_check_has_a_defect():
    assert set(DEFECTS.values()) == native_checks()


@pytest.mark.parametrize("name", DEFECTS)
async def test_defect_is_caught_by_its_check(name):
    timeout = (
        2 if name in ("attach-evicts-others", "events-need-a-client") else 30
    )  # only a deadline shows these
    report = await run_native(only=(CASES.get(name, DEFECTS[name]),), defects=(name,), timeout=timeout)
    assert DEFECTS[name] in outcomes(report, "failed")
    assert not outcomes(report, "error")


async def test_params_are_shrunk_to_the_fields_that_matter():
    report = await run_native(only=(CASES["flags-crash-together"],), defects=("flags-crash-together",))
    [finding] = findings(report, "native.params.valid")
    assert finding.exchange["request"]["params"].keys() == {"title", "hidden", "room_plumbing"}


async def test_sequence_is_shrunk_to_the_steps_that_matter():
    report = await run_native(only=("native.session.machine",), defects=("undo-drops-one-message",))
    [finding] = findings(report, "native.session.machine")
    steps = finding.observed.partition("create(")[2].split("; ")[1:]
    assert [step.partition("(")[0] for step in steps] == ["undo"]
