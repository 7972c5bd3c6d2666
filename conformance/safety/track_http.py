"""Reads each successful reply for objects that the run has made or removed, and keeps the ledger true."""

from typing import Any

from .fields import dig
from .guard import Guard, origin
from .ledger import Entry
from .operation_call import DELETED_KIND, OperationRequest, far_end_facts, is_marked, pool_size, runtime_facts

# The collections at the top of the API, in which a run's objects lie among other people's.
LISTS = {
    "listPools": "pool",
    "listInstances": "instance",
    "listToolBundles": "bundle",
    "listMcpServers": "server",
    "listToolBindings": "binding",
    "listImageRecipes": "recipe",
    "listImageBuilds": "build",
    "listManagedImages": "image",
}
CREATES = {
    "createInstance": "job",  # its id is polled as a provisioning job
    "provisionUserInstance": "job",
    "createPool": "pool",
    "acquireInstanceLease": "lease",
    "createProfile": "profile",
    "createSession": "session",
    "submitTurn": "turn",
    "startProviderLogin": "login",
    "createImageRecipe": "recipe",
    "startImageBuild": "build",
    "createToolBundle": "bundle",
    "replaceToolBundle": "bundle",
    "createMcpServer": "server",
    "replaceMcpServer": "server",
    "createToolBinding": "binding",
}
_CHILD_LISTS = {"listProfiles": "profile", "listSessions": "session"}
_ENDED = ("ready", "succeeded", "failed", "cancelled")


