"""In what order the cases of `check` start, and how many run at once."""

from collections.abc import Iterable

from ..clients.target import Target
from ..engine.check import Case
from ..engine.options import CONCURRENCY

DISTANT = 0.1  # seconds for the quickest reply
# Each sends a hundred requests or more in a row, and would hold up the end of the run if it began late.
_LONGEST = ("instances.sequences", "leases.sequences", "rpc.methods.relayed", "native.session.machine")


def tracks_of(target: Target, cases: Iterable[Case]) -> list[tuple[list[Case], int]]:
    """Return lists of cases that can run side by side, each with the number of its cases to run at once.

    A distant control plane is idle for most of each round trip, so by default more cases share that time.
    """
    options, cases = target.options, sorted(cases, key=lambda case: case.check.id not in _LONGEST)
    is_distant = target.state.quickest >= DISTANT
    if options.concurrency or options.rate or not is_distant or not target.state.is_on_doubles:
        return [(cases, options.at_once)]
    native = [case for case in cases if case.check.applies_to == "gateway"]
    return [
        ([case for case in cases if case.check.applies_to != "gateway"], 2 * CONCURRENCY),
        # Each of these has a double to itself.
        ([case for case in native if not case.check.alone], CONCURRENCY - 1),
        ([case for case in native if case.check.alone], 1),
    ]
