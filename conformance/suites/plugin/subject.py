"""From NAME_OR_PATH to the plugin that it means, installed where Hermes can load it."""

import csv
import json
import os
import re
import shutil
import tomllib
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from importlib.metadata import PackageNotFoundError, distribution
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit
from urllib.request import url2pathname

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from ....contracts import InputError, read_document
from .environment import EntryPoint, Package, PythonEnvironment, hermes_environment, layer

GROUP = "hermes_agent.plugins"
_ARCHIVES = (".whl", ".tar.gz", ".zip")
_LITTER = {".git", ".venv", ".nox", ".tox", "node_modules", "__pycache__", ".env", "hermes-report"}


@dataclass
class Subject:
    """The plugin under test, and the environment that has it."""

    name: str
    version: str
    environment: PythonEnvironment
    entry_points: list[EntryPoint] = field(default_factory=list)
    folder: Path | None = None  # its form as a directory plugin
    bundled: str = ""  # its key, if it comes with Hermes
    files: list[Path] = field(default_factory=list)
    is_folder: bool = False  # given as a folder, with no package around it

    @property
    def manifest(self) -> dict[str, Any]:
        return read_manifest(self.folder) if self.folder else {}

    @property
    def folder_key(self) -> str:
        return self.bundled or str(self.manifest.get("name") or (self.folder.name if self.folder else ""))

    @property
    def gateway_hooks(self) -> list[Path]:
        return [file.parent for file in self.files if file.name == "HOOK.yaml"]


def manifest_file(folder: Path) -> Path | None:
    """Return a folder's plugin manifest, if it has one."""
    return next((folder / name for name in ("plugin.yaml", "plugin.yml") if (folder / name).is_file()), None)


def read_manifest(folder: Path) -> dict[str, Any]:
    """Return the manifest, empty if it cannot be read: whether that matters is for Hermes to say."""
    with suppress(InputError):
        if (file := manifest_file(folder)) and isinstance(manifest := read_document(file), dict):
            return manifest
    return {}


def copy_folder(source: Path, target: Path, keep: Sequence[str] = ()) -> None:
    """Copy a plugin, without its author's `.env`, environments and caches."""

    def litter(parent: str, names: list[str]) -> list[str]:
        return [
            name
            for name in names
            if name in _LITTER.difference(keep)
            or Path(parent, name, "pyvenv.cfg").exists()
            or target.is_relative_to(Path(parent, name))
            or not (Path(parent, name).is_file() or Path(parent, name).is_dir())
        ]

    try:
        shutil.copytree(source, target, ignore=litter)
    except OSError as error:
        raise InputError(f"cannot copy {source}: {error}") from None


def resolve(wanted: str, hermes: str | None, extras: Sequence[str], scratch: Path) -> Subject:
    """Find the plugin that a name or path means, and install it if need be."""
    for extra in filter(_is_bare_name, extras):
        raise InputError(f"--with {extra}: {_ask_for_version(extra)}")
    path = Path(wanted).expanduser()
    if wanted and os.path.exists(path):
        path = path.resolve()
        if path.name in ("plugin.yaml", "plugin.yml", "__init__.py", "pyproject.toml"):
            path = path.parent
        _require_plugin(path, wanted)
        return _from_path(path, hermes_environment(hermes), extras, scratch)
    if wanted.startswith((".", "/", "~")) or (wanted.endswith(_ARCHIVES) and "@" not in wanted):
        raise InputError(f"{wanted}: no such file or folder")
    if not (requirement := _requirement(wanted)) and not re.fullmatch(r"[\w-]+/[\w-]+", wanted):
        raise InputError(f"{wanted!r} is no path, and no requirement such as NAME==1.0")
    base = hermes_environment(hermes)
    if subject := _installed(wanted, base, extras, scratch):
        return subject
    if not requirement:
        raise InputError(f"{wanted}: no such folder, and no plugin that Hermes has")
    if _is_bare_name(wanted):
        raise InputError(
            f"{wanted}: no such folder, and no plugin that Hermes has; {_ask_for_version(wanted)}"
        )
    environment = _with(base, [wanted, *extras], scratch)
    return _from_package(environment.package(requirement.name), environment, wanted)


def _require_plugin(path: Path, wanted: str) -> None:
    if not (path.name.endswith(_ARCHIVES) or _is_project(path) or _is_directory_plugin(path)):
        raise InputError(
            f"{wanted} is no plugin: give a folder with plugin.yaml or pyproject.toml, or a wheel"
        )


def _is_project(path: Path) -> bool:
    return (path / "pyproject.toml").is_file() or (path / "setup.py").is_file()


def _is_directory_plugin(path: Path) -> bool:
    return bool(manifest_file(path)) or ((path / "__init__.py").is_file() and not _is_project(path))


def _requirement(text: str) -> Requirement | None:
    with suppress(InvalidRequirement):
        return Requirement(text)


def _is_bare_name(text: str) -> bool:
    """Whether this is a name with no version or URL. Anyone may own a mistyped folder's name on an index."""
    requirement = _requirement(text)
    return bool(requirement and not (requirement.specifier or requirement.url or text.endswith(_ARCHIVES)))


