"""Working directories: a session's shows in its info, and puts it under the project that has the folder."""

from collections.abc import Iterator
from typing import Any

from ....clients.gateway import RunSession
from ....engine.check import Unsupported
from ..method_setup import CONVERSATION
from .family import Family, Read, StateModel, StateStep, existing
from .patterns import EMPTY, All, Is, Json, Rows, equal_to, matches, of_length, with_name

# Folders that every host has. Nothing is written to them.
INSIDE, OUTSIDE = "/usr/lib", "/usr/bin"


_PLAIN = {"archived": EMPTY, "pinned": EMPTY, "unread": EMPTY, "is_active": EMPTY}


class WorkspaceModel(StateModel):
    """One project, the sessions in and out of its folder, and the repositories that a client has reported."""

    has_neighbour = False

    async def open(self) -> None:
        self.project_id: str | None = None
        self.sessions: dict[str, RunSession] = {}
        self.folders: dict[str, str] = {}  # by session
        self.repos: dict[str, Json] = {}

    def reads(self) -> Iterator[Read]:
        if self.profile:
            yield Read("projects.discover_repos", {}, {"repos": self.rows("root", self.repos)})
        if not self.project_id:
            yield Read("projects.tree", {}, {"projects": self.rows("id", {})})
            if self.profile:
                yield Read("projects.for_cwd", {"cwd": INSIDE}, {"project": None})
            return
        owner = {"id": self.project_id, "archived": False, "folders": [{"path": INSIDE, "is_primary": True}]}
        yield Read("projects.for_cwd", {"cwd": INSIDE}, {"cwd": INSIDE, "project": owner})
        yield Read("projects.for_cwd", {"cwd": OUTSIDE}, {"cwd": OUTSIDE, "project": None})
        inside = [session for key, session in self.sessions.items() if self.folders[key] == INSIDE]
        rows = {
            session.stored_id: {"title": session.title, "cwd": INSIDE} | _PLAIN
            for session in reversed(inside)
        }
        lane = {"path": INSIDE, "isMain": True, "isKanban": False}
        repos = [{"path": INSIDE, "sessionCount": len(inside), "groups": [lane] if inside else []}]
        previews = {
            "repos": repos,
            "sessionCount": len(inside),
            "previewSessions": self.rows("id", rows, ordered=True),
        }
        ids = Is("the ids of its sessions", lambda ids: ids is None or sorted(ids) == sorted(rows))
        explicit = {"id": self.project_id, "isAuto": False, "isNoProject": False, "sessionIds": ids}
        scoped = All(*(with_name(id) for id in rows))
        tree = {"projects": Rows("id", {self.project_id: previews | explicit}), "scoped_session_ids": scoped}
        yield Read("projects.tree", {}, tree)
        limited = {"sessionCount": len(inside), "previewSessions": of_length(min(len(inside), 1))}
        yield Read(
            "projects.tree", {"preview_limit": 1}, {"projects": Rows("id", {self.project_id: limited})}
        )
        lanes = Is(
            "its sessions, each once", lambda repos: matches(self.rows("id", rows), _sessions_in(repos))
        )
        node = explicit | {"sessionCount": len(inside), "repos": All(repos, lanes)}
        yield Read("projects.project_sessions", {"project_id": self.project_id}, {"project": node})
        for key, session in self.sessions.items():
            yield Read("session.activate", session.ids, {"info": {"cwd": self.folders[key]}})

    async def create_project(self) -> None:
        await self.look()
        made = await self.write("projects.create", {"name": self.name, "folders": [INSIDE], "use": False})
        self.project_id = made["project"].get("id")
        self.undo.push_async_callback(self.call, "projects.delete", {"id": self.project_id})

    async def create_session(self, key: str, folder: str) -> None:
        self.sessions[key], made = await self.new_session(cwd=folder, messages=CONVERSATION)
        self.folders[key] = folder
        self.expect(made, {"info": {"cwd": folder}})

    async def _move(self, key: str, folder: str, method: str, ids: Json) -> None:
        await self.wait_for_agent(self.sessions[key])
        answer = await self.write(method, ids | {"cwd": folder}, {"cwd": folder})
        if method == "session.cwd.set":
            await self.expect_same_info(answer, self.sessions[key])
        self.folders[key] = folder
        await self.expect_event("session.info", self.sessions[key].id, {"cwd": folder})

    async def set_directory(self, key: str, folder: str) -> None:
        await self._move(key, folder, "session.cwd.set", existing(self.sessions, key).ids)

    async def move_workspace(self, key: str, folder: str) -> None:
        ids = {"session_key": existing(self.sessions, key).stored_id}
        await self._move(key, folder, "session.workspace.move", ids)

    async def record_repos(self, *names: str) -> None:
        repos = {f"/srv/{self.name}/{name}": {"label": f"The {name}"} for name in names}
        given = [{"root": root} | fields for root, fields in repos.items()]
        shows = {"accepted": True, "repos": self.rows("root", repos)}
        policy = (await self.call("projects.discover_repos", {})).need().get("discovery_policy")
        if not isinstance(policy, dict):
            raise Unsupported("the gateway has no policy of discovering repositories")
        shows["discovery_policy"] = equal_to(policy, "the one in force")
        if not policy.get("enabled"):
            params = {"repos": given, "discovery_policy": policy}
            await self.write(
                "projects.record_repos", params, shows | {"accepted": False, "repos": self.rows("root", {})}
            )
            raise Unsupported("the gateway's discovery of repositories is off")
        await self.write("projects.record_repos", {"repos": given, "discovery_policy": policy}, shows)
        self.repos = repos
        await self.look()
        in_settings = {f"repo_scan_{key}": value for key, value in policy.items()}  # their other spelling
        await self.write("projects.record_repos", {"repos": given, "discovery_policy": in_settings}, shows)
        for other in (policy | {"enabled": False}, in_settings | {"repo_scan_enabled": False}):
            params = {"repos": [], "discovery_policy": other}
            await self.write("projects.record_repos", params, shows | {"accepted": False})


def _sessions_in(repos: Any) -> list[Json]:
    lanes = [lane for repo in repos or () for lane in repo.get("groups") or ()]
    return [row for lane in lanes for row in lane.get("sessions") or ()]


FAMILY = Family(
    "workspaces",
    "A session's working directory reads back, and lists the session under the project with that folder.",
    WorkspaceModel,
    methods="""session.cwd.set session.workspace.move projects.tree projects.project_sessions
        projects.for_cwd projects.record_repos projects.discover_repos""",
    needs=("projects.create", "session.cwd.set"),
    opening=[StateStep(WorkspaceModel.create_project)],
    steps=[
        StateStep(WorkspaceModel.create_session, "a", INSIDE),
        StateStep(WorkspaceModel.create_session, "b", OUTSIDE),
        StateStep(WorkspaceModel.set_directory, "b", INSIDE),
        StateStep(WorkspaceModel.move_workspace, "a", OUTSIDE),
        StateStep(WorkspaceModel.record_repos, "one", "two"),
        StateStep(WorkspaceModel.record_repos, "two"),
        StateStep(WorkspaceModel.record_repos),
    ],
    relayed="never",
)
