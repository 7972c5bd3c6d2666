"""`python -m lab.isolated python -m lab.record_hermes FOLDER` checks real Hermes, for publishing.

It writes `hermes-VERSION.json` for each version. The runs have default safety.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

from hermes_testkit.reports import Report
from hermes_testkit.reports.files import read_report, render
from hermes_testkit.reports.publishing import Publisher

from . import LabError, hermes
from .waiting import free_port

NOTES = {
    "0.21.4": "Hermes was real, in a third party's build. Its model was the scripted one of hermes-testkit.",
    "0.19.0": "Hermes was real, in its makers' build. It is older than the pinned catalog.",
}


def check(version: str) -> Report:
    address = f"127.0.0.1:{free_port()}"
    scripted = ["--model-listen", address] if version == hermes.PINNED else []
    with (
        hermes.running(version, model_url=f"http://{address}/v1") as server,
        tempfile.TemporaryDirectory() as out,
    ):
        command = [Path(sys.executable).with_name("hermes-testkit"), "check", server.url, "--out", out]
        if (code := subprocess.call([*command, "--timeout", "90", *scripted])) == 2:
            raise LabError(f"the run against Hermes {version} could not be made (exit code {code})")
        report = read_report(Path(out, "report.json"))
    report.target.name = f"Hermes {version}"
    report.target.components["hermes"] = hermes.REQUIREMENTS[version]
    report.target.notes.append(NOTES[version])
    return report


def record(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for version in NOTES:
        public = render(Publisher().publish(check(version)), ["json"])["public.json"]
        (folder / f"hermes-{version}.json").write_text(public, encoding="utf-8")


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit("usage: python -m lab.isolated python -m lab.record_hermes FOLDER")
    record(Path(sys.argv[1]))
