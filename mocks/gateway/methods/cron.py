"""`cron.manage`: scheduled jobs. As under `hermes serve` alone, they are kept and never fire."""

import re
from datetime import UTC, datetime, timedelta

from ...core.registry import method
from ..messages import Json, RpcError
from ..rpc.call import MethodCall

DURATION = re.compile(r"(every |in )?(\d{0,6}) ?(m|mins?|minutes?|h|hrs?|hours?|d|days?)")
CRON_EXPRESSION = re.compile(r"[\d*,/-]+( [\w*,/-]+){4,5}")
MINUTES = {"m": 1, "h": 60, "d": 1440}
PREVIEW_CHARS = 100
NO_SCHEDULER = {"gateway_running": False, "warning": "No scheduler is running, so no job will fire."}


class CronJobs(dict[str, Json]):
    """A profile's scheduled jobs, by id."""


def _failure(error: str) -> Json:
    """This method reports a bad request as a result."""
    return {"success": False, "error": error}


def _timing(schedule: str, now: datetime) -> Json:
    """The fields that a schedule decides. Raises ValueError if it cannot be read."""
    if found := DURATION.fullmatch(schedule.lower()):
        minutes = int(found[2] or 1) * MINUTES[found[3][0]]
        once, due = found[1] == "in ", (now + timedelta(minutes=minutes)).isoformat()
        shown = f"once {schedule}" if once else f"every {minutes}m"
    elif CRON_EXPRESSION.fullmatch(schedule):
        once, due, shown = False, None, schedule
    else:
        moment = datetime.fromisoformat(schedule)
        once, due = True, moment.replace(tzinfo=moment.tzinfo or UTC).isoformat()
        shown = f"once at {moment:%Y-%m-%d %H:%M}"
    return {"schedule": shown, "repeat": "once" if once else "forever", "next_run_at": due}


def _add(call: MethodCall, jobs: CronJobs) -> Json:
    schedule, prompt = call.optional_text("schedule"), call.optional_text("prompt")
    if not schedule or not prompt:
        return _failure("a job needs a schedule and a prompt")
    try:
        timing = _timing(schedule, datetime.fromtimestamp(call.env.clock.now(), UTC))
    except ValueError:
        return _failure(f"'{schedule}' is not an interval, a delay, a time or a cron expression")
    if (times := call.optional_text("repeat")).isdigit() and times != "0":
        timing["repeat"] = "once" if times == "1" else f"{times} times"
    summary = {
        "job_id": call.env.ids.hex(12),
        "name": call.optional_text("name") or prompt[:50],
        "skill": None,
        "skills": [],
        "deliver": call.optional_text("deliver") or "local",
        **timing,
    }
    job = jobs[summary["job_id"]] = summary | {
        "prompt_preview": prompt[:PREVIEW_CHARS] + "..." * (len(prompt) > PREVIEW_CHARS),
        "last_run_at": None,
        "last_status": None,
        "pinned": False,
        "enabled": True,
        "state": "scheduled",
        "paused_at": None,
    }
    if call.flag("continuity"):
        job["continuity"] = True
    return {"success": True, **summary, "job": dict(job), **NO_SCHEDULER}


def _change(call: MethodCall, jobs: CronJobs, action: str) -> Json:
    """Remove, pause or resume the job whose id or name is in `name`."""
    wanted = call.optional_text("name")
    matches = [job for job in jobs.values() if wanted in (job["job_id"], job["name"])]
    if len(matches) != 1:
        return _failure(f"{len(matches)} jobs have the id or name '{wanted}'")
    job = matches[0]
    if action == "remove":
        del jobs[job["job_id"]]
        removed = {"id": job["job_id"], "name": job["name"], "schedule": job["schedule"]}
        return {"success": True, "removed_job": removed}
    if action == "pause":
        job.update(enabled=False, state="paused", paused_at=call.env.clock.iso())
    else:
        job.update(enabled=True, state="scheduled", paused_at=None)
    return {"success": True, "job": dict(job)}


@method("cron.manage")
def manage(call: MethodCall) -> Json:
    jobs, action = call.profile().part(CronJobs), call.params.get("action", "list")
    if action == "add":
        return _add(call, jobs)
    if action in ("remove", "pause", "resume"):
        return _change(call, jobs, action)
    if action != "list":
        raise RpcError(4016, f"unknown cron action: {action}")
    paused_too = call.flag("include_disabled")
    listed = [dict(job) for job in jobs.values() if paused_too or job["enabled"]]
    scoped = {"scoped": call.optional_text("profile")} if call.optional_text("profile") else {}
    idle = NO_SCHEDULER if listed else {}
    return {"success": True, "count": len(listed), "jobs": listed, **idle, **scoped}
