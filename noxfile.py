"""The project's tasks. `nox -l` lists them."""

import os
import subprocess
import sys
from pathlib import Path

import nox

nox.options.sessions = ["tests", "lint", "types"]
nox.options.reuse_venv = "yes"

PROJECT = nox.project.load_toml("pyproject.toml")
EXTRAS = ".[docker,kubernetes,postgres]"


def install(session: nox.Session, *groups: str) -> None:
    session.install("-e", EXTRAS, *nox.project.dependency_groups(PROJECT, *groups))


@nox.session
def conformance(session: nox.Session) -> None:
    """`hermes-testkit check ARGS`; with no URL, against the embedded mock."""
    session.install("-e", ".")
    # Not session.run, which would log a URL's token and turn every exit code into 1.
    command = [Path(session.bin, "hermes-testkit"), "check", *session.posargs]
    if code := subprocess.call(command, cwd=session.invoked_from):
        sys.exit(code)


@nox.session
def tests(session: nox.Session) -> None:
    """The tests that need only Python."""
    install(session, "test")
    session.run("pytest", *(session.posargs or ["-n", "auto"]))


@nox.session
def lint(session: nox.Session) -> None:
    """ruff, on all code."""
    session.install(*nox.project.dependency_groups(PROJECT, "lint"))
    session.run("ruff", "check")
    session.run("ruff", "format", "--check")


@nox.session
def types(session: nox.Session) -> None:
    """basedpyright, on the source."""
    install(session, "types")
    session.run("basedpyright", "--pythonpath", Path(session.bin, "python"))  # not a .venv in the checkout


@nox.session
def mutants(session: nox.Session) -> None:
    """Seed each defect, one at a time, and see it caught; then try a sample of the generated mutants."""
    install(session)
    session.run("python", "-m", "benchmarks.mutants", *session.posargs)
    if not session.posargs:
        session.run("python", "-m", "benchmarks.generated", "--sample", "20", "--timeout", "5")


@nox.session
def real(session: nox.Session) -> None:
    """Against real Hermes, PostgreSQL, plugins, Prism and a browser. Linux, as root."""
    install(session, "test", "real")
    for tool in ("hermes", "prism", "plugins", "actionlint"):
        session.run("python", "-m", f"lab.{tool}")
    session.run("python", "-m", "lab.isolated", "pytest", *(session.posargs or ["tests/real", "-n", "2"]))


@nox.session
def lab(session: nox.Session) -> None:
    """Verify real Process, Docker, Kubernetes and PostgreSQL runtimes. Linux, as root."""
    install(session, "test", "real")
    session.run("python", "-m", "lab", *session.posargs)


@nox.session(reuse_venv=False)
def package(session: nox.Session) -> None:
    """Build the wheel, and use it and a git install from outside the checkout."""
    session.install(*nox.project.dependency_groups(PROJECT, "package"))
    session.run(
        "pytest", "--noconftest", "-c", os.devnull, "--rootdir", ".", "tests/package", *session.posargs
    )


@nox.session(venv_backend="uv", reuse_venv=False)
def lowest(session: nox.Session) -> None:
    """The plain tests, on the lowest declared version of every dependency."""
    groups = nox.project.dependency_groups(PROJECT, "test")
    session.install("--resolution=lowest-direct", "-e", EXTRAS, *groups)
    session.run("pytest", *(session.posargs or ["-n", "auto"]))


@nox.session
def bench(session: nox.Session) -> None:
    """Time the mock and the suite beside their peers, and print ratios. Linux, with wrk and npm."""
    install(session, "real")
    session.run("python", "-m", "benchmarks", *session.posargs)


@nox.session
def generate(session: nox.Session) -> None:
    """Renew what is computed from the code: the manifest, the list of checks and the reference."""
    install(session)
    session.run("hermes-testkit", "manifest", "--write")
    session.run("python", "-m", "lab.check_list")
    session.run("python", "-m", "lab.reference")
