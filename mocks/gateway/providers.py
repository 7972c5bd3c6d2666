"""A few of the model providers that Hermes knows, and where their keys are kept."""

from __future__ import annotations

from typing import NamedTuple

from .home import Profile


class Provider(NamedTuple):
    name: str
    # The variable that holds its API key; empty for a provider that needs a login.
    key_env: str = ""


PROVIDERS = {
    "anthropic": Provider("Anthropic", "ANTHROPIC_API_KEY"),
    "deepseek": Provider("DeepSeek", "DEEPSEEK_API_KEY"),
    "gemini": Provider("Google AI Studio", "GOOGLE_API_KEY"),
    "nous": Provider("Nous Portal"),
    "openai-codex": Provider("OpenAI Codex"),
    "xai": Provider("xAI", "XAI_API_KEY"),
}


def is_authenticated(profile: Profile, slug: str) -> bool:
    return slug in PROVIDERS and PROVIDERS[slug].key_env in profile.env
