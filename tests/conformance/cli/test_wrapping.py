"""`mock -- COMMAND` and `proxy`, as a user's CI runs them."""

import json
import re
import signal
import subprocess
import sys
from pathlib import Path

import httpx
import pytest
from click.testing import CliRunner

from hermes_testkit.conformance.cli.main import main
from hermes_testkit.reports import read_report

# Sends a pool of the given name to a workspace, resets that, and exits with the given code.
CLIENT = """
import http.client, os, sys
def post(path, body):
    server = http.client.HTTPConnection(os.environ["HERMES_TESTKIT_URL"][7:])
    server.request("POST", sys.argv[3] + path, body, {"Content-Type": "application/json"})
    return server.getresponse().status
assert os.environ["HERMES_TESTKIT_GATEWAY_URL"] == "ws" + os.environ["HERMES_TESTKIT_URL"][4:] + "/api/ws"
post("/v1/pools", '{"name": %s, "template": {"runtime": {"kind": "process"}}}' % sys.argv[1])
assert post("/__mock__/reset", "{}") < 300
sys.exit(int(sys.argv[2]))
"""


@pytest.fixture(params=["mock", "proxy"])
def wrap(request, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("HERMES_TESTKIT_TOKEN", raising=False)
    is_mock = request.param == "mock"
    start = ["mock"] if is_mock else ["proxy", request.getfixturevalue("hermes_server").url]

    def run(name, code, *options):
        command = [sys.executable, "-ISc", CLIENT, name, str(code), "/__mock__/w/one" if is_mock else ""]
        return CliRunner().invoke(main, [*start, *options, "--", *command])

    run.start = start
    handlers = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)}
    yield run
    for number, handler in handlers.items():
        signal.signal(number, handler)


def assert_all_agree(result):
    """The exit code, the line that explains it, and the JUnit file say the same."""
    assert (re.findall(r"Exit code (\d+)", result.output) or ["0"]) == [str(result.exit_code)]
    (junit,) = Path("hermes-report").glob("*.xml")
    assert bool(re.search("<(failure|error)", junit.read_text())) == bool(result.exit_code)


def test_a_command_that_makes_no_call_has_not_passed(wrap):
    recording = ["--record", "calls.jsonl"] * (wrap.start[0] == "proxy")
    for _ in range(2):  # the first run leaves nothing in the way of the second
        result = CliRunner().invoke(main, [*wrap.start, *recording, "--", "true"])
        assert (result.exit_code, "the client made no call" in result.output) == (3, True), result.output
    assert_all_agree(result)
    diff = CliRunner().invoke(main, ["contracts", "diff", "pinned", "pinned", "--coverage", "hermes-report"])
    assert (diff.exit_code, "records no call" in diff.output) == (2, True)


@pytest.mark.parametrize("wrap", ["proxy"], indirect=True)
def test_a_fault_of_the_target_does_not_fail_a_command(wrap, hermes_server):
    hermes_server.stub("createPool", {}, off_contract=True)
    result = wrap('"a"', 0)
    assert (result.exit_code, "only the target is at fault" in result.output) == (0, True), result.output
    assert_all_agree(result)


@pytest.mark.parametrize("wrap", ["mock"], indirect=True)
def test_a_client_of_the_dashboard_alone_has_made_a_call(wrap):
    client = "import os, urllib.request as r; r.urlopen(os.environ['HERMES_TESTKIT_URL'] + '/api/status')"
    result = CliRunner().invoke(main, ["mock", "--", sys.executable, "-ISc", client], env={"no_proxy": "*"})
    assert result.exit_code == 0, result.output


def test_a_sound_client_passes_and_its_coverage_narrows_a_diff(wrap, tmp_path):
    assert wrap('"a"', 0).exit_code == 0
    assert read_report(tmp_path / "hermes-report").coverage.operations["createPool"] == "succeeded"
    other = {"/x": {"get": {"operationId": "other", "responses": {"204": {"description": ""}}}}}
    (tmp_path / "new").mkdir()
    (tmp_path / "new/a.json").write_text(
        json.dumps({"openapi": "3.1.0", "info": {"version": "1"}, "paths": other})
    )
    diff = (
        CliRunner().invoke(main, ["contracts", "diff", "pinned", "new", "--coverage", "hermes-report"]).output
    )
    assert ("createPool" in diff, "listPools" in diff) == (True, False)


@pytest.mark.parametrize(
    ("name", "code", "options", "expected"),
    [
        ("1", 0, [], 1),
        ("1", 7, [], 7),
        ("1", 0, ["--waive", "body"], 0),
        ('"a"', 0, ["--fail-under", "50"], 1),
    ],
)
def test_the_exit_code(wrap, name, code, options, expected):
    result = wrap(name, code, *options)
    assert result.exit_code == expected, result.output
    assert_all_agree(result)
    assert ("[body] createPool: name must be of type string" in result.output) == (not options)


@pytest.mark.parametrize(
    ("line", "complaint"),
    [
        ("mock --", "name a command"),
        ("mock npm test", "put -- before"),
        ("mock --load ext/mine.py", "such as mine, with no folder or .py"),
        ("mock --stdio -- true", "cannot take effect"),
        ("proxy http://127.0.0.1:7 -- no-such-program", "not on PATH"),
        ("proxy http://127.0.0.1:7 --waive nothing", "unknown rule"),
    ],
)
def test_a_bad_line_is_refused(line, complaint, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    result = CliRunner().invoke(main, line.split())
    assert (result.exit_code, complaint in result.output) == (2, True), result.output


@pytest.mark.parametrize("name", ["MOCK_LOGIN", "MOCK_TOKENS", "STORE"])
def test_an_empty_variable_is_refused(name, tmp_path):
    line = ["mock", "--out", str(tmp_path), "--", "true"]
    result = CliRunner().invoke(main, line, env={f"HERMES_TESTKIT_{name}": ""})
    assert (result.exit_code, f"{name} is empty" in result.output) == (2, True), result.output


def started(*arguments):
    command = [sys.executable, "-m", "hermes_testkit.conformance", *map(str, arguments)]
    return subprocess.Popen(command, stdout=subprocess.PIPE, text=True)


def test_the_proxy_prints_as_it_goes_and_reports_on_a_signal(hermes_server, tmp_path):
    with started("proxy", hermes_server.url, "--out", tmp_path) as proxy:
        try:
            httpx.get(proxy.stdout.readline().strip() + "/v1/instances?limit=x")
            assert proxy.stdout.readline().startswith("client at fault: [parameters] listInstances")
        finally:
            proxy.terminate()
        assert "Verdict: nonconformant" in proxy.stdout.read()
    assert (proxy.returncode, read_report(tmp_path).stopped) == (1, "")


def test_a_signal_ends_the_command_too(tmp_path):
    with started("mock", "--out", tmp_path, "--", "sh", "-c", "echo up; exec sleep 600") as mock:
        try:
            assert [mock.stdout.readline() for _ in range(2)][1] == "up\n"
        finally:
            mock.terminate()
        mock.stdout.read()  # ends only once the command has let go of the pipe
    assert (mock.returncode, read_report(tmp_path).verdict) == (128 + signal.SIGTERM, "partial")
