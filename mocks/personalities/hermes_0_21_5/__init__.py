"""What Hermes 0.21.5 changes in the release before it."""

from ....contracts import shipped
from ...core.personality import Personality
from ...core.registry import import_all
from ..hermes_0_21_4 import PERSONALITY as EARLIER

PERSONALITY = Personality(
    "hermes-0.21.5",
    extends=EARLIER,
    drop="profiles-list-previous-names",
    contracts=shipped("hermes-0.21.5"),
    versions={"hermes": "0.21.5", "release_date": "2026.9.24", "desktop_contract": "8"},
)
departure = PERSONALITY.departure

import_all(__name__)
