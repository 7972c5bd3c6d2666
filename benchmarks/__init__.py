"""Measurements of the suite and the mock."""
