"""Mutants of the mock that are made by machine, blind to the checks. See docs/mutants.md."""
