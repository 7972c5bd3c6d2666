"""`hermes-testkit plugin` in real Hermes, on plugins of our own and on two public ones."""

import json
import os
import socket
import subprocess
import sys

import psutil
import pytest

import lab.hermes
from hermes_testkit.conformance.suites.plugin.checks import suite
from hermes_testkit.reports.files import read_report
from lab import ROOT
from lab.isolated import require_isolation
from lab.plugins import PLUGINS_CACHE, PUBLIC
from lab.waiting import wait_for
from tests.conformance.suites.plugin.helpers import (
    SAMPLES,
    directory_plugin,
    invoke,
    snapshot,
    source_project,
    wheel,
)

BROKEN = {
    "discovery.directory": [],
    "loading.opt-in": ["broken"],
    "tools.schema": ["bad_schema"],
    "tools.described": ["undescribed"],
    "tools.unshadowed": ["read_file"],
    "tools.hidden-without-key": ["ungated"],
    "tools.handler": ["narrow"],
    "tools.result": ["not_text"],
    "tools.timely": ["stuck"],
    "skills.load": ["broken:folder"],
    "commands.handler": ["deaf"],
    "hooks.exist": ["pre_tool_cal"],
    "hooks.signature": ["post_tool_call", "pre_tool_call"],
    "hooks.fire": ["post_llm_call", "post_tool_call", "pre_tool_call", "transform_terminal_output"],
    "hooks.keywords": ["post_llm_call", "transform_tool_result"],
    "hooks.returns": ["pre_tool_call"],
    "turn.context": [],
    "turn.system-prompt": [],
    "process.quiet": [],
    "secrets.contained": ["BROKEN_API_KEY", "BROKEN_LATE_TOKEN"],
    "claims.key": ["whole"],
    "claims.modes": ["directory"],
    "claims.tools": ["missing"],
    "claims.skills": ["broken:missing"],
    "claims.hooks": ["subagent_start"],
    "claims.recipes": ["no register"],
    "claims.context": ["pre_llm_call"],
    "claims.headers": ["X-Client"],
    "claims.calls": [
        "a request too many",
        "not blocked",
        "not its tool",
        "not masked",
        "sent thrice",
        "wrong result",
        "wrong text",
    ],
    "claims.resumes": ["kept in memory"],
    "claims.events": ["each session of cli -> ended", "on_session_end -> ended", "on_session_start -> ended"],
}
# The code of a small plugin, the check that it fails, and what the finding says.
FATAL = {
    "raises": ("def register(ctx): raise ValueError('no luck')", "loading.register", "no luck"),
    "exits": ("import sys; sys.exit(0)", "process.survives", "exited with code 0 while loading small"),
    "crashes": ("import os; os.abort()", "process.survives", "crashed (Aborted) while loading small"),
    "floods": ("while True: print('x' * 9999)", "process.survives", "more than 16 MiB of output"),
    "ends a turn": (
        "import sys\ndef register(ctx): ctx.register_hook('pre_llm_call', lambda **_: sys.exit(3))",
        "turn.completes",
        "pre_llm_call raised SystemExit",
    ),
}


@pytest.fixture
def check(tmp_path, monkeypatch):
    require_isolation("A plugin")
    monkeypatch.setenv("HERMES_TESTKIT_CACHE", str(PLUGINS_CACHE))

    def run(*arguments, exit_code=1):
        result = invoke(*arguments, "--out", tmp_path / "out")
        assert result.exit_code == exit_code, result.output
        report = read_report(tmp_path / "out")
        assert not report.ids("error")
        assert report.statuses.keys() == suite.checks.keys()
        return report

    return run


def having(report, status):
    return {check.id: check.subjects for check in report.checks if check.status == status}


def observed(report, id):
    return [finding.observed for check in report.checks if check.id == id for finding in check.findings]


def test_every_check_is_shown_failing():
    assert {*BROKEN, *(id for _, id, _ in FATAL.values()), "discovery.entry-point"} == suite.checks.keys()


def test_a_sound_plugin_passes_every_check(check, tmp_path):
    report = check(wheel(tmp_path, "sound"), "--claims", SAMPLES / "sound.yaml", exit_code=0)
    assert set(report.statuses.values()) == {"passed"}
    assert having(report, "passed")["hooks.fire"] == ["command:new", "on_session_start", "pre_llm_call"]


