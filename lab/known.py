"""`python -m lab.known RELEASE REPORT…` renews the list from which findings are labelled as known.

The reports are those of `check` on that real release. Several, with other seeds or options, add up.
"""

import argparse
from pathlib import Path

from hermes_testkit.conformance.engine import known_failures
from hermes_testkit.conformance.suites.contract_suite import load_suite
from hermes_testkit.reports import Report, read_report

from . import LabError


def renew(release: str, *reports: Report) -> None:
    for report in reports:
        if report.runner != "check" or not report.target.url:
            raise LabError(f"{report.target.name}: not a report of `check` on a real target")
        if reason := known_failures.why_not_whole(report):
            raise LabError(f"{report.target.name}: {reason}")
    checks = load_suite().checks
    seen = (
        entry for report in reports for entry in known_failures.entries_of(report) if entry.check in checks
    )
    known_failures.write_known(known_failures.RELEASES[release], known_failures.KnownFailures(seen))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("release", choices=known_failures.RELEASES)
    parser.add_argument("reports", nargs="+", type=Path)
    arguments = parser.parse_args()
    renew(arguments.release, *map(read_report, arguments.reports))
