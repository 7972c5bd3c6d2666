"""The checks as pytest items. pytest loads this at every start, so it imports nothing until asked."""

from collections.abc import Generator
from pathlib import Path

import pytest

SUFFIX = ".hermes-check"


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.getgroup("hermes-testkit").addoption(
        "--hermes-check",
        nargs="?",
        const="",
        metavar="ARGS",
        help="add the conformance checks, with the arguments of `hermes-testkit check`",
    )


def pytest_collect_file(file_path: Path, parent: pytest.Collector) -> pytest.Collector | None:
    """A file of arguments gives the checks a path, by which an IDE can run each one."""
    if file_path.suffix.lower() != SUFFIX:
        return None
    from .pytest_items import ChecksFile

    return ChecksFile.from_parent(parent, path=file_path)


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report(
    collector: pytest.Collector,
) -> Generator[None, pytest.CollectReport, pytest.CollectReport]:
    report = yield
    if isinstance(collector, pytest.Session) and collector.config.getoption("hermes_check") is not None:
        from .pytest_items import Checks

        report.result.append(Checks.from_parent(collector, name="hermes-check", nodeid="hermes-check"))
    return report
