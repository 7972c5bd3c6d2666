"""The suite of `hermes-testkit check`: the clients' invariants, and every check of two folders."""

import pkgutil
from dataclasses import replace
from functools import cache
from importlib import import_module

from ...contracts import Contracts, InputError
from ...contracts.extensions import provided
from ..clients import http_history, http_invariants, rpc_invariants
from ..engine.check import Check, Suite, checks_among, checks_in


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
    has_hermes = bool(contracts.methods) and not contracts.has_foreign_catalog
    strangers = {id for id, operation in contracts.operations.items() if operation.is_foreign}
    if contracts.has_edith_operations and has_hermes and not strangers:
        return suite
    from .foreign import http, rpc

    modules = [http] * bool(strangers) + [rpc] * contracts.has_foreign_catalog
    foreign = {check.id: check for check in checks_in(*modules)}
    applies = {"control-plane": contracts.has_edith_operations, "gateway": has_hermes}

    def fitted(check: Check) -> Check | None:
        if check.body is None or _built_in().checks.get(check.id) is not check:
            return check
        if not applies[check.applies_to]:
            return foreign.get(check.id)
        if check.applies_to == "gateway" or not strangers:
            return check
        return _beside(check, foreign.get(check.id), strangers)

    return Suite(suite.name, filter(None, map(fitted, suite.checks.values())))


def _beside(own: Check, foreign: Check | None, strangers: set[str]) -> Check:
    """Return a check of EDITH's operations that leaves the foreign ones to `foreign`, or leaves them out."""

    def each(contracts: Contracts) -> list[str]:
        ours = [id for id in own.each(contracts) if id not in strangers] if own.each else []
        return ours + (list(foreign.each(contracts)) if foreign and foreign.each else [])

    async def body(target: object, id: str) -> None:
        run = (foreign if foreign and id in strangers else own).body
        assert run
        await run(target, id)

    return replace(own, each=each, body=body) if own.each else own


@cache
def _built_in() -> Suite:
    modules = [http_invariants, http_history, rpc_invariants]
    for folder in ("control_plane", "gateway"):
        package = import_module(f".{folder}", __package__)
        for module in pkgutil.walk_packages(package.__path__, f"{package.__name__}."):
            if "machine" not in module.name:  # a state machine loads Hypothesis
                modules.append(import_module(module.name))
    return Suite("check", checks_in(*modules))
