"""`python -m benchmarks [PART]...` times us beside the peers and the floor, in one run, on loopback."""

import os
import sys
from importlib import import_module

from lab import isolated

from . import servers

PARTS = (
    "hermes",
    "release",
    "throughput",
    "native",
    "proxy",
    "start",
    "fixture",
    "suite",
    "million",
    "scale",
    "tools",
    "steady",
)


def main(parts: list[str]) -> int:
    if unknown := set(parts) - set(PARTS):
        sys.exit(f"unknown part {min(unknown)!r}; choose from: {', '.join(PARTS)}")
    modules = [import_module(f"benchmarks.{part}") for part in parts or PARTS]
    if not isolated.is_isolated():  # the peers listen on every address
        servers.install_peers()
        for module in modules:
            if hasattr(module, "install"):  # here, where the network is still within reach
                module.install()
        os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # or every start would compile our libraries anew
        return isolated.run([sys.executable, "-m", "benchmarks", *parts])
    print("| Work | Ours | Beside | Ratio | Target |\n|---|---|---|---|---|")
    for module in modules:
        for row in module.rows():
            print(f"| {' | '.join(row)} |", flush=True)
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
