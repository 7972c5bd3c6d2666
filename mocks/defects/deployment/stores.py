"""Seeded defects of a control plane on PostgreSQL. `verify postgres` must find each."""

from functools import partial
from typing import Any, cast

from ...control_plane import idempotency, runtimes
from ...control_plane.call import OperationCall, Scope
from ...control_plane.jobs import JobAttempt, Jobs
from ...control_plane.operations import instances, leases, provisioning
from ...control_plane.stores import Document, Principal, RequestKey
from ...core.registry import Handler, defect

seeded = partial(defect, suite="postgres")


def _sql(scope: Scope | Jobs, statement: str, *values: object) -> list[Any]:
    return cast(Any, scope.plane.store).run(statement, *values)


def _at_start(name: str, summary: str, statement: str, *found_by: str) -> None:
    """A defect that runs a statement when the mock first looks for jobs, as it starts."""

    def first_claim(inner: Handler, jobs: Jobs) -> Any:
        if name not in vars(jobs):
            vars(jobs)[name] = _sql(jobs, statement)
        return inner(jobs)

    first_claim.__doc__ = summary
    seeded(name, of=Jobs.claim, found_by=found_by)(first_claim)


def _after(what: str) -> list[str]:
    return [f"postgres.{what}-restart.{part}" for part in ("resources", "lease", "key", "session")]


_at_start(
    "store-reset-at-start",
    "Each start empties the tables.",
    "DELETE FROM resources; DELETE FROM idempotency_records",
    *_after("plane"),
)
_at_start(
    "store-unlogged",
    "The tables are unlogged, so a crash of the database empties them.",
    "ALTER TABLE resources SET UNLOGGED; ALTER TABLE idempotency_records SET UNLOGGED",
    *_after("database"),
)
_at_start(
    "store-jobs-unkeyed",
    "The table of jobs has no primary key.",
    "ALTER TABLE jobs DROP CONSTRAINT IF EXISTS jobs_pkey",
    "postgres.schema.keys",
)


@seeded("store-misreported", of="getControlPlaneCapabilities", found_by="postgres.capabilities")
async def misreported(inner: Handler, call: OperationCall) -> Document:
    """The capabilities deny that replicas may share the store."""
    return await inner(call) | {"multiReplicaSafe": False}


@seeded("store-double-lease", of=leases.is_live, found_by=["postgres.race.lease", "postgres.lease.expiry"])
def double_lease(inner: Handler, scope: Scope, slot: Document) -> bool:
    """A live lease does not keep others from the instance."""
    return False


@seeded("store-leases-per-replica", of=leases.take_slot, found_by="postgres.replicas.lease")
def slot_of_this_replica(inner: Handler, scope: Scope, slot: Document) -> bool:
    """Each replica honours only the leases that it granted itself."""
    return inner(scope, slot | {"_worker": scope.plane.jobs.worker})


@seeded("store-leases-per-replica", of=leases.is_live, also=True)
def live_on_this_replica(inner: Handler, scope: Scope, slot: Document) -> bool:
    return slot["_worker"] == scope.plane.jobs.worker and inner(scope, slot)


@seeded("store-stale-release", of=leases.free_slot, found_by="postgres.lease.stale-release")
def stale_release(inner: Handler, scope: Scope, lease: Document) -> None:
    """A release frees the instance, whoever holds it now."""
    scope.delete("lease_slot", lease["instanceId"])


@seeded("store-slot-kept", of=leases.free_slot, found_by="postgres.race.lease-rows")
def slot_kept(inner: Handler, scope: Scope, lease: Document) -> None:
    """A release leaves the slot."""


@seeded("store-keys-ignored", of=idempotency.key_of, found_by=["postgres.race.key", "postgres.rows.key"])
def keys_ignored(inner: Handler, call: OperationCall) -> None:
    """Idempotency keys are not stored."""


@seeded(
    "store-keys-per-replica",
    of=idempotency.key_of,
    found_by=["postgres.replicas.key", "postgres.plane-restart.key"],
)
def keys_per_replica(inner: Handler, call: OperationCall) -> RequestKey | None:
    """A key is known only to the process that first saw it."""
    key = inner(call)
    return key and key._replace(operation=f"{key.operation} {call.plane.jobs.worker}")


