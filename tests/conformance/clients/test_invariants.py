"""Every response is judged in passing, and what a finding keeps of it leaks nothing."""

from urllib.parse import quote

import msgspec
import pytest

from hermes_testkit.conformance.clients.http_invariants import HttpInvariants
from hermes_testkit.conformance.clients.http_response import HttpResponse, SentRequest
from hermes_testkit.conformance.clients.rpc_invariants import RpcInvariants
from hermes_testkit.conformance.engine.results import Results
from hermes_testkit.conformance.safety.operation_call import OperationRequest
from hermes_testkit.conformance.suites.run import run_check
from hermes_testkit.contracts import load
from hermes_testkit.contracts.sse import EventParser
from hermes_testkit.mocks.core.messages import Problem, Response, event_stream
from hermes_testkit.reports import Redactor
from tests.conformance.helpers import CANARY, TOKEN, findings, make_instance, suite_of

POOL = {"id": "p", "name": "n", "template": {"runtime": {"kind": "process"}}, "status": "ready"}
POOL |= {"currentSize": 0, "readySize": 0, "createdAt": "2026-01-01T00:00:00Z"}


def answering(front, path, make):
    async def spoil(request):
        return make(request) if request.path.endswith(path) else None

    front.spoil = spoil


async def only_calls(target):
    await target.http.call("listPools")


@pytest.mark.parametrize(
    ("invariant", "response"),
    [
        (None, Response(200, {"items": [POOL]})),
        (None, Problem(503, "Busy").response()),
        ("http.status", Response(201, {"items": []})),
        ("http.status", Response(307, headers={"location": "/v1/instances"})),
        ("http.media-type", Response(200, {"items": []}, "text/plain")),
        ("http.schema", Response(200, {"items": [POOL | {"createdAt": "yesterday"}]})),
        ("http.schema", Response(200, raw=b"{")),
        ("http.problem", Response(404, {"detail": "no"})),
        ("http.problem", Response(404, {"title": "no"}, "application/problem+json")),
        ("http.server-error", Problem(500, "Oops").response()),
    ],
)
async def test_an_invariant_reports_without_stopping_the_check(front, invariant, response):
    answering(front, "/pools", lambda _: response)
    report = await run_check(front.options(), suite_of(calls=only_calls))
    assert report.failed == ({invariant} if invariant else set())
    assert report.statuses["demo.calls"] == "passed"
    for finding in findings(report, invariant):
        assert (finding.subject, finding.exchange["response"]["status"]) == ("listPools", response.status)
        assert finding.repeat.endswith("--only demo.calls")


async def test_one_fault_in_many_items_is_one_finding(front):
    answering(front, "/pools", lambda _: Response(200, {"items": [POOL | {"readySize": -1}] * 5}))
    assert len(findings(await run_check(front.options(), suite_of(calls=only_calls)), "http.schema")) == 1


async def test_stream_items_are_validated(front):
    async def chunks():
        yield b'data: {"jsonrpc": "2.0"}\n\n'

    async def listens(target):
        ids = await make_instance(target) | {"sessionId": target.unknown_id()}
        async with target.http.stream("streamSessionEvents", ids) as stream:
            assert [event.json for event in await stream.rest()] == [{"jsonrpc": "2.0"}]

    answering(front, "/events", lambda _: event_stream(chunks()))
    report = await run_check(front.options(runtimes={"process": None}), suite_of(listens=listens))
    assert (report.failed, report.statuses["demo.listens"]) == ({"http.stream-item"}, "passed")


@pytest.mark.parametrize("size", [1, 2, 3, 1000])
def test_events_are_the_same_however_the_stream_is_cut(size):
    raw = "\ufeff: hello\r\nid: 1\r\nevent: log\r\ndata: [1,\r\ndata: 2]\r\n\r\ndata:é\r\rdata: cut".encode()
    parser = EventParser()
    events = [event for start in range(0, len(raw), size) for event in parser.feed(raw[start : start + size])]
    assert [(e.id, e.event, e.data, e.json) for e in events] == [
        ("1", "log", "[1,\n2]", [1, 2]),
        (None, "message", "é", None),
    ]


