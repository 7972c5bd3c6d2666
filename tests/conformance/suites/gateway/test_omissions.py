"""What a check leaves out is in the report."""

from hermes_testkit.conformance.engine.options import Options
from hermes_testkit.conformance.suites.run import run_check
from hermes_testkit.contracts import pinned
from tests.conformance.suites.gateway.helpers import outcomes, run_native
from tests.conformance.suites.gateway.recorder import calls_in, recording


async def run_on(mock, *only):
    return await run_check(Options(url=mock.env.url, token="sesame", owner="acme/alice", only=only))


def evidence(report, id):
    return {line for check in report.checks if check.id == id for line in check.evidence}


async def test_methods_that_were_not_relayed_are_excluded_by_name(start_mock):
    mock, _ = await start_mock()
    report = await run_on(mock, "rpc.methods.relayed")
    held_back = {name for name, method in pinned().methods.items() if method.effect == "exec"}
    assert outcomes(report, "excluded")["rpc.methods.relayed"] == held_back
    assert outcomes(report, "passed")["rpc.methods.relayed"] == {"invokeHermesRpc"}


async def test_an_extra_that_a_flag_would_unlock_is_named_with_the_flag(start_mock):
    mock, _ = await start_mock()
    report = await run_on(mock, "http.ids.other-kind[getPool]")
    assert any(line.startswith("Left out for getPool") for line in evidence(report, "http.ids.other-kind"))
    assert "--allow write" in {check.unlock for check in report.checks if check.id == "http.ids.other-kind"}


async def test_events_that_could_not_be_caused_are_recorded(start_mock):
    _, url = await start_mock(defects=("unknown-keys-ignored",))
    report = await run_native(url=url, only=("gateway.seq",))
    assert "gateway.seq" in outcomes(report, "excluded")
    assert any("events after a session's first" in line for line in evidence(report, "gateway.seq"))


async def test_run_that_may_write_asks_for_nothing_that_leaves_a_file(start_mock):
    _, url = await start_mock()
    filing = ("paste.collapse", "session.save", "spawn_tree.save", "image.attach_bytes")
    async with recording(url) as (proxied, sent):
        await run_native(url=proxied, allow=frozenset({"write"}), only=("spawn_tree.list", *filing))
    run = [(name, params) for name, params in calls_in(sent) if "hermes_testkit_probe" not in params]
    listings = [params for name, params in run if name == "spawn_tree.list"]
    assert listings and all(params.get("cross_session") for params in listings)
    assert not dict(run).keys() & {*filing}
