"""Deciding what the mock answers: scripts, stubs and faults."""

import asyncio
import re
from typing import Annotated, Any

import orjson
from msgspec import Meta

from ...contracts import InputError, Operation, Schema
from ..core.messages import EVENT_STREAM, JSON
from ..core.registry import resolved
from .control import ControlGroup, Count, Json, Positive, Seconds, check_target, control
from .controlled_mock import ControlledMock
from .stubs import EVERY_CALL, Fault, Moment, Stub

MAX_WAITING = 1000  # stubs, and faults
_IF_MEANT = "set off_contract if that is meant"
_HEADER = re.compile(r"[\w-]+: [ -~]*", re.ASCII)


def _queue(waiting: list[Any], item: Stub | Fault) -> None:
    """Add a stub or fault. Those with a count are used in order; of those that stay, the latest wins."""
    if len(waiting) >= MAX_WAITING:
        raise InputError(f"at most {MAX_WAITING:,} stubs, and as many faults, can wait")
    waiting.insert(0 if item.times is None else len(waiting), item)


def _served_id(mock: ControlledMock, operation: Operation) -> str:
    """Return the id under which an operation's requests arrive: of two on one route, the first one's."""
    return mock.router.find(operation.method, operation.path)[0].id if operation.twins else operation.id


class ReplyControls(ControlGroup):
    """The controls that set replies."""

    @control
    async def script(self, steps: str | list[Any], *, match: str = "", repeat: bool = False) -> None:
        """Script the next turn whose prompt contains `match`; with `repeat`, every such turn."""
        self.mock.model.scripts.add(
            {"steps": [steps] if isinstance(steps, str) else steps, "match": match, "repeat": repeat}
        )

    @control
    async def stub(
        self,
        target: str,
        reply: Any = None,
        *,
        status: Annotated[int, Meta(ge=200, le=599)] | None = None,
        headers: dict[str, str] | None = None,
        match: Json | None = None,
        times: Positive | None = None,
        off_contract: bool = False,
    ) -> None:
        """Answer an operation or method with `reply`: always or `times` times, if its arguments have `match`.

        The call then has no other effect. A stream's reply is the list of its events. In Python, `reply`
        may be a function from the call's arguments to its reply. A reply that breaks the contract is
        refused, unless `off_contract` says that this is meant.
        """
        check_target(self.mock, target)
        operation = self.mock.env.contracts.operations.get(target)
        media_type, schema = JSON, None
        if operation:
            target, status = (
                _served_id(self.mock, operation),
                status or (operation.success_statuses or [200])[0],
            )
            declared = operation.response(status)
            media_type, schema = (declared and declared.media_type) or JSON, declared and declared.schema
            if media_type == EVENT_STREAM:
                schema = Schema({"items": operation.stream_item.json} if operation.stream_item else {})
            if declared is None and not off_contract:
                raise InputError(f"{target} does not declare the status {status}; {_IF_MEANT}")
        elif status or headers:
            raise InputError(
                f"{target} is a method, so it has no status or headers; for an error, use a fault"
            )
        else:
            schema = self.mock.env.contracts.methods[target].result

        def encoded(value: Any) -> bytes:
            try:
                content = b"" if value is None and operation else orjson.dumps(value)
            except TypeError as error:
                raise InputError(f"the reply must be JSON values: {error}") from None
            if media_type == EVENT_STREAM and not isinstance(value, list):
                raise InputError(f"{target} is a stream: give its reply as a list of events")
            if off_contract:
                return content
            if schema is None and value is not None:
                raise InputError(f"{target} does not declare a body with {status}; {_IF_MEANT}")
            if schema and (problems := schema.problems(orjson.loads(content or b"null"))):
                wrong = "; ".join(map(str, problems))
                raise InputError(f"the reply breaks the contract of {target}: {wrong}; {_IF_MEANT}")
            return content

        async def computed(arguments: Json) -> bytes:
            # In a thread, the function may block, and may use the controls.
            return encoded(await resolved(await asyncio.to_thread(reply, arguments)))

        sent = {name.lower(): value for name, value in (headers or {}).items()}
        if not all(_HEADER.fullmatch(f"{name}: {value}") for name, value in sent.items()):
            raise InputError("a header must be one line of ASCII")
        made = Stub(
            target=target,
            match=match,
            times=times,
            reply=computed if callable(reply) else encoded(reply),
            status=status or 0,
            media_type=sent.pop("content-type", media_type),
            headers=sent,
        )
        _queue(self.mock.stubs, made)

    @control
    async def fault(
        self,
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
        """Break the next call of an operation or method (`*` for any), `times` calls, or a seeded `rate`.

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
            check_target(self.mock, target)
            if operation := self.mock.env.contracts.operations.get(target):
                target = _served_id(self.mock, operation)
            if of_method if operation else of_operation:
                kind, names = (
                    ("an operation", "error or close_after")
                    if operation
                    else ("a method", "status or stream")
                )
                raise InputError(f"{target} is {kind}, so it has no {names}")
        made = Fault(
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
        _queue(self.mock.faults, made)

    @control
    async def clear(self) -> None:
        """Forget the waiting scripts, stubs and faults. State and the journal stay."""
        self.mock.model.scripts.clear()
        self.mock.stubs.clear()
        self.mock.faults.clear()
