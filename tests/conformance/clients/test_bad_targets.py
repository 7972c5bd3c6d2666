"""A target that misbehaves gives a bounded run, a report and a clear cause."""

import asyncio
import base64
import socket
import ssl
import subprocess
import sys

import orjson
import pytest

from hermes_testkit.conformance.engine.check import Suite, check
from hermes_testkit.conformance.engine.options import Options
from hermes_testkit.conformance.suites.open_target import open_target
from hermes_testkit.conformance.suites.run import run_check
from hermes_testkit.contracts import InputError
from hermes_testkit.mocks.core.messages import Dropped, Problem, Response, event_stream
from hermes_testkit.reports.exit_code import exit_code
from tests.conformance.helpers import OTHER_TOKEN, TOKEN, findings, list_pools, served, suite_of


async def endless(chunk):
    while True:
        yield chunk
        await asyncio.sleep(0.001)


async def hang():
    await asyncio.Event().wait()


async def reset():
    raise Dropped


async def flood():
    return Response(200, stream=endless(b" " * 2**20))


async def trickle():
    return Response(200, stream=endless(b" "))


async def cut_off():
    async def half():
        yield b'{"items": ['
        raise Dropped

    return Response(200, stream=half())


@pytest.mark.parametrize(
    ("misbehave", "seconds", "cause"),
    [
        (hang, 0.2, "no answer within 0.2 s"),
        (trickle, 0.2, "no answer within 0.2 s"),
        (reset, 20, "closed without an answer"),
        (flood, 20, "larger than 16 MiB"),
        (cut_off, 20, "cut off"),
    ],
)
async def test_a_bad_answer_is_reported_once_and_blocks_only_what_needs_it(front, misbehave, seconds, cause):
    async def spoil(request):
        return await misbehave() if request.path.endswith("capabilities") and "htk" in request.path else None

    async def asks(target):
        await target.http.call(
            "getInstanceCapabilities", {"instanceId": target.unknown_id()}, timeout=seconds
        )

    front.spoil = spoil
    suite = suite_of(**{f"asks{number}": asks for number in range(6)}, lists=list_pools)
    report = await run_check(front.options(concurrency=1), suite)
    [finding] = findings(report, "http.answers")
    assert cause in finding.observed
    assert (report.statuses["demo.asks5"], report.statuses["demo.lists"]) == ("blocked", "passed")
    assert "does not answer" in next(check.reason for check in report.checks if check.id == "demo.asks5")


@pytest.mark.parametrize("chunk", [b": keepalive\n\n", b"data: 1\n\n" * 3000, b"x" * 2**20])
async def test_a_stream_that_never_ends_fails_its_reader(front, chunk):
    async def spoil(request):
        return event_stream(endless(chunk)) if request.path.endswith("/logs") else None

    async def reads(target):
        async with target.http.stream("streamImageBuildLogs", {"buildId": target.unknown_id()}) as stream:
            await stream.rest(timeout=0.2 if chunk.startswith(b":") else None)

    front.spoil = spoil
    [finding] = findings(await run_check(front.options(), suite_of(reads=reads)), "demo.reads")
    assert finding.expected == "the end of the stream"


async def test_a_target_that_answers_html_is_nonconformant(front):
    async def spoil(_):
        return Response(200, raw=b"<html>Sign in</html>", media_type="text/html")

    front.spoil = spoil
    report = await run_check(front.options(), suite_of(lists=list_pools))
    assert "text/html" in findings(report, "http.media-type")[0].observed
    assert report.coverage.operations["listPools"] != "succeeded"


async def test_a_target_that_dies_halfway_ends_the_run_and_keeps_the_ledger(front, tmp_path):
    async def kills(target):
        body = {"name": target.name(), "template": {"runtime": {"kind": "process"}}}
        await target.http.call("createPool", json=body)
        front.spoil = lambda _: reset()
        await list_pools(target)

    report = await run_check(
        front.options(concurrency=1, out=tmp_path, timeout=1), suite_of(kills=kills, lists=list_pools)
    )
    assert "stopped answering" in report.stopped
    assert report.statuses["demo.lists"] == "blocked"
    assert "pool" in {left.kind for left in report.leftovers}
    assert (report.failed, exit_code(report)) == (set(), 2)
    assert (tmp_path / f"ledger-{report.run_id}.jsonl").exists()


def test_an_unreachable_target_or_a_refused_token_is_one_line_and_exit_2(front, cli):
    gateway = f"ws{front.url.removeprefix('http')}/api/ws"
    native = Suite("check", [check("demo.lists", source="a test", applies_to="gateway")(list_pools)])
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        nowhere = f"127.0.0.1:{closed.getsockname()[1]}"
        for url, token, message in [
            (f"http://{nowhere}", TOKEN, "nothing accepts the connection"),
            (f"ws://{nowhere}/api/ws?token=wrong-s3cret", None, "nothing accepts the connection"),
            (front.url, "wrong-s3cret", "refused the token (401)"),
            (f"{front.url}/elsewhere", TOKEN, "--base-path"),
            (f"{front.url}/elsewhere", TOKEN, "ws://HOST:PORT/api/ws"),
            (front.url, None, "set HERMES_TESTKIT_TOKEN"),
            (f"{gateway}?token=wrong-s3cret", None, "refused the token"),
            (f"http://me:wrong-s3cret@{nowhere}", None, "leave credentials"),
            (nowhere, None, "must start with http://"),
        ]:
            result = cli("check", url, token=token, suite=native)
            assert (result.exit_code, len(result.output.splitlines())) == (2, 1), result.output
            assert message in result.output and "s3cret" not in result.output


