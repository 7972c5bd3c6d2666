"""Slash commands: which there are, completing them, and running them."""
