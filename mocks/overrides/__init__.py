"""Departures, seeded defects and variants: small named wrappers, apart from the correct handlers."""
