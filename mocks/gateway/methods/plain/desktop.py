"""What later releases add for the desktop app, on a host with no screen, no translations and no metrics."""

from ...messages import Json, RpcError
from ...rpc.answers import PLAIN_ANSWERS, PROFILE, Answer, Lack, each
from ...rpc.call import MethodCall

DISPLAY_ERROR = 5300
MISSING = ["Xvnc", "xfwm4", "xfce4-panel", "xfdesktop", "xfsettingsd", "setxkbmap"]
LANGUAGES = {"en": "English", "ar": "العربية", "de": "Deutsch", "es": "Español", "ja": "日本語"}
METRICS = "desktop_dislike desktop_feature_use desktop_friction desktop_onboarding slash_command"
METRICS += " startup_latency update_run"
NO_VIEWER = Lack(DISPLAY_ERROR, "no viewer has that id; call display.observe", {"code": "viewer_mismatch"})


def _lease(call: MethodCall) -> Json:
    unheld = {"holder": "agent", "viewer_id": None, "viewer_hash": None, "reason": "", "epoch": 0}
    return unheld | {"since": call.env.clock.now()}


def _screen(call: MethodCall) -> Json:
    """Return the state of a screen that is not installed, with the fields that the catalog has."""
    profile = call.profile()
    screen = {
        **dict.fromkeys(("pid", "display", "socket", "blocker", "image_switch")),
        **dict.fromkeys(("installed", "running", "stopped"), False),
        "profile": profile.name,
        "profile_key": profile.path,
        "supported": True,
        "missing": MISSING,
        "geometry": "1440x900",
        "install_command": "apt-get install -y tigervnc-standalone-server xfce4",
        "browser": "/usr/bin/chromium",
        "memory_available_mb": 12288,
        "memory_limit_mb": 16384,
        "placement": "gateway",
        "lease": _lease(call),
    }
    declared = call.env.contracts.methods[call.method].result.properties
    return {key: value for key, value in screen.items() if key in declared}


def _translations(call: MethodCall) -> Json:
    surface, language = call.optional_text("surface") or "core", call.optional_text("lang").lower()
    if surface not in ("core", "tui", "desktop"):
        raise RpcError(4002, "surface must be core, tui or desktop")
    return {"lang": language if language in LANGUAGES else "en", "surface": surface, "messages": {}}


def _catalog_lookup(call: MethodCall) -> Json:
    return {"status": "unavailable" if call.optional_text("name") else "invalid_name"}


PLAIN_ANSWERS.update(
    {
        **each("display.status display.stop", Answer(_screen)),
        "display.thumbnail": Answer({"data_url": None}, PROFILE),
        "display.start": Answer(Lack(DISPLAY_ERROR, "the screen's packages are not installed"), PROFILE),
        "display.install": Answer(Lack(DISPLAY_ERROR, "this host has no package manager"), PROFILE),
        "display.observe": Answer(Lack(DISPLAY_ERROR, "the screen is not running"), PROFILE),
        "display.switchSandboxImage": Answer(Lack(DISPLAY_ERROR, "no other image is on offer"), PROFILE),
        "display.lease.acquire": Answer(NO_VIEWER, PROFILE),
        "display.lease.release": Answer(
            lambda call: (
                NO_VIEWER(call)
                if call.optional_text("viewer_id") and not call.flag("force")
                else {"lease": _lease(call)}
            ),
            PROFILE,
        ),
        "i18n.languages": Answer(
            {
                "languages": [
                    {"id": code, "endonym": name, "rtl": code == "ar", "source": "bundled"}
                    for code, name in LANGUAGES.items()
                ]
            },
            PROFILE,
        ),
        "i18n.catalog": Answer(_translations, PROFILE),
        "machine.facts": Answer(
            {
                "machine": {
                    "os_family": "linux",
                    "os_release": "6.8.0",
                    "native_arch": "amd64",
                    "cpu_model": "Mock CPU",
                    "ram_gb": 16,
                    "vendor": "Mock",
                    "wsl": False,
                    "container": False,
                },
                "machine_kind": "computer",
                "has_nvidia_gpu": False,
                "nvidia_platform": None,
                "locale": None,
            }
        ),
        "plugins.catalog.lookup": Answer(_catalog_lookup, PROFILE),
        "free_tier.challenge_result": Answer({"accepted": False}, PROFILE),
        "free_tier.claim_nudge": Answer({"claimed": False}, PROFILE),
        "shared_metrics.desktop_daily": Answer({"recorded": False}, PROFILE),
        **{f"shared_metrics.{name}": Answer({"ok": True}, PROFILE) for name in METRICS.split()},
    }
)
