"""Plain answers: the replies of methods that have no state, written as data."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from ...core.registry import rule
from ..messages import RpcError
from .call import MethodCall

Check = Callable[[MethodCall], object]


class Answer:
    """A method's reply once its `checks` pass, in the order in which Hermes makes them.

    `result` is JSON. At any depth, a function of the call may stand for a value.
    """

    def __init__(self, result: Any, *checks: Check) -> None:
        self.result: Any = result
        self.checks: tuple[Check, ...] = checks

    def __call__(self, call: MethodCall) -> Any:
        for check in self.checks:
            check(call)
        return _filled(self.result, call)


def _filled(value: Any, call: MethodCall) -> Any:
    if isinstance(value, dict):
        return {key: _filled(item, call) for key, item in value.items()}
    if isinstance(value, list):
        return [_filled(item, call) for item in value]
    return value(call) if callable(value) else value


PLAIN_ANSWERS: dict[str, Answer] = {}  # filled by the modules of methods/plain/


@rule
def plain_answers(call: MethodCall) -> Mapping[str, Answer]:
    """The answers by method. A personality wraps this to add or change some."""
    return PLAIN_ANSWERS


@dataclass(frozen=True)
class Param:
    """The value of a param, or `default` if it is absent, null or of another type than `default`."""

    key: str
    default: Any = ""

    def __call__(self, call: MethodCall) -> Any:
        value = call.params.get(self.key)
        return value if type(value) is type(self.default) else self.default


@dataclass(frozen=True)
class Refusal:
    """An error in place of a result."""

    code: int
    message: str
    data: Any = None

    def __call__(self, call: MethodCall) -> Any:
        raise RpcError(self.code, self.message, self.data)


class Lack(Refusal):
    """A refusal for want of something that a fresh host lacks: a process, a pet, a sign-in."""

    def __call__(self, call: MethodCall) -> Any:
        return host_lacks(call, self)


@rule
def host_lacks(call: MethodCall, lack: Lack) -> Any:
    """Refuse a call that needs what the host does not have."""
    raise RpcError(lack.code, lack.message, lack.data)


def by_param(key: str, results: Mapping[str, Any], otherwise: Any) -> Check:
    """The result that a param's value chooses. Without the param, it is the first."""

    def chosen(call: MethodCall) -> Any:
        return _filled(results.get(call.optional_text(key) or next(iter(results)), otherwise), call)

    return chosen


def each(names: str, answer: Answer) -> dict[str, Answer]:
    """The same answer for several methods."""
    return dict.fromkeys(names.split(), answer)


def _declared(call: MethodCall, *keys: str) -> bool:
    """A later catalog may have dropped a param, and with it the check."""
    return not call.env.contracts.methods[call.method].params.properties.keys().isdisjoint(keys)


def _session(call: MethodCall) -> None:
    if _declared(call, "session_id"):
        call.session()


SESSION, PROFILE = _session, MethodCall.profile


def needs(code: int, *keys: str) -> Check:
    """A check that one of `keys` has a value."""

    def check(call: MethodCall) -> None:
        if _declared(call, *keys) and all(call.params.get(key) in (None, "", []) for key in keys):
            raise RpcError(code, f"{' or '.join(keys)} required")

    return check
