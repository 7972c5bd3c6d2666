"""The checks of contracts that are neither EDITH's nor Hermes's: only what their documents say is required.

Each is another body for a check of the usual suite, and keeps that one's id and level.
"""
