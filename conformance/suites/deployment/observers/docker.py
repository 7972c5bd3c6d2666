"""Finds an instance in the engine of DOCKER_HOST or the Docker context, by its label and by its name."""

import contextlib
import socket
from collections.abc import Generator
from typing import Any

from ....engine.check import Blocked
from .base import Json, Observer, RuntimeAccess, Sighting, Unit

PORT = "9119/tcp"
ID_LABEL = "edith.instance-id"


def container_name(id: str) -> str:
    """Return the name that EDITH gives an instance's container."""
    return f"edith-hermes-{id.replace('_', '-')}"


def publishes_here(info: Json) -> bool:
    """Whether an engine is this machine's, or in a desktop product's VM that forwards ports to it."""
    return (
        info["Name"] == socket.gethostname()
        or info["Name"].startswith(("colima", "lima-"))
        or info["OperatingSystem"].startswith(("Docker Desktop", "OrbStack", "Rancher Desktop"))
    )


class DockerObserver(Observer):
    """Observes containers and volumes."""

    where = "the Docker engine (choose the control plane's with DOCKER_HOST or `docker context use`)"

    def __init__(self) -> None:
        import docker
        import docker.errors
        import requests

        self.errors = (docker.errors.DockerException, requests.RequestException)
        self._missing = docker.errors.NotFound
        try:
            self._api: Any = docker.from_env().api
        except docker.errors.DockerException as error:
            raise Blocked(f"cannot reach {self.where}: {error}") from error

    def components(self) -> dict[str, str]:
        names = {"Engine": "Docker Engine", "containerd": "containerd", "runc": "runc"}
        parts = self._api.version().get("Components", [])
        return {names[part["Name"]]: part["Version"] for part in parts if part["Name"] in names}

    def _containers(self, id: str) -> list[Json]:
        filters = ({"label": f"{ID_LABEL}={id}"}, {"name": container_name(id)})
        found = []
        for each in {row["Id"] for by in filters for row in self._api.containers(all=True, filters=by)}:
            with contextlib.suppress(self._missing):
                found.append(self._api.inspect_container(each))
        return found

    def _volumes(self, id: str) -> list[str]:
        found = self._api.volumes({"name": id.partition("_")[2]})["Volumes"] or []
        return sorted(volume["Name"] for volume in found)

    def _unit(self, found: Json) -> Unit:
        published = (found["NetworkSettings"]["Ports"] or {}).get(PORT) or []
        ports = tuple(int(binding["HostPort"]) for binding in published)
        references = self._api.inspect_image(found["Image"])["RepoDigests"] or []
        identity = {
            "containerId": (found["Id"], found["Id"][:12]),
            "containerName": (found["Name"].lstrip("/"),),
            "image": (found["Config"]["Image"],),
            "imageDigest": (found["Image"], *references, *(each.partition("@")[2] for each in references)),
            "port": ports,
            "ownedDataVolume": tuple(mount.get("Name") for mount in found["Mounts"]),
        }
        return Unit(
            f"container {found['Id'][:12]} (started {found['State']['StartedAt']})",
            dict(entry.partition("=")[::2] for entry in found["Config"]["Env"] or []),
            identity,
            f"127.0.0.1:{min(ports, default=0)}",
            found,
        )

    def look(self, id: str) -> Sighting:
        containers, volumes = self._containers(id), self._volumes(id)
        data = f"{container_name(id)}-data"
        return Sighting(
            tuple(self._unit(found) for found in containers if found["State"]["Running"]),
            f"volume {data}" if data in volumes else None,
            {f"container {found['Id'][:12]}": found for found in containers},
            tuple(f"volume {name}" for name in volumes if name != data),
        )

    def _is_here(self) -> bool:
        """Whether published ports are on this machine. A local socket may be a tunnel to another."""
        if not self._api.base_url.startswith("http+docker://local"):
            return False
        return publishes_here(self._api.info())

    @contextlib.contextmanager
    def access(self, sighting: Sighting) -> Generator[RuntimeAccess]:
        unit = sighting.running[0]
        if not self._is_here():
            raise Blocked("the gateway is published on the loopback of another machine: run verify there")
        if not unit.identity["port"]:
            raise Blocked(f"{unit.name} does not publish {PORT}")
        name, password = (
            unit.environment.get(f"HERMES_DASHBOARD_BASIC_AUTH_{part}", "")
            for part in ("USERNAME", "PASSWORD")
        )
        yield RuntimeAccess(f"http://{unit.address}", login=(name, password))

    def kill(self, id: str) -> None:
        for found in self._containers(id):
            if found["State"]["Running"]:
                self._api.kill(found["Id"])

    def sweep(self, id: str) -> None:
        for found in self._containers(id):
            self._api.remove_container(found["Id"], force=True)
        for name in self._volumes(id):
            self._api.remove_volume(name)
