"""A target that is down or rate-limiting has broken no promise, and no write is sent to it twice."""

import asyncio
import sys
from contextlib import suppress
from urllib.parse import urlencode

import pytest

from hermes_testkit.conformance.clients.credentials import parse_owner
from hermes_testkit.conformance.clients.gateway import GatewayClient
from hermes_testkit.conformance.clients.transport import retry_after
from hermes_testkit.conformance.engine.check import Blocked
from hermes_testkit.conformance.suites.open_target import open_target
from hermes_testkit.conformance.suites.run import run_check
from hermes_testkit.mocks.core.messages import Dropped, Problem, Request, Response, event_stream
from hermes_testkit.reports.exit_code import exit_code
from tests.conformance.clients.flaky_proxy import page, proxy_to
from tests.conformance.helpers import OWNER, TOKEN, list_pools, make_everything, make_instance, suite_of

PROCESSES = {"runtimes": {"process": None}}


@pytest.fixture
async def proxy(front):
    async with proxy_to(front.url) as proxy:
        yield proxy


def gateway_options(front, proxy, **more):
    return front.options(url=f"ws{proxy.url.removeprefix('http')}/api/ws", owner=None, **more)


def new_pool(target):
    return target.http.call(
        "createPool", json={"name": target.name(), "template": {"runtime": {"kind": "process"}}}
    )


def failed(target):
    return {record.id for record in target.state.results.records() if record.status == "failed"}


@pytest.mark.parametrize(
    ("value", "seconds"),
    [
        ("120", 120),
        ("Sun, 06 Nov 1994 08:49:44 GMT", 7),
        ("Sunday, 06-Nov-94 08:49:44 GMT", 7),
        ("Sun Nov  6 08:49:44 1994", 7),
        ("Sun, 06 Nov 1994 08:00:00 GMT", 0),
        ("soon", None),
    ],
)
def test_retry_after_is_seconds_or_a_date(value, seconds):
    assert retry_after({"Retry-After": value, "Date": "Sun, 06 Nov 1994 08:49:37 GMT"}) == seconds


async def test_a_429_is_waited_out_at_the_start_on_a_lease_a_stream_and_an_upgrade(front, proxy):
    def first_of_each(line):
        limited = any(word in line for word in ("capabilities", "leases", "logs", "gateway"))
        return page(429, Retry_After=0) if limited and proxy.lines.count(line) == 1 else None

    proxy.refuse = first_of_each
    async with open_target(front.options(url=proxy.url, **PROCESSES)) as target:
        assert target.capabilities
        await make_everything(target)
        async with target.http.stream("streamImageBuildLogs", {"buildId": target.unknown_id()}) as stream:
            assert stream.reply.status == 404
        profile = target.state.ledger.alive("profile")[0]
        async with GatewayClient(target, path=profile.ids).connect() as relay:
            assert (await relay.call("ping")).ok
        assert not failed(target)


async def test_a_429_for_an_exhausted_pool_is_an_answer(front):
    async def exhausted(request):
        return Problem(429, "Pool exhausted").response() if request.path.endswith("/leases") else None

    front.spoil = exhausted
    async with open_target(front.options(**PROCESSES)) as target:
        path = {"poolId": (await new_pool(target))["id"]}
        assert (await target.http.call("acquireInstanceLease", path, json={})).status == 429


async def test_a_limit_that_outlasts_the_wait_ends_the_run(front, proxy):
    async def limited(target):
        proxy.refuse = lambda _: page(429, Retry_After="Fri, 01 Jan 2100 00:00:00 GMT")
        await list_pools(target)

    report = await run_check(front.options(url=proxy.url), suite_of(x=limited))
    assert (report.failed, exit_code(report)) == (set(), 2)
    assert "429" in report.stopped


@pytest.mark.parametrize("status", [429, 502, 503, 504])
async def test_reads_and_upgrades_outlast_a_proxys_errors(front, proxy, status):
    async with open_target(front.options(url=proxy.url)) as target:
        proxy.fail_for(0.2, status)
        await asyncio.gather(list_pools(target), list_pools(target))
        assert not failed(target)
    async with open_target(gateway_options(front, proxy)) as target:
        proxy.fail_for(0.2, status)
        assert (await GatewayClient(target, url=target.state.gateway_url).call("ping")).ok


@pytest.mark.parametrize(("status", "is_sent_again"), [(503, True), (502, False), (504, False)])
async def test_a_write_in_an_outage_is_sent_again_only_if_it_was_turned_away(
    front, proxy, status, is_sent_again
):
    async with open_target(front.options(url=proxy.url)) as target:
        proxy.fail_for(0.4, status)
        with suppress(Blocked):
            (await new_pool(target)).expect_ok()
        assert (proxy.lines.count("POST /v1/pools"), front.count()) == (1 + is_sent_again, is_sent_again)
        assert not failed(target)


@pytest.mark.parametrize(
    ("answer", "invariant"),
    [
        (Problem(500, "Broken").response(), "http.server-error"),
        (Problem(503, "Broken").response(), "demo.x"),
        (Response(502, raw=b"Broken", media_type="text/plain"), "http.problem"),
    ],
)
async def test_the_applications_own_5xx_is_a_finding(front, answer, invariant):
    async def spoil(request):
        return answer if request.path == "/v1/pools" else None

    front.spoil = spoil
    report = await run_check(front.options(), suite_of(x=list_pools))
    assert {"demo.x", invariant} <= report.failed
    assert exit_code(report) == 1


