"""The steps that every operation goes through: authentication, validation, idempotency, its handler."""

from collections.abc import Awaitable
from functools import lru_cache
from inspect import isawaitable
from typing import Any

from ...contracts import Operation
from ..core.generated import generated_response
from ..core.messages import Problem, Request, Response
from ..core.registry import rule
from .auth import authenticate
from .call import OperationCall, StatusReply
from .core import ControlPlane
from .documents import public
from .idempotency import key_of, run_once
from .input import read_input
from .stores import StoreUnavailable


@rule
async def handle(
    plane: ControlPlane, operation: Operation, request: Request, path_params: dict[str, str]
) -> Response:
    """Answer one operation."""
    principal = authenticate(plane, request)
    params, body = read_input(plane.env, operation, request, path_params)
    call = OperationCall(plane, principal, operation, request, params, body)
    try:
        key = key_of(call)
        answer = run_once(call, key, lambda: _perform(call)) if key else _perform(call)
        response = answer if isinstance(answer, Response) else await answer
    except StoreUnavailable as error:
        raise Problem(503, "Store unavailable", "The database cannot be reached", retryable=True) from error
    if call.started_jobs:
        await plane.jobs.let_finish(call.started_jobs)
    return response


def _generated(call: OperationCall) -> Response:
    return generated_response(call.env, call.operation, call.params, call.body)


def _perform(call: OperationCall) -> Response | Awaitable[Response]:
    if call.body and call.env.settings.stateful:
        check_owner(call)
    result = call.env.behaviour.operation(call.operation.id, _generated)(call)
    if type(result) is not dict and isawaitable(result):
        return _respond_later(call, result)
    return respond(call, result)


async def _respond_later(call: OperationCall, result: Awaitable[Any]) -> Response:
    return respond(call, await result)


@rule
def check_owner(call: OperationCall) -> None:
    """Refuse a body whose `owner` is not the caller."""
    if "owner" in call.declared and "owner" in call.body:
        owner, (tenant, subject) = call.body["owner"], call.principal
        if (owner.get("tenantId"), owner.get("subjectId")) != call.principal:
            raise Problem(403, "Forbidden", f"owner must be the caller: tenant {tenant}, subject {subject}")


@lru_cache(maxsize=1024)
def _usual_status(operation: Operation) -> int:
    return operation.success_statuses[0]


@rule
def respond(call: OperationCall, result: Any) -> Response:
    """Turn what a handler returned into a response, leaving out private keys."""
    if isinstance(result, Response):
        return result
    status, body = result if isinstance(result, StatusReply) else (_usual_status(call.operation), result)
    if isinstance(body, dict):
        body = public(body)
        if "nextCursor" in body or body.keys() == {"items"}:
            body["items"] = [public(item) for item in body.get("items", ())]
    return Response(status, body)
