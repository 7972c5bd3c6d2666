"""The checks of each environment."""

from dataclasses import replace

from ....engine.check import SHOULD, Suite
from . import (
    changes,
    docker,
    kubernetes,
    postgres,
    postgres_races,
    postgres_restarts,
    process,
    runtime,
    turns,
)
from .suites import database, shared

__all__ = ["changes", "postgres", "postgres_races", "postgres_restarts", "runtime", "suite_for", "turns"]

_RUNTIMES = {"process": process, "docker": docker, "kubernetes": kubernetes}


def suite_for(environment: str) -> Suite:
    """A runtime has the shared checks and its own. What EDITH 0.4.0 seems to break there is `should`."""
    if environment == "postgres":
        return database
    module, suite = _RUNTIMES[environment], Suite(environment)
    for check in (*shared.checks.values(), *module.suite.checks.values()):
        suite.add(replace(check, level=SHOULD) if check.id in module.LENIENT else check)
    return suite
