"""The published verifications of the real EDITH, and the list of known findings that is made from them."""

import pytest

from hermes_testkit.conformance.engine import known_failures
from hermes_testkit.conformance.suites.deployment.checks import suite_for
from hermes_testkit.conformance.suites.deployment.setup import ENVIRONMENTS
from hermes_testkit.reports import read_report
from lab import known, publish

EDITH = "EDITH 0.4.0"


def published(environment):
    return read_report(publish.FOLDER / f"edith-0.4.0-{environment}.json")


@pytest.mark.parametrize("environment", ENVIRONMENTS)
def test_a_published_run_is_whole_and_only_its_own_causes_are_known(environment):
    report = published(environment)
    assert not report.ids("excluded") and not known_failures.why_not_whole(report)
    assert report.failed <= suite_for(environment).checks.keys()
    other, *seen = (finding for check in report.checks for finding in check.findings)
    other.cause = "another cause"
    known_failures.label_departures(report)
    assert (other.known, {finding.known for finding in seen}) == ("", {EDITH})


def test_the_list_is_that_of_the_published_runs(monkeypatch, tmp_path):
    listed = known_failures.read_known(known_failures.DEPLOYMENTS[EDITH]).entries
    monkeypatch.setitem(known_failures.DEPLOYMENTS, EDITH, tmp_path / "renewed.json")
    known.renew(EDITH, *map(published, ENVIRONMENTS))
    assert known_failures.read_known(tmp_path / "renewed.json").entries == listed
