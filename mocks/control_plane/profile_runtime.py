"""One profile on one instance: where the control plane's native calls go."""

from typing import Any

from ..core.registry import rule
from .call import OperationCall, Scope
from .link import Frame, Link, result_of
from .problems import Problem
from .stores import Document


class ProfileRuntime:
    """Makes native calls as one profile of one instance."""

    def __init__(self, scope: Scope, instance: Document, profile: Document) -> None:
        self.scope, self.env = scope, scope.env
        self.instance, self.profile = instance, profile

    @classmethod
    def find(cls, scope: Scope, ids: Document) -> "ProfileRuntime":
        """Return the profile that `instanceId` and `profileId` name, or raise a 404."""
        instance = scope.get("instance", ids["instanceId"])
        return cls(scope, instance, scope.get("profile", ids["profileId"], instanceId=instance["id"]))

    @classmethod
    def of(cls, call: OperationCall) -> "ProfileRuntime":
        return cls.find(call, call.path)

    @property
    def ids(self) -> dict[str, str]:
        return {"instanceId": self.instance["id"], "profileId": self.profile["id"]}

    @property
    def link(self) -> Link:
        return self.scope.plane.links.get(self.instance)

    def ready(self) -> "ProfileRuntime":
        require_ready(self.scope, self.instance)
        return self

    def add(self, kind: str, document: Document) -> Document:
        """Store a child, unless the profile was deleted while the gateway was answering."""
        self.scope.get("profile", self.profile["id"])
        return self.scope.add(kind, document)

    def bindings(self) -> list[Document]:
        return self.scope.find("tool_binding", profileId=self.profile["id"], status="active")

    def takes_profile(self, method: str) -> bool:
        declared = self.env.contracts.methods.get(method)
        return declared is not None and declared.takes_profile

    @rule
    def with_profile(self, method: str, params: Frame) -> Frame:
        """The params, with `profile` overwritten if the method's schema has it."""
        return {**params, "profile": self.profile["name"]} if self.takes_profile(method) else params

    async def call(self, method: str, /, **params: Any) -> Frame:
        return result_of(await self.link.request(method, self.with_profile(method, params)), method)


@rule
def require_ready(scope: Scope, instance: Document) -> None:
    """Raise a 409 unless the instance is ready."""
    if instance["status"] != "ready":
        raise Problem(409, "Instance unavailable", f"The instance is {instance['status']}, not ready")
