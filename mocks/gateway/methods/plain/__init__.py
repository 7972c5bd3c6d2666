"""What a fresh, configured Hermes answers to the methods that have no state in the mock."""