async def test_a_create_that_returns_an_old_object_is_reported_and_the_object_spared(front):
    front.populate()
    before = front.objects()

    async def creates(target):
        await target.http.call("createPool", json={"name": target.name(), "template": POOL["template"]})

    answering(front, "/pools", lambda request: request.method == "POST" and Response(201, before["pools"][0]))
    report = await run_check(front.options(), suite_of(creates=creates))
    assert report.failed == {"http.fresh-id"}
    assert front.objects() == before
    assert CANARY.encode() not in msgspec.json.encode(report)


async def test_of_foreign_data_a_finding_keeps_pointer_type_and_length(front):
    ids = front.populate()

    async def lists(target):
        mine = await target.http.call(
            "createPool", json={"name": target.name("mine"), "template": POOL["template"]}
        )
        reply = await target.http.call("listPools")
        raise reply.failure("nothing", f"{reply.show(reply.items[0]['name'])} and {reply.show(mine['name'])}")

    async def reads(target):
        raise (await target.http.call("getSession", ids)).failure("nothing")

    async def quotes(target):
        raise (reply := await target.http.call("getInstance", ids)).failure(
            "nothing", f"it is {reply['name']}"
        )

    report = await run_check(front.options(), suite_of(lists=lists, reads=reads, quotes=quotes))
    assert CANARY.encode() not in msgspec.json.encode(report)
    [finding] = findings(report, "demo.lists")
    theirs, mine = finding.exchange["response"]["body"]["items"]
    assert theirs["name"] == f"<string of {len(CANARY)}>"
    assert theirs["name"] in finding.observed and mine["name"] in finding.observed


async def test_no_supplied_or_returned_secret_is_in_the_report(front):
    secrets = [TOKEN, "header-s3cret", "returned/s3cret"]
    echo = " ".join(secrets + [quote(secret, safe="") for secret in secrets])
    answering(front, "/pools", lambda _: Problem(500, "x" * 110 + echo, echo, token=secrets[2]).response())
    report = await run_check(front.options(headers={"X-Key": secrets[1]}), suite_of(calls=only_calls))
    assert report.failed == {"http.server-error", "http.secrets.fields"}
    assert b"s3cr" not in msgspec.json.encode(report)
    assert all(request.headers["x-key"] == secrets[1] for request in front.requests)


def test_an_exchange_and_a_frame_are_judged_without_a_run():
    contracts, results, redactor = load(), Results(), Redactor()
    call = OperationRequest(contracts.operations["listPools"], {})
    sent, headers = (
        SentRequest("GET", "/v1/pools", {}, None, "a client"),
        {"Content-Type": "application/json"},
    )
    reply = HttpResponse(sent, call, 200, headers, b'{"items": 1}', redactor, lambda _, __, body: body)
    HttpInvariants(results).response(reply, call)
    RpcInvariants(contracts, results, redactor, lambda value: value).frame({"id": 1, "result": {}})
    failed = {record.id for record in results.records() if record.status == "failed"}
    assert failed == {"http.schema", "rpc.envelope"}


async def test_a_finding_expects_what_the_schema_asks_and_keeps_the_cause_that_files_have_stored(front):
    answering(front, "/pools", lambda _: Response(200, {"items": [POOL | {"createdAt": "yesterday"}]}))
    [reply] = findings(await run_check(front.options(), suite_of(calls=only_calls)), "http.schema")
    assert reply.expected == 'items.0.createdAt to be a "date-time"'
    assert reply.cause == 'createdAt is not a "date-time"'

    results, ready = Results(), {"type": "gateway.ready", "payload": {}}
    invariants = RpcInvariants(load(), results, Redactor(), lambda value: value)
    invariants.frame({"jsonrpc": "2.0", "method": "event", "params": ready})
    seen = {(finding.expected, finding.cause) for record in results.records() for finding in record.findings}
    assert ("gateway.ready.skin to be present", "gateway.ready.skin is required") in seen
