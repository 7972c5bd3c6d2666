"""A few of the model providers that Hermes knows, and where their keys are kept."""

from typing import NamedTuple

from .profile import Profile


class ModelProvider(NamedTuple):
    """A provider of models."""

    name: str
    # The variable that holds its API key; empty for a provider that needs a login.
    key_env: str = ""


PROVIDERS = {
    "anthropic": ModelProvider("Anthropic", "ANTHROPIC_API_KEY"),
    "deepseek": ModelProvider("DeepSeek", "DEEPSEEK_API_KEY"),
    "gemini": ModelProvider("Google AI Studio", "GOOGLE_API_KEY"),
    "nous": ModelProvider("Nous Portal"),
    "openai-codex": ModelProvider("OpenAI Codex"),
    "xai": ModelProvider("xAI", "XAI_API_KEY"),
}


def is_authenticated(profile: Profile, slug: str) -> bool:
    """Whether the profile has the provider's API key."""
    return slug in PROVIDERS and PROVIDERS[slug].key_env in profile.env
