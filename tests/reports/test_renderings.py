import json
import re

import junitparser
import pytest
from markdown_it import MarkdownIt

from hermes_testkit.contracts import Schema
from hermes_testkit.reports import Redactor, read_report, write_report
from hermes_testkit.reports.badges import render_badges
from hermes_testkit.reports.markdown import render_markdown
from hermes_testkit.reports.publishing import Publisher
from tests.reports.samples import check, hostile, report, run

LEAKY = {
    "url": "https://edith.acme.io/v1/instances?ownerId=annika",
    "dsn": "postgresql://admin:dsn-pass-1@10.1.2.3:5432/db",
    "callback": {"url": "http://127.0.0.1:9/hooks/callback-key-1"},
    "authorization": {"token": "runtime-token-1"},
    "owner": {"tenantId": "globex", "subjectId": "hank"},
    "note": "runtime-token-1 in /home/annika/.hermes, C:\\Users\\annika\\x, pod.ns.svc, ws://127.0.0.1/?token=query-token-1",
}
SECRETS = ["dsn-pass-1", "callback-key-1", "runtime-token-1", "query-token-1", "/home/", "Users"]
NAMES = ["edith.acme.io", "10.1.2.3", "pod.ns.svc", "annika", "initech", "globex", "hank"]


def rendered(tmp_path, made, *options):
    write_report(made, tmp_path)
    formats = [f"--format={name}" for name in ("html", "markdown", "junit", "badges", "json")]
    assert run(tmp_path, "--out", tmp_path / "out", *formats, *options).exit_code == 0
    return {file.name: file.read_text("utf-8") for file in (tmp_path / "out").iterdir()}


def test_a_run_writes_html_and_junit_beside_a_report_that_fits_its_schema(tmp_path):
    files = write_report(hostile(), tmp_path)
    assert [file.name for file in files] == ["report.json", "report.html", "junit.xml"]
    assert sorted(tmp_path.iterdir()) == sorted(files)
    assert Schema(json.loads(run("schema").output)).problems(json.loads(files[0].read_bytes())) == []
    assert read_report(tmp_path) == hostile()


def test_a_public_parser_reads_the_junit_and_no_skip_passes(tmp_path):
    write_report(hostile(), tmp_path)
    (suite,) = junitparser.JUnitXml.fromfile(str(tmp_path / "junit.xml"))
    assert (suite.tests, suite.failures, suite.errors) == (3, 1, 1)
    assert {case.name: case.is_passed for case in suite} == {"a.bad": False, "b.gap": False, "c.good": True}
    assert "<script>window.hit=1</script>" in next(iter(suite)).result[0].text


def test_no_format_carries_a_control_character(tmp_path):
    for name, text in rendered(tmp_path, hostile()).items():
        assert name == "public.json" or not re.search("[\x00\x1b\u202e]", text), name


def test_hostile_text_is_no_markup_in_markdown():
    html = MarkdownIt("commonmark").enable("table").render(render_markdown(hostile()))
    assert set(re.findall(r"<(\w+)", html)) <= {"h1", "h2", "h3", "p", "ul", "ol", "li", "code", "strong"}
    assert (html.count("<h1>"), "@me" in re.sub("<code>.*?</code>", "", html)) == (1, False)


def test_markdown_fits_a_step_summary(tmp_path, monkeypatch):
    write_report(report(*(check(f"c.{n}", "failed", text="é" * 2000) for n in range(400))), tmp_path)
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", str(summary := tmp_path / "summary"))
    summary.write_text("earlier\n")
    run(tmp_path, "--github-summary", "--format", "markdown")
    assert summary.read_text("utf-8").startswith("earlier\n# Nonconformant")
    assert summary.stat().st_size < 2**20


def test_badges_round_down_and_count_a_skip_as_not_passed():
    checks = [check(f"c.{n}", subjects=["a"]) for n in range(999)] + [check("c.0", "unsupported", ["b"])]
    badges = render_badges(report(*checks, reached=["getPool"]))
    assert "checks passed: 99%" in badges["badge-checks.svg"]
    assert "operations: 1/72" in badges["badge-operations.svg"]


@pytest.mark.parametrize(("options", "kept"), [([], []), (["--keep-hosts", "--keep-owners"], NAMES)])
def test_publishing_leaks_no_secret_and_names_only_when_told(tmp_path, options, kept):
    failed = check(
        "a.b", "failed", text=json.dumps(LEAKY), exchange=LEAKY, repeat="check --owner initech/annika"
    )
    everything = "".join(
        rendered(tmp_path, report(failed, name=LEAKY["url"], owners=["initech/annika"]), *options).values()
    )
    assert [word for word in (*SECRETS, *NAMES) if word in everything] == kept
    assert [
        word for word in (*SECRETS, *NAMES) if word in (tmp_path / "report.html").read_text("utf-8")
    ] == []


def test_names_that_are_plain_words_leave_the_text_readable():
    exchange = {"owner": {"tenantId": "7", "subjectId": "a"}, "url": "http://gateway:80/x?ownerId=a"}
    failed = check(
        "a.b",
        "failed",
        text="a gateway gave 7",
        exchange=exchange,
        fix="hermes-testkit check --owner hermes/a",
    )
    (finding,) = Publisher().publish(report(failed, owners=["hermes/a"])).checks[0].findings
    assert (finding.observed, finding.fix) == (
        "a gateway gave 7",
        "hermes-testkit check --owner tenant-1/subject-1",
    )
    assert finding.exchange == {
        "owner": {"tenantId": "tenant-2", "subjectId": "subject-1"},
        "url": "http://host-1.invalid:80/x?ownerId=subject-1",
    }


def test_secret_values_are_masked_in_every_encoding():
    redactor = Redactor(['p/a ss"+word'])
    text = 'p/a ss"+word p%2Fa%20ss%22%2Bword p%2fa+ss%22%2bword p/a ss\\"+word'
    assert redactor.text(text) == " ".join(["[redacted]"] * 4)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda text: text[:200], "cut off"),
        (lambda text: '{"checks": []}', "not a hermes-testkit report"),
        (lambda text: text.replace('"version": 1', '"version": 2'), "version 1, not 2"),
        (lambda text: text.replace('"passed"', '"fine"'), "checks[0].status"),
        (lambda text: "[" * 500 + "]" * 500, "levels deep"),
    ],
)
def test_a_cut_off_or_foreign_file_is_refused_by_name(tmp_path, spoil, message):
    (file, *_) = write_report(report(check("a.b")), tmp_path)
    file.write_text(spoil(file.read_text()))
    result = run(file)
    assert (result.exit_code, str(file) in result.output, message in result.output) == (2, True, True)
