"""Two instances with their profiles and sessions."""

from dataclasses import dataclass, field
from typing import Any

from hypothesis import strategies as st
from hypothesis.stateful import initialize, invariant, rule

from ....engine.check import Failed
from ....generation.worker import Machine, blocking, step
from ....resources import Resource, ResourceFactory
from ....resources.instances import act, becomes, patch

WHICH = st.integers(0, 1)
LABELS = st.dictionaries(st.sampled_from("abc"), st.sampled_from("12"), min_size=1, max_size=2)


@dataclass
class ExpectedInstance:
    """What one instance should be."""

    resource: Resource
    profile_ids: set[Any]
    status: str = "ready"
    labels: dict[str, str] = field(default_factory=dict)
    spent_revisions: list[object] = field(default_factory=list)
    sessions: dict[Resource, set[str]] = field(default_factory=dict)  # by the profile that a step made


class Instances(Machine):
    """Changes two instances step by step. A step that makes no sense in the present state does nothing."""

    def __init__(self, factory: ResourceFactory, *, has_runtime: bool) -> None:
        super().__init__()
        self.has_runtime = has_runtime  # without one, no profile or session can be made
        self.factory, self.http = factory, factory.http
        self.instances: dict[int, ExpectedInstance] = {}
        self.last = "provisionUserInstance"  # the operation to blame for a wrong state
        self.verified = ""  # what was expected when it was last compared

    async def _instance(self, which: int) -> ExpectedInstance:
        if which not in self.instances:
            resource = await self.factory.fresh("instance")
            listed = await self.factory.listed("listProfiles", resource.path)
            self.instances[which] = ExpectedInstance(resource, {item.get("id") for item in listed})
        return self.instances[which]

    async def _add_profile(self, instance: ExpectedInstance) -> Resource:
        profile = await self.factory.fresh("profile", instance.resource)
        instance.profile_ids.add(profile.id)
        instance.sessions[profile] = set()
        return profile

    @initialize()
    @blocking
    async def begin(self) -> None:
        instance = await self._instance(0)
        if self.has_runtime:
            await self._add_profile(instance)

    @rule(which=WHICH, labels=LABELS)
    @step
    async def label(self, which: int, labels: dict[str, str]) -> None:
        instance, self.last = await self._instance(which), "updateInstance"
        revision = (await self.factory.read(instance.resource)).get("revision")
        (await patch(self.factory, instance.resource, {"labels": labels}, revision)).expect_ok(
            "If-Match is current"
        )
        instance.labels |= labels
        instance.spent_revisions.append(revision)
        stale = await patch(
            self.factory, instance.resource, {"labels": {"a": "stale"}}, instance.spent_revisions[0]
        )
        stale.expect_refusal("If-Match is an earlier revision")

    @rule(which=WHICH, action=st.sampled_from(["stop", "start"]))
    @step
    async def act(self, which: int, action: str) -> None:
        instance, self.last = await self._instance(which), "changeInstanceState"
        if (instance.status == "stopped") == (action == "start"):
            (await act(self.factory, instance.resource, action)).expect_ok(f"it is {instance.status}")
            instance.status = "stopped" if action == "stop" else "ready"
            await becomes(self.factory, instance.resource, instance.status, self.last)

    @rule(which=WHICH)
    @step
    async def add_profile(self, which: int) -> None:
        instance, self.last = await self._instance(which), "createProfile"
        if instance.status == "ready" and self.has_runtime:
            await self._add_profile(instance)

    @rule(which=WHICH)
    @step
    async def add_session(self, which: int) -> None:
        instance, self.last = await self._instance(which), "createSession"
        if instance.status == "ready" and self.has_runtime:
            profile = next(iter(instance.sessions), None) or await self._add_profile(instance)
            instance.sessions[profile].add((await self.factory.fresh("session", profile)).id)

    @rule(which=WHICH)
    @step
    async def delete_unused_profile(self, which: int) -> None:
        instance, self.last = await self._instance(which), "deleteProfile"
        profile = next((profile for profile, ids in instance.sessions.items() if not ids), None)
        if profile and instance.status == "ready":
            (await self.http.call("deleteProfile", profile.path)).expect_ok("the profile is unused")
            instance.profile_ids.remove(profile.id)
            del instance.sessions[profile]

    @rule(which=WHICH)
    @step
    async def delete(self, which: int) -> None:
        if instance := self.instances.pop(which, None):
            self.last = "deleteInstance"
            (await self.http.call(self.last, instance.resource.path)).expect_ok(f"it is {instance.status}")
            await becomes(self.factory, instance.resource, None, self.last)

    @invariant()
    @blocking
    async def everything_reads_back(self) -> None:
        if (expected := repr(self.instances)) == self.verified:  # the step did nothing
            return
        self.verified = expected
        for instance in self.instances.values():
            read = await self.http.call("getInstance", instance.resource.path)
            labels = {key: value for key, value in (read.get("labels") or {}).items() if key in tuple("abc")}
            seen, wanted = (read.get("status"), labels), (instance.status, instance.labels)
            read.require(seen == wanted, f"status and labels {wanted}", f"{seen}", subject=self.last)
            await self._lists("listProfiles", instance.resource, instance.profile_ids)
            for profile, ids in instance.sessions.items():
                await self._lists("listSessions", profile, ids)

    async def _lists(self, operation: str, parent: Resource, ids: set[Any]) -> None:
        listed = [item.get("id") for item in await self.factory.listed(operation, parent.path)]
        if len(listed) != len(ids) or set(listed) != ids:
            seen = f"{len(listed)}, of which {len(ids.intersection(listed))} are those"
            raise Failed(f"{operation} to give the {len(ids)} that were made", seen, subject=self.last)

    async def close(self) -> None:
        for instance in self.instances.values():
            await self.factory.remove(instance.resource)
