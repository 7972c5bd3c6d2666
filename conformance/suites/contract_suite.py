"""The checks of `hermes-testkit check`. Each module under this package declares its own on `suite`."""

import pkgutil
from functools import cache
from importlib import import_module

from ..engine.check import Suite

suite = Suite("check")


@cache
def load_suite() -> Suite:
    """The suite, with every check module imported."""
    for invariants in ("http_invariants", "rpc_invariants"):
        import_module(f"..clients.{invariants}", __package__)
    for folder in ("control_plane", "gateway"):
        package = import_module(f".{folder}", __package__)
        for module in pkgutil.walk_packages(package.__path__, f"{package.__name__}."):
            if "machine" not in module.name:  # a state machine loads Hypothesis
                import_module(module.name)
    return suite
