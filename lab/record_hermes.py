"""`python -m lab.isolated python -m lab.record_hermes FOLDER` checks real Hermes, for publishing.

Each version gets a folder of reports. The runs have default safety; 0.21.4 has the scripted model too.
"""

import subprocess
import sys
from pathlib import Path

from . import hermes
from .waiting import free_port

VERSIONS = ("0.21.4", "0.19.0")
FOUND_FAULTS = 1  # the exit code of a finished run against either


def record(version: str, folder: Path) -> int:
    address = f"127.0.0.1:{free_port()}"
    scripted = ["--model-listen", address] if version == hermes.PINNED else []
    with hermes.running(version, model_url=f"http://{address}/v1") as server:
        command = Path(sys.executable).with_name("hermes-testkit")
        return subprocess.call(
            [command, "check", server.url, "--out", folder / f"hermes-{version}", *scripted]
        )


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit("usage: python -m lab.isolated python -m lab.record_hermes FOLDER")
    for wanted in VERSIONS:
        if (code := record(wanted, Path(sys.argv[1]))) > FOUND_FAULTS:
            sys.exit(f"the run against Hermes {wanted} could not be made (exit code {code})")
