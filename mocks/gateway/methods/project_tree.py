"""The `projects.*` methods that arrange repositories and stored sessions under projects."""

import posixpath
from copy import deepcopy
from typing import Any

from ...core.registry import method
from ..home.stored import StoredSession
from ..messages import Json
from ..rpc.call import MethodCall
from .projects import INVALID, Project, absolute, projects_of

SessionRows = dict[tuple[str, str], list[Json]]
PREVIEW_SESSIONS = 3
HOME = Project("__no_project__", "Home", "Home", 0, {}, folders={"": {}})  # of the sessions in no project
POLICY: Json = {"enabled": True, "roots": [], "exclude_paths": []}


@method("projects.discover_repos")
def discover_repos(call: MethodCall) -> Json:
    repos = [
        {"root": root, "label": label, "sessions": 0, "last_active": 0.0}
        for root, label in projects_of(call).repos.items()
    ]
    return {"repos": repos, "discovery_policy": deepcopy(POLICY)}


@method("projects.record_repos")
def record_repos(call: MethodCall) -> Json:
    """Refolder the known repositories, unless the client scanned under another policy."""
    projects, policy, repos = projects_of(call), call.params.get("discovery_policy"), {}
    accepted = not isinstance(policy, dict) or all(
        POLICY.get(key.removeprefix("repo_scan_")) == value
        for key, value in policy.items()
        if value is not None
    )
    given = call.params.get("repos")
    for entry in given if isinstance(given, list) else ():
        repo = entry if isinstance(entry, dict) else {"root": entry}
        if repo.get("root"):
            root = absolute(str(repo["root"]))
            repos[root] = str(repo.get("label") or posixpath.basename(root))
    if accepted:
        projects.repos = repos
    return discover_repos(call) | {"accepted": accepted}


def _sessions_by_folder(call: MethodCall) -> SessionRows:
    """Rows for the stored sessions, newest first, by the project id and folder of their cwd."""
    projects, rows = projects_of(call), {}
    for stored in sorted(call.profile().sessions.values(), key=lambda each: -each.last_active):
        owner, folder = projects.owner(absolute(stored.cwd or "")) or (HOME, "")
        rows.setdefault((owner.id, folder), []).append(_row(stored))
    return rows


def _row(stored: StoredSession) -> Json:
    return {
        **stored.activity(),
        **stored.summary(),
        **dict.fromkeys(("_lineage_root_id", "actual_cost_usd", "ended_at", "git_branch", "git_repo_root")),
        "_lineage_ids": None,
        "title": stored.title or None,
        "cwd": stored.cwd,
        "profile": stored.profile.name,
        "model": stored.profile.model,
        "parent_session_id": stored.parent_id,
        "archived": stored.archived,
        "is_active": False,
        "input_tokens": stored.spent["input"],
        "output_tokens": stored.spent["output"],
        "estimated_cost_usd": 0.0 if stored.spent else None,
        "tool_call_count": sum(row["role"] == "tool" for row in stored.messages),
    }


def _repo(path: str, sessions: list[Json]) -> Json:
    folder = {"id": path or HOME.id, "label": posixpath.basename(path) or HOME.name, "path": path or None}
    lane = folder | {"isMain": bool(path), "isKanban": False, "sessions": []}
    return folder | {"groups": [lane] if sessions else [], "sessionCount": len(sessions)}


def _newest_first(project: Project, by_owner: SessionRows) -> list[Json]:
    sessions = [row for path in project.folders for row in by_owner.get((project.id, path), [])]
    return sorted(sessions, key=lambda row: -row["last_active"])


def _node(project: Project, by_owner: SessionRows) -> Json:
    """A project with its counts. The tree adds the previews, and the view of one project the lanes' rows."""
    sessions = _newest_first(project, by_owner)
    return {
        "id": project.id,
        "label": project.name,
        "path": project.primary_path,
        "color": project.decorations.get("color"),
        "icon": project.decorations.get("icon"),
        "isAuto": project.id == project.primary_path,
        "isNoProject": project is HOME,
        "sessionCount": len(sessions),
        "lastActive": sessions[0]["last_active"] if sessions else 0.0,
        "totalTokens": sum(row["input_tokens"] + row["output_tokens"] for row in sessions),
        "totalCostUsd": 0,
        "repos": [_repo(path, by_owner.get((project.id, path), [])) for path in project.folders],
        "previewSessions": [],
        "sessionIds": [row["id"] for row in sessions],
    }


@method("projects.tree")
def tree(call: MethodCall) -> Json:
    """A known repository outside every project appears as an automatic project, its root as id."""
    projects, by_owner = projects_of(call), _sessions_by_folder(call)
    limit: Any = call.params.get("preview_limit")
    previews = limit if isinstance(limit, int) and limit > 0 else PREVIEW_SESSIONS
    automatic = [
        Project(root, label, label, 0, {}, primary_path=root, folders={root: {}})
        for root, label in projects.repos.items()
        if projects.owner(root) is None
    ]
    home = [HOME] if (HOME.id, "") in by_owner else []
    nodes = [
        _node(each, by_owner) | {"previewSessions": _newest_first(each, by_owner)[:previews]}
        for each in home + projects.current() + automatic
    ]
    scoped = [session_id for node in nodes for session_id in node["sessionIds"]]
    return {"projects": nodes, "active_id": projects.active_id, "scoped_session_ids": scoped}


@method("projects.project_sessions")
def project_sessions(call: MethodCall) -> Json:
    wanted = call.text("project_id", code=INVALID)
    project = HOME if wanted == HOME.id else projects_of(call).by_id.get(wanted)
    if project is None or project.archived:
        return {"project": None}
    node = _node(project, by_owner := _sessions_by_folder(call))
    for path, repo in zip(project.folders, node["repos"], strict=True):
        for lane in repo["groups"]:
            lane["sessions"] = by_owner[project.id, path]
    return {"project": node}
