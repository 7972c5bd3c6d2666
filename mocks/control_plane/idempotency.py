"""Idempotency keys: a repeat gets the first answer, errors included, and has no second effect."""

from collections.abc import Awaitable, Callable
from contextlib import suppress

from ..core.messages import JSON, PROBLEM_JSON, Problem, Response
from ..core.registry import rule
from .call import OperationCall
from .documents import digest
from .stores import Remembered, RequestKey, StoreUnavailable

HEADER = "Idempotency-Key"


@rule
def key_of(call: OperationCall) -> RequestKey | None:
    """Return the request's key, if any. It is private to an operation and a principal."""
    key = call.params.get(HEADER)
    return RequestKey(call.operation.id, key, call.principal) if key else None


@rule
def fingerprint(call: OperationCall) -> str:
    """Return a digest that tells a repeat from another request."""
    return digest([call.request.path, call.request.query_string, call.body])


@rule
def replay(call: OperationCall, first: Remembered, request_hash: str) -> Response:
    """Return the first answer again, or raise a 409."""
    if first.request_hash != request_hash:
        raise Problem(409, "Idempotency conflict", "This key belongs to a different request")
    if first.status is None:
        raise Problem(
            409, "Request in progress", "The first request with this key is running", retryable=True
        )
    return Response(first.status, first.body, PROBLEM_JSON if first.status >= 400 else JSON)


@rule
async def run_once(
    call: OperationCall, key: RequestKey, work: Callable[[], Response | Awaitable[Response]]
) -> Response:
    """Do the work once for a key. If it never awaits, no crash can part its writes from the key."""
    store, request_hash = call.store, fingerprint(call)

    def remember(response: Response) -> Response:
        store.complete_key(key, Remembered(request_hash, response.status, response.data))
        return response

    reserved = False
    try:
        with store.transaction():
            if first := store.reserve_key(key, request_hash):
                return replay(call, first, request_hash)
            reserved = True
            try:
                answer = work()
            except Problem as problem:
                answer = problem.response()
            if isinstance(answer, Response):
                return remember(answer)
        try:
            return remember(await answer)
        except Problem as problem:
            return remember(problem.response())
    except BaseException:
        if reserved:
            with suppress(StoreUnavailable):
                store.release_key(key)
        raise
