"""The routes of profiles and of their scheduled jobs."""

from dataclasses import dataclass

from ..messages import Json
from .access import dashboard_route
from .call import DashboardCall

_PLAIN_PROFILE = {"skill_count": 0, "gateway_running": False, "description_auto": False, "has_alias": False}
_PLAIN_PROFILE |= {"display_name": "", "bot_title": ""}
_PLAIN_PROFILE |= {f"distribution_{part}": None for part in ("name", "version", "source")}


@dataclass
class _NewProfile:
    name: str
    clone_from: str | None = None
    description: str | None = None
    provider: str | None = None
    model: str | None = None


@dataclass
class _Soul:
    content: str


@dashboard_route("GET", "/api/profiles")
def list_profiles(call: DashboardCall) -> Json:
    """List the profiles."""
    home = call.gateway.home
    rows = [
        {"name": name, "path": one.path, "is_default": one is home.default, "description": one.description}
        | {"model": one.model or None, "provider": one.provider or None, "has_env": bool(one.env)}
        | _PLAIN_PROFILE
        for name, one in home.profiles.items()
    ]
    return {"profiles": rows}


@dashboard_route("POST", "/api/profiles")
async def create_profile(call: DashboardCall) -> Json:
    """Create a profile, as `profiles.create` does."""
    given = {key: value for key, value in vars(call.body(_NewProfile)).items() if value is not None}
    made = await call.rpc("profiles.create", **given)
    unasked = {"model_error": "", "mcp_written": 0, "skills_disabled": 0, "hub_installs": []}
    return {key: made[key] for key in ("ok", "name", "path", "model_set")} | unasked


@dashboard_route("GET", "/api/profiles/{name}/soul")
def read_soul(call: DashboardCall) -> Json:
    """Show a profile's standing instructions."""
    return {"content": call.profile(call.path["name"]).soul, "exists": True}


@dashboard_route("PUT", "/api/profiles/{name}/soul")
def write_soul(call: DashboardCall) -> Json:
    """Replace a profile's standing instructions."""
    call.profile(call.path["name"]).soul = call.body(_Soul).content
    return {"ok": True}


@dashboard_route("GET", "/api/cron/jobs")
async def list_jobs(call: DashboardCall) -> list[Json]:
    """List the jobs that `cron.manage` has scheduled, of every profile or of the one that is named."""
    everyone, rows = call.request.query.get("profile", "all") == "all", []
    for name in list(call.gateway.home.profiles) if everyone else [call.profile().name]:
        listed = await call.rpc("cron.manage", action="list", include_disabled=True, profile=name)
        rows += [_job_row(job) | {"profile": name, "profile_name": name} for job in listed["jobs"]]
    return rows


def _job_row(job: Json) -> Json:
    same = "name skill skills deliver enabled state paused_at next_run_at last_run_at last_status"
    shown = job["schedule"]
    kind = {"once": "once", "every": "interval"}.get(shown.split()[0], "cron")
    count = job["repeat"].split()[0]
    return {key: job[key] for key in same.split()} | {
        "id": job["job_id"],
        "prompt": job["prompt_preview"],
        "schedule": {"kind": kind, "display": shown} | ({"expr": shown} if kind == "cron" else {}),
        "schedule_display": shown,
        "repeat": {"times": int(count) if count.isdigit() else {"once": 1}.get(count), "completed": 0},
        "last_error": None,
    }
