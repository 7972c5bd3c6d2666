"""The suite of `hermes-testkit check`: the clients' invariants, and every check of two folders."""

import pkgutil
from functools import cache
from importlib import import_module

from ...contracts import Contracts, InputError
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


def suite_for(contracts: Contracts, suite: Suite) -> Suite:
    """Return the suite without the built-in checks that do not apply to these contracts.

    Those that rest on EDITH's or Hermes's behaviour give way to the checks of foreign contracts.
    """
    has_edith = bool(contracts.operations) and not contracts.has_foreign_operations
    has_hermes = bool(contracts.methods) and not contracts.has_foreign_catalog
    if has_edith and has_hermes:
        return suite
    from .foreign import http, rpc

    modules = [http] * contracts.has_foreign_operations + [rpc] * contracts.has_foreign_catalog
    foreign, built_in = {check.id: check for check in checks_in(*modules)}, _built_in().checks
    applies = {"control-plane": has_edith, "gateway": has_hermes}
    kept = [
        check
        if check.body is None or built_in.get(id) is not check or applies[check.applies_to]
        else foreign.get(id)
        for id, check in suite.checks.items()
    ]
    return Suite(suite.name, filter(None, kept))


@cache
def _built_in() -> Suite:
    modules = [http_invariants, http_history, rpc_invariants]
    for folder in ("control_plane", "gateway"):
        package = import_module(f".{folder}", __package__)
        for module in pkgutil.walk_packages(package.__path__, f"{package.__name__}."):
            if "machine" not in module.name:  # a state machine loads Hypothesis
                modules.append(import_module(module.name))
    return Suite("check", checks_in(*modules))
