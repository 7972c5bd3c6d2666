"""Real objects on any target, working requests inside them, and the doubles that stand behind them."""

from .core import World
from .things import KINDS, Draft, Thing

__all__ = ["KINDS", "Draft", "Thing", "World"]
