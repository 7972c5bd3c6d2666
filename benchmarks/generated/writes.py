"""What a handler wrote: recording it, taking it back, and showing a reply as it was before."""

from collections import deque
from copy import copy
from typing import Any

from hermes_testkit.mocks.control_plane.call import OperationCall
from hermes_testkit.mocks.control_plane.stores import Document, Principal
from hermes_testkit.mocks.gateway.rpc.call import MethodCall

Change = tuple[dict[Any, Any], dict[Any, Any]]  # an object's fields before and after
_STATE = tuple(f"hermes_testkit.mocks.gateway.{name}" for name in ("home", "methods", "live.session"))


class StoreWrites:
    """Stands between one operation's handler and the store."""

    def __init__(self, call: OperationCall) -> None:
        self._store = call.store
        self._log: list[tuple[Principal, str, Document | None, Document | None]] = []
        call.store = self  # pyright: ignore[reportAttributeAccessIssue]

    def __getattr__(self, name: str) -> Any:
        return getattr(self._store, name)

    def insert(self, principal: Principal, kind: str, document: Document) -> Document | None:
        if new := self._store.insert(principal, kind, document):
            self._log.append((principal, kind, None, new))
        return new

    def replace(self, principal: Principal, kind: str, document: Document) -> Document | None:
        old = self._store.get(principal, kind, document["id"])
        if new := self._store.replace(principal, kind, document):
            self._log.append((principal, kind, old, new))
        return new

    def delete(self, principal: Principal, kind: str, id: str, seen: Document | None = None) -> bool:
        old = self._store.get(principal, kind, id)
        if done := self._store.delete(principal, kind, id, seen):
            self._log.append((principal, kind, old, None))
        return done

    def changes(self) -> list[Change]:
        return [(old or {}, new or {}) for _, _, old, new in self._log]

    def undo(self) -> None:
        for principal, kind, old, new in reversed(self._log):
            if new:
                self._store.delete(principal, kind, new["id"])
            if old:
                self._store.insert(principal, kind, old)


class GatewayWrites:
    """A shallow copy of each container in a gateway's home and live sessions, from before one call."""

    def __init__(self, call: MethodCall) -> None:
        self._copies: dict[int, tuple[Any, Any]] = {}
        gateway = call.gateway
        waiting: list[Any] = [gateway.home, gateway.sessions, gateway._by_stored_id]
        while waiting:
            item = waiting.pop()
            if type(item).__module__.startswith(_STATE):
                item = getattr(item, "__dict__", None)
            if isinstance(item, dict | list | set | deque) and id(item) not in self._copies:
                self._copies[id(item)] = item, copy(item)
                waiting += item.values() if isinstance(item, dict) else item

    def _changed(self) -> list[tuple[Any, Any]]:
        return [(now, before) for now, before in self._copies.values() if _in_use(now) != _in_use(before)]

    def changes(self) -> list[Change]:
        return [(before, now) if isinstance(now, dict) else ({}, {}) for now, before in self._changed()]

    def undo(self) -> None:
        for now, before in self._changed():
            now.clear()
            (now.update if isinstance(now, dict | set) else now.extend)(before)


def _in_use(container: Any) -> Any:
    """Return a container without the parts of a profile that have only been looked at."""
    if not isinstance(container, dict):
        return container
    return {key: value for key, value in container.items() if not (isinstance(key, type) and value == key())}


def rewound(reply: Any, changes: list[Change]) -> Any:
    """Return a reply in which each field that shows a written value has the one that was overwritten."""
    if not isinstance(reply, dict):
        return reply
    shown = {name: rewound(value, changes) for name, value in reply.items()}
    for old, new in reversed(changes):
        texts = {
            new[key]: old[key] for key in old.keys() & new.keys() if type(old[key]) is type(new[key]) is str
        }
        shown |= {
            name: texts[value]
            for name, value in reply.items()
            if isinstance(value, str) and texts.get(value, value) != value
        }
        shown |= {
            name: old[name]
            for name in reply.keys() & old.keys() & new.keys()
            if reply[name] == new[name] != old[name]
        }
    return shown
