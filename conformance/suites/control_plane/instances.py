"""An instance's life: creation, actions, desired state, connection and deletion."""

import time

from ...clients.target import Target
from ...engine.check import SHOULD, Excluded, Unsupported, check
from ...engine.omissions import leave_out
from ...engine.runner import keep_going
from ...resources import Resource, ResourceFactory
from ...resources.instances import act, becomes, moment, named, patch, provision
from ...resources.runtimes import offers_external
from ...safety.fields import dig
from . import citations
from .declare import factory_check

ACTION, DELETE, CONNECTION = "changeInstanceState", "deleteInstance", "getInstanceConnection"
DAY = 86_400


@factory_check(
    "instances.create.names-instance",
    source="control-plane contract: InstanceOperation",
    subjects=["createInstance"],
)
async def create_names_the_instance(factory: ResourceFactory) -> None:
    """The `instanceId` in the reply to createInstance is that of the new instance."""
    template = await factory.fill(await factory.request("createInstance"))
    reply = (await factory.send(template)).need()
    instance = await factory.made(template, reply)
    right = reply["instanceId"] == instance.id and instance.doc.get("name") == template.body["name"]
    reply.require(right, "the id of the new instance", f"instanceId is {reply.show(reply['instanceId'])}")


@factory_check(
    "instances.identity",
    source=f"control-plane contract: RuntimeIdentity; {citations.RUNTIME_PROVIDERS}",
    subjects=["getInstance"],
)
async def the_identity_is_the_runtime(factory: ResourceFactory) -> None:
    """An external instance adopts its endpoint, and its `runtimeIdentity` names no other."""
    if not offers_external(factory.target):
        raise Unsupported("the target offers no external runtime")
    instance = await factory.shared("instance")
    read = (await factory.http.call("getInstance", instance.path)).need()
    for field, wanted in (("provider", "external"), ("endpoint", instance.sent["runtime"]["endpoint"])):
        value = read.get("runtimeIdentity", field)
        read.require(value in (None, wanted), f"the {field} that was adopted", read.show(value))


@factory_check(
    "instances.actions",
    source="control-plane contract: changeInstanceState and InstanceStatus",
    subjects=[ACTION],
)
async def actions_do_what_they_say(factory: ResourceFactory) -> None:
    """stop stops an instance; start, restart and reconcile leave it ready, with its profiles."""
    instance = await factory.spare_instances.borrow()
    profiles = [item.get("id") for item in await factory.listed("listProfiles", instance.path)]
    for action, status in (
        ("stop", "stopped"),
        ("start", "ready"),
        ("restart", "ready"),
        ("reconcile", "ready"),
    ):
        reply = (await act(factory, instance, action)).expect_ok(f"{action} is an action")
        about = (reply["instanceId"], reply["action"])
        reply.require(about == (instance.id, action), "this instance and action", reply.show(about))
        read = await becomes(factory, instance, status, ACTION)
    kept = profiles == [item.get("id") for item in await factory.listed("listProfiles", instance.path)]
    read.require(kept, "the same profiles after the actions", "others", subject=ACTION)


@factory_check(
    "instances.stopped", source="control-plane contract: Instance", level=SHOULD, subjects=[ACTION]
)
async def a_stopped_instance_says_so(factory: ResourceFactory) -> None:
    """After stop, neither `desiredState` nor `health` says that the instance runs."""
    instance = await factory.spare_instances.borrow()
    (await act(factory, instance, "stop")).need()
    await factory.until(instance, lambda doc: doc.get("status") == "stopped")
    read = (await factory.http.call("getInstance", instance.path)).need()
    read.require(
        read["desiredState"] == "stopped", "desiredState stopped", read["desiredState"], subject=ACTION
    )
    read.require(
        not read.get("health", "ready"),
        "a stopped instance not ready",
        "health.ready is true",
        subject=ACTION,
    )


@factory_check(
    "instances.desired-state", source="control-plane contract: DesiredState", subjects=["updateInstance"]
)
async def the_desired_state_is_reached(factory: ResourceFactory) -> None:
    """An instance comes to the `desiredState` that a patch has set."""
    instance = await factory.fresh("instance")
    for desired, status in (("stopped", "stopped"), ("running", "ready"), ("deleted", None)):
        reply = await patch(factory, instance, {"desiredState": desired})
        if desired == "deleted" and reply.refused:  # deleteInstance may be the only way
            return await factory.remove(instance)
        reply.expect_ok(f"{desired} is a desired state")
        await becomes(factory, instance, status, "updateInstance")


