"""Checks derived from the contracts: each kind of promise, on every operation that it applies to."""
