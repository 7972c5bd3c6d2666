"""Cleanup with the wrong token, on a full disk, and after its terminal has gone."""

import os
import pty
import resource
import signal
import subprocess
import sys
from contextlib import contextmanager

import orjson
import pytest

from hermes_testkit.conformance.cli.hangup import surviving_hangup
from hermes_testkit.reports import read_report
from lab import ROOT
from tests.conformance.helpers import OTHER_TOKEN, OWNER, TOKEN, served

RUN = "htk0123456789"
BOB = {"tenantId": "acme", "subjectId": "bob"}


def abandon_pool(front, folder, run=RUN, token=TOKEN, who="owner", **about):
    """A pool, and its ledger as version 1 writes it."""
    body = {"name": f"{run}-x-1", "template": {"runtime": {"kind": "process"}}, "desiredSize": 0}
    pool = front.ask("POST", "/v1/pools", body, token)
    header = {"version": 1, "run": run, "process": None, "url": front.url, "owner": "acme/alice"} | about
    entry = {"kind": "pool", "id": pool["id"], "path": {}, "who": who, "facts": {}, "gone": False}
    ledger = folder / f"ledger-{run}.jsonl"
    ledger.write_bytes(orjson.dumps(header) + b"\n" + orjson.dumps(entry) + b"\n")
    return ledger, pool["id"]


def give_recipe(front, owner, token):
    body = {"owner": owner, "name": "mine", "baseImage": "nousresearch/hermes-agent:1"}
    front.ask("POST", "/v1/image-recipes", body, token)


@pytest.mark.parametrize("owner", ["acme/alice", None])
@pytest.mark.parametrize("more", [(), ("--owner", "acme/bob"), ("--dry-run",)])
def test_another_owners_token_is_refused_and_the_ledger_stays(front, cli, tmp_path, owner, more):
    ledger, _ = abandon_pool(front, tmp_path, owner=owner)
    before = ledger.read_bytes()
    result = cli("cleanup", ".", *more, token=OTHER_TOKEN)
    assert (result.exit_code, "HERMES_TESTKIT_TOKEN" in result.output) == (2, True), result.output
    assert (ledger.read_bytes(), front.writes) == (before, [])
    assert (cli("cleanup", ".").exit_code, front.count(), ledger.exists()) == (0, 0, False)


def test_the_refusal_names_both_owners_where_the_target_shows_them(front, cli):
    give_recipe(front, BOB, OTHER_TOKEN)
    result = cli("cleanup", front.url, "--run", RUN, "--owner", "acme/alice", token=OTHER_TOKEN)
    assert (result.exit_code, "acme/alice" in result.output, "acme/bob" in result.output) == (2, True, True)


def test_swapped_tokens_are_refused(front, cli, tmp_path, monkeypatch):
    ledger, _ = abandon_pool(front, tmp_path, token=OTHER_TOKEN, who="other", other_owner="acme/bob")
    monkeypatch.setenv("HERMES_TESTKIT_OTHER_TOKEN", TOKEN)
    result = cli("cleanup", ".", token=OTHER_TOKEN)
    assert (result.exit_code, ledger.exists(), front.count()) == (2, True, 1)


def test_the_right_owner_on_another_target_keeps_the_ledger(front, cli, tmp_path):
    ledger, _ = abandon_pool(front, tmp_path)
    with served() as elsewhere:
        give_recipe(elsewhere, OWNER, TOKEN)
        assert (cli("cleanup", ".", "--url", elsewhere.url).exit_code, ledger.exists()) == (2, True)


def test_what_its_known_owner_has_already_removed_is_gone(front, cli, tmp_path):
    ledger, pool = abandon_pool(front, tmp_path)
    front.ask("DELETE", f"/v1/pools/{pool}")
    give_recipe(front, OWNER, TOKEN)
    assert (cli("cleanup", ".").exit_code, ledger.exists()) == (0, False)


