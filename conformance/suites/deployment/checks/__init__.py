"""The checks of each environment."""

from dataclasses import replace

from ....engine.check import SHOULD, Suite, checks_in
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
    """Return an environment's checks. What EDITH 0.4.0 seems to break in a runtime is `should` there."""
    if environment == "postgres":
        return Suite("verify", checks_in(postgres, postgres_races, postgres_restarts))
    own = _RUNTIMES[environment]
    checks = checks_in(runtime, changes, turns, own)
    return Suite(
        "verify", (replace(each, level=SHOULD) if each.id in own.LENIENT else each for each in checks)
    )
