"""A cause is the same in every run, and renderings and comparisons keep causes and labels apart."""

import re

import pytest

from hermes_testkit.reports import Finding
from hermes_testkit.reports.causes import cause_of
from hermes_testkit.reports.compare import compare
from hermes_testkit.reports.markdown import render_markdown
from hermes_testkit.reports.page import render_html
from hermes_testkit.reports.problems import problems
from tests.reports.samples import check, report


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("the 3 missed events: ['htk002a6cc2bb-mark-183.', 'x']", "the N missed events: …"),
        ("a test in the profile htkabcdefabcd-p", "a test in the profile …"),
        ("only the session 0b9e6f0c-52f1-4c5e-9d0a-7f3b1c2d4e5f", "only the session …"),
        ("only the session ses_17", "only the session …"),
        ("seq to go on after 204", "seq to go on after N"),
        ("no response within 2.5 s from 127.0.0.1:4312", "no response within N s from …"),
        ("a call to https://edith.corp/x", "a call to …"),
        ("status and labels ('ready', {'a': {'b': 1}})", "status and labels …"),
        ("an expiry at 2027-01-04T16:00:00Z", "an expiry at …"),
        *(
            (text, text)
            for text in (
                "502, 503 or 504",
                "status 200",
                "204 from deletePool",
                "application/json for 401",
                "a refusal (4xx): bytes that are not UTF-8",
                "error -32600 or -32602 for a call",
                "error 4001",
            )
        ),
    ],
)
def test_a_cause_keeps_statuses_and_loses_what_varies(text, cause):
    assert cause_of(Finding("", text, "seen")) == cause_of(Finding("", "", "", cause)) == cause


@pytest.mark.parametrize(
    ("observed", "cause"),
    [
        ("409 Image in use", "success; got 409"),
        ("internal error -32603", "success; got error -32603"),
        ("a result", "success; got a result"),
        ("178", "success"),
    ],
)
def test_without_a_named_cause_the_status_that_came_is_part_of_it(observed, cause):
    finding = Finding("", "success", observed, exchange={"response": {"status": 409}})
    finding.cause = cause_of(finding)
    assert finding.cause == cause_of(finding) == cause


def test_a_new_finding_is_not_shown_under_the_label_of_a_known_one():
    failed = check("a.bad", "failed", ["getPool", "getInstance", "listPools"])
    failed.findings[0].known, failed.findings[2].accepted = "EDITH 0.4.0", True
    assert [(problem.subjects, problem.label) for problem in problems(report(failed))] == [
        (["getInstance"], "new"),
        (["getPool"], "known in EDITH 0.4.0"),
        (["listPools"], "new, accepted"),
    ]
    cards = re.findall(
        r'(?s)class="row problem".*?standing="(\w+)".*?Subject.*?">(\w+)</a>', render_html(report(failed))
    )
    assert cards == [("new", "getInstance"), ("known", "getPool"), ("accepted", "listPools")]
    assert "must, new\n\n- `a.bad` on `getInstance`\n" in render_markdown(report(failed))


def test_a_new_cause_of_an_old_failure_is_a_regression():
    def run(cause):
        return report(check("a.bad", "failed", ["getPool"], cause=cause))

    assert compare(run("3 are lost"), run("4 are lost")).regressions == []
    [shift] = compare(run("3 are lost"), run("it leaks")).regressions
    assert (shift.subject, shift.now) == ("getPool", "failed for a new cause: it leaks")
