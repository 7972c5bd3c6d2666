"""The departures of Hermes 0.21.4."""

from ...core.personality import Personality
from ...core.registry import import_all

PERSONALITY = Personality("hermes-0.21.4")
departure = PERSONALITY.departure

import_all(__name__)
