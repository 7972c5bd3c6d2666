"""What is written reads back, and what is deleted is gone."""

from contextlib import nullcontext, suppress
from typing import Any

from ....clients.target import Target
from ....engine.check import Blocked, Failed, Unsupported, check
from ....engine.omissions import if_possible, leave_out
from ....engine.runner import keep_going
from ....resources import RequestTemplate, ResourceFactory
from ....resources.combining import combined, in_groups
from ....resources.templates import variations
from .common import CONTRACT, in_role, kind_with, readable_writes, where, working, written
from .comparing import require_read_back
from .trials import trials_of


@check("http.read-back", source=CONTRACT, each=readable_writes)
async def what_is_written_reads_back(target: Target, id: str) -> None:
    """Each field of an accepted write that the object's schema declares is there when it is read."""
    trials = await trials_of(await ResourceFactory.of(target), id)
    for trial in trials:
        # Whether an option is accepted is another check's question.
        with keep_going(), if_possible(_described(trial.template)):
            if trial.not_run or not trial.reply:
                raise trial.not_run or Blocked("it was not sent")
            trial.reply.need()
            for failure in trial.unkept.values():
                raise failure
    if not any(trial.reply and trial.reply.ok and not trial.not_run for trial in trials):
        raise next((trial.not_run for trial in trials if trial.not_run), Blocked("no write was accepted"))


def _described(template: RequestTemplate) -> str:
    return f"a body with {', '.join(template.body)}"


@check("http.patch-merges", source="RFC 7396 §2", each=where(lambda op: op.method == "PATCH" and op.body))
async def a_patch_keeps_what_it_does_not_name(target: Target, id: str) -> None:
    """A merge patch leaves alone the fields that it does not name, at any depth."""
    factory = await ResourceFactory.of(target)
    plain = await factory.request(id, own=True)
    assert plain.subject
    kept = plain.subject.sent
    second = plain.but(body={"labels": {"second": "yes"}}) if "labels" in plain.body else plain
    queue = [[plain], [second], *in_groups(variations(factory, plain)), [plain]]
    for index, parts in enumerate(queue):
        with if_possible(_described(combined(parts))) if index else nullcontext():
            template = await factory.fill(combined(parts))
            reply = await factory.send(template)
            if not reply.ok and len(parts) > 1:
                queue += [[part] for part in parts]
                continue
            resource = await written(factory, template, reply.need())
            require_read_back(
                factory,
                resource,
                _without(kept, template.body),
                reply,
                "what the patch does not name to stay",
            )
            kept = _merged(kept, template.body)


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


@check("http.put-replaces", source="RFC 9110 §9.3.4", each=where(lambda op: op.method == "PUT" and op.body))
async def a_put_replaces_the_object(target: Target, id: str) -> None:
    """A PUT drops the optional fields that it leaves out, and keeps the object's id and time of creation."""
    factory, plain = await working(target, id)
    assert plain.subject
    before = dict(await factory.read(plain.subject))
    tried, unseen = False, Unsupported("its body has no optional field to leave out")
    for template in variations(factory, plain):
        added = template.body.keys() - plain.body.keys()
        if template.refusable or not added:
            continue
        if not (reply := await factory.send(template)).ok:
            leave_out(_described(template), unseen := Blocked(f"{id} answered {reply.summary}"))
            continue
        tried = True
        stale = dict(await factory.read(plain.subject))
        reply = (await factory.send(plain)).need()
        after = await factory.read(plain.subject)
        for name in added:
            gone = not after.get(name) or after[name] != stale.get(name)
            reply.require(gone, f"no {name} after a PUT without it", "it is still there", cause="PUT merges")
        for name in ("id", "createdAt"):
            reply.require(after.get(name) == before.get(name), f"the same {name}", repr(after.get(name)))
    if not tried:
        raise unseen


@check("http.deleted-is-gone", source="RFC 9110 §9.3.5", each=in_role("delete", needs="read"))
async def deleted_means_gone(target: Target, id: str) -> None:
    """A deleted object can no longer be read and is no longer listed."""
    factory, template = await working(target, id)
    kind, resource = kind_with(factory, "delete", id), template.subject
    assert kind and kind.read and resource
    deleted, read = (await factory.send(template)).need(), kind.read

    async def still_there() -> str:
        if (await factory.http.call(read, resource.path)).ok:
            return "it can still be read"
        listed = await factory.listed(kind.list, resource.path) if kind.list else []
        return "it is still listed" if any(item.get("id") == resource.id for item in listed) else ""

    if deleted.status == 202:  # taken on, not done
        with suppress(Failed):
            await target.poll(still_there, until=lambda found: not found)
    found = await still_there()
    deleted.require(not found, "the object to be gone", found, cause=found)
    await factory.send(
        template
    )  # a repeat may succeed or be refused; the invariants see that it does no worse
