"""The suite of `hermes-testkit check`: the clients' invariants, and every check of two folders."""

import pkgutil
from functools import cache
from importlib import import_module

from ...contracts import InputError
from ...contracts.extensions import provided
from ..clients import http_history, http_invariants, rpc_invariants
from ..engine.check import Suite, checks_among, checks_in


def load_suite() -> Suite:
    """Return the built-in checks, with those of the `--load` modules and of installed entry points."""
    if (added := checks_among(provided(object))) and not __debug__:
        raise InputError("python -O and PYTHONOPTIMIZE remove each `assert`, so added checks could not fail")
    try:
        return _built_in().extended(added)
    except ValueError as error:
        raise InputError(str(error)) from None


@cache
def _built_in() -> Suite:
    modules = [http_invariants, http_history, rpc_invariants]
    for folder in ("control_plane", "gateway"):
        package = import_module(f".{folder}", __package__)
        for module in pkgutil.walk_packages(package.__path__, f"{package.__name__}."):
            if "machine" not in module.name:  # a state machine loads Hypothesis
                modules.append(import_module(module.name))
    return Suite("check", checks_in(*modules))
