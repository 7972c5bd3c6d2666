"""What a test can tell a mock. Python, `/__mock__/` and scenario files all use these methods."""

from .arrange import ArrangeControls
from .control import CONTROLS
from .inspect import InspectControls
from .replies import ReplyControls
from .steer import SteerControls

__all__ = ["CONTROLS", "Controls"]


class Controls(ArrangeControls, ReplyControls, SteerControls, InspectControls):
    """All the controls."""
