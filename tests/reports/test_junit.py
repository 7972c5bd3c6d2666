"""junit.xml is red exactly if the exit code is not 0."""

import junitparser
import pytest

from hermes_testkit.conformance.cli.summary import finish
from tests.reports.samples import check, report, run


def half_accepted():
    failed = check("a.b", "failed", ["getPool", "getImage"])
    failed.findings[0].accepted = True
    return failed


@pytest.mark.parametrize(
    ("record", "fields", "accept_partial", "code"),
    [
        (check("a.b"), {}, False, 0),
        (check("a.b", "failed"), {}, False, 1),
        (check("a.b", "failed", known="EDITH 0.4.0"), {}, False, 1),
        (check("a.b", "failed", accepted=True), {}, False, 0),
        (half_accepted(), {}, False, 1),
        (check("a.b", "failed", level="should"), {}, False, 0),
        (check("a.b", "blocked"), {}, False, 3),
        (check("a.b", "blocked"), {}, True, 0),
        (check("a.b", "blocked", level="should"), {}, False, 0),
        (check("a.b", "excluded"), {}, False, 0),
        (check("a.b", "unsupported"), {}, False, 0),
        (check("a.b", "error", level="should"), {}, True, 2),
        (check("a.b"), {"stale_failures": ["a.b"]}, False, 1),
        (check("a.b"), {"stopped": "the target died"}, True, 2),
        (check("a.b", "failed"), {"stopped": "the target died"}, False, 2),
    ],
)
def test_junit_agrees_with_the_exit_code(tmp_path, record, fields, accept_partial, code):
    assert finish(report(check("c.good"), record, **fields), tmp_path, accept_partial) == code
    assert run(tmp_path, "--format", "junit", "--out", tmp_path / "again").exit_code == 0
    for folder in (tmp_path, tmp_path / "again"):
        (suite,) = junitparser.JUnitXml.fromfile(str(folder / "junit.xml"))
        red = [case for case in suite if not (case.is_passed or case.is_skipped)]
        assert len(red) == suite.failures + suite.errors == bool(code) + bool(fields and record.findings)
        assert next(case for case in suite if case.name == "a.b").is_passed == (record.status == "passed")
