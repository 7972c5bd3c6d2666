"""`profiles.*`: create, describe and configure profiles, and keep their avatars."""

import base64
import copy
import json
import re
from dataclasses import dataclass, field
from typing import Any

from ...core.registry import method
from ..home.profile import DEFAULT_PROFILE, Profile
from ..home.stored import BOT_CHAT, by_title
from ..home.toolsets import OFF_BY_DEFAULT, TOOLSETS, enabled_toolsets
from ..messages import Json, RpcError
from ..rpc.call import MethodCall

NAME = re.compile(r"[a-z0-9][a-z0-9_-]{0,63}")
RESERVED = frozenset({"hermes", "test", "tmp", "root", "sudo"})
MAX_UI_META_CHARS = 65_536
MAX_AVATAR_BYTES = 2_000_000
IMAGE_SIGNATURES = {
    "image/png": rb"\x89PNG\r\n\x1a\n",
    "image/jpeg": rb"\xff\xd8\xff",
    "image/webp": rb"(?s)RIFF.{4}WEBP",
}


@dataclass
class Appearance:
    """What a user interface stores with a profile."""

    meta: Json = field(default_factory=dict)
    revisions: dict[str, int] = field(default_factory=dict)
    avatar: tuple[str, bytes] | None = None


def _named(call: MethodCall) -> Profile:
    """These methods address a profile by `name`, and ignore `profile`."""
    name = call.text("name", code=4063)
    profile = call.gateway.home.find(name)
    if profile is None:
        raise RpcError(4064, f"profile '{name}' not found")
    return profile


def _pin_model(call: MethodCall, profile: Profile) -> bool:
    model, provider = call.optional_text("model"), call.optional_text("provider")
    if model and provider:
        profile.config.section("model").update(provider=provider, default=model)
    return bool(model and provider)


@method("profiles.create")
def create(call: MethodCall) -> Json:
    home = call.gateway.home
    given = call.text("name", code=4061)
    name = given.lower()
    if not NAME.fullmatch(name) or name in RESERVED:
        raise RpcError(4062, f"'{given}' is reserved, or not 1 to 64 letters, digits, - and _")
    if name in home.profiles:
        raise RpcError(4062, f"A profile named '{name}' already exists.")
    profile = Profile(name, description=call.optional_text("description"))
    if source_name := call.optional_text("clone_from"):
        source = home.find(source_name)
        if source is None:
            raise RpcError(4062, f"there is no profile '{source_name}' to clone")
        profile.config.tree = copy.deepcopy(source.config.tree)
        profile.env, profile.soul = dict(source.env), source.soul
    else:
        profile.config.set("model", copy.deepcopy(home.default.config.get("model")))
    if soul_written := bool(call.optional_text("soul")):
        profile.soul = str(call.params["soul"])
    mirror = call.flag("mirror_credentials", default=True)
    if env_mirrored := mirror and bool(home.default.env) and not profile.env:
        profile.env = dict(home.default.env)
    home.profiles[name] = profile
    return {
        "ok": True,
        "name": given,
        "path": profile.path,
        "soul_written": soul_written,
        "model_set": _pin_model(call, profile),
        "mirrored": {
            "env": env_mirrored,
            "auth": "shared" if call.flag("share_auth") else False,
            "model_inherited": False,
            "voice": mirror,
        },
    }


def _row(profile: Profile, with_sessions: bool) -> Json:
    appearance = profile.part(Appearance)
    row: Json = {
        "name": profile.name,
        "path": profile.path,
        "is_default": profile.name == DEFAULT_PROFILE,
        "model": profile.model or None,
        "provider": profile.provider or None,
        "description": profile.description,
        "display_name": "",
        "skill_count": 0,
        "ui_meta_revisions": dict(appearance.revisions),
        "has_avatar": appearance.avatar is not None,
    }
    if with_sessions:
        latest = max(profile.sessions.values(), key=lambda stored: stored.last_active, default=None)
        chat = by_title(profile, BOT_CHAT)
        canonical = chat and chat.activity() | {"resolved_id": chat.id, "root_title": chat.title}
        row.update(
            last_session=latest and latest.activity(), worker_session=None, canonical_session=canonical
        )
    if appearance.meta:
        row["ui_meta"] = dict(appearance.meta)
    return row


@method("profiles.list")
def list_profiles(call: MethodCall) -> Json:
    with_sessions = call.flag("include_sessions", default=True)
    profiles = sorted(
        call.gateway.home.profiles.values(),
        key=lambda profile: (profile.name != DEFAULT_PROFILE, profile.name),
    )
    return {"profiles": [_row(each, with_sessions) for each in profiles], "bot_mode_protocol": True}


