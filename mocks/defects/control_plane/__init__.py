"""Seeded defects of the control plane."""
