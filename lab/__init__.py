"""Starts real components (Hermes, PostgreSQL, Docker, Kubernetes) for the tests, in isolation."""

import os
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
# Installed programs and built images. Git ignores the default.
CACHE = Path(os.environ.get("HERMES_TESTKIT_LAB", ROOT / ".lab")).resolve()


class LabError(RuntimeError):
    """A real component is missing, or did not start."""
