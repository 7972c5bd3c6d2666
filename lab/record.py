"""`python -m lab.isolated python -m lab.record` publishes `check`'s reports of the mock and of Hermes."""

import subprocess
import sys
import tempfile
from pathlib import Path

from hermes_testkit.reports import Report, read_report

from . import ROOT, LabError, hermes, publish
from .waiting import free_port

NOTES = {
    "0.21.4": "Hermes was real, in a third party's build. Its model was the scripted one of hermes-testkit.",
    "0.19.0": "Hermes was real, in its makers' build. It is older than the pinned catalog.",
}


def check(*arguments: str) -> Report:
    with tempfile.TemporaryDirectory() as out:
        command = [Path(sys.executable).with_name("hermes-testkit"), "check", *arguments, "--out", out]
        if subprocess.call(command, cwd=ROOT, stdout=subprocess.DEVNULL) == 2:
            raise LabError("a run could not be made")
        return read_report(Path(out))


def check_hermes(version: str) -> Report:
    """With default safety."""
    address = f"127.0.0.1:{free_port()}"
    scripted = ["--model-listen", address] if version == hermes.PINNED else []
    with hermes.running(version, model_url=f"http://{address}/v1") as server:
        report = check(server.url, "--timeout", "90", *scripted)
    report.target.name = f"Hermes {version}"
    report.target.components["hermes"] = hermes.REQUIREMENTS[version]
    report.target.notes.append(NOTES[version])
    return report


if __name__ == "__main__":
    publish.save(check(), "mock")
    for version in NOTES:
        publish.save(check_hermes(version), f"hermes-{version}")
