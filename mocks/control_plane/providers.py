"""Runtime providers: what stands behind an instance of each kind.

By default nothing is executed: `external` adopts an endpoint, and every other kind is simulated
by a gateway in this process. `Settings.providers` replaces or disables a kind.
"""

from __future__ import annotations

from hashlib import sha256
from typing import TYPE_CHECKING, NamedTuple, Protocol
from urllib.parse import urlsplit

from ..gateway import Gateway
from .documents import digest
from .problems import Problem
from .stores import Document

if TYPE_CHECKING:
    from ..core import Mock

KINDS = ("external", "process", "container", "kubernetes", "nous_cloud")
SIMULATED_PATH = "/runtimes/{instanceId}"
_TRANSPORTS = {"ws": "websocket", "wss": "websocket", "http": "http", "https": "http"}


class Started(NamedTuple):
    """A running runtime: its RuntimeIdentity, and its `transports` and `authorization`."""

    identity: Document
    connection: Document


class Provider(Protocol):
    """Each `instance` has its `runtime`, `runtimeIdentity` and `connection` with their secrets.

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
        address = urlsplit(endpoint if isinstance(endpoint, str) else "")
        if address.scheme not in _TRANSPORTS or not address.hostname:
            raise Problem(
                422, "Invalid endpoint", "An external runtime needs a ws, wss, http or https endpoint"
            )
        connection = {
            "transports": [{"kind": _TRANSPORTS[address.scheme], "url": endpoint}],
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

    def __init__(self, mock: Mock) -> None:
        self._mock = mock
        self._gateways: dict[str, Gateway] = {}

    def gateway(self, instance_id: str) -> Gateway:
        if instance_id not in self._gateways:
            self._gateways[instance_id] = Gateway(self._mock)
        return self._gateways[instance_id]

    async def provision(self, instance_id: str, runtime: Document, labels: Document) -> Started:
        origin = "ws" + self._mock.public_url.removeprefix("http")
        url = f"{origin}{SIMULATED_PATH.format(instanceId=instance_id)}/api/ws"
        connection = {
            "transports": [{"kind": "websocket", "url": url}],
            "authorization": {"scheme": "bearer", "token": self._mock.ids.hex()},
        }
        return Started(_identity(instance_id, runtime), connection)

    async def stop(self, instance: Document) -> None:
        if gateway := self._gateways.get(instance["id"]):
            await gateway.restart()

    async def update(self, instance: Document, runtime: Document) -> Started:
        await self.stop(instance)
        return await super().update(instance, runtime)

    async def start(self, instance: Document) -> Started:
        return Started(instance["runtimeIdentity"], instance["connection"])

    async def delete(self, instance: Document, retain_data: bool) -> None:
        if gateway := self._gateways.pop(instance["id"], None):
            await gateway.close()

    async def aclose(self) -> None:
        while self._gateways:
            await self._gateways.popitem()[1].close()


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
