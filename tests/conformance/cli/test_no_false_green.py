"""A command that checked nothing of the intended target does not look like one that passed."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from hermes_testkit.conformance.suites.contract_suite import load_suite
from hermes_testkit.reports import read_report, write_report
from tests.conformance.helpers import TOKEN
from tests.reports import samples

REPORT = ["junit.xml", "report.html", "report.json"]


def in_out(folder="hermes-report"):
    return sorted(file.name for file in Path(folder).iterdir())


def write_green(folder="hermes-report", **more):
    write_report(samples.report(samples.check("a.good"), **more), Path(folder))


def test_an_owner_or_a_token_with_no_url_is_refused_unless_the_mock_is_named(cli):
    result = cli("check", "--owner", "acme/ci", token=TOKEN)
    assert (result.exit_code, "need the target's URL: --owner" in result.output) == (2, True)
    result = cli("check", token=TOKEN)
    assert (result.exit_code, "need the target's URL: HERMES_TESTKIT_TOKEN" in result.output) == (2, True)
    assert cli("check", "--like", "contract", token=TOKEN).exit_code == 0
    assert cli("check", token=" ").exit_code == 0


@pytest.mark.parametrize(
    "table",
    [
        "tool.hermes-teskit.check",
        "tool.hermestestkit.check",
        "tool.hermes-testkit-check",
        "tool.hermes.testkit.check",
        "tool.hermes.check",
        "tool.testkit.check",
        "tools.hermes-testkit.check",
        "hermes-testkit.check",
        'tool."hermes-testkit.check"',
        "tool.hermes-testkit.models",
    ],
)
def test_a_mistyped_table_is_refused(cli, front, table):
    Path("pyproject.toml").write_text(f'[{table}]\nurl = "{front.url}"\n')
    result = cli("check")
    assert (result.exit_code, "go under [tool.hermes-testkit.check]" in result.output) == (2, True)


@pytest.mark.parametrize("table", ["tool.uv.sources.hermes-testkit", "tool.hermes", "tool.hermes-agent"])
def test_another_tools_table_is_left_alone(cli, table):
    Path("pyproject.toml").write_text(f'[{table}]\nurl = "https://example.invalid"\n')
    assert cli("check").exit_code == 0


@pytest.mark.parametrize("setting", ['owner = "acme/ci"', 'url = ""', "plan = true", "list = true"])
def test_settings_that_would_check_no_target_are_refused(cli, setting):
    Path("pyproject.toml").write_text(f"[tool.hermes-testkit.check]\n{setting}\n")
    assert cli("check").exit_code == 2


def test_settings_are_found_from_a_subfolder_but_not_from_another_repository(cli, front, monkeypatch):
    Path("pyproject.toml").write_text(f'[tool.hermes-testkit.check]\nurl = "{front.url}"\nout = "out"\n')
    Path("member/tests").mkdir(parents=True)
    Path("member/pyproject.toml").write_text('[project]\nname = "member"\n')
    monkeypatch.chdir("member/tests")
    assert cli("check", token=TOKEN).exit_code == 0
    assert read_report(Path("../../out")).target.url == front.url
    Path("../.git").mkdir()
    assert cli("check").exit_code == 0
    assert "embedded" in read_report(Path("hermes-report")).target.name


def test_a_selection_of_which_nothing_can_run_exits_2(cli, front):
    result = cli("check", front.url, "--only", "gateway.origin", suite=load_suite())
    assert (result.exit_code, "nothing was checked" in result.output) == (2, True)


@pytest.mark.parametrize(
    "arguments",
    [
        "check URL/elsewhere",
        "check --owner acme/ci",
        "check --only nothing",
        "check --no-such-option",
        "check --seed x",
        "check --config absent.toml",
        "verify process",
        "verify nowhere",
        "model",
        "plugin",
        "report merge absent",
    ],
)
@pytest.mark.parametrize("out", [[], ["--out", "there"]])
def test_a_run_that_exits_2_leaves_no_older_report(cli, front, monkeypatch, arguments, out):
    monkeypatch.delenv("OPENAI_BASE_URL", raising=False)
    for folder in ("hermes-report", "there"):
        write_green(folder)
    assert cli(*arguments.replace("URL", front.url).split(), *out).exit_code == 2
    assert (in_out("there"), in_out()) == (([], REPORT) if out else (REPORT, []))


@pytest.mark.parametrize("arguments", ["--list", "--plan", "--help", "--plan --seed x"])
def test_what_is_no_run_leaves_the_report(cli, arguments):
    write_green()
    cli("check", *arguments.split())
    assert in_out() == REPORT


def test_a_merge_spares_a_shard_in_its_folder(cli):
    write_green(shard=(1, 2))
    assert cli("report", "merge", "hermes-report", "absent").exit_code == 2
    assert in_out() == REPORT


@pytest.mark.parametrize("name", REPORT)
def test_a_file_that_is_not_ours_is_neither_removed_nor_replaced(cli, name):
    Path(name).write_text("the user's own")
    result = cli("check", "--out", ".")
    assert (result.exit_code, name in result.output, Path(name).read_text()) == (2, True, "the user's own")


def test_white_space_around_a_value_is_dropped(cli, front):
    assert cli("check", f" {front.url}\r", "--owner", "acme/alice ").exit_code == 0
    assert read_report(Path("hermes-report")).target.owners == ["acme/alice"]


def test_the_summary_survives_a_narrow_encoding(tmp_path):
    failed = samples.check("a.bad", "failed", text="日本 →")
    write_report(samples.report(failed, shard=(1, 1)), tmp_path / "shard")
    command = [sys.executable, "-m", "hermes_testkit.conformance", "report", "merge", "shard"]
    environment = os.environ | {"PYTHONIOENCODING": "cp1252"}
    done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True)
    assert (done.returncode, rb"\u65e5\u672c" in done.stdout, b"Verdict" in done.stdout) == (1, True, True)