async def test_credentials_reach_only_the_targets_origin(front):
    with served() as elsewhere:

        async def redirect(request):
            if request.path.endswith("/pools"):
                return Response(307, headers={"location": f"{elsewhere.url}/v1/pools"})

        async def recipes(target):
            (await target.http.call("listImageRecipes")).expect_ok()

        front.spoil = redirect
        more = {"headers": {"X-Key": "header-s3cret"}, "url_for": {"images": elsewhere.url}}
        report = await run_check(front.options(**more), suite_of(lists=list_pools, recipes=recipes))
        assert {request.path.split("/")[2][:5] for request in elsewhere.requests} == {"image"}
        assert not any({"authorization", "x-key"} & set(request.headers) for request in elsewhere.requests)
        assert "--share-token images" in {check.unlock for check in report.checks}
        report = await run_check(front.options(share_token=("images",), **more), suite_of(recipes=recipes))
        assert report.statuses["demo.recipes"] == "passed"


async def test_wait_outlasts_a_target_that_is_starting(front):
    async def starting(_):
        return Problem(503, "Starting").response() if len(front.requests) < 3 else None

    front.spoil = starting
    with pytest.raises(InputError, match="answers 503"):
        await run_check(front.options(), suite_of(lists=list_pools))
    assert (await run_check(front.options(wait=30), suite_of(lists=list_pools))).verdict == "conformant"


async def test_a_rate_limit_is_waited_out(front):
    async def throttle(request):
        limited = request.path.endswith("/pools") and len(front.requests) % 3
        return Problem(429, "Slow down", headers={"retry-after": "0"}).response() if limited else None

    front.spoil = throttle
    assert (await run_check(front.options(rate=2000), suite_of(lists=list_pools))).verdict == "conformant"


async def test_an_expired_token_is_renewed_for_checks_and_for_cleanup(front, tmp_path):
    file, valid = tmp_path / "token", []

    def rotate():
        valid[:] = [f"rotating-s3cret-{len(front.requests)}"]
        file.write_text(f"{valid[0]}\n")

    async def translate(request):
        request.headers["authorization"] = f"Bearer {TOKEN if request.bearer in valid else 'expired'}"

    async def outlives_its_token(target):
        rotate()
        body = {"name": target.name(), "template": {"runtime": {"kind": "process"}}}
        (await target.http.call("createPool", json=body)).expect_ok()
        rotate()

    rotate()
    front.spoil = translate
    command = f'"{sys.executable}" -S -c "print(open(r\'{file}\').read())"'
    report = await run_check(front.options(token=None, token_command=command), suite_of(x=outlives_its_token))
    assert (report.verdict, report.leftovers, front.count()) == ("conformant", [], 0)

    report = await run_check(front.options(token=valid[0]), suite_of(x=outlives_its_token))
    assert (report.failed, exit_code(report)) == (set(), 2)
    assert "--token-command" in report.stopped


async def test_the_owner_comes_from_a_jwt_or_is_the_local_one():
    claims = base64.urlsafe_b64encode(orjson.dumps({"tenant_id": "acme", "sub": "carol"})).decode()
    jwt = f"e30.{claims.rstrip('=')}.signature"
    with served(tokens={jwt: ("acme", "carol"), OTHER_TOKEN: ("acme", "bob")}) as front:
        async with open_target(Options(url=front.url, token=jwt)) as target:
            assert target.owner == {"tenantId": "acme", "subjectId": "carol"}
    with served(tokens={}) as front:
        async with open_target(Options(url=front.url)) as target:
            assert target.owner == {"tenantId": "local", "subjectId": "local-user"}
            body = {"name": target.name(), "template": {"runtime": {"kind": "process"}}}
            pool = await target.other.call("createPool", json=body)
            assert (await target.http.call("getPool", {"poolId": pool["id"]})).status == 404


async def test_a_private_ca_and_a_base_path(front, tmp_path):
    key, certificate = tmp_path / "key.pem", tmp_path / "ca.pem"
    make = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test"
    more = ["-addext", "subjectAltName=IP:127.0.0.1", "-keyout", key, "-out", certificate]
    subprocess.run([*make.split(), *more], check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)

    async def pipe(reader, writer):
        while data := await reader.read(65536):
            writer.write(data)
        writer.close()

    async def terminate_tls(reader, writer):
        back, forth = await asyncio.open_connection("127.0.0.1", int(front.url.rpartition(":")[2]))
        await asyncio.gather(pipe(reader, forth), pipe(back, writer), return_exceptions=True)

    async def strip(request):
        request.path = request.path.removeprefix("/edith") if request.path.startswith("/edith/") else "/lost"

    front.spoil = strip
    async with await asyncio.start_server(terminate_tls, "127.0.0.1", 0, ssl=context) as server:
        more = {"url": f"https://127.0.0.1:{server.sockets[0].getsockname()[1]}/", "base_path": "/edith/"}
        with pytest.raises(InputError, match="--ca-file"):
            await run_check(front.options(**more), suite_of(lists=list_pools))
        report = await run_check(front.options(ca_file=certificate, **more), suite_of(lists=list_pools))
        assert report.verdict == "conformant"


@pytest.mark.parametrize(
    ("misbehave", "seconds", "cause", "failed"),
    [
        (hang, 0.5, "no answer within", set()),
        (reset, 20, "closed without an answer", set()),
        (flood, 20, "larger than 16 MiB", {"http.answers"}),
    ],
)
async def test_a_target_that_never_answers_well_still_gives_a_report(
    front, misbehave, seconds, cause, failed
):
    front.spoil = lambda _: misbehave()
    report = await run_check(front.options(timeout=seconds), suite_of(lists=list_pools))
    assert (report.failed, report.statuses["demo.lists"]) == (failed, "blocked")
    assert cause in report.stopped
