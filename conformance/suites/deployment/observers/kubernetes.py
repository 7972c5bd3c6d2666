"""Finds an instance in the cluster that kubectl would use: four objects by name, and pods by label."""

import base64
import contextlib
from collections.abc import Generator

from .....contracts import InputError
from .....contracts.kube_client import Cluster, ClusterError, Forward
from ....engine.check import Blocked
from .base import Json, Observer, RuntimeAccess, Sighting, Unit

BRIDGE_PORT = 8081
ID_LABEL = "edith.io/instance-id"
CLAIM = "PersistentVolumeClaim"
SUFFIXES = {"Deployment": "", "Service": "", "Secret": "-auth", CLAIM: "-data"}


def workload_name(id: str) -> str:
    """Return the name that EDITH gives an instance's objects."""
    return f"hermes-{id.replace('_', '-')}"


def named(items: list[Json], name: str) -> Json:
    """The container, status, port or volume with this name; empty if there is none."""
    return next((item for item in items if item.get("name") == name), {})


class KubernetesObserver(Observer):
    """Observes pods and the objects around them."""

    where = "the Kubernetes cluster (choose it with KUBECONFIG and --context)"
    errors = (ClusterError,)

    def __init__(self, context: str | None, namespace: str | None = None) -> None:
        try:
            self._cluster = Cluster(namespace or "hermes-runtimes", context)
        except InputError as error:
            raise Blocked(str(error)) from error
        self.chosen = str(self._cluster)

    def expect(self, identity: Json) -> None:
        self._cluster.namespace = str(identity.get("namespace") or self._cluster.namespace)

    def components(self) -> dict[str, str]:
        return {"Kubernetes": self._cluster.version()}

    def _pods(self, id: str) -> list[Json]:
        return self._cluster.call("list", "Pod", label_selector=f"{ID_LABEL}={id}")["items"]

    def _unit(self, id: str, pod: Json) -> Unit:
        metadata, hermes = pod["metadata"], named(pod["spec"]["containers"], "hermes")
        image_id = named(pod["status"].get("containerStatuses", []), "hermes").get("imageID", "")
        host = f"{workload_name(id)}.{metadata['namespace']}.svc"
        identity = {
            "podUid": (metadata["uid"],),
            "podName": (metadata["name"],),
            "namespace": (metadata["namespace"],),
            "workloadKind": ("Deployment",),
            "workloadName": (workload_name(id),),
            "serviceDnsName": (host, f"{host}.cluster.local"),
            "image": (hermes.get("image"),),
            "imageDigest": (
                image_id,
                image_id.rpartition("@")[2],
                hermes.get("image", "").rpartition("@")[2],
            ),
        }
        environment = {entry["name"]: entry.get("value", "") for entry in hermes.get("env", [])}
        return Unit(f"pod {metadata['name']}", environment, identity, f"{host}:{BRIDGE_PORT}", pod)

    def look(self, id: str) -> Sighting:
        found = {
            kind: item
            for kind, suffix in SUFFIXES.items()
            if (item := self._cluster.attempt("read", kind, 404, name=workload_name(id) + suffix))
        }
        pods = [pod for pod in self._pods(id) if pod["status"].get("phase") not in ("Succeeded", "Failed")]
        claim = found.pop(CLAIM, None)
        ending = " (terminating)" if claim and "deletionTimestamp" in claim["metadata"] else ""
        data = f"claim {claim['metadata']['uid']}{ending}" if claim else None
        return Sighting(tuple(self._unit(id, pod) for pod in pods), data, found, raw_data=claim)

    @contextlib.contextmanager
    def access(self, sighting: Sighting) -> Generator[RuntimeAccess]:
        pod = sighting.running[0].raw["metadata"]["name"]
        token = base64.b64decode(sighting.others.get("Secret", {}).get("data", {}).get("gateway-token", ""))
        self._cluster.dial(pod, BRIDGE_PORT).close()  # behind the forwarded port a refusal would not show
        with contextlib.closing(Forward(lambda: self._cluster.dial(pod, BRIDGE_PORT))) as forward:
            yield RuntimeAccess(forward.origin, "/ws", bearer=token.decode())

    def kill(self, id: str) -> None:
        for pod in self._pods(id):
            # With no grace at all, the pod's record would go while its containers still ran.
            self._cluster.attempt("delete", "Pod", 404, name=pod["metadata"]["name"], grace_period_seconds=1)

    def sweep(self, id: str) -> None:
        for kind, suffix in SUFFIXES.items():
            self._cluster.attempt("delete", kind, 404, name=workload_name(id) + suffix)
