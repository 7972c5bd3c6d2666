"""The state machines report a short sequence, not the one that they stumbled on."""

import re

import pytest

from hermes_testkit.conformance.engine.options import Options
from hermes_testkit.conformance.suites.run import run_check


@pytest.mark.parametrize(
    ("check", "defect", "steps"),
    [
        ("instances.sequences", "if-match-ignored", 1),
        ("leases.sequences", "stale-release-frees-successor", 4),
    ],
)
async def test_a_failing_sequence_is_shrunk(check, defect, steps):
    report = await run_check(Options(only=(check,), defects=(defect,)))
    (finding,) = [finding for result in report.checks if result.id == check for finding in result.findings]
    assert 0 < len(re.findall(r"\w+\(", finding.observed.partition("after:")[2])) <= steps
    assert report.leftovers == []
