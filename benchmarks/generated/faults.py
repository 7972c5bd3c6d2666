"""The mutants: every fault of a few kinds that a handler's contract has room for, and how each is put in."""

from collections.abc import AsyncGenerator, Iterator
from copy import copy, deepcopy
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple

import orjson

from hermes_testkit.mocks.control_plane import idempotency, pipeline
from hermes_testkit.mocks.core.registry import Handler

from . import paths
from .handlers import Subject, subjects
from .writes import rewound

READ_EARLIER = {idempotency.HEADER: idempotency.key_of, "owner": pipeline.check_owner}
EVENTS = "(events)"  # the path of a stream's events, which count as a list


class Mutant(NamedTuple):
    """One fault in one handler."""

    subject: str
    kind: str  # ignore, invert-param, invert, drop, repeat, skip-write or stale
    path: str = ""

    def __str__(self) -> str:
        return " ".join(self).strip()


def all_mutants(side: str) -> Iterator[Mutant]:
    """Yield the mutants of `http` or `gateway`. They follow from the contracts alone."""
    for name, subject in subjects().items():
        if subject.side != side:
            continue
        yield from (Mutant(name, "ignore", param) for param in subject.params)
        yield from (Mutant(name, "invert-param", path) for path in subject.switches)
        for kind, json_type in (("invert", "boolean"), ("drop", "array"), ("repeat", "array")):
            declared = [path for schema in subject.results for path in paths.declared(schema, json_type)]
            declared += [EVENTS] if subject.is_stream and json_type == "array" else []
            yield from (Mutant(name, kind, path) for path in dict.fromkeys(declared))
        if not subject.is_read:
            yield Mutant(name, "skip-write")
        yield Mutant(name, "stale")


def key_of(values: dict[str, Any]) -> bytes:
    """Return what tells a read's params from others."""
    return repr(sorted(values.items(), key=lambda item: item[0])).encode()


def copied(data: Any) -> Any:
    """Return a reply's data as a client would get it, sharing nothing with the mock's state."""
    return orjson.loads(orjson.dumps(data, default=str, option=orjson.OPT_NON_STR_KEYS))


def _inverted(value: Any) -> Any:
    return not value if isinstance(value, bool) else value


_OF_REPLIES = {
    "invert": _inverted,
    "drop": lambda items: items[:-1] if isinstance(items, list | tuple) else items,
    "repeat": lambda items: [*items, *items[-1:]] if isinstance(items, list | tuple) else items,
}


@dataclass
class Fault:
    """A mutant at work in one mock."""

    mutant: Mutant
    stores_nothing: bool = False  # the survey saw the handler run, and never write
    has_run: bool = False
    _memory: dict[Any, Any] = field(default_factory=dict)

    def wrappers(self) -> list[tuple[Handler | str, Handler]]:
        """Return what puts the fault in. Two params are read before the handler, and ignored there."""
        subject = subjects()[self.mutant.subject]
        if self.mutant.kind == "ignore" and subject.side == "http" and self.mutant.path in READ_EARLIER:
            return [(READ_EARLIER[self.mutant.path], self._skip_step)]
        return [(name, self.wrap) for name in (subject.name, *subject.twins)]

    def _skip_step(self, inner: Handler, call: Any) -> Any:
        if call.operation.id != self.mutant.subject:
            return inner(call)
        self.has_run = True
        return None

    async def wrap(self, inner: Handler, call: Any) -> Any:
        self.has_run = True
        subject, (_, kind, path) = subjects()[self.mutant.subject], self.mutant
        values, answer = subject.input_of(call), partial(subject.answer, inner, call)
        if kind == "ignore" and path in values:
            # Without a required param the handler would only crash, so it uses that of the call before.
            kept = {path: self._memory.get(path, values[path])} if subject.params[path] else {}
            self._memory[path] = deepcopy(values[path])
            subject.set_input(call, {name: values[name] for name in values if name != path} | kept)
        elif kind == "invert-param":
            subject.set_input(call, paths.changed(values, path, _inverted))
        elif kind == "skip-write":
            return await self._skip_write(subject, call, answer)
        elif kind == "stale":
            return await self._stale(subject, call, answer, key_of(values))
        reply = await answer()
        if path == EVENTS and reply.stream:
            return replace(reply, stream=_with_second_event(reply.stream, 0 if kind == "drop" else 2))
        if kind in _OF_REPLIES:
            return subject.with_data(reply, paths.changed(subject.data_of(reply), path, _OF_REPLIES[kind]))
        return reply

    def _may_repeat(self, subject: Subject, reply: Any) -> bool:
        return not reply.stream if subject.side == "http" else self.stores_nothing

    async def _skip_write(self, subject: Subject, call: Any, answer: Handler) -> Any:
        """Answer and take the write back. A handler that stores nothing repeats its first reply."""
        if "reply" in self._memory:
            return copy(self._memory["reply"])
        writes = subject.watch_writes(call)
        reply = await answer()
        reply = subject.with_data(reply, copied(subject.data_of(reply)))
        if writes.changes():
            self._memory["stores"] = True
            writes.undo()
        elif "stores" not in self._memory and self._may_repeat(subject, reply):
            self._memory["reply"] = reply
        return reply

    async def _stale(self, subject: Subject, call: Any, answer: Handler, key: bytes) -> Any:
        """A write shows the values that it overwrote, and a read what the same read would have shown last."""
        if not subject.is_read:
            writes = subject.watch_writes(call)
            reply = await answer()
            if not writes.changes() and self._may_repeat(subject, reply):  # the state is elsewhere
                before, self._memory["reply"] = self._memory.get("reply", reply), copy(reply)
                return before
            return subject.with_data(reply, rewound(subject.data_of(reply), writes.changes()))
        key += repr(getattr(call, "principal", None) or id(call.gateway)).encode()
        before = self._memory.pop(key, None)
        try:
            reply = await answer()
        except Exception:
            if before is None:
                raise
            return before
        if (data := subject.data_of(reply)) is not None:
            self._memory[key] = subject.with_data(reply, copied(data))
        return reply if before is None else before


async def _with_second_event(stream: AsyncGenerator[bytes, None], times: int) -> AsyncGenerator[bytes, None]:
    count = 0
    try:
        async for chunk in stream:
            for event in filter(None, chunk.split(b"\n\n")):
                count += b"data:" in event
                yield (event + b"\n\n") * (times if count == 2 else 1)
    finally:
        await stream.aclose()
