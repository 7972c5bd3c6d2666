"""Seeded defects of real back ends and stores, which `verify` must find."""
