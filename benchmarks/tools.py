"""The other commands, as whole processes, at usual and at ten times usual size."""

import json
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

import msgspec

from hermes_testkit.contracts.loader import PINNED
from hermes_testkit.reports import read_report, write_report
from lab import ROOT

from .measure import Row, children_cpu, medians, ratio
from .servers import TESTKIT


def _command(folder: Path, *command: object, exits: int = 0) -> Callable[[], None]:
    def run() -> None:
        done = subprocess.run(list(map(str, command)), cwd=folder, capture_output=True)
        assert done.returncode == exits, done.stderr

    return run


def _report(folder: Path, times: int) -> Path:
    report = read_report(ROOT / "reports/published/hermes-0.19.0.json")
    report.checks = [
        msgspec.structs.replace(check, id=f"{check.id}{n}") for n in range(times) for check in report.checks
    ]
    return write_report(report, folder / f"report-{times}")[0]


def _catalogs(folder: Path, times: int) -> list[Path]:
    """The catalog with its methods repeated, and the same with a field added to every object."""
    catalog = json.loads((PINNED / "gateway.json").read_bytes())
    catalog["methods"] = [
        item | {"name": f"{item['name']}{n}"} for n in range(times) for item in catalog["methods"]
    ]
    old, new = (folder / f"{name}-{times}.json" for name in ("old", "new"))
    old.write_text(json.dumps(catalog))
    for schema in catalog["components"]["schemas"].values():
        schema.get("properties", {})["added"] = {"type": "string"}
    new.write_text(json.dumps(catalog))
    return [old, new]


def _pytest_rows(folder: Path) -> Iterator[Row]:
    """Time pytest with the plugins that a plain install brings, beside pytest with none."""
    (folder / "test_one.py").write_text("def test_one(): pass\n")
    ours = ("hermes-testkit-mock", "hermes-testkit-checks")
    others = ("anyio", "hypothesispytest", "respx")
    plugins = {
        "the kit installed": (*ours, *others, "schemathesis"),
        "the same with `-p no:schemathesis`": (*ours, *others),
        "our own two plugins alone": ours,
    }
    pytest = (sys.executable, "-m", "pytest", "--disable-plugin-autoload")
    commands = (
        _command(folder, *pytest, *(f"-p{name}" for name in names)) for names in ((), *plugins.values())
    )
    bare, *costs = medians(*commands, rounds=5, clock=children_cpu)
    for case, cost in zip(plugins, costs, strict=True):
        yield ratio(
            f"CPU time of pytest on one unrelated test, {case}", cost, "no plugin", bare, "s", "≤ 1.2"
        )


def rows() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        ours, bare = medians(
            _command(folder, TESTKIT, "--help"),
            _command(folder, sys.executable, "-c", "import click"),
            rounds=9,
        )
        yield ratio("`--help`", ours, "`import click`", bare, "s")
        yield from _pytest_rows(folder)
        usual, large = medians(
            *(_command(folder, TESTKIT, "report", _report(folder, times)) for times in (1, 10)), rounds=3
        )
        yield ratio("`report`, ten times that of Hermes 0.19.0", large, "usual size", usual, "s")
        diffs = (
            _command(folder, TESTKIT, "contracts", "diff", *_catalogs(folder, times), exits=1)
            for times in (1, 10)
        )
        usual, large = medians(*diffs, rounds=3)
        yield ratio("`contracts diff`, 2,190 changed methods", large, "219", usual, "s")
