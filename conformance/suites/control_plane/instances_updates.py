"""Patching an instance: revisions, merge patch and changes of runtime."""

import asyncio
from typing import Any

from ...clients.http_response import HttpResponse
from ...clients.target import Target
from ...engine.check import SHOULD, Unsupported, check
from ...engine.options import RUNTIME_KINDS
from ...generation.fixed_values import NO_HOST
from ...resources import Resource, ResourceFactory
from ...resources.instances import act, patch
from ...resources.readiness import STARTING
from ...resources.runtimes import offers_external
from ...safety.fields import dig
from . import citations

UPDATE = "updateInstance"
CONTRACT = "control-plane contract: updateInstance"
MERGE = "RFC 7396 §2"
RACERS = 8
_STATE = ("name", "labels", "runtime", "desiredState", "revision")


async def _fresh(target: Target, **fields: Any) -> tuple[ResourceFactory, Resource]:
    factory = await ResourceFactory.of(target)
    return factory, await factory.fresh("instance", **fields)


async def _spare(target: Target) -> tuple[ResourceFactory, Resource]:
    factory = await ResourceFactory.of(target)
    return factory, await factory.spare_instances.borrow()


async def _unchanged(
    factory: ResourceFactory, instance: Resource, before: dict[str, Any], refusal: HttpResponse
) -> None:
    after = await factory.read(instance)
    changed = [field for field in _STATE if after.get(field) != before.get(field)]
    refusal.require(not changed, "a refused patch to change nothing", f"{', '.join(changed)} changed")


@check("instances.revision", source=CONTRACT, subjects=[UPDATE])
async def a_stale_revision_is_refused(target: Target) -> None:
    """A patch gives a new revision, and one with an older `If-Match` is refused and changes nothing."""
    factory, instance = await _spare(target)
    old = (await factory.read(instance)).get("revision")
    reply = (await patch(factory, instance, {"labels": {"step": "1"}}, old)).expect_ok(
        "the revision is current"
    )
    reply.require(reply["revision"] != old, "a new revision", "the same one")
    before = await factory.read(instance)
    for revision in (old, target.unknown_id()):
        late = await patch(factory, instance, {"labels": {"step": "2"}}, revision)
        await _unchanged(factory, instance, before, late.expect_refusal("If-Match is not the revision"))


@check("instances.revision.race", source="RFC 9110 §13.1.1", subjects=[UPDATE])
async def one_of_racing_patches_wins(target: Target) -> None:
    """Of several patches sent at once with the same `If-Match`, exactly one is applied."""
    factory, instance = await _spare(target)
    for _ in range(3):
        revision = (await factory.read(instance)).get("revision")
        bodies = [{"labels": {"winner": target.name("racer")}} for _ in range(RACERS)]
        replies = await asyncio.gather(*(patch(factory, instance, body, revision) for body in bodies))
        won = [body for body, reply in zip(bodies, replies, strict=True) if reply.ok]
        last = max(replies, key=lambda reply: reply.ok).need()
        last.require(
            len(won) == 1, "one success for one revision", f"{len(won)} of {RACERS}", cause="lost update"
        )
        kept = dig(await factory.read(instance), "labels", "winner")
        last.require(kept == won[0]["labels"]["winner"], "the winner's change", "that of a refused patch")


@check("instances.merge.fields", source=MERGE, subjects=[UPDATE])
async def a_patch_keeps_the_rest(target: Target) -> None:
    """A patch merges labels, and leaves alone every field that it does not name."""
    factory, instance = await _fresh(target, labels={"kept": "1", "changed": "1"})
    before = await factory.read(instance)
    reply = (await patch(factory, instance, {"labels": {"changed": "2", "added": "2"}})).need()
    (await patch(factory, instance, {"name": target.name("renamed")})).need()
    after = await factory.read(instance)
    labels = [dig(after, "labels", key) for key in ("kept", "changed", "added")]
    reply.require(labels == ["1", "2", "2"], "labels kept=1, changed=2, added=2", f"{labels}")
    moved = [
        key
        for key in ("id", "owner", "runtime", "desiredState", "createdAt")
        if after.get(key) != before.get(key)
    ]
    reply.require(not moved, "other fields to stay", f"{', '.join(moved)} changed")


