"""In Hermes, an interrupt that comes after a turn's last event stops a later tool of any session."""

import itertools

import pytest

from hermes_testkit.mocks.gateway import Requests, Session
from tests.conformance.suites.gateway.helpers import outcomes, run_native
from tests.conformance.suites.gateway.recorder import calls_in, recording


@pytest.fixture
def withdraw(monkeypatch):
    """Makes the mock withdraw the requests with these numbers, as a stray interrupt does."""

    def arrange(numbers):
        ask, count = Requests.ask, itertools.count()

        def ask_and_withdraw(self, *args):
            request = ask(self, *args)
            if next(count) in numbers:
                self.cancel(request, "interrupted")
            return request

        monkeypatch.setattr(Requests, "ask", ask_and_withdraw)

    return arrange


async def test_a_turn_that_is_winding_up_is_not_interrupted(start_mock, monkeypatch):
    looks, status = itertools.count(), Session.status.fget

    def lingering(session):
        return "working" if len(session.stored.messages) == 2 and next(looks) < 5 else status(session)

    monkeypatch.setattr(Session, "status", property(lingering))
    _, url = await start_mock()
    async with recording(url) as (url, sent):
        report = await run_native(url=url, allow=frozenset({"model"}), only=("native.turn.text",))
    assert next(looks) > 5
    assert "native.turn.text" in outcomes(report, "passed") and not report.leftovers
    assert "session.interrupt" not in dict(calls_in(sent))


@pytest.mark.parametrize("check", ["allow", "deny", "reconnect"])
async def test_a_stray_interrupt_is_no_failure(withdraw, check):
    withdraw({0})
    report = await run_native(only=(f"native.approval.{check}",))
    assert f"native.approval.{check}" in outcomes(report, "passed")


async def test_a_stray_interrupt_does_not_hide_an_approval_that_fails_open(withdraw, start_mock):
    withdraw({0})
    _, url = await start_mock(like="edith-0.4")
    report = await run_native(url=url, allow=frozenset({"model"}), only=("native.approval.fail-closed",))
    assert "native.approval.fail-closed" in outcomes(report, "failed")


@pytest.mark.parametrize(
    ("check", "status"), [("deny", "blocked"), ("fail-closed", "blocked"), ("reconnect", "failed")]
)
async def test_requests_that_are_always_withdrawn_are_no_pass(withdraw, check, status):
    withdraw(range(100))
    report = await run_native(only=(f"native.approval.{check}",))
    assert {record.status for record in report.checks if record.id == f"native.approval.{check}"} == {status}
