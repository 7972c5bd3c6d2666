"""A pool's members: the instances that it has, and the jobs that will add more."""

from .call import Scope
from .problems import Problem
from .stores import Document

JOB = "provisioning_job"
MAX_POOL_SIZE = 100


def members(scope: Scope, pool: Document) -> list[Document]:
    """Return the pool's instances."""
    return scope.find("instance", poolId=pool["id"])


def open_jobs(scope: Scope, pool: Document) -> list[Document]:
    """Return the pool's unfinished provisioning jobs."""
    return scope.find(JOB, poolId=pool["id"])


def planned_size(scope: Scope, pool: Document) -> int:
    """The members there are, and those that open jobs will add."""
    return len(members(scope, pool)) + sum(job["_instanceId"] is None for job in open_jobs(scope, pool))


def require_room(scope: Scope, pool: Document) -> None:
    """Raise a 409 if the pool is full."""
    limit = min(pool.get("maximumSize", MAX_POOL_SIZE), MAX_POOL_SIZE)
    if planned_size(scope, pool) >= limit:
        raise Problem(409, "Pool full", f"The pool may have at most {limit} members")
