"""`python -m lab` installs the real components, verifies each environment on them, and tears them down."""

import argparse
import asyncio
import os
import signal
import subprocess
import sys

from . import ROOT, LabError, cluster, hermes, images, publish

ENVIRONMENTS = ("kubernetes", "docker", "postgres", "process")  # the longest first
CONTAINERS = ("docker", "kubernetes")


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


async def _verify(environment: str, command: list[str], lanes: asyncio.Semaphore) -> bool:
    """Run one environment's tests, and print their output in one piece."""
    async with lanes:
        print(f"{environment}: started", flush=True)
        # In a session of its own it gets one signal, ours, and no second one in the middle of its teardown.
        child = await asyncio.create_subprocess_exec(
            *command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, start_new_session=True
        )
        try:
            output, _ = await child.communicate()
        finally:
            if child.returncode is None:
                child.terminate()
                await child.wait()
    print(f"{environment}:\n{output.decode(errors='replace')}", flush=True)
    return child.returncode == 0


async def _verify_all(chosen: list[str], existing: bool, for_pytest: list[str]) -> list[str]:
    """The environments that failed. Each is in namespaces of its own, and spends much of its time waiting."""
    lanes, runs = asyncio.Semaphore(2), []
    for environment in chosen:
        command = [sys.executable, "-m", "pytest", f"tests/lab/test_{environment}.py", *for_pytest]
        if environment not in CONTAINERS:
            command = [sys.executable, "-m", "lab.isolated", *command]
        elif not existing:
            command = [sys.executable, "-m", "lab.sandbox", *command]
        runs.append(_verify(environment, command, lanes))
    passed = await asyncio.gather(*runs)
    return [environment for environment, ok in zip(chosen, passed, strict=True) if not ok]


def main() -> int:
    options, for_pytest = _arguments()
    chosen = [name for name in ENVIRONMENTS if name in (options.only or ENVIRONMENTS)]
    if options.existing and "kubernetes" in chosen and not options.load_with:
        raise LabError("an existing cluster needs the lab's images: add --load-with COMMAND")
    os.chdir(ROOT)
    hermes.install()
    if set(chosen) & set(CONTAINERS):
        images.build()
    if "kubernetes" in chosen and not options.existing:
        cluster.install()
    os.environ[publish.SWITCH] = "1" if options.publish else ""
    os.environ["HERMES_TESTKIT_LAB_ADDRESS"] = options.existing or ""
    os.environ["HERMES_TESTKIT_LAB_LOAD"] = options.load_with or ""
    failed = asyncio.run(_verify_all(chosen, bool(options.existing), for_pytest))
    print(f"failed: {', '.join(failed)}" if failed else f"verified: {', '.join(chosen)}")
    return 1 if failed else 0


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))
    try:
        sys.exit(main())
    except LabError as error:
        sys.exit(f"lab: {error}")
    except KeyboardInterrupt:
        sys.exit("lab: interrupted")
