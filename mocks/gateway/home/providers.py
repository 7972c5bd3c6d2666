"""The common model providers, and where their keys are kept."""

from typing import NamedTuple

from .profile import Profile


class ModelProvider(NamedTuple):
    """A provider of models."""

    name: str
    # The variable that holds its API key; empty for a provider that needs a login.
    key_env: str = ""
    aliases: tuple[str, ...] = ()

    @property
    def auth_type(self) -> str:
        return "api_key" if self.key_env else "oauth_external"


PROVIDERS = {
    "anthropic": ModelProvider("Anthropic", "ANTHROPIC_API_KEY", ("claude",)),
    "copilot": ModelProvider("GitHub Copilot", "COPILOT_GITHUB_TOKEN"),
    "deepseek": ModelProvider("DeepSeek", "DEEPSEEK_API_KEY"),
    "fireworks": ModelProvider("Fireworks AI", "FIREWORKS_API_KEY"),
    "gemini": ModelProvider("Google AI Studio", "GOOGLE_API_KEY", ("google",)),
    "huggingface": ModelProvider("Hugging Face", "HF_TOKEN"),
    "kimi-coding": ModelProvider("Kimi", "KIMI_API_KEY"),
    "lmstudio": ModelProvider("LM Studio", "LM_API_KEY"),
    "minimax": ModelProvider("MiniMax", "MINIMAX_API_KEY"),
    "nous": ModelProvider("Nous Portal"),
    "nvidia": ModelProvider("NVIDIA NIM", "NVIDIA_API_KEY"),
    "ollama-cloud": ModelProvider("Ollama Cloud", "OLLAMA_API_KEY"),
    "openai-api": ModelProvider("OpenAI API", "OPENAI_API_KEY"),
    "openai-codex": ModelProvider("OpenAI Codex"),
    "openrouter": ModelProvider("OpenRouter", "OPENROUTER_API_KEY"),
    "xai": ModelProvider("xAI", "XAI_API_KEY", ("grok",)),
    "zai": ModelProvider("Z.AI", "GLM_API_KEY"),
}


def is_authenticated(profile: Profile, slug: str) -> bool:
    """Whether the profile has the provider's API key."""
    return slug in PROVIDERS and PROVIDERS[slug].key_env in profile.env
