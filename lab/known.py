"""`python -m lab.known RELEASE REPORT…` renews the list from which findings are labelled as known.

The reports are those of `check` on that real release, or else all of `verify`, which has a list of its own.
Several, with other seeds or options, add up.
"""

import argparse
from pathlib import Path

from hermes_testkit.conformance.engine import known_failures
from hermes_testkit.conformance.suites.contract_suite import load_suite
from hermes_testkit.conformance.suites.deployment.checks import suite_for
from hermes_testkit.reports import Report, read_report

from . import LabError


def renew(release: str, *reports: Report) -> None:
    runner = "verify" if reports[0].runner == "verify" else "check"
    lists = known_failures.DEPLOYMENTS if runner == "verify" else known_failures.RELEASES
    if release not in lists:
        raise LabError(f"{release} has no list for `{runner}`")
    for report in reports:
        if report.runner != runner or not report.target.url:
            raise LabError(f"{report.target.name}: not a report of `{runner}` on a real target")
        if reason := known_failures.why_not_whole(report):
            raise LabError(f"{report.target.name}: {reason}")
    suites = (
        [suite_for(each.target.environment) for each in reports] if runner == "verify" else [load_suite()]
    )
    checks = {id for suite in suites for id in suite.checks}
    seen = (
        entry for report in reports for entry in known_failures.entries_of(report) if entry.check in checks
    )
    known_failures.write_known(lists[release], known_failures.KnownFailures(seen))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("release", choices=known_failures.RELEASES)
    parser.add_argument("reports", nargs="+", type=Path)
    arguments = parser.parse_args()
    renew(arguments.release, *map(read_report, arguments.reports))
