"""Records reports in `reports/published/`, saying what was real and what was not."""

import os
from collections.abc import Mapping

from hermes_testkit.reports import Report
from hermes_testkit.reports.files import render
from hermes_testkit.reports.publishing import Publisher

from . import ROOT, hermes

SWITCH = "HERMES_TESTKIT_LAB_PUBLISH"
FOLDER = ROOT / "reports" / "published"
MOCK = (
    "The control plane was the mock of hermes-testkit, not EDITH. This report shows that the checks pass "
    "on the real components listed. It certifies no EDITH release or deployment."
)
HERMES = f"Hermes was real: {hermes.REQUIREMENTS[hermes.PINNED]} from PyPI, a third party's build."
NOTES = {
    "process": [HERMES],
    "docker": [HERMES, "The Docker engine was real. The image was the lab's own, not the vendor's."],
    "kubernetes": [
        HERMES,
        "The cluster was real, with one node and a kubelet. The images were the lab's own. The runtime "
        "bridge was that of hermes-testkit, and was reached by port-forward.",
    ],
    "postgres": [
        "PostgreSQL was real, and was shared by two processes of the mock. All restarts were crashes.",
        f"{HERMES} It stood behind the instance of the session checks, and mock gateways behind the rest.",
    ],
}


def save(report: Report, name: str) -> None:
    """Write a report in its public form as `reports/published/<name>.json`."""
    public = Publisher().publish(report)
    # The lab wrote these itself, of components that are public.
    for field in ("name", "components", "notes"):
        setattr(public.target, field, getattr(report.target, field))
    FOLDER.mkdir(exist_ok=True)
    (FOLDER / f"{name}.json").write_text(render(public, ["json"])["public.json"])


def record(report: Report, components: Mapping[str, str]) -> None:
    """Save a verification of the lab's, if `python -m lab --publish` asked for that."""
    if os.environ.get(SWITCH):
        target = report.target
        target.name = "hermes-testkit mock on real back ends"
        target.notes = [MOCK, *NOTES[target.environment], *target.notes]
        target.components |= {**components, "control plane": f"hermes-testkit mock {report.tool_version}"}
        save(report, target.environment)
