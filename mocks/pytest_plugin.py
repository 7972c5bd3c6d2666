"""The `hermes_mock` and `hermes_server` fixtures. Loading this imports nothing but pytest."""

import sys
import sysconfig
from collections.abc import Generator, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Any

import pytest

from . import PERSONALITIES

if TYPE_CHECKING:
    from .controls.handle import Handle, HermesMock, HermesServer

_RUNNING = pytest.StashKey[list["Handle"]]()
_COVERAGE_PLUGIN = "hermes-coverage"
_SCHEMATHESIS = "schemathesis"


def pytest_addoption(parser: pytest.Parser) -> None:
    add = parser.getgroup("hermes-mock", "hermes-testkit mock").addoption
    add("--hermes-like", metavar="LIST", help="run each test under these personalities: contract,edith-0.4")
    add("--hermes-contracts", metavar="DIR", help="mock these contracts, not the pinned ones")
    add("--hermes-strict", action="store_true", help="fail a test whose client breaks the contracts")
    add("--hermes-coverage", action="store_true", help="report what the client exercised and violated")
    add("--hermes-coverage-out", metavar="DIR", help="write that report here, not to hermes-coverage")
    add(
        "--hermes-fail-under",
        metavar="PERCENT[,PERCENT]",
        help="fail below this coverage of operations and of methods; implies --hermes-coverage",
    )
    parser.addini("hermes_waive", "violations to allow, each RULE or RULE:SUBJECT", type="args")


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line(
        "markers",
        "hermes(like=, waive=, scenario=, **settings): set up hermes_mock and hermes_server; "
        "like is a personality, a list of them, or 'both'",
    )
    option = config.option
    for name in ("like", "contracts", "coverage-out", "fail-under"):
        if config.getoption(f"--hermes-{name}") == "":
            raise pytest.UsageError(f"--hermes-{name} is empty; give it a value, or leave it out")
    _personalities(option.hermes_like or "contract")
    if option.hermes_contracts:  # a test may change the working folder
        option.hermes_contracts = str(
            config.invocation_params.dir / Path(option.hermes_contracts).expanduser()
        )
        if not Path(option.hermes_contracts).exists():
            raise pytest.UsageError(f"--hermes-contracts: {option.hermes_contracts} does not exist")
    if option.hermes_coverage or option.hermes_coverage_out or option.hermes_fail_under:
        from .controls.client_coverage import CoveragePlugin

        config.pluginmanager.register(CoveragePlugin(config), _COVERAGE_PLUGIN)


def _personalities(like: str | list[str]) -> list[str]:
    names = [name.strip().lower() for name in (like.split(",") if isinstance(like, str) else like)]
    names = list(PERSONALITIES) if names == ["both"] else list(dict.fromkeys(names))
    if not names or not set(names) <= set(PERSONALITIES):
        raise pytest.UsageError(f"unknown personality in {like!r}; use {', '.join(PERSONALITIES)} or both")
    return names


def _marked(node: pytest.Item, parameter_marks: Iterable[pytest.Mark] = ()) -> dict[str, Any]:
    """The arguments of a test's `hermes` markers. The closest wins, and one on a parameter is the closest."""
    if callspec := getattr(node, "callspec", None):
        parameter_marks = callspec.marks
    options: dict[str, Any] = {}
    for marker in (*parameter_marks, *node.iter_markers()):
        if marker.name == "hermes":
            options = ({"like": list(marker.args)} if marker.args else {}) | dict(marker.kwargs) | options
    return options


def _wanted(node: pytest.Item, parameter_marks: Iterable[pytest.Mark] = ()) -> list[str]:
    """The personalities that a test's markers ask for, or else `--hermes-like`. Empty if neither does."""
    like = _marked(node, parameter_marks).get("like")
    like = node.config.option.hermes_like if like is None else like
    return [] if like is None else _personalities(like)