def test_a_foreign_or_empty_ledger_does_not_hold_up_the_others(front, cli, tmp_path):
    bobs, _ = abandon_pool(front, tmp_path, token=OTHER_TOKEN, owner="acme/bob")
    own, _ = abandon_pool(front, tmp_path, "htk9999999999")
    (tmp_path / "ledger-htk0000000000.jsonl").touch()
    assert (cli("cleanup", ".").exit_code, bobs.exists(), own.exists(), front.count()) == (2, True, False, 1)


def test_the_ledger_of_a_repeat_is_found_one_folder_down(front, cli, tmp_path):
    (folder := tmp_path / "hermes-report" / "repeat").mkdir(parents=True)
    ledger, _ = abandon_pool(front, folder)
    assert (cli("cleanup").exit_code, ledger.exists(), front.count()) == (0, False, 0)


@pytest.mark.parametrize(
    "arguments", [("",), ("http://127.0.0.1:1", "--run", RUN, "--url", "http://127.0.0.1:2")]
)
def test_an_empty_source_and_a_second_url_are_refused(cli, arguments):
    result = cli("cleanup", *arguments)
    assert (result.exit_code, "cannot reach" in result.output) == (2, False), result.output


@contextmanager
def started(*arguments, **streams):
    command = [sys.executable, "-B", "-m", "tests.conformance.cleanup.stalled_run", *arguments]
    streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | streams
    environment = os.environ | {"HERMES_TESTKIT_TOKEN": TOKEN}
    with subprocess.Popen(command, cwd=ROOT, env=environment, text=True, **streams) as process:
        try:
            yield process
        finally:
            process.kill()


def check(front, out, **more):
    return started("check", front.url, "--owner=acme/alice", "--runtime=process", f"--out={out}", **more)


def room_for(size):
    """A limit on the size of files stands in for a full disk."""
    return lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))


def test_cleanup_needs_no_room_on_the_disk(front, tmp_path):
    ledger, _ = abandon_pool(front, tmp_path)
    with started("cleanup", tmp_path, preexec_fn=room_for(0)) as process:
        _, errors = process.communicate(timeout=120)
    assert (process.returncode, errors, front.count(), ledger.exists()) == (0, "", 0, False)


def test_a_run_that_fills_the_disk_still_cleans_up(front, tmp_path):
    with check(front, tmp_path, preexec_fn=room_for(400)) as process:
        assert process.stdout.readline().startswith("htk")
        process.terminate()
        _, errors = process.communicate(timeout=120)
    assert (process.returncode, front.count(), list(tmp_path.glob("ledger-*"))) == (2, 0, [])
    assert ("Traceback" in errors, "File too large" in errors) == (False, True), errors


def test_a_run_does_not_start_without_its_ledger(front, tmp_path):
    with check(front, tmp_path, preexec_fn=room_for(10)) as process:
        _, errors = process.communicate(timeout=120)
    assert (process.returncode, front.writes, list(tmp_path.glob("ledger-*"))) == (2, [], [])
    assert ("Traceback" in errors, "cannot write" in errors) == (False, True), errors


@pytest.mark.parametrize("ends", [pty.openpty, os.pipe])
def test_a_hangup_cleans_up_and_reports_with_nowhere_to_print(front, tmp_path, ends):
    async def hang_up_again(request):
        if request.method == "DELETE":
            process.send_signal(signal.SIGHUP)

    near, far = ends()
    with check(front, tmp_path, stdout=far, stderr=far) as process:
        os.close(far)
        with open(near, "rb") as screen:
            assert any(b"htk" in line for line in screen)
        front.spoil = hang_up_again
        process.send_signal(signal.SIGHUP)
        process.wait(120)
    assert (process.returncode, front.count()) == (2, 0)
    assert read_report(tmp_path).stopped == "the run was interrupted"


def test_under_nohup_a_hangup_stays_ignored():
    before = signal.signal(signal.SIGHUP, signal.SIG_IGN)
    try:
        with surviving_hangup(lambda: pytest.fail("the run was ended")):
            signal.raise_signal(signal.SIGHUP)
            assert signal.getsignal(signal.SIGHUP) == signal.SIG_IGN
    finally:
        signal.signal(signal.SIGHUP, before)
