"""Scores plain Schemathesis on the mutants.

    python -m lab.isolated python -m benchmarks.mutants --schemathesis MINUTES

To keep the runs short it is told where to look: the operations on which our checks found the
mutant, and those that create the objects in their paths. It gets a token and its default phases
and checks. A mutant counts as found if a failure appears that the same run lacks on the healthy mock.
"""

import re
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path
from random import Random
from xml.etree import ElementTree

import click

from hermes_testkit.conformance.resources import KINDS
from hermes_testkit.contracts import pinned
from hermes_testkit.mocks.personalities import all_overrides
from lab.isolated import require_isolation
from lab.openapi import write_openapi

EXAMPLES = 25
SUBJECTS = 3
SECONDS = 300
TOKEN = "plain-schemathesis"
_TITLE = re.compile(r"^- (.+)$", re.MULTILINE)


def neighbourhood(subjects: list[str]) -> tuple[str, ...]:
    """The operations to run; none for a mutant that shows only on the gateway or on a WebSocket."""
    operations = pinned().operations
    found = [id for id in subjects if id in operations][:SUBJECTS]
    paths = " ".join(operations[id].path for id in found)
    creators = [kind.create for kind in KINDS.values() if kind.create and f"{{{kind.parameter}}}" in paths]
    return tuple(sorted({*found, *creators, *(["createInstance"] if "{instanceId}" in paths else [])}))


@cache
def failures(defect: str | None, operations: tuple[str, ...], seed: int) -> frozenset[tuple[str, str]]:
    """Operation and title of each failure in one run against a mock of its own."""
    mock = [sys.executable, "-m", "hermes_testkit.conformance", "mock", "--port", "0"]
    mock += ["--token", f"{TOKEN}=acme/alice", *(["--defect", defect] if defect else [])]
    with (
        tempfile.TemporaryDirectory() as folder,
        subprocess.Popen(mock, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as server,
    ):
        try:
            assert server.stdout
            report, document = Path(folder, "junit.xml"), Path(folder, "openapi.json")
            run = [sys.executable, "-m", "schemathesis.cli", "run", write_openapi(document, needs_token=True)]
            run += ["--url", server.stdout.readline().strip(), "--header", f"Authorization: Bearer {TOKEN}"]
            run += ["--seed", str(seed), "--max-examples", str(EXAMPLES), "--request-timeout", "5"]
            run += [
                "--report-junit-path",
                report,
                "--include-operation-id-regex",
                f"^({'|'.join(operations)})$",
            ]
            subprocess.run(run, cwd=folder, capture_output=True, timeout=SECONDS)
        finally:
            server.kill()
        return frozenset(
            (case.attrib["name"], title)
            for case in ElementTree.parse(report).iter("testcase")
            for problem in case
            if problem.tag != "skipped"
            for title in _TITLE.findall(problem.text or "") or [problem.tag]
        )


def score(subjects: dict[str, list[str]], seed: int, jobs: int, minutes: float) -> None:
    """`subjects` says where our checks found each mutant. They are tried in a seeded random order."""
    require_isolation("Plain Schemathesis, which makes the mock dial generated addresses,")
    reachable = {name: near for name, found in subjects.items() if (near := neighbourhood(found))}
    deadline = time.monotonic() + 60 * minutes

    def is_found(name: str) -> bool | None:
        """None if there was no time to tell."""
        if time.monotonic() > deadline:
            return None
        try:
            new = failures(name, reachable[name], seed)
            new = new and new - failures(None, reachable[name], seed)
        except subprocess.TimeoutExpired:
            click.echo(f"{name:<44} Schemathesis did not finish")
            return None
        shown = "; ".join(map(": ".join, sorted(new))) or "nothing new"
        click.echo(f"{name:<44} Schemathesis: {shown:.150}")
        return bool(new)

    order = Random(seed).sample(sorted(reachable), len(reachable))
    with ThreadPoolExecutor(jobs) as pool:
        found = dict(zip(order, pool.map(is_found, order), strict=True))
    for kind in ("defect", "departure"):
        names = [name for name in subjects if all_overrides()[name].kind == kind]
        over_http = [found[name] for name in names if name in found]
        hits, tried = over_http.count(True), len(over_http) - over_http.count(None)
        click.echo(f"{kind.capitalize()}s: Schemathesis found {hits} of the {tried} that it tried")
        click.echo(f"  ({len(over_http)} of all {len(names)} show on an HTTP operation)")
