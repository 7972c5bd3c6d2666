"""Real objects on any target, working requests inside them, and the doubles that stand behind them."""

from .factory import ResourceFactory
from .kinds import KINDS, RequestTemplate, Resource

__all__ = ["KINDS", "RequestTemplate", "Resource", "ResourceFactory"]
