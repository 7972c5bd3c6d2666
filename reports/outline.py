"""What every rendering says of a report: totals, the exit code, coverage and what was not verified."""

from collections import Counter, defaultdict
from dataclasses import dataclass

from .exit_code import exit_code, fails_the_run
from .model import WORST_LAST, CheckResult, Depth, Report, Status
from .problems import RankedProblem
from .text import counted

MEANINGS = {
    "conformant": "No required check failed, and none was held back.",
    "partial": "No required check failed, but not everything was verified.",
    "nonconformant": "At least one required check failed.",
}


@dataclass(frozen=True)
class Gap:
    """Checks that did not run, for one reason."""

    status: Status
    reason: str
    unlock: str
    checks: list[CheckResult]

    @property
    def ids(self) -> list[str]:
        return list(dict.fromkeys(check.id for check in self.checks))

    @property
    def what(self) -> str:
        """Its checks, and the subjects too if there is just one check."""
        subjects = some([subject for check in self.checks for subject in check.subjects])
        return some(self.ids, 6) + (f" ({subjects})" if subjects and len(self.ids) == 1 else "")


def totals(report: Report) -> dict[Status, int]:
    """Count checks by their worst status, so that one with a skipped subject does not count as passed."""
    counts = Counter(report.statuses.values())
    return {status: counts[status] for status in WORST_LAST if counts[status]}


def outcome(report: Report) -> str:
    """Say what decided the exit code, or nothing if that is 0 and needs no reason."""
    if not (code := exit_code(report)):
        why = (
            "only the target is at fault"
            if report.command_code == 0
            else "the known-failures file accepts each failure"
        )
        return f"Exit code 0: {why}." * (report.verdict == "nonconformant")
    if report.command_code:
        return f"Exit code {code}: the command ended with it."
    ids: dict[Status, set[str]] = defaultdict(set)
    for check in report.checks:
        if fails_the_run(check, report):
            ids[check.status].add(check.id)
    reasons = {
        1: [
            (len(ids["failed"]), "required check", "failed"),
            (len(report.stale_failures), "known failure", "no longer failed"),
            (int(report.covers_too_little), "coverage threshold", "was missed"),
        ],
        2: [(len(ids["error"]), "check", "ended in an error")],
        3: [(len(ids["blocked"]), "required check", "could not run")],
    }
    why = " and ".join(f"{counted(number, noun)} {verb}" for number, noun, verb in reasons[code] if number)
    causes = {check.reason for check in report.checks if check.id in ids["blocked"] and check.reason}
    if code == 3 and report.runner in ("client", "proxy"):
        why += f", as {' and '.join(sorted(causes))}"
    return f"Exit code {code}: {'the run ended early' if report.stopped else why}."


def problem_counts(found: list[RankedProblem]) -> str:
    """Say in one line how many problems there are of each standing and level."""
    standings, levels = Counter(item.standing for item in found), Counter(item.level for item in found)
    accepted = f", {standings['accepted']} accepted" * bool(standings["accepted"])
    return (
        f"{standings['new']} new, {standings['known']} known{accepted}; "
        f"{levels['must']} must, {levels['should']} should"
    )


def leftovers(report: Report) -> str:
    """Say in one line what stayed on the target."""
    kinds = Counter(item.kind for item in report.leftovers)
    return ", ".join(counted(number, kind) for kind, number in kinds.most_common())


def gaps(report: Report) -> list[Gap]:
    """List what was not verified, worst first. Checks that one flag would unlock are one gap."""
    groups: dict[tuple[Status, str, str], list[CheckResult]] = defaultdict(list)
    for check in report.checks:
        if check.status not in ("passed", "failed"):
            held_back = check.status == "excluded" and check.unlock
            groups[check.status, "" if held_back else check.reason, check.unlock].append(check)
    found = [Gap(*key, checks) for key, checks in groups.items()]
    return sorted(found, key=lambda gap: (-WORST_LAST.index(gap.status), -len(gap.checks)))


def depths(report: Report) -> dict[str, dict[str, Depth]]:
    """Return the coverage of operations and of methods, as far as the run was about them."""
    both = {"Operations": report.coverage.operations, "Methods": report.coverage.methods}
    if report.runner in ("verify", "model", "plugin"):
        return {}
    if report.runner != "check":  # a client may have use for only one of the two
        return {name: table for name, table in both.items() if set(table.values()) - {"untried"}}
    if report.target.environment == "gateway":
        del both["Operations"]
    return {name: table for name, table in both.items() if table}


def depth_line(table: dict[str, Depth]) -> str:
    """Say in one line how many subjects succeeded, were only probed, or were not tried."""
    seen = Counter(table.values())
    rest = "".join(f", {seen[depth]} {depth}" for depth in ("probed", "untried") if seen[depth])
    return f"{seen['succeeded']} of {len(table)} succeeded{rest}"


def some(names: list[str], most: int = 4) -> str:
    """Join the first few distinct names, and count the rest."""
    names = list(dict.fromkeys(filter(None, names)))
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if len(names) > most else "")
