"""Reaching a gateway through its login or over stdio, and choosing its catalog."""

import asyncio
import os
import shlex
import subprocess
import sys

import pytest

from hermes_testkit.conformance.clients.dashboard_login import dashboard_of
from hermes_testkit.conformance.engine.options import Options
from hermes_testkit.conformance.suites.gateway.under_test import gateway_of
from hermes_testkit.conformance.suites.gateway_version import catalog_note, release_nearest
from hermes_testkit.conformance.suites.open_target import open_target, reach
from hermes_testkit.contracts import InputError, load
from hermes_testkit.mocks.gateway.transports import websocket
from tests.conformance.suites.gateway.helpers import findings, outcomes, run_native
from tests.conformance.suites.gateway.recorder import recording

PASSWORD = "öpen sesame"
KIT = [sys.executable, "-c", "from hermes_testkit.conformance.cli.main import main; main()"]
MOCK = shlex.join([*KIT, "mock", "--stdio"])


@pytest.fixture
async def gated(start_mock):
    _, url = await start_mock(login=("annika", PASSWORD))
    return {"url": url.partition("?")[0], "login": "annika", "password": PASSWORD}


async def test_one_login_serves_more_sockets_than_a_minute_allows_logins(gated):
    report = await run_native(
        **gated, token="not-for-this-one", only=("rpc", "gateway.token", "gateway.origin")
    )
    assert not report.failed and not outcomes(report, "blocked")
    assert {"gateway.token", "gateway.origin", "rpc.batch"} <= outcomes(report, "passed").keys()
    assert "annika" not in repr(report.options) and PASSWORD not in repr(report)


async def test_ticket_that_works_twice_is_a_finding(gated, monkeypatch):
    used, accepts = set(), websocket.accepts_ticket

    def accepts_again(gateway, ticket):
        used.update([ticket] if accepts(gateway, ticket) else [])
        return ticket in used

    monkeypatch.setattr(websocket, "accepts_ticket", accepts_again)
    [finding] = findings(await run_native(**gated, only=("gateway.token",)), "gateway.token")
    assert "has been used" in finding.expected


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"password": "wrong"}, "refused the user of --login"),
        ({"password": ""}, "needs the password in HERMES_TESTKIT_PASSWORD"),
        ({"login": None}, "is behind a login .* add --login USER"),
    ],
)
async def test_failed_login_names_its_cause(gated, change, message):
    with pytest.raises(InputError, match=message):
        await run_native(**gated | change)


async def test_login_to_a_gateway_without_one_says_so(start_mock):
    _, url = await start_mock()
    with pytest.raises(InputError, match="has no password login"):
        await run_native(url=url.partition("?")[0], login="annika", password=PASSWORD)


async def test_cleanup_logs_in(gated):
    async with reach(Options(**gated)) as target:
        session = await (await gateway_of(target)).create_session()
    words = ["cleanup", gated["url"], "--run", target.run_id, "--login", "annika"]
    environment = os.environ | {"HERMES_TESTKIT_PASSWORD": PASSWORD}
    done = await asyncio.to_thread(
        subprocess.run, [*KIT, *words], env=environment, capture_output=True, text=True
    )
    assert (done.returncode, f"removed native-session {session.stored_id}" in done.stdout) == (0, True), done


def test_dashboard_keeps_the_prefix_and_the_security_of_the_gateway():
    assert dashboard_of("WSS://ws.example:8/my/api/ws/?token=t") == "https://ws.example:8/my"


async def test_checks_run_side_by_side_over_stdio_against_the_reported_catalog():
    only = ("rpc", "gateway", "native.approval", "native.turn")
    command = f"echo a banner; {MOCK} --like hermes-0.21.5"
    report = await run_native(stdio_command=command, only=only, allow=frozenset({"model"}))
    assert report.contracts == load("hermes-0.21.5").checksums
    assert outcomes(report, "failed").keys() == {
        *("rpc.batch", "rpc.id.type", "rpc.notification.silent", "rpc.version", "native.approval.fail-closed")
    }
    assert outcomes(report, "unsupported").keys() >= {"gateway.token", "gateway.clients", "gateway.reconnect"}
    assert not outcomes(report, "blocked") and not outcomes(report, "error") and not report.leftovers
    assert "banner" not in repr(report)


@pytest.mark.parametrize(
    ("command", "message"),
    [("echo no such module >&2; exit 3", "ended with status 3: no such module"), ("cat", "wrote no JSON")],
)
async def test_child_that_serves_nothing_is_named_as_the_cause(command, message):
    with pytest.raises(InputError, match=message):
        async with open_target(Options(stdio_command=command, timeout=0.3 if command == "cat" else 30)):
            pass


async def test_child_that_dies_ends_the_run_with_a_report():
    ready = '{"jsonrpc": "2.0", "method": "event", "params": {"type": "gateway.ready"}}'
    report = await run_native(stdio_command=f"echo '{ready}'; read line; exit 4", contracts="pinned")
    assert report.stopped == "the command of --stdio ended with status 4"


async def test_version_picks_the_catalog_even_where_only_the_socket_is_relayed(start_mock):
    _, url = await start_mock(like="hermes-0.22.2")
    async with recording(url) as (relayed, _):
        for address in (url, relayed):
            report = await run_native(url=address, only=("gateway.ready",))
            assert report.contracts == load("hermes-0.22.2").checksums
    named = await run_native(url=url, only=("gateway.ready",), contracts="pinned")
    assert named.contracts == load().checksums


@pytest.mark.parametrize(
    ("version", "release"),
    [("", "0.21.4"), ("0.19.0", "0.21.4"), ("0.22.0", "0.21.5"), ("0.100.0", "0.22.2")],
)
def test_unknown_version_gets_the_nearest_catalog_and_the_way_to_its_own(version, release):
    assert release_nearest(version) == f"hermes-{release}"
    assert "contracts import --hermes" in catalog_note(version)
