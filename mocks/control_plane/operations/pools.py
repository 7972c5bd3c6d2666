"""Pools: their sizes, and growing and shrinking them."""

from ...core.registry import operation, rule
from .. import runtimes
from ..call import OperationCall, Scope
from ..membership import MAX_POOL_SIZE, members, open_jobs, planned_size
from ..problems import Problem, unsupported
from ..stores import Document
from . import leases, provisioning


def _desired(pool: Document) -> int:
    return int(pool.get("desiredSize", pool.get("minimumSize", 0)))


@rule
def check_sizes(scope: Scope, pool: Document) -> None:
    """Refuse pool sizes that contradict each other."""
    minimum = pool.get("minimumSize", 0)
    desired = pool.get("desiredSize", minimum)
    maximum = pool.get("maximumSize", desired or 1)
    numbers = all(type(size) in (int, float) for size in (minimum, desired, maximum))
    if not (numbers and 0 <= minimum <= desired <= maximum and maximum >= 1):
        detail = "Sizes must satisfy 0 <= minimumSize <= desiredSize <= maximumSize, and maximumSize >= 1"
        raise Problem(422, "Invalid pool size", detail)


def _check(scope: Scope, pool: Document) -> None:
    check_sizes(scope, pool)
    if _desired(pool) > MAX_POOL_SIZE:
        raise Problem(422, "Invalid pool size", f"The mock holds at most {MAX_POOL_SIZE} members in a pool")
    if pool.get("strategy", "round_robin") not in leases.STRATEGIES:
        raise unsupported("strategy", f"Use one of: {', '.join(leases.STRATEGIES)}")
    if "kubernetes" in pool or pool.get("idleTtlSeconds"):
        raise unsupported("pool automation", "StatefulSet pools and idle eviction are not supported")


@rule
def shown_pool(scope: Scope, pool: Document) -> Document:
    """Return a pool with its status and counts."""
    present, jobs = members(scope, pool), open_jobs(scope, pool)
    ready = sum(member["status"] == "ready" for member in present)
    return {
        **pool,
        "status": "ready" if ready >= _desired(pool) and not jobs else "reconciling",
        "currentSize": len(present),
        "readySize": ready,
        "provisioningJobs": [job["id"] for job in jobs],
    }


def _grow(call: OperationCall, pool: Document, count: int) -> None:
    template = pool["_template"]
    for number in range(count):
        labels = {**template.get("labels", {}), "edith.pool": pool["name"]}
        spec = {"name": f"{pool['name']}-{number}", "poolId": pool["id"], "labels": labels}
        kept = {key: template[key] for key in ("runtime", "bootstrap") if key in template}
        provisioning.queue(call, spec | kept)


def _retire(scope: Scope, leaving: list[Document]) -> None:
    """Take members out of their pool at once, so that none is leased while it is torn down."""
    for member in leaving:
        scope.update("instance", member["id"], {"poolId": None, "status": "deleting"})


async def _destroy(scope: Scope, leaving: list[Document]) -> None:
    for member in leaving:
        async with scope.plane.lock(member["id"]):
            if current := scope.peek("instance", member["id"]):
                await runtimes.destroy(scope, current)


@operation("listPools")
def list_pools(call: OperationCall) -> Document:
    return {"items": [shown_pool(call, pool) for pool in call.find("pool")]}


@operation("getPool")
def get_pool(call: OperationCall) -> Document:
    return shown_pool(call, call.get("pool", call.path["poolId"]))


@operation("createPool")
def create_pool(call: OperationCall) -> Document:
    template = call.body["template"]
    pool = {
        **call.fields(),
        "id": call.new_id("pool"),
        "name": call.body["name"],
        "template": {**template, "runtime": runtimes.shown_runtime(call, template["runtime"])},
        "createdAt": call.now(),
        "_template": template,
    }
    _check(call, pool)
    runtimes.require_image(call, template["runtime"])
    with call.store.transaction():
        pool = call.add("pool", pool)
        _grow(call, pool, _desired(pool))
        return shown_pool(call, pool)


@rule
def surplus(scope: Scope, pool: Document, count: int) -> list[Document]:
    """The newest members that hold no lease."""
    if open_jobs(scope, pool):
        raise Problem(409, "Pool busy", "Wait for provisioning to end before scaling down")
    taken = leases.leased(scope, pool)
    free = [member for member in reversed(members(scope, pool)) if member["id"] not in taken]
    if len(free) < count:
        raise Problem(409, "Pool leased", "Release leases before scaling down")
    return free[:count]


@operation("updatePool")
async def update_pool(call: OperationCall) -> Document:
    with call.store.transaction():
        pool = {**call.hold("pool", call.path["poolId"]), **call.fields()}
        _check(call, pool)
        missing = _desired(pool) - planned_size(call, pool)
        leaving = surplus(call, pool, -missing) if missing < 0 else []
        pool = call.update("pool", call.path["poolId"], call.fields())
        _grow(call, pool, missing)
        _retire(call, leaving)
    await _destroy(call, leaving)
    return shown_pool(call, pool)


@rule
def check_idle(scope: Scope, pool: Document) -> None:
    """Raise a 409 if the pool has open jobs or live leases."""
    if open_jobs(scope, pool) or leases.leased(scope, pool):
        raise Problem(409, "Pool busy", "Wait for provisioning to end, and release every lease, first")


@operation("deletePool")
async def delete_pool(call: OperationCall) -> None:
    with call.store.transaction():
        pool = call.hold("pool", call.path["poolId"])
        check_idle(call, pool)
        leaving = members(call, pool)
        _retire(call, leaving)
        call.delete("pool", pool["id"])
    await _destroy(call, leaving)
