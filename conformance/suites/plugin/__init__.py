"""Checking a plugin in the real Hermes loader."""
