"""What a test can tell a mock. Python, `/__mock__/` and scenario files all use these functions."""

from . import arrange, inspect, replies, steer
from .control import CONTROLS, Control

__all__ = ["CONTROLS", "Control", "arrange", "inspect", "replies", "steer"]
