"""The command that a page gives for a finding repeats it."""

import html
import re
import shlex
from contextlib import chdir

import pytest
from click.testing import CliRunner

from hermes_testkit.conformance.cli.main import main
from hermes_testkit.mocks import HermesServer
from hermes_testkit.reports import read_report, write_report
from tests.reports.samples import check, report, run

TOKEN = "the-private-token"


def test_the_pages_command_works_beside_the_report_and_leaves_it_alone(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HERMES_TESTKIT_TOKEN", TOKEN)
    (tmp_path / "known.yaml").write_text("version: 1\nfailures: {}\n")
    (tmp_path / "our.toml").write_text('[tool.hermes-testkit.check]\nowner = "initech/annika"\n')
    with HermesServer(like="edith-0.4", tokens={TOKEN: ("initech", "annika")}) as server:
        options = ["--config", "our.toml", "--header", "X-Gate: private-gate", "--out", "run"]
        first = CliRunner().invoke(
            main, ["check", server.url, *options, "--only", "http.auth.required[listPools]"]
        )
        assert first.exit_code == 1, first.output
        before = {file: file.read_bytes() for file in (tmp_path / "run").iterdir()}
        page = (tmp_path / "run/report.html").read_text("utf-8")
        command = html.unescape(re.findall('class="command">(.*?)<', page)[0])
        assert command == "hermes-testkit report repeat 'http.problem[listPools]'"
        with chdir("run"):
            unset = CliRunner().invoke(main, shlex.split(command)[1:])
            again = CliRunner().invoke(main, shlex.split(command)[1:], env={"X_GATE": "private-gate"})
    assert (unset.exit_code, "set X_GATE" in unset.output) == (2, True), unset.output
    assert again.exit_code == 1, again.output
    assert "http.problem" in read_report(tmp_path / "run/repeat").failed
    assert any(check.seconds for check in read_report(tmp_path / "run").checks)
    assert {file: file.read_bytes() for file in before} == before
    assert not re.search(f"initech|annika|private-gate|{TOKEN}|{tmp_path.name}", page)


@pytest.mark.parametrize(
    ("stored", "asked", "fields", "message"),
    [
        ("touch pwned", "a.b", {}, "not a run of hermes-testkit"),
        ("hermes-testkit cleanup", "a.b", {}, "not a run of hermes-testkit"),
        ("hermes-testkit 'check", "a.b", {}, "not a run of hermes-testkit"),
        ("hermes-testkit check", "a.c", {}, "no finding of a.c"),
        ("hermes-testkit check", "a.b", {"public": True}, "public copy"),
    ],
)
def test_what_cannot_be_repeated_is_refused(tmp_path, stored, asked, fields, message):
    write_report(report(check("a.b", "failed", repeat=stored), **fields), tmp_path)
    result = run("repeat", asked, "--report", tmp_path)
    assert (result.exit_code, message in result.output) == (2, True)


def test_a_mistyped_finding_is_answered_with_the_nearest(tmp_path):
    write_report(
        report(check("http.problem", "failed", ["getPool"], repeat="hermes-testkit check")), tmp_path
    )
    result = run("repeat", "http.problem[getPol]", "--report", tmp_path)
    assert (result.exit_code, "did you mean http.problem[getPool]?" in result.output) == (2, True)
