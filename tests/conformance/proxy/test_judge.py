"""The proxy says which side is at fault, and keeps what was said out of its report."""

import httpx
import msgspec
import pytest

from tests.conformance.helpers import CANARY
from tests.conformance.proxy.helpers import gateway_client, proxied, raw_server


def faults(report):
    return {(check.id, finding.subject) for check in report.checks for finding in check.findings}


def test_sound_traffic_is_conformant_and_counts_as_coverage(hermes_server):
    session = hermes_server.session()
    with proxied(hermes_server.url) as proxy:
        url = session["url"].replace(hermes_server.url, proxy.url)
        httpx.post(f"{url}/turns", json={"content": "Hi"})
        with httpx.stream("GET", f"{url}/events", params={"after": 0}) as stream:
            next(line for line in stream.iter_lines() if line.startswith("data:"))
        httpx.post(url.partition("/sessions")[0] + "/rpc", json={"jsonrpc": "2.0", "id": 1, "method": "ping"})
        httpx.get(f"{proxy.url}/api/health")
        with gateway_client(proxy.gateway_url) as client:
            client.call("session.history", session_id="nobody")
    report = proxy.report
    assert (report.verdict, report.statuses["http.stream-item"], proxy.lines[1:]) == (
        "conformant",
        "passed",
        [],
    )
    assert report.coverage.operations["submitTurn"] == report.coverage.methods["ping"] == "succeeded"
    assert report.coverage.methods["session.history"] == "probed"


@pytest.mark.hermes(like="hermes-0.21.4")
def test_each_side_is_blamed_for_its_own_fault(hermes_server):
    with proxied(hermes_server.url) as proxy, gateway_client(proxy.gateway_url) as client:
        client.call("profiles.list")
        client.call("session.list", stray=CANARY)
        client.call("session.list", stray=CANARY)
        httpx.get(f"{proxy.url}/v1/no-such-route")
    assert faults(proxy.report) == {
        ("native.result.schema", "profiles.list"),
        ("client.params", "session.list"),
        ("client.unknown-route", "GET /v1/no-such-route"),
    }
    assert [line.partition(": [")[0] for line in proxy.lines[1:]] == [
        "target at fault",
        *["client at fault"] * 2,
    ]
    assert "previous_names" in proxy.lines[1]
    assert "stray" in proxy.lines[2]


def test_a_finding_holds_no_conversation():
    body = msgspec.json.encode({"items": [{"name": CANARY, "labels": {CANARY: CANARY}}]})

    def answer(connection):
        connection.recv(9999)
        connection.sendall(b"HTTP/1.1 200 OK\r\nContent-Type: application/json\r\n\r\n" + body)

    with raw_server(answer) as url, proxied(url) as proxy:
        httpx.get(f"{proxy.url}/v1/pools?cursor={CANARY}", headers={"Authorization": f"Bearer {CANARY}"})
    assert faults(proxy.report) == {("http.schema", "listPools")}
    assert CANARY not in repr([proxy.report, proxy.lines])


def test_a_finding_holds_no_params(hermes_server):
    hermes_server.fault("session.create", error=-32603, message=CANARY)
    with proxied(hermes_server.url) as proxy, gateway_client(proxy.gateway_url) as client:
        client.call("session.create", title=CANARY)
    assert faults(proxy.report) == {("native.no-crash", "session.create")}
    assert CANARY not in repr([proxy.report, proxy.lines])
