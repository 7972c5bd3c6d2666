"""`config.*`: the fixed keys through which a client reads and writes settings."""

import copy
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from ...core.registry import method
from ..home.mcp_client import revision
from ..home.profile import ROOT, Profile
from ..home.providers import PROVIDERS, is_authenticated
from ..home.skin import skin_of
from ..messages import Json, RpcError
from ..rpc.call import SWITCH_WORDS, MethodCall


@dataclass(frozen=True)
class Choice:
    """A setting that holds one of a few words. The first is the default."""

    path: str
    words: tuple[str, ...]
    # If set, `toggle` or no value switches between this word and `off`.
    on: str = ""

    def read(self, profile: Profile) -> str:
        stored = profile.config.get(self.path)
        if isinstance(stored, bool):
            return (self.on or self.words[0]) if stored else "off"
        return profile.choice(self.path, *self.words)

    def write(self, profile: Profile, key: str, value: str) -> str:
        if self.on and value in ("", "toggle"):
            value = self.on if self.read(profile) == "off" else "off"
        elif self.on and value in SWITCH_WORDS:
            value = self.on if SWITCH_WORDS[value] else "off"
        if value not in self.words:
            raise RpcError(4002, f"unknown {key} value: {value}; pick {'|'.join(self.words)}")
        profile.config.set(self.path, value == "on" if self.on == "on" else value)
        return value


DETAILS = ("collapsed", "hidden", "expanded")
APPROVALS = Choice("approvals.mode", ("manual", "smart", "off"))
VERBOSE = Choice("display.tool_progress", ("all", "verbose", "off", "new"))
FOCUS = Choice("display.focus_view", ("off", "on"), on="on")
READABLE = {
    "approval_mode": APPROVALS,
    "approvals.mode": APPROVALS,
    "busy": Choice("display.busy_input_mode", ("interrupt", "queue", "steer")),
    "density": Choice("display.tui_compact", ("off", "on"), on="on"),
    "details_mode": Choice("display.details_mode", DETAILS),
    "indicator": Choice("display.tui_status_indicator", ("kaomoji", "ascii", "emoji", "unicode")),
    "mouse": Choice("display.mouse_tracking", ("all", "off", "buttons", "wheel"), on="all"),
    "statusbar": Choice("display.tui_statusbar", ("top", "off", "bottom"), on="top"),
    "theme": Choice("display.tui_theme", ("auto", "light", "dark")),
    "thinking_mode": Choice("display.thinking_mode", ("collapsed", "truncated", "full")),
}
WRITABLE = READABLE | {
    "battery": Choice("display.battery", ("off", "on"), on="on"),
    "verbose": VERBOSE,
    "voice.voice_chat_mode": Choice("voice.voice_chat_mode", ("chained", "gpt-live")),
    **{
        f"details_mode.{section}": Choice(f"display.sections.{section}", DETAILS)
        for section in ("thinking", "tools", "subagents", "activity")
    },
}
SWITCHES = ("display.message_reactions", "display.in_app_tips", "display.in_app_tours")
EFFORTS = ("none", "minimal", "low", "medium", "high", "xhigh", "max", "ultra")
PERSONALITIES = (
    *("none", "catgirl", "concise", "creative", "helpful", "hype", "kawaii", "noir"),
    *("philosopher", "pirate", "shakespeare", "surfer", "teacher", "technical", "uwu"),
)


def _reasoning(call: MethodCall, profile: Profile) -> Json:
    session = call.optional_session()
    effort = session.settings.get("reasoning_effort") if session else None
    return {
        "value": str(effort or profile.config.get("agent.reasoning_effort") or "medium"),
        "display": "show" if profile.config.get("display.show_reasoning", True) else "hide",
    }


def _tier(call: MethodCall, profile: Profile) -> str:
    session = call.optional_session()
    return "fast" if (session.fast if session else profile.is_fast) else "normal"


def _focus(profile: Profile) -> Json:
    """The focus view hides tool progress for as long as it is on."""
    focus = FOCUS.read(profile)
    return {"value": focus, "tool_progress": "off" if focus == "on" else VERBOSE.read(profile)}