@pytest.hookimpl(wrapper=True)
def pytest_generate_tests(metafunc: pytest.Metafunc) -> Generator[None, Any, Any]:
    """Repeat each case of a test under its own personalities. pytest has no public way to reach one case."""
    result = yield
    if "hermes_like" in metafunc.fixturenames:
        cases = []
        for case in metafunc._calls or [None]:
            metafunc._calls = [case] if case else []
            if names := _wanted(metafunc.definition, case.marks if case else ()):
                metafunc.parametrize("hermes_like", names, indirect=True)
                # The personality leads the test's id.
                cases += [replace(c, _idlist=[c._idlist[-1], *c._idlist[:-1]]) for c in metafunc._calls]
            else:
                cases += metafunc._calls
        metafunc._calls = cases
    return result


@pytest.fixture
def hermes_like(request: pytest.FixtureRequest) -> str:
    """The personality that this test runs under."""
    if hasattr(request, "param"):
        return request.param
    first, *others = _wanted(request.node) or PERSONALITIES[:1]
    if others:
        pytest.fail(
            f"pytest could not repeat this test under each of {', '.join([first, *others])}: "
            "add `hermes_like` to a test function's arguments, or mark it with one personality",
            pytrace=False,
        )
    return first


@pytest.fixture
def hermes_mock(request: pytest.FixtureRequest, hermes_like: str) -> Iterator["HermesMock"]:
    """A fresh mock in this process. Any httpx client reaches `hermes_mock.url`."""
    from .controls.handle import HermesMock

    yield from _run(HermesMock, request, hermes_like)


@pytest.fixture
def hermes_server(request: pytest.FixtureRequest, hermes_like: str) -> Iterator["HermesServer"]:
    """A fresh mock on a real socket, at `hermes_server.url` and `hermes_server.gateway_url`."""
    from .controls.handle import HermesServer

    yield from _run(HermesServer, request, hermes_like)


def _run(kind: Any, request: pytest.FixtureRequest, like: str) -> Iterator[Any]:
    config = request.config
    if (wanted := _wanted(request.node)) and like not in wanted:
        pytest.fail(
            f"this test asks for {', '.join(wanted)} but would run under {like}: "
            "its `hermes` marker came too late, or `hermes_like` is overridden",
            pytrace=False,
        )
    options = {"contracts": config.option.hermes_contracts} | _marked(request.node) | {"like": like}
    waived = options.pop("waive", [])
    if options.get("scenario"):
        options["scenario"] = Path(request.path).parent / options["scenario"]
    with kind(**options) as handle:
        for waiver in (*config.getini("hermes_waive"), *([waived] if isinstance(waived, str) else waived)):
            handle.waive(*waiver.split(":", 1))
        request.node.stash.setdefault(_RUNNING, []).append(handle)
        yield handle
        del request.node.stash[_RUNNING][-1]
        if coverage := config.pluginmanager.get_plugin(_COVERAGE_PLUGIN):
            coverage.add(request.node.nodeid, handle.core)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item: pytest.Item) -> Any:
    result = yield
    if item.config.option.hermes_strict:
        for handle in item.stash.get(_RUNNING, []):
            handle.assert_no_violations()
    return result


def pytest_collection_finish(session: pytest.Session) -> None:
    """Unregister Schemathesis's plugin, which comes with the kit, unless the suite uses Schemathesis.

    It rewrites the reports of all tests: it drops members of exception groups, and the labels of subtests.
    """
    plugins = session.config.pluginmanager
    if (
        plugins.has_plugin(_SCHEMATHESIS)
        and not any(type(item).__module__.startswith(_SCHEMATHESIS) for item in session.items)
        and not any(map(_mentions_schemathesis, _project_files()))
    ):
        plugins.unregister(name=_SCHEMATHESIS)


def _project_files() -> set[str]:
    """The source files that are loaded, apart from Python's, installed packages' and our own."""
    standard = sysconfig.get_path("stdlib")
    files = (
        object.__getattribute__(module, "__dict__").get("__file__")  # plain access would load a lazy module
        for name, module in sys.modules.copy().items()
        if issubclass(type(module), ModuleType) and not name.startswith("hermes_testkit.")
    )
    return {
        file
        for file in files
        if file and file.endswith(".py") and not file.startswith(standard) and "-packages" not in file
    }


def _mentions_schemathesis(file: str) -> bool:
    with suppress(OSError):
        return _SCHEMATHESIS.encode() in Path(file).read_bytes()
    return False
