"""From a sound call to its result: check the params, then run the method's handler."""

import logging
from functools import lru_cache
from types import CoroutineType
from typing import Any

from ....contracts import Contracts, Schema, SchemaProblem, pinned
from ....contracts.sampling import fitted, least
from ...core.generated import generated_result
from ...core.registry import Behaviour, Handler, rule
from ..messages import RpcError
from .answers import SESSION, plain_answers
from .call import MethodCall

log = logging.getLogger("hermes_testkit.mock")


class InvalidParams(RpcError):
    """The params break the contract."""

    def __init__(self, code: int, method: str, problems: list[SchemaProblem]) -> None:
        super().__init__(code, f"invalid params for {method}: {'; '.join(map(str, problems))}"[:2000])


@rule
async def answer_call(call: MethodCall) -> Any:
    """Every call, on every transport: gives its result or raises its `RpcError`."""
    if call.method == "gateway.ping" and call.connection.transport != "stdio":
        return {"ok": True}  # the WebSocket heartbeat, which is not in the catalog
    try:
        schema, handler = _handlers(call.env.contracts, call.env.behaviour)[call.method]
    except KeyError:
        raise RpcError(-32601, f"unknown method: {call.method[:100]}") from None
    try:
        if not schema.is_valid(call.params):
            problems = schema.problems(call.params)
            check_keys(call, problems)
            check_values(call, problems)
        result = handler(call)
        return await result if type(result) is CoroutineType else result
    except RpcError:
        raise
    except Exception as error:
        raise crashed(call, error) from None


@rule
def check_keys(call: MethodCall, problems: list[SchemaProblem]) -> None:
    """An unknown key, at any depth, is refused first and with Hermes's own code."""
    if unknown := [problem for problem in problems if problem.keyword == "additionalProperties"]:
        raise InvalidParams(4000, call.method, unknown)


@rule
def check_values(call: MethodCall, problems: list[SchemaProblem]) -> None:
    """Missing and mistyped params."""
    if wrong := [problem for problem in problems if problem.keyword != "additionalProperties"]:
        raise InvalidParams(-32602, call.method, wrong)


@rule
def crashed(call: MethodCall, error: Exception) -> RpcError:
    """The answer when a handler raises what it should not."""
    log.error("%s failed in the mock", call.method, exc_info=error)
    return RpcError(-32603, "internal error")


def answer_without_state(call: MethodCall) -> Any:
    """Answer a method that has no handler: with its plain answer, or else the least that is valid."""
    env = call.env
    method = env.contracts.methods[call.method]
    if not env.settings.stateful or method.is_foreign:
        return generated_result(env, method)
    if answer := plain_answers(call).get(call.method):
        return answer(call) if env.contracts is pinned() else fitted(method.result, answer(call))
    if method.needs_session and method.session_id_kind == "live":
        SESSION(call)
    return least(method.result)


@lru_cache(maxsize=64)
def _handlers(contracts: Contracts, behaviour: Behaviour) -> dict[str, tuple[Schema, Handler]]:
    """Each method's params schema, and its handler with the overrides applied."""
    if contracts.has_foreign_catalog:  # its methods only share their names with those that have state
        behaviour = Behaviour(behaviour.active, stateful=False)
    return {
        name: (method.params, behaviour.method(name, answer_without_state))
        for name, method in contracts.methods.items()
    }
