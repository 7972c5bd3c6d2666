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
from .stubs import EVERY_CALL, Fault, Moment, Stub, enqueue, is_route
from .typos import check_match, check_route

_IF_MEANT = "set off_contract if that is meant"
_ROUTE = re.compile(r"([A-Za-z]+) +(/[^\s?#]*)")
_HEADER = re.compile(r"[\w-]+: [ -~]*", re.ASCII)


def _queue(waiting: list[Any], item: Stub | Fault) -> None:
    """Add a stub or fault. Those with a count are used in order; of those that stay, the latest wins."""
    enqueue(waiting, item, first=item.times is None)


def _resolve(mock: ControlledMock, target: str) -> tuple[str, Operation | None]:
    """Return the name under which a target's calls arrive, and its operation if it has one."""
    if not is_route(target):
        operation = mock.env.contracts.operations.get(target)
        return _served_id(mock, operation) if operation else target, operation
    if not (route := _ROUTE.fullmatch(target.strip())):
        raise InputError(f"write the route {target!r} as `GET /path/{{name}}`; a query goes in `match`")
    method, path = route[1].upper(), route[2]
    served = mock.router.find(method, path)[0]
    return f"{method} {path}", served if isinstance(served, Operation) else None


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
        """Answer an operation, method or `GET /route` with `reply`: always or `times` times.

        With `match`, it answers only calls whose arguments have that.
        The call then has no other effect. A stream's reply is the list of its events. In Python, `reply`
        may be a function from the call's arguments to its reply. A reply that breaks the contract is
        refused, as is a method outside the catalog, unless `off_contract` says that this is meant.
        """
        target, operation = _resolve(self.mock, target)
        if not off_contract or target in ("", EVERY_CALL):
            try:
                check_target(self.mock, target)
            except InputError as error:
                raise InputError(f"{error} (for a method outside the catalog, set off_contract)") from None
        if not off_contract:
            check_match(self.mock, target, match)
        sent = {name.lower(): value for name, value in (headers or {}).items()}
        over_http, method = bool(operation or is_route(target)), self.mock.env.contracts.methods.get(target)
        described = bool(operation or method)
        media_type, schema = JSON, None
        if operation:
            status = status or (operation.success_statuses or [200])[0]
            declared = operation.response(status)
            media_type, schema = (declared and declared.media_type) or JSON, declared and declared.schema
            if media_type == EVENT_STREAM:
                schema = Schema({"items": operation.stream_item.json} if operation.stream_item else {})
            if declared is None and not off_contract:
                raise InputError(f"{target} does not declare the status {status}; {_IF_MEANT}")
        elif over_http:
            status, media_type = status or 200, sent.get("content-type", JSON)
        elif status or headers:
            raise InputError(
                f"{target} is a method, so it has no status or headers; for an error, use a fault"
            )
        elif method:
            schema = method.result

        def encoded(value: Any) -> bytes:
            if (
                isinstance(value, str)
                and not described
                and "json" not in media_type
                and media_type != EVENT_STREAM
            ):
                return value.encode()
            try:
                content = b"" if value is None and over_http else orjson.dumps(value)
            except TypeError as error:
                raise InputError(f"the reply must be JSON values: {error}") from None
            if media_type == EVENT_STREAM and not isinstance(value, list):
                raise InputError(f"{target} is a stream: give its reply as a list of events")
            if off_contract or not described:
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
        if is_route(target):
            self.mock.added_routes.add(target)
        elif not described:
            self.mock.added_methods.add(target)
            self.mock.client.waived.add(("unknown-method", target))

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
        """Break the next call of an operation, method or route (`*`: any), `times` calls, or a seeded `rate`.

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
            target, operation = _resolve(self.mock, target)
            check_route(self.mock, target)
            check_match(self.mock, target, match)
            over_http = bool(operation or is_route(target))
            if of_method if over_http else of_operation:
                kind, names = (
                    ("an operation" if operation else "a route", "error or close_after")
                    if over_http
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
        """Forget the waiting scripts, stubs, faults and logins. State and the journal stay."""
        self.mock.model.scripts.clear()
        self.mock.stubs.clear()
        self.mock.faults.clear()
        self.mock.trouble.waiting.clear()
        self.mock.next_logins.clear()
