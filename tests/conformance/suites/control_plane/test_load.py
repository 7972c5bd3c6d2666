"""What a run costs its target, and what it can do without doubles."""

import asyncio
from collections import Counter

import pytest

from hermes_testkit.conformance.doubles import listener
from hermes_testkit.conformance.engine import runner
from hermes_testkit.conformance.suites import schedule
from hermes_testkit.conformance.suites.contract_suite import load_suite
from hermes_testkit.conformance.suites.plan import JOBS_A_CASE, REQUESTS_A_CASE, plan
from hermes_testkit.conformance.suites.run import TargetRunner, run_check
from hermes_testkit.contracts import pinned
from hermes_testkit.mocks.control_plane.providers import Simulated
from hermes_testkit.mocks.core.messages import Problem, Request, Response
from hermes_testkit.reports import outline
from hermes_testkit.reports.exit_code import exit_code
from tests.conformance.helpers import OTHER_TOKEN, TOKEN, served

BOTH = {"other_token": OTHER_TOKEN, "other_owner": "acme/bob"}
NO_EXTERNAL = {"providers": {"external": None}}


def run(front, **options):
    return asyncio.run(run_check(front.options(**BOTH, **options)))


def make_remote(monkeypatch, front):
    is_local = listener.is_local
    monkeypatch.setattr(listener, "is_local", lambda url: url != front.url and is_local(url))


def watch_instances(front):
    """Return a list that gets the ids of the target's instances before each delete of one, or of a pool."""
    seen, listing = (
        [],
        Request("GET", "/v1/instances", "limit=100", {"authorization": f"Bearer {TOKEN}"}, b""),
    )

    async def look(request):
        if request.method in ("DELETE", "PATCH") and request.path.count("/") == 3:
            seen.append({item["id"] for item in (await front.mock.handle(listing)).json()["items"]})

    front.spoil = look
    return seen


def test_a_default_run_is_light_and_as_planned():
    with served() as front:
        seen = watch_instances(front)
        report = run(front)
        assert front.count() == 0
    requests, jobs = len(front.requests), len(set().union(*seen))
    assert exit_code(report) == 0
    assert requests <= 6000
    assert jobs <= 150
    assert max(map(len, seen)) <= 40
    cases = sum(case.check.applies_to == "control-plane" for case in load_suite().cases(pinned()))
    assert (cases * REQUESTS_A_CASE, cases * JOBS_A_CASE) == pytest.approx((requests, jobs), rel=0.2)


@pytest.mark.parametrize(("concurrency", "widths"), [(None, [16, 7, 1]), (3, [3])])
def test_more_checks_run_at_once_on_a_distant_target_unless_a_number_is_given(
    monkeypatch, concurrency, widths
):
    seen = []

    async def run_cases(cases, *, concurrency, **more):
        seen.append(concurrency)
        await runner.run_cases(cases, concurrency=concurrency, **more)

    monkeypatch.setattr(schedule, "DISTANT", 0)
    monkeypatch.setattr("hermes_testkit.conformance.suites.run.run_cases", run_cases)
    only = {"recipes", "pools.list.race", "native.turn.tool", "native.state.sessions"}
    with served() as front:
        report = run(front, only=tuple(only), concurrency=concurrency)
        assert front.count() == 0
    assert seen == widths
    assert exit_code(report) == 0
    assert only - {"recipes"} <= report.ids("passed")


def test_a_target_that_cannot_call_back_passes_what_needs_no_runtime(monkeypatch):
    with served() as front:
        make_remote(monkeypatch, front)
        report = run(front, only=("instances", "leases", "pools", "turns", "http.succeeds"))
        assert front.count() == 0
    assert exit_code(report) == 0
    assert not report.ids("blocked")
    assert {"instances.sequences", "leases.exclusive", "pools.resize"} <= report.ids("passed")
    (gap,) = [gap for gap in outline.gaps(report) if "--advertise" in gap.unlock]
    assert gap.status == "excluded"
    assert "turns.complete" in gap.ids


