"""The departures of EDITH 0.4.0, which runs Hermes 0.21.4."""

from ...core.personality import Personality
from ...core.registry import import_all
from .. import hermes_0_21_4

PERSONALITY = Personality("edith-0.4", extends=hermes_0_21_4.PERSONALITY)
departure = PERSONALITY.departure
RACE_SECONDS = 0.05  # between a read and its write, which EDITH does not lock

import_all(__name__)
