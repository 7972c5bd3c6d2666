"""The invariants that compare exchanges: they must tell a fault from two requests that overlapped."""

import orjson
import pytest

from hermes_testkit.conformance.clients.http_history import HttpHistory
from hermes_testkit.conformance.clients.http_response import HttpResponse, SentRequest
from hermes_testkit.conformance.engine.results import Results
from hermes_testkit.conformance.safety.operation_call import OperationRequest
from hermes_testkit.contracts import pinned
from hermes_testkit.reports import Redactor

POOL = {"id": "p", "name": "ours", "maximumSize": 2, "status": "ready"}
GROWN = POOL | {"maximumSize": 3}


class Traffic:
    def __init__(self):
        self.results = Results()
        self.history = HttpHistory(
            pinned(), self.results, lambda id, kind="pool": (id, kind) == ("p", "pool")
        )

    def start(self, name, body=None, query=""):
        operation = pinned().operations[name]
        ids = {item.name: "p" for item in operation.parameters if item.location == "path"}
        call = OperationRequest(operation, ids, body)
        began, sent = self.history.begin(call), SentRequest(operation.method, f"/{query}", {}, None, "owner")
        return lambda status, data: self.history.end(
            began,
            HttpResponse(sent, call, status, {}, orjson.dumps(data), Redactor([]), lambda *args: args[2]),
        )

    @property
    def failed(self):
        records = self.results.records()
        return {record.id.removeprefix("http.history.") for record in records if record.status == "failed"}


@pytest.fixture
def traffic():
    traffic = Traffic()
    traffic.start("createPool", {"name": "ours"})(201, POOL)
    return traffic


@pytest.mark.parametrize(("read", "failed"), [(GROWN, {"same-object"}), (POOL | {"status": "failed"}, set())])
def test_only_a_write_changes_what_was_written(traffic, read, failed):
    traffic.start("listPools")(200, {"items": [read]})
    assert traffic.failed == failed


def test_a_read_beside_a_write_may_show_either_state(traffic):
    early, write = traffic.start("getPool"), traffic.start("updatePool", {"maximumSize": 3})
    traffic.start("getPool")(200, GROWN)
    write(200, GROWN)
    early(200, POOL)
    traffic.start("getPool")(200, GROWN)
    assert traffic.failed == set()


def test_a_read_after_a_write_shows_what_its_reply_did(traffic):
    traffic.start("updatePool", {"maximumSize": 3})(200, GROWN)
    traffic.start("getPool")(200, POOL)
    assert traffic.failed == {"same-object"}


@pytest.mark.parametrize(
    ("query", "cursor", "failed"), [("", None, {"listed"}), ("?status=x", None, set()), ("", "more", set())]
)
def test_a_whole_list_holds_what_is_read_after_it(traffic, query, cursor, failed):
    traffic.start("listPools", query=query)(200, {"items": [], "nextCursor": cursor})
    assert traffic.failed == set()
    traffic.start("getPool")(200, POOL)
    assert traffic.failed == failed


@pytest.mark.parametrize("deleted", [False, True])
def test_a_new_object_can_be_read_unless_it_was_deleted(traffic, deleted):
    if deleted:
        traffic.start("deletePool")
    traffic.start("getPool")(404, {})
    assert traffic.failed == (set() if deleted else {"created"})


@pytest.mark.parametrize(("name", "failed"), [("crashed", {"error-leaves-nothing"}), ("ours", set())])
def test_a_create_that_crashed_leaves_no_object_of_its_name(traffic, name, failed):
    traffic.start("createPool", {"name": name})(500, {})
    traffic.start("listPools")(200, {"items": [POOL, POOL | {"id": "q", "name": name}]})
    assert traffic.failed == failed


def test_an_update_that_crashed_changes_nothing(traffic):
    traffic.start("updatePool", {"maximumSize": 3})(500, {})
    traffic.start("getPool")(200, GROWN)
    assert traffic.failed == {"error-leaves-nothing"}
