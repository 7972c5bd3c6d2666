"""The first run of the desktop app: its setup profile (0.21.5), its setup chat and its consent (0.22.2)."""

from dataclasses import dataclass

from ...core.registry import method
from ..home.profile import Profile
from ..home.stored import StoredSession
from ..messages import Json, RpcError
from ..rpc.call import MethodCall
from . import profiles

SETUP_PROFILE = "hermes-setup"
METRICS = "telemetry.shared_metrics"


@dataclass
class Onboarding:
    """Whether the setup chat is due, and the run of it that is open."""

    due: bool = True
    chat: StoredSession | None = None
    run_id: str | None = None


@method("onboarding.ensure_setup_profile")
def ensure_setup_profile(call: MethodCall) -> Json:
    known = call.gateway.home.profiles
    if created := SETUP_PROFILE not in known:
        params = {"name": SETUP_PROFILE, "description": "The profile of the first run."}
        profiles.create(MethodCall(call.connection, call.method, params))
    return {"name": SETUP_PROFILE, "path": known[SETUP_PROFILE].path, "created": created, "role": "setup"}


@method("onboarding.reset_setup_profile")
def reset_setup_profile(call: MethodCall) -> Json:
    profile = call.gateway.home.find(SETUP_PROFILE)
    if profile is None:
        raise RpcError(4072, "there is no setup profile")
    for session in [item for item in call.gateway.sessions.values() if item.profile is profile]:
        session.close()
    for stored in list(profile.sessions.values()):
        stored.delete()
    return {"name": profile.name, "path": profile.path, "reset": True}


@method("onboarding.state")
def state(call: MethodCall) -> Json:
    """Only the desktop app's own back end is eligible."""
    run = _onboarding(call)
    return {"run": run.due, "eligible": False, "session_id": run.chat and run.chat.id, "run_id": run.run_id}


@method("onboarding.set_run")
def set_run(call: MethodCall) -> Json:
    if not isinstance(call.params.get("run"), bool):
        raise RpcError(4002, "run must be true or false")
    _onboarding(call).due = call.params["run"]
    return state(call)


@method("onboarding.start")
def start(call: MethodCall) -> Json:
    """Open the setup chat, or return to the open one. A script plays its cards."""
    gateway, run = call.gateway, _onboarding(call)
    chat = None if call.flag("rerun") or call.flag("fresh_launch") else run.chat
    resumed = chat is not None
    if chat is None:
        _end(call, "replaced")
        chat = run.chat = gateway.new_stored(gateway.home.default, source="desktop")
        chat.title, run.run_id = "Setup", call.env.ids.hex(32)
        gateway.save(chat)
    session = gateway.session_of(chat.id) or gateway.open_session(chat, call.connection)
    session.attach(call.connection)
    return {"session_id": session.id, "stored_session_id": chat.id, "resumed": resumed, "run_id": run.run_id}


@method("onboarding.skip")
def skip(call: MethodCall) -> Json:
    session = call.session()
    if skipped := session.stored is _onboarding(call).chat:
        for request in session.requests.of(session, "setup_beat"):
            session.requests.cancel(request, "resolved")
        _end(call, "skipped")
    return {"skipped": skipped}


@method("shared_metrics.status")
def metrics_status(call: MethodCall) -> Json:
    return _consent(call.profile())


@method("shared_metrics.set")
def set_metrics(call: MethodCall) -> Json:
    profile, enabled = call.profile(), call.params.get("enabled") is True
    profile.config.section(METRICS).update(enabled=enabled, send=enabled and call.params.get("send") is True)
    return _consent(profile)


def _consent(profile: Profile) -> Json:
    enabled, send = (profile.config.get(f"{METRICS}.{key}") for key in ("enabled", "send"))
    return {"enabled": bool(enabled), "send": bool(send), "decided": enabled is not None, "reask": False}


def _onboarding(call: MethodCall) -> Onboarding:
    """Return the gateway's one record. A run ends with its chat."""
    run = call.gateway.home.default.part(Onboarding)
    if run.chat and not run.chat.saved:
        run.chat = run.run_id = None
    return run


def _end(call: MethodCall, outcome: str) -> None:
    run = _onboarding(call)
    if run.chat:
        ended = {"run_id": run.run_id, "stored_session_id": run.chat.id, "outcome": outcome}
        call.gateway.broadcast("onboarding.ended", ended)
    run.chat = run.run_id = None
