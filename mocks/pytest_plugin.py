"""The `hermes_mock` and `hermes_server` fixtures. Loading this imports nothing but pytest."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

from . import PERSONALITIES

if TYPE_CHECKING:
    from .kit.handle import Handle, HermesMock, HermesServer

_RUNNING = pytest.StashKey[list["Handle"]]()
_COVERAGE_PLUGIN = "hermes-coverage"


def pytest_addoption(parser: pytest.Parser) -> None:
    add = parser.getgroup("hermes-mock", "hermes-testkit mock").addoption
    add("--hermes-like", metavar="LIST", help="run each test under these personalities: contract,edith-0.4")
    add("--hermes-contracts", metavar="DIR", help="mock these contracts, not the pinned ones")
    add("--hermes-strict", action="store_true", help="fail a test whose client breaks the contracts")
    add("--hermes-coverage", action="store_true", help="report what the client exercised and violated")
    add("--hermes-coverage-out", metavar="DIR", default="hermes-coverage", help="where that report goes")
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
    _personalities(config.option.hermes_like or "contract")
    if config.option.hermes_coverage or config.option.hermes_fail_under:
        from .kit.client_coverage import CoveragePlugin

        config.pluginmanager.register(CoveragePlugin(config), _COVERAGE_PLUGIN)


def _personalities(like: str | list[str]) -> list[str]:
    names = [name.strip().lower() for name in (like.split(",") if isinstance(like, str) else like)]
    names = list(PERSONALITIES) if names == ["both"] else list(dict.fromkeys(names))
    if not names or not set(names) <= set(PERSONALITIES):
        raise pytest.UsageError(f"unknown personality in {like!r}; use {', '.join(PERSONALITIES)} or both")
    return names


def _marked(node: pytest.Item) -> dict[str, Any]:
    """The arguments of a test's `hermes` markers; the closest wins."""
    options: dict[str, Any] = {}
    for marker in node.iter_markers("hermes"):
        options = ({"like": list(marker.args)} if marker.args else {}) | dict(marker.kwargs) | options
    return options


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    if "hermes_like" in metafunc.fixturenames:
        like = _marked(metafunc.definition).get("like") or metafunc.config.option.hermes_like
        if like:
            metafunc.parametrize("hermes_like", _personalities(like), indirect=True)


@pytest.fixture
def hermes_like(request: pytest.FixtureRequest) -> str:
    """The personality that this test runs under."""
    return getattr(request, "param", PERSONALITIES[0])


@pytest.fixture(scope="session")
def _hermes_respx() -> Iterator[None]:
    from .kit.respx_router import patched

    with patched():
        yield


@pytest.fixture
def hermes_mock(
    request: pytest.FixtureRequest, hermes_like: str, _hermes_respx: None
) -> Iterator["HermesMock"]:
    """A fresh mock in this process. Any httpx client reaches `hermes_mock.url`."""
    from .kit.handle import HermesMock

    yield from _run(HermesMock, request, hermes_like)


@pytest.fixture
def hermes_server(request: pytest.FixtureRequest, hermes_like: str) -> Iterator["HermesServer"]:
    """A fresh mock on a real socket, at `hermes_server.url` and `hermes_server.gateway_url`."""
    from .kit.handle import HermesServer

    yield from _run(HermesServer, request, hermes_like)


def _run(kind: Any, request: pytest.FixtureRequest, like: str) -> Iterator[Any]:
    config = request.config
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
