"""`python -m lab.plugins` installs what the plugin tests need, since they run without the network."""

import os
import tempfile
from pathlib import Path

from hermes_testkit.conformance.plugin.subject import resolve

from . import CACHE

PLUGINS_CACHE = CACHE / "plugins"
PUBLISHED = ("hermes-nimble-agent==0.1.0", "prismer-adapter-hermes==0.2.0")

if __name__ == "__main__":
    os.environ["HERMES_TESTKIT_CACHE"] = str(PLUGINS_CACHE)
    for requirement in PUBLISHED:
        with tempfile.TemporaryDirectory() as scratch:
            subject = resolve(requirement, None, (), Path(scratch))
        print(f"{subject.name} {subject.version}: {subject.environment.python}")
