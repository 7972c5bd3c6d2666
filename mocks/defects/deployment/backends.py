"""Seeded defects of one real back end, each a fault in what it creates."""

from collections.abc import Callable
from typing import Any

from ...backends.base import Json
from ...backends.docker import PORT, DockerProvider
from ...backends.kubernetes import KubernetesProvider
from ...backends.process import ProcessProvider
from ...core.registry import Handler, defect

Edit = Callable[[Any], object]


def _editing(suite: str, rule: Handler) -> Callable[..., None]:
    """Declares defects that change what `rule` has built, in place."""

    def declare(name: str, summary: str, edit: Edit, *found_by: str) -> None:
        def edited(inner: Handler, *arguments: Any) -> Any:
            edit(built := inner(*arguments))
            return built

        edited.__doc__ = summary
        defect(f"{suite}-{name}", of=rule, found_by=found_by, suite=suite)(edited)

    return declare


def _set(*path: Any, to: object) -> Edit:
    def edit(value: Any) -> None:
        for key in path[:-1]:
            value = value[key]
        value[path[-1]] = to

    return edit


process = _editing("process", ProcessProvider.arguments)
process(
    "exposed",
    "The gateway listens on every address.",
    _set(2, to="0.0.0.0"),
    "process.loopback",
    "process.command",
)


@defect("process-output-lost", of=ProcessProvider.log_file, found_by="process.home", suite="process")
def output_lost(inner: Handler, provider: ProcessProvider, home: Any) -> Any:
    """The process's output is not where an operator looks for it."""
    return home / "output"


@defect("process-doubled", of=ProcessProvider.update, found_by="runtime.patch.replaces", suite="process")
async def doubled(inner: Handler, provider: ProcessProvider, instance: Json, runtime: Json) -> Any:
    """A runtime patch starts a second process, and leaves the first running."""
    del provider.children[instance["id"]]
    return await inner(provider, instance, runtime)


docker = _editing("docker", DockerProvider.container)
docker(
    "no-volume",
    "The home is not on a volume.",
    lambda body: body["HostConfig"]["Binds"].pop(0),
    "runtime.provision.exists",
)
docker(
    "exposed",
    "The port is published on every address.",
    _set("HostConfig", "PortBindings", PORT, to=[{}]),
    "docker.loopback",
)
docker("unlimited", "The memory limit is dropped.", _set("HostConfig", "Memory", to=0), "docker.limits")
docker(
    "unlabelled", "The request's labels are dropped.", _set("Labels", "testkit-run", to=""), "docker.labels"
)
docker(
    "no-scratch",
    "An emptyDir is not mounted.",
    lambda body: body["HostConfig"]["Binds"].pop(),
    "docker.volumes",
)
docker(
    "capable",
    "The container is granted a capability.",
    _set("HostConfig", "CapAdd", to=["CHOWN"]),
    "docker.unprivileged",
)
docker(
    "unsupervised",
    "The container is never restarted.",
    _set("HostConfig", "RestartPolicy", to={}),
    "docker.restart-policy",
)
docker(
    "command-changed",
    "The command is not the usual one.",
    _set("Cmd", to=["serve", "--host", "0.0.0.0"]),
    "docker.command",
)


@defect("docker-other-image", of=DockerProvider.container, found_by="docker.image", suite="docker")
def docker_other_image(inner: Handler, provider: DockerProvider, *request: Any) -> Json:
    """The operator's last image runs, whichever was asked for."""
    return inner(provider, *request) | {"Image": list(provider.images)[-1]}


@defect(
    "docker-scratch-leaked",
    of=DockerProvider.remove_scratch,
    found_by="docker.delete.removes-scratch",
    suite="docker",
)
def scratch_leaked(inner: Handler, provider: DockerProvider, id: str) -> None:
    """The volume that stood for an emptyDir outlives its instance."""


_POD = ("Deployment", "spec", "template", "spec")
_HERMES, _BRIDGE = (*_POD, "containers", 0), (*_POD, "containers", 1)


def _token_in_annotation(objects: Json) -> None:
    objects["Deployment"]["metadata"]["annotations"] = objects["Secret"]["stringData"]


kubernetes = _editing("kubernetes", KubernetesProvider.objects)
kubernetes(
    "open-bridge",
    "The bridge asks for no token.",
    _set(*_BRIDGE, "env", -1, to={"name": "EDITH_BRIDGE_TOKEN"}),
    "runtime.gateway.credential",
)
kubernetes(
    "exposed",
    "The Service is a NodePort.",
    _set("Service", "spec", "type", to="NodePort"),
    "kubernetes.exposure",
)
kubernetes(
    "unlimited", "The limits are dropped.", _set(*_HERMES, "resources", "limits", to={}), "kubernetes.limits"
)
kubernetes(
    "unlabelled",
    "The Secret has no labels.",
    _set("Secret", "metadata", "labels", to={}),
    "kubernetes.labels",
)
kubernetes(
    "root", "Hermes runs as root.", _set(*_HERMES, "securityContext", to={}), "kubernetes.unprivileged"
)
kubernetes(
    "api-token",
    "The pod may get a token for the API.",
    _set(*_POD, "automountServiceAccountToken", to=True),
    "kubernetes.no-api-token",
)
kubernetes(
    "rolling",
    "Two pods can share the home.",
    _set("Deployment", "spec", "strategy", to={}),
    "kubernetes.single-writer",
)
kubernetes(
    "ephemeral",
    "The home is not on the claim.",
    _set(*_POD, "volumes", 0, to={"name": "data", "emptyDir": {}}),
    "kubernetes.volumes",
)
kubernetes(
    "unprobed",
    "The pod is ready before the gateway is.",
    _set(*_BRIDGE, "readinessProbe", to=None),
    "kubernetes.readiness",
)
kubernetes(
    "gateway-exposed",
    "Hermes listens on the pod's address.",
    _set(*_HERMES, "args", 2, to="0.0.0.0"),
    "kubernetes.command",
)
kubernetes(
    "token-leaked", "The token is copied into an annotation.", _token_in_annotation, "kubernetes.secret"
)


@defect(
    "kubernetes-other-image", of=KubernetesProvider.objects, found_by="kubernetes.image", suite="kubernetes"
)
def kubernetes_other_image(
    inner: Handler, provider: KubernetesProvider, id: str, runtime: Json, labels: Json
) -> Json:
    """The operator's last image runs, whichever was asked for."""
    return inner(provider, id, runtime | {"image": list(provider.images)[-1]}, labels)
