"""What needs programs other than Python: the JavaScript example, and the workflow in the docs."""

import re
import subprocess

from lab import ROOT, actionlint


def test_the_javascript_example():
    assert (
        subprocess.check_output(["node", ROOT / "examples/client.mjs"], text=True) == "Hello, JavaScript.\n"
    )


def test_the_workflow_in_the_docs_passes_actionlint():
    (workflow,) = re.findall(r"```yaml\n(.*?)```", (ROOT / "docs/reports.md").read_text(), re.DOTALL)
    done = subprocess.run([actionlint.PROGRAM, "-"], input=workflow, text=True, capture_output=True)
    assert (done.returncode, done.stdout) == (0, "")
