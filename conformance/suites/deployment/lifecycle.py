"""The life of an instance, as steps through the public API. It is the same for every runtime.

Only one runtime exists at a time: the main instance, then one deleted with `retainData`, then one
that fails to start.
"""

import contextlib
from dataclasses import dataclass, field
from time import monotonic
from typing import Any

from ....reports import Leftover
from ...cleanup.inventory import list_all
from ...clients.http_response import HttpResponse
from ...clients.target import Target
from ...engine.check import Blocked, Failed, NotRun
from ...engine.once import once
from ...safety.fields import dig
from .observation import Observation
from .observers.base import Json, Sighting, Unit
from .setup import KINDS, Setup
from .steps import Deployment, need, require

VARIABLE, LABEL = "TESTKIT_MARK", "testkit-run"
CPU, MEMORY = "900m", "1536Mi"
SCRATCH_PATH = "/mnt/scratch"
FIRST_SIGHT_SECONDS = 3  # an observer that sees nothing of a ready instance for so long is looking elsewhere
_ENDED = ("ready", "failed", "cancelled")


@dataclass
class Instance:
    """An instance whose provisioning job has ended."""

    id: str
    job: HttpResponse  # as it ended
    glimpse: Sighting = field(default_factory=Sighting)  # the last sight of it while the job ran

    @property
    def path(self) -> dict[str, str]:
        """Path parameters of the instance and its first profile."""
        return {"instanceId": self.id, "profileId": self.job.json.get("profileId", "")}


@dataclass(frozen=True)
class InstanceChange:
    """A step that was done to an instance, with what the observer saw just before it."""

    instance: Instance
    seen: Sighting | NotRun

    @property
    def before(self) -> Sighting:
        if isinstance(self.seen, NotRun):
            raise self.seen
        return self.seen


