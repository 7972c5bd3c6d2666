"""Generated input: Hypothesis runs against async clients, and requests derived from a contract."""
