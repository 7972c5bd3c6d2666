"""Each rule of conduct, on a broken client and on a sound one, judged by the mock and the proxy at once."""

from contextlib import suppress

import httpx
import pytest

from hermes_testkit.mocks.controls.client_rules import RULES
from tests.conformance.proxy.helpers import gateway_client, proxied

APPROVAL = [{"approval": "rm -rf build"}, "Done."]


def capabilities(server, proxy, broken):
    with gateway_client(proxy.gateway_url) as first:
        session = first.start()
    with gateway_client(proxy.gateway_url) as second:
        if not broken:
            second.call("client.capabilities", server_requests=True)
        second.call("prompt.submit", session_id=session, text="Hi")


def unanswered_until_the_timeout(server, proxy, broken):
    server.script(APPROVAL)
    with gateway_client(proxy.gateway_url) as client:
        request = client.asked(session := client.start())
        if not broken:  # it is on the screen, and the user is away
            client.call("approval.received", session_id=session, request_id=request["params"]["request_id"])
        server.advance(301)
        client.event("message.complete")


def unanswered_at_the_end(server, proxy, broken):
    server.script(APPROVAL)
    with gateway_client(proxy.gateway_url) as client:
        request = client.asked(client.start())
    with gateway_client(proxy.gateway_url) as client:
        if not broken:
            client.call("request.answer", id=request["id"], result={"choice": "deny"})


def answered_twice(server, proxy, broken):
    server.script(APPROVAL)
    with gateway_client(proxy.gateway_url) as client:
        request = client.asked(client.start())
        for _ in range(1 + broken):
            client.answer(request, choice="deny")
        client.call("ping")


def choice(server, proxy, broken):
    server.script(APPROVAL)
    with gateway_client(proxy.gateway_url) as client:
        client.asked(session := client.start())
        client.call("approval.respond", session_id=session, choice="no" if broken else "deny")


def stored_for_live(server, proxy, broken):
    with gateway_client(proxy.gateway_url) as client:
        made = client.call("session.create")
        client.call("session.history", session_id=made["stored_session_id" if broken else "session_id"])


def live_for_stored(server, proxy, broken):
    with gateway_client(proxy.gateway_url) as client:
        made = client.call("session.create")
        client.call("session.resume", session_id=made["session_id" if broken else "stored_session_id"])


def after_truncated(server, proxy, broken):
    with gateway_client(proxy.gateway_url) as client:
        session = client.start()
        server.fault("session.events.since", overflow_replay="before")
        assert client.call("session.events.since", session_id=session, last_seen=1)["truncated"]
        if not broken:
            client.call("session.history", session_id=session)
        client.call("prompt.submit", session_id=session, text="Hi")


def after_truncated_with_the_dashboard(server, proxy, broken):
    with gateway_client(proxy.gateway_url) as client:
        made = client.call("session.create")
        server.fault("session.events.since", overflow_replay="before")
        latest = client.call("session.events.since", session_id=made["session_id"], last_seen=1)["latest_seq"]
        if not broken:
            httpx.get(f"{proxy.url}/api/sessions/{made['stored_session_id']}/messages", verify=False)
        client.call("session.events.since", session_id=made["session_id"], last_seen=latest)


def after_a_new_epoch(server, proxy, broken):
    with gateway_client(proxy.gateway_url) as client:
        made = client.call("session.create")
        client.call("session.title", session_id=made["session_id"], title="Kept")
    server.restart_gateway()
    with gateway_client(proxy.gateway_url) as client:
        client.call("client.capabilities", server_requests=True)
        client.call("session.events.since", session_id=made["session_id"], last_seen=1)
        if not broken:
            made = client.call("session.resume", session_id=made["stored_session_id"])
        client.call("prompt.submit", session_id=made["session_id"], text="Hi")


def retry(server, proxy, broken):
    server.fault("createInstance", drop="after")
    body = {
        "owner": {"tenantId": "local", "subjectId": "local-user"},
        "name": "a",
        "runtime": {"kind": "process"},
    }
    for key in ("key-0001", "key-0002" if broken else "key-0001", "key-0003"):  # the third is a new request
        with suppress(httpx.TransportError):
            httpx.post(f"{proxy.url}/v1/instances", json=body, headers={"Idempotency-Key": key}, verify=False)


CLIENTS = {
    capabilities: "capabilities",
    unanswered_until_the_timeout: "unanswered",
    unanswered_at_the_end: "unanswered",
    answered_twice: "answered-twice",
    choice: "choice",
    stored_for_live: "session-id",
    live_for_stored: "session-id",
    after_truncated: "reload",
    after_truncated_with_the_dashboard: "reload",
    after_a_new_epoch: "reload",
    retry: "idempotency-key",
}


def test_every_rule_of_conduct_has_a_client_and_a_symptom():
    assert set(CLIENTS.values()) == {
        name for name, rule in RULES.items() if rule.level == "should" and rule.symptom
    }


@pytest.mark.parametrize("broken", [True, False], ids=["broken", "sound"])
@pytest.mark.parametrize("client", CLIENTS)
def test_a_rule_catches_only_the_broken_client(hermes_server, client, broken):
    with proxied(hermes_server.url) as proxy:
        client(hermes_server, proxy, broken)
    expected = {CLIENTS[client]} if broken else set()
    assert {item["rule"] for item in hermes_server.advice()} == expected
    assert proxy.report.failed == {f"client.{rule}" for rule in expected}
    assert proxy.report.verdict == "conformant"
    hermes_server.assert_no_violations()


def test_asking_a_busy_pool_again_is_no_retry(hermes_mock):
    client = hermes_mock.client()
    pool = client.post(
        "/v1/pools", json={"name": "a", "template": {"runtime": {"kind": "process"}}, "minimumSize": 1}
    )
    path = f"/v1/pools/{pool.json()['id']}/leases"
    replies = [client.post(path, json={}, headers={"Idempotency-Key": f"key-000{n}"}) for n in range(3)]
    assert ([reply.status_code for reply in replies], hermes_mock.advice()) == ([201, 503, 503], [])


def test_advice_can_be_waived(hermes_server):
    hermes_server.waive("session-id", "session.history")
    with proxied(hermes_server.url, waive=("Session-ID:session.history",)) as proxy:
        stored_for_live(hermes_server, proxy, broken=True)
    assert (hermes_server.advice(), proxy.report.failed, proxy.lines[1:]) == ([], set(), [])
