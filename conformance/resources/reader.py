"""Reading objects and lists on a target, and waiting for an object to change."""

from collections.abc import Callable
from functools import partial
from typing import Any

from ...contracts import Operation
from ..clients.http import HttpClient
from ..clients.target import Target
from ..engine.check import Blocked, Failed, Unsupported
from ..safety.fields import dig
from .kinds import Resource, kinds_of

_MAX_PAGES = 200
_AFTER_A_HANG = 0.2  # seconds


class ResourceReader:
    """Reads the objects of a target, and changes none."""

    def __init__(self, target: Target) -> None:
        self.target, self.http = target, target.http
        self.kinds = kinds_of(target.contracts)
        self._settles: dict[str, bool] = {}

    def operation(self, id: str) -> Operation:
        if id not in self.target.contracts.operations:
            raise Unsupported(f"the contracts have no operation {id}")
        return self.target.contracts.operations[id]

    async def read(self, resource: Resource) -> dict[str, Any]:
        reply = (await self.http.call(self.kinds[resource.kind].read or "", resource.path)).need()
        resource.doc = reply.json if isinstance(reply.json, dict) else {}
        return resource.doc

    async def until(
        self, resource: Resource, done: Callable[[dict[str, Any]], Any], *, is_new: bool = False
    ) -> dict[str, Any]:
        """Read an object until `done`. Where a kind has only ever hung, the next wait is short."""
        seconds = _AFTER_A_HANG if self._settles.get(resource.kind) is False else None
        like = resource.kind if is_new else ""
        try:
            await self.target.poll(partial(self.read, resource), until=done, seconds=seconds, like=like)
        except Failed as failure:
            self._settles.setdefault(resource.kind, False)
            raise Blocked(f"a {resource.kind} did not settle within the time limit", "--timeout") from failure
        self._settles[resource.kind] = True
        return resource.doc

    async def listed(
        self,
        id: str,
        path: dict[str, str] | None = None,
        query: dict[str, Any] | None = None,
        http: HttpClient | None = None,
    ) -> list[dict[str, Any]]:
        """The items of every page of a list."""
        items, query = [], dict(query or {})
        paged, limit = map(self.operation(id).parameter, ("cursor", "limit"))
        if limit and "maximum" in limit.schema.json:
            query.setdefault("limit", limit.schema.json["maximum"])
        for _ in range(_MAX_PAGES):
            reply = (await (http or self.http).call(id, path, query=query)).need()
            page, cursor = dig(reply.json, "items"), dig(reply.json, "nextCursor")
            items += [item for item in page if isinstance(item, dict)] if isinstance(page, list) else []
            if not paged or not cursor or cursor == query.get("cursor"):
                break
            query["cursor"] = cursor
        return items

    async def first_profile(self, instance: Resource) -> Resource:
        """The profile that an instance came with."""
        docs = [
            doc for doc in await self.listed("listProfiles", instance.path) if isinstance(doc.get("id"), str)
        ]
        for doc in sorted(docs, key=lambda doc: doc.get("name") != "default"):
            return Resource(
                "profile", doc["id"], instance.path | {"profileId": doc["id"]}, doc, parent=instance
            )
        raise Blocked("the instance has no profile")
