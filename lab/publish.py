"""Records the lab's reports in `reports/published/`, saying what was real and what was not."""

import os
from collections.abc import Mapping

import msgspec

from hermes_testkit.reports import Report

from . import ROOT, hermes

MOCK = (
    "The control plane was the mock of hermes-testkit, not EDITH. This report shows that the checks pass "
    "on the real components listed. It certifies no EDITH release or deployment."
)
HERMES = f"Hermes was real: {hermes.REQUIREMENTS[hermes.PINNED]} from PyPI, a third party's build."
NOTES = {
    "process": [HERMES],
    "docker": [
        HERMES,
        "The Docker engine was real. The image was built by the lab, and is not the vendor's.",
    ],
    "kubernetes": [
        HERMES,
        "The cluster was real, with one node and a kubelet. The images were built by the lab. The runtime "
        "bridge was that of hermes-testkit, and was reached by port-forward.",
    ],
    "postgres": [
        "PostgreSQL was real, and was shared by two processes of the mock. Both restarts were crashes. "
        "The gateways behind the instances were mocks, since no runtime is started here."
    ],
}


def record(report: Report, components: Mapping[str, str]) -> None:
    """Write the report if the lab was asked to publish."""
    if not os.environ.get("HERMES_TESTKIT_LAB_PUBLISH"):
        return
    target = report.target
    target.name = f"hermes-testkit mock on {target.environment}"
    target.notes = [MOCK, *NOTES[target.environment], *target.notes]
    target.components |= {**components, "control plane": f"hermes-testkit mock {report.tool_version}"}
    folder = ROOT / "reports" / "published"
    folder.mkdir(exist_ok=True)
    (folder / f"{target.environment}.json").write_bytes(
        msgspec.json.format(msgspec.json.encode(report), indent=1) + b"\n"
    )
