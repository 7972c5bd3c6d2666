"""The default store: dictionaries, with a sorted index for each value that can be filtered on."""

from bisect import bisect_left, bisect_right, insort
from collections import OrderedDict
from collections.abc import Mapping
from contextlib import AbstractContextManager, nullcontext

from .base import Document, Principal, Remembered, RequestKey, Store, indexed_values

MAX_REMEMBERED_KEYS = 50_000
_NO_TRANSACTION = nullcontext()


def _changed(stored: Document, seen: Document) -> bool:
    # The position tells a document from an earlier one that had the same id.
    return stored["_version"] != seen["_version"] or stored["_position"] != seen["_position"]


class _Table:
    """One principal's documents of one kind."""

    __slots__ = ("by_id", "by_position", "indexes", "positions")

    def __init__(self) -> None:
        self.by_id: dict[str, Document] = {}
        self.by_position: dict[int, Document] = {}
        self.positions: list[int] = []
        self.indexes: dict[tuple[str, str], list[int]] = {}

    def reindex(self, position: int, old: Document, new: Document) -> None:
        before, after = indexed_values(old) if old else {}, indexed_values(new)
        if before == after:
            return
        for entry in before.items():
            if entry not in after.items():
                index = self.indexes[entry]
                del index[bisect_left(index, position)]
                if not index:
                    del self.indexes[entry]
        for entry in after.items():
            if entry not in before.items():
                insort(self.indexes.setdefault(entry, []), position)

    def write(self, old: Document, new: Document) -> Document:
        self.by_id[new["id"]] = self.by_position[new["_position"]] = new
        self.reindex(new["_position"], old, new)
        return new


class MemoryStore(Store):
    """A store that ends with its process."""

    backend = "memory"
    durable = False

    def __init__(self) -> None:
        self._tables: dict[tuple[Principal, str], _Table] = {}
        self._keys: OrderedDict[RequestKey, Remembered] = OrderedDict()
        self._last_position = 0

    def get(self, principal: Principal, kind: str, id: str) -> Document | None:
        table = self._tables.get((principal, kind))
        return table.by_id.get(id) if table else None

    def insert(self, principal: Principal, kind: str, document: Document) -> Document | None:
        table = self._tables.get((principal, kind))
        if table is None:
            table = self._tables[principal, kind] = _Table()
        elif document["id"] in table.by_id:
            return None
        self._last_position += 1
        table.positions.append(self._last_position)
        return table.write({}, {**document, "_version": 1, "_position": self._last_position})

    def replace(self, principal: Principal, kind: str, document: Document) -> Document | None:
        table = self._tables.get((principal, kind))
        if table is None or (old := table.by_id.get(document["id"])) is None or _changed(old, document):
            return None
        return table.write(old, {**document, "_version": old["_version"] + 1})

    def delete(self, principal: Principal, kind: str, id: str, seen: Document | None = None) -> bool:
        old = self.get(principal, kind, id)
        if old is None or (seen and _changed(old, seen)):
            return False
        table, position = self._tables[principal, kind], old["_position"]
        del table.by_id[id], table.by_position[position]
        del table.positions[bisect_left(table.positions, position)]
        table.reindex(position, old, {})
        return True

    def find(
        self,
        principal: Principal,
        kind: str,
        where: Mapping[str, str],
        after: int | None = None,
        limit: int | None = None,
    ) -> list[Document]:
        table = self._tables.get((principal, kind))
        if table is None:
            return []
        positions = table.positions
        for entry in where.items():
            if len(index := table.indexes.get(entry, ())) <= len(positions):
                positions = index
        start = bisect_right(positions, after) if after else 0
        if len(where) < 2:
            end = None if limit is None else start + limit
            return [*map(table.by_position.__getitem__, positions[start:end])]
        found: list[Document] = []
        for offset in range(start, len(positions)):
            document = table.by_position[positions[offset]]
            if where.items() <= indexed_values(document).items():
                found.append(document)
                if len(found) == limit:
                    break
        return found

    def transaction(self) -> AbstractContextManager[object]:
        return _NO_TRANSACTION

    def reserve_key(self, key: RequestKey, request_hash: str) -> Remembered | None:
        first = self._keys.get(key)
        if first is None:
            self._keys[key] = Remembered(request_hash)
            if len(self._keys) > MAX_REMEMBERED_KEYS:
                self._keys.popitem(last=False)
        return first

    def complete_key(self, key: RequestKey, answer: Remembered) -> None:
        self._keys[key] = answer

    def release_key(self, key: RequestKey) -> None:
        self._keys.pop(key, None)
