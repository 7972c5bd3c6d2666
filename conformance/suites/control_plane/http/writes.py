"""What is written reads back, and what is deleted is gone."""

from contextlib import nullcontext, suppress
from typing import Any

from .....contracts import Contracts
from ....clients.target import Target
from ....engine.check import Blocked, Failed, Unsupported
from ....engine.omissions import if_possible, leave_out
from ....engine.runner import keep_going
from ....resources import RequestTemplate, ResourceFactory
from ....resources.kinds import kinds_of
from ....resources.templates import variations
from ...contract_suite import suite
from .common import CONTRACT, dialled_if_needed, in_role, is_update, kind_with, where, working, written
from .comparing import require_read_back


def readable_writes(contracts: Contracts) -> list[str]:
    """The operations whose bodies can be read back. Turns and builds show nothing of theirs."""
    kinds = [
        kind for kind in kinds_of(contracts).values() if kind.read and kind.name not in ("turn", "build")
    ]
    creates = {"createInstance", *(kind.create for kind in kinds)}
    routes = {contracts.operations[kind.read].path for kind in kinds if kind.read in contracts.operations}
    return where(lambda op: op.body and (op.id in creates or (is_update(op) and op.path in routes)))(
        contracts
    )


@suite.check("http.read-back", source=CONTRACT, each=readable_writes)
async def what_is_written_reads_back(target: Target, id: str) -> None:
    """Each field of an accepted write that the object's schema declares is there when it is read."""
    world, plain = await working(target, id)
    await _reads_back(world, plain)
    for draft in variations(world, plain):
        if draft.body != plain.body:
            # Whether an option is accepted is another check's question.
            with keep_going(), if_possible(target, _described(draft)):
                await dialled_if_needed(world, draft)
                await _reads_back(world, draft)


def _described(draft: RequestTemplate) -> str:
    return f"a body with {', '.join(draft.body)}"


async def _reads_back(world: ResourceFactory, draft: RequestTemplate) -> None:
    draft = await world.fill(draft)
    reply = (await world.send(draft)).need()
    try:
        require_read_back(world, await written(world, draft, reply), draft.body, reply)
    finally:
        await world.undo(draft, reply)


@suite.check(
    "http.patch-merges", source="RFC 7396 §2", each=where(lambda op: op.method == "PATCH" and op.body)
)
async def a_patch_keeps_what_it_does_not_name(target: Target, id: str) -> None:
    """A merge patch leaves alone the fields that it does not name, at any depth."""
    world, plain = await working(target, id)
    assert plain.subject
    kept = plain.subject.sent
    second = plain.but(body={"labels": {"second": "yes"}}) if "labels" in plain.body else plain
    for index, draft in enumerate([plain, second, *variations(world, plain), plain]):
        with if_possible(target, _described(draft)) if index else nullcontext():
            draft = await world.fill(draft)
            reply = await world.send(draft)
            thing = await written(world, draft, reply.need())
            require_read_back(
                world, thing, _without(kept, draft.body), reply, "what the patch does not name to stay"
            )
            kept = _merged(kept, draft.body)


def _merged(document: Any, patch: Any) -> Any:
    if not isinstance(patch, dict) or not isinstance(document, dict):
        return patch
    return document | {name: _merged(document.get(name), value) for name, value in patch.items()}


def _without(document: dict[str, Any], patch: dict[str, Any]) -> dict[str, Any]:
    rest = {name: value for name, value in document.items() if name not in patch}
    nested = [
        name for name in patch if isinstance(patch[name], dict) and isinstance(document.get(name), dict)
    ]
    return rest | {name: _without(document[name], patch[name]) for name in nested}


@suite.check(
    "http.put-replaces", source="RFC 9110 §9.3.4", each=where(lambda op: op.method == "PUT" and op.body)
)
async def a_put_replaces_the_object(target: Target, id: str) -> None:
    """A PUT drops the optional fields that it leaves out, and keeps the object's id and time of creation."""
    world, plain = await working(target, id)
    assert plain.subject
    before = dict(await world.read(plain.subject))
    tried, unseen = False, Unsupported("its body has no optional field to leave out")
    for draft in variations(world, plain):
        added = draft.body.keys() - plain.body.keys()
        if draft.refusable or not added:
            continue
        if not (reply := await world.send(draft)).ok:
            leave_out(target, _described(draft), unseen := Blocked(f"{id} answered {reply.summary}"))
            continue
        tried = True
        stale = dict(await world.read(plain.subject))
        reply = (await world.send(plain)).need()
        after = await world.read(plain.subject)
        for name in added:
            gone = not after.get(name) or after[name] != stale.get(name)
            reply.require(gone, f"no {name} after a PUT without it", "it is still there", cause="PUT merges")
        for name in ("id", "createdAt"):
            reply.require(after.get(name) == before.get(name), f"the same {name}", repr(after.get(name)))
    if not tried:
        raise unseen


@suite.check("http.deleted-is-gone", source="RFC 9110 §9.3.5", each=in_role("delete", needs="read"))
async def deleted_means_gone(target: Target, id: str) -> None:
    """A deleted object can no longer be read and is no longer listed."""
    world, draft = await working(target, id)
    kind, thing = kind_with(world, "delete", id), draft.subject
    assert kind and kind.read and thing
    deleted, read = (await world.send(draft)).need(), kind.read

    async def still_there() -> str:
        if (await world.http.call(read, thing.path)).ok:
            return "it can still be read"
        listed = await world.listed(kind.list, thing.path) if kind.list else []
        return "it is still listed" if any(item.get("id") == thing.id for item in listed) else ""

    if deleted.status == 202:  # taken on, not done
        with suppress(Failed):
            await target.poll(still_there, until=lambda found: not found)
    found = await still_there()
    deleted.require(not found, "the object to be gone", found, cause=found)
    await world.send(draft)  # a repeat may succeed or be refused; the watches see that it does no worse
