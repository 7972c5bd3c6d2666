"""The departures of Hermes 0.21.4."""
