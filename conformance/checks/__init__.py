"""The checks of `hermes-testkit check`. Each module under this package declares its own on `suite`."""

import pkgutil
from functools import cache
from importlib import import_module

from ..registry import Suite

suite = Suite("check")


@cache
def load_suite() -> Suite:
    """The suite, with every check module imported."""
    import_module("..target.watches", __name__)
    for module in pkgutil.walk_packages(__path__, f"{__name__}."):
        import_module(module.name)
    return suite
