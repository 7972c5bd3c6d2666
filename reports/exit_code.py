"""What fails a run. The exit code and the JUnit file both follow from this."""

from .model import CheckResult, Report


def fails_the_run(check: CheckResult, report: Report) -> bool:
    """Return whether this record alone keeps the exit code from being 0."""
    if check.status == "error":
        return True
    if check.level != "must":
        return False
    if check.status == "failed":
        if report.command_code is not None and not check.id.startswith("client."):
            return False  # a client's test command is not failed for the faults of its server
        return not (check.findings and all(finding.accepted for finding in check.findings))
    return check.status == "blocked" and not report.accept_partial


def exit_code(report: Report) -> int:
    """Return a run's exit code. One that ended early gives 2, whatever it had found until then."""
    if report.command_code:
        return report.command_code
    statuses = {check.status for check in report.checks if fails_the_run(check, report)}
    if report.stopped:
        return 2
    if "failed" in statuses or report.stale_failures or report.covers_too_little:
        return 1
    return 2 if "error" in statuses else 3 if statuses else 0
