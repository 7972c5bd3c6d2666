"""A run leaves nothing behind, however it ends, and removes nothing that is not its own."""

import os
import signal
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest

from hermes_testkit.conformance.clients.rpc_invariants import EVENT
from hermes_testkit.conformance.safety.ledger import Ledger
from hermes_testkit.conformance.suites.open_target import open_target
from hermes_testkit.conformance.suites.run import run_check
from hermes_testkit.mocks.core.messages import Dropped, Problem
from hermes_testkit.reports import read_report
from lab import ROOT
from tests.conformance.helpers import OTHER_TOKEN, TOKEN, make_everything, make_instance, served, suite_of

PROCESS = {"process": None}
RUN = "htk0123456789"


@contextmanager
def stalled_run(front, out):
    arguments = ["check", front.url, "--owner", "acme/alice", "--runtime", "process", "--out", out]
    with subprocess.Popen(
        [sys.executable, "-m", "tests.conformance.cleanup.stalled_run", *arguments],
        cwd=ROOT,
        env=os.environ | {"HERMES_TESTKIT_TOKEN": TOKEN},
        stdout=subprocess.PIPE,
        text=True,
    ) as process:
        try:
            run_id = process.stdout.readline().strip()
            assert run_id.startswith("htk")
            yield process, run_id
        finally:
            process.kill()


@pytest.mark.parametrize("like", ["contract", "edith-0.4"])
async def test_a_failing_run_removes_everything_of_both_owners(like, tmp_path):
    async def crashes(target):
        await make_everything(target)
        await make_instance(target, http=target.other)
        raise RuntimeError

    with served(like=like) as front:
        front.populate()
        before = front.objects()
        options = front.options(
            runtimes=PROCESS, other_token=OTHER_TOKEN, other_owner="acme/bob", out=tmp_path
        )
        report = await run_check(options, suite_of(crashes=crashes))
        assert (report.statuses["demo.crashes"], report.leftovers) == ("error", [])
        assert front.objects() == before
        assert not any(front.objects(OTHER_TOKEN).values())
        assert not list(tmp_path.iterdir())


async def test_an_instance_that_never_started_is_repaired_and_removed():
    with served(like="edith-0.4") as front:
        async with open_target(front.options()) as target:
            await make_instance(
                target, {"kind": "external", "endpoint": target.allow_literal("none:")}, phase="failed"
            )
            [instance] = (await target.http.call("listInstances")).items
            assert (await target.http.call("deleteInstance", {"instanceId": instance["id"]})).status == 500
        assert (target.state.leftovers, front.count()) == ([], 0)


async def test_an_object_whose_reply_was_lost_is_found_by_the_run_id(front):
    async def lose_reply(request):
        if request.method == "POST":
            await front.mock.handle(request)
            raise Dropped

    async def creates(target):
        await target.http.call(
            "createPool", json={"name": target.name(), "template": {"runtime": {"kind": "process"}}}
        )

    front.spoil = lose_reply
    report = await run_check(front.options(), suite_of(creates=creates))
    assert (report.failed, report.leftovers, front.count()) == ({"http.answers"}, [], 0)


@pytest.mark.parametrize("like", ["contract", "edith-0.4"])
@pytest.mark.parametrize("by_run_id", [False, True])
def test_a_session_on_a_borrowed_instance_is_removed_without_a_turn(cli, like, by_run_id):
    async def opens(target):
        (await target.http.call("createSession", ids, json={"title": target.name()})).need()

    with served(like=like) as front:
        ids = front.populate()
        sessions = "/v1/instances/{instanceId}/profiles/{profileId}/sessions".format(**ids)
        borrow = (front.url, "--instance", ids["instanceId"])
        if by_run_id:
            front.ask("POST", sessions, {"title": f"{RUN}-x-1"})
            result = cli("cleanup", *borrow, "--run", RUN)
        else:
            skip = ("--skip", "native.event.schema")  # EDITH's relay breaks it with its first frame
            suite = suite_of(opens=opens).extended([EVENT])
            result = cli("check", *borrow, *skip, suite=suite)
        assert (result.exit_code, "Left" in result.output) == (0, False), result.output
        assert [item["id"] for item in front.ask("GET", sessions)["items"]] == [ids["sessionId"]]
        assert not any(request.path.endswith("/turns") for request in front.writes)


