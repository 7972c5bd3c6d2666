"""The `hermes_mock` and `hermes_server` fixtures. Loading this imports nothing but pytest."""

from collections.abc import Generator, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from .controls.handle import HermesMock, HermesServer, RunningMock
    from .core.personality import Personality

pytest_plugins = [f"{__package__}.pytest_schemathesis"]

_RUNNING = pytest.StashKey[list["RunningMock"]]()
_COVERAGE_PLUGIN = "hermes-coverage"
_BOTH = ["contract", "edith-0.4"]


def pytest_addoption(parser: pytest.Parser) -> None:
    """Add the mock's options."""
    add = parser.getgroup("hermes-mock", "hermes-testkit mock").addoption
    add(
        "--hermes-like",
        action="append",
        metavar="LIST",
        help="run each test under these personalities: contract,edith-0.4",
    )
    add("--hermes-load", action="append", metavar="MODULE", help="take personalities and checks from it")
    add("--hermes-contracts", metavar="DIR|NAME", help="mock these contracts, not the pinned ones")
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
    """Add the marker, check the options, and load what they name."""
    config.addinivalue_line(
        "markers",
        "hermes(like=, waive=, scenario=, **settings): set up hermes_mock and hermes_server; "
        "like is a personality, a list of them, or 'both'",
    )
    option = config.option
    # Only what was typed counts, so that the command line can override `addopts`.
    typed = [str(word).partition("=")[0] for word in config.invocation_params.args]
    for name in ("contracts", "coverage-out", "fail-under", "check"):
        if typed.count(f"--hermes-{name}") > 1:
            raise pytest.UsageError(f"--hermes-{name} takes one value; give it once")
    for name in ("like", "contracts", "coverage-out", "fail-under"):
        if config.getoption(f"--hermes-{name}") in ("", [""]):
            raise pytest.UsageError(f"--hermes-{name} is empty; give it a value, or leave it out")
    if option.hermes_load:
        from ..contracts.extensions import load_extensions

        with _as_usage_error():
            load_extensions(option.hermes_load)
    if option.hermes_like:
        _personalities(",".join(option.hermes_like))
    if option.hermes_contracts:
        option.hermes_contracts = _located(option.hermes_contracts, config.invocation_params.dir)
    if option.hermes_coverage or option.hermes_coverage_out or option.hermes_fail_under:
        from .controls.client_coverage import CoveragePlugin

        config.pluginmanager.register(CoveragePlugin(config), _COVERAGE_PLUGIN)


def _located(contracts: str, folder: Path) -> str:
    """Return the name of shipped contracts, or an absolute path: a test may change the working folder."""
    from ..contracts.choosing import shipped_name

    path = folder / Path(contracts).expanduser()
    if not shipped_name(contracts) and not path.exists():
        raise pytest.UsageError(f"--hermes-contracts: {path} does not exist")
    return shipped_name(contracts) or str(path)


@contextmanager
def _as_usage_error() -> Iterator[None]:
    from ..contracts import InputError

    try:
        yield
    except InputError as error:
        raise pytest.UsageError(str(error)) from None


def _personalities(like: Any) -> list["str | Personality"]:
    """Return the personalities in a list, or in a text with commas. A name stays a name."""
    from .personalities import find_personality

    given = like.split(",") if isinstance(like, str) else like if isinstance(like, Iterable) else [like]
    items = [item.strip().lower() if isinstance(item, str) else item for item in given]
    items = [each for item in items for each in (_BOTH if item == "both" else [item])]
    with _as_usage_error():
        for item in items or [""]:
            find_personality(item)
    return list(dict.fromkeys(items))


def _marked(node: pytest.Item, parameter_marks: Iterable[pytest.Mark] = ()) -> dict[str, Any]:
    """Return the arguments of a test's `hermes` markers. The closest wins: first one on a parameter."""
    if callspec := getattr(node, "callspec", None):
        parameter_marks = callspec.marks
    options: dict[str, Any] = {}
    for marker in (*parameter_marks, *node.iter_markers()):
        if marker.name == "hermes":
            options = ({"like": list(marker.args)} if marker.args else {}) | dict(marker.kwargs) | options
    return options


def _wanted(node: pytest.Item, parameter_marks: Iterable[pytest.Mark] = ()) -> list["str | Personality"]:
    """Return the personalities that a test's markers ask for, or else `--hermes-like`, or else none."""
    like = _marked(node, parameter_marks).get("like")
    if like is None and node.config.option.hermes_like:
        like = ",".join(node.config.option.hermes_like)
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
                metafunc.parametrize("hermes_like", names, indirect=True, ids=str)
                # The personality leads the test's id.
                cases += [replace(c, _idlist=[c._idlist[-1], *c._idlist[:-1]]) for c in metafunc._calls]
            else:
                cases += metafunc._calls
        metafunc._calls = cases
    return result


@pytest.fixture
def hermes_like(request: pytest.FixtureRequest) -> "str | Personality":
    """The personality that this test runs under."""
    if hasattr(request, "param"):
        return request.param
    first, *others = _wanted(request.node) or ["contract"]
    if others:
        pytest.fail(
            f"pytest could not repeat this test under each of {', '.join(map(str, [first, *others]))}: "
            "add `hermes_like` to a test function's arguments, or mark it with one personality",
            pytrace=False,
        )
    return first


@pytest.fixture
def hermes_mock(request: pytest.FixtureRequest, hermes_like: "str | Personality") -> Iterator["HermesMock"]:
    """A fresh mock in this process. Any httpx client reaches `hermes_mock.url`."""
    from .controls.handle import HermesMock

    yield from _run(HermesMock, request, hermes_like)


@pytest.fixture
def hermes_server(
    request: pytest.FixtureRequest, hermes_like: "str | Personality"
) -> Iterator["HermesServer"]:
    """A fresh mock on a real socket, at `hermes_server.url` and `hermes_server.gateway_url`."""
    from .controls.handle import HermesServer

    yield from _run(HermesServer, request, hermes_like)


def _run(kind: Any, request: pytest.FixtureRequest, like: "str | Personality") -> Iterator[Any]:
    from .controls.handle import MockOptions
    from .core.registry import unknown_name

    config, known = request.config, [*MockOptions.__annotations__, "waive"]
    for name in sorted(_marked(request.node).keys() - known):
        pytest.fail(str(unknown_name("argument of the `hermes` marker", name, known)), pytrace=False)
    if (wanted := _wanted(request.node)) and like not in wanted:
        pytest.fail(
            f"this test asks for {', '.join(map(str, wanted))} but would run under {like}: "
            "its `hermes` marker came too late, or `hermes_like` is overridden",
            pytrace=False,
        )
    options = {"contracts": config.option.hermes_contracts} | _marked(request.node)
    options["like"] = like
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
            coverage.add(request.node.nodeid, handle.mock)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item: pytest.Item) -> Any:
    """Under `--hermes-strict`, fail a test whose client broke the contracts."""
    result = yield
    if item.config.option.hermes_strict:
        for handle in item.stash.get(_RUNNING, []):
            handle.assert_no_violations()
    return result
