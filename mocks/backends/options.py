"""The `mock` command's options for real back ends."""

import shutil
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, TypeVar

import click

from ...contracts import InputError

F = TypeVar("F", bound=Callable[..., Any])

DEFAULT_ROOT = Path(".edith-hermes/runtimes")
DEFAULT_NAMESPACE = "hermes-runtimes"
_FORMS = "process=EXECUTABLE, docker=IMAGE or kubernetes=IMAGE"


def provider_options(command: F) -> F:
    """Add the options whose values `build_providers` takes."""
    options = [
        click.option(
            "--provider",
            "providers",
            multiple=True,
            metavar="KIND=WHAT",
            help=f"Really start instances: {_FORMS}. Repeat it to permit more images. Needs a token.",
        ),
        click.option(
            "--runtime-root",
            type=click.Path(file_okay=False, path_type=Path),
            default=DEFAULT_ROOT,
            help="Where the process provider keeps each instance's home.",
        ),
        click.option(
            "--runtime-namespace", default=DEFAULT_NAMESPACE, help="The Kubernetes provider's namespace."
        ),
        click.option("--bridge-image", metavar="IMAGE", help="The Kubernetes provider's runtime bridge."),
    ]
    for option in reversed(options):
        command = option(command)
    return command


def build_providers(
    providers: Sequence[str],
    runtime_root: Path = DEFAULT_ROOT,
    runtime_namespace: str = DEFAULT_NAMESPACE,
    bridge_image: str | None = None,
    *,
    authenticated: bool,
) -> dict[str, Any]:
    """`Settings.providers` for these options. `authenticated` says whether the mock asks for a token."""
    if providers and not authenticated:
        raise InputError(
            "--provider starts real runtimes, so it needs a token: add --token TOKEN=TENANT/SUBJECT"
        )
    chosen: dict[str, list[str]] = {}
    for provider in providers:
        name, _, what = provider.partition("=")
        if name not in ("process", "docker", "kubernetes") or not (what or name == "process"):
            raise InputError(f"--provider {provider}: use {_FORMS}")
        chosen.setdefault(name, []).append(what or "hermes")
    built: dict[str, Any] = {}
    try:
        if "process" in chosen:
            from .process import ProcessProvider

            built["process"] = ProcessProvider(_executable(chosen["process"]), runtime_root.resolve())
        if "docker" in chosen:
            from .docker import DockerProvider

            built["container"] = DockerProvider(chosen["docker"])
        if "kubernetes" in chosen:
            from .kubernetes import KubernetesProvider

            if not bridge_image:
                raise InputError("--provider kubernetes needs --bridge-image IMAGE")
            built["kubernetes"] = KubernetesProvider(chosen["kubernetes"], bridge_image, runtime_namespace)
            click.echo(f"Runtimes start in {built['kubernetes'].cluster}", err=True)
    except ModuleNotFoundError as error:
        raise InputError(f"--provider {error.name} needs hermes-testkit's extra [{error.name}]") from error
    return built


def _executable(names: list[str]) -> Path:
    if len(names) > 1:
        raise InputError("--provider process takes one executable")
    if found := shutil.which(names[0]):
        return Path(found).absolute()
    raise InputError(f"--provider process: {names[0]} is not an executable file, nor on PATH")
