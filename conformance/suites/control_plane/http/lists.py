"""Lists: what they hold, their filters, their limits and their cursors."""

from collections import Counter
from typing import Any

from .....contracts import Contracts, Operation
from ....clients.target import Target
from ....engine.check import SHOULD, Blocked, check
from ....engine.omissions import if_possible
from ....engine.runner import keep_going
from ....resources import Resource, ResourceFactory
from ....resources.runtimes import offers_external
from ....safety.fields import dig
from .common import CONTRACT, in_role, kind_with
from .wrong_ids import decoy

_PAGING = ("cursor", "limit")
_FEW = 4
_MOST_PAGES = 200


def _filters(operation: Operation) -> list[str]:
    return [
        item.name for item in operation.parameters if item.location == "query" and item.name not in _PAGING
    ]


def _stored_lists(contracts: Contracts) -> list[str]:
    """Not those of providers and accounts, which are the runtime's."""
    return [id for id in in_role("list")(contracts) if contracts.operations[id].document != "providers"]


async def _listed_resource(target: Target, id: str) -> tuple[ResourceFactory, Resource]:
    factory = await ResourceFactory.of(target)
    kind = kind_with(factory, "list", id)
    assert kind
    resource = await factory.shared(kind.name)
    if kind.read:
        await factory.read(resource)
    return factory, resource


async def _expect(
    factory: ResourceFactory, id: str, resource: Resource, query: dict[str, Any], wanted: bool, cause: str
) -> None:
    if await _holds(factory, id, resource, query) != wanted:
        reply = await factory.http.call(id, resource.path, query=query)
        expected = f"a list {'with' if wanted else 'without'} the {resource.kind} {resource.id}"
        raise reply.failure(expected, f"it is {'missing' if wanted else 'there'}", cause=cause)


async def _holds(factory: ResourceFactory, id: str, resource: Resource, query: dict[str, Any]) -> bool:
    return any(item.get("id") == resource.id for item in await factory.listed(id, resource.path, query))


@check("http.lists.contents", source=CONTRACT, each=_stored_lists)
async def a_list_holds_its_own(target: Target, id: str) -> None:
    """A list holds an object that was created in it, and none that belongs to another parent."""
    factory, resource = await _listed_resource(target, id)
    await _expect(factory, id, resource, {}, True, "an object is not listed")
    if resource.parent and "{" in target.contracts.operations[id].path:
        with if_possible("another parent's object"):
            unrelated = await factory.fresh(resource.kind, await decoy(factory, resource.parent.kind))
            elsewhere = Resource(resource.kind, unrelated.id, resource.path)
            await _expect(factory, id, elsewhere, {}, False, "another parent's object is listed")


@check(
    "http.lists.filters",
    source=CONTRACT,
    each=lambda contracts: [id for id in _stored_lists(contracts) if _filters(contracts.operations[id])],
)
async def each_filter_narrows_its_list(target: Target, id: str) -> None:
    """Each declared filter keeps the objects that match it and drops those that do not."""
    factory, resource = await _listed_resource(target, id)
    if not await _holds(factory, id, resource, {}):
        raise Blocked("the list lacks the object even without a filter")
    for name in _filters(target.contracts.operations[id]):
        with keep_going():
            await _filter_works(factory, id, resource, name)


async def _filter_works(factory: ResourceFactory, id: str, resource: Resource, name: str) -> None:
    target, parameter = factory.target, factory.target.contracts.operations[id].parameter(name)
    assert parameter
    node, ignored, drops = parameter.schema.json, f"{name} is ignored", f"{name} drops what matches it"
    if node.get("type") == "boolean":  # `usable`, whose false may fairly mean "do not narrow"
        passed = dig(resource.doc, "verification", "status") == "passed"
        return await _expect(factory, id, resource, {name: True}, True, drops) if passed else None
    own = resource.doc.get(name) or dig(resource.doc, "scope", name)
    other = next((value for value in node.get("enum", ()) if value != own), None) or target.unknown_id()
    await _expect(factory, id, resource, {name: other}, False, ignored)
    if name == "ownerId":  # the contract does not say which half of an owner it is
        tenant, subject = target.owner["tenantId"], target.owner["subjectId"]
        own = tenant if await _holds(factory, id, resource, {name: tenant}) else subject
    if name == "poolId":
        own = (await factory.shared("pool")).id
        members = [item["id"] for item in await factory.listed(id) if item.get(name) == own and "id" in item]
        await _expect(factory, id, resource, {name: own}, False, ignored)
        resource = Resource(resource.kind, members[0], {}) if members else resource
        own = own if members else None
    if own:
        await _expect(factory, id, resource, {name: own}, True, drops)


