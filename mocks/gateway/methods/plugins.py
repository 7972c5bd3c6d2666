"""`plugins.manage`: a few of the plugins that come with Hermes. They can be switched, and do nothing."""

from typing import NoReturn

from ...core.registry import method
from ..home.profile import Profile
from ..messages import Json, RpcError
from ..rpc.call import MethodCall

BUNDLED = {
    "dashboard_auth/basic": ("basic", "Dashboard login by name and password"),
    "platforms/a2a": ("a2a-platform", "Messages to and from other agents"),
}
DISABLED = "plugins.disabled"


def _disabled(profile: Profile) -> list[str]:
    keys = profile.config.get(DISABLED)
    return keys if isinstance(keys, list) else []


def _row(profile: Profile, key: str) -> Json:
    name, description = BUNDLED[key]
    return {
        "name": name,
        "key": key,
        "version": "1.0.0",
        "description": description,
        "source": "bundled",
        "status": "disabled" if key in _disabled(profile) else "enabled",
        "portable": False,
        "install_dir": f"/opt/hermes/plugins/{key}",
        "has_desktop_half": False,
    }


def _refuse_install(call: MethodCall) -> NoReturn:
    sources = [call.optional_text(key) for key in ("catalog_name", "identifier", "repo")]
    if not any(sources):
        raise RpcError(4019, "identifier, repo or catalog_name required")
    raise RpcError(5026, f"the mock installs nothing, and so not '{next(filter(None, sources))[:100]}'")


@method("plugins.manage")
def manage(call: MethodCall) -> Json:
    profile, action = call.profile(), call.optional_text("action") or "list"
    if action == "list":
        return {
            "plugins": [_row(profile, key) for key in BUNDLED],
            "user_count": 0,
            "bundled_count": len(BUNDLED),
        }
    if action == "install":
        _refuse_install(call)
    wanted = call.optional_text("key") or call.text("name", 4019)
    key = next((key for key, (name, _) in BUNDLED.items() if wanted in (key, name)), None)
    if action != "toggle" or key is None:
        raise RpcError(
            4020 if action == "update" else 5026, "the mock has only its bundled plugins, to toggle"
        )
    before = _disabled(profile)
    after = [other for other in before if other != key] + ([] if call.flag("enable") else [key])
    profile.config.set(DISABLED, after)
    return {"ok": True, "unchanged": len(before) == len(after), "name": wanted, "plugin": _row(profile, key)}