def _provider(profile: Profile) -> Json:
    vendor, has_vendor, _ = profile.model.partition("/")
    return {
        "model": profile.model,
        "provider": vendor if has_vendor else "unknown",
        "providers": [
            {
                "id": slug,
                "label": known.name,
                "aliases": list(known.aliases),
                "authenticated": is_authenticated(profile, slug),
            }
            for slug, known in PROVIDERS.items()
        ],
    }


@method("config.get")
def get(call: MethodCall) -> Json:
    profile, key = call.profile(), call.optional_text("key")
    config = profile.config
    match key:
        case "focus":
            return _focus(profile)
        case _ if key in READABLE:
            return {"value": READABLE[key].read(profile)}
        case "fast":
            return {"value": _tier(call, profile)}
        case "full":
            return {"config": copy.deepcopy(config.tree)}
        case "mtime":
            return {"mtime": config.writes, "mcp_rev": revision(profile)}
        case "personality":
            return {"value": str(config.get("display.personality") or "none")}
        case "profile":
            return {"home": ROOT, "display": profile.path}
        case "project":
            return {"cwd": call.optional_text("cwd") or str(config.get("terminal.cwd", ROOT)), "branch": ""}
        case "prompt":
            return {"prompt": str(config.get("custom_prompt", ""))}
        case "provider":
            return _provider(profile)
        case "reasoning":
            return _reasoning(call, profile)
        case "skin":
            return {"value": str(config.get("display.skin", "default"))}
        case _:
            raise RpcError(4002, f"unknown config key: {key}")


def _override(call: MethodCall, setting: str, value: Any) -> bool:
    """Change a setting for the named live session alone. False if the call names none."""
    session = call.optional_session()
    if session is None or call.optional_text("scope").lower() == "global":
        return False
    session.settings[setting] = value
    session.announce()
    return True


def announce_all(call: MethodCall) -> None:
    """Send `session.info` in every live session."""
    for session in list(call.gateway.sessions.values()):
        session.announce()


def _set_model(call: MethodCall, profile: Profile, value: str) -> Json:
    if not value:
        raise RpcError(4002, "model value required")
    if (session := call.optional_session()) is None:
        raise RpcError(4001, "config.set model requires a live session")
    model, *options = value.split()
    session.settings["model"] = model
    if "--provider" in options[:-1]:
        session.settings["provider"] = options[options.index("--provider") + 1]
    if is_global := "--global" in options:
        profile.config.set("model.default", model)
    session.announce()
    scope = "global" if is_global else "session"
    result = {"value": model, "warning": "", "confirm_required": False, "confirm_message": "", "scope": scope}
    return result | ({"deferred": True} if session.running else {})


def _set_fast(call: MethodCall, profile: Profile, value: str) -> Json:
    if value.lower() == "status":
        return {"value": _tier(call, profile)}
    if value.lower() not in ("normal", "off"):
        raise RpcError(4002, "fast mode is not available for this model")
    if not _override(call, "fast", False):
        profile.config.set("agent.service_tier", "normal")
    return {"value": "normal"}


def _set_focus(_call: MethodCall, profile: Profile, value: str) -> Json:
    if value != "status":
        FOCUS.write(profile, "focus", value.lower())
    return _focus(profile)


def _set_reasoning(call: MethodCall, profile: Profile, value: str) -> Json:
    value = value.lower()
    if value in ("show", "on", "hide", "off"):
        shown = value in ("show", "on")
        profile.config.set("display.show_reasoning", shown)
        return {"value": "show" if shown else "hide"}
    if value in ("full", "clamp"):
        profile.config.set("display.reasoning_full", value == "full")
    elif value not in EFFORTS:
        raise RpcError(4002, f"unknown reasoning value: {value}")
    elif not _override(call, "reasoning_effort", value):
        profile.config.set("agent.reasoning_effort", value)
        if session := call.optional_session():
            session.settings.pop("reasoning_effort", None)
    return {"value": value}


