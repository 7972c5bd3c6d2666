"""Checking an OpenAI-compatible endpoint for Hermes-class tool calling."""
