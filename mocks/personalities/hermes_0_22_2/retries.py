"""The `idempotency_key` with which a client of Hermes 0.22.2 retries the making of a session."""

from collections.abc import Callable
from dataclasses import dataclass, field

from ...gateway.messages import Json
from ...gateway.rpc.call import MethodCall
from . import departure

MAKERS = ("session.create", "session.branch", "session.branch_stored", "session.branch_whole")
KEPT_SECONDS = 300


@dataclass
class FirstResults:
    """The result of each key's first call, and when the key was last used, oldest first."""

    by_key: dict[tuple[str, str], tuple[Json, float]] = field(default_factory=dict)


@departure("idempotent-sessions", of=MAKERS, suite="none")
def same_session_again(inner: Callable[[MethodCall], Json], call: MethodCall) -> Json:
    """A repeated `idempotency_key` gives the same session, for five minutes and while that is live."""
    if not call.optional_text("idempotency_key"):
        return inner(call)
    key, now = (call.method, call.optional_text("idempotency_key")), call.env.clock.now()
    results = call.gateway.home.default.part(FirstResults).by_key
    while results and now - results[oldest := next(iter(results))][1] > KEPT_SECONDS:
        del results[oldest]
    result, _ = results.pop(key, (None, now))
    if result is None or result["session_id"] not in call.gateway.sessions:
        result = inner(call)
    results[key] = result, now
    return result
