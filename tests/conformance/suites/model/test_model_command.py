"""`hermes-testkit model` as a user runs it, against the mock with the example scenario."""

import socket

import pytest
from click.testing import CliRunner

from hermes_testkit.conformance.cli.main import main
from hermes_testkit.conformance.clients import model_endpoint
from hermes_testkit.mocks.controls.handle import HermesServer
from hermes_testkit.reports import read_report
from lab import ROOT
from tests.conformance.suites.model.servers import GOOD, MINE

KEY = "sk-test-8c41d7e2a9"


@pytest.fixture(scope="module")
def url():
    with HermesServer(scenario=GOOD, tokens={KEY: "acme/ann"}) as server:
        yield f"{server.url}/v1"


@pytest.fixture
def model(tmp_path):
    def invoke(*arguments, **env):
        env = {"OPENAI_BASE_URL": None, "OPENAI_MODEL": "mock-model", "OPENAI_API_KEY": KEY} | env
        return CliRunner().invoke(main, ["model", *map(str, arguments), "--out", str(tmp_path)], env=env)

    return invoke


def test_a_good_model_passes_everything(model, url, tmp_path):
    result = model("--cases", MINE, OPENAI_BASE_URL=f"{url}/")
    assert result.exit_code == 0, result.output
    report = read_report(tmp_path / "report.json")
    assert (report.runner, report.verdict) == ("model", "conformant")
    assert {(check.kind, check.status) for check in report.checks} == {
        ("wire", "passed"),
        ("model", "passed"),
    }
    assert {line.split()[0] for line in model("--list", "--cases", MINE).output.splitlines()} == report.ids(
        "passed"
    )
    assert "Model cases: 55 of 55 passed." in result.output
    assert not [
        text for text in (result.output, *map(type(tmp_path).read_text, tmp_path.iterdir())) if KEY in text
    ]


def test_a_selection_brings_the_wire_checks_that_it_needs(model, url, tmp_path):
    assert model(url, "--only", "restraint", "--skip", "restraint.thanks").exit_code == 0
    report = read_report(tmp_path / "report.json")
    assert report.verdict == "partial"
    assert {"wire.tools", "restraint.greeting"} <= report.ids("passed")
    assert {"wire.long-prompt", "restraint.thanks", "routing.git"} <= report.ids("excluded")


def test_a_pasted_route_gets_the_base_url(model, url):
    result = model(f"{url}/chat/completions")
    assert result.exit_code == 1
    assert f"Use the base URL {url}\n" in result.output


def test_blocked_checks_exit_3_unless_accepted(model, monkeypatch):
    monkeypatch.setattr(model_endpoint, "_LONGEST_PAUSE", 0)
    with HermesServer() as server:
        server.script([{"error": 429}], match="Good morning", repeat=True)
        arguments = (server.url, "--only", "restraint.greeting")
        assert model(*arguments).exit_code == 3
        assert model(*arguments, "--accept-partial").exit_code == 0


def test_the_key_of_one_server_is_not_sent_to_another(model, url):
    with HermesServer() as other:
        result = model(url, OPENAI_BASE_URL=other.url)
    assert result.exit_code == 2
    assert "OPENAI_API_KEY is not sent" in result.output
    assert "401" in result.output


def test_a_run_that_cannot_be_made_exits_2(model, url):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        for result, message in [
            (model(), "OPENAI_BASE_URL"),
            (model(url, OPENAI_MODEL=None), "--model"),
            (model(url.removeprefix("http://")), "must start with http"),
            (model(f"{url}?key={KEY}"), "leave credentials"),
            (model(url, OPENAI_API_KEY="wrong-key-1"), "the key comes from OPENAI_API_KEY"),
            (model(url, OPENAI_API_KEY=f"{KEY}\nx"), "one line"),
            (model(url, "--only", "routng"), "did you mean routing"),
            (model(f"http://127.0.0.1:{closed.getsockname()[1]}"), "nothing accepts the connection"),
        ]:
            assert (result.exit_code, message in result.output) == (2, True), result.output
            assert KEY not in result.output


@pytest.mark.parametrize(
    ("template", "check", "fix"),
    [("own", "wire.tools", "template drops tools"), ("qwen", "wire.invalid-history", "Replace them with {}")],
)
def test_the_recorded_reports_of_llama_server_hold_its_known_faults(template, check, fix):
    report = read_report(ROOT / "reports" / "published" / f"model-llama-{template}-template.json")
    assert set(report.statuses) <= {
        line.split()[0] for line in CliRunner().invoke(main, "model --list").output.splitlines()
    }
    (found,) = (item for item in report.checks if item.id == check)
    assert fix in found.findings[0].fix
