"""Profiles: records of what was made through the gateway's profile methods and its CLI."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import orjson

from ...core.registry import operation, rule
from ..call import OperationCall, Scope
from ..cascade import forget_under
from ..documents import merge_patch
from ..link import Frame
from ..problems import Problem
from ..profile_runtime import ProfileRuntime, require_ready
from ..stores import Document

DEFAULT = "default"
DEFAULT_PATH = "/opt/data"
MAX_SETTINGS = 200  # each is a command on the runtime
_SECTIONS = ("soul", "description", "model", "provider")
_NATIVE_NAMES = {name: name for name in ("name", *_SECTIONS)} | {
    "cloneFrom": "clone_from",
    "cloneAll": "clone_all",
    "cloneChannels": "clone_channels",
    "mirrorCredentials": "mirror_credentials",
}
# Params of `profiles.create` that the open body may carry under Hermes's own names.
_NATIVE_ONLY = (
    "clone_from",
    "clone_all",
    "clone_channels",
    "mirror_credentials",
    "no_skills",
    "no_alias",
    "share_auth",
)


@operation("listProfiles")
def list_profiles(call: OperationCall) -> Document:
    return {"items": call.find("profile", instanceId=call.instance()["id"])}


@operation("getProfile")
def get_profile(call: OperationCall) -> Document:
    return ProfileRuntime.of(call).profile


@operation("createProfile")
async def create(call: OperationCall) -> Document:
    instance = call.instance()
    require_ready(call, instance)
    passed_on = call.native_params("profiles.create", {"name": call.body.get("name")})
    return await create_profile(call, instance, passed_on | call.fields())


@operation("updateProfile")
async def update(call: OperationCall) -> Document:
    runtime = ProfileRuntime.of(call).ready()
    return await configure_profile(call, runtime.instance, runtime.profile, call.fields())


@operation("deleteProfile")
async def delete(call: OperationCall) -> None:
    runtime = ProfileRuntime.of(call)
    if runtime.profile["name"].lower() == DEFAULT:
        raise Problem(409, "Protected profile", "The runtime's default profile cannot be deleted")
    await delete_natively(runtime.ready())
    with call.store.transaction():
        forget_under(call, profileId=runtime.profile["id"])
        call.delete("profile", runtime.profile["id"])


@rule
async def create_profile(scope: Scope, instance: Document, body: Document) -> Document:
    """Make a profile. `default` exists on every runtime, so it is only configured and recorded."""
    name = body["name"]
    commands = _commands(name, body.get("config") or {})
    if name.lower() == DEFAULT:
        require_new_default(scope, instance)
        native = {"path": DEFAULT_PATH}
    else:
        params = {key: body[key] for key in _NATIVE_ONLY if key in body}
        params |= {_NATIVE_NAMES[key]: value for key, value in body.items() if key in _NATIVE_NAMES}
        if "includeSkills" in body:
            params["no_skills"] = not body["includeSkills"]
        native = await scope.plane.links.get(instance).call("profiles.create", **params)
    profile = {
        **body,
        "id": scope.new_id("profile"),
        "instanceId": instance["id"],
        "path": str(native.get("path", "")),
        "status": "ready",
        "native": native,
        "createdAt": scope.now(),
    }
    runtime = ProfileRuntime(scope, instance, profile)
    try:
        await _apply(runtime, commands, body)
    except Problem:
        await undo_creation(runtime)
        raise
    scope.get("instance", instance["id"])
    return scope.add("profile", profile)


@rule
def require_new_default(scope: Scope, instance: Document) -> None:
    """Raise a 409 if the instance's default profile is already recorded."""
    if any(other["name"].lower() == DEFAULT for other in scope.find("profile", instanceId=instance["id"])):
        raise Problem(409, "Profile exists", "The instance already has its default profile")


@rule
async def undo_creation(runtime: ProfileRuntime) -> None:
    """Delete a half-made profile from the runtime."""
    if runtime.profile["name"].lower() != DEFAULT:
        with suppress(Problem):
            await delete_natively(runtime)


@rule
async def configure_profile(scope: Scope, instance: Document, profile: Document, body: Document) -> Document:
    """Apply settings to a profile on its runtime, and store them."""
    sections = body
    if "model" in body or "provider" in body:  # Hermes applies the two only as a pair
        sections = {key: profile[key] for key in ("model", "provider") if key in profile} | body
    await _apply(
        ProfileRuntime(scope, instance, profile),
        _commands(profile["name"], body.get("config") or {}),
        sections,
    )
    return scope.update("profile", profile["id"], lambda stored: patched(scope, stored, body))


@rule
def patched(scope: Scope, profile: Document, patch: Document) -> Document:
    """Return the profile's fields that a patch changes."""
    return {key: merge_patch(profile.get(key), value) for key, value in patch.items() if key[:1] != "_"}


def _commands(name: str, config: Document) -> list[list[str]]:
    commands = []
    for key, value in _leaves(config, ""):
        text = value if isinstance(value, str) else orjson.dumps(value).decode()
        if key.startswith("-") or "" in key.split(".") or "\0" in key + text:
            raise Problem(422, "Invalid configuration", f"Hermes's CLI cannot set the key {key[:80]!r}")
        change = ["unset", key] if value is None else ["set", key, text]
        commands.append(["-p", name, "config", *change])
        if len(commands) > MAX_SETTINGS:
            raise Problem(422, "Invalid configuration", f"Send at most {MAX_SETTINGS} settings at a time")
    return commands


def _leaves(tree: Document, prefix: str) -> Iterator[tuple[str, Any]]:
    for key, value in tree.items():
        if isinstance(value, dict):
            yield from _leaves(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value


async def _apply(runtime: ProfileRuntime, commands: list[list[str]], body: Document) -> None:
    for argv in commands:
        result = await runtime.call("cli.exec", argv=argv)
        # Unsetting a key that is not there exits with an error, and is what was asked for.
        if result.get("blocked") or (result.get("code") and argv[3] == "set"):
            raise not_applied(runtime, f"the setting {argv[4]}")
    if sections := {key: body[key] for key in _SECTIONS if key in body}:
        result = await runtime.link.call("profiles.configure", name=runtime.profile["name"], **sections)
        if not result.get("ok") or result.get("confirm_required"):
            raise not_applied(runtime, " or ".join(sections))


@rule
def not_applied(runtime: ProfileRuntime, what: str) -> Problem:
    """Return the 422 for a setting that Hermes refused."""
    return Problem(422, "Configuration refused", f"Hermes did not apply {what}")


@rule
async def delete_natively(runtime: ProfileRuntime) -> None:
    """Delete a profile from the runtime, or raise a 502."""
    result = await runtime.link.call("cli.exec", argv=["profile", "delete", runtime.profile["name"], "--yes"])
    if not await is_deleted(runtime, result):
        raise Problem(502, "Profile deletion failed", "Hermes did not delete the profile")


@rule
async def is_deleted(runtime: ProfileRuntime, result: Frame) -> bool:
    """Return whether the profile is gone. Hermes 0.21.4 exits with 1 after deleting a used one."""
    if result.get("blocked") or not result.get("code"):
        return not result.get("blocked")
    listed = (await runtime.link.call("profiles.list")).get("profiles")
    return listed is not None and runtime.profile["name"].lower() not in [row.get("name") for row in listed]