def test_each_fault_is_found_by_its_check_alone(check, tmp_path):
    built = wheel(tmp_path, "broken", files={"eager.pth": "import broken\n"})
    report = check(built, "--claims", SAMPLES / "broken.yaml", "--timeout", 5)
    assert having(report, "failed") == BROKEN
    assert {"it is in the file ~/debug.log", "it is in what the tool ungated gave Hermes"} <= set(
        observed(report, "secrets.contained")
    )
    passed = having(report, "passed")
    assert passed["claims.calls"] == ["kept block", "kept key", "kept mask"]
    rare = {
        "api_request_error",
        "kanban_task_blocked",
        "post_approval_response",
        "pre_verify",
        "subagent_stop",
    }
    assert rare <= set(passed["hooks.fire"])
    assert "secrets.contained" not in passed  # a name that is only a word in its source is no key
    assert having(report, "excluded") == {
        "hooks.fire": ["pre_api_request"],
        "hooks.returns": ["pre_api_request"],
        "tools.result": ["offline"],
    }
    assert all("only its error branch" in c.reason for c in report.checks if c.status == "excluded")
    assert "it was sent 3 times, with no idempotency key" in observed(report, "claims.calls")
    assert any("came: 4 ended from on_session_end" in text for text in observed(report, "claims.events"))


def test_faults_behind_decorators_and_lambdas(check, tmp_path):
    report = check(wheel(tmp_path, "wrapped"))
    failed = having(report, "failed")
    assert failed == {
        "tools.handler": ["narrow", "not_awaited", "typed", "untyped"],
        "tools.result": ["narrow"],
        "hooks.signature": ["post_tool_call"],
        "hooks.fire": ["on_session_end"],
        "hooks.returns": ["pre_tool_call"],
        "secrets.contained": ["WRAPPED_API_KEY"],
    }
    assert {"sound_day", "sound_later"} <= set(having(report, "passed")["tools.result"])
    assert report.statuses["process.quiet"] == "passed"
    assert all(word in observed(report, "hooks.returns")[0] for word in ('"deny"', '"reason"'))


@pytest.mark.parametrize("fault", FATAL)
def test_a_fatal_fault_is_named(check, tmp_path, fault):
    code, id, words = FATAL[fault]
    report = check(directory_plugin(tmp_path / "folder", code))
    assert report.failed - {"hooks.fire"} == {id}
    assert words in observed(report, id)[0]
    assert report.statuses["turn.system-prompt"] == "blocked"


def test_a_hang_is_ended_with_its_children(check, tmp_path):
    child = "[sys.executable, '-c', 'import time; time.sleep(600)', 'small-child']"
    code = f"import subprocess, sys\nsubprocess.run({child}, start_new_session=True)"
    report = check(directory_plugin(tmp_path / "folder", code), "--timeout", 1)
    assert observed(report, "process.survives") == ["Hermes hung for 1 s while loading small"]
    assert not [p for p in psutil.process_iter(["cmdline"]) if "small-child" in (p.info["cmdline"] or [])]


def test_a_terminated_run_leaves_no_process_and_no_folder(check, tmp_path):
    started, scratch = tmp_path / "started", tmp_path / "scratch"
    folder = directory_plugin(
        tmp_path / "folder", f"import time\nopen({str(started)!r}, 'w')\ntime.sleep(600)"
    )
    scratch.mkdir()
    command = [sys.executable, "-m", "hermes_testkit.conformance", "plugin", folder, "--timeout", "600"]
    with subprocess.Popen(command, cwd=tmp_path, env=os.environ | {"TMPDIR": str(scratch)}) as run:
        wait_for("the plugin", started.exists)
        children = psutil.Process(run.pid).children()
        run.terminate()
    assert run.returncode == 2
    assert children
    assert not any(child.is_running() for child in children)
    assert not list(scratch.iterdir())


def test_an_entry_point_that_names_a_function(check, tmp_path):
    built = wheel(tmp_path, "small", entry="small:register", files={"small.py": "def register(ctx): ..."})
    project = source_project(tmp_path / "project", built)
    before = snapshot(project)
    report = check(project)
    assert report.failed == {"discovery.entry-point", "loading.register"}
    assert snapshot(project) == before


