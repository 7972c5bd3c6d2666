"""The plugin checks. Each takes the run's `PluginRuns`."""

from ....engine.check import Suite, checks_in
from . import claimed, commands, events, hooks, loading, process, tools

suite = Suite("plugin", checks_in(loading, tools, commands, hooks, claimed, events, process))
