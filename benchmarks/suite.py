"""`check` of the mock over a socket, beside plain Schemathesis on the same mock."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from hermes_testkit.reports import read_report
from lab import LabError
from lab.openapi import write_openapi

from .measure import Row, ratio
from .servers import TESTKIT, running

TOKENS = ("--token", "first-token=acme/ann", "--token", "other-token=acme/bob")
RUNTIMES = ("process", "container=nousresearch/hermes-agent", "kubernetes=nousresearch/hermes-agent")


def _timed(command: list[object], folder: str) -> float:
    secrets = {"HERMES_TESTKIT_TOKEN": "first-token", "HERMES_TESTKIT_OTHER_TOKEN": "other-token"}
    start = time.perf_counter()
    subprocess.run(
        list(map(str, command)), cwd=folder, env=os.environ | secrets, capture_output=True, timeout=1800
    )
    return time.perf_counter() - start


def rows() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as scratch:
        with running("ours", *TOKENS) as server:
            options = ["--owner=acme/ann", "--other-owner=acme/bob", "--disposable", "--allow=model,external"]
            ours = _timed(
                [TESTKIT, "check", server.url, *options, *(f"--runtime={kind}" for kind in RUNTIMES)], scratch
            )
        report = read_report(Path(scratch, "hermes-report"))
        if report.failed or report.stopped:
            raise LabError(f"the check failed: {report.failed or report.stopped}")
        with running("ours", *TOKENS) as server:
            document = write_openapi(Path(scratch, "openapi.json"), needs_token=True)
            command = [Path(sys.executable).with_name("schemathesis"), "run", document, "--url", server.url]
            theirs = _timed([*command, "-H", "Authorization: Bearer first-token"], scratch)
    work = f"`check` over a socket, {len(report.ids('passed'))} checks passed"
    yield ratio(work, ours, "Schemathesis", theirs, "s", "≤ 0.5")
