"""What the native checks send to, leave on and tell about a gateway that is someone else's."""

import msgspec
import pytest

from hermes_testkit.conformance.cleanup import gateway as leftovers
from hermes_testkit.conformance.clients.gateway import GatewayClient
from hermes_testkit.conformance.engine.check import Excluded
from hermes_testkit.conformance.engine.options import UNLOCKABLE, Options
from hermes_testkit.conformance.suites.open_target import open_target, reach
from hermes_testkit.contracts import pinned
from tests.conformance.suites.gateway.helpers import outcomes, run_native
from tests.conformance.suites.gateway.recorder import calls_in, recording

CANARY = "the canary conversation"
PROBE = {"hermes_testkit_probe": True}
METHODS = pinned().methods


async def populate(mock):
    """Someone's session; gives its two ids."""
    made = await mock.gateway.connect().call(
        "session.create", {"title": CANARY, "messages": [{"role": "user", "content": CANARY}]}
    )
    return made["session_id"], made["stored_session_id"]


async def snapshot(mock):
    client = mock.gateway.connect()
    lists = ("session.list", "projects.list", "vault.list", "mcp.servers.list", "groups.list")
    found = [await client.call(name) for name in lists]
    return found, list(mock.gateway.sessions), list(mock.gateway.home.profiles)


async def test_default_run_leaves_a_populated_gateway_alone(start_mock):
    mock, url = await start_mock(like="edith-0.4")
    theirs = await populate(mock)
    before = await snapshot(mock)
    async with recording(url) as (proxied, sent):
        report = await run_native(url=proxied, examples=3)

    assert await snapshot(mock) == before
    assert not any(id in text for id in theirs for text in sent)
    run = [(METHODS[name], params) for name, params in calls_in(sent) if name in METHODS and params != PROBE]
    assert {method.name for method, _ in run if method.effect not in ("read", "session")} == {
        "session.delete",
        "session.set_hidden",
    }
    assert not any(method.calls_model or "foreign" in method.name for method, _ in run)
    assert "untried" not in report.coverage.methods.values()
    # profiles.list breaks its schema, and its rows preview the latest conversation.
    assert outcomes(report, "failed")["native.result.schema"] == {"profiles.list"}
    assert b"canary" not in msgspec.json.encode(report) and b"sesame" not in msgspec.json.encode(report)


async def test_gateway_that_ignores_unknown_keys_is_not_probed(start_mock):
    _, url = await start_mock(defects=("unknown-keys-ignored",))
    async with recording(url) as (proxied, sent):
        await run_native(url=proxied, examples=1)
    calls = calls_in(sent)
    assert {name for name, params in calls if params == PROBE} == {"ping"}
    assert {METHODS[name].effect for name, _ in calls if name in METHODS} == {"read", "session"}


async def test_run_that_may_write_removes_what_it_made(start_mock):
    mock, url = await start_mock()
    await populate(mock)
    before = await snapshot(mock)
    report = await run_native(
        url=url,
        allow=frozenset({"write", "junk", "exec"}),
        only=("native.method.succeeds",),
        skip=("projects.set_active",),
    )
    assert (
        report.coverage.methods["projects.create"]
        == report.coverage.methods["profiles.create"]
        == "succeeded"
    )
    assert await snapshot(mock) == before
    assert not report.leftovers


async def test_no_prompt_goes_to_a_model_that_is_not_the_hosted_one(start_mock, unused_tcp_port):
    _, url = await start_mock()
    async with recording(url) as (proxied, sent):
        address = ("127.0.0.1", unused_tcp_port)
        report = await run_native(url=proxied, model_listen=address, timeout=1, only=("native.turn.text",))
    assert "native.turn.text" in outcomes(report, "blocked")
    assert "prompt.submit" not in dict(calls_in(sent))


async def test_leftovers_are_found_by_the_run_id_alone(start_mock):
    mock, url = await start_mock()
    await populate(mock)
    before = await snapshot(mock)
    client, run_id = mock.gateway.connect(), "htk0123456789"
    await client.call(
        "session.create", {"title": f"{run_id}-1", "messages": [{"role": "user", "content": "Hi"}]}
    )
    await client.call("session.create", {"title": f"{run_id}-2"})
    await client.call("projects.create", {"name": f"{run_id}-3"})
    async with reach(Options(url=url, run_id=run_id)) as target:
        await leftovers.find(target)
        assert len(target.state.ledger.alive()) == 3
        for entry in target.state.ledger.alive():
            await leftovers.remove(target, entry)
    assert await snapshot(mock) == before


def call(method, **params):
    return {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}


@pytest.mark.parametrize(
    "frame",
    [
        call("config.get", key="full"),
        call("config.get", key=["full"]),
        call("session.foreign.list"),
        call("session.history", session_id="0badc0de"),
        call("session.resume", session_id="Someone's title"),
        call("session.delete", session_id="0badc0de"),
        call("session.interrupt"),
        call("session.create"),
        call("projects.delete", id="theirs"),
        call("shell.exec", command="generated"),
        call("session.list", limit=987654321),
        call("shell.exec", **PROBE),  # before the proof
        [call("ping"), call("config.get", key="full")],
        {"jsonrpc": "2.0", "id": "srq-theirs", "result": {"choice": "once"}},
    ],
)
async def test_no_flag_lets_these_out(start_mock, frame):
    _, url = await start_mock()
    async with (
        recording(url) as (proxied, sent),
        open_target(Options(url=proxied, allow=frozenset(UNLOCKABLE))) as target,
    ):
        target.allow_literal(["full", "0badc0de", "theirs"])
        async with GatewayClient(target, url=target.state.gateway_url).connect() as client:
            with pytest.raises(Excluded, match="never sent"):
                await client.send(frame)
            with pytest.raises(Excluded, match="never sent"):
                await client.send_text('{"method": "process.stop",')
        assert sent == []


@pytest.mark.parametrize(
    ("method", "allow", "unlock"),
    [
        ("reload.env", (), "--allow write"),
        ("image.attach_bytes", (), "--allow write"),
        ("shell.exec", ("write",), "--allow exec"),
        ("not.in.the.catalog", ("write",), "--allow exec,external"),
        ("prompt.submit", ("write", "junk", "exec"), "--allow model"),
        ("cli.exec", ("exec",), "--allow model"),
        ("billing.state", ("write", "junk", "exec"), "--allow external"),
        ("process.stop", ("exec",), "--disposable"),
        ("wake.stop", ("external",), "--disposable"),
    ],
)
async def test_held_back_method_names_its_flag(start_mock, method, allow, unlock):
    _, url = await start_mock()
    async with open_target(Options(url=url, allow=frozenset(allow))) as target:
        with pytest.raises(Excluded) as held:
            await GatewayClient(target, url=target.state.gateway_url).call(method)
    assert held.value.unlock == unlock
