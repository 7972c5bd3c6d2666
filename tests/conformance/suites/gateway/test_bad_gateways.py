"""A gateway that misbehaves gives a bounded run, a report and a cause."""

import asyncio
import contextlib
import json

import pytest
from websockets.asyncio.server import serve
from websockets.exceptions import ConnectionClosed

from hermes_testkit.conformance import Suite, check, gateway_of
from tests.conformance.suites.gateway.helpers import findings, outcomes, run_native

EVENT = json.dumps({"jsonrpc": "2.0", "method": "event", "params": {"type": "sessions.changed"}})


async def hangs(socket, _request):
    pass


async def hangs_up(socket, _request):
    await socket.close(1011)


async def floods(socket, _request):
    while True:
        await socket.send(EVENT[:-1] + " " * 2**20 + "}")


async def sends_too_much(socket, _request):
    await socket.send("x" * 17 * 2**20)


async def answers_html(socket, _request):
    await socket.send("<html>Bad gateway</html>")


def answers(result):
    async def answer(socket, request):
        with contextlib.suppress(ValueError, TypeError, KeyError):
            return await socket.send(
                json.dumps({"jsonrpc": "2.0", "id": json.loads(request)["id"], "result": result})
            )
        await socket.send(json.dumps({"jsonrpc": "2.0", "id": None, "result": result}))

    return answer


async def run_against(behave, suite=None, **options):
    async def handle(socket):
        with contextlib.suppress(ConnectionClosed):
            await socket.send(EVENT)
            async for request in socket:
                await behave(socket, request)

    async with serve(handle, "127.0.0.1", 0, compression=None) as server:
        url = f"ws://127.0.0.1:{server.sockets[0].getsockname()[1]}/api/ws"
        return await run_native(suite, url=url, **options)


@pytest.mark.parametrize(
    ("behave", "cause", "timeout"),
    [
        (hangs, "no answer within", 0.3),
        (answers_html, "no answer within", 0.3),
        (hangs_up, "closed (code 1011)", 30),
        (floods, "without end", 30),
        (sends_too_much, "too large", 30),
    ],
)
async def test_gateway_without_answers_is_reported(behave, cause, timeout):
    report = await run_against(behave, timeout=timeout, concurrency=2)
    assert report.verdict == "nonconformant"
    assert any(cause in finding.observed for finding in findings(report, "rpc.answers"))
    assert not outcomes(report, "error")


@pytest.mark.parametrize("result", [None, [1], {"session_id": 7, "stored_session_id": [], "sessions": 3}])
async def test_results_of_any_shape_are_findings_and_no_error_of_ours(result):
    report = await run_against(answers(result), timeout=0.3, examples=1, concurrency=32)
    assert "native.result.schema" in outcomes(report, "failed")
    assert not outcomes(report, "error")


@pytest.mark.parametrize(("status", "outcome"), [("starting", "passed"), ("idle", "failed")])
async def test_an_event_that_waits_behind_the_build_of_an_agent_is_not_missing(status, outcome):
    sockets = []

    @check("demo.late", source="a test", applies_to="gateway")
    async def late(target):
        async with (await gateway_of(target)).connect() as client:
            await client.call("system.battery")
            await client.event("message.start")

    async def builds(socket, request):
        method = json.loads(request)["method"]
        sockets.extend([socket] * (method == "system.battery"))
        await answers({"sessions": [{"id": "a", "status": status}]})(socket, request)
        if method == "session.active_list" and sockets and status == "starting":
            await sockets[0].send(EVENT.replace("sessions.changed", "message.start"))

    report = await run_against(builds, Suite("check", [late]), timeout=0.5, only=())
    assert "demo.late" in outcomes(report, outcome)


async def test_a_call_that_waits_behind_the_build_of_an_agent_is_no_missing_answer():
    asked = asyncio.Event()

    async def builds(socket, request):
        method = json.loads(request)["method"]
        if method == "session.active_list":
            await answers({"sessions": [{"id": "a", "status": "starting"}]})(socket, request)
            return asked.set()
        if method == "system.battery":
            await asked.wait()
        await answers({"pong": True})(socket, request)

    report = await run_against(
        builds, timeout=1, only=("native.method.succeeds[system.battery]", "rpc.answers")
    )
    assert asked.is_set()
    assert "rpc.answers" in outcomes(report, "passed")
    assert not findings(report, "rpc.answers")
