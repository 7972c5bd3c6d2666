"""What is particular to a runtime that is a Docker container."""

from ....engine.runner import evidence
from ..lifecycle import CPU, LABEL, MEMORY, SCRATCH_PATH, Lifecycle
from ..observers.docker import ID_LABEL, PORT, container_name
from ..steps import need, require, same
from .changes import goes
from .declare import Phase, declare
from .runtime import first_sight


@declare("docker.image", Phase.PROVISION)
async def image(life: Lifecycle) -> None:
    """The container runs the image of the request."""
    _, unit, _ = await first_sight(life)
    same("the image", life.chosen, unit.raw["Config"]["Image"])
    evidence(f"{life.chosen} is {unit.raw['Image']}")


@declare("docker.command", Phase.PROVISION)
async def command(life: Lifecycle) -> None:
    """The container serves the gateway on port 9119."""
    _, unit, _ = await first_sight(life)
    same("the command", ["serve", "--host", "0.0.0.0", "--port", "9119"], unit.raw["Config"]["Cmd"])


@declare("docker.labels", Phase.PROVISION)
async def labels(life: Lifecycle) -> None:
    """The container is named and labelled by its instance, and has the labels of the request."""
    instance, unit, _ = await first_sight(life)
    same("the name", container_name(instance.id), unit.raw["Name"].lstrip("/"))
    for name, value in {ID_LABEL: instance.id, LABEL: life.target.run_id}.items():
        same(f"the label {name}", value, unit.raw["Config"]["Labels"].get(name))


@declare("docker.limits", Phase.PROVISION)
async def limits(life: Lifecycle) -> None:
    """The container has the CPU and memory limits of the request."""
    _, unit, _ = await first_sight(life)
    same("NanoCpus", int(CPU.removesuffix("m")) * 10**6, unit.raw["HostConfig"]["NanoCpus"])
    same("Memory", int(MEMORY.removesuffix("Mi")) * 2**20, unit.raw["HostConfig"]["Memory"])


@declare("docker.volumes", Phase.PROVISION)
async def volumes(life: Lifecycle) -> None:
    """Its home is the data volume, the emptyDir of the request is a volume, and no host path is mounted."""
    instance, unit, _ = await first_sight(life)
    mounts = {mount["Destination"]: mount for mount in unit.raw["Mounts"]}
    wanted = {
        "/opt/data": f"{container_name(instance.id)}-data",
        SCRATCH_PATH: f"edith-hermes-{instance.id}-scratch",
    }
    for path, name in wanted.items():
        same(f"the volume at {path}", name, mounts.get(path, {}).get("Name"))
    same("HERMES_HOME", "/opt/data", unit.environment.get("HERMES_HOME"))
    same("the host paths mounted", [], [path for path, mount in mounts.items() if mount["Type"] == "bind"])


@declare("docker.loopback", Phase.PROVISION)
async def loopback(life: Lifecycle) -> None:
    """Only the gateway's port is published, and only on loopback."""
    _, unit, _ = await first_sight(life)
    ports = unit.raw["NetworkSettings"]["Ports"] or {}
    published = [f"{port} on {each['HostIp']}" for port, bindings in ports.items() for each in bindings or []]
    same("the published ports", [f"{PORT} on 127.0.0.1"], published)


@declare("docker.unprivileged", Phase.PROVISION)
async def unprivileged(life: Lifecycle) -> None:
    """The container has no privilege, added capability, device or namespace of the host."""
    _, unit, _ = await first_sight(life)
    host = unit.raw["HostConfig"]
    granted = [name for name in ("Privileged", "CapAdd", "Devices") if host.get(name)]
    granted += [name for name in ("NetworkMode", "PidMode", "IpcMode", "UTSMode") if host.get(name) == "host"]
    require(not granted, "no rights beyond Docker's defaults", ", ".join(granted))


@declare("docker.restart-policy", Phase.PROVISION)
async def restart_policy(life: Lifecycle) -> None:
    """The engine restarts the container unless it was stopped."""
    _, unit, _ = await first_sight(life)
    same("the restart policy", "unless-stopped", unit.raw["HostConfig"]["RestartPolicy"]["Name"])


@declare("docker.delete.removes-scratch", Phase.LEFT_BEHIND)
async def delete_removes_scratch(life: Lifecycle) -> None:
    """A delete removes the volumes that stood for an emptyDir."""
    change = await need(life.deleted())
    await goes(life, change.instance.id, change.before, lambda seen: seen.scratch, "the emptyDir volume")
