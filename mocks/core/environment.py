"""What the parts of one mock share: settings, contracts, behaviour, time, ids and outbound calls."""

from typing import Any

Environment = Any