@pytest.mark.parametrize(
    ("route", "status"),
    [(route, None) for route in ("pools", "instances", "leases", "sessions", "tool-bundles")]
    + [("pools", status) for status in (502, 503, 504)],
)
async def test_a_post_whose_reply_is_lost_is_sent_once_and_cleaned_up(front, proxy, route, status):
    answer = page(status) if status else b""

    def is_lost(line):
        return line.startswith("POST") and line.endswith(f"/{route}")

    proxy.replace = lambda line: answer if is_lost(line) else None
    report = await run_check(front.options(url=proxy.url, **PROCESSES), suite_of(x=make_everything))
    assert sum(map(is_lost, proxy.lines)) == 1
    assert (report.statuses["demo.x"], report.leftovers, front.count()) == ("blocked", [], 0)
    assert report.failed == (set() if answer else {"http.answers"})


async def test_cleanup_waits_for_the_instance_of_a_job_whose_reply_was_lost(front):
    jobs = []

    async def accept_and_drop(request):
        async def later():
            await asyncio.sleep(0.5)
            await front.mock.handle(request)

        if request.method == "POST" and request.path == "/v1/instances":
            jobs.append(asyncio.run_coroutine_threadsafe(later(), asyncio.get_running_loop()))
            raise Dropped

    front.spoil = accept_and_drop
    report = await run_check(front.options(**PROCESSES), suite_of(x=make_instance))
    [job] = jobs
    await asyncio.wrap_future(job)
    assert (report.leftovers, front.count()) == ([], 0)


async def test_a_dropped_delete_is_sent_once(front, proxy):
    proxy.replace = lambda line: b"" if line.startswith("DELETE") else None
    async with open_target(front.options(url=proxy.url)) as target:
        with pytest.raises(Blocked):
            await target.http.call("deletePool", {"poolId": (await new_pool(target))["id"]})
        assert sum(line.startswith("DELETE") for line in proxy.lines) == 1


async def test_what_a_dying_target_cuts_short_is_no_finding_but_an_earlier_fault_is(front, proxy):
    streaming = asyncio.Event()

    async def silence():
        yield b": open\n\n"
        await asyncio.Event().wait()

    async def spoil(request):
        return event_stream(silence()) if request.path.endswith("/logs") else None

    async def wrong(target):
        (await target.http.call("listPools")).expect(418)

    async def streams(target):
        async with target.http.stream("streamImageBuildLogs", {"buildId": target.unknown_id()}) as stream:
            streaming.set()
            await stream.until(bool)

    async def waits(target):
        await streaming.wait()
        await target.poll(lambda: asyncio.sleep(0), seconds=1)

    async def kills(target):
        await streaming.wait()
        await list_pools(target)
        proxy.die()
        await new_pool(target)

    front.spoil = spoil
    suite = suite_of(wrong=wrong, streams=streams, waits=waits, kills=kills)
    report = await run_check(front.options(url=proxy.url, timeout=1), suite)
    assert "stopped answering" in report.stopped
    assert report.failed == {"demo.wrong"}


async def test_what_a_dying_gateway_cuts_short_is_no_finding(front, proxy):
    async with (
        open_target(gateway_options(front, proxy, timeout=1)) as target,
        GatewayClient(target, url=target.state.gateway_url).connect() as client,
    ):
        proxy.die()
        for work in (client.call("ping"), client.event("message.complete")):
            with pytest.raises(Blocked, match="stopped answering"):
                await work
        assert not failed(target)


@pytest.mark.parametrize("closes_after_accepting", [False, True])
async def test_a_websocket_renews_its_token(front, proxy, tmp_path, closes_after_accepting):
    file, open_socket = tmp_path / "token", front.open_socket

    async def admit(request, socket):
        if request.query["token"] == file.read_text():
            valid = Request("GET", request.path, urlencode({"token": TOKEN}), request.headers)
            return await open_socket(valid, socket)
        if closes_after_accepting:
            await socket.accept()
        await socket.close(4401)

    front.open_socket = admit
    file.write_text("first-s3cret")
    command = f'"{sys.executable}" -S -c "print(open(r\'{file}\').read())"'
    async with open_target(gateway_options(front, proxy, token=None, token_command=command)) as target:
        gateway = GatewayClient(target, url=target.state.gateway_url)
        file.write_text("second-s3cret")
        assert (await gateway.call("ping")).ok
        assert not failed(target)


async def test_a_relay_renews_its_token(front):
    async with open_target(
        front.options(token_command=f'"{sys.executable}" -S -c "print({TOKEN!r})"', **PROCESSES)
    ) as target:
        await make_everything(target)
        target.http.credential.token = "expired"
        async with GatewayClient(target, path=target.state.ledger.alive("profile")[0].ids).connect() as relay:
            assert (await relay.call("ping")).ok


async def test_a_wrong_owner_is_named_as_the_cause(front):
    report = await run_check(front.options(owner="acme/mallory", only=("relay.ready", "relay.lossless")))
    assert not report.failed
    assert {check.unlock for check in report.checks if check.status == "blocked"} == {
        "--owner TENANT/SUBJECT"
    }
    assert parse_owner(" acme/alice ") == OWNER
