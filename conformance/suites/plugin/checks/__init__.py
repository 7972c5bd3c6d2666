"""The plugin checks. Each takes the run's `PluginRuns`."""

from . import claimed, events, hooks, loading, process, tools
from .suite import suite

__all__ = ["claimed", "events", "hooks", "loading", "process", "suite", "tools"]