@method("profiles.describe")
def describe(call: MethodCall) -> Json:
    profile = _named(call)
    enabled = enabled_toolsets(profile)
    return {
        "name": call.optional_text("name"),
        "description": profile.description,
        "soul": profile.soul,
        "model": {"provider": profile.provider, "default": profile.model},
        "skills": [],
        "toolsets": [
            {
                "name": name,
                "label": name,
                "description": f"The {name} toolset",
                "tool_count": len(tools),
                "enabled": name in enabled,
            }
            for name, tools in TOOLSETS.items()
            if name in enabled or name not in OFF_BY_DEFAULT
        ],
        "toolsets_pinned": profile.config.get("tools.enabled_toolsets") is not None,
        "mcp_servers": [
            {
                "name": name,
                "enabled": not entry.get("disabled"),
                "transport": str(entry.get("transport") or "http") if entry.get("url") else "stdio",
            }
            for name, entry in sorted(profile.mcp_servers.items())
        ],
    }


def _write_ui_meta(appearance: Appearance, changes: Json, expected: Any) -> Json:
    """Compare and set: one stale revision stops the whole write."""
    if len(json.dumps(changes)) > MAX_UI_META_CHARS:
        return {"ui_meta": False}
    revisions = {key: appearance.revisions.get(key, 0) for key in changes}
    conflicts = {
        key: {"expected": expected.get(key), "actual": actual}
        for key, actual in revisions.items()
        if isinstance(expected, dict) and expected.get(key) != actual
    }
    if conflicts:
        return {"ui_meta": False, "ui_meta_conflicts": conflicts, "ui_meta_revisions": revisions}
    merged = appearance.meta | changes
    appearance.meta = {key: value for key, value in merged.items() if value is not None}
    revisions = {key: revision + 1 for key, revision in revisions.items()}
    appearance.revisions |= revisions
    return {"ui_meta": True, "ui_meta_revisions": revisions}


def _enable_servers(profile: Profile, default: Profile, wanted: list[str]) -> None:
    """Enable exactly `wanted`. A server that the profile lacks is copied from the default one."""
    for name, entry in default.mcp_servers.items():
        if name in wanted:
            profile.config.section("mcp_servers").setdefault(name, copy.deepcopy(entry))
    for name, entry in profile.mcp_servers.items():
        entry.pop("disabled", None)
        if name not in wanted:
            entry["disabled"] = True


@method("profiles.configure")
def configure(call: MethodCall) -> Json:
    profile, params = _named(call), call.params
    applied: Json = {}
    if isinstance(params.get("ui_meta"), dict):
        expected = params.get("ui_meta_expected_revisions")
        applied |= _write_ui_meta(profile.part(Appearance), params["ui_meta"], expected)
    if isinstance(params.get("soul"), str):
        profile.soul, applied["soul"] = params["soul"], True
    if isinstance(params.get("description"), str):
        profile.description, applied["description"] = call.optional_text("description"), True
    if _pin_model(call, profile):
        applied["model"] = True
    if isinstance(params.get("disabled_skills"), list):
        profile.config.set("skills.disabled", sorted(call.names("disabled_skills")))
        applied["skills"] = True
    if isinstance(params.get("enabled_toolsets"), list):
        profile.config.unset("tools.enabled_toolsets")
        if pinned := call.names("enabled_toolsets"):
            profile.config.set("tools.enabled_toolsets", sorted(pinned))
        applied["toolsets"] = True
    if isinstance(params.get("enabled_mcp_servers"), list):
        _enable_servers(profile, call.gateway.home.default, call.names("enabled_mcp_servers"))
        applied["mcp_servers"] = True
    return {"ok": all(applied.values()), "applied": applied}


def _decode_image(data: str) -> tuple[str, bytes]:
    if not data:
        raise RpcError(4067, "data required (data URL or base64)")
    try:
        blob = base64.b64decode(re.sub(r"^data:image/\w+;base64,", "", data), validate=True)
    except ValueError:
        raise RpcError(4068, "data is not valid base64") from None
    if len(blob) > MAX_AVATAR_BYTES:
        raise RpcError(4069, f"the asset has {len(blob)} bytes; the limit is {MAX_AVATAR_BYTES}")
    for mime, signature in IMAGE_SIGNATURES.items():
        if re.match(signature, blob):
            return mime, blob
    raise RpcError(4070, "the asset is not a PNG, JPEG or WebP image")


def _asset(call: MethodCall) -> str:
    return call.optional_text("asset").lower() or "avatar"


@method("profiles.set_asset")
def set_asset(call: MethodCall) -> Json:
    if call.optional_text("name") and _asset(call) != "avatar":
        raise RpcError(4066, f"unknown asset '{_asset(call)}' (supported: avatar)")
    appearance = _named(call).part(Appearance)
    if call.flag("clear"):
        removed, appearance.avatar = appearance.avatar is not None, None
        return {"ok": True, "asset": "avatar", "size": 0, "removed": int(removed)}
    appearance.avatar = _decode_image(call.optional_text("data"))
    return {"ok": True, "asset": "avatar", "size": len(appearance.avatar[1])}


@method("profiles.get_asset")
def get_asset(call: MethodCall) -> Json:
    avatar = _named(call).part(Appearance).avatar
    if avatar is None or _asset(call) != "avatar":
        return {"found": False}
    mime, blob = avatar
    data = f"data:{mime};base64,{base64.b64encode(blob).decode()}"
    return {"found": True, "mime": mime, "size": len(blob), "data": data}
