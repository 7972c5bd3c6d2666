"""`check ws://…` against real Hermes. docs/hermes-findings.md says why each failure is a true fault."""

import contextlib
import sqlite3

from click.testing import CliRunner

import lab.hermes
from hermes_testkit.conformance.cli.main import main
from hermes_testkit.conformance.engine.options import Options
from hermes_testkit.conformance.suites.run import run_check
from hermes_testkit.contracts import pinned
from lab.waiting import free_port
from tests.conformance.suites.gateway.helpers import findings, outcomes
from tests.conformance.suites.gateway.recorder import calls_in, recording

FRAME_FAULTS = {id: set() for id in ("rpc.batch", "rpc.id.type", "rpc.notification.silent", "rpc.version")}


def names(text):
    return set(text.split())


UNTYPED_IN_ALL = names("""
    commands.catalog config.get handoff.fail handoff.state image.detach learning.detail learning.frames
    pet.cells pet.info process.list projects.project_sessions rollback.diff rollback.list session.activate
    session.active_list session.close session.context_breakdown session.create session.history
    session.interrupt session.list session.status session.undo session.usage spawn_tree.list
    subagent.interrupt terminal.resize verification.status""")
UNTYPED_SINCE_0_21 = names("""
    approval.pending approval.received clarify.lock client.capabilities groups.list mcp.servers.oauth.poll
    message.react profiles.get_asset profiles.list session.branch session.control.read session.events.since
    session.resume session.title subagent.tail wake.status""")
FAULTS_0_21_5 = FRAME_FAULTS | {
    "native.no-crash": {"session.create", "terminal.resize"},
    "native.params.required": {"session.events.since"},
    "native.params.valid": {"session.events.since"},
    "native.params.types": UNTYPED_IN_ALL | UNTYPED_SINCE_0_21,
}
FAULTS_0_21_4 = FAULTS_0_21_5 | {"native.result.schema": {"profiles.list"}}
FAULTS_0_19_0 = FRAME_FAULTS | {
    "gateway.seq": set(),
    "native.event.schema": set(),
    "native.method.exists": names("""
        approval.pending approval.received browser.controller.detach browser.controller.heartbeat
        browser.controller.register browser.controller.result clarify.lock client.capabilities
        connectors.operation.status free_tier.status gateway.capabilities groups.capabilities groups.list
        groups.log groups.replica_state groups.state mcp.catalog mcp.servers.list mcp.servers.oauth.poll
        mcp.servers.status message.react ping profiles.describe profiles.get_asset profiles.list
        session.control.read session.events.since session.events.stats subagent.list subagent.tail
        system.battery vault.list vault.sources wake.status"""),
    "native.no-crash": {"complete.slash", "session.create", "terminal.resize"},
    "native.params.types": UNTYPED_IN_ALL | {"complete.slash"},
    "native.params.unknown-key": {"delegation.status"},
    "native.result.schema": {"session.context_breakdown"},
    "native.session.profile": {"session.create"},
    "native.session.unknown": {"subagent.interrupt"},
}


async def check(url, **options):
    report = await run_check(Options(url=url, timeout=90, **options))
    assert not outcomes(report, "error")
    assert not report.leftovers
    return report


def stored_sessions(hermes):
    with contextlib.closing(sqlite3.connect(hermes.home / "state.db")) as store:
        return store.execute("select id from sessions").fetchall()


def effects(calls):
    methods = pinned().methods
    return {methods[name].effect for name, _ in calls if name in methods}


async def test_hermes_0_21_4(start_hermes):
    address = ("127.0.0.1", free_port())
    hermes = start_hermes(model_url=f"http://127.0.0.1:{address[1]}/v1")
    async with recording(hermes.url) as (url, sent):
        report = await check(url)

    depths = list(report.coverage.methods.values())
    assert len(depths) == 219 and "untried" not in depths
    assert depths.count("succeeded") >= 68
    assert outcomes(report, "failed") == FAULTS_0_21_4
    assert {finding.known for check in report.checks for finding in check.findings} == {"Hermes 0.21.4"}
    assert not outcomes(report, "blocked")
    assert not [*(hermes.home / "spawn-trees").iterdir()]
    run = [(name, params) for name, params in calls_in(sent) if params != {"hermes_testkit_probe": True}]
    assert effects(call for call in run if call[0] not in ("session.delete", "session.set_hidden")) == {
        "read",
        "session",
    }
    assert not any(pinned().methods[name].calls_model for name, _ in run if name in pinned().methods)

    turns = ("native.turn", "native.approval", "native.clarify", "native.method.succeeds[prompt.background]")
    report = await check(hermes.url, model_listen=address, only=turns)
    assert outcomes(report, "failed") == {"native.approval.fail-closed": set()}
    assert not outcomes(report, "blocked")
    [finding] = findings(report, "native.approval.fail-closed")
    assert "reject" in finding.expected and finding.observed == "the command ran"
    assert {"native.approval.deny", "native.turn.interrupt"} <= outcomes(report, "passed").keys()
    assert stored_sessions(hermes) == []


async def test_hermes_0_19_0(start_hermes):
    hermes = start_hermes("0.19.0")
    async with recording(hermes.url) as (url, sent):
        report = await check(url)
    assert outcomes(report, "failed") == FAULTS_0_19_0
    assert effects(calls_in(sent)) == {"read", "session"}
    assert stored_sessions(hermes) == []


async def test_hermes_0_21_5_against_its_own_catalog(start_hermes, tmp_path):
    python = lab.hermes.venv("0.21.5") / "bin" / "python"
    imported = CliRunner().invoke(
        main, ["contracts", "import", "--hermes", str(python), "--out", str(tmp_path)]
    )
    assert imported.exit_code == 0, imported.output
    report = await check(start_hermes("0.21.5").url, contracts=tmp_path)
    depths = list(report.coverage.methods.values())
    assert len(depths) == 237 and "untried" not in depths
    assert outcomes(report, "failed") == FAULTS_0_21_5
