"""An OpenAI-compatible model endpoint that answers from scripts."""

from . import routes
from .core import ScriptedModel

__all__ = ["ScriptedModel", "routes"]
