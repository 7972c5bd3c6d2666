"""The suite of `hermes-testkit check`: the clients' invariants, and every check of two folders."""

import pkgutil
from functools import cache
from importlib import import_module

from ..engine.check import Suite, checks_in

suite = Suite("check")


@cache
def load_suite() -> Suite:
    """Return the built-in checks of a control plane and a gateway."""
    modules = [import_module(f"..clients.{name}_invariants", __package__) for name in ("http", "rpc")]
    for folder in ("control_plane", "gateway"):
        package = import_module(f".{folder}", __package__)
        for module in pkgutil.walk_packages(package.__path__, f"{package.__name__}."):
            if "machine" not in module.name:  # a state machine loads Hypothesis
                modules.append(import_module(module.name))
    return suite.extended(checks_in(*modules))
