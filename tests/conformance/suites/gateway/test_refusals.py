"""Which refusals of a valid call count against a gateway."""

import pytest

from hermes_testkit.conformance.clients.gateway import GatewayClient
from hermes_testkit.conformance.engine.check import Failed, NotRun
from hermes_testkit.conformance.engine.options import Options
from hermes_testkit.conformance.suites.gateway.host_refusals import HOST_REFUSALS
from hermes_testkit.conformance.suites.gateway.methods import method_succeeds
from hermes_testkit.conformance.suites.open_target import open_target
from hermes_testkit.contracts import RELEASES, pinned, shipped
from tests.conformance.suites.gateway.helpers import outcomes, run_native

SUCCEEDS = "native.method.succeeds"


@pytest.fixture
def refused(monkeypatch):
    """Error codes by method, which every gateway answers with."""
    codes, ask = {}, GatewayClient._ask

    async def refuse(method, _params):
        return {"jsonrpc": "2.0", "id": 1, "error": {"code": codes[method], "message": "Refused"}}

    def asking(gateway, exchange, method, params):
        return ask(gateway, refuse if method in codes else exchange, method, params)

    monkeypatch.setattr(GatewayClient, "_ask", asking)
    return codes


async def endings(refused, cases, contracts=None):
    """How the check of each method ends while that method alone gives its code."""
    found = {}
    async with open_target(Options(contracts=contracts)) as target:
        await method_succeeds.body(target, "session.history")  # makes what all cases share
        for name, code in cases:
            refused[name] = code
            with pytest.raises((Failed, NotRun)) as ending:
                await method_succeeds.body(target, name)
            found[name, code] = getattr(ending.value, "status", "failed")
            refused.clear()
    return found


async def test_every_method_fails_on_a_code_that_no_host_explains(refused):
    found = await endings(refused, [(name, 5000) for name in pinned().methods])
    assert len(found) == 219
    assert {case: status for case, status in found.items() if status != "failed"} == {}


async def test_a_hosts_refusal_is_unsupported_for_its_own_method_only(refused):
    found = {}
    for release in RELEASES:
        cases = [case for case in HOST_REFUSALS if case not in found and case[0] in shipped(release).methods]
        found |= await endings(refused, cases, release)
    assert found.keys() == set(HOST_REFUSALS)
    assert {case for case, status in found.items() if status != "unsupported"} == set()
    borrowed = {("shell.exec", code) for _, code in HOST_REFUSALS}
    assert set((await endings(refused, borrowed)).values()) == {"failed"}


async def test_refusing_gateway_is_nonconformant_and_its_set_up_is_blocked(refused):
    names = {"shell.exec", "cron.manage", "projects.create"}
    refused |= dict.fromkeys(names, 5000) | {"pet.generate": 5031}
    only = tuple(f"{SUCCEEDS}[{name}]" for name in (*names, "projects.get", "pet.hatch"))
    report = await run_native(only=only)
    assert report.verdict == "nonconformant"
    assert outcomes(report, "failed") == {SUCCEEDS: names}
    assert outcomes(report, "blocked") == {SUCCEEDS: {"projects.get"}}
    assert outcomes(report, "unsupported") == {SUCCEEDS: {"pet.hatch"}}
