"""The public API of the conformance suite: running it from Python, and writing checks for it.

Each name is imported on first use, since pytest and the command line load this package at every start.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ..contracts import InputError as InputError
    from ..reports import Report as Report
    from ..reports.exit_code import exit_code as exit_code
    from .clients.target import Target as Target
    from .engine.check import Blocked as Blocked
    from .engine.check import Check as Check
    from .engine.check import Failed as Failed
    from .engine.check import Suite as Suite
    from .engine.check import Unsupported as Unsupported
    from .engine.check import check as check
    from .engine.options import Options as Options
    from .engine.runner import evidence as evidence
    from .engine.runner import keep_going as keep_going
    from .suites.contract_suite import load_suite as load_suite
    from .suites.gateway.under_test import gateway_of as gateway_of
    from .suites.run import run_check as run_check
else:
    _EXPORTS = {
        "..contracts": ("InputError",),
        "..reports": ("Report",),
        "..reports.exit_code": ("exit_code",),
        ".clients.target": ("Target",),
        ".engine.check": ("Blocked", "Check", "Failed", "Suite", "Unsupported", "check"),
        ".engine.options": ("Options",),
        ".engine.runner": ("evidence", "keep_going"),
        ".suites.contract_suite": ("load_suite",),
        ".suites.gateway.under_test": ("gateway_of",),
        ".suites.run": ("run_check",),
    }
    _MODULES = {name: module for module, names in _EXPORTS.items() for name in names}
    __all__ = sorted(_MODULES)

    def __getattr__(name: str) -> Any:
        if name not in _MODULES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(_MODULES[name], __name__), name)
