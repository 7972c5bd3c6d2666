"""A mock of the EDITH control plane: the HTTP operations, with state."""

from ..core.registry import import_all
from .core import ControlPlane

__all__ = ["ControlPlane"]

import_all(f"{__name__}.operations")
