"""A pytest plugin that keeps Schemathesis's plugin out of suites that do not use it."""

import sys
import sysconfig
from contextlib import suppress
from pathlib import Path
from types import ModuleType

import pytest

_SCHEMATHESIS = "schemathesis"


def pytest_collection_finish(session: pytest.Session) -> None:
    """Unregister Schemathesis's plugin, which comes with the kit, unless the suite uses Schemathesis.

    It rewrites the reports of all tests: it drops members of exception groups, and the labels of subtests.
    """
    plugins = session.config.pluginmanager
    if (
        plugins.has_plugin(_SCHEMATHESIS)
        and not any(type(item).__module__.startswith(_SCHEMATHESIS) for item in session.items)
        and not any(map(_mentions_schemathesis, _project_files()))
    ):
        plugins.unregister(name=_SCHEMATHESIS)


def _project_files() -> set[str]:
    """Return the source files that are loaded, apart from Python's, installed packages' and our own."""
    standard = sysconfig.get_path("stdlib")
    files = (
        object.__getattribute__(module, "__dict__").get("__file__")  # plain access would load a lazy module
        for name, module in sys.modules.copy().items()
        if issubclass(type(module), ModuleType) and not name.startswith("hermes_testkit.")
    )
    return {
        file
        for file in files
        if file and file.endswith(".py") and not file.startswith(standard) and "-packages" not in file
    }


def _mentions_schemathesis(file: str) -> bool:
    with suppress(OSError):
        return _SCHEMATHESIS.encode() in Path(file).read_bytes()
    return False
