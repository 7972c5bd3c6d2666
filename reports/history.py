"""The runs of each target in each environment, at addresses that depend on no other run."""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

from .badges import render_badges
from .compare import Comparison, compare
from .model import Report
from .outline import totals
from .problems import RankedProblem, problems
from .text import digest

MAX_TREND = 20  # runs
# Each environment's section of the site, and for a deployment the heading of its card, in their order.
_PLACES = {
    "control-plane": ("Deployments", "Control plane"),
    "process": ("Deployments", "Process"),
    "docker": ("Deployments", "Docker"),
    "kubernetes": ("Deployments", "Kubernetes"),
    "postgres": ("Deployments", "PostgreSQL"),
    "gateway": ("Gateways", ""),
    "model": ("Models", ""),
    "plugin": ("Plugins", ""),
}


@dataclass(frozen=True)
class PublishedRun:
    """A public report and the address of its page."""

    report: Report
    page: str

    @cached_property
    def passed(self) -> int:
        return list(self.report.statuses.values()).count("passed")

    @cached_property
    def total(self) -> int:
        return len(self.report.statuses)

    @cached_property
    def others(self) -> str:
        """What became of the checks that did not pass, the worst first."""
        counts = reversed(totals(self.report).items())
        return ", ".join(f"{count} {status}" for status, count in counts if status != "passed")

    @cached_property
    def problems(self) -> list[RankedProblem]:
        return problems(self.report)


class History:
    """The runs of one target in one environment, the newest first."""

    def __init__(self, folder: str, runs: Iterable[PublishedRun]) -> None:
        self.folder = folder
        self.runs = sorted(runs, key=lambda run: (run.report.started_at, run.page), reverse=True)
        whole = [run for run in self.runs if not run.report.is_narrowed]
        self.latest = whole[0] if whole else None
        self.trend = whole[:MAX_TREND][::-1]
        self.change: Comparison | None = compare(whole[1].report, whole[0].report) if whole[1:] else None
        self.badges = render_badges(self.latest.report if self.latest else None)
        report = self.runs[0].report
        self.name = _name(report) + (f" ({report.target.key})" if report.target.key else "")
        self.environment = _environment(report)
        self.section, heading = _PLACES.get(self.environment, ("Other", ""))
        self.heading = heading or self.name + f", {self.environment}" * (self.section == "Other")


def histories(reports: Iterable[Report]) -> list[History]:
    """Sort public reports into histories, in the order of the site."""
    runs: dict[str, dict[str, PublishedRun]] = defaultdict(dict)
    for report in reports:
        key = report.target.key
        folder = f"{f'target-{key}' if key else _slug(_name(report))}/{_slug(_environment(report))}"
        facts = f"{report.run_id} {report.seconds} {report.shard} {sorted(report.statuses.items())}"
        page = f"{folder}/{_words(report.started_at[:19])}-{digest(facts)}.html"
        runs[folder][page] = PublishedRun(report, page)
    found = [History(folder, its.values()) for folder, its in runs.items()]
    order = [*_PLACES, *(history.environment for history in found)]
    return sorted(found, key=lambda history: (order.index(history.environment), history.name.lower()))


def _name(report: Report) -> str:
    return report.target.name or report.runner


def _environment(report: Report) -> str:
    """A client's or a proxy's run on a target is kept apart from the checks of it."""
    is_ours = report.runner in ("check", "verify", "model", "plugin")
    return report.target.environment if is_ours and report.target.environment else report.runner


def _words(text: str) -> str:
    return re.sub(r"[^a-z0-9]+", "-", text.lower())[:60].strip("-") or "unnamed"


def _slug(name: str) -> str:
    """A name that is fit for an address is its own. Any other gets a digest, so that no two meet."""
    return name if _words(name) == name else f"{_words(name)}-{digest(name)}"
