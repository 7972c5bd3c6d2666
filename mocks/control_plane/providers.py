"""Runtime providers: what stands behind an instance of each kind.

By default nothing is executed: `external` adopts an endpoint, and every other kind is simulated
by a gateway in this process. `Settings.providers` replaces or disables a kind.
"""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from copy import deepcopy
from hashlib import sha256
from typing import NamedTuple, Protocol
from urllib.parse import urlsplit

from ..core.environment import Environment
from ..core.tokens import new_secret
from ..gateway import Gateway, Profile
from .documents import digest
from .problems import Problem
from .stores import Document, Principal, Store

KINDS = ("external", "process", "container", "kubernetes", "nous_cloud")
SIMULATED_PATH = "/runtimes/{instanceId}/api/ws"
_TRANSPORTS = {"ws": "websocket", "wss": "websocket", "http": "http", "https": "http"}


class Started(NamedTuple):
    """A running runtime: its RuntimeIdentity, and its `transports` and `authorization`."""

    identity: Document
    connection: Document


class RuntimeProvider(Protocol):
    """Starts, stops and removes the runtimes of one kind.

    Each `instance` has its `runtime`, `runtimeIdentity` and `connection` with their secrets.
    An exception fails the job or the request, with its message as the detail.
    """

    async def provision(self, instance_id: str, runtime: Document, labels: Document) -> Started:
        """Create and start. Called again for one id after a crash, it must make no second one."""
        ...

    async def start(self, instance: Document) -> Started: ...

    async def stop(self, instance: Document) -> None: ...

    async def update(self, instance: Document, runtime: Document) -> Started: ...

    async def delete(self, instance: Document, retain_data: bool) -> None:
        """Also called for an instance that never started, and so has no identity."""
        ...

    async def aclose(self) -> None: ...


class External:
    """Adopts `runtime.endpoint`. It creates, probes and removes nothing."""

    async def provision(self, instance_id: str, runtime: Document, labels: Document) -> Started:
        endpoint = runtime.get("endpoint")
        connection = {
            "transports": [{"kind": _transport(endpoint), "url": endpoint}],
            "authorization": runtime.get("authorization") or {"scheme": "none"},
        }
        return Started({"provider": "external", "endpoint": endpoint}, connection)

    async def start(self, instance: Document) -> Started:
        return await self.update(instance, instance["runtime"])

    async def stop(self, instance: Document) -> None:
        return

    async def update(self, instance: Document, runtime: Document) -> Started:
        return await self.provision(instance["id"], runtime, instance["labels"])

    async def delete(self, instance: Document, retain_data: bool) -> None:
        return

    async def aclose(self) -> None:
        return


class Simulated(External):
    """Gives each instance a mock gateway, made on first use, and a plausible identity."""

    def __init__(self, env: Environment, new_gateway: Callable[[str], Gateway]) -> None:
        """`new_gateway` makes one that the given token opens."""
        self._env, self._new_gateway = env, new_gateway
        self._gateways: dict[str, Gateway] = {}
        self.tokens: dict[str, str] = {}  # of the instances that this process has running

    def gateway(self, instance_id: str) -> Gateway:
        if instance_id not in self._gateways:
            token = self.tokens.get(instance_id) or new_secret(self._env)
            self._gateways[instance_id] = self._new_gateway(token)
        return self._gateways[instance_id]

    def gateway_of(self, instance: Document, store: Store) -> Gateway:
        """A database outlives the gateways, so a new one gets the instance's stored profiles back."""
        is_new = instance["id"] not in self._gateways
        gateway = self.gateway(instance["id"])
        if is_new and "_connection" in instance:
            gateway.token = instance["_connection"]["authorization"]["token"]
            owner = Principal(instance["owner"]["tenantId"], instance["owner"]["subjectId"])
            for stored in store.find(owner, "profile", {"instanceId": instance["id"]}):
                name = str(stored["name"]).lower()
                gateway.home.profiles.setdefault(name, Profile(name, deepcopy(gateway.home.default.config)))
        return gateway

    async def provision(self, instance_id: str, runtime: Document, labels: Document) -> Started:
        origin = "ws" + self._env.public_url.removeprefix("http")
        token = self.tokens.setdefault(instance_id, new_secret(self._env))
        connection = {
            "transports": [
                {"kind": "websocket", "url": origin + SIMULATED_PATH.format(instanceId=instance_id)}
            ],
            "authorization": {"scheme": "bearer", "token": token},
        }
        return Started(_identity(instance_id, runtime), connection)

    async def start(self, instance: Document) -> Started:
        self.tokens[instance["id"]] = instance["connection"]["authorization"]["token"]
        return await self.provision(instance["id"], instance["runtime"], instance["labels"])

    async def stop(self, instance: Document) -> None:
        self.tokens.pop(instance["id"], None)
        if gateway := self._gateways.get(instance["id"]):
            gateway.restart()

    async def update(self, instance: Document, runtime: Document) -> Started:
        await self.stop(instance)
        return await self.start(instance | {"runtime": runtime})

    async def delete(self, instance: Document, retain_data: bool) -> None:
        await self.stop(instance)
        self._gateways.pop(instance["id"], None)


def _transport(endpoint: object) -> str:
    with suppress(ValueError):
        address = urlsplit(str(endpoint))
        if address.scheme in _TRANSPORTS and address.hostname:
            return _TRANSPORTS[address.scheme]
    raise Problem(422, "Invalid endpoint", "An external runtime needs a ws, wss, http or https endpoint")


def _identity(instance_id: str, runtime: Document) -> Document:
    kind, name = runtime["kind"], "hermes-" + instance_id.replace("_", "-")
    mark = sha256(instance_id.encode()).hexdigest()
    identity: Document = {"provider": kind}
    if kind == "process":
        # Above Linux's highest process id, so that a client which signals it harms nothing.
        identity["processId"] = 2**22 + 1 + int(mark[:6], 16)
    elif kind == "container":
        identity |= {"containerId": mark, "containerName": f"edith-{name}"}
    elif kind == "kubernetes":
        namespace = runtime.get("kubernetes", {}).get("namespace", "hermes-runtimes")
        identity |= {
            "namespace": namespace,
            "workloadKind": "Deployment",
            "workloadName": name,
            "podName": f"{name}-{mark[:5]}",
            "podUid": "-".join((mark[:8], mark[8:12], mark[12:16], mark[16:20], mark[20:32])),
            "serviceDnsName": f"{name}.{namespace}.svc",
        }
    if kind in ("container", "kubernetes"):
        image = runtime.get("image", "")
        pinned = image.partition("@")[2]
        identity |= {"image": image, "imageDigest": pinned or digest(image)}
    return identity
