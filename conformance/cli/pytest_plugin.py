"""The checks as pytest items. pytest loads this at every start, so it imports nothing until asked."""

import os
from collections.abc import Generator
from itertools import pairwise
from pathlib import Path

import pytest

SUFFIX = ".hermes-check"
NO_ARGUMENTS = "(no arguments)"  # an empty value is not that, but an unset variable


def pytest_addoption(parser: pytest.Parser) -> None:
    """Add `--hermes-check`."""
    parser.getgroup("hermes-testkit").addoption(
        "--hermes-check",
        nargs="?",
        const=NO_ARGUMENTS,
        metavar="ARGS",
        help="add the conformance checks, with the arguments of `hermes-testkit check`",
    )


@pytest.hookimpl(tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config, args: list[str]) -> None:
    """In `pytest --hermes-check tests`, the path is pytest's and not the option's value."""
    for place, (option, value) in enumerate(pairwise(args)):
        if option == "--hermes-check" and os.path.exists(value.partition("::")[0]):
            args[place] = f"{option}={NO_ARGUMENTS}"
            early_config.known_args_namespace.file_or_dir.append(value)


@pytest.hookimpl(tryfirst=True)  # before xdist lets any worker start
def pytest_collection_finish(session: pytest.Session) -> None:
    """Remove the last report of each set of checks that is about to run."""
    for parent in {item.parent for item in session.items}:
        if remove := getattr(parent, "remove_hermes_reports", None):
            remove()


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
