"""Whole runs of the native checks against healthy gateways, by each way of reaching one."""

import json
from collections import Counter

import pytest

from hermes_testkit.conformance.clients.gateway import GatewayClient
from hermes_testkit.conformance.engine.options import UNLOCKABLE, Options
from hermes_testkit.conformance.suites.gateway.under_test import gateway_of
from hermes_testkit.conformance.suites.open_target import open_target
from hermes_testkit.contracts import pinned
from tests.conformance.suites.gateway.helpers import native_checks, outcomes, run_native

EVERYTHING = frozenset(UNLOCKABLE)


def statuses(report):
    return {record.status for record in report.checks if record.id in native_checks()}


@pytest.mark.parametrize("options", [{"seed": 0}, {"seed": 1, "variant": True}])
async def test_embedded_mock_passes_with_every_method_succeeded(options):
    report = await run_native(**options)
    assert statuses(report) == {"passed"}
    assert outcomes(report, "passed").keys() >= native_checks()
    assert Counter(report.coverage.methods.values()) == {"succeeded": 219}


async def test_relay_carries_the_checks_to_a_double(start_mock):
    mock, _ = await start_mock()
    report = await run_native(
        url=mock.env.url, token="sesame", owner="acme/alice", allow=EVERYTHING, examples=2
    )
    assert statuses(report) == {"passed", "unsupported"}
    assert Counter(report.coverage.methods.values()) == {"succeeded": 219}
    assert "rpc.batch" in outcomes(report, "unsupported")
    assert not report.leftovers


@pytest.mark.parametrize("like", ["contract", "edith-0.4"])
async def test_rpc_operation_stands_in_for_the_socket(start_mock, like):
    mock, _ = await start_mock(like=like)
    async with open_target(Options(url=mock.env.url, token="sesame", owner="acme/alice")) as target:
        gateway = GatewayClient(target, path=(await gateway_of(target)).path, use_socket=False)
        async with gateway.session() as session:
            assert (await gateway.call("session.history", session.ids))["count"] == 0
        assert (await gateway.call("session.history", session.ids)).code == 4001
        assert (await gateway.probe("shell.exec")).code == 4000
        assert target.state.coverage.operations["invokeHermesRpc"] == "succeeded"


async def test_method_added_to_the_catalog_is_checked(tmp_path):
    catalog = json.loads(json.dumps(pinned().documents["gateway"]))
    fields = {"title": {"type": "string"}, "size": {"type": "integer", "minimum": 3}}
    params = {"type": "object", "properties": fields, "required": [*fields], "additionalProperties": False}
    result = {"name": "result", "schema": {"type": "object"}}
    catalog["methods"].append(
        {"name": "notes.add", "params": [{"name": "params", "schema": params}], "result": result}
    )
    (tmp_path / "gateway.json").write_text(json.dumps(catalog))
    report = await run_native(contracts=tmp_path, only=("notes.add",))
    checked = {id for id, subjects in outcomes(report, "passed").items() if "notes.add" in subjects}
    assert checked >= {"native.method.exists", "native.method.succeeds", "native.params.unknown-key"}
    assert report.coverage.methods["notes.add"] == "succeeded"


async def test_allowed_model_that_plays_scripts_gets_the_turn_checks(start_mock):
    _, url = await start_mock()
    report = await run_native(url=url, allow=frozenset({"model"}), only=("native.approval.deny",))
    assert "native.approval.deny" in outcomes(report, "passed")


async def test_model_that_cannot_fail_on_request_is_not_taken_for_ours(start_mock):
    _, url = await start_mock(defects=("model-error-completes",))
    report = await run_native(
        url=url, allow=frozenset({"model"}), only=("native.approval.deny", "native.turn.order")
    )
    assert "native.approval.deny" in outcomes(report, "excluded")
    assert "native.turn.order" in outcomes(report, "passed")
