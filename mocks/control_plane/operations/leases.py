"""Leases. An instance's one `lease_slot` names its holder, so it cannot have two."""

from collections.abc import Awaitable
from hashlib import sha256

from ...core.registry import operation, rule
from .. import runtimes
from ..call import OperationCall, Scope
from ..conversation import UNFINISHED
from ..membership import members, open_jobs
from ..problems import Problem, not_found
from ..stores import Document
from .profiles import create_profile

STRATEGIES = ("round_robin", "least_sessions", "least_busy", "random", "sticky_key")
DEFAULT_TTL_SECONDS = 900
MAX_TTL_SECONDS = 100 * 365 * 86_400


@rule
def is_live(scope: Scope, slot: Document) -> bool:
    """Return whether a slot's lease has not expired."""
    return slot["_expires"] > scope.env.clock.now()


def leased(scope: Scope, pool: Document) -> set[str]:
    """The ids of the members that have a live lease."""
    return {slot["id"] for slot in scope.find("lease_slot", poolId=pool["id"]) if is_live(scope, slot)}


@rule
def take_slot(scope: Scope, slot: Document) -> bool:
    """Take the instance's lease slot if it is free or expired. Return whether that worked."""
    held = scope.peek("lease_slot", slot["id"])
    if held is None:
        return scope.store.insert(scope.principal, "lease_slot", slot) is not None
    return not is_live(scope, held) and scope.replace("lease_slot", held | slot) is not None


@rule
def free_slot(scope: Scope, lease: Document) -> None:
    """Free the instance's slot, if this lease still holds it."""
    slot = scope.peek("lease_slot", lease["instanceId"])
    if slot and slot["leaseId"] == lease["id"]:
        scope.store.delete(scope.principal, "lease_slot", slot["id"], slot)


@rule
def has_labels(scope: Scope, member: Document, required: Document) -> bool:
    """Return whether a member has all the required labels."""
    return required.items() <= member["labels"].items()


@rule
def in_order(call: OperationCall, pool: Document, free: list[Document]) -> list[Document]:
    """The free members, best first. Ties go to the least recently leased."""
    key, strategy = call.body.get("stickyKey"), pool.get("strategy")
    turns = pool.get("_turns", {})

    def rank(member: Document) -> str | float:
        if key:
            return sha256(f"{key}{member['id']}".encode()).hexdigest()
        if strategy == "least_sessions":
            return len(call.find("session", instanceId=member["id"]))
        if strategy == "least_busy":
            running = (call.find("turn", instanceId=member["id"], status=status) for status in UNFINISHED)
            return len({turn["sessionId"] for found in running for turn in found})
        return call.env.ids.random.random() if strategy == "random" else 0

    return sorted(free, key=lambda member: (rank(member), turns.get(member["id"], 0)))


def _ttl(body: Document) -> int:
    ttl = body.get("ttlSeconds", DEFAULT_TTL_SECONDS)
    if type(ttl) not in (int, float) or not 1 <= ttl <= MAX_TTL_SECONDS or ttl % 1:
        raise Problem(422, "Invalid TTL", f"ttlSeconds must be an integer from 1 to {MAX_TTL_SECONDS}")
    return int(ttl)


@rule
def candidates(call: OperationCall, present: list[Document], profile_id: str | None) -> list[Document]:
    """The members that fit the request, leased or not."""
    required = call.body.get("requiredLabels", {})
    fitting = [
        member for member in present if member["status"] == "ready" and has_labels(call, member, required)
    ]
    if profile_id is None:
        return fitting
    home = call.get("profile", profile_id)["instanceId"]
    fitting = [member for member in fitting if member["id"] == home]
    if not fitting:
        raise not_found("profile", profile_id)
    return fitting


def _grant(call: OperationCall, profile_id: str | None) -> tuple[Document, Document]:
    pool, ttl = call.hold("pool", call.path["poolId"]), _ttl(call.body)
    present, taken = members(call, pool), leased(call, pool)
    free = [member for member in candidates(call, present, profile_id) if member["id"] not in taken]
    lease = {"id": call.new_id("lease"), "poolId": pool["id"], "expiresAt": call.now(ttl)}
    slot = {
        "leaseId": lease["id"],
        "expiresAt": lease["expiresAt"],
        "_expires": call.env.clock.now() + ttl,
        "_poolId": pool["id"],
    }
    for member in in_order(call, pool, free):
        if take_slot(call, {"id": member["id"], **slot}):
            before = pool.get("_turns", {})
            turns = {other["id"]: before.get(other["id"], 0) for other in present}
            turns[member["id"]] = max(turns.values()) + 1
            call.update("pool", pool["id"], {"_turns": turns})
            asked = {key: value for key, value in call.fields().items() if key != "profile"}
            lease |= {"instanceId": member["id"], "createdAt": call.now()}
            return call.add("lease", asked | lease), member
    raise refusal(call, pool)


def exhausted() -> Problem:
    """Return the retryable 503 of a pool with no free member."""
    return Problem(503, "Pool exhausted", "No ready member is free", retryable=True)


@rule
def refusal(call: OperationCall, pool: Document) -> Problem:
    """Return why no lease was granted: a 503 if a fitting member is leased or on its way, else a 409."""
    hopes = [member for member in members(call, pool) if member["status"] in ("ready", "provisioning")]
    hopes += [{"labels": job.get("_labels", {})} for job in open_jobs(call, pool)]
    if any(has_labels(call, member, call.body.get("requiredLabels", {})) for member in hopes):
        return exhausted()
    return Problem(409, "No member fits", "The pool has no running member with the required labels")


@rule
def shown_lease(scope: Scope, lease: Document, member: Document, profile_id: str | None) -> Document:
    """Return a lease with its member's connection."""
    shown = {**lease, "connection": runtimes.shown_connection(scope, member)}
    return shown | ({"profileId": profile_id} if profile_id else {})


@operation("acquireInstanceLease")
def acquire(call: OperationCall) -> Document | Awaitable[Document]:
    """Synchronous unless it creates a profile, so the lease and its key are stored as one."""
    profile = call.body.get("profile") or {}
    profile_id = profile["profileId"] if isinstance(profile.get("profileId"), str) else None
    with call.store.transaction():
        lease, member = _grant(call, profile_id)
    if profile and profile_id is None:
        return _with_new_profile(call, lease, member, profile)
    return shown_lease(call, lease, member, profile_id)


async def _with_new_profile(
    call: OperationCall, lease: Document, member: Document, body: Document
) -> Document:
    try:
        profile = await create_profile(call, member, body)
    except BaseException:
        free_slot(call, lease)
        call.delete("lease", lease["id"])
        raise
    return shown_lease(call, lease, member, profile["id"])


@operation("releaseInstanceLease")
def release(call: OperationCall) -> None:
    free_slot(call, call.get("lease", call.path["leaseId"], poolId=call.path["poolId"]))
