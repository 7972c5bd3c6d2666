"""Cron jobs. Each is due weeks after the run, in a profile that goes with the run."""

from collections.abc import Iterator
from typing import Any

from .family import TEXT, Family, Read, StateModel, StateStep, existing, require_new
from .patterns import EMPTY, PRESENT, All, Is, Json, Whole

_COUNTED = Is("a count of its jobs", lambda result: result.get("count") == len(result.get("jobs") or ()))
_WARNED = Is(
    "a warning if no scheduler runs, and only then",
    lambda result: (result.get("gateway_running") is False) == bool(result.get("warning")),
)


class CronModel(StateModel):
    """The scheduled jobs of one profile."""

    has_neighbour = False  # the ledger does not know jobs

    async def open(self) -> None:
        self.jobs: dict[str, Whole] = {}

    def reads(self) -> Iterator[Read]:
        everything = {job.fields["job_id"]: job for job in self.jobs.values()}
        enabled = {id: job for id, job in everything.items() if job.fields["enabled"]}
        for params, jobs in (({}, enabled), ({"include_disabled": True}, everything)):
            listed = {"success": True, "jobs": self.rows("job_id", jobs)}
            shows = All(listed | ({"scoped": self.profile} if self.profile else {}), _COUNTED, _WARNED)
            yield Read("cron.manage", {"action": "list"} | params, shows)

    async def add(self, key: str, days: int, repeats: str, **params: Any) -> None:
        require_new(self.jobs, key)
        given: Json = {"name": f"{self.name}-{key}", "schedule": f"every {days * 1440}m"}
        prompt = f"Say {key} {TEXT}"
        made = await self.write("cron.manage", {"action": "add", "prompt": prompt} | given | params, given)
        self.undo.push_async_callback(self.call, "cron.manage", {"action": "remove", "name": made["job_id"]})
        shown = {
            "job_id": made["job_id"],
            "prompt_preview": prompt,
            "repeat": repeats,
            "deliver": params.get("deliver", "local"),
            "skills": [],
            "continuity": params.get("continuity") or EMPTY,
        }
        running = {"enabled": True, "state": "scheduled", "paused_at": None, "next_run_at": PRESENT}
        self.jobs[key] = Whole(given | shown | running, {}, ("paused_reason",))
        self.expect(made, All({"success": True, "job": self.jobs[key]}, _WARNED))

    async def switch(self, key: str, action: str, by: str) -> None:
        job, paused = existing(self.jobs, key), action == "pause"
        state = "paused" if paused else "scheduled"
        job.fields.update(enabled=not paused, state=state, paused_at=PRESENT if paused else None)
        await self.write(
            "cron.manage", {"action": action, "name": job.fields[by]}, {"success": True, "job": job}
        )

    async def remove_job(self, key: str) -> None:
        id = existing(self.jobs, key).fields["job_id"]
        params = {"action": "remove", "name": id}
        await self.write("cron.manage", params, {"success": True, "removed_job": {"id": id}})
        await self.write("cron.manage", params, {"success": False})
        del self.jobs[key]


FAMILY = Family(
    "cron",
    "A cron job is listed as it was added, is left out while paused unless asked for, and can be removed.",
    CronModel,
    methods="cron.manage",
    needs=("cron.manage",),
    opening=[
        StateStep(CronModel.add, "a", 30, "forever", continuity=False),
        StateStep(CronModel.add, "b", 40, "3 times", repeat=3, deliver="origin", continuity=True),
    ],
    steps=[
        StateStep(CronModel.switch, "a", "pause", "job_id"),
        StateStep(CronModel.switch, "b", "pause", "name"),
        StateStep(CronModel.switch, "a", "resume", "job_id"),
        StateStep(CronModel.remove_job, "b"),
        StateStep(CronModel.remove_job, "a"),
    ],
    relayed="private",
    has_machine=True,
)
