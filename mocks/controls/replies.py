"""Deciding what the mock answers: scripts, stubs and faults."""

import re
from typing import Annotated, Any

import orjson
from msgspec import Meta

from ...contracts import InputError, Operation, Schema
from ..core.messages import EVENT_STREAM, JSON
from .control import Count, Json, Positive, Seconds, check_target, control
from .controlled_mock import ControlledMock
from .stubs import EVERY_CALL, Fault, Moment, Stub

MAX_PLANNED = 1000  # stubs, and faults
_HEADER = re.compile(r"[\w-]+: [ -~]*", re.ASCII)


@control
async def script(
    mock: ControlledMock, steps: str | list[Any], *, match: str = "", repeat: bool = False
) -> None:
    """Script the next turn whose prompt contains `match`; with `repeat`, every such turn."""
    mock.model.scripts.add(
        {"steps": [steps] if isinstance(steps, str) else steps, "match": match, "repeat": repeat}
    )


@control
async def stub(
    mock: ControlledMock,
    target: str,
    reply: Any = None,
    *,
    status: Annotated[int, Meta(ge=200, le=599)] | None = None,
    headers: dict[str, str] | None = None,
    match: Json | None = None,
    times: Positive | None = None,
    off_contract: bool = False,
) -> None:
    """Answer an operation or method with `reply`: always, or `times` times, when its arguments have `match`.

    The call then has no other effect. A stream's reply is the list of its events. A reply that
    breaks the contract is refused, unless `off_contract` says that this is meant.
    """
    check_target(mock, target)
    operation = mock.env.contracts.operations.get(target)
    media_type, schema = JSON, None
    if operation:
        target, status = _served_id(mock, operation), status or (operation.success_statuses or [200])[0]
        declared = operation.response(status)
        media_type, schema = (declared and declared.media_type) or JSON, declared and declared.schema
        if media_type == EVENT_STREAM:
            if not isinstance(reply, list):
                raise InputError(f"{target} is a stream: give its reply as a list of events")
            schema = Schema({"items": operation.stream_item.json} if operation.stream_item else {})
        if not off_contract and (declared is None or (schema is None and reply is not None)):
            what = f"the status {status}" if declared is None else f"a body with {status}"
            raise InputError(f"{target} does not declare {what}; set off_contract if that is meant")
    elif status or headers:
        raise InputError(f"{target} is a method, so it has no status or headers; for an error, use a fault")
    else:
        schema = mock.env.contracts.methods[target].result
    try:
        content = b"" if reply is None and operation else orjson.dumps(reply)
    except TypeError as error:
        raise InputError(f"the reply must be JSON values: {error}") from None
    if schema and not off_contract and (problems := schema.problems(orjson.loads(content or b"null"))):
        wrong = "; ".join(map(str, problems))
        raise InputError(
            f"the reply breaks the contract of {target}: {wrong}. Set off_contract if that is meant"
        )
    sent = {name.lower(): value for name, value in (headers or {}).items()}
    if not all(_HEADER.fullmatch(f"{name}: {value}") for name, value in sent.items()):
        raise InputError("a header must be one line of ASCII")
    media_type = sent.pop("content-type", media_type)
    made = Stub(
        target=target,
        match=match,
        times=times,
        reply=content,
        status=status or 0,
        media_type=media_type,
        headers=sent,
    )
    _plan(mock.stubs, made)


@control
async def fault(
    mock: ControlledMock,
    target: str,
    *,
    status: Annotated[int, Meta(ge=400, le=599)] | None = None,
    retry_after: Count | None = None,
    error: int | None = None,
    message: str = "A fault that the test asked for",
    delay: Seconds = 0,
    drop: Moment | None = None,
    cut_after: Count | None = None,
    stall_after: Count | None = None,
    close_after: Positive | None = None,
    overflow_replay: Moment | None = None,
    restart_gateway: Moment | None = None,
    match: Json | None = None,
    times: Positive | None = None,
    rate: Annotated[float, Meta(ge=0, le=1)] | None = None,
) -> None:
    """Break the next call of an operation or method (`*` for any); or `times` calls, or a seeded `rate`.

    An operation can get a `status` with `retry_after`, and its stream be cut or stalled after some
    events. A method can get an `error` code, and its socket be closed after some events. Both can
    be delayed, and have the connection dropped, the replay overflowed or the gateway restarted,
    `before` or `after` the call takes effect.
    """
    of_operation = (status, retry_after, cut_after, stall_after) != (None,) * 4
    of_method = (error, close_after) != (None, None)
    if not (of_operation or of_method or delay or drop or overflow_replay or restart_gateway):
        raise InputError("say what goes wrong, such as status, error, delay or drop")
    if retry_after is not None and not status:
        raise InputError("retry_after needs a status, such as 429 or 503")
    if target != EVERY_CALL:
        check_target(mock, target)
        if operation := mock.env.contracts.operations.get(target):
            target = _served_id(mock, operation)
        if of_method if operation else of_operation:
            kind, names = (
                ("an operation", "error or close_after") if operation else ("a method", "status or stream")
            )
            raise InputError(f"{target} is {kind}, so it has no {names}")
    planned = Fault(
        target=target,
        match=match,
        times=times or (None if rate is not None else 1),
        rate=rate,
        status=status,
        retry_after=retry_after,
        error=error,
        message=message,
        delay=delay,
        drop=drop,
        overflow_replay=overflow_replay,
        restart_gateway=restart_gateway,
        cut_after=cut_after,
        stall_after=stall_after,
        close_after=close_after,
    )
    _plan(mock.faults, planned)


@control
async def clear(mock: ControlledMock) -> None:
    """Forget the waiting scripts, stubs and faults. State and the journal stay."""
    mock.model.scripts.clear()
    mock.stubs.clear()
    mock.faults.clear()


def _plan(waiting: list[Any], planned: Stub | Fault) -> None:
    """Those with a count are used in order; of those that stay, the latest wins."""
    if len(waiting) >= MAX_PLANNED:
        raise InputError(f"at most {MAX_PLANNED:,} stubs, and as many faults, can wait")
    waiting.insert(0 if planned.times is None else len(waiting), planned)


def _served_id(mock: ControlledMock, operation: Operation) -> str:
    """Of two operations on one route, requests arrive under the first one's id."""
    return mock.router.find(operation.method, operation.path)[0].id if operation.twins else operation.id
