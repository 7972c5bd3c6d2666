"""The checks of each environment."""

from ....engine.check import Suite, checks_in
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

_RUNTIMES = {"process": process, "docker": docker, "kubernetes": kubernetes}


def suite_for(environment: str) -> Suite:
    """Return an environment's checks."""
    if environment == "postgres":
        return Suite("verify", checks_in(postgres, postgres_races, postgres_restarts))
    return Suite("verify", checks_in(runtime, changes, turns, _RUNTIMES[environment]))
