"""The lab's images: real Hermes, the runtime bridge, the mock gateway, and a pod's pause container.

Layers are cached under a digest of what goes into them. Only the project's own source, which is
small, is packed on every run.
"""

import hashlib
import json
import platform
import shutil
import subprocess
import sys
import tempfile
import tomllib
from collections.abc import Callable
from pathlib import Path

from . import CACHE, ROOT, conda, hermes
from .archive import Image, write_archive, write_layer

HERMES = "lab.example/hermes:" + hermes.PINNED
STANDIN = "lab.example/mock-gateway:1"
BRIDGE = "lab.example/runtime-bridge:1"
PAUSE = "lab.example/pause:1"
HERMES_USER = 10000

FOLDER = CACHE / "images"
ARCHIVE = FOLDER / "images.tar"
# Where a control plane expects Hermes in an image.
VENV = "opt/hermes/.venv"
PYTHON = f"python{sys.version_info.major}.{sys.version_info.minor}"
SITE = f"lib/{PYTHON}/site-packages"
LIBC = ["c.so.6", "m.so.6", "dl.so.2", "pthread.so.0", "rt.so.1", "util.so.1", "resolv.so.2"]
STANDIN_MODULE = "hermes_testkit.mocks.adapters.hermes_command"
# Neither the bridge nor the mock gateway imports these.
UNUSED = ("hypothesis", "jinja2", "pytest", "respx", "rich", "schemathesis")
PAUSE_SOURCE = """\
#include <signal.h>
#include <unistd.h>
int main(void) { signal(SIGTERM, _exit); for (;;) pause(); }
"""


def _launcher(python: Path | str) -> str:
    """A `hermes` command that gives a new home the offline settings first."""
    variables = " ".join(f"{name}={value}" for name, value in hermes.OFFLINE_VARIABLES.items())
    config = '"$HERMES_HOME/config.yaml"'
    return (
        f"#!/bin/sh\n[ -e {config} ] || echo '{json.dumps(hermes.offline_config())}' >{config}\n"
        f'export {variables}\nexec "{python}" -m hermes_cli.main "$@"\n'
    )


def _standin_launcher(python: Path | str) -> str:
    return f'#!/bin/sh\nexec "{python}" -m {STANDIN_MODULE} "$@"\n'


def executable(folder: Path, *, real: bool) -> Path:
    """Write a `hermes` for the process provider: real Hermes, or the mock gateway in its place."""
    path = folder / "hermes"
    path.write_text(_launcher(hermes.venv() / "bin/python") if real else _standin_launcher(sys.executable))
    path.chmod(0o755)
    return path


def _compile(folder: Path) -> None:
    """A pod cannot write bytecode, and without it every start would take seconds longer."""
    subprocess.run([sys.executable, "-m", "compileall", "-qq", "-j0", folder], check=False)


def _base(path: Path, root: Path) -> None:
    """Python, the C library that it needs, and a shell."""
    conda.install(root / "opt/py", "--relocate-prefix=/opt/py", PYTHON.replace("python", "python="))
    for folder in ("bin", "etc", "lib", "lib64", "tmp", "root", "opt/data"):
        (root / folder).mkdir(parents=True)
    (root / "tmp").chmod(0o1777)
    (root / "etc/passwd").write_text(
        f"root:x:0:0::/root:/bin/sh\nhermes:x:{HERMES_USER}:{HERMES_USER}::/opt/data:/bin/sh\n"
    )
    system = Path("/lib", f"{platform.machine()}-linux-gnu")
    for name in LIBC:
        shutil.copy(system / f"lib{name}", root / "lib")
    for loader in system.glob("ld-linux-*"):
        shutil.copy(loader, root / ("lib64" if platform.machine() == "x86_64" else "lib"))
    shutil.copy("/bin/busybox", root / "bin")
    for applet in subprocess.check_output(["/bin/busybox", "--list"], text=True).split():
        if applet != "busybox":
            (root / "bin" / applet).symlink_to("busybox")
    unused = [f"opt/py/{name}" for name in ("include", "share", "conda-meta", "man", SITE)]
    write_layer(path, {child.name: child for child in root.iterdir()}, leave_out=unused)


def _hermes(path: Path, root: Path) -> None:
    packages = hermes.install() / SITE
    _compile(packages)
    (root / "bin").mkdir()
    (root / "bin/python").symlink_to("/opt/py/bin/python")
    (root / "pyvenv.cfg").write_text("home = /opt/py/bin\n")
    launcher = {f"{VENV}/bin/hermes": _launcher(f"/{VENV}/bin/python")}
    write_layer(path, {VENV: root, f"{VENV}/{SITE}": packages}, scripts=launcher)


def _libraries(path: Path, root: Path) -> None:
    install = [sys.executable, "-m", "uv", "--quiet", "pip", "install", "--compile-bytecode"]
    subprocess.run([*install, "--python", sys.executable, "--target", root, *_requirements()], check=True)
    write_layer(path, {f"opt/py/{SITE}": root})


def _pause(path: Path, root: Path) -> None:
    compiler = ["gcc", "-static", "-x", "c", "-o", root / "pause", "-"]
    subprocess.run(compiler, input=PAUSE_SOURCE, text=True, check=True)
    write_layer(path, {"pause": root / "pause"})


def _project() -> dict:
    return tomllib.loads((ROOT / "pyproject.toml").read_text())


def _requirements() -> list[str]:
    return [line for line in _project()["project"]["dependencies"] if not line.startswith(UNUSED)]


def _source() -> Path:
    packages = _project()["tool"]["setuptools"]["package-dir"]
    trees = {f"opt/py/{SITE}/{name.replace('.', '/')}": ROOT / folder for name, folder in packages.items()}
    for tree in trees.values():
        _compile(tree)
    launcher = {f"{VENV}/bin/hermes": _standin_launcher("/opt/py/bin/python")}
    return write_layer(FOLDER / "source.tar", trees, scripts=launcher)


def _cached(build: Callable[[Path, Path], None], *inputs: object) -> Path:
    name = build.__name__.strip("_")
    recipe = Path(__file__).read_text() + repr((PYTHON, inputs))
    path = FOLDER / f"{name}-{hashlib.sha256(recipe.encode()).hexdigest()[:12]}.tar"
    if not path.exists():
        for stale in FOLDER.glob(f"{name}-*"):
            stale.unlink()
        with tempfile.TemporaryDirectory() as root:
            build(path, Path(root))
    return path


def build() -> Path:
    """Write the archive of all four images. The first time, this needs the package registries."""
    FOLDER.mkdir(parents=True, exist_ok=True)
    base = _cached(_base)
    real = _cached(_hermes, hermes.REQUIREMENTS[hermes.PINNED], _launcher(""))
    testkit = [base, _cached(_libraries, _requirements()), _source()]
    images = [
        Image(HERMES, [base, real], [f"/{VENV}/bin/hermes"]),
        Image(STANDIN, testkit, [f"/{VENV}/bin/hermes"]),
        Image(BRIDGE, testkit, ["python", "-m", "hermes_testkit.mocks.backends.bridge"]),
        Image(PAUSE, [_cached(_pause)], ["/pause"]),
    ]
    return write_archive(ARCHIVE, images, {"PATH": f"/{VENV}/bin:/opt/py/bin:/bin", "LANG": "C.UTF-8"})
