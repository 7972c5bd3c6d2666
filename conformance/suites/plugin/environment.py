"""Python environments: the one that has Hermes, and a layer over it that holds the plugin.

A layer is a virtual environment that sees Hermes's packages and never writes to them.
"""

import hashlib
import os
import re
import shutil
import site
import subprocess
import sys
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path

import click
import msgspec
from packaging.utils import canonicalize_name

from ....contracts import InputError, write_atomically
from ....reports import Redactor, printable

DEFAULT_HERMES = "hermes-agent==0.19.0"
INSIDE = Path(__file__).with_name("inside")
INSTALL_SECONDS = 900

# What Python needs to start at all; and what pip needs besides, to find its settings and its index.
_SYSTEM = re.compile(r"PATH|PATHEXT|SYSTEMROOT|COMSPEC|(DY)?LD_LIBRARY_PATH", re.IGNORECASE)
_INSTALLER = re.compile(
    r"PIP_\w+|\w+_PROXY|SSL_CERT_\w+|\w+_CA_BUNDLE|XDG_\w+|HOME|USERPROFILE|\w*APPDATA|TMPDIR|TE?MP|NETRC",
    re.IGNORECASE,
)


class EntryPoint(msgspec.Struct):
    """An entry point in the group `hermes_agent.plugins`."""

    key: str
    value: str
    module: str
    path: str


class Package(msgspec.Struct):
    """An installed distribution."""

    name: str
    version: str
    site: str
    requested: bool  # asked for by name, not as a dependency
    record: str  # its .dist-info folder
    entry_points: list[EntryPoint]


class PythonEnvironment(msgspec.Struct):
    """An interpreter and what it has installed."""

    python_version: str
    sites: list[str]
    hermes_cli: str
    packages: list[Package]
    python: str = ""

    def package(self, name: str) -> Package | None:
        wanted = canonicalize_name(name)
        return next((item for item in self.packages if canonicalize_name(item.name) == wanted), None)


def cache_folder() -> Path:
    """Return the folder in which environments and bytecode are kept between runs."""
    default = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "hermes-testkit")
    return Path(os.environ.get("HERMES_TESTKIT_CACHE") or default).absolute()


def system_variables() -> dict[str, str]:
    """The few variables of the user's that a plugin may see."""
    return {name: value for name, value in os.environ.items() if _SYSTEM.fullmatch(name)}


def hermes_environment(choice: str | None) -> PythonEnvironment:
    """The user's interpreter or virtual environment, or else a release installed in the cache."""
    choice = choice or DEFAULT_HERMES
    path = Path(choice).expanduser()
    if path.is_dir():
        python = _interpreter(path)
    elif path.exists():
        python = path
    elif re.fullmatch(r"hermes-agent[\w.,\[\]-]*==[\w.]+", choice):
        python = _cached([choice, sys.version], lambda folder: _create(folder, sys.executable, [choice]))
    else:
        python = Path(shutil.which(choice) or path)
    found = read_environment(python)
    if not found.hermes_cli:
        raise InputError(f"--hermes: {choice} has no Hermes; name the Python that Hermes is installed in")
    return found


def layer(base: PythonEnvironment, requirements: Sequence[str], folder: Path | None) -> PythonEnvironment:
    """`base` with `requirements` installed over it: in `folder`, or else in the cache."""

    def create(where: Path) -> None:
        _create(where, base.python, requirements, base.sites)

    if folder:
        create(folder)
        return read_environment(_interpreter(folder))
    installed = sorted(f"{item.name}=={item.version}" for item in base.packages)
    return read_environment(_cached([base.python, base.python_version, *installed, *requirements], create))


def read_environment(python: Path) -> PythonEnvironment:
    """Ask an interpreter what it has installed."""
    variables = system_variables() | {"PYTHONUSERBASE": site.getuserbase()}
    command = [python.absolute(), "-B", "-P", INSIDE / "installed.py"]
    output = _run(command, variables, f"{python} did not run as Python 3.11 or later")
    try:
        found = msgspec.json.decode(output.strip().rpartition("\n")[2], type=PythonEnvironment)
    except msgspec.DecodeError:
        raise InputError(f"{python} is not a Python interpreter") from None
    found.python = str(python.absolute())
    return found


def _interpreter(folder: Path) -> Path:
    return folder / ("Scripts/python.exe" if os.name == "nt" else "bin/python")


def _cached(identity: list[str], create: Callable[[Path], None]) -> Path:
    """Return a cached environment's Python. Its pointer is written last, so no run sees half of one."""
    name = hashlib.sha256("\n".join(identity).encode()).hexdigest()[:16]
    pointer = cache_folder() / "environments" / f"{name}.txt"
    if pointer.exists() and (python := _interpreter(pointer.with_name(pointer.read_text()))).exists():
        return python
    try:
        pointer.parent.mkdir(parents=True, exist_ok=True)
        folder = Path(tempfile.mkdtemp(prefix=f"{name}-", dir=pointer.parent))
    except OSError as error:
        raise InputError(
            f"cannot write {pointer.parent}: {error.strerror}; set HERMES_TESTKIT_CACHE"
        ) from None
    try:
        create(folder)
    except BaseException:
        shutil.rmtree(folder, ignore_errors=True)
        raise
    write_atomically(pointer, folder.name)
    return _interpreter(folder)


def _create(folder: Path, python: str, requirements: Sequence[str], sites: Sequence[str] = ()) -> None:
    variables = system_variables()
    _run([python, "-B", "-I", "-m", "venv", "--without-pip", folder], variables, "cannot make an environment")
    lines = "".join(f"import site; site.addsitedir({path!a})\n" for path in sites)
    (next(folder.rglob("site-packages")) / "_hermes_testkit_base.pth").write_text(lines)
    if not requirements:
        return
    names = Redactor().text(
        ", ".join(Path(item).name if os.path.isabs(item) else item for item in requirements)
    )
    click.echo(printable(f"Installing {names} in an environment of hermes-testkit's own"), err=True)
    variables |= {name: value for name, value in os.environ.items() if _INSTALLER.fullmatch(name)}
    # --prefix and --no-user overrule pip settings that would send the files elsewhere.
    options = ["--quiet", "--no-input", "--no-compile", "--no-user", "--disable-pip-version-check"]
    pip = [sys.executable, "-P", "-m", "pip", "--python", _interpreter(folder), "install", *options]
    variables |= {"PYTHONDONTWRITEBYTECODE": "1"}
    pip += ["--prefix", folder]
    for wheel in (item for item in requirements if item.endswith(".whl")):
        # pip would skip a wheel whose version the environment underneath has, and the old code would run.
        _run([*pip, "--no-deps", "--ignore-installed", "--", wheel], variables, f"cannot install {names}")
    _run([*pip, "--", *requirements], variables, f"cannot install {names}")


def _run(command: Sequence[str | Path], variables: dict[str, str], trouble: str) -> str:
    try:
        done = subprocess.run(
            command,
            env=variables,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            errors="replace",
            timeout=INSTALL_SECONDS,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise InputError(f"{trouble}: {error}") from None
    if done.returncode:
        cause = "\n".join(line[:300] for line in done.stderr.strip().splitlines()[-8:])
        raise InputError(f"{trouble}:\n{Redactor().text(cause)}")
    return done.stdout
