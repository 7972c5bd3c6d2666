"""What the API reports is in the database, is private to its owner, and goes when it is deleted."""

from functools import partial

from ....engine.check import Blocked
from ....engine.omissions import leave_out
from ....engine.once import once
from ....engine.runner import evidence
from ....resources import Resource
from ....safety.fields import dig
from ..observers.postgres import Row
from ..steps import need, require, same
from ..storage import Order, Provisioned, Storage
from .declare import stored

PRIMARY_KEYS = {
    "resources": {"kind", "resource_id", "tenant_id", "subject_id"},
    "jobs": {"job_id"},
    "idempotency_records": {"operation_id", "idempotency_key", "tenant_id", "subject_id"},
}
Ids = dict[str, str]  # by the kind of row


def one(rows: list[Row], what: str) -> Row:
    """Return the only row, or fail."""
    require(len(rows) == 1, f"one row for {what}", f"{len(rows)} rows")
    return rows[0]


def _is_owned(store: Storage, row: Row) -> bool:
    return {"tenantId": row["tenant_id"], "subjectId": row["subject_id"]} == store.target.owner


async def _instance_row(store: Storage, instance: Provisioned) -> Row:
    return one(await (await store.caught_up()).resources("instance", instance.id), "the instance")


async def _kinds_present(store: Storage, ids: Ids) -> set[str]:
    database = await store.database()
    return {
        kind
        for kind, id in ids.items()
        if any(_is_owned(store, row) for row in await database.resources(kind, id))
    }


@stored("postgres.capabilities", "getControlPlaneCapabilities")
async def capabilities(store: Storage) -> None:
    """The control plane says that it keeps its state in PostgreSQL, and that replicas may share it."""
    reply = (await store.http.call("getControlPlaneCapabilities")).expect_ok()
    for field, value in {"stateBackend": "postgresql", "durableJobs": True, "multiReplicaSafe": True}.items():
        same(field, value, reply.get(field))


@stored("postgres.schema.keys", "getControlPlaneCapabilities")
async def schema_keys(store: Storage) -> None:
    """The three tables have the primary keys that decide races."""
    database = await store.database()
    for table, columns in PRIMARY_KEYS.items():
        same(f"the primary key of {table}", sorted(columns), sorted(await database.primary_key(table)))


@stored("postgres.rows.instance", "getInstance")
async def rows_instance(store: Storage) -> None:
    """An instance is one row, under its owner, holding what the API shows."""
    instance = await store.first()
    row, shown = await _instance_row(store, instance), await store.read(instance)
    require(_is_owned(store, row), "the row to be its owner's", f"{row['tenant_id']}/{row['subject_id']}")
    for field in ("name", "status", "revision"):
        same(f"the stored {field}", shown.need()[field], dig(row["payload"], field))


@stored("postgres.rows.job", "getProvisioningJob")
async def rows_job(store: Storage) -> None:
    """A finished job is one row, which names its instance."""
    instance, database = await store.first(), await store.caught_up()
    row = one(await database.jobs(instance.job), "the job")
    same("the job's status", "succeeded", row["status"])
    same("the job's instance", instance.id, dig(row["result"], "instanceId"))
    require(row["completed_at"], "a completed_at", "none")


@stored("postgres.rows.key", "provisionUserInstance")
async def rows_key(store: Storage) -> None:
    """An idempotency key is one complete row, which holds the first answer."""
    instance, database = await store.first(), await store.caught_up()
    row = one(await database.keys(instance.order.key), "the key")
    same("the key's state", "complete", row["state"])
    same("the stored answer's job", instance.job, dig(row["response"], "id"))


@stored("postgres.rows.update", "updateInstance")
async def rows_update(store: Storage) -> None:
    """An accepted update is in the row by the time it is answered, under a higher version."""
    await store.database()
    instance = await store.provision()
    before = await _instance_row(store, instance)
    (await store.patch(instance, (await store.read(instance)).need()["revision"], "accepted")).need()
    after = await _instance_row(store, instance)
    same("the stored label", "accepted", dig(after["payload"], "labels", "stage"))
    require(after["version"] > before["version"], f"a version above {before['version']}", after["version"])


@stored("postgres.rows.refused-update", "updateInstance")
async def rows_refused_update(store: Storage) -> None:
    """An update with a stale revision is refused, and leaves nothing in the row."""
    await store.database()
    instance = await store.provision()
    stale = (await store.read(instance)).need()["revision"]
    (await store.patch(instance, stale, "accepted")).need()
    (await store.patch(instance, stale, "refused")).expect_refusal("the revision is stale")
    row = await _instance_row(store, instance)
    same("the stored label", "accepted", dig(row["payload"], "labels", "stage"))


@stored("postgres.rows.session", "createSession")
async def rows_session(store: Storage) -> None:
    """A session's row names a session that is live in the runtime."""
    await store.database()
    profile = await store.profile()
    session, database = (await store.open_session(profile)).need(), await store.caught_up()
    payload = one(await database.resources("session", session["id"]), "the session")["payload"]
    listed = await need(store.rpc(profile.path, "session.active_list"))
    live = [dig(row, "id") for row in listed["sessions"]]
    require(dig(payload, "nativeSessionId") in live, "a nativeSessionId that is live", "another one")


