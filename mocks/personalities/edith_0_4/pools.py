"""How EDITH 0.4.0 departs from the contracts on pools and leases."""

import asyncio
from typing import Any

from ....contracts import Operation
from ...control_plane import runtimes
from ...control_plane.call import OperationCall, Scope, StatusReply
from ...control_plane.membership import members
from ...control_plane.operations import leases, pools, provisioning
from ...control_plane.problems import internal_error
from ...control_plane.records import create_record
from ...control_plane.stores import Document
from ...core import validation
from ...core.environment import Environment
from ...core.messages import Problem
from ...core.registry import Handler
from . import RACE_SECONDS, departure

PAST_YEAR_9999 = 250 * 10**9  # seconds from now


@departure("failed-member-holds-pool", of="deletePool", found_by="pools.failed")
async def crash_on_failed_member(inner: Handler, call: OperationCall) -> object:
    """Deleting a pool gives 500 while it has a member whose runtime never started."""
    present = members(call, call.get("pool", call.path["poolId"]))
    if any(member["status"] == "failed" and not runtimes.has_started(member) for member in present):
        raise internal_error()
    return await inner(call)


@departure("pool-delete-204", of="deletePool", found_by="http.status")
async def answer_204(inner: Handler, call: OperationCall) -> StatusReply:
    """deletePool answers 204, where the contract declares 202."""
    await inner(call)
    return StatusReply(204)


@departure("unfit-pool-exhausted", of=leases.refusal, suite="none")
def always_exhausted(inner: Handler, call: OperationCall, pool: Document) -> Problem:
    """A lease that no member could ever fit gives a retryable 503, as if the members were only busy."""
    return leases.exhausted()


@departure("lease-profile-null", of=leases.shown_lease, found_by="http.schema")
def null_profile(inner: Handler, *args: object) -> Document:
    """A lease without a profile has a null `profileId`, where the contract declares a string."""
    return {"profileId": None} | inner(*args)


@departure(
    "pool-left-by-500",
    of="createPool",
    found_by=("http.refusal.no-effect", "http.history.error-leaves-nothing"),
)
def store_before_reading_template(inner: Handler, call: OperationCall) -> Document:
    """A pool without a runtime in its template is stored. If it needs members, the answer is 500."""
    template = call.body.get("template")
    if "name" in call.body and isinstance(template, dict) and isinstance(template.get("runtime"), dict):
        return inner(call)
    pools.check_sizes(call, call.body)
    pool = create_record(call, "pool", "pool", call.fields())
    if pool.get("desiredSize", pool.get("minimumSize")):
        raise internal_error()
    return pools.shown_pool(call, pool)


@departure("pool-left-by-500", of=validation.check_body, also=True)
def accept_empty_template(inner: Handler, env: Environment, operation: Operation, body: Any) -> None:
    if not (operation.id == "createPool" and isinstance(body, dict) and body.get("template") == {}):
        inner(env, operation, body)


@departure("pool-growth-races", of="updatePool", found_by="pools.resize.race")
async def count_then_grow(inner: Handler, call: OperationCall) -> Document:
    """Each of several racing patches adds the members that it found missing."""
    pool, desired = call.get("pool", call.path["poolId"]), call.body.get("desiredSize")
    if isinstance(desired, int) and desired > pool.get("desiredSize", 0):
        await asyncio.sleep(RACE_SECONDS)
        if call.get("pool", pool["id"]).get("desiredSize") != pool.get("desiredSize"):
            provisioning.queue(call, {"name": pool["name"], "poolId": pool["id"]} | pool["_template"])
            return pools.shown_pool(call, pool)
    return await inner(call)


@departure("list-rewrites-pools", of="listPools", found_by="pools.list.race")
async def store_each_again(inner: Handler, call: OperationCall) -> Document:
    """listPools stores each pool again as it read it, which undoes a patch or a delete that came between."""
    pools_before, listed = call.find("pool"), await inner(call)
    await asyncio.sleep(RACE_SECONDS if pools_before else 0)
    for pool in pools_before:
        if not (current := call.peek("pool", pool["id"])):
            call.add("pool", pool)
        elif current != pool:
            call.replace("pool", pool | {"_version": current["_version"]})
    return listed


@departure("pool-id-dropped", of="createInstance", found_by="provisioning.pool")
def drop_pool_id(inner: Handler, call: OperationCall) -> Document:
    """createInstance ignores `poolId`."""
    call.body.pop("poolId", None)
    return inner(call)


@departure("unknown-pool-accepted", of=provisioning.check_pool, suite="none")
def accept_any_pool(inner: Handler, scope: Scope, pool_id: object) -> None:
    """provisionUserInstance takes a `runtime.poolId` that is unknown, or whose pool is full."""


@departure("huge-ttl-crashes", of="acquireInstanceLease", found_by="http.body.awkward")
def overflow(inner: Handler, call: OperationCall) -> Any:
    """A lease time that no date can hold gives 500."""
    if isinstance(ttl := call.body.get("ttlSeconds"), int | float) and ttl > PAST_YEAR_9999:
        raise internal_error()
    return inner(call)
