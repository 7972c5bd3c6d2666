"""What the checks of instances, pools and images share: ways to make one, and to wait for a promise."""

import asyncio
import re
from collections.abc import Awaitable, Callable
from datetime import UTC, datetime
from typing import Any, TypeVar

from ..clients.http_response import HttpResponse
from ..clients.target import Target
from ..engine.check import Blocked, Failed
from ..safety.fields import dig
from . import Resource, ResourceFactory
from .kinds import as_instance
from .readiness import JOB_ENDS, STARTING
from .runtimes import offers_external

T = TypeVar("T")
Document = dict[str, Any]

_MOVING = (*STARTING, "draining", "deleting")
_PASSWORD_IN_URL = re.compile(r'://[^\s/:@"]{1,200}:(?![*<\[]|x{3}|REDACTED)[^\s/@"]{1,200}@')


def patience(target: Target) -> float:
    """How long a target may show no sign of work that it has accepted."""
    return target.timeout / 6


async def soon(
    target: Target, look: Callable[[], Awaitable[T]], until: Callable[[T], object], what: str
) -> T:
    """Poll for work that the target has accepted, for as long as `patience` allows."""
    return await target.poll(look, until, what, patience(target))


async def becomes(
    factory: ResourceFactory, instance: Resource, status: str | None, subject: str
) -> HttpResponse:
    """Wait for an instance to have a status, or with None to be gone. `subject` is what asked for it."""

    def arrived(reply: HttpResponse) -> bool:
        return reply.get("status") == status if status else reply.refused

    target, loop = factory.target, asyncio.get_running_loop()
    idle_until = loop.time() + patience(target)
    reply = await target.poll(
        lambda: factory.http.call("getInstance", instance.path),
        lambda reply: arrived(reply) or (reply.get("status") not in _MOVING and loop.time() > idle_until),
        f"the instance to be {status or 'gone'}",
    )
    seen = f"it is {reply.get('status')}" if reply.ok else reply.summary
    expected = f"the instance to be {status or 'gone'} after {subject}"
    return reply.require(arrived(reply), expected, seen, subject=subject)


async def patch(
    factory: ResourceFactory, instance: Resource, body: Document, revision: object = None
) -> HttpResponse:
    """Patch an instance, at its current revision unless another is given."""
    revision = revision or (await factory.read(instance)).get("revision")
    return await factory.http.call(
        "updateInstance", instance.path, json=body, headers={"If-Match": str(revision)}
    )


async def act(factory: ResourceFactory, instance: Resource, action: str) -> HttpResponse:
    """Ask for an action on an instance, such as `stop`."""
    return await factory.http.call("changeInstanceState", instance.path | {"action": action})


async def provision(factory: ResourceFactory, **fields: Any) -> HttpResponse:
    """Ask for an instance. Returns the refusal, or the job once it has ended."""
    target = factory.target
    if offers_external(target) or dig(fields, "runtime", "kind") != "external":
        await factory.instances_work()
    body = {"owner": target.owner, "name": target.name("instance")} | fields
    body["runtime"] = body.get("runtime") or factory.runtime()
    reply = await factory.http.call("provisionUserInstance", json=body)
    if not reply.ok:
        return reply
    path = {"jobId": reply["id"]}
    return await target.poll(
        lambda: factory.http.call("getProvisioningJob", path),
        lambda job: not job.ok or job.get("phase") in JOB_ENDS,
        "the job to end",
        target.timeout * (5 if "image" in fields else 1),
        like="job",
    )


def provisioned(job: HttpResponse) -> Resource:
    """The instance of a job that had to succeed for the check to go on."""
    if job.need().get("phase") != "ready":
        raise Blocked(f"provisioning ended as {job.get('phase')}: {job.get('error', 'detail')!s:.200}")
    return as_instance({"id": job["instanceId"]})


async def named(factory: ResourceFactory, name: str) -> list[Resource]:
    """List the instances that have a name."""
    return [as_instance(item) for item in await factory.listed("listInstances") if item.get("name") == name]


async def members(factory: ResourceFactory, pool: Resource) -> list[Resource]:
    """List a pool's instances, but for those being deleted."""
    listed = await factory.listed("listInstances", query={"poolId": pool.id})
    return [
        as_instance(item)
        for item in listed
        if item.get("poolId") == pool.id and item.get("status") != "deleting"
    ]


async def pool_of(factory: ResourceFactory, size: int, **fields: Any) -> tuple[Resource, list[Resource]]:
    """Return a new pool and its members, which are all ready."""
    pool = await factory.fresh("pool", None, wait=True, **{"desiredSize": size, "maximumSize": size} | fields)
    return await _with_members(factory, pool, size)


async def lent_pool(factory: ResourceFactory, size: int) -> tuple[Resource, list[Resource]]:
    """Return a pool of one or two free members, for a check that only leases them."""
    return await _with_members(factory, await factory.pools[size].borrow(), size)


async def _with_members(
    factory: ResourceFactory, pool: Resource, size: int
) -> tuple[Resource, list[Resource]]:
    found = await members(factory, pool)
    if [member.doc.get("status") for member in found] != ["ready"] * size:
        raise Blocked(f"a pool of {size} did not get its members")
    return pool, found


async def acquire(factory: ResourceFactory, pool: Resource, **body: Any) -> HttpResponse:
    """Ask a pool for a lease."""
    return await factory.http.call("acquireInstanceLease", pool.path, json=body)


async def release(factory: ResourceFactory, pool: Resource, lease: HttpResponse) -> HttpResponse:
    """Give a lease back to its pool."""
    return await factory.http.call("releaseInstanceLease", pool.path | {"leaseId": lease["id"]})


def moment(text: object) -> float:
    """A timestamp in seconds. A malformed one is the schema invariant's finding."""
    try:
        parsed = datetime.fromisoformat(str(text))
    except ValueError:
        raise Blocked("a timestamp is not in RFC 3339 form") from None
    return (parsed.replace(tzinfo=parsed.tzinfo or UTC) - datetime.fromtimestamp(0, UTC)).total_seconds()


def holds_secret(target: Target, text: str) -> bool:
    """Whether text has one of the run's bearer tokens, or a URL with a password that is not masked."""
    tokens = [token for token in (target.options.token, target.options.other_token) if len(token or "") >= 8]
    return any(str(token) in text for token in tokens) or bool(_PASSWORD_IN_URL.search(text))


async def has_size(
    factory: ResourceFactory, pool: Resource, size: int, cause: HttpResponse
) -> list[Resource]:
    """Wait for a pool to have `size` members, and return them. A failure is blamed on `cause`."""
    await factory.until(
        pool, lambda doc: doc.get("status") != "reconciling", is_new=cause.get("status") == "reconciling"
    )
    try:
        return await soon(
            factory.target, lambda: members(factory, pool), lambda found: len(found) == size, ""
        )
    except Failed:
        raise cause.failure(f"{size} members", f"{len(await members(factory, pool))}") from None
