"""Running the native checks, and reading their reports."""

from hermes_testkit.conformance.engine.options import Options
from hermes_testkit.conformance.suites.contract_suite import load_suite
from hermes_testkit.conformance.suites.run import run_check

FAMILIES = ("native", "rpc", "gateway")


def native_checks():
    """The checks of a gateway, and the invariants of the gateway client."""
    from hermes_testkit.conformance.clients import rpc_invariants
    from hermes_testkit.conformance.engine.check import Check

    active = {id for id, check in load_suite().checks.items() if check.applies_to == "gateway"}
    return active | {value.id for value in vars(rpc_invariants).values() if isinstance(value, Check)}


async def run_native(suite=None, **options):
    return await run_check(Options(**{"only": tuple(sorted(native_checks()))} | options), suite=suite)


def outcomes(report, status):
    """The subjects of each check that had this outcome."""
    found = {}
    for record in report.checks:
        if record.status == status:
            found.setdefault(record.id, set()).update(record.subjects)
    return found


def findings(report, id):
    return [finding for record in report.checks if record.id == id for finding in record.findings]
