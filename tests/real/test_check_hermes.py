"""`check ws://…` against real Hermes. docs/hermes-findings.md says why each failure is a true fault."""

import contextlib
import shlex
import sqlite3

import lab.hermes
from hermes_testkit.conformance.engine.options import DISPOSABLE, Options
from hermes_testkit.conformance.suites.run import run_check
from hermes_testkit.contracts import load, pinned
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
FAULTS_SINCE_0_21 = FRAME_FAULTS | {
    "native.no-crash": {"session.create", "terminal.resize"},
    "native.params.required": {"session.events.since"},
    "native.params.valid": {"session.events.since"},
    "native.params.types": UNTYPED_IN_ALL | UNTYPED_SINCE_0_21,
}
FAULTS_0_21_4 = FAULTS_SINCE_0_21 | {"native.result.schema": {"profiles.list"}}
FAULTS_0_21_5 = FAULTS_SINCE_0_21 | {
    "native.no-crash": {"session.branch_stored", "session.create", "terminal.resize"},
    "native.params.types": UNTYPED_IN_ALL
    | UNTYPED_SINCE_0_21
    | {"session.branch_stored", "session.branch_whole"},
}
UNTYPED_WRITES_0_22_2 = names("""
    approval.respond bot_relay.reply bot_relay.roster.sync config.set delegation.pause
    free_tier.challenge_result i18n.catalog image.attach_bytes learning.delete learning.edit
    mcp.servers.oauth.cancel mcp.servers.set_api_key model.disconnect onboarding.set_run onboarding.skip
    onboarding.state paste.collapse pet.cancel pet.remove pet.rename profiles.configure profiles.create
    profiles.set_asset projects.add_folder projects.archive projects.create projects.discover_repos
    projects.record_repos projects.update request.answer session.branch_stored session.branch_whole
    session.save session.set_hidden spawn_tree.save tools.configure vault.add vault.lock vault.remove
    vault.source.set session.archive""")
FAULTS_0_22_2 = FRAME_FAULTS | {
    "native.approval.fail-closed": set(),
    "native.no-crash": {"session.branch_stored", "session.create", "terminal.resize"},
    "native.params.required": names("""
        free_tier.challenge_result i18n.catalog projects.add_folder projects.remove_folder
        projects.set_primary session.events.since"""),
    "native.params.valid": {"session.events.since"},
    "native.state.models": {"model.options"},
    "native.params.types": (UNTYPED_IN_ALL | UNTYPED_SINCE_0_21 | UNTYPED_WRITES_0_22_2)
    - {"commands.catalog"},
}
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


EVERYTHING = DISPOSABLE | {"external"}
# docs/hermes-findings.md has the reason for each.
OUT_OF_REACH = names("""
    browser.controller.detach browser.controller.heartbeat browser.controller.register
    browser.controller.result connection.respond connectors.connect connectors.operation.status
    connectors.operation.wake groups.approve groups.demote groups.retry groups.send handoff.request pdf.attach
    pet.generate pet.hatch session.foreign.import session.foreign.list session.foreign.preview
    vault.unlock groups.peer.register""")
STREAMS = names("""
    gateway.epoch gateway.replay gateway.replay.overflow native.approval.deny native.approval.respond
    native.clarify.lock native.request.answer native.request.desktop native.request.listed
    native.request.secret native.request.unlock native.approval.all native.turn.interrupt
    native.turn.correction native.turn.interrupt-queue native.turn.model-switch""")


def model_address():
    port = free_port()
    return ("127.0.0.1", port), f"http://127.0.0.1:{port}/v1"


def out_of_reach(report):
    return {name for name, depth in report.coverage.methods.items() if depth != "succeeded"}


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
    hermes = start_hermes()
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
    assert stored_sessions(hermes) == []


async def test_disposable_hermes_0_21_4_through_its_login(start_hermes):
    address, model_url = model_address()
    login = {
        "HERMES_DASHBOARD_BASIC_AUTH_USERNAME": "ann",
        "HERMES_DASHBOARD_BASIC_AUTH_PASSWORD": "open sesame",
    }
    public = {"dashboard": {"public_url": "http://hermes.invalid"}}  # which turns the login on
    hermes = start_hermes(model_url=model_url, config=public, env=login)
    # The default run has the checks of params, and so has the run over stdio.
    options = {"allow": EVERYTHING, "model_listen": address, "skip": ("native.params",)}
    report = await check(hermes.endpoint, login="ann", password="open sesame", **options)

    assert outcomes(report, "failed") == FRAME_FAULTS | {
        "native.approval.fail-closed": set(),
        "native.result.schema": {"profiles.list"},
        "native.state.models": {"model.options"},
    }
    [finding] = findings(report, "native.approval.fail-closed")
    assert "reject" in finding.expected and finding.observed == "the command ran"
    assert not outcomes(report, "blocked")
    assert out_of_reach(report) == OUT_OF_REACH
    passed = outcomes(report, "passed")
    assert passed.keys() >= STREAMS | {"gateway.token", "gateway.origin", "gateway.replay.missed"}
    assert passed.keys() >= {f"native.state.{name}" for name in ("bot-chats", "mcp-sign-in", "reloads")}
    assert len(passed["native.request.desktop"]) == 5
    assert stored_sessions(hermes) == []


async def test_disposable_hermes_0_22_2_over_stdio(tmp_path):
    address, model_url = model_address()
    variables = [
        f"{name}={value}" for name, value in lab.hermes.prepare(tmp_path, "0.22.2", model_url).items()
    ]
    command = shlex.join(["env", "-i", "-C", str(tmp_path), *variables, "python", "-m", "tui_gateway.entry"])
    options = {"allow": EVERYTHING, "model_listen": address}
    report = await check(None, stdio_command=command, **options)

    assert report.contracts == load("hermes-0.22.2").checksums
    assert outcomes(report, "failed") == FAULTS_0_22_2
    assert all(finding.known for check in report.checks for finding in check.findings)
    assert not outcomes(report, "blocked")
    assert outcomes(report, "passed").keys() >= STREAMS
    assert len(report.coverage.methods) - len(out_of_reach(report)) >= 210


async def test_hermes_0_19_0(start_hermes):
    hermes = start_hermes("0.19.0")
    async with recording(hermes.url) as (url, sent):
        report = await check(url)
    assert outcomes(report, "failed") == FAULTS_0_19_0
    assert effects(calls_in(sent)) == {"read", "session"}
    assert stored_sessions(hermes) == []


async def test_hermes_0_21_5(start_hermes):
    report = await check(start_hermes("0.21.5").url)
    depths = list(report.coverage.methods.values())
    assert len(depths) == 237 and "untried" not in depths
    assert outcomes(report, "failed") == FAULTS_0_21_5
