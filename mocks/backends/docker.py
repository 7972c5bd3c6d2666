"""Runs each instance as a container, with a data volume, on the engine that DOCKER_HOST names."""

import contextlib
import re
import secrets
from collections.abc import Collection, Mapping
from http.client import HTTPConnection, HTTPException
from typing import Any

from ...contracts import InputError
from ..control_plane.providers import Started
from ..core.registry import rule
from . import policy
from .base import DATA_PATH, GATEWAY_PORT, Exited, Json, RealProvider, gateway_connection

PORT = f"{GATEWAY_PORT}/tcp"
USERNAME, PASSWORD = "HERMES_DASHBOARD_BASIC_AUTH_USERNAME", "HERMES_DASHBOARD_BASIC_AUTH_PASSWORD"
UNITS = {"": 1, "m": 1e-3, "k": 1e3, "M": 1e6, "G": 1e9, "Ki": 2**10, "Mi": 2**20, "Gi": 2**30}


def _name(id: str) -> str:
    return f"edith-hermes-{id.replace('_', '-')}"


def _quantity(runtime: Json, resource: str) -> float:
    """A limit in cores or bytes. To Docker, 0 is no limit."""
    given = (runtime.get("resources") or {}).get(resource, 0)
    match = re.fullmatch(r"(\d{1,15}(?:\.\d+)?)([A-Za-z]*)", str(given))
    if not match or match[2] not in UNITS:
        raise policy.refusal(f"runtime.resources.{resource} is not a quantity such as 500m or 2Gi")
    return float(match[1]) * UNITS[match[2]]


def _answers(port: int) -> bool:
    """Docker accepts connections on a published port before anything listens behind it."""
    with contextlib.closing(HTTPConnection("127.0.0.1", port, timeout=5)) as connection:
        try:
            connection.request("GET", "/api/auth/providers")
            return connection.getresponse().status == 200
        except (OSError, HTTPException):
            return False


class DockerProvider(RealProvider):
    """The back end of the runtime kind `container`."""

    def __init__(self, images: Collection[str]) -> None:
        import docker
        import docker.errors

        super().__init__()
        self.images = images
        self.missing = docker.errors.NotFound
        try:
            self.api: Any = docker.from_env().api
        except docker.errors.DockerException as error:
            raise InputError(f"cannot reach a Docker engine (see DOCKER_HOST): {error}") from error
        if not self.api.base_url.startswith("http+docker://local"):
            raise InputError("--provider docker needs an engine on this machine: it dials published ports")

    def permit(self, runtime: Json) -> None:
        policy.check_container(runtime, self.images)
        _quantity(runtime, "cpu")
        _quantity(runtime, "memory")

    @rule
    def container(self, id: str, runtime: Json, labels: Mapping[str, str]) -> Json:
        """The body of the engine's "create a container" call."""
        variables = {
            **policy.variables(runtime),
            "HERMES_HOME": DATA_PATH,
            USERNAME: "edith",
            PASSWORD: secrets.token_urlsafe(24),
        }
        scratch = [
            f"edith-hermes-{id}-{name}:{path}" for name, path in policy.scratch_volumes(runtime).items()
        ]
        return {
            "Image": runtime["image"],
            "Cmd": runtime.get("command") or ["serve", "--host", "0.0.0.0", "--port", str(GATEWAY_PORT)],
            "Env": [f"{name}={value}" for name, value in variables.items()],
            "Labels": {**labels, "edith.instance-id": id},
            "ExposedPorts": {PORT: {}},
            "HostConfig": {
                "Binds": [f"{_name(id)}-data:{DATA_PATH}", *scratch],
                "PortBindings": {PORT: [{"HostIp": "127.0.0.1", "HostPort": ""}]},
                "RestartPolicy": {"Name": "unless-stopped"},
                "ExtraHosts": ["host.docker.internal:host-gateway"],
                "NanoCpus": round(_quantity(runtime, "cpu") * 1e9),
                "Memory": round(_quantity(runtime, "memory")),
            },
        }

    def create(self, id: str, runtime: Json, labels: Mapping[str, str]) -> None:
        self.halt(id)
        self.remove_runtime(id)
        self.api.create_container_from_config(self.container(id, runtime, labels), _name(id))
        self.api.start(_name(id))

    def resume(self, instance: Json) -> None:
        try:
            self.api.start(_name(instance["id"]))
        except self.missing:
            self.create(instance["id"], instance["runtime"], instance.get("labels") or {})

    def probe(self, id: str) -> Started | None:
        found = self.api.inspect_container(_name(id))
        if found["State"]["Status"] != "running":
            raise Exited(f"its container exited with {found['State']['ExitCode']}")
        published = found["NetworkSettings"]["Ports"].get(PORT)
        if not published or not _answers(port := int(published[0]["HostPort"])):
            return None
        identity = {
            "provider": "container",
            "containerId": found["Id"],
            "containerName": _name(id),
            "image": found["Config"]["Image"],
            "imageDigest": found["Image"],
            "port": port,
            "skipReadinessCheck": False,
            "ownedDataVolume": f"{_name(id)}-data",
        }
        variables = dict(entry.split("=", 1) for entry in found["Config"]["Env"])
        login = {
            "scheme": "dashboard_password",
            "username": variables[USERNAME],
            "password": variables[PASSWORD],
        }
        return Started(identity, gateway_connection(port, login))

    def halt(self, id: str) -> None:
        with contextlib.suppress(self.missing):
            self.api.stop(_name(id))

    def is_running(self, id: str) -> bool:
        return bool(self.api.containers(filters={"label": f"edith.instance-id={id}"}))

    def remove_runtime(self, id: str) -> None:
        with contextlib.suppress(self.missing):
            self.api.remove_container(_name(id), force=True)
        self.remove_scratch(id)

    @rule
    def remove_scratch(self, id: str) -> None:
        for volume in self.api.volumes({"name": f"edith-hermes-{id}-"})["Volumes"] or []:
            self.api.remove_volume(volume["Name"])

    def remove_data(self, id: str) -> None:
        with contextlib.suppress(self.missing):
            self.api.remove_volume(f"{_name(id)}-data")
