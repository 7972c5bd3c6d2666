"""The package as users get it, outside the checkout."""

import json
import re
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
FOLDERS = ["contracts", "reports", "coverage_manifest", "mocks", "conformance"]
UV = Path(sys.executable).with_name("uv")


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    out = tmp_path_factory.mktemp("dist")
    subprocess.run([UV, "build", "--quiet", "--out-dir", out, ROOT], check=True)  # by way of the sdist
    return next(out.glob("*.whl"))


@pytest.fixture
def project(tmp_path):
    """A user's project, with names of its own that are also ours."""
    (tmp_path / "pytest.ini").write_text("[pytest]\nfilterwarnings = error\n")
    (tmp_path / "mocks.py").write_text("MINE = True\n")
    (tmp_path / "contracts").mkdir()
    (tmp_path / "contracts/__init__.py").write_text("MINE = True\n")
    example = re.search(r"```python\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)[1]
    own = "\n\ndef test_own_names():\n    import contracts, mocks\n    assert contracts.MINE and mocks.MINE\n"
    (tmp_path / "test_readme.py").write_text(example + own)
    return tmp_path


def installed(project, *requirements):
    subprocess.run([UV, "venv", "--quiet", "--python", sys.executable, project / ".venv"], check=True)
    subprocess.run(
        [UV, "pip", "install", "--quiet", "--python", project / ".venv", *requirements], check=True
    )
    return lambda program, *args: (
        subprocess.run([project / ".venv/bin" / program, *args], cwd=project).returncode
    )


def test_the_wheel_has_exactly_the_source(wheel):
    tracked = subprocess.check_output(["git", "ls-files", *FOLDERS], cwd=ROOT, text=True).splitlines()
    source = {f"hermes_testkit/{name}" for name in tracked if not name.startswith("reports/published/")}
    assert {name for name in zipfile.ZipFile(wheel).namelist() if ".dist-info/" not in name} == source


def test_the_wheel_runs_the_readme_example_and_the_whole_check(wheel, project):
    run = installed(project, wheel)
    assert run("pytest", "-q", "-W", "error", "--hermes-like", "contract,edith-0.4") == 0
    assert run("hermes-testkit", "check") == 0
    coverage = json.loads((project / "hermes-report/report.json").read_bytes())["coverage"]
    assert [list(coverage[kind].values()).count("succeeded") for kind in ("operations", "methods")] == [
        72,
        219,
    ]


def test_a_users_type_checker_sees_the_types(wheel, project):
    installed(project, wheel)
    (project / "use.py").write_text(
        "from hermes_testkit.conformance import Options, run_check\n"
        "from hermes_testkit.mocks import HermesMock\n"
        "HermesMock(like='edith-0.4').step('jobs').bit_length()\n"
        "HermesMock(liek='edith-0.4')\n"
        "HermesMock().hold('job')\n"
        "Options(sead=1)\n"
        "report = run_check('http://localhost')\n"
    )
    # Without py.typed, these settings would leave every name of ours unknown.
    settings = {
        "typeCheckingMode": "standard",
        "useLibraryCodeForTypes": False,
        "reportMissingTypeStubs": "error",
    }
    (project / "pyrightconfig.json").write_text(json.dumps(settings))
    command = [UV.with_name("basedpyright"), "--outputjson", "--pythonpath", project / ".venv/bin/python"]
    output = subprocess.run([*command, "use.py"], cwd=project, capture_output=True).stdout
    errors = [item for item in json.loads(output)["generalDiagnostics"] if item["severity"] == "error"]
    assert [error["range"]["start"]["line"] + 1 for error in errors] == [4, 5, 6, 7], errors


def test_the_sample_extension_adds_a_check_and_a_personality(wheel, project, tmp_path_factory):
    source = shutil.copytree(ROOT / "examples/extension", tmp_path_factory.mktemp("acme") / "source")
    run = installed(project, wheel, source)
    shutil.rmtree(source)
    for like, code, status in (("contract", 0, "passed"), ("acme-1.0", 1, "failed")):
        assert run("hermes-testkit", "check", "--only", "acme", "--like", like) == code
        checks = json.loads((project / "hermes-report/report.json").read_bytes())["checks"]
        assert [check["status"] for check in checks if check["id"] == "acme.pool-name"] == [status]


def test_a_git_url_runs_the_readme_example(project):
    assert installed(project, f"hermes-testkit @ git+{ROOT.as_uri()}")("pytest", "-q") == 0
