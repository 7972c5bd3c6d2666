"""Findings become a few ranked problems, and every rendering leads with the same ones."""

import html
import re
from fnmatch import fnmatchcase

import pytest

from hermes_testkit.contracts import pinned
from hermes_testkit.mocks.controls.client_rules import RULES
from hermes_testkit.reports import Leftover, read_report
from hermes_testkit.reports.impacts import FAILURES, SERVER_ERROR
from hermes_testkit.reports.markdown import render_markdown
from hermes_testkit.reports.page import render_html
from hermes_testkit.reports.problems import problems
from hermes_testkit.reports.terminal import summary_lines
from lab import ROOT, check_list
from tests.reports.samples import check, report


def terminal(made):
    return "\n".join(text for text, _ in summary_lines(made))


RENDERINGS = [terminal, render_markdown, lambda made: html.unescape(render_html(made).partition("<body>")[2])]
OPERATIONS = list(pinned().operations)


def test_every_pattern_of_the_table_of_failures_names_a_check():
    ids = re.findall(r"(?m)^\| `(.+?)`", check_list.page())
    patterns = [word for table in FAILURES.values() for words in table.values() for word in words.split()]
    assert [pattern for pattern in patterns if not any(fnmatchcase(id, pattern) for id in ids)] == []


def test_one_cause_is_one_problem_over_subjects_and_checks():
    found = problems(
        report(
            check("http.problem", "failed", OPERATIONS[:70], cause="application/json for 401"),
            check("http.problem", "failed", ["getPool"], cause="application/json for 404"),
            check("http.owner.private", "failed", ["getPool"], cause="server error"),
            check("http.server-error", "failed", ["getPool", "createPool"], cause="500"),
            check("http.body.invalid", "failed", ["createPool"], cause="server error"),
            check("http.body.invalid", "failed", ["createPool"], cause="a value has the wrong type"),
        )
    )
    assert [(item.impact, item.checks, len(item.subjects)) for item in found] == [
        ("crash", ["http.server-error", "http.owner.private", "http.body.invalid"], 2),
        ("format", ["http.problem"], 70),
        ("format", ["http.body.invalid"], 1),
    ]
    assert found[0].sentence == SERVER_ERROR


@pytest.mark.parametrize("render", RENDERINGS)
def test_each_rendering_leads_with_the_worst(render):
    ids = ["http.problem", "a.plain", "events.resume", "tools.approval-policy", "http.secrets.echo"]
    made = report(
        check("gateway.origin", "failed", level="should", known="EDITH 0.4.0"),
        *(check(id, "failed", known="EDITH 0.4.0") for id in ids),
    )
    leads = [
        "show a credential",
        "without the approval",
        "Events are lost",
        "Title of a.plain",
        "Errors do not",
    ]
    text = render(made)
    assert sorted(leads, key=text.index) == leads
    assert not 0 <= text.find("A web page") < text.index(leads[-1])


def test_a_declared_impact_wins():
    (declared := check("acme.mine", "failed")).impact = "security"
    assert problems(report(check("http.read-back", "failed"), declared))[0].checks == ["acme.mine"]


def test_real_hermes_leads_with_the_approval_that_fails_open():
    worst = problems(read_report(ROOT / "reports/published/hermes-0.21.4.json"))[0]
    assert (worst.impact, worst.checks) == ("security", ["native.approval.fail-closed"])


def test_the_real_ediths_summary_fits_a_screen():
    lines = terminal(read_report(ROOT / "reports/published/edith-0.4.0.json")).splitlines()
    assert len(lines) <= 40 and "Replies show a credential." in "".join(lines)


@pytest.mark.parametrize("render", RENDERINGS)
@pytest.mark.parametrize(
    ("record", "fields", "said"),
    [
        (
            check("a.b"),
            {"stale_failures": ["a.cured"]},
            ["Exit code 1: 1 known failure no longer", "a.cured"],
        ),
        (check("a.b", "failed"), {}, ["Exit code 1: 1 required check failed."]),
        (check("a.b", "failed", accepted=True), {}, ["Exit code 0: the known-failures file accepts"]),
        (check("a.b", "blocked"), {}, ["Exit code 3: 1 required check could not run."]),
        (check("a.b", "error"), {}, ["Exit code 2: 1 check ended in an error"]),
        (check("a.b"), {"stopped": "it died"}, ["Exit code 2: the run ended early.", "it died"]),
    ],
)
def test_each_rendering_says_what_decided_the_exit_code(render, record, fields, said):
    assert [words for words in said if words not in render(report(record, **fields))] == []
    assert "Exit code" not in render(report(check("a.b", "failed", level="should")))


@pytest.mark.parametrize("render", RENDERINGS)
def test_leftovers_are_a_count(render):
    left = [Leftover("instance", f"id-{number}", "it stays") for number in range(400)]
    text = render(report(check("a.b"), leftovers=[*left, Leftover("pool", "p", "it stays")]))
    assert "400 instances, 1 pool" in text and text.count("it stays") <= 3


@pytest.mark.parametrize("render", RENDERINGS)
def test_a_gateways_report_has_no_operations(render):
    text = render(report(check("a.b"), environment="gateway", reached=["ping"]))
    assert "1 of 219" in text and "72" not in re.sub(r"[0-9a-f]{6,}", "", text)


def test_a_problem_of_nearly_every_operation_marks_none():
    wide = check("http.problem", "failed", OPERATIONS[:70])
    page = render_html(report(wide, check("a.b", "failed", ["getPool"]), reached=OPERATIONS))
    assert re.findall(r'<summary class="cell \w+ failing">(\w+)', page) == ["getPool"]
    assert "not marked below" in page


@pytest.mark.parametrize("render", [terminal, lambda made: render_html(made).partition('id="problems"')[2]])
def test_problems_with_one_sentence_are_told_apart_by_their_subjects(render):
    made = report(
        check("native.no-crash", "failed", ["session.create"], cause="crashes", known="Hermes 0.21.4"),
        check("native.params.types", "failed", ["session.title"], cause="crashes", known="Hermes 0.22.2"),
    )
    headings = re.sub("(?s)<article>.*?</article>|<section id=.operations.*", "", render(made))
    assert "session.create" in headings and "session.title" in headings


@pytest.mark.parametrize("rule", RULES)
def test_a_clients_fault_is_named_as_one(rule):
    [problem] = problems(report(check(f"client.{rule}", "failed")))
    assert problem.sentence.startswith("The client ")


def test_a_cause_that_only_repeats_its_finding_is_left_out_of_the_page():
    assert render_html(report(check("a.b", "failed", text="it fell", cause="it fell"))).count("it fell") == 1
    assert "it slid" in render_html(report(check("a.b", "failed", text="it fell", cause="it slid")))
