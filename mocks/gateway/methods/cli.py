"""`cli.exec`: the `hermes` commands that a control plane sends, interpreted and never executed."""

import json
from typing import Any

from ....contracts import parse_json
from ...core.registry import method, rule
from ..home.profile import DEFAULT_PROFILE, Profile
from ..messages import Json, RpcError
from ..rpc.call import MethodCall

INTERACTIVE = (["setup"], ["gateway"], ["sessions", "browse"], ["config", "edit"])
SECRET_SUFFIXES = ("_API_KEY", "_TOKEN", "_SECRET")
MAX_KEY_PARTS = 32
SCALARS = {
    **dict.fromkeys(("true", "yes", "on"), True),
    **dict.fromkeys(("false", "no", "off"), False),
    **dict.fromkeys(("null", "none", "~"), None),
}
# Settings whose default is text keep a word such as `off` as text.
TEXT_SETTINGS = frozenset({"approvals.mode", "model.default", "tools.tool_search.enabled"})


def exited(code: int, output: str) -> Json:
    """Return the result of a command that ran."""
    return {"blocked": False, "code": code, "output": output}


def _typed(path: str, text: str) -> Any:
    if path in TEXT_SETTINGS:
        return text
    if text.strip().lower() in SCALARS:
        return SCALARS[text.strip().lower()]
    try:
        value = parse_json(text)
    except ValueError:
        return text
    return text if isinstance(value, str) else value


def _config_set(profile: Profile, path: str, text: str) -> Json:
    if "." not in path and path.upper().endswith(SECRET_SUFFIXES):
        profile.env[path.upper()] = text
        return exited(0, f"Set {path} in {profile.path}/.env")
    if not all(parts := path.split(".")) or len(parts) > MAX_KEY_PARTS:
        return exited(1, f"Error: a key is 1 to {MAX_KEY_PARTS} names joined by dots.")
    path = "model.default" if path == "model" else path
    profile.config.set(path, _typed(path, text))
    return exited(0, f"Set {path} = {text} in {profile.path}/config.yaml")


def _config_get(profile: Profile, path: str) -> Json:
    value = profile.config.get(path)
    if value is None:
        return exited(1, f"Config key not set: {path}")
    return exited(0, value if isinstance(value, str) else json.dumps(value))


def _config_unset(profile: Profile, path: str) -> Json:
    if profile.env.pop(path.upper(), None) is None and profile.config.get(path) is None:
        return exited(1, f"Config key not set: {path}")
    profile.config.unset(path)
    return exited(0, f"Unset {path}")


@rule
def delete_profile(call: MethodCall, profile: Profile) -> Json:
    """Remove a profile with all that it holds."""
    del call.gateway.home.profiles[profile.name]
    return exited(0, f"Profile '{profile.name}' deleted.")


def _run(call: MethodCall, profile: Profile, argv: list[str]) -> Json:
    home = call.gateway.home
    match argv:
        case ["-p" | "--profile", name, *rest] if rest[:1] not in (["-p"], ["--profile"]):
            if (chosen := home.find(name)) is None:
                return exited(1, f"Error: Profile '{name}' does not exist.")
            return _run(call, chosen, rest)
        case ["config", "set", path, text]:
            return _config_set(profile, path, text)
        case ["config", "get", path]:
            return _config_get(profile, path)
        case ["config", "unset", path]:
            return _config_unset(profile, path)
        case ["profile", "list"]:
            return exited(0, "\n".join(home.profiles))
        case ["profile", "delete", name, "--yes" | "-y"]:
            if (named := home.find(name)) is None:
                return exited(1, f"Error: No profile named '{name}'.")
            if named.name == DEFAULT_PROFILE:
                return exited(1, "Error: the default profile cannot be deleted.")
            return delete_profile(call, named)
        case ["--version" | "version"]:
            return exited(0, f"Hermes Agent v{call.env.personality.versions['hermes']} (mock)")
        case _:
            return exited(2, "The mock knows config set, get and unset, profile list and profile delete.")


@method("cli.exec")
def execute(call: MethodCall) -> Json:
    """Only `-p` selects a profile: Hermes ignores the `profile` param here."""
    argv = call.params.get("argv", [])
    if not isinstance(argv, list) or not all(isinstance(part, str) for part in argv):
        raise RpcError(4003, "argv must be a list of strings")
    head = [part.lower() for part in argv[:2]]
    if not argv or head in INTERACTIVE or head[:1] in INTERACTIVE:
        return {"blocked": True, "hint": "this command needs a terminal", "code": -1, "output": ""}
    return _run(call, call.gateway.home.default, argv)
