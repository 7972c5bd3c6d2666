"""What Hermes 0.22.2 changes in the release before it."""

from ....contracts import shipped
from ...core.personality import Personality
from ...core.registry import import_all
from ..hermes_0_21_5 import PERSONALITY as EARLIER

PERSONALITY = Personality(
    "hermes-0.22.2",
    extends=EARLIER,
    drop="profile-roles",
    contracts=shipped("hermes-0.22.2"),
    versions={"hermes": "0.22.2"},
)
departure = PERSONALITY.departure

import_all(__name__)