def test_an_old_ledger_does_not_delete_what_now_has_its_ids(front, cli, tmp_path):
    ids = front.populate()
    before = front.objects()
    ledger = Ledger(RUN, tmp_path / f"ledger-{RUN}.jsonl", {"url": front.url, "instance": "since-deleted"})
    ledger.start()
    for kind in ("instance", "pool", "bundle", "server", "recipe"):
        ledger.add(kind, ids[f"{kind}Id"])
    ledger.add("session", ids["sessionId"], {name: ids[name] for name in ("instanceId", "profileId")})
    ledger.remove(ids["recipeId"])
    ledger.close()
    result = cli("cleanup", ".")
    assert (result.exit_code, result.output.count("may be someone else's")) == (1, 4), result.output
    assert (front.objects(), front.writes) == (before, [])


def test_one_token_does_not_go_to_the_targets_of_several_ledgers(front, cli, tmp_path):
    for run, path in [(RUN, "staging"), ("htk9999999999", "production")]:
        ledger = Ledger(run, tmp_path / f"ledger-{run}.jsonl", {"url": f"{front.url}/{path}"})
        ledger.start()
        ledger.close()
    result = cli("cleanup", ".")
    assert (result.exit_code, "--run" in result.output, front.requests) == (2, True, [])


async def test_what_cannot_be_removed_is_reported_with_the_cause(front):
    async def refuse(request):
        return (
            Problem(409, "Not today").response()
            if request.method == "DELETE" and "recipes" in request.path
            else None
        )

    front.spoil = refuse
    report = await run_check(front.options(runtimes=PROCESS), suite_of(makes=make_everything))
    assert [(left.kind, left.reason) for left in report.leftovers] == [
        ("recipe", "deleteImageRecipe answered 409 Not today")
    ]
    assert front.count() == 1


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_gives_a_report_and_leaves_nothing(front, tmp_path, number):
    with stalled_run(front, tmp_path) as (process, _):
        assert front.count() > 0
        process.send_signal(number)
        process.communicate(timeout=120)
    assert (process.returncode, front.count()) == (2, 0)
    assert read_report(tmp_path).stopped == "the run was interrupted"


def test_cleanup_after_a_kill_works_from_the_ledger_or_the_run_id_and_spares_other_runs(front, cli, tmp_path):
    front.populate()
    before, own = front.objects(), front.count()
    with stalled_run(front, tmp_path / "first") as (_, first):
        each = front.count() - own
        assert "still going" in cli("cleanup", "first").output
    with stalled_run(front, tmp_path / "second") as (_, second):
        pass
    ledger = tmp_path / "first" / f"ledger-{first}.jsonl"
    assert "s3cret" not in ledger.read_text()
    ledger.write_bytes(b"\xef\xbb\xbf" + ledger.read_bytes().replace(b"\n", b"\r\n") + b'{"kind": "po')

    front.requests.clear()
    result = cli("cleanup", "first", "--dry-run")
    assert ("would remove pool" in result.output, front.writes) == (True, [])

    assert cli("cleanup", "first").exit_code == 0
    assert (front.count(), ledger.exists()) == (own + each, False)

    assert cli("cleanup", front.url, "--run", second[:6]).exit_code == 2
    assert cli("cleanup", front.url, "--run", second).exit_code == 0
    assert front.objects() == before


def test_a_token_command_that_fails_in_mid_run_gives_a_report_and_keeps_the_ledger(front, cli):
    async def expired(request):
        return Problem(401, "Expired").response()

    async def outlives_its_token(target):
        await make_instance(target)
        front.spoil = expired
        Path("token").unlink()
        await target.http.call("listPools")

    Path("token").write_text(TOKEN)
    arguments = ("--owner", "acme/alice", "--runtime", "process", "--token-command", "cat token")
    result = cli("check", front.url, *arguments, suite=suite_of(late=outlives_its_token), token=None)
    report = read_report(Path("hermes-report"))
    assert (result.exit_code, report.stopped) == (2, "the token command ended with status 1")
    assert "instance" in {left.kind for left in report.leftovers}
    front.spoil = None
    assert (cli("cleanup").exit_code, front.count()) == (0, 0)
