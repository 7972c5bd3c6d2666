"""`python -m lab` installs the real components, verifies each environment on them, and tears them down."""

import argparse
import os
import signal
import subprocess
import sys

from . import ROOT, LabError, cluster, hermes, images, isolated, sandbox

ENVIRONMENTS = ("process", "docker", "kubernetes", "postgres")
SANDBOXED = ("docker", "kubernetes")


def _arguments() -> tuple[argparse.Namespace, list[str]]:
    parser = argparse.ArgumentParser(
        "python -m lab", description=__doc__, epilog="Other options go to pytest."
    )
    parser.add_argument("--only", action="append", choices=ENVIRONMENTS, help="verify only this; repeatable")
    either = parser.add_mutually_exclusive_group()
    either.add_argument("--publish", action="store_true", help="record the reports in reports/published/")
    either.add_argument(
        "--existing",
        metavar="ADDRESS",
        help="use the engine of DOCKER_HOST and the cluster of KUBECONFIG; "
        "ADDRESS is this machine's, as containers and pods reach it",
    )
    parser.add_argument(
        "--load-with",
        metavar="COMMAND",
        help="with --existing: the command that loads an image archive into the cluster, "
        "such as 'kind load image-archive'",
    )
    return parser.parse_known_args()


def main() -> int:
    options, for_pytest = _arguments()
    chosen = options.only or ENVIRONMENTS
    if options.existing and "kubernetes" in chosen and not options.load_with:
        raise LabError("an existing cluster needs the lab's images: add --load-with COMMAND")
    os.chdir(ROOT)
    hermes.install()
    if set(chosen) & set(SANDBOXED):
        images.build()
    if "kubernetes" in chosen and not options.existing:
        cluster.install()
    os.environ["HERMES_TESTKIT_LAB_PUBLISH"] = "1" if options.publish else ""
    os.environ["HERMES_TESTKIT_LAB_ADDRESS"] = options.existing or ""
    os.environ["HERMES_TESTKIT_LAB_LOAD"] = options.load_with or ""

    failed = []
    for environment in chosen:
        # Each has a sandbox to itself, so that no idle cluster competes for the processor.
        run = (
            isolated.run
            if environment not in SANDBOXED
            else subprocess.call
            if options.existing
            else sandbox.run
        )
        if run([sys.executable, "-m", "pytest", f"tests/lab/test_{environment}.py", *for_pytest]):
            failed.append(environment)
    print(f"failed: {', '.join(failed)}" if failed else f"verified: {', '.join(chosen)}")
    return 1 if failed else 0


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))
    try:
        sys.exit(main())
    except LabError as error:
        sys.exit(f"lab: {error}")