@pytest.mark.parametrize("is_remote", [True, False])
def test_the_plan_says_if_the_target_cannot_call_back(monkeypatch, is_remote):
    with served() as front:
        if is_remote:
            make_remote(monkeypatch, front)
        lines = asyncio.run(plan(TargetRunner(front.options(), load_suite())))
    assert any("--instance ID" in line for line in lines) == is_remote


def test_the_option_for_a_container_is_named_with_its_image():
    with served() as front:
        report = run(front, only=("instances.kind.immutable",))
    assert "--runtime container=IMAGE" in {check.unlock for check in report.checks}


@pytest.mark.parametrize("is_remote", [True, False])
def test_a_server_error_is_held_against_a_body_only_if_its_runtime_was_in_reach(monkeypatch, is_remote):
    async def fails_to_dial(request):
        if request.path.endswith("/leases") and b'"profile":{' in request.body.replace(b" ", b""):
            return Response(500, {"title": "No runtime"})

    with served() as front:
        if is_remote:
            make_remote(monkeypatch, front)
        front.spoil = fails_to_dial
        report = run(front, only=("http.body.awkward[acquireInstanceLease]",))
    assert "http.body.awkward" in report.ids("excluded" if is_remote else "failed")
    assert ("http.body.awkward" in report.failed) != is_remote


def test_a_lent_instance_stands_in_for_the_doubles(monkeypatch):
    with served() as front:
        make_remote(monkeypatch, front)
        instance, before = front.populate()["instanceId"], front.count()
        report = run(front, instance=instance, only=("rpc.id.kept", "gateway.ready", "http.ids.path-wins"))
        assert front.count() == before
    assert exit_code(report) == 0
    assert {"rpc.id.kept", "gateway.ready"} <= report.ids("passed")


def test_one_real_runtime_plays_scripted_turns():
    with served(**NO_EXTERNAL) as front:
        seen = watch_instances(front)
        report = run(front, runtimes={"process": None}, max_runtimes=1, only=("turns", "sessions", "pools"))
        assert front.count() == 0
    assert exit_code(report) == 0
    assert {"turns.complete", "turns.failure", "turns.ends", "sessions.branch"} <= report.ids("passed")
    assert len(set().union(*seen)) == 1


def test_a_real_runtime_is_not_steered_before_its_agent_is_built():
    turns = Counter()

    async def builds_late(request):
        session, _, rest = request.path.partition("/turns")
        turns[session] += request.method == "POST" and request.path.endswith("/turns")
        if rest.endswith("/actions") and b'"steer"' in request.body and turns[session] < 2:
            return Response(422, {"title": "No agent yet"})

    with served(**NO_EXTERNAL) as front:
        front.spoil = builds_late
        report = run(front, runtimes={"process": None}, max_runtimes=1, only=("http.options[actOnTurn]",))
    assert "http.options" in report.ids("passed") - report.failed


def test_a_failed_start_is_the_last_and_is_reported_once(monkeypatch):
    provision, starts = Simulated.provision, []

    async def only_one(provider, id, *more):
        starts.append(id)
        if id != starts[0]:
            raise Problem(502, "Bad gateway", "Another Hermes runs on this host")
        return await provision(provider, id, *more)

    monkeypatch.setattr(Simulated, "provision", only_one)
    with served(**NO_EXTERNAL) as front:
        report = run(front, runtimes={"process": None}, only=("instances", "pools", "leases", "turns.ends"))
        assert front.count() == 0
    assert len(set(starts)) == 2
    (gap,) = [gap for gap in outline.gaps(report) if gap.status == "blocked"]
    assert "did not start" in gap.reason
    assert "turns.ends" in report.ids("passed")


def test_a_long_response_header_is_accepted():
    async def with_cookie(request):
        response = await front.mock.handle(request)
        return Response(response.status, response.json(), headers={"set-cookie": "a=" + "x" * 20_000})

    with served() as front:
        front.spoil = with_cookie
        assert "capabilities.no-secrets" in run(front, only=("capabilities.no-secrets",)).ids("passed")
