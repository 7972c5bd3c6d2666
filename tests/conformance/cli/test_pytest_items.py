"""The checks run as pytest items."""

import subprocess
import sys

import pytest

from hermes_testkit.reports import read_report, write_report
from tests.conformance.helpers import TOKEN
from tests.reports import samples

CONFTEST = """
from hermes_testkit.conformance.cli import pytest_items
from hermes_testkit.conformance.engine.check import SHOULD, Blocked, Excluded, Failed, Suite, check

pytest_items.load_suite = lambda: Suite("check", [ends, advice])
ENDINGS = {"fails": Failed("a", "b"), "blocked": Blocked("why"), "excluded": Excluded("why", "--allow exec")}

@check("demo.ends", source="a test", each=lambda _: ["passes", *ENDINGS])
async def ends(target, subject):
    (await target.http.call("listPools")).expect_ok()
    if subject in ENDINGS:
        raise ENDINGS[subject]

@check("demo.advice", source="a test", level=SHOULD)
async def advice(target):
    raise Failed("a", "b")
"""


@pytest.fixture
def run(pytester, monkeypatch):
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    pytester.makeconftest(CONFTEST)
    return lambda *arguments: pytester.runpytest_subprocess(
        "-p", "hermes_testkit.conformance.cli.pytest_plugin", *arguments
    )


def test_each_outcome_has_its_own_pytest_outcome_also_under_xdist(run, pytester):
    result = run("--hermes-check", "-p", "xdist.plugin", "-n", "2")
    result.assert_outcomes(passed=1, failed=2, skipped=1, xfailed=1)
    reports = [read_report(folder) for folder in pytester.path.glob("hermes-report/gw*")]
    assert set().union(*(report.failed for report in reports)) == {"demo.ends", "demo.advice"}


def test_k_selects_and_the_arguments_are_those_of_check(run, pytester):
    result = run("--hermes-check=--accept-partial", "-k", "passes or blocked")
    result.assert_outcomes(passed=1, skipped=1, deselected=3)
    report = read_report(pytester.path / "hermes-report")
    statuses = {s: check.status for check in report.checks if check.id == "demo.ends" for s in check.subjects}
    assert statuses == {"passes": "passed", "blocked": "blocked", "fails": "excluded", "excluded": "excluded"}
    assert (report.verdict, report.coverage.operations["listPools"]) == ("partial", "succeeded")


def test_a_file_of_arguments_gives_each_case_a_path(run, pytester):
    (pytester.path / "known.yaml").write_text("version: 1\nfailures:\n  demo.ends: [fails, passes]\n")
    (pytester.path / "mock.hermes-check").write_bytes(
        b"\xef\xbb\xbf# ours\r\n--known-failures known.yaml\r\n"
    )
    result = run("mock.hermes-check::demo.ends[fails]", "mock.hermes-check::demo.ends[passes]")
    result.assert_outcomes(xfailed=1, failed=1)
    result.stdout.fnmatch_lines(["*it now passes*"])


def test_the_plugin_and_the_help_load_nothing_heavy():
    code = (
        "import sys, hermes_testkit.conformance.cli.pytest_plugin, hermes_testkit.conformance.cli.check;"
        "print({'aiohttp', 'websockets', 'hypothesis', 'rich', 'yaml'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_a_path_after_the_option_is_a_path(run, pytester):
    pytester.makepyfile(**{"mine/test_in": "def test_passes(): pass", "test_out": "def test_passes(): 1 / 0"})
    run("--hermes-check", "mine", "-k", "passes").assert_outcomes(passed=2, deselected=4)


@pytest.mark.parametrize("in_file", [False, True])
def test_backslashes_and_hashes_are_text(run, pytester, in_file):
    arguments = r"--out a\b#c --only demo.ends[passes]"
    if in_file:
        (pytester.path / "mock.hermes-check").write_text(f"# it's ours\n{arguments}  # --plan\n")
    run(*([] if in_file else [f"--hermes-check={arguments}"])).assert_outcomes(passed=1)
    assert read_report(pytester.path / r"a\b#c").statuses["demo.ends"] == "excluded"


@pytest.mark.parametrize("value", ["", " --owner acme/ci"])
def test_an_unset_url_is_refused_and_leaves_no_older_report(run, pytester, value):
    for folder in ("hermes-report", "hermes-report/gw3"):
        write_report(samples.report(samples.check("a.good")), pytester.path / folder)
    result = run(f"--hermes-check={value}")
    assert (result.ret, list(pytester.path.rglob("junit.xml"))) == (2, [])
    result.stdout.fnmatch_lines(["*s a variable unset?*"])


def test_a_selection_of_which_nothing_can_run_fails(run, pytester):
    write_report(samples.report(samples.check("a.good")), pytester.path / "hermes-report/gw3")
    run("--hermes-check=--only demo.ends[excluded]").assert_outcomes(skipped=1, errors=1)
    assert not (pytester.path / "hermes-report/gw3/junit.xml").exists()


STALLS = """
import asyncio, signal
from hermes_testkit.conformance import Suite, check
from hermes_testkit.conformance.cli import pytest_items

@check("demo.stalls", source="a test")
async def stalls(target):
    pool = {{"name": target.name(), "template": {{"runtime": {{"kind": "process"}}}}}}
    (await target.http.call("createPool", json=pool)).need()
    signal.raise_signal(signal.{})
    await asyncio.Event().wait()

pytest_items.load_suite = lambda: Suite("check", [stalls])
"""


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no SIGHUP")
@pytest.mark.parametrize("name", ["SIGTERM", "SIGHUP"])
def test_a_signal_cleans_up_and_reports(run, pytester, front, monkeypatch, name):
    monkeypatch.setenv("HERMES_TESTKIT_TOKEN", TOKEN)
    pytester.makeconftest(STALLS.format(name))
    result = run(f"--hermes-check={front.url} --owner acme/alice --runtime process")
    report = read_report(pytester.path / "hermes-report")
    assert (result.ret, report.stopped, front.count()) == (2, "the run was interrupted", 0)
    assert (report.statuses["demo.stalls"], report.coverage.operations["createPool"]) == (
        "blocked",
        "succeeded",
    )
