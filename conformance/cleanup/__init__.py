"""Finds and removes what a run made."""
