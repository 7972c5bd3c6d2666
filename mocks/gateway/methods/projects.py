"""`projects.*`: named sets of folders. Paths are only strings: no disk is read."""

import itertools
import posixpath
import re
from dataclasses import dataclass, field
from typing import Any

from ...core.registry import method
from ..home.profile import ROOT
from ..messages import Json, RpcError
from ..rpc.call import MethodCall

UNKNOWN, INVALID = 5062, 5063
SLUG = re.compile(r"[a-z0-9][a-z0-9_-]{0,63}")
DECORATIONS = ("description", "icon", "color", "board_slug")


def absolute(path: str) -> str:
    """Resolve a path against the home directory."""
    return posixpath.normpath(posixpath.join(ROOT, path.strip()))


@dataclass
class Project:
    """A named set of folders."""

    id: str
    slug: str
    name: str
    created_at: int
    decorations: Json
    primary_path: str | None = None
    archived: bool = False
    folders: dict[str, Json] = field(default_factory=dict)

    def add_folder(self, path: str, now: int) -> Json:
        """The first folder becomes the primary one."""
        self.primary_path = self.primary_path or path
        return self.folders.setdefault(path, {"path": path, "label": None, "added_at": now})

    def describe(self) -> Json:
        folders = [
            folder | {"is_primary": path == self.primary_path} for path, folder in self.folders.items()
        ]
        return {
            "id": self.id,
            "slug": self.slug,
            "name": self.name,
            **self.decorations,
            "primary_path": self.primary_path,
            "archived": self.archived,
            "created_at": self.created_at,
            "folders": sorted(folders, key=lambda folder: not folder["is_primary"]),
        }


@dataclass
class Projects:
    """A profile's projects."""

    by_id: dict[str, Project] = field(default_factory=dict)
    active_id: str | None = None
    # Repositories that a client has reported: label by root.
    repos: dict[str, str] = field(default_factory=dict)

    def current(self) -> list[Project]:
        return [project for project in self.by_id.values() if not project.archived]

    def owner(self, path: str) -> tuple[Project, str] | None:
        """The project and folder that most closely contain `path`."""
        containing = [
            (project, folder)
            for project in self.current()
            for folder in project.folders
            if f"{path}/".startswith(folder.rstrip("/") + "/")
        ]
        return max(containing, key=lambda pair: len(pair[1]), default=None)

    def describe(self) -> Json:
        return {"projects": [each.describe() for each in self.by_id.values()], "active_id": self.active_id}


def projects_of(call: MethodCall) -> Projects:
    """Return the projects of the call's profile."""
    return call.profile().part(Projects)


def _project(call: MethodCall) -> Project:
    """The project whose id or slug is in `id`."""
    wanted = call.optional_text("id").lower()
    for project in projects_of(call).by_id.values():
        if wanted in (project.id, project.slug):
            return project
    raise RpcError(UNKNOWN, "no such project")


def _slug(call: MethodCall, key: str) -> str | None:
    slug = call.optional_text(key).lower()
    if slug and not SLUG.fullmatch(slug):
        raise RpcError(INVALID, f"{key} must be 1 to 64 letters, digits, - and _")
    return slug or None


def _decoration(call: MethodCall, key: str) -> Any:
    return _slug(call, key) if key == "board_slug" else call.optional_text(key) or None


def _free_slug(call: MethodCall, name: str) -> str:
    base = _slug(call, "slug") or re.sub("[^a-z0-9]+", "-", name.lower())[:64].strip("-")
    base = base or "project"
    taken = {project.slug for project in projects_of(call).by_id.values()}
    candidates = itertools.chain([base], (f"{base[:58]}-{n}" for n in itertools.count(2)))
    return next(slug for slug in candidates if slug not in taken)


@method("projects.create")
def create(call: MethodCall) -> Json:
    projects, name = projects_of(call), call.text("name", code=INVALID)
    now = int(call.env.clock.now())
    decorations = {key: _decoration(call, key) for key in DECORATIONS}
    project = Project(f"p_{call.env.ids.hex(8)}", _free_slug(call, name), name, now, decorations)
    for path in filter(None, [call.optional_text("primary_path"), *call.names("folders")]):
        project.add_folder(absolute(path), now)
    for other in projects.current():
        if project.primary_path and other.primary_path == project.primary_path:
            raise RpcError(INVALID, f"folder already belongs to project '{other.slug}'")
    projects.by_id[project.id] = project
    if call.flag("use"):
        projects.active_id = project.id
    return {"project": project.describe()}


@method("projects.list")
def list_projects(call: MethodCall) -> Json:
    return projects_of(call).describe()


@method("projects.get")
def get(call: MethodCall) -> Json:
    return {"project": _project(call).describe()}


@method("projects.update")
def update(call: MethodCall) -> Json:
    project = _project(call)
    given = {key for key, value in call.params.items() if value is not None}
    decorations = {key: _decoration(call, key) for key in DECORATIONS if key in given}
    if "name" in given:
        project.name = call.text("name", code=INVALID)
    project.decorations |= decorations
    return {"project": project.describe()}


@method("projects.add_folder")
def add_folder(call: MethodCall) -> Json:
    project, path = _project(call), absolute(call.optional_text("path"))
    folder = project.add_folder(path, int(call.env.clock.now()))
    folder["label"] = call.optional_text("label") or folder["label"]
    if call.flag("is_primary"):
        project.primary_path = path
    return {"project": project.describe()}


@method("projects.remove_folder")
def remove_folder(call: MethodCall) -> Json:
    project, path = _project(call), absolute(call.optional_text("path"))
    project.folders.pop(path, None)
    if project.primary_path == path:
        project.primary_path = next(iter(project.folders), None)
    return {"project": project.describe()}


@method("projects.set_primary")
def set_primary(call: MethodCall) -> Json:
    """A path that is not one of the project's folders changes nothing, and is not an error."""
    project, path = _project(call), absolute(call.optional_text("path"))
    if path in project.folders:
        project.primary_path = path
    return {"project": project.describe()}


@method("projects.archive")
def archive(call: MethodCall) -> Json:
    _project(call).archived = not call.flag("restore")
    return projects_of(call).describe()


@method("projects.delete")
def delete(call: MethodCall) -> Json:
    """As in Hermes, `active_id` may go on naming the deleted project."""
    del projects_of(call).by_id[_project(call).id]
    return projects_of(call).describe()


@method("projects.set_active")
def set_active(call: MethodCall) -> Json:
    projects = projects_of(call)
    projects.active_id = _project(call).id if call.optional_text("id") else None
    return {"active_id": projects.active_id}


@method("projects.for_cwd")
def for_cwd(call: MethodCall) -> Json:
    cwd = absolute(call.optional_text("cwd"))
    owner = projects_of(call).owner(cwd)
    return {"project": owner[0].describe() if owner else None, "cwd": cwd, "branch": ""}
