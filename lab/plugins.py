"""`python -m lab.plugins` installs what the plugin tests need, since they run without the network.

`python -m lab.isolated python -m lab.plugins publish` then records the two public plugins' reports.
"""

import asyncio
import os
import sys
import tempfile
from pathlib import Path

from hermes_testkit.conformance.suites.plugin.claims import read_claims
from hermes_testkit.conformance.suites.plugin.run import PluginOptions, PluginRunner
from hermes_testkit.conformance.suites.plugin.subject import resolve

from . import CACHE, ROOT, publish
from .isolated import require_isolation

PLUGINS_CACHE = CACHE / "plugins"
PUBLIC = {"hermes-nimble-agent": "0.1.0", "prismer-adapter-hermes": "0.2.0"}


def install(name: str) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        subject = resolve(f"{name}=={PUBLIC[name]}", None, (), Path(scratch))
    print(f"{subject.name} {subject.version}: {subject.environment.python}")


def record(name: str) -> None:
    require_isolation("A third party's plugin")
    requirement, claims = f"{name}=={PUBLIC[name]}", f"examples/claims/{name}.yaml"
    runner = PluginRunner(PluginOptions(requirement, read_claims(ROOT / claims)))
    runner.command = f"hermes-testkit plugin {requirement} --claims {claims}"
    report = asyncio.run(runner.run())
    report.target.notes.append(f"The claims are this project's reading of the plugin's README: see {claims}.")
    publish.save(report, f"plugin-{name}")


if __name__ == "__main__":
    if sys.argv[1:] not in ([], ["publish"]):
        sys.exit("usage: python -m lab.plugins [publish]")
    os.environ["HERMES_TESTKIT_CACHE"] = str(PLUGINS_CACHE)
    for plugin in PUBLIC:
        (record if sys.argv[1:] else install)(plugin)
