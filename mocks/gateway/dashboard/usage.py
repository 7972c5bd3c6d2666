"""The routes that add up what a profile's sessions have used."""

from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime

from ..home.stored import StoredSession
from ..messages import Json
from .access import dashboard_route
from .call import DashboardCall
from .session_rows import session_row

_UNUSED = {"cache_read_tokens": 0, "reasoning_tokens": 0, "estimated_cost": 0.0, "actual_cost": 0}
_NO_SKILLS = ("total_skill_loads", "total_skill_edits", "total_skill_actions", "distinct_skills_used")


@dataclass
class _Period:
    days: int = 30


def _recent(call: DashboardCall) -> list[StoredSession]:
    now, seconds = call.gateway.env.clock.now(), call.query(_Period).days * 86400
    return [stored for stored in call.profile().sessions.values() if now - stored.started_at < seconds]


def _grouped(rows: list[Json], key: Callable[[Json], str]) -> dict[str, list[Json]]:
    groups = defaultdict(list)
    for row in rows:
        groups[key(row)].append(row)
    return groups


def _sums(rows: list[Json]) -> Json:
    sums = {name: sum(row[name] for row in rows) for name in ("input_tokens", "output_tokens")}
    return sums | {"sessions": len(rows), "api_calls": sum(row["api_call_count"] for row in rows)}


def _totals(rows: list[Json]) -> Json:
    return {f"total_{name.removesuffix('_tokens')}": value for name, value in (_sums(rows) | _UNUSED).items()}


@dashboard_route("GET", "/api/analytics/usage")
def usage(call: DashboardCall) -> Json:
    """Add up tokens by day and by model, and calls by tool."""
    sessions = _recent(call)
    rows = [session_row(call.gateway, stored) for stored in sessions]
    days = _grouped(rows, lambda row: f"{datetime.fromtimestamp(row['started_at'], UTC):%Y-%m-%d}")
    models = _grouped(rows, lambda row: row["model"])
    tools = Counter(row["name"] for stored in sessions for row in stored.messages if row["role"] == "tool")
    return {
        "daily": [{"day": day} | _sums(days[day]) | _UNUSED for day in sorted(days)],
        "by_model": [{"model": name, "estimated_cost": 0.0} | _sums(used) for name, used in models.items()],
        "by_task": [],
        "totals": _totals(rows),
        "period_days": call.query(_Period).days,
        "skills": {"summary": dict.fromkeys(_NO_SKILLS, 0), "top_skills": []},
        "tools": [
            {"tool": name, "count": count, "percentage": 100 * count / tools.total()}
            for name, count in tools.most_common()
        ],
    }


@dashboard_route("GET", "/api/analytics/models")
def usage_by_model(call: DashboardCall) -> Json:
    """Add up tokens and calls by model."""
    rows = [session_row(call.gateway, stored) for stored in _recent(call)]
    models = [
        {
            "model": name,
            "provider": used[-1]["billing_provider"],
            **_sums(used),
            **_UNUSED,
            "tool_calls": sum(row["tool_call_count"] for row in used),
            "last_used_at": max(row["started_at"] for row in used),
            "avg_tokens_per_session": sum(row["input_tokens"] + row["output_tokens"] for row in used)
            / len(used),
            "capabilities": {},
        }
        for name, used in _grouped(rows, lambda row: row["model"]).items()
    ]
    totals = _totals(rows) | {"distinct_models": len(models)}
    return {"models": models, "totals": totals, "period_days": call.query(_Period).days}
