"""The commands of the documented workflow, against a remote target that cannot call back."""

import os
import re
import subprocess

import pytest
import yaml

from lab import ROOT, plane
from lab.isolated import require_isolation

REMOTE = "192.0.2.19"  # an address of this network namespace that is not loopback
(WORKFLOW,) = re.findall(r"```yaml\n(.*?)```", (ROOT / "docs/reports.md").read_text(), re.DOTALL)
STEPS = yaml.safe_load(WORKFLOW)["jobs"]["check"]["steps"]


@pytest.mark.parametrize(("options", "code"), [([], 0), (["--like=edith-0.4"], 1)])
def test_it_is_green_for_a_sound_target_and_publishes_either_way_and_twice(tmp_path, options, code):
    require_isolation("This test")
    subprocess.run(["ip", "address", "replace", f"{REMOTE}/32", "dev", "lo"], check=True)
    subprocess.run(
        "git init -q --bare origin && git clone -q origin work", shell=True, cwd=tmp_path, check=True
    )
    work, summary = tmp_path / "work", tmp_path / "summary.md"
    _, check, publish, _ = [step["run"] for step in STEPS if "run" in step]

    def run(script, **variables):
        return subprocess.run(["bash", "-ec", script], cwd=work, env=os.environ | variables).returncode

    with plane.running(("first-token", "second-token"), *options, host=REMOTE) as target:
        secrets = {
            "EDITH_URL": target.url,
            "EDITH_OWNER": plane.OWNER,
            "HERMES_TESTKIT_TOKEN": "first-token",
        }
        assert run(check, **secrets) == code
    for attempt in "12":
        github = {"GITHUB_RUN_ID": "7", "GITHUB_RUN_ATTEMPT": attempt, "GITHUB_STEP_SUMMARY": str(summary)}
        assert run(publish, **github) == 0
    badge = (work / "site/staging/control-plane/badge-verdict.svg").read_text()
    assert ("nonconformant" in badge) == bool(code)
    published = [summary, *work.glob("site/**/*.*"), *work.glob("runs/*/*")]
    assert [file.name for file in published if re.search(f"{REMOTE}|first-token", file.read_text())] == []


def test_each_attempt_deploys_an_artifact_of_its_own():
    upload, deploy = [step["with"] for step in STEPS if "-pages" in step.get("uses", "")]
    assert upload["name"] == deploy["artifact_name"] and "github.run_attempt" in upload["name"]