@check("instances.merge.runtime", source=MERGE, subjects=[UPDATE])
async def a_runtime_patch_merges_at_depth(target: Target) -> None:
    """A patch of `runtime` merges into nested objects too, where null removes a key."""
    factory, instance = await _spare(target)
    before = dig(await factory.read(instance), "runtime")
    kind = {"kind": dig(before, "kind")}
    first = target.allow_literal({"cloud": {"kept": "a", "changed": "a", "removed": "a"}})
    reply = await patch(factory, instance, {"runtime": instance.sent["runtime"] | first})
    if dig((await _restarted(factory, instance)), "runtime", "cloud") != first["cloud"]:
        raise Unsupported(f"the target does not keep free-form runtime settings ({reply.summary})")
    reply = await patch(
        factory,
        instance,
        {"runtime": kind | target.allow_literal({"cloud": {"changed": "b", "removed": None}})},
    )
    reply.expect_ok("a merge patch need repeat only the kind")
    after = dig(await _restarted(factory, instance), "runtime")
    lost = [key for key in ("endpoint", "image") if dig(after, key) != dig(before, key)]
    reply.require(not lost, "the runtime's other fields to stay", f"{', '.join(lost)} changed")
    merged = {"kept": "a", "changed": "b"}
    reply.require(dig(after, "cloud") == merged, f"runtime.cloud {merged}", reply.show(dig(after, "cloud")))


async def _restarted(factory: ResourceFactory, instance: Resource) -> dict[str, Any]:
    return await factory.until(instance, lambda doc: doc.get("status") not in STARTING)


@check("instances.kind.immutable", source="control-plane contract: UpdateInstanceRequest", subjects=[UPDATE])
async def the_kind_cannot_change(target: Target) -> None:
    """A patch that changes `runtime.kind` is refused, and changes nothing."""
    factory, instance = await _spare(target)
    before = await factory.read(instance)
    # A target that does accept it must find nothing to start: the kind is off, or lacks its image.
    offered = target.capabilities.get("runtimeProviders") or ()
    others = [kind for kind in RUNTIME_KINDS if kind not in offered] + ["container", "external"]
    kind = next(kind for kind in others if kind != dig(before, "runtime", "kind"))
    reply = await patch(factory, instance, {"name": target.name("moved"), "runtime": {"kind": kind}})
    await _unchanged(factory, instance, before, reply.expect_refusal("the kind is fixed"))


@check(
    "instances.runtime.moved",
    source=f"control-plane contract: updateInstance; {citations.CONNECTIONS}",
    subjects=[UPDATE],
)
async def calls_follow_a_new_endpoint(target: Target) -> None:
    """After a patch of an external runtime's address and token, calls go to the new one."""
    await (await ResourceFactory.of(target)).reachable()
    factory, instance = await _fresh(target)
    await factory.fresh("profile", instance)  # the target now has a socket to the old one
    moved = factory.doubles.gateway()
    reply = (await patch(factory, instance, {"runtime": moved.runtime})).expect_ok("the kind is the same")
    await _restarted(factory, instance)
    await factory.fresh("profile", instance)
    reply.require(
        moved.calls("profiles.create"), "the next call at the new runtime", "it went to the old one"
    )


@check("instances.runtime.refused", source=CONTRACT, subjects=[UPDATE])
async def a_failed_runtime_patch_changes_nothing(target: Target) -> None:
    """A patch to an endpoint that is no gateway's is applied whole, or not at all."""
    if not offers_external(target):
        raise Unsupported("the target offers no external runtime")
    factory, instance = await _spare(target)
    before = await factory.read(instance)
    runtime = {"kind": "external", "endpoint": target.allow_literal(f"mailto:nobody@{NO_HOST}")}
    reply = await patch(factory, instance, {"labels": {"half": "applied"}, "runtime": runtime})
    if not reply.ok:
        await _unchanged(factory, instance, before, reply)


@check("instances.runtime.stays-stopped", source=CONTRACT, level=SHOULD, subjects=[UPDATE])
async def a_patch_starts_nothing(target: Target) -> None:
    """A patch of a stopped instance's runtime does not leave it running against its `desiredState`."""
    factory, instance = await _spare(target)
    (await act(factory, instance, "stop")).need()
    await factory.until(instance, lambda doc: doc.get("status") == "stopped")
    reply = await patch(
        factory, instance, {"runtime": instance.sent["runtime"] | {"skipReadinessCheck": True}}
    )
    after = await _restarted(factory, instance)
    state = (after.get("status"), after.get("desiredState"))
    reply.require(
        state != ("ready", "stopped"), "a status that agrees with desiredState", "ready, and desired stopped"
    )
