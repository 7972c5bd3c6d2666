"""Seeded defects of the gateway."""
