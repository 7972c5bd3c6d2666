"""The checks of foreign OpenAPI documents."""

from collections.abc import Callable, Iterable
from functools import partial

from ....contracts import Contracts, Operation
from ....contracts.bodies import is_servable
from ...clients.foreign_http import ForeignClient, ForeignRequest
from ...clients.http_response import HttpResponse
from ...clients.target import Target
from ...engine.check import Blocked, Unsupported, check
from ...engine.runner import keep_going
from ...generation.foreign_requests import (
    invalid_bodies,
    invalid_parameters,
    malformed_bodies,
    valid_requests,
)

_CONTRACT = "the operation's contract"
_NOT_SERVED = (405, 415, 501)
_INVALID = (400, 422)
_Requests = Callable[[Operation], Iterable[ForeignRequest]]


def _every_operation(contracts: Contracts) -> list[str]:
    return [id for id, operation in contracts.operations.items() if operation.is_foreign]


def _having(requests: _Requests) -> Callable[[Contracts], list[str]]:
    return lambda contracts: [
        id for id, item in contracts.operations.items() if item.is_foreign and any(requests(item))
    ]


def _other_valid_requests(operation: Operation) -> list[ForeignRequest]:
    return valid_requests(operation)[1:]


async def _plain_exchange(target: Target, id: str) -> HttpResponse:
    """Send the plainest request, once for all checks. Made-up values may be declined, which blocks."""
    operation = target.contracts.operations[id]
    if not valid_requests(operation):
        raise Unsupported("no valid request can be made from its schemas and media types")
    sent = partial(ForeignClient.of(target).send, operation, valid_requests(operation)[0])
    reply = await target.state.shared.get(("plain", id), sent)
    if reply.status == 501 and not is_servable(operation):
        raise Unsupported("its response is among what is neither served nor checked")
    lacks_route = reply.status in _NOT_SERVED or (reply.status == 404 and "{" not in operation.path)
    if reply.status >= 400:
        reply.require(not lacks_route and reply.status != 500, "success: the request is valid")
        raise Blocked(f"{id} answered {reply.summary} to values that were made up from its schemas")
    return reply


async def _confirm(target: Target, id: str) -> None:
    """Block unless the plain request succeeds, since only then does a refusal say something."""
    try:
        await _plain_exchange(target, id)
    except AssertionError:
        raise Blocked(f"the plainest request of {id} fails") from None


@check("http.succeeds", source=_CONTRACT, each=_every_operation)
async def every_operation_succeeds(target: Target, id: str) -> None:
    """A valid request succeeds."""
    await _plain_exchange(target, id)


@check("http.options", source=_CONTRACT, each=_having(_other_valid_requests))
async def every_option_is_accepted(target: Target, id: str) -> None:
    """Each optional parameter, the optional fields and each media type of a body are accepted."""
    await _confirm(target, id)
    operation = target.contracts.operations[id]
    for request in _other_valid_requests(operation):
        with keep_going():
            reply = await ForeignClient.of(target).send(operation, request)
            refused = reply.status in (*_INVALID, *_NOT_SERVED)
            observed = f"{reply.summary} for {request.label}"
            reply.require(not refused, "success", observed, cause="a valid request is refused")


async def _refused(target: Target, id: str, requests: _Requests) -> None:
    await _confirm(target, id)
    operation = target.contracts.operations[id]
    for request in requests(operation):
        with keep_going():
            reply = await ForeignClient.of(target).send(operation, request)
            if reply.status < 400:  # `http.server-error` has a 5xx
                observed = f"{reply.summary} for {request.label}"
                raise reply.failure("a refusal (4xx)", observed, cause="invalid input is accepted")


@check("http.parameters.invalid", source=_CONTRACT, each=_having(invalid_parameters))
async def invalid_parameters_are_refused(target: Target, id: str) -> None:
    """A parameter that is missing or breaks its schema is refused."""
    await _refused(target, id, invalid_parameters)


@check("http.body.invalid", source=_CONTRACT, each=_having(invalid_bodies))
async def invalid_bodies_are_refused(target: Target, id: str) -> None:
    """A body that breaks one rule of its schema is refused."""
    await _refused(target, id, invalid_bodies)


@check("http.body.malformed", source="RFC 8259 §2 and §8.1", each=_having(malformed_bodies))
async def malformed_bodies_are_refused(target: Target, id: str) -> None:
    """A JSON body that is missing or is not JSON is refused."""
    await _refused(target, id, malformed_bodies)