class HttpTracker:
    """Enters and strikes out the objects of a control plane."""

    def __init__(self, guard: Guard) -> None:
        self.guard = guard
        self.ledger = guard.ledger

    def note(self, call: OperationRequest, document: Any) -> None:
        """Take in a 2xx reply."""
        name, ledger = call.operation.id, self.ledger
        if kind := DELETED_KIND.get(name):
            self.forget(kind, call.ids[f"{kind}Id"])
        elif kind := LISTS.get(name) or _CHILD_LISTS.get(name):
            items = dig(document, "items")
            for item in items if isinstance(items, list) else ():
                self._sort(call, kind, item)
        elif kind := CREATES.get(name):
            self._created(call, kind, document)
        elif name == "actOnSession":
            self._created(call, "session", document)
        elif name == "getProvisioningJob" and (job := ledger.get(call.ids["jobId"], "job")):
            self._follow_job(job, document)
        elif name == "getImageBuild" and (build := ledger.get(call.ids["buildId"], "build")):
            self._follow_build(build, document)
        elif name == "updatePool":
            self._update("pool", call.ids["poolId"], size=pool_size(document))
        elif name == "updateInstance" and (moved := origin(dig(call.body, "runtime", "endpoint"))):
            self._update("instance", call.ids["instanceId"], origin=moved)

    def forget(self, kind: str, id: str) -> None:
        """An object is gone, and with it what lay under it. Pool members and bindings are checked apart."""
        self.ledger.remove(id, kind)
        if kind in ("instance", "profile", "session", "pool"):
            for entry in self.ledger.alive():
                if entry.path.get(f"{kind}Id") == id:
                    self.ledger.remove(entry.id, entry.kind)

    def _add(self, kind: str, id: Any, path: dict[str, str], who: str, **facts: Any) -> Entry | None:
        """A target may answer a create with an object that it already had: that one is not ours."""
        if not isinstance(id, str) or not id or (kind, id) in self.guard.existing:
            return None
        return self.ledger.add(kind, id, path, who, **facts)

    def _update(self, kind: str, id: str, **facts: Any) -> None:
        if self.ledger.owns(id, kind):
            self.ledger.add(kind, id, **facts)

    def _is_private(self, call: OperationRequest) -> bool:
        return self.guard.trust_in(call.ids["instanceId"]).private

    def _created(self, call: OperationRequest, kind: str, document: Any) -> None:
        body, facts = call.body, _facts(kind, call.body)
        path = {name: id for name, id in call.ids.items() if name != f"{kind}Id"}
        if kind == "job":
            profile = dig(body, "bootstrap", "profile", "name")
            facts = runtime_facts(dig(body, "runtime")) | {"makes_profile": profile not in (None, "default")}
        elif kind == "profile" and dig(body, "name") == "default" and not self._is_private(call):
            return  # only a record of the runtime's own profile
        entry = self._add(kind, dig(document, "id"), path, call.who, **facts)
        if entry is None:
            return
        if kind == "job":
            self._follow_job(entry, document)
        elif kind == "build":
            self._follow_build(entry, document)
        elif kind == "lease" and (pool := self.ledger.get(call.ids["poolId"], "pool")):
            made = dig(body, "profile", "name") not in (None, "default")
            self._instance_from(pool, document, makes_profile=made, pool=pool.id)
        elif kind == "session":
            self._native_ids(entry, document)
        elif kind == "turn":
            for parent in ("session", "profile"):
                self._update(parent, call.ids[f"{parent}Id"], prompted=True)

    def _native_ids(self, session: Entry, document: Any) -> None:
        for field in ("nativeSessionId", "stored_session_id"):
            self._add("stored", dig(document, field), session.ids, session.who)

    def _follow_job(self, job: Entry, document: Any) -> None:
        made = self._instance_from(job, document, makes_profile=job.facts.get("makes_profile", False))
        if build := self._add("build", dig(document, "imageBuildId"), {}, job.who):
            self._add("image", dig(document, "managedImageId"), {}, build.who)
        if made:
            self.ledger.add("job", job.id, instance=document["instanceId"], size=0)  # the instance counts now
        if (dig(document, "phase") or dig(document, "status")) in _ENDED:
            self.ledger.remove(job.id, "job")

    def _follow_build(self, build: Entry, document: Any) -> None:
        self._add("image", dig(document, "imageId"), {}, build.who)
        if dig(document, "status") in _ENDED:
            self.ledger.add("build", build.id, ended=True)

    def _instance_from(self, source: Entry, document: Any, *, makes_profile: bool, **facts: Any) -> bool:
        """Adopt the instance and the profile that a job or a lease names."""
        id = dig(document, "instanceId")
        if id == "pending":  # EDITH 0.4.0's word for "not made yet"
            return False
        if not self.ledger.owns(id, "instance"):
            facts |= {name: source.facts.get(name) for name in ("runtime", "origin")}
            if not self._add("instance", id, {}, source.who, **facts):
                return False
        if makes_profile or self.guard.trust_in(id).private:
            self._add("profile", dig(document, "profileId"), {"instanceId": id}, source.who)
        return True

    def _sort(self, call: OperationRequest, kind: str, item: Any) -> None:
        """Decide whose a listed object is."""
        id, ledger = dig(item, "id"), self.ledger
        if not isinstance(id, str) or ledger.owns(id, kind) or (kind, id) in self.guard.existing:
            return
        pool = dig(item, "poolId") if ledger.owns(dig(item, "poolId"), "pool") else None
        if call.ids:
            inside = all(dig(item, name) == parent for name, parent in call.ids.items())
            ours = inside and (is_marked(item, ledger.run_id) or self._is_private(call))
        else:
            ours = pool or ledger.owns(item.get("bundleId"), "bundle") or is_marked(item, ledger.run_id)
        if not ours:
            self.guard.foreign.add(id)
            return
        facts = (
            runtime_facts(item.get("runtime")) | {"pool": pool} if kind == "instance" else _facts(kind, item)
        )
        if (entry := self._add(kind, id, call.ids, call.who, **facts)) and kind == "session":
            self._native_ids(entry, item)


def _facts(kind: str, spec: Any) -> dict[str, Any]:
    """What the ledger keeps of an object, from the body that made it or from its entry in a list."""
    if kind == "pool":
        return runtime_facts(dig(spec, "template", "runtime")) | {"size": pool_size(spec)}
    if kind == "binding":
        return {"bundle": str(dig(spec, "bundleId")), "instance": str(dig(spec, "scope", "instanceId"))}
    return far_end_facts(spec) if kind in ("bundle", "server") else {}
