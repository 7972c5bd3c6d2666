"""What is particular to a runtime in Kubernetes: four objects, and a pod of Hermes and the bridge."""

import base64

import orjson

from ....engine.runner import evidence
from ....safety.fields import dig
from ..lifecycle import CPU, LABEL, MEMORY, SCRATCH_PATH, Lifecycle
from ..observers.base import Json
from ..observers.kubernetes import BRIDGE_PORT, CLAIM, ID_LABEL, SUFFIXES, named, workload_name
from ..steps import need, require, same
from .declare import Phase, declare
from .runtime import first_sight

USERS = {"hermes": 10000, "runtime-bridge": 10001}


async def _objects(life: Lifecycle) -> dict[str, Json]:
    """The instance's objects by kind, with its pod."""
    _, unit, seen = await first_sight(life)
    found = {**seen.others, CLAIM: seen.raw_data}
    missing = [kind for kind in SUFFIXES if not found.get(kind)]
    require(
        not missing, "a Secret, a claim, a Deployment and a Service named by the instance", f"no {missing}"
    )
    return found | {"Pod": unit.raw}


async def _pod(life: Lifecycle) -> tuple[Json, Json]:
    """The spec of the pod as it was admitted, and its Hermes container."""
    spec = (await need(_objects(life)))["Pod"]["spec"]
    return spec, named(spec["containers"], "hermes")


@declare("kubernetes.labels", Phase.PROVISION)
async def labels(life: Lifecycle) -> None:
    """All four objects exist, and they and the pod are labelled by the instance."""
    objects = await _objects(life)
    own = {"app.kubernetes.io/name": "hermes", ID_LABEL: (await life.provisioned()).id}
    for kind, item in objects.items():
        for name, value in (own | ({LABEL: life.target.run_id} if kind == "Pod" else {})).items():
            same(f"the label {name} of the {kind}", value, dig(item, "metadata", "labels", name))
    same("the Service's selector", own, dig(objects["Service"], "spec", "selector"))


@declare("kubernetes.image", Phase.PROVISION)
async def image(life: Lifecycle) -> None:
    """The pod runs the image of the request."""
    spec, hermes = await _pod(life)
    same("the image", life.chosen, hermes.get("image"))
    evidence(", ".join(f"{each['name']} runs {each['image']}" for each in spec["containers"]))


@declare("kubernetes.command", Phase.PROVISION)
async def command(life: Lifecycle) -> None:
    """Hermes serves only the pod's loopback, so that the bridge is the one way in."""
    _, hermes = await _pod(life)
    wanted = ["/opt/hermes/.venv/bin/hermes", "serve", "--host", "127.0.0.1", "--port", "9119"]
    same("the command", wanted, hermes.get("command", []) + hermes.get("args", []))


@declare("kubernetes.limits", Phase.PROVISION)
async def limits(life: Lifecycle) -> None:
    """The CPU and memory of the request are Hermes's requests and its limits."""
    _, hermes = await _pod(life)
    for bound in ("requests", "limits"):
        for resource, amount in {"cpu": CPU, "memory": MEMORY}.items():
            same(f"{bound}.{resource}", amount, dig(hermes, "resources", bound, resource))


@declare("kubernetes.volumes", Phase.PROVISION)
async def volumes(life: Lifecycle) -> None:
    """Its home is the claim, the emptyDir of the request is mounted, and no host path is."""
    spec, hermes = await _pod(life)
    sources = {
        each["mountPath"]: named(spec["volumes"], each["name"]) for each in hermes.get("volumeMounts", [])
    }
    claim = f"{workload_name((await life.provisioned()).id)}-data"
    same("the claim at /opt/data", claim, dig(sources, "/opt/data", "persistentVolumeClaim", "claimName"))
    same("HERMES_HOME", "/opt/data", named(hermes.get("env", []), "HERMES_HOME").get("value"))
    require("emptyDir" in sources.get(SCRATCH_PATH, {}), f"an emptyDir at {SCRATCH_PATH}", sorted(sources))
    same("the host paths mounted", [], [each["name"] for each in spec["volumes"] if "hostPath" in each])


@declare("kubernetes.single-writer", Phase.PROVISION)
async def single_writer(life: Lifecycle) -> None:
    """One replica is recreated, never rolled, so that two gateways do not share a home."""
    objects = await need(_objects(life))
    same("the replicas", 1, dig(objects["Deployment"], "spec", "replicas"))
    same("the strategy", "Recreate", dig(objects["Deployment"], "spec", "strategy", "type"))
    same("the claim's access modes", ["ReadWriteOnce"], dig(objects[CLAIM], "spec", "accessModes"))


@declare("kubernetes.unprivileged", Phase.PROVISION)
async def unprivileged(life: Lifecycle) -> None:
    """Each container has its own non-root user, no capability, and the default seccomp profile."""
    spec, _ = await _pod(life)
    same("the seccomp profile", "RuntimeDefault", dig(spec, "securityContext", "seccompProfile", "type"))
    same(
        "the host's namespaces shared",
        [],
        [key for key in ("hostNetwork", "hostPID", "hostIPC") if spec.get(key)],
    )
    for name, user in USERS.items():
        context = spec["securityContext"] | named(spec["containers"], name).get("securityContext", {})
        wanted = {"runAsNonRoot": True, "runAsUser": user, "allowPrivilegeEscalation": False}
        for key, value in (wanted | {"capabilities": {"drop": ["ALL"]}}).items():
            same(f"{key} of {name}", value, context.get(key))


@declare("kubernetes.no-api-token", Phase.PROVISION)
async def no_api_token(life: Lifecycle) -> None:
    """The pod gets no token for the Kubernetes API."""
    spec, _ = await _pod(life)
    same("automountServiceAccountToken", False, spec.get("automountServiceAccountToken"))


@declare("kubernetes.secret", Phase.PROVISION)
async def secret(life: Lifecycle) -> None:
    """The gateway's token lives in the Secret, and its value is in no other object."""
    objects = await need(_objects(life))
    token = base64.b64decode(dig(objects["Secret"], "data", "gateway-token") or "")
    require(token, "a gateway-token in the Secret", "none")
    holders = [kind for kind, item in objects.items() if kind != "Secret" and token in orjson.dumps(item)]
    same("the other objects that hold the token", [], holders)


@declare("kubernetes.exposure", Phase.PROVISION)
async def exposure(life: Lifecycle) -> None:
    """Only the bridge's port is served, and only inside the cluster."""
    objects = await need(_objects(life))
    service = objects["Service"]["spec"]
    same("the Service's type", "ClusterIP", service["type"])
    same("the Service's ports", [BRIDGE_PORT], [port["port"] for port in service["ports"]])
    ports = [port for each in objects["Pod"]["spec"]["containers"] for port in each.get("ports", [])]
    same("the host ports", [], [port["hostPort"] for port in ports if "hostPort" in port])


@declare("kubernetes.readiness", Phase.PROVISION)
async def readiness(life: Lifecycle) -> None:
    """The pod counts as ready only when the bridge has reached the gateway."""
    spec, _ = await _pod(life)
    probe = dig(named(spec["containers"], "runtime-bridge"), "readinessProbe", "httpGet", "path")
    same("the bridge's readiness probe", "/health", probe)