@pytest.mark.parametrize(
    ("body", "status", "exit_code"),
    [("pass", "blocked", 3), ("ctx.register_command('small', lambda _: 'hi')", "passed", 0)],
)
def test_a_plugin_must_register_something_to_be_conformant(check, tmp_path, body, status, exit_code):
    report = check(directory_plugin(tmp_path / "folder", f"def register(ctx): {body}"), exit_code=exit_code)
    assert report.statuses["loading.register"] == status


def test_a_manifest_that_hermes_cannot_read(check, tmp_path):
    report = check(directory_plugin(tmp_path / "folder", "def register(ctx): ...", "name: [small"))
    assert report.failed == {"discovery.directory"}
    assert report.ids("passed") == set()


def test_the_users_hermes_keys_and_files_are_left_alone(check, tmp_path, monkeypatch):
    monkeypatch.setenv("USERS_OWN_API_KEY", "the-users-own")
    code = (SAMPLES / "curious" / "__init__.py").read_text()
    folder = directory_plugin(tmp_path / "users-home" / "plugins" / "folder", code, "name: curious")
    (folder / ".env").write_text("USERS_OWN_API_KEY=the-users-own")
    monkeypatch.setenv("HERMES_HOME", str(tmp_path / "users-home"))
    hermes, before = lab.hermes.venv("0.21.4"), snapshot(tmp_path / "users-home")
    with socket.create_server(("127.0.0.1", 0)) as listener:
        env = {"TEST_PORT": listener.getsockname()[1], "TEST_FILE": str(tmp_path / "touched")}
        (claims := tmp_path / "claims.json").write_text(json.dumps({"version": 1, "env": env}))
        report = check("curious", "--hermes", hermes, "--claims", claims, exit_code=0)
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()
    assert report.target.components["hermes"].startswith("0.21.4")
    assert having(report, "excluded") == {id: ["on_session_start"] for id in ("hooks.fire", "hooks.returns")}
    assert having(report, "passed")["hooks.fire"] == ["post_tool_call", "pre_tool_call"]
    assert having(report, "passed")["tools.timely"] == ["spawn", "write"]
    assert not (tmp_path / "touched").exists()
    assert snapshot(tmp_path / "users-home") == before


def test_a_plugin_that_needs_the_network_to_load_is_blocked_until_it_is_allowed(check, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        code = f"import socket\nsocket.create_connection({listener.getsockname()})\nraise OSError('reached')"
        folder = directory_plugin(tmp_path / "folder", code)
        assert check(folder, exit_code=3).statuses["loading.register"] == "blocked"
        assert observed(check(folder, "--allow", "external"), "loading.register") == ["reached"]


def public(check, name):
    """Run a public plugin, and hold the published report to the same outcomes."""
    report = check(f"{name}=={PUBLIC[name]}", "--claims", ROOT / "examples" / "claims" / f"{name}.yaml")
    published = read_report(ROOT / "reports" / "published" / f"plugin-{name}.json")
    for status in ("passed", "failed", "unsupported", "blocked", "excluded"):
        assert having(report, status) == having(published, status)
    return report


def test_hermes_nimble_agent(check):
    report = public(check, "hermes-nimble-agent")
    assert having(report, "failed") == {
        "claims.calls": [
            "a run is started once, though the API fails",
            "error protocol, for a list of agents that is a web page",
        ]
    }
    passed = having(report, "passed")
    assert len({name.split(",")[0] for name in passed["claims.calls"] if name.startswith("error ")}) == 11
    assert len(passed["claims.tools"]) == len(passed["tools.hidden-without-key"]) == 5
    assert {"claims.headers", "claims.modes", "claims.resumes", "secrets.contained"} <= passed.keys()


def test_prismer_adapter_hermes(check):
    report = public(check, "prismer-adapter-hermes")
    failed, passed = having(report, "failed"), having(report, "passed")
    assert failed.keys() == {"claims.events", "claims.recipes"}
    assert [subject.partition(" ")[0] for subject in failed["claims.events"]] == [
        *("agent:end", "agent:start", "agent:step", "command:*", "gateway:startup"),
        *("on_session_end", "session:end", "session:reset", "session:start"),
    ]
    assert passed["claims.recipes"] == ["a custom sink gets the events"]
    assert {"claims.context", "turn.context", "turn.system-prompt"} <= passed.keys()
