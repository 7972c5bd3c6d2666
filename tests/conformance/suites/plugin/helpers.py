"""Making small plugins, and running the command on them."""

import zipfile
from pathlib import Path

from click.testing import CliRunner

from hermes_testkit.conformance.cli.main import main

SAMPLES = Path(__file__).with_name("samples")


def invoke(*arguments):
    return CliRunner().invoke(main, ["plugin", *map(str, arguments)])


def directory_plugin(folder, code, manifest="name: small"):
    folder.mkdir(parents=True)
    (folder / "plugin.yaml").write_text(manifest)
    (folder / "__init__.py").write_text(code)
    return folder


def wheel(folder, name, *, version="1.0", entry=None, files=None):
    """A wheel of `files` and of the sample with this name. An empty `entry` leaves out the entry point."""
    sample = (path for path in (SAMPLES / name).rglob("*") if path.is_file() and path.suffix != ".pyc")
    info, entry = f"{name}-{version}.dist-info", name if entry is None else entry
    content = {path.relative_to(SAMPLES).as_posix(): path.read_text() for path in sample} | (files or {})
    content |= {
        f"{info}/METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n",
        f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        f"{info}/entry_points.txt": f"[hermes_agent.plugins]\n{name} = {entry}\n" * bool(entry),
    }
    content[f"{info}/RECORD"] = "".join(f"{member},,\n" for member in content)
    folder.mkdir(parents=True, exist_ok=True)
    with zipfile.ZipFile(path := folder / f"{name}-{version}-py3-none-any.whl", "w") as archive:
        for member, text in content.items():
            archive.writestr(member, text)
    return path


def source_project(folder, built):
    """A project whose build needs no network: it litters its folder, and hands over the wheel `built`."""
    folder.mkdir()
    (folder / "pyproject.toml").write_text(
        '[build-system]\nrequires = []\nbuild-backend = "backend"\nbackend-path = ["."]\n'
    )
    (folder / "backend.py").write_text(
        "import os, shutil\n"
        "def build_wheel(directory, *_, **__):\n"
        "    os.makedirs('build', exist_ok=True)\n"
        f"    return os.path.basename(shutil.copy({str(built)!r}, directory))\n"
    )
    return folder


def snapshot(folder):
    return {path: path.lstat().st_mtime_ns for path in folder.rglob("*")}