def _switches(operation: Operation) -> list[str]:
    boolean = [item.name for item in operation.parameters if item.schema.json.get("type") == "boolean"]
    return [name for name in _filters(operation) if name in boolean]


@check(
    "http.lists.switches",
    source=CONTRACT,
    # false may be read as "do not narrow"
    each=lambda contracts: [id for id in _stored_lists(contracts) if _switches(contracts.operations[id])],
)
async def a_boolean_filter_divides_its_list(target: Target, id: str) -> None:
    """No object is listed under both values of a boolean filter."""
    factory, resource = await _listed_resource(target, id)
    for name in _switches(target.contracts.operations[id]):
        if await _holds(factory, id, resource, {name: True}):
            await _expect(factory, id, resource, {name: False}, False, f"{name} is ignored")


async def _instances(factory: ResourceFactory) -> list[Resource]:
    """Return a few of the run's instances. Those that exist will do, since each new one takes a job."""
    alive = [entry for entry in factory.target.state.ledger.alive("instance") if not entry.facts.get("pool")]
    found = [Resource("instance", entry.id, entry.ids) for entry in alive if entry.who == "owner"][:_FEW]
    found = [each for each in found if (await factory.http.call("getInstance", each.path)).ok]
    if len(found) > 1 and not offers_external(factory.target):
        return found
    return found + [await factory.fresh("instance") for _ in range(_FEW - len(found))]


def _paged_lists(contracts: Contracts) -> list[str]:
    return [id for id in _stored_lists(contracts) if contracts.operations[id].parameter("cursor")]


@check("http.lists.cursor", source=CONTRACT, level=SHOULD, each=_paged_lists)
async def a_cursor_is_not_ignored(target: Target, id: str) -> None:
    """A cursor that the server never gave is refused, or moves the page: it does not start the list anew."""
    factory, resource = await _listed_resource(target, id)
    first = (await factory.http.call(id, resource.path)).need().items[:1]
    # Where a cursor is the last id seen, a made-up one is a fair position: this one sorts after all ids.
    reply = await factory.http.call(id, resource.path, query={"cursor": f"zz{target.unknown_id()}"})
    anew = reply.ok and first and [item.get("id") for item in reply.items[:1]] == [first[0].get("id")]
    reply.require(not anew, "a refusal, or another page", "the first page", cause="cursor is ignored")


@check(
    "http.lists.paging",
    source=CONTRACT,
    each=_paged_lists,
    alone=True,  # a list that changes under a cursor may fairly skip or repeat
)
async def pages_cover_a_list_once(target: Target, id: str) -> None:
    """No page is longer than its limit, and following the cursors gives each object once."""
    factory = await ResourceFactory.of(target)
    kind = kind_with(factory, "list", id)
    assert kind
    parent = await factory.parent_for(kind.name)
    ours = (
        [await factory.fresh(kind.name, parent) for _ in range(_FEW)]
        if kind.name != "instance"
        else await _instances(factory)
    )
    query: dict[str, Any] = {}
    if limit := target.contracts.operations[id].parameter("limit"):
        total = len(await factory.listed(id, ours[0].path))
        query["limit"] = min(max(total // _FEW, 1), limit.schema.json.get("maximum", total))
    seen: Counter[str] = Counter()
    for _ in range(_MOST_PAGES):
        reply = await factory.http.call(id, ours[0].path, query=query)
        (reply.expect_ok("the cursor is one that it gave") if "cursor" in query else reply).need()
        size = len(reply.items)
        within = size <= query.get("limit", size)
        reply.require(within, f"at most {query.get('limit')} items", f"{size}", cause="limit is ignored")
        seen.update(str(item.get("id")) for item in reply.items)
        twice = max(seen.values(), default=0) > 1
        reply.require(not twice, "each object once", "one is on two pages", cause="pages overlap")
        if not (cursor := reply.get("nextCursor")):
            missing = sum(resource.id not in seen for resource in ours)
            reply.require(
                not missing, "every object on some page", f"{missing} on none", cause="pages leave gaps"
            )
            return
        query["cursor"] = cursor
    raise Blocked(f"the list has more than {_MOST_PAGES} pages")