def _ask_for_version(text: str) -> str:
    name = Requirement(text).name
    return f"a name alone is never fetched: write {name}==VERSION for pip's index, or give a path"


def _is_pinned(text: str) -> bool:
    requirement = _requirement(text)
    return bool(requirement and re.fullmatch(r"==[^*,]+", str(requirement.specifier)))


def _with(base: PythonEnvironment, requirements: Sequence[str], scratch: Path) -> PythonEnvironment:
    """Only exact versions are kept for the next run: anything else may have changed by then."""
    return layer(base, requirements, None if all(map(_is_pinned, requirements)) else scratch / "environment")


def _installed(name: str, base: PythonEnvironment, extras: Sequence[str], scratch: Path) -> Subject | None:
    """A plugin in Hermes's environment or home, bundled, or installed beside this tool from a path."""
    for package in base.packages:
        if any(entry.key == name for entry in package.entry_points) or package is base.package(name):
            return _from_package(package, _with(base, extras, scratch), name)
    home = Path(os.environ.get("HERMES_HOME") or Path.home() / ".hermes")
    for folder, _ in _named(name, home / "plugins"):
        return _from_folder(folder, base, extras, scratch)
    for folder, key in _named(name, Path(base.hermes_cli).with_name("plugins")):
        subject = _from_folder(folder, base, extras, scratch)
        # The loader skips these where they lie, but lists a copy in the home.
        subject.bundled = "" if key.startswith(("memory/", "context_engine/", "model-providers/")) else key
        return subject
    with suppress(PackageNotFoundError):
        if (own := distribution(name)).entry_points.select(group=GROUP):
            url = urlsplit(json.loads(own.read_text("direct_url.json") or "{}").get("url", ""))
            if url.scheme == "file":
                return _from_path(Path(url2pathname(url.path)), base, extras, scratch)
    return None


def _named(name: str, root: Path) -> Iterator[tuple[Path, str]]:
    """The folders under `root` that go by this name, with the keys that Hermes gives them."""
    for file in sorted([*root.glob("*/plugin.y*ml"), *root.glob("*/*/plugin.y*ml")]):
        place = file.parent.relative_to(root).as_posix()
        declared = str(read_manifest(file.parent).get("name") or file.parent.name)
        if name in (place, declared):
            yield file.parent, place if "/" in place.removeprefix("platforms/") else declared


def _from_path(path: Path, base: PythonEnvironment, extras: Sequence[str], scratch: Path) -> Subject:
    if path.is_dir() and _is_directory_plugin(path) and GROUP not in _project(path).get("entry-points", {}):
        return _from_folder(path, base, extras, scratch)
    source = path
    if path.is_dir():  # building writes into the project, and may ask git for the version
        copy_folder(path, source := scratch / "source" / path.name, keep=[".git"])
    environment = layer(base, [str(source), *extras], scratch / "environment")
    others = {canonicalize_name(item.name) for item in map(_requirement, extras) if item}
    added = (
        item
        for item in environment.packages
        if item.requested and item.site not in base.sites and canonicalize_name(item.name) not in others
    )
    subject = _from_package(
        max(added, key=lambda item: len(item.entry_points), default=None), environment, path.name
    )
    if manifest_file(path) and (path / "__init__.py").is_file():
        subject.folder = path
    return subject


def _project(path: Path) -> dict[str, Any]:
    with suppress(OSError, ValueError):
        return tomllib.loads((path / "pyproject.toml").read_text("utf-8-sig")).get("project", {})
    return {}


def _from_folder(folder: Path, base: PythonEnvironment, extras: Sequence[str], scratch: Path) -> Subject:
    manifest = read_manifest(folder)
    lists = [manifest.get("pip_dependencies"), manifest.get("python_dependencies")]
    lists.append(_project(folder).get("dependencies"))
    needs = [str(item) for items in lists if isinstance(items, list) for item in items]
    environment = _with(base, [*filter(_requirement, needs), *extras], scratch)
    copy_folder(folder, copy := scratch / "source" / folder.name)
    name, version = str(manifest.get("name") or folder.name), str(manifest.get("version") or "")
    return Subject(name, version, environment, folder=copy, files=sorted(copy.rglob("*")), is_folder=True)


def _from_package(package: Package | None, environment: PythonEnvironment, wanted: str) -> Subject:
    if package is None:
        raise InputError(f"installing {wanted} added no package")
    files: list[Path] = []
    with suppress(OSError), Path(package.record, "RECORD").open(encoding="utf-8", newline="") as record:
        files = [Path(package.site, row[0]) for row in csv.reader(record) if row]
    folders = [Path(entry.path) for entry in package.entry_points if entry.path]
    folders = [
        path if path.is_dir() else path.parent
        for path in folders
        if path.parent != Path(package.site) or path.is_dir()
    ]
    files = sorted({*files, *(file for folder in folders for file in folder.rglob("*"))})
    # A manifest without code beside it is a template for an installer of the plugin's own.
    folders += [file.parent for file in files if file.name == "plugin.yaml"]
    folder = next(
        (path for path in folders if manifest_file(path) and (path / "__init__.py").is_file()), None
    )
    return Subject(package.name, package.version, environment, package.entry_points, folder, files=files)