@seeded("store-keys-shared", of=idempotency.key_of, found_by="postgres.isolation.keys")
def keys_shared(inner: Handler, call: OperationCall) -> RequestKey | None:
    """All subjects of a tenant share their keys."""
    key = inner(call)
    return key and key._replace(principal=Principal(call.principal.tenant, ""))


@seeded("store-owner-ignored", of=Scope.get, found_by=["postgres.isolation.read", "postgres.isolation.write"])
def owner_ignored(inner: Handler, scope: Scope, kind: str, id: str, **parents: str) -> Document:
    """A row is found by its id alone."""
    for row in _sql(
        scope, "SELECT tenant_id, subject_id FROM resources WHERE kind = ? AND resource_id = ?", kind, id
    ):
        scope.principal = Principal(*row)
    return inner(scope, kind, id, **parents)


@seeded(
    "store-job-done-twice",
    of=provisioning.provision,
    found_by=["postgres.jobs.once", "postgres.replicas.jobs"],
)
async def job_done_twice(inner: Handler, run: JobAttempt) -> Document:
    """Two workers each make the instance of a job."""
    await inner(run)
    run.note({"_instanceId": None})
    return await inner(run)


@seeded(
    "store-revision-unchecked",
    of=instances.check_revision,
    found_by=["postgres.race.update", "postgres.rows.refused-update"],
)
def revision_unchecked(inner: Handler, call: OperationCall, instance: Document) -> None:
    """An update from a stale revision is stored."""


@seeded(
    "store-write-behind",
    of=Scope.replace,
    found_by=["postgres.rows.instance", "postgres.rows.update", "postgres.replicas.shared"],
)
def kept_in_memory(inner: Handler, scope: Scope, kind: str, document: Document) -> Document | None:
    """Changes to an instance stay in the memory of the process that made them."""
    if kind != "instance":
        return inner(scope, kind, document)
    vars(scope.plane)[document["id"]] = document
    return document


@seeded("store-write-behind", of=Scope.peek, also=True)
def read_from_memory(inner: Handler, scope: Scope, kind: str, id: str) -> Document | None:
    stored = inner(scope, kind, id)
    return stored and vars(scope.plane).get(id, stored) if kind == "instance" else stored


@seeded("store-native-id-lost", of=Scope.add, found_by="postgres.rows.session")
def native_id_lost(inner: Handler, scope: Scope, kind: str, document: Document) -> Document:
    """A session's row lacks the id that the runtime gave it."""
    return inner(scope, kind, document | {"nativeSessionId": "lost"} if kind == "session" else document)


@seeded("store-job-row-open", of="getProvisioningJob", found_by="postgres.rows.job")
def job_row_open(inner: Handler, call: OperationCall) -> Any:
    """The row of a finished job loses its result."""
    _sql(call, "UPDATE jobs SET result = NULL WHERE job_id = ?", call.path["jobId"])
    return inner(call)


@seeded("store-keys-purged", of="getProvisioningJob", found_by="postgres.race.key-rows")
def keys_purged(inner: Handler, call: OperationCall) -> Any:
    """Keys are dropped once their job has been read."""
    _sql(call, "DELETE FROM idempotency_records")
    return inner(call)


@seeded("store-logins-unstored", of=Scope.add, found_by="postgres.rows.children")
def logins_unstored(inner: Handler, scope: Scope, kind: str, document: Document) -> Document:
    """Provider logins get no row."""
    return document if kind == "provider_login" else inner(scope, kind, document)


@seeded(
    "store-rows-left", of=Scope.delete_all, found_by=["postgres.delete.rows", "postgres.delete.retain-data"]
)
def rows_left(inner: Handler, scope: Scope, kind: str, **where: str) -> None:
    """The turns of a deleted instance stay in the table."""
    if kind != "turn":
        inner(scope, kind, **where)


@seeded("store-cascade-too-far", of=runtimes.destroy, found_by="postgres.delete.spares")
async def cascade_too_far(inner: Handler, scope: Scope, *arguments: Any) -> None:
    """Deleting an instance deletes its owner's tool bundles."""
    await inner(scope, *arguments)
    scope.delete_all("tool_bundle")