@stored("postgres.isolation.read", "getInstance", "getProvisioningJob", "listInstances")
async def isolation_read(store: Storage) -> None:
    """Another owner can neither read nor list an instance, nor read its job."""
    other, instance = store.target.other, await store.first()
    (await store.read(instance)).need()
    (await store.read(instance, other)).expect_refusal("the instance is another owner's")
    (await other.call("getProvisioningJob", {"jobId": instance.job})).expect_refusal(
        "the job is another owner's"
    )
    listed = (await other.call("listInstances", query={"limit": 200})).need()
    listed.require(
        instance.id not in listed.text, "a list without the first owner's instance", "it is listed"
    )
    if listed.get("nextCursor"):
        leave_out("the later pages of the list", Blocked("the other owner has more than a page of instances"))


@stored("postgres.isolation.write", "updateInstance", "deleteInstance")
async def isolation_write(store: Storage) -> None:
    """Another owner can neither change nor delete an instance."""
    other, instance = store.target.other, await store.provision()
    revision = (await store.read(instance)).need()["revision"]
    (await store.patch(instance, revision, "foreign", other)).expect_refusal(
        "the instance is another owner's"
    )
    (await other.call("deleteInstance", instance.path)).expect_refusal("the instance is another owner's")
    same("the revision", revision, (await store.read(instance)).expect_ok()["revision"])


@stored("postgres.isolation.keys", "provisionUserInstance")
async def isolation_keys(store: Storage) -> None:
    """Two owners can use the same idempotency key, and neither gets the other's answer."""
    first = await store.first()
    order = Order((await store.order(owner=store.target.other_owner)).body, first.order.key)
    reply = (await order.send(store.target.other)).expect_ok("the key is new to this owner")
    reply.require(reply["id"] != first.job, "a job of its own", "the first owner's job")
    await store.finish(reply["id"], http=store.target.other)


async def _furnish(store: Storage) -> tuple[Resource, Ids, Ids]:
    """A leased instance with one of everything: the rows that go with it, and those that must stay."""
    factory, pool = await store.factory(), await store.pool()
    lease = await factory.fresh("lease", pool)
    id = lease.doc["instanceId"]
    instance = Resource("instance", id, {"instanceId": id}, behind=pool.double)
    profile = await factory.fresh("profile", instance)
    session = await factory.fresh("session", profile)
    binding = await factory.fresh("binding", profile)
    going = {
        "instance": id,
        "profile": profile.id,
        "session": session.id,
        "turn": (await factory.fresh("turn", session)).id,
        "tool_binding": binding.id,
        "lease": lease.id,
        "lease_slot": id,
        "provider_login": (await factory.fresh("login", await factory.fresh("provider", profile))).id,
    }
    staying = {
        "pool": pool.id,
        "tool_bundle": binding.doc["bundleId"],
        "mcp_server": (await factory.shared("server")).id,
    }
    return instance, going, staying


@once
async def _furnished(store: Storage) -> tuple[Resource, Ids, Ids]:
    await store.database()
    return await _furnish(store)


@stored("postgres.rows.children", "createProfile", "createSession", "submitTurn", "acquireInstanceLease")
async def rows_children(store: Storage) -> None:
    """Profiles, sessions, turns, bindings, leases, logins, pools, bundles and MCP servers each have a row."""
    _, going, staying = await _furnished(store)
    await store.caught_up()
    same(
        "the kinds without a row",
        [],
        sorted((going | staying).keys() - await _kinds_present(store, going | staying)),
    )


async def _need_rows(store: Storage, ids: Ids) -> None:
    await store.caught_up()
    if unseen := ids.keys() - await _kinds_present(store, ids):
        raise Blocked(f"the observer never saw a row of these kinds: {', '.join(sorted(unseen))}")


async def _rows_go(store: Storage, instance: Resource, ids: Ids, **query: bool) -> None:
    await _need_rows(store, ids)
    (await store.http.call("deleteInstance", instance.path, query=query)).need()
    await store.caught_up()
    left = await store.settled(lambda: _kinds_present(store, ids), lambda kinds: not kinds)
    same("the kinds that still have a row", [], sorted(left))
    evidence(f"there before the delete, and gone after it: {', '.join(sorted(ids))}")


@stored("postgres.delete.rows", "deleteInstance")
async def delete_rows(store: Storage) -> None:
    """Deleting an instance removes its row and those of everything under it."""
    instance, going, _ = await _furnished(store)
    await _rows_go(store, instance, going)


@stored("postgres.delete.retain-data", "deleteInstance")
async def delete_retain_data(store: Storage) -> None:
    """retainData is about the runtime's files: the same rows are removed."""
    await store.database()
    instance, going, _ = await _furnish(store)
    await _rows_go(store, instance, going, retainData=True)


@stored("postgres.delete.spares", "deleteInstance")
async def delete_spares(store: Storage) -> None:
    """Deleting an instance leaves pools, bundles, MCP servers and its job."""
    database, plain = await store.database(), await store.provision()
    instance, _, staying = await _furnish(store)
    await _need_rows(store, staying)
    for path in (instance.path, plain.path):
        (await store.http.call("deleteInstance", path)).need()
    for id in (instance.id, plain.id):
        if await store.settled(partial(_kinds_present, store, {"instance": id}), lambda kinds: not kinds):
            raise Blocked("the deleted instance still has its row, so the delete has not run its course")
    await store.caught_up()
    same("the kinds that still have a row", sorted(staying), sorted(await _kinds_present(store, staying)))
    one(await database.jobs(plain.job), "the job of a deleted instance")
