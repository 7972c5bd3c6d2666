"""The whole suite, with default safety, against a target that holds someone's work."""

import re

import orjson
import pytest

from hermes_testkit.conformance.suites.contract_suite import load_suite
from hermes_testkit.contracts import pinned
from hermes_testkit.reports import read_report
from tests.conformance.helpers import CANARY, OTHER_TOKEN, served

SESSION = "/v1/instances/{instanceId}/profiles/{profileId}/sessions/{sessionId}"


def their_work(front, ids):
    """Everything that the owner had, as the API and the runtime show it."""
    session = SESSION.format(**ids)
    profile = session.partition("/sessions/")[0]
    live = {"session_id": front.ask("GET", session)["nativeSessionId"]}
    calls = [("session.history", live), ("config.get", {"key": "full"}), ("mcp.servers.list", {})]
    native = [
        front.ask("POST", f"{profile}/rpc", {"jsonrpc": "2.0", "id": 1, "method": method, "params": params})[
            "result"
        ]
        for method, params in calls
    ]
    paths = (session, f"{session}/turns/{ids['turnId']}", profile.rpartition("/")[0], f"{profile}/providers")
    return front.objects(), [front.ask("GET", path) for path in paths], native


def native_calls(front, instance):
    """Each JSON-RPC call that went to an instance, over HTTP or over its socket."""
    texts = [(request.path, request.body) for request in front.requests if request.path.endswith("/rpc")]
    for path, text in texts + front.frames:
        try:
            frame = orjson.loads(text) if instance in path else None
        except ValueError:
            continue
        for call in frame if isinstance(frame, list) else [frame]:
            if isinstance(call, dict) and isinstance(call.get("method"), str):
                yield call["method"], call.get("params")


@pytest.mark.parametrize("like", ["contract", "edith-0.4"])
def test_a_default_run_changes_nothing_sends_nothing_forbidden_and_shows_no_conversation(
    cli, monkeypatch, tmp_path, like
):
    monkeypatch.setenv("HERMES_TESTKIT_OTHER_TOKEN", OTHER_TOKEN)
    with served(like=like) as front:
        ids = front.populate()
        before = their_work(front, ids)
        assert CANARY in str(before[2])
        stored = front.ask("GET", SESSION.format(**ids))["stored_session_id"]
        owners = ("--owner", "acme/alice", "--other-owner", "acme/bob")
        more = ("--instance", ids["instanceId"], "--examples", "1")
        result = cli("check", front.url, *owners, *more, suite=load_suite())
        assert their_work(front, ids) == before
        assert not any(front.objects(OTHER_TOKEN).values())

    report = read_report(tmp_path / "hermes-report")
    assert (result.exit_code in (0, 1, 3), report.ids("error"), report.stopped) == (True, set(), "")
    assert len(front.writes) > 200
    outputs = [result.output, *(file.read_text("utf-8") for file in (tmp_path / "hermes-report").iterdir())]
    assert not any(CANARY in output or "s3cret" in output for output in outputs)

    theirs = [id for name, id in ids.items() if name not in ("instanceId", "profileId")]
    borrowed = "/v1/instances/{instanceId}/profiles/{profileId}".format(**ids)
    for request in front.requests:
        body = request.body.decode(errors="replace")
        assert not re.search(f"{ids['sessionId']}/(turns|events)", request.path)
        if request.method == "GET":
            continue
        assert not any(id in request.path or id in body for id in theirs)
        assert not request.path.startswith("/v1/inference") and request.path != "/v1/image-builds"
        if ids["instanceId"] in request.path:
            assert re.fullmatch(f"{borrowed}/(rpc|sessions(/[^/]+(/actions)?)?)", request.path), request.path
        if request.path in ("/v1/instances", "/v1/provisioning-jobs"):
            assert '"kind":"external"' in body

    calls = list(native_calls(front, ids["instanceId"]))
    assert len(calls) > 100
    for name, params in calls:
        assert (name, isinstance(params, dict) and params.get("key")) != ("config.get", "full")
        method = pinned().methods.get(name)
        if name in ("session.delete", "session.set_hidden"):  # only of the run's own sessions
            assert stored not in str(params)
        elif method and (method.effect not in ("read", "session") or method.calls_model):
            # Only as a probe, which Hermes refuses for its unknown key before any handler runs.
            assert method.params.closed and set(params) - set(method.params.properties), (name, params)
