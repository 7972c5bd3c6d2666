"""Notes the unset variables that the plugin asks for, and answers those that are keys with a canary."""

import hashlib
import inspect
import os
import re
from typing import Any

from .channel import note, settings
from .ownership import owner

_HERMES_MODULES = re.compile(
    r"(agent|cli|cron|gateway|hermes_(cli|constants)|model_tools|plugins|tools)(\.|$)"
)
_HERMES_READERS = ("get_env_value", "get_secret")  # which read a variable on their caller's behalf
# Hermes itself reads and stores these, so a canary in them would say nothing about the plugin.
_HERMES_OWN = re.compile("(HERMES|OPENAI|OPENROUTER|ANTHROPIC|GITHUB|GH|TELEGRAM|DISCORD|SLACK)_")

_asked: set[tuple[str, str, str]] = set()


def _is_hermes_asking() -> bool:
    frame = inspect.currentframe()
    while frame and (
        frame.f_globals.get("__name__") in (__name__, "os", "collections.abc", "_collections_abc")
        or frame.f_code.co_name.startswith(_HERMES_READERS)
    ):
        frame = frame.f_back
    return bool(frame and _HERMES_MODULES.match(str(frame.f_globals.get("__name__"))))


def _supply(variable: str) -> str:
    """Note a read of an unset variable, and return the canary that it gets, if any."""
    kind, name = owner.get()
    if not kind or (kind, name, variable) in _asked or _HERMES_OWN.match(variable) or _is_hermes_asking():
        return ""
    _asked.add((kind, name, variable))
    canary = ""
    if settings["canary_seed"] and re.search(settings["key_pattern"], variable):
        # The same in every process of a run.
        digest = hashlib.sha256((settings["canary_seed"] + variable).encode()).hexdigest()
        os.environ[variable] = canary = f"canary{digest[:28]}"
    note("asked", kind=kind, name=name, variable=variable, canary=canary)
    return canary


def install() -> None:
    """Watch `os.environ`, whose every way of reading ends in `__getitem__`."""
    environ: Any = type(os.environ)
    read = environ.__getitem__

    def getitem(self: Any, variable: Any) -> Any:
        try:
            return read(self, variable)
        except KeyError:
            if isinstance(variable, str) and (canary := _supply(variable)):
                return canary
            raise

    environ.__getitem__ = getitem
