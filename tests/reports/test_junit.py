"""junit.xml is red exactly if the exit code is not 0."""

import re
from xml.etree import ElementTree

import junitparser
import pytest

from hermes_testkit.conformance.cli.summary import finish
from hermes_testkit.reports.junit import render_junit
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


def test_a_checks_case_has_one_name_whatever_its_outcomes_and_a_time():
    mixed = [check("a.b", subjects=["getPool"]), check("a.b", "failed", ["getImage"])]
    for record in mixed:
        record.seconds = 1.25
    for records in (mixed[:1], mixed):
        (suite,) = junitparser.JUnitXml.fromstring(render_junit(report(*records)).encode())
        assert [(case.name, case.time, case.is_passed) for case in suite] == [("a.b", 1.25, records != mixed)]


def test_it_has_only_what_the_xunit_schema_of_jenkins_allows():
    sums = {"tests", "failures", "errors", "time"}
    allowed = {
        "testsuites": {"name", *sums},
        "testsuite": {"name", "skipped", "timestamp", *sums},
        "properties": set(),
        "property": {"name", "value"},
        "testcase": {"name", "classname", "time"},
    } | dict.fromkeys(("failure", "error", "skipped"), frozenset({"type", "message"}))
    records = [check(f"a.{status}", status) for status in ("passed", "failed", "blocked", "excluded")]
    nodes = list(ElementTree.fromstring(render_junit(report(*records, seconds=1234.56789))).iter())
    assert {node.tag for node in nodes} == allowed.keys()
    assert [node.tag for node in nodes if not node.attrib.keys() <= allowed[node.tag]] == []
    assert all(re.fullmatch(r"\d+\.\d{3}", node.get("time", "0.000")) for node in nodes)
