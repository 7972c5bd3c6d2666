"""What a request may ask of a real back end. The operator chooses what runs; a request never does.

Everything is refused unless it is listed here, since a field that looks harmless (a variable, a
home folder, a pod template) is often another way to name a program.
"""

import re
from collections.abc import Collection, Mapping
from typing import Any

from ..control_plane.problems import Problem

# The one command that a request may give. It exits at once, which rehearses a failed start.
EXITING = ["--version"]
VARIABLE = re.compile(r"TZ|TESTKIT_[A-Z0-9_]+|[A-Z0-9_]+_API_KEY")
VOLUME_NAME = re.compile(r"[a-z0-9]([a-z0-9-]{0,40}[a-z0-9])?")
MOUNT_PATH = re.compile(r"/mnt(/[A-Za-z0-9_-]+)+")


def refusal(detail: str) -> Problem:
    """Return the 422 for a runtime that the operator has not permitted."""
    return Problem(422, "Runtime not permitted", detail)


def only_fields(given: Mapping[str, Any], permitted: Collection[str], where: str) -> None:
    """Refuse any field that is set and not permitted."""
    if others := sorted(name for name, value in given.items() if value and name not in permitted):
        raise refusal(f"the mock's real back ends do not take {where}.{others[0]}")


def one_of(value: object, permitted: Collection[object], where: str) -> None:
    """Refuse a value that is set and not permitted."""
    if value and value not in list(permitted):
        raise refusal(f"{where} must be one of {list(permitted)}, as the mock's operator chose")


def variables(runtime: Mapping[str, Any]) -> dict[str, str]:
    """The request's environment, if it holds only variables that cannot load a program."""
    given = runtime.get("environment") or {}
    for name, source in given.items():
        if not VARIABLE.fullmatch(name):
            raise refusal(f"runtime.environment may set only TZ, TESTKIT_* and *_API_KEY, not {name!r}")
        if not isinstance(source.get("value"), str):
            raise refusal(f"runtime.environment.{name} needs a value: the mock has no secret store")
    return {name: source["value"] for name, source in given.items()}


def scratch_volumes(runtime: Mapping[str, Any]) -> dict[str, str]:
    """The request's volumes as name and mount path, if all of them are new and empty."""
    given = runtime.get("volumes") or []
    for volume in given:
        only_fields(volume, ("name", "mountPath", "source"), "runtime.volumes[]")
        if volume.get("source") != {"emptyDir": True}:
            raise refusal("runtime.volumes may have only the source emptyDir")
        if volume["name"] == "data" or not VOLUME_NAME.fullmatch(volume["name"]):
            raise refusal("a volume's name is lowercase letters, digits and dashes, and is not 'data'")
        if not MOUNT_PATH.fullmatch(volume["mountPath"]):
            raise refusal("runtime.volumes may be mounted only below /mnt")
    return {volume["name"]: volume["mountPath"] for volume in given}


def check_container(runtime: Mapping[str, Any], images: Collection[str], *more_fields: str) -> None:
    """Refuse a runtime that breaks the rules which Docker and Kubernetes share."""
    fields = ("kind", "image", "executable", "command", "environment", "volumes", "resources")
    only_fields(runtime, (*fields, *more_fields), "runtime")
    one_of(runtime.get("image") or "none", images, "runtime.image")
    one_of(runtime.get("executable"), ["hermes"], "runtime.executable")
    one_of(runtime.get("command"), [EXITING], "runtime.command")
    only_fields(runtime.get("resources") or {}, ("cpu", "memory"), "runtime.resources")
    variables(runtime)
    scratch_volumes(runtime)
