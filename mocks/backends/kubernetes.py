"""Runs each instance as a Deployment of Hermes and the runtime bridge, in one namespace."""

import base64
import socket
from collections.abc import Collection, Mapping

from ...contracts.kube_client import Cluster, Forward
from ..control_plane.providers import Started
from ..core.registry import rule
from . import manifests, policy
from .base import Exited, Json, RealProvider
from .manifests import BRIDGE_PORT, GENERATION, name_of

PLACEMENT = ("namespace", "serviceAccountName", "imagePullPolicy", "storageClassName", "persistentVolumeSize")


def _is_ready(pod: Json) -> bool:
    return any(
        (each["type"], each["status"]) == ("Ready", "True") for each in pod["status"].get("conditions", [])
    )


class KubernetesProvider(RealProvider):
    """The back end of the runtime kind `kubernetes`."""

    def __init__(self, images: Collection[str], bridge_image: str, namespace: str) -> None:
        super().__init__()
        self.images = images
        self.bridge_image = bridge_image
        self.cluster = Cluster(namespace)
        self._forwards: dict[str, Forward] = {}

    def permit(self, runtime: Json) -> None:
        policy.check_container(runtime, self.images, "kubernetes")
        placement = runtime.get("kubernetes") or {}
        policy.only_fields(placement, PLACEMENT, "runtime.kubernetes")
        for field, value in (
            ("namespace", self.cluster.namespace),
            ("serviceAccountName", manifests.SERVICE_ACCOUNT),
        ):
            policy.one_of(placement.get(field), [value], f"runtime.kubernetes.{field}")

    def reach(self, instance: Json) -> Json:
        """The connection that the mock itself uses. It is outside the cluster, so it forwards a port."""
        id = instance["id"]

        def dial() -> socket.socket:
            return self.cluster.dial(self._current_pods(id)[0]["metadata"]["name"], BRIDGE_PORT)

        if id not in self._forwards:
            self._forwards[id] = Forward(dial)
        return {
            **instance.get("_connection", {}),
            "transports": [{"kind": "http", "url": self._forwards[id].origin}],
        }

    @rule
    def objects(self, id: str, runtime: Json, labels: Mapping[str, str]) -> dict[str, Json]:
        """The instance's objects by kind, in the order of their creation."""
        return {
            "Secret": manifests.secret(id),
            "PersistentVolumeClaim": manifests.claim(id, runtime),
            "Deployment": manifests.deployment(id, runtime, labels, self.bridge_image),
            "Service": manifests.service(id),
        }

    def create(self, id: str, runtime: Json, labels: Mapping[str, str]) -> None:
        for kind, manifest in self.objects(id, runtime, labels).items():
            exists = not self.cluster.attempt("create", kind, 409, body=manifest)
            if exists and kind in ("Secret", "Deployment"):
                self.cluster.call("replace", kind, name=manifest["metadata"]["name"], body=manifest)

    def _scale(self, id: str, replicas: int) -> bool:
        change = [{"op": "replace", "path": "/spec/replicas", "value": replicas}]
        return bool(self.cluster.attempt("patch", "Deployment", 404, name=name_of(id), body=change))

    def resume(self, instance: Json) -> None:
        if not self._scale(instance["id"], 1):
            self.create(instance["id"], instance["runtime"], instance.get("labels") or {})

    def _pods(self, id: str) -> list[Json]:
        return self.cluster.call("list", "Pod", label_selector=f"{manifests.ID_LABEL}={id}")["items"]

    def _current_pods(self, id: str) -> list[Json]:
        template = self.cluster.call("read", "Deployment", name=name_of(id))["spec"]["template"]
        return [
            pod
            for pod in self._pods(id)
            if "deletionTimestamp" not in pod["metadata"]
            and pod["metadata"]["annotations"][GENERATION] == template["metadata"]["annotations"][GENERATION]
        ]

    def probe(self, id: str) -> Started | None:
        for pod in self._current_pods(id):
            statuses = {status["name"]: status for status in pod["status"].get("containerStatuses", [])}
            if _is_ready(pod):
                return self._started_as(id, pod, statuses["hermes"]["imageID"])
            for name, status in statuses.items():
                if ended := status["state"].get("terminated"):
                    raise Exited(f"its container {name} exited with {ended['exitCode']}")
        return None

    def _started_as(self, id: str, pod: Json, image_id: str) -> Started:
        host = f"{name_of(id)}.{self.cluster.namespace}.svc"
        identity = {
            "provider": "kubernetes",
            "namespace": self.cluster.namespace,
            "workloadKind": "Deployment",
            "workloadName": name_of(id),
            "podName": pod["metadata"]["name"],
            "podUid": pod["metadata"]["uid"],
            "serviceDnsName": host,
            "image": pod["spec"]["containers"][0]["image"],
            "imageDigest": image_id.rpartition("@")[2],
        }
        token = self.cluster.call("read", "Secret", name=f"{name_of(id)}-auth")["data"][manifests.TOKEN_KEY]
        url = f"http://{host}:{BRIDGE_PORT}"
        connection = {
            "transports": [{"kind": "http", "url": url}, {"kind": "sse", "url": f"{url}/events"}],
            "authorization": {"scheme": "bearer", "token": base64.b64decode(token).decode()},
        }
        return Started(identity, connection)

    def halt(self, id: str) -> None:
        self._scale(id, 0)

    def is_running(self, id: str) -> bool:
        return bool(self._pods(id))

    def remove(self, kind: str, name: str) -> None:
        self.cluster.attempt("delete", kind, 404, name=name)

    def remove_runtime(self, id: str) -> None:
        if forward := self._forwards.pop(id, None):
            forward.close()
        self.remove("Service", name_of(id))
        self.remove("Deployment", name_of(id))
        self.remove("Secret", f"{name_of(id)}-auth")

    def remove_data(self, id: str) -> None:
        self.remove("PersistentVolumeClaim", f"{name_of(id)}-data")
