"""A slip in a test's set-up is named, and never leaves a test that proves nothing."""

import pytest
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from hermes_testkit.contracts import InputError
from hermes_testkit.mocks import HermesServer


@pytest.mark.parametrize(
    ("slip", "meant"),
    [
        (lambda mock: mock.fault("getInstance", status=503, match={"instance_id": "a"}), "instanceId"),
        (lambda mock: mock.fault("GET /v1/instances", status=503, match={"limt": 1}), "limit"),
        (lambda mock: mock.stub("listInstances", {"items": []}, match={"limt": 1}), "limit"),
        (lambda mock: mock.lose_event("message.delta", match={"txt": "x"}), "text"),
        (lambda mock: mock.fault("GET /api/sesions", status=503), "GET /api/sessions"),
        (lambda mock: mock.assert_called("GET /api/sesions", times=0), "GET /api/sessions"),
        (lambda mock: mock.assert_called("shell.exec", {"comand": "true"}, times=0), "command"),
        (lambda mock: mock.calls("createInstance", {"owner": {"tenant": "a"}}), "tenantId"),
        (lambda mock: mock.native_calls("prompt.submit", {"txt": "a"}), "text"),
        (lambda mock: mock.script([{"aproval": "x"}]), "approval"),
    ],
)
def test_a_typo_is_refused_with_what_was_meant(hermes_mock, slip, meant):
    with pytest.raises(InputError, match=f"did you mean {meant}"):
        slip(hermes_mock)


def test_what_only_looks_like_a_typo_is_taken(hermes_mock):
    hermes_mock.stub("GET /api/session", {})
    hermes_mock.fault("GET /api/session", status=503)
    assert hermes_mock.client().get("/api/session").status_code == 503
    hermes_mock.assert_called("createInstance", {"labels": {"any": "key"}}, times=0)
    hermes_mock.client().post("/v1/pools", json={"nmae": "a"})
    hermes_mock.assert_called("createPool", {"nmae": "a"}, times=1)


def test_a_stub_or_fault_that_no_call_met_has_a_reason(hermes_mock):
    hermes_mock.stub("listInstances", {"items": []})
    hermes_mock.fault("listInstances", status=503, match={"limit": 7})
    hermes_mock.lose_event("message.delta")
    assert len(hermes_mock.reasons()) == 3
    hermes_mock.client().get("/v1/instances")
    assert hermes_mock.reasons() == [
        "a fault of listInstances was never met; it needs {'limit': 7}",
        "a fault of message.delta was never met",
    ]


def test_a_socket_without_a_ticket_has_a_reason():
    with HermesServer(login="ann:open:sesame") as server:
        assert server.settings.login == ("ann", "open:sesame")
        with pytest.raises(InvalidStatus, match="403"):
            connect(server.gateway_url, proxy=None)
        (reason,) = server.reasons()
    assert "/api/auth/ws-ticket" in reason
