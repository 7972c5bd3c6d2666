"""The life of an instance, as steps through the public API. It is the same for every runtime.

Only one runtime exists at a time: the main instance, then one deleted with `retainData`, then one
that fails to start.
"""

import asyncio
import contextlib
import time
from dataclasses import dataclass, field
from typing import Any

from ....reports import Leftover
from ...cleanup.inventory import list_all
from ...clients.http_response import HttpResponse
from ...clients.target import Target
from ...engine.check import Blocked, Failed, NotRun
from ...safety.fields import dig
from .observation import Observation
from .observers.base import Json, Sighting, Unit
from .setup import KINDS, Setup
from .steps import POLL_SECONDS, Deployment, need, require, step

VARIABLE, LABEL = "TESTKIT_MARK", "testkit-run"
CPU, MEMORY = "900m", "1536Mi"
SCRATCH_PATH = "/mnt/scratch"
FIRST_SIGHT_SECONDS = 3  # an observer that sees nothing of a ready instance for so long is looking elsewhere
_ENDED = ("ready", "failed", "cancelled")


@dataclass
class Instance:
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
    def __init__(self, target: Target, setup: Setup) -> None:
        super().__init__(target, setup)
        self.kind = KINDS[setup.environment]
        self.chosen = target.options.runtimes[self.kind]  # the image, or the executable
        self.watcher = Observation(self)
        target.defer(self._repair, before_cleanup=True)
        target.defer(self._sweep)

    def mark(self, stage: str) -> str:
        return f"{self.target.run_id}-{stage}"

    def _environment(self, stage: str) -> Json:
        return {VARIABLE: {"value": self.mark(stage)}}

    def _runtime(self) -> Json:
        runtime: Json = {"kind": self.kind, "environment": self._environment("provisioned")}
        if self.kind == "process":
            return runtime | ({"executable": self.chosen} if self.chosen else {})
        runtime |= {"image": self.chosen, "resources": {"cpu": CPU, "memory": MEMORY}}
        if self.watcher.connected:  # only an observer could remove it if the target does not
            runtime["volumes"] = [
                {"name": "scratch", "mountPath": SCRATCH_PATH, "source": {"emptyDir": True}}
            ]
        return runtime | ({"kubernetes": {"namespace": self.setup.namespace}} if self.setup.namespace else {})

    async def _provision(self, purpose: str, *, watched: bool = False, **changes: Any) -> Instance:
        """Provision and wait for the job to end, however it ends."""
        name, runtime = self.target.name(purpose), self.target.safe(self._runtime() | changes)
        body = {
            "owner": self.target.owner,
            "name": name,
            "runtime": runtime,
            "labels": {LABEL: self.target.run_id},
        }
        job = (await self.http.call("provisionUserInstance", json=body)).expect_ok()
        path, id, glimpse = {"jobId": job["id"]}, "", Sighting()
        deadline = time.monotonic() + self.setup.start_timeout
        while (job := (await self.http.call("getProvisioningJob", path)).expect_ok())["phase"] not in _ENDED:
            job.require(
                time.monotonic() < deadline, "the job to end within --start-timeout", f"phase {job['phase']}"
            )
            if watched and self.watcher.connected and (id := id or await self._id_of(name)):
                glimpse = await self.watcher.look(id) or glimpse
            await asyncio.sleep(POLL_SECONDS)
        return Instance(job.json.get("instanceId") or id or await self._id_of(name), job, glimpse)

    async def _id_of(self, name: str) -> str:
        """EDITH names an instance in its job only on success."""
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
        if self.watcher.connected:
            self.watcher.observer.expect((await self.read(instance)).json.get("runtimeIdentity") or {})
            with contextlib.suppress(NotRun):
                seconds = min(self.setup.settle, FIRST_SIGHT_SECONDS)
                if not await self.settled(lambda: self.watcher.look(instance.id), bool, seconds):
                    self.watcher.lose_sight(instance.id)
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
        seen = await self.watcher.wait(
            instance.id, lambda seen: len(seen.running) == 1, "one running runtime"
        )
        return seen.running[0]

    async def _change(self, instance: Instance) -> InstanceChange:
        try:
            return InstanceChange(instance, await self.watcher.look(instance.id))
        except NotRun as unseen:
            return InstanceChange(instance, unseen)

    async def _act(self, instance: Instance, action: str, status: str = "ready") -> None:
        path = instance.path | {"action": action}
        reply = await self.http.call("changeInstanceState", path, timeout=self.setup.start_timeout)
        reply.expect_ok().require(reply["status"] != "failed", f"{action} to succeed", reply.text)
        await self.status_becomes(instance, status)

    async def _patch(self, instance: Instance, **runtime: Any) -> HttpResponse:
        body = {"runtime": self.target.safe({"kind": self.kind, **runtime})}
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
        return change

    @step
    async def provisioned(self) -> Instance:
        await self.watcher.connect()
        return await self._ready("main")

    @step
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
        if Lifecycle.stopped.__qualname__ in self.taken:
            await need(self.started())
        return await self._change(await self.provisioned())

    @step
    async def stopped(self) -> InstanceChange:
        change = await self._with_data()
        await self._act(change.instance, "stop", "stopped")
        return change

    @step
    async def started(self) -> InstanceChange:
        change = await self._change((await need(self.stopped())).instance)
        await self._act(change.instance, "start")
        return change

    @step
    async def restarted(self) -> InstanceChange:
        change = await self._with_data()
        await self._act(change.instance, "restart")
        return change

    @step
    async def patched(self) -> InstanceChange:
        change = await self._with_data()
        (await self._patch(change.instance, environment=self._environment("patched"))).expect_ok()
        await self.status_becomes(change.instance, "ready")
        return change

    @step
    async def recovered(self) -> InstanceChange:
        self.target.guard.require("exec", "killing the runtime")
        change, watcher = await self._with_data(), self.watcher
        victims = {unit.name for unit in change.before.running}
        if not victims:
            raise Blocked("nothing was running that could be killed")
        await watcher.on_instance(watcher.observer.kill, change.instance.id)
        await watcher.wait(change.instance.id, lambda seen: not victims & seen.names, "the kill to work")
        await self._act(change.instance, "reconcile")
        return change

    @step
    async def deleted(self) -> InstanceChange:
        return await self.delete(await need(self.provisioned()))

    @step
    async def retained(self) -> InstanceChange:
        _ = (await need(self.deleted())).before  # without an observer, nothing could remove what is kept
        return await self.delete(await need(self._ready("retained")), retainData=True)

    @step
    async def doomed(self) -> Instance:
        """An instance whose program prints its version and exits."""
        self.target.guard.require("exec", "a runtime with a command of its own")
        await need(self.deleted())
        program = [self.chosen or "hermes"] if self.kind == "process" else []
        instance = await self._provision("doomed", watched=True, command=[*program, "--version"])
        if not self.watcher.connected:
            self.target.notes.append(
                f"No observer looked for what the failed start of {instance.id} left behind."
            )
        require(instance.job["phase"] == "failed", "the job to fail", f"phase {instance.job['phase']}")
        return instance

    async def _repair(self) -> None:
        """EDITH 0.4.0 deletes an instance that never started only after a patch has started it."""
        instance = self.taken.get(Lifecycle.doomed.__qualname__)
        entry = self.target.ledger.get(instance.id, "instance") if isinstance(instance, Instance) else None
        if instance and entry and not entry.gone:
            self.http = self.http.unwatched()
            with contextlib.suppress(Failed, NotRun):
                if not (await self.http.call("deleteInstance", instance.path)).ok:
                    await self._patch(instance, command=[])

    async def _sweep(self) -> None:
        """After the target's own cleanup: remove retained data, and whatever it leaked."""
        for entry in self.target.ledger.entries("instance") if self.watcher.connected else ():
            try:
                await self.watcher.on_instance(self.watcher.observer.sweep, entry.id)
            except NotRun as refused:
                self.target.leftovers.append(
                    Leftover("runtime", entry.id, f"not searched for: {refused.reason}")
                )
