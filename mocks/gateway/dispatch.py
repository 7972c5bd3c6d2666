"""From a sound call to its result: jsonrpcserver finds and runs the handler, behind a params check."""

from __future__ import annotations

import inspect
import logging
import warnings
from collections.abc import Awaitable, Callable
from functools import lru_cache, partial
from typing import Any

from ...contracts import Contracts, Method, SchemaProblem
from ..core.generated import generated_result
from ..core.registry import Behaviour, rule
from .call import MethodCall, RpcError
from .refusals import refuse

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
    return await _dispatcher(call.env.contracts, call.env.behaviour)(call)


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


def _generated(call: MethodCall) -> Any:
    if call.env.settings.stateful:
        refuse(call)
    return generated_result(call.env, call.env.contracts.methods[call.method])


@lru_cache(maxsize=64)
def _dispatcher(contracts: Contracts, behaviour: Behaviour) -> Callable[[MethodCall], Awaitable[Any]]:
    # These are jsonrpcserver's steps for one parsed call. Its entry points also parse text, check the
    # envelope with a slow validator, inspect the handler's signature and start a task, at each call.
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):  # of its own import
        from jsonrpcserver import JsonRpcError, Success
        from jsonrpcserver.async_dispatcher import call as call_method
        from jsonrpcserver.dispatcher import get_method, to_response
        from jsonrpcserver.request import Request
        from jsonrpcserver.response import to_serializable_one

    def served(method: Method) -> Any:
        handler = behaviour.method(method.name, _generated)

        async def run(call: MethodCall) -> Any:
            try:
                if not method.params.is_valid(call.params):
                    problems = method.params.problems(call.params)
                    check_keys(call, problems)
                    check_values(call, problems)
                result = handler(call)
                return Success(await result if inspect.iscoroutine(result) else result)
            except Exception as error:
                refusal = error if isinstance(error, RpcError) else crashed(call, error)
                raise JsonRpcError(refusal.code, refusal.message, refusal) from None

        return run

    methods = {name: served(method) for name, method in contracts.methods.items()}

    async def dispatch(call: MethodCall) -> Any:
        request = Request(call.method, [], 0)
        found: Any = get_method(methods, call.method)
        outcome = found.bind(partial(call_method, request, call))
        response: Any = to_response(request, await outcome if inspect.iscoroutine(outcome) else outcome)
        reply: Any = to_serializable_one(response)
        if "result" in reply:
            return reply["result"]
        error = reply["error"]
        if isinstance(error["data"], RpcError):
            raise error["data"]
        raise RpcError(error["code"], f"unknown method: {call.method[:100]}")

    return dispatch