class Lifecycle(Deployment):
    """The steps that the runtime checks share. Each is taken once, when a check first needs it."""

    def __init__(self, target: Target, setup: Setup) -> None:
        super().__init__(target, setup)
        self.kind = KINDS[setup.environment]
        self.chosen = target.options.runtimes[self.kind]  # the image, or the executable
        self.observation = Observation(self)
        self.ended: dict[str, float] = {}  # when an instance was deleted, or its start failed
        self._was_stopped = False
        self._doomed: Instance | None = None
        target.defer(self._repair, before_cleanup=True)
        target.defer(self._sweep)

    def mark(self, purpose: str) -> str:
        return f"{self.target.run_id}-{purpose}"

    def _environment(self, purpose: str) -> Json:
        return {VARIABLE: {"value": self.mark(purpose)}}

    def _runtime(self) -> Json:
        runtime: Json = {"kind": self.kind, "environment": self._environment("provisioned")}
        if self.kind == "process":
            return runtime | ({"executable": self.chosen} if self.chosen else {})
        runtime |= {"image": self.chosen, "resources": {"cpu": CPU, "memory": MEMORY}}
        if self.observation.connected:  # only an observer could remove it if the target does not
            runtime["volumes"] = [
                {"name": "scratch", "mountPath": SCRATCH_PATH, "source": {"emptyDir": True}}
            ]
        return runtime | ({"kubernetes": {"namespace": self.setup.namespace}} if self.setup.namespace else {})

    async def _provision(self, purpose: str, *, observed: bool = False, **changes: Any) -> Instance:
        """Provision and wait for the job to end, however it ends."""
        name, runtime = self.target.name(purpose), self.target.allow_literal(self._runtime() | changes)
        body = {
            "owner": self.target.owner,
            "name": name,
            "runtime": runtime,
            "labels": {LABEL: self.target.run_id},
        }
        job = (await self.http.call("provisionUserInstance", json=body)).expect_ok()
        path, id, glimpse = {"jobId": job["id"]}, "", Sighting()

        async def read_job() -> HttpResponse:
            nonlocal id, glimpse
            job = (await self.http.call("getProvisioningJob", path)).expect_ok()
            looking = observed and self.observation.connected and job["phase"] not in _ENDED
            if looking and (id := id or await self._id_of(name)):
                glimpse = await self.observation.look(id) or glimpse
            return job

        job = await self.settled(read_job, lambda job: job["phase"] in _ENDED, self.setup.start_timeout)
        job.require(job["phase"] in _ENDED, "the job to end within --start-timeout", f"phase {job['phase']}")
        return Instance(job.json.get("instanceId") or id or await self._id_of(name), job, glimpse)

    async def _id_of(self, name: str) -> str:
        """Find an instance by its name: EDITH names it in its job only on success."""
        listed = await list_all(self.http, "listInstances") or []
        return next((item["id"] for item in listed if dig(item, "name") == name), "")

    async def _ready(self, purpose: str) -> Instance:
        instance = await self._provision(purpose)
        job = instance.job
        job.require(
            job["phase"] == "ready",
            "phase ready",
            f"phase {job['phase']}: {dig(job.json, 'error', 'detail')}",
        )
        if self.observation.connected:
            self.observation.observer.expect((await self.read(instance)).json.get("runtimeIdentity") or {})
            with contextlib.suppress(NotRun):
                seconds = min(self.setup.settle, FIRST_SIGHT_SECONDS)
                if not await self.settled(lambda: self.observation.look(instance.id), bool, seconds):
                    self.observation.lose_sight(instance.id)
        return instance

    async def read(self, instance: Instance) -> HttpResponse:
        return (await self.http.call("getInstance", instance.path)).expect_ok()

    async def status_becomes(self, instance: Instance, status: str) -> HttpResponse:
        return await self.target.poll(
            lambda: self.read(instance),
            until=lambda reply: reply["status"] == status,
            what=f"the instance to be {status}",
            seconds=self.setup.start_timeout,
        )

    async def only_unit(self, instance: Instance) -> Unit:
        """What runs for the instance, once that is one thing."""
        seen = await self.observation.wait(
            instance.id, lambda seen: len(seen.running) == 1, "one running runtime"
        )
        return seen.running[0]

    async def _change(self, instance: Instance) -> InstanceChange:
        try:
            return InstanceChange(instance, await self.observation.look(instance.id))
        except NotRun as unseen:
            return InstanceChange(instance, unseen)

    async def _act(self, instance: Instance, action: str, status: str = "ready") -> None:
        path = instance.path | {"action": action}
        reply = await self.http.call("changeInstanceState", path, timeout=self.setup.start_timeout)
        reply.expect_ok().require(reply["status"] != "failed", f"{action} to succeed", reply.text)
        await self.status_becomes(instance, status)

    async def _patch(self, instance: Instance, **runtime: Any) -> HttpResponse:
        body = {"runtime": self.target.allow_literal({"kind": self.kind, **runtime})}
        headers: dict[str, str | None] = {"If-Match": (await self.read(instance))["revision"]}
        timeout = self.setup.start_timeout
        return await self.http.call(
            "updateInstance", instance.path, json=body, headers=headers, timeout=timeout
        )

    async def delete(self, instance: Instance, **query: Any) -> InstanceChange:
        change = await self._change(instance)
        reply = await self.http.call(
            "deleteInstance", instance.path, query=query, timeout=self.setup.start_timeout
        )
        reply.expect_ok()
        self.ended[instance.id] = monotonic()
        return change

    @once
    async def provisioned(self) -> Instance:
        await self.observation.connect()
        return await self._ready("main")

    @once
    async def profiles(self) -> list[dict[str, str]]:
        """The paths of two new profiles, named by `mark("a")` and `mark("b")`."""
        instance, paths = await need(self.provisioned()), []
        for letter in "ab":
            body = {"name": self.mark(letter), "includeSkills": False}
            reply = (await self.http.call("createProfile", instance.path, json=body)).expect_ok()
            paths.append(instance.path | {"profileId": reply["id"]})
        return paths

    async def _with_data(self) -> InstanceChange:
        """The main instance, running, with profiles that the next step must keep."""
        await need(self.profiles())
        if self._was_stopped:
            await need(self.started())
        return await self._change(await self.provisioned())

    @once
    async def stopped(self) -> InstanceChange:
        change = await self._with_data()
        self._was_stopped = True
        await self._act(change.instance, "stop", "stopped")
        return change

    @once
    async def started(self) -> InstanceChange:
        change = await self._change((await need(self.stopped())).instance)
        await self._act(change.instance, "start")
        return change

    @once
    async def restarted(self) -> InstanceChange:
        change = await self._with_data()
        await self._act(change.instance, "restart")
        return change

    @once
    async def patched(self) -> InstanceChange:
        change = await self._with_data()
        (await self._patch(change.instance, environment=self._environment("patched"))).expect_ok()
        await self.status_becomes(change.instance, "ready")
        return change

    @once
    async def recovered(self) -> InstanceChange:
        self.target.state.guard.require("exec", "killing the runtime")
        change, observation = await self._with_data(), self.observation
        victims = {unit.name for unit in change.before.running}
        if not victims:
            raise Blocked("nothing was running that could be killed")
        await observation.on_instance(observation.observer.kill, change.instance.id)
        await observation.wait(change.instance.id, lambda seen: not victims & seen.names, "the kill to work")
        await self._act(change.instance, "reconcile")
        return change

    @once
    async def deleted(self) -> InstanceChange:
        return await self.delete(await need(self.provisioned()))

    @once
    async def retained(self) -> InstanceChange:
        _ = (await need(self.deleted())).before  # without an observer, nothing could remove what is kept
        return await self.delete(await need(self._ready("retained")), retainData=True)

    @once
    async def doomed(self) -> Instance:
        """An instance whose program prints its version and exits."""
        self.target.state.guard.require("exec", "a runtime with a command of its own")
        await need(self.deleted())
        program = [self.chosen or "hermes"] if self.kind == "process" else []
        instance = await self._provision("doomed", observed=True, command=[*program, "--version"])
        if not self.observation.connected:
            self.target.notes.append(
                f"No observer looked for what the failed start of {instance.id} left behind."
            )
        require(instance.job["phase"] == "failed", "the job to fail", f"phase {instance.job['phase']}")
        self._doomed, self.ended[instance.id] = instance, monotonic()
        return instance

    async def _repair(self) -> None:
        """Make the instance that never started deletable: EDITH 0.4.0 needs a patch to start it first."""
        instance = self._doomed
        entry = instance and self.target.state.ledger.get(instance.id, "instance")
        if instance and entry and not entry.gone:
            self.http = self.http.housekeeping()
            with contextlib.suppress(Failed, NotRun):
                if not (await self.http.call("deleteInstance", instance.path)).ok:
                    await self._patch(instance, command=[])

    async def _sweep(self) -> None:
        """After the target's own cleanup: remove retained data, and whatever it leaked."""
        for entry in self.target.state.ledger.entries("instance") if self.observation.connected else ():
            try:
                await self.observation.on_instance(self.observation.observer.sweep, entry.id)
            except NotRun as refused:
                self.target.state.leftovers.append(
                    Leftover("runtime", entry.id, f"not searched for: {refused.reason}")
                )
