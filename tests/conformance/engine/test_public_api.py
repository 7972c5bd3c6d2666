"""Running from Python, and checks from another package."""

import ast
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest

from hermes_testkit import conformance
from hermes_testkit.conformance import Options, Suite, check, exit_code, load_suite, run_check
from hermes_testkit.conformance.suites.run import TargetRunner
from hermes_testkit.contracts import extensions, pinned
from hermes_testkit.mocks import Personality
from hermes_testkit.reports import read_report

EXAMPLE = Path(__file__).parents[3] / "examples" / "extension"


@check("mine.sum", source="a test")
async def sums(target):
    """Sums are right."""
    assert target.seed + 1 == 2, "it is not"


async def test_a_plain_assert_fails_a_check():
    report = await run_check(Options(), Suite("check", [sums]))
    [finding] = next(record.findings for record in report.checks if record.id == "mine.sum")
    assert (exit_code(report), finding.observed.splitlines()[0]) == (1, "it is not")
    assert finding.expected.startswith("target.seed + 1 == 2")
    assert exit_code(await run_check(Options(seed=1), Suite("check", [sums]))) == 0


def test_a_suite_is_a_value_and_an_id_is_used_once():
    assert "mine.sum" in load_suite().extended([sums]).checks
    assert "mine.sum" not in load_suite().checks
    with pytest.raises(ValueError, match=r"mine\.sum is declared twice"):
        Suite("check", [sums, check("mine.sum", source="another")(sums.body)])
    with pytest.raises(TypeError):
        load_suite().checks["mine.sum"] = sums


def test_each_public_name_is_there_at_run_time_and_for_a_type_checker():
    nodes = ast.walk(ast.parse(Path(conformance.__file__).read_text("utf-8")))
    typed = {node.asname for node in nodes if isinstance(node, ast.alias)} - {None}
    assert typed == {name for name in conformance.__all__ if getattr(conformance, name)}


@pytest.mark.parametrize(
    "flags, like, code", [([], "contract", 0), ([], "acme-1.0", 1), (["-O"], "acme-1.0", 2)]
)
def test_load_brings_in_the_example(tmp_path, flags, like, code):
    command = [sys.executable, "-B", *flags, "-m", "hermes_testkit.conformance", "check", "--out", tmp_path]
    command += ["--load", "acme_hermes", "--only", "acme", "--like", like]
    done = subprocess.run(command, cwd=EXAMPLE, capture_output=True, text=True)
    assert done.returncode == code, done.stderr
    if flags:
        assert "python -O" in done.stderr
    else:
        assert read_report(tmp_path).statuses["acme.pool-name"] == ("failed" if code else "passed")


def test_the_embedded_mock_is_checked_against_its_personalitys_contracts(monkeypatch):
    personality = Personality("mine-1", contracts=replace(pinned(), methods={}))
    monkeypatch.setattr(extensions, "_loaded", {"mine": personality})
    assert TargetRunner(Options(like="mine-1"), Suite("check", [sums])).contracts is personality.contracts
