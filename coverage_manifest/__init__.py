"""Which operation and method is served and checked, computed from what callers pass in as data."""

from .manifest import CHECKED_IN, build_manifest, dump_manifest, faults_of

__all__ = ["CHECKED_IN", "build_manifest", "dump_manifest", "faults_of"]
