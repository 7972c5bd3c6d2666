"""Seeded defects, each of which shows a check failing."""
