"""Stateful handlers of gateway methods, one family to a module."""
