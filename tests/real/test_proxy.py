"""The proxy before real Hermes, with real clients."""

import re
import subprocess
import sys

import httpx

import lab.hermes
import lab.tui
from hermes_testkit.mocks import HermesServer
from hermes_testkit.reports import read_report
from lab import ROOT
from tests.conformance.proxy.helpers import gateway_client, proxied
from tests.mocks.gateway.dashboard_story import PASSWORD, USER

TESTKIT = [sys.executable, "-m", "hermes_testkit.conformance"]
# What the TUI does not get from the gateway: its clocks, and the hint that it draws by lot.
OWN_CHOICES = re.compile(r"(\d+m )?\d+(\.\d)?s\b|\u276f.*$")


def visit(gateway_url):
    """Return the TUI's screens after each step."""
    with lab.tui.running(gateway_url) as tui:
        tui.wait_for("1 session")  # the last thing that it asks for
        screens = [tui.wait_for("ready │")]
        for prompt, answer in [("What is new?", "Nothing much."), ("Clean up", "I was not allowed.")]:
            tui.submit(prompt)
            tui.wait_for(answer)
            tui.wait_for("System Prompt")  # from a session.info that follows the first turn's end
            screens.append(tui.wait_for("ready │"))
    return [OWN_CHOICES.sub("", " ".join(screen.split())) for screen in screens]


def test_a_replay_gives_the_tui_the_screens_that_hermes_gave_it(tmp_path):
    recording = tmp_path / "tui.jsonl"
    with (
        HermesServer() as model,
        lab.hermes.running(model_url=f"{model.url}/v1") as hermes,
        proxied(hermes.origin, record=recording) as proxy,
    ):
        model.script("Nothing much.")
        model.script([{"approval": "rm -rf no-such-folder"}, "I was not allowed."])
        real = visit(f"{proxy.gateway_url}?token={hermes.token}")
    # The advice is true: this TUI predates client.capabilities, and Hermes blocked the command unasked.
    assert {id for id in proxy.report.failed if id.startswith(("client.", "proxy."))} == {
        "client.capabilities"
    }
    assert '"status":"blocked"' in recording.read_text()
    assert hermes.token not in recording.read_text()

    command = [*TESTKIT, "mock", "--port", "0", "--replay", recording]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as mock:
        try:
            replayed = visit(f"ws{mock.stdout.readline().strip()[4:]}/api/ws")
        finally:
            mock.terminate()
        assert "prompt.submit" not in mock.stderr.read()  # among the calls that were not recorded
    assert replayed == real


def test_each_side_is_blamed_through_hermes_s_login(tmp_path):
    login = {"HERMES_DASHBOARD_BASIC_AUTH_USERNAME": USER, "HERMES_DASHBOARD_BASIC_AUTH_PASSWORD": PASSWORD}
    with (
        lab.hermes.running(
            config={"dashboard": {"public_url": "http://hermes.example"}}, env=login
        ) as hermes,
        proxied(hermes.origin, record=tmp_path / "r.jsonl") as proxy,
        httpx.Client(base_url=proxy.url, headers={"Origin": proxy.url}, timeout=120) as browser,
    ):
        assert browser.post("/api/auth/ws-ticket").status_code == 401
        assert str(browser.get("/", follow_redirects=True).url).startswith(f"{proxy.url}/login")
        browser.post(
            "/auth/password-login", json={"provider": "basic", "username": USER, "password": PASSWORD}
        )
        ticket = browser.post("/api/auth/ws-ticket").json()["ticket"]
        with gateway_client(f"{proxy.gateway_url}?ticket={ticket}") as client:
            client.call("profiles.list")
            secrets = [ticket, PASSWORD, max(browser.cookies.values(), key=len).strip('"')]
            assert client.call("session.list", stray=secrets)["code"] == 4000
    assert proxy.lines[1:] == [
        "target at fault: [native.result.schema] profiles.list: "
        "result.profiles.previous_names is not a known field",
        "client at fault: [params] session.list: stray is not a known field; leave it out",
    ]
    assert '"stray":["[redacted]","[redacted]","[redacted]"]' in (tmp_path / "r.jsonl").read_text()


def test_the_javascript_gateway_example(tmp_path):
    node = ["node", "--experimental-websocket", "--test", ROOT / "examples/gateway.test.mjs"]
    subprocess.run([*TESTKIT, "mock", "--out", tmp_path, "--", *node], check=True)
    report = read_report(tmp_path)
    assert (report.failed, report.coverage.methods["prompt.submit"]) == (set(), "succeeded")


def test_the_python_examples_draw_no_advice(tmp_path):
    command = [sys.executable, "-m", "pytest", "examples", "--hermes-coverage-out", tmp_path]
    subprocess.run([*command, "-p", "no:cacheprovider"], cwd=ROOT, check=True)
    assert set(read_report(tmp_path).statuses.values()) == {"passed"}