def _set_yolo(call: MethodCall, profile: Profile, value: str) -> Json:
    """Switch approvals off: for the profile, for a session, or else for the whole process."""
    home, session, wanted = call.gateway.home, call.optional_session(), value.lower()
    if call.optional_text("scope").lower() == "global":
        enable = SWITCH_WORDS.get(wanted, profile.approval_mode != "off")
        profile.config.set("approvals.mode", "off" if enable else "manual")
        announce_all(call)
        return {"value": str(int(enable)), "scope": "global"}
    enable = SWITCH_WORDS.get(wanted, not (session.settings.get("yolo") if session else home.yolo))
    if not _override(call, "yolo", enable):
        home.yolo = enable
    return {"value": str(int(enable)), "scope": "session"}


def _set_personality(call: MethodCall, profile: Profile, value: str) -> Json:
    name = value.lower() or "none"
    if name not in PERSONALITIES:
        raise RpcError(5001, f"unknown personality {value}; pick {'|'.join(PERSONALITIES)}")
    stored = "" if name == "none" else name
    profile.config.set("display.personality", stored)
    _override(call, "personality", stored)
    session = call.optional_session()
    info = {"info": session.info()} if session and session.has_agent else {}
    return {"value": name, "history_reset": False, **info}


def _set_prompt(_call: MethodCall, profile: Profile, value: str) -> Json:
    if value == "clear":
        profile.config.unset("custom_prompt")
        return {"value": ""}
    profile.config.set("custom_prompt", value)
    return {"value": value}


def _set_skin(call: MethodCall, profile: Profile, value: str) -> Json:
    profile.config.set("display.skin", value)
    call.gateway.broadcast("skin.changed", skin_of(profile))
    return {"value": value}


def _set_cwd(_call: MethodCall, profile: Profile, value: str) -> Json:
    if not value:
        raise RpcError(4002, "cwd required")
    profile.config.set("terminal.cwd", value)
    return {"key": "terminal.cwd", "value": value, "cwd": value, "branch": ""}


SETTERS: dict[str, Callable[[MethodCall, Profile, str], Json]] = {
    "model": _set_model,
    "fast": _set_fast,
    "focus": _set_focus,
    "reasoning": _set_reasoning,
    "yolo": _set_yolo,
    "personality": _set_personality,
    "prompt": _set_prompt,
    "skin": _set_skin,
    **dict.fromkeys(("cwd", "terminal.cwd", "workdir"), _set_cwd),
}


def _set_choice(call: MethodCall, profile: Profile, key: str, value: str) -> str:
    choice = WRITABLE[key]
    current = choice.read(profile)
    if key == "busy" and value in ("", "status"):
        return current
    if choice is VERBOSE and value in ("", "cycle"):
        value = (*choice.words, choice.words[0])[choice.words.index(current) + 1]
    value = choice.write(profile, key, value)
    if choice is APPROVALS:
        announce_all(call)
    return value


@method("config.set")
def set_value(call: MethodCall) -> Json:
    profile, key, given = call.profile(), call.optional_text("key"), call.params.get("value")
    value = "" if given is None else str(given).strip()
    if key in SETTERS:
        return {"key": key} | SETTERS[key](call, profile, value)
    if key in WRITABLE:
        return {"key": key, "value": _set_choice(call, profile, key, value.lower())}
    if key not in SWITCHES:
        raise RpcError(4002, f"unknown config key: {key}")
    if value.lower() not in SWITCH_WORDS:
        raise RpcError(4002, f"{key} takes true or false")
    profile.config.set(key, SWITCH_WORDS[value.lower()])
    return {"key": key, "value": SWITCH_WORDS[value.lower()]}


@method("config.show")
def show(call: MethodCall) -> Json:
    profile = call.profile()
    sections = {
        "Model": [["Model", profile.model], ["Base URL", "(default)"], ["API Key", "(not set)"]],
        "Agent": [
            ["Max Turns", str(profile.config.get("agent.max_turns", 500))],
            ["Toolsets", "all"],
            ["Verbose", str(profile.config.get("verbose", False))],
        ],
        "Environment": [["Working Dir", ROOT], ["Config File", f"{profile.path}/config.yaml"]],
    }
    return {"sections": [{"title": title, "rows": rows} for title, rows in sections.items()]}
