"""Projects: their fields, folders and archive, by id and in each list."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from .family import REFUSED, TEXT, Family, NotNow, Read, StateModel, StateStep, existing, require_new
from .patterns import Is, Json, Rows, Whole

_FIELDS = ("description", "icon", "color", "board_slug")


@dataclass
class ProjectState:
    """What one project should be."""

    fields: Json
    folders: dict[str, str | None]  # label by path
    seen: Json = field(default_factory=dict)

    @property
    def ids(self) -> Json:
        return {"id": self.fields["id"]}

    @property
    def whole(self) -> Whole:
        primary = self.fields["primary_path"]
        rows = {path: {"label": label, "is_primary": path == primary} for path, label in self.folders.items()}
        return Whole(self.fields | {"folders": Rows("path", rows, ["/"])}, self.seen)

    @property
    def node(self) -> Json:
        """How `projects.tree` shows it."""
        shown = {key: self.fields[key] for key in ("id", "color", "icon")}
        shown |= {"label": self.fields["name"], "path": self.fields["primary_path"]}
        return shown | {
            "isAuto": False,
            "isNoProject": False,
            "sessionCount": 0,
            "repos": Rows("path", {path: {} for path in self.folders}),
        }


class ProjectModel(StateModel):
    """The projects of one profile."""

    async def open(self) -> None:
        self.projects: dict[str, ProjectState] = {}
        self.deleted: list[ProjectState] = []
        self.created = 0
        active = (await self.call("projects.list", {})).need().get("active_id")
        self.active: Any = Is("as it was", lambda id: id == active)

    def reads(self) -> Iterator[Read]:
        current = [project for project in self.projects.values() if not project.fields["archived"]]
        yield Read("projects.list", {}, self._listed())
        nodes = self.rows("id", {project.fields["id"]: project.node for project in current})
        yield Read("projects.tree", {}, {"projects": nodes, "active_id": self.active})
        for project in self.projects.values():
            yield Read("projects.get", project.ids, {"project": project.whole})
        for project in self.deleted[-1:]:
            yield Read("projects.get", project.ids, REFUSED)

    def _listed(self) -> Json:
        rows = {project.fields["id"]: project.whole for project in self.projects.values()}
        return {"projects": self.rows("id", rows), "active_id": self.active}

    def _path(self, key: str, folder: str) -> str:
        return f"/tmp/{self.name}/{key}/{folder}"

    async def _change(self, method: str, project: ProjectState, params: Json) -> None:
        await self.write(method, project.ids | params, {"project": project.whole})

    def _require_own(self) -> None:
        if not self.may_change_settings:
            raise NotNow  # the active project is the user's choice

    async def remove(self, id: str, kind: str) -> None:
        if self.profile:
            self.gateway.policy.own.add(id)
            await self.call("projects.delete", {"id": id})
        await super().remove(id, kind)

    async def create(
        self, key: str, *folders: str, primary: str = "", use: bool = False, **fields: str
    ) -> None:
        require_new(self.projects, key)
        use = use and self.may_change_settings
        self.created += 1
        paths = [self._path(key, folder) for folder in folders]
        given = {"name": f"{self.name}-{key}", "slug": f"{self.name}-{self.created}"[-60:].lower(), **fields}
        if primary:
            given["primary_path"] = self._path(key, primary)
        defaults = dict.fromkeys(_FIELDS) | {"archived": False, "primary_path": paths[0]}
        made = await self.write("projects.create", given | {"folders": paths, "use": use})
        id = made["project"].get("id")
        self.gateway.policy.own.add(str(id))  # it may be named once it is deleted
        project = self.projects[key] = ProjectState(defaults | given | {"id": id}, dict.fromkeys(paths))
        self.active = id if use else self.active
        self.expect(made, {"project": project.whole})

    async def update(self, key: str, **fields: str) -> None:
        project = existing(self.projects, key)
        fields = {name: value.format(self.name) for name, value in fields.items()}
        project.fields |= {name: value or None for name, value in fields.items()}
        await self._change("projects.update", project, fields)

    async def add_folder(self, key: str, folder: str, **params: Any) -> None:
        project, path = existing(self.projects, key), self._path(key, folder)
        project.folders[path] = params.get("label", project.folders.get(path))
        if params.get("is_primary"):
            project.fields["primary_path"] = path
        await self._change("projects.add_folder", project, {"path": path} | params)

    async def remove_folder(self, key: str, folder: str) -> None:
        project, path = existing(self.projects, key), self._path(key, folder)
        others = [other for other in project.folders if other != path]
        is_primary = path == project.fields["primary_path"]
        if is_primary and len(others) != 1:
            raise NotNow  # nothing says which folder takes its place
        project.folders.pop(path, None)
        if is_primary:
            project.fields["primary_path"] = others[0]
        await self._change("projects.remove_folder", project, {"path": path})

    async def set_primary(self, key: str, folder: str) -> None:
        project, path = existing(self.projects, key), self._path(key, folder)
        existing(project.folders, path)
        project.fields["primary_path"] = path
        await self._change("projects.set_primary", project, {"path": path})

    async def archive(self, key: str, **params: bool) -> None:
        project = existing(self.projects, key)
        project.fields["archived"] = not params.get("restore")
        await self.write("projects.archive", project.ids | params, self._listed())

    async def set_active(self, key: str | None) -> None:
        self._require_own()
        ids = existing(self.projects, key).ids if key else {}
        await self.write("projects.set_active", ids, {"active_id": ids.get("id")})
        self.active = ids.get("id")

    async def delete(self, key: str) -> None:
        project = existing(self.projects, key)
        self.deleted.append(self.projects.pop(key))
        if self.active == project.fields["id"]:
            self.active = Is("none, or the deleted one", lambda id: id in (None, project.fields["id"]))
        await self.write("projects.delete", project.ids, self._listed())


FAMILY = Family(
    "projects",
    "A project reads back by id and in each list, and a change touches only what it names.",
    ProjectModel,
    methods="""projects.create projects.update projects.add_folder projects.remove_folder projects.set_primary
        projects.archive projects.set_active projects.delete projects.get projects.list projects.tree""",
    needs=("projects.create",),
    opening=[
        StateStep(
            ProjectModel.create,
            "a",
            "src",
            "more",
            description=TEXT,
            icon="star",
            color="red",
            board_slug="one",
        ),
        StateStep(ProjectModel.create, "b", "src", "docs", primary="docs", use=True),
    ],
    steps=[
        StateStep(ProjectModel.update, "a", name="{} renamed"),
        StateStep(ProjectModel.update, "a", description="Changed", color="blue"),
        StateStep(ProjectModel.update, "b", icon="moon", board_slug="two"),
        StateStep(ProjectModel.update, "a", icon="", color=""),
        StateStep(ProjectModel.add_folder, "b", "more", label=TEXT, is_primary=False),
        StateStep(ProjectModel.add_folder, "a", "docs", is_primary=True),
        StateStep(ProjectModel.set_primary, "b", "src"),
        StateStep(ProjectModel.remove_folder, "a", "more"),
        StateStep(ProjectModel.remove_folder, "a", "docs"),
        StateStep(ProjectModel.archive, "b"),
        StateStep(ProjectModel.archive, "b", restore=True),
        StateStep(ProjectModel.archive, "a", restore=False),
        StateStep(ProjectModel.archive, "a", restore=True),
        StateStep(ProjectModel.set_active, "a"),
        StateStep(ProjectModel.set_active, None),
        StateStep(ProjectModel.delete, "a"),
        StateStep(ProjectModel.delete, "b"),
    ],
    has_machine=True,
)