@factory_check(
    "instances.connection.own", source="control-plane contract: ConnectionDescriptor", subjects=[CONNECTION]
)
async def a_connection_is_usable(factory: ResourceFactory) -> None:
    """A connection names its instance, has a transport, and has not expired."""
    instance = await factory.shared("instance")
    reply = (await factory.http.call(CONNECTION, instance.path)).need()
    reply.require(reply["instanceId"] == instance.id, "the id of the instance in the path", "another id")
    reply.require(reply["transports"], "a transport", "none")
    alive = moment(reply["expiresAt"]) > moment(instance.doc.get("createdAt"))
    reply.require(alive, "an expiry in the future", reply.show(reply["expiresAt"]))


@check(
    "instances.connection.short-lived",
    source="control-plane contract: getInstanceConnection",
    subjects=[CONNECTION],
)
async def a_connection_expires(target: Target) -> None:
    """A connection is good for a short time only: here, less than a week."""
    instance = await (await ResourceFactory.of(target)).shared("instance")
    reply = (await target.http.call(CONNECTION, instance.path)).need()
    short = moment(reply["expiresAt"]) < time.time() + 7 * DAY
    reply.require(short, "a short-lived connection", f"expiresAt is {reply.show(reply['expiresAt'])}")


@check("instances.failed.deletable", source="control-plane contract: deleteInstance", subjects=[DELETE])
async def a_failed_instance_can_be_deleted(target: Target) -> None:
    """An external runtime with no endpoint never gets ready, and whatever is left of it can be deleted."""
    if not offers_external(target):
        raise Unsupported("the target offers no external runtime, the only kind that fails harmlessly")
    factory, name = await ResourceFactory.of(target), target.name("failing")
    job = await provision(factory, name=name, runtime={"kind": "external"})
    job.require(
        job.get("phase") != "ready",
        "no ready instance without an endpoint",
        "one",
        subject="provisionUserInstance",
    )
    for instance in await named(factory, name):
        try:
            await target.http.call(CONNECTION, instance.path)  # any answer but a server error will do
            await act(factory, instance, "stop")
            (await target.http.call(DELETE, instance.path)).expect_ok("the instance exists")
            await becomes(factory, instance, None, DELETE)
        finally:
            await factory.remove(instance)


async def _children(factory: ResourceFactory, instance: Resource, bundle: Resource) -> list[Resource]:
    profile = await factory.fresh("profile", instance)
    resources = [profile]
    with keep_going():
        resources.append(await factory.fresh("session", profile))
        resources.append(await factory.fresh("turn", resources[-1]))
    with keep_going():
        resources.append(await factory.fresh("binding", profile, bundleId=bundle.id))
    with keep_going():
        resources.append(await factory.fresh("login", await factory.fresh("provider", profile)))
    return resources


@factory_check(
    "instances.delete.cascades", source=f"{citations.CLEANUP}; {citations.CUSTODY}", subjects=[DELETE]
)
async def delete_takes_the_children(factory: ResourceFactory) -> None:
    """Deleting an instance removes its profiles, sessions, turns, bindings and logins, and nothing else."""
    instance, bundle = await factory.fresh("instance"), await factory.fresh("bundle")
    children = [await factory.first_profile(instance)]
    spared = [
        bundle,
        await factory.fresh("server"),
        await factory.first_profile(await factory.shared("instance")),
    ]
    if not instance.behind:
        leave_out("sessions, bindings and logins", Excluded("they need a double"))
    else:
        children += await _children(factory, instance, bundle)
        neighbour = await factory.fresh("binding", bundleId=bundle.id)
        spared += [neighbour, neighbour.up("profile")]
    (await factory.http.call(DELETE, instance.path)).need()
    await becomes(factory, instance, None, DELETE)
    for resource in children + spared:
        read = await factory.http.call(factory.kinds[resource.kind].read or "", resource.path)
        expected = (
            f"a {resource.kind} elsewhere to stay"
            if resource in spared
            else f"its {resource.kind} to be gone"
        )
        if read.ok or read.refused:
            read.require(read.ok == (resource in spared), expected, subject=DELETE)


@factory_check(
    "instances.connection.same",
    source="control-plane contract: InstanceConnection",
    subjects=["getProvisioningJob", "acquireInstanceLease"],
)
async def a_connection_is_its_instances(factory: ResourceFactory) -> None:
    """The connection in a job or a lease has the kinds of transport that its instance has."""
    for kind, subject in (("job", "getProvisioningJob"), ("lease", "acquireInstanceLease")):
        with keep_going():
            resource = await factory.shared(kind)
            document = await factory.read(resource) if kind == "job" else resource.doc
            if connection := document.get("connection"):
                own = (await factory.http.call("getInstanceConnection", document)).need()
                ours, theirs = ({dig(item, "kind") for item in of["transports"]} for of in (own, connection))
                own.require(
                    ours == theirs, f"the {kind}'s transports to be these", f"{theirs}", subject=subject
                )
