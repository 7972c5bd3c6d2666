"""The state machines of `sequences.py`. Importing one loads Hypothesis, so only their checks do."""
