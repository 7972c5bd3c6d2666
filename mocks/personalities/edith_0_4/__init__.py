"""The departures of EDITH 0.4.0."""
