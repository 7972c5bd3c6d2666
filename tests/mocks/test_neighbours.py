"""What installing the kit, or using one mock, does to code that has nothing to do with it."""

import asyncio
import multiprocessing
import re
import socketserver
import threading
import tomllib
from importlib.metadata import distribution

import httpx
import pytest
import trio
from packaging.requirements import Requirement

from hermes_testkit.mocks import HermesMock, HermesServer
from lab import ROOT

UNRELATED = """
import logging, os, unittest, warnings
import pytest

@pytest.mark.parametrize("number", [1, 2])
def test_plain(number, tmp_path):
    assert number == 1

async def test_async_with_no_runner():
    pass

def test_warns():
    warnings.warn("old", DeprecationWarning)

def test_group():
    raise ExceptionGroup("two", [ValueError("first"), ValueError("second")])

def test_process_state():
    # A library that is imported may add filters for warnings of its own.
    filters = [each for each in warnings.filters if each[2].__module__ == "builtins"]
    print(filters, logging.root.level, len(logging.root.handlers), sorted(os.listdir()))

class TestOld(unittest.TestCase):
    def test_subtests(self):
        for number in (1, 2):
            with self.subTest(number=number):
                self.assertEqual(number, 1)
"""


def plugins_that_come_with_the_kit():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    names, seen, waiting = set(project["entry-points"]["pytest11"]), set(), list(project["dependencies"])
    while waiting:
        needed = Requirement(waiting.pop())
        if needed.name not in seen and (not needed.marker or needed.marker.evaluate({"extra": ""})):
            seen.add(needed.name)
            found = distribution(needed.name)
            names |= found.entry_points.select(group="pytest11").names
            waiting += found.requires or []
    return [f"-p{name}" for name in sorted(names)]


@pytest.mark.parametrize("strictness", [[], ["-W", "error"], ["-o", "filterwarnings=error"]], ids=str)
def test_a_suite_with_no_hermes_in_it_prints_the_same(pytester, monkeypatch, strictness):
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    pytester.makepyfile(test_unrelated=UNRELATED)

    def run(*plugins):
        result = pytester.run("pytest", "-q", "-rA", "-pno:cacheprovider", *strictness, *plugins)
        text = re.sub(r"0x\w+|pytest-\d+|in [\d.]+s.*", "", f"{result.stdout}\n{result.stderr}")
        return result.ret, text.splitlines(), sorted(pytester.path.iterdir())

    without = run()
    assert "PASSED test_unrelated.py::test_plain[1]" in without[1]
    assert run(*plugins_that_come_with_the_kit()) == without


def test_a_suite_that_uses_schemathesis_keeps_its_plugin(pytester):
    pytester.makeconftest("def helper():\n    import schemathesis")
    pytester.makepyfile(
        "def test_it(pytestconfig): assert pytestconfig.pluginmanager.has_plugin('schemathesis')"
    )
    pytester.runpytest_subprocess().assert_outcomes(passed=1)


def test_nothing_stays_patched_after_a_test(pytester):
    pytester.makepyfile("""
        import httpcore, httpx

        def methods():
            return httpx.HTTPTransport.handle_request, httpcore.ConnectionPool.handle_request

        BEFORE = methods()

        def test_with(hermes_mock):
            assert methods() != BEFORE

        def test_after():
            assert methods() == BEFORE
    """)
    pytester.runpytest_subprocess("-p", "no:schemathesis").assert_outcomes(passed=2)


@pytest.fixture
def proxy():
    """A proxy that answers with the request line that it got."""

    class Handler(socketserver.StreamRequestHandler):
        def handle(self):
            first, *_ = iter(self.rfile.readline, b"\r\n")
            self.wfile.write(b"HTTP/1.0 200 OK\r\n\r\n" + first.strip())

    with socketserver.TCPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield f"http://127.0.0.1:{server.server_address[1]}"
        server.shutdown()


async def test_a_proxy_works_beside_a_mock(hermes_mock, proxy):
    assert httpx.get("http://other.example/x", proxy=proxy).text == "GET http://other.example/x HTTP/1.1"
    async with httpx.AsyncClient(proxy=proxy) as client:
        assert (await client.get("http://other.example/x")).text == "GET http://other.example/x HTTP/1.1"
        assert (await client.get(f"{hermes_mock.url}/v1/pools")).json() == {"items": []}


@pytest.mark.parametrize("run", [trio.run, lambda work: asyncio.run(work())], ids=["trio", "asyncio"])
def test_calls_streams_and_timeouts_work_on_either_loop(hermes_mock, run):
    session = hermes_mock.session()

    async def work():
        async with httpx.AsyncClient() as client:
            async with client.stream("GET", f"{session['url']}/events") as stream:
                hermes_mock.emit("message.delta", {"text": "a-mark"}, session_id=session["id"])
                lines = stream.aiter_lines()
                while "a-mark" not in await anext(lines):
                    pass
            hermes_mock.fault("listPools", delay=3600)
            with pytest.raises(httpx.ReadTimeout):
                await client.get(f"{hermes_mock.url}/v1/pools", timeout=0.05)
            return (await client.get(session["url"])).json()["id"]

    assert run(work) == session["id"]


def test_trio_can_cancel_a_read(hermes_mock):
    session = hermes_mock.session()

    async def work():
        with trio.move_on_after(0.1) as scope:
            await hermes_mock.async_client(timeout=None).get(f"{session['url']}/events")
        return scope.cancelled_caught

    assert trio.run(work)


def exit_code_in_a_fork(work):
    child = multiprocessing.get_context("fork").Process(target=work)
    child.start()
    child.join(20)
    child.kill()
    return child.exitcode


@pytest.mark.parametrize("kind", [HermesMock, HermesServer])
def test_a_forked_child_can_start_its_own_mock(hermes_mock, kind):
    def work():
        with kind() as mock:
            assert httpx.get(mock.instance()["url"]).status_code == 200

    assert exit_code_in_a_fork(work) == 0


def test_a_forked_child_reaches_its_parents_server_and_is_refused_the_rest(hermes_mock, hermes_server):
    def work():
        assert httpx.get(f"{hermes_server.url}/v1/pools").status_code == 200
        for use in (lambda: httpx.get(hermes_mock.url), hermes_mock.calls, hermes_server.instance):
            with pytest.raises(RuntimeError, match="parent process"):
                use()
        hermes_server.__exit__()

    assert exit_code_in_a_fork(work) == 0
    hermes_server.client().get("/v1/pools")
    hermes_server.assert_called("listPools", times=2)
