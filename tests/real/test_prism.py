"""Prism answers every request in the right shape and keeps no state."""

import lab.prism
from hermes_testkit.conformance.engine.options import DISPOSABLE, Options
from hermes_testkit.conformance.suites.run import run_check


async def test_against_prism_the_run_ends_normally_and_fails_on_state():
    with lab.prism.running() as url:
        # Its jobs stay queued for ever, so the time limit is what ends each wait.
        report = await run_check(Options(url=url, allow=DISPOSABLE, timeout=5))
    assert (report.verdict, report.stopped) == ("nonconformant", "")
    assert {"http.read-back", "http.deleted-is-gone", "http.ids.unknown"} <= report.failed
    assert not report.ids("error")
