"""The four Kubernetes objects of an instance, under the names and labels that EDITH gives them."""

import re
import secrets
from collections.abc import Mapping

from . import policy
from .base import DATA_PATH, GATEWAY_PORT, Json

BRIDGE_PORT = 8081
SERVICE_ACCOUNT = "hermes-runtime"
TOKEN_KEY = "gateway-token"
ID_LABEL = "edith.io/instance-id"
# Changes with every new token, so that the pod is replaced and the new one can be told apart.
GENERATION = "edith.io/generation"


def name_of(id: str) -> str:
    """Return the name of an instance's Deployment and Service."""
    return f"hermes-{id.replace('_', '-')}"


def _labels(id: str) -> dict[str, str]:
    return {"app.kubernetes.io/name": "hermes", ID_LABEL: id}


def _object(kind: str, id: str, suffix: str = "", **content: object) -> Json:
    version = "apps/v1" if kind == "Deployment" else "v1"
    metadata = {"name": name_of(id) + suffix, "labels": _labels(id)}
    return {"apiVersion": version, "kind": kind, "metadata": metadata, **content}


def _label_text(text: str) -> str:
    return re.sub(r"[^a-z0-9-]", "-", text.lower())[:63].strip("-")


def _variables(id: str, plain: Mapping[str, str], *holding_token: str) -> list[Json]:
    source = {"secretKeyRef": {"name": f"{name_of(id)}-auth", "key": TOKEN_KEY}}
    values: list[Json] = [{"name": name, "value": value} for name, value in plain.items()]
    return values + [{"name": name, "valueFrom": source} for name in holding_token]


def _unprivileged(user: int) -> Json:
    return {
        "runAsNonRoot": True,
        "runAsUser": user,
        "runAsGroup": user,
        "allowPrivilegeEscalation": False,
        "capabilities": {"drop": ["ALL"]},
    }


def _hermes(id: str, runtime: Json) -> Json:
    given = {name: str(amount) for name, amount in (runtime.get("resources") or {}).items() if amount}
    mounts = {"data": DATA_PATH, **policy.scratch_volumes(runtime)}
    plain = {**policy.variables(runtime), "HERMES_HOME": DATA_PATH, "HOME": DATA_PATH}
    return {
        "name": "hermes",
        "image": runtime["image"],
        "command": ["/opt/hermes/.venv/bin/hermes"],
        "args": runtime.get("command") or ["serve", "--host", "127.0.0.1", "--port", str(GATEWAY_PORT)],
        "ports": [{"name": "gateway", "containerPort": GATEWAY_PORT}],
        "env": _variables(id, plain, "HERMES_DASHBOARD_SESSION_TOKEN"),
        "resources": {
            "requests": {"cpu": "500m", "memory": "1Gi", **given},
            "limits": {"cpu": "2", "memory": "4Gi", **given},
        },
        "volumeMounts": [{"name": name, "mountPath": path} for name, path in mounts.items()],
        "securityContext": _unprivileged(10000),
    }


def _bridge(id: str, image: str) -> Json:
    gateway = {"HERMES_GATEWAY_URL": f"ws://127.0.0.1:{GATEWAY_PORT}/api/ws"}
    return {
        "name": "runtime-bridge",
        "image": image,
        "ports": [{"name": "bridge", "containerPort": BRIDGE_PORT}],
        "env": _variables(id, gateway, "HERMES_SESSION_TOKEN", "EDITH_BRIDGE_TOKEN"),
        "readinessProbe": {
            "httpGet": {"path": "/health", "port": "bridge"},
            "periodSeconds": 1,
            "timeoutSeconds": 5,
        },
        "securityContext": _unprivileged(10001),
    }


def secret(id: str) -> Json:
    """Return the Secret that holds a new token for the instance."""
    return _object("Secret", id, "-auth", stringData={TOKEN_KEY: secrets.token_urlsafe(32)})


def claim(id: str, runtime: Json) -> Json:
    """Return the PersistentVolumeClaim of the instance's home."""
    placement = runtime.get("kubernetes") or {}
    spec = {
        "accessModes": ["ReadWriteOnce"],
        "storageClassName": placement.get("storageClassName"),
        "resources": {"requests": {"storage": str(placement.get("persistentVolumeSize", "5Gi"))}},
    }
    return _object("PersistentVolumeClaim", id, "-data", spec=spec)


def deployment(id: str, runtime: Json, labels: Mapping[str, str], bridge_image: str) -> Json:
    """Return the Deployment that runs Hermes and the bridge."""
    data = {"name": "data", "persistentVolumeClaim": {"claimName": f"{name_of(id)}-data"}}
    pull = (runtime.get("kubernetes") or {}).get("imagePullPolicy", "IfNotPresent")
    pod = {
        "serviceAccountName": SERVICE_ACCOUNT,
        "automountServiceAccountToken": False,
        "terminationGracePeriodSeconds": 10,
        "securityContext": {"fsGroup": 10000, "seccompProfile": {"type": "RuntimeDefault"}},
        "containers": [
            {**each, "imagePullPolicy": pull} for each in (_hermes(id, runtime), _bridge(id, bridge_image))
        ],
        "volumes": [data, *({"name": name, "emptyDir": {}} for name in policy.scratch_volumes(runtime))],
    }
    metadata = {
        "labels": {_label_text(key): _label_text(value) for key, value in labels.items()} | _labels(id),
        "annotations": {GENERATION: secrets.token_hex(8)},
    }
    spec = {
        "replicas": 1,
        "strategy": {"type": "Recreate"},
        "selector": {"matchLabels": _labels(id)},
        "template": {"metadata": metadata, "spec": pod},
    }
    return _object("Deployment", id, spec=spec)


def service(id: str) -> Json:
    """Return the Service that exposes the bridge inside the cluster."""
    port = {"name": "bridge", "port": BRIDGE_PORT, "targetPort": "bridge"}
    return _object("Service", id, spec={"type": "ClusterIP", "selector": _labels(id), "ports": [port]})
