"""A target's life: starting or reaching it, learning who we are on it, and cleaning up afterwards."""

import asyncio
import ssl
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import replace
from pathlib import Path
from urllib.parse import parse_qs, quote, urlsplit

from ...contracts import Contracts, InputError, load
from ...reports import Redactor
from ..cleanup.control_plane import Cleanup, remove_now
from ..cleanup.inventory import take_inventory
from ..cleanup.lost_replies import await_lost_instances
from ..clients.dashboard_login import PASSWORD_VARIABLE
from ..clients.preflight import preflight
from ..clients.run_state import RunState, Teardown
from ..clients.target import Target, link_of
from ..doubles.embedded import embed_mock
from ..engine.check import Stopped
from ..engine.options import RUNTIME_KINDS, STDIO_URL, UNLOCKABLE, Options
from ..safety.guard import origin
from ..safety.ledger import Ledger, new_run_id


@asynccontextmanager
async def open_target(options: Options, contracts: Contracts | None = None) -> AsyncIterator[Target]:
    """Yield a target ready for checks. However the block ends, what the run created is removed."""
    async with reach(options, contracts) as target:
        state = target.state
        if target.contracts.has_edith_operations:
            await asyncio.gather(*(take_inventory(client.housekeeping()) for client in target.principals))
        for who, key in (("owner", "owner"), ("other", "other_owner")):
            if owner := state.owners.get(who):
                state.ledger.about[key] = f"{owner['tenantId']}/{owner['subjectId']}"
        state.ledger.start()
        try:
            yield target
        finally:
            await _clean_up(target)


@asynccontextmanager
async def reach(
    options: Options, contracts: Contracts | None = None, ledger: Ledger | None = None
) -> AsyncIterator[Target]:
    """Yield a target that has answered and accepted the tokens. Raises `InputError` if it does not."""
    contracts = contracts or load(options.contracts)
    embedded = options.url is None
    options = _for_route(options)
    async with AsyncExitStack() as stack:
        options = await _embed(options, contracts, stack) if embedded else _tidy(options, contracts)
        redactor = _redactor(options)
        state = RunState(options, contracts, ledger or _new_ledger(options, embedded), redactor, embedded)
        target = Target(options, state, tls_context(options.ca_file), remove_now)
        link = link_of(target)
        stack.push_async_callback(link.transport.aclose)
        stack.push_async_callback(link.gateway.aclose)
        stack.callback(state.ledger.close)
        stack.push_async_callback(_tear_down, target, state.teardowns[False])
        try:
            await link.credential.refresh(None)
            state.gateway_url = _gateway_url(state, link.credential.token)
            await preflight(target)
        except (InputError, Stopped) as error:
            raise InputError(redactor.text(str(error))) from None
        yield target


async def _clean_up(target: Target) -> None:
    state = target.state
    await state.shared.close()
    await asyncio.gather(*state.in_flight, return_exceptions=True)
    await _tear_down(target, state.teardowns[True])
    await _tear_down(target, [lambda: await_lost_instances(target)])
    # A mock with a seeded defect ends with the run, and may be unable to delete.
    doomed = state.embedded and target.options.defects and target.options.store == "memory"
    is_foreign = not (
        state.contracts.has_edith_operations or state.ledger.alive() or target.options.is_gateway
    )
    if (state.has_written or state.ledger.alive()) and not doomed and not is_foreign:
        state.leftovers += await Cleanup(target).run()
    if state.leftovers and state.ledger.fault:
        target.notes.append(
            "The ledger is incomplete, since its disk failed; cleanup also searches by run id."
        )
    state.ledger.close(discard=not state.leftovers)


async def _tear_down(target: Target, teardowns: list[Teardown]) -> None:
    """One teardown that fails or hangs must not keep the others from running."""
    while teardowns:
        await asyncio.gather(asyncio.wait_for(teardowns.pop()(), target.timeout), return_exceptions=True)


async def _embed(options: Options, contracts: Contracts, stack: AsyncExitStack) -> Options:
    """Start a mock with two principals, and allow everything on it."""
    if options.url_for or options.runtimes.get("external"):
        raise InputError(
            "--url-for and --runtime external=… need the target's URL: "
            "without one the target is the embedded mock, on which everything is allowed"
        )
    return replace(
        await embed_mock(options, contracts, stack),
        allow=frozenset(UNLOCKABLE),
        runtimes=dict.fromkeys(RUNTIME_KINDS) | options.runtimes,
    )


def _for_route(options: Options) -> Options:
    """Check how a gateway is to be reached. Neither a login nor a child is given the token."""
    if options.stdio_command and options.url != STDIO_URL:
        raise InputError("give either a URL or --stdio, not both")
    if options.url == STDIO_URL and not options.stdio_command:
        raise InputError("the gateway was on standard input and output: add --stdio COMMAND")
    if options.login and not options.stdio_command:
        if not options.is_gateway:
            raise InputError("--login needs the ws:// or wss:// URL of a gateway")
        if not options.password:
            raise InputError(f"--login needs the password in {PASSWORD_VARIABLE}")
        if "token" in parse_qs(str(options.url).partition("?")[2]):
            raise InputError("a gateway behind its login takes no token: leave it out of the URL")
    if options.login or options.stdio_command:
        return replace(options, token=None, token_command=None)
    return options


def _tidy(options: Options, contracts: Contracts) -> Options:
    """Check the URLs, and put them in the form that paths are added to."""
    documents = sorted({operation.document for operation in contracts.operations.values()})
    for document in (*options.url_for, *options.share_token):
        if document not in documents:
            raise InputError(f"no contract is called {document!r}; use one of: {', '.join(documents)}")
    url = STDIO_URL if options.stdio_command else _checked(options.url or "")
    if not options.is_gateway:
        url = _checked(f"{url.rstrip('/')}/{options.base_path.strip('/')}").rstrip("/")
    if options.advertise and origin(options.advertise) is None:
        raise InputError("--advertise takes a URL, such as http://HOST:PORT")
    hosts = {document: _checked(host).rstrip("/") for document, host in options.url_for.items()}
    return replace(options, url=url, url_for=hosts, base_path="")


def _checked(url: str) -> str:
    """The URL is not quoted in an error, since it may hold a token."""
    if origin(url) is None:
        raise InputError("a URL must start with http://, https://, ws:// or wss://, and name a host")
    parts = urlsplit(url)
    if "@" in parts.netloc or (parts.query and parts.scheme.startswith("http")):
        raise InputError(
            "leave credentials and the query out of the URL: use HERMES_TESTKIT_TOKEN or --header"
        )
    return parts._replace(path=quote(parts.path, safe="/%:@"), fragment="").geturl()


def _redactor(options: Options) -> Redactor:
    redactor = Redactor([options.token, options.other_token, options.password, *options.headers.values()])
    redactor.add(*(value.rpartition(" ")[2] for value in options.headers.values()))
    for url in (options.url, *options.runtimes.values()):
        if origin(url):
            for values in parse_qs(urlsplit(str(url)).query).values():
                redactor.add(*values)
    return redactor


def _gateway_url(state: RunState, token: str | None) -> str | None:
    url = str(state.options.url)
    if state.embedded:
        url = f"ws{url.removeprefix('http')}/api/ws"
    elif not state.options.is_gateway:
        return None
    if not token or "token" in parse_qs(urlsplit(url).query):
        return url
    return f"{url}{'&' if '?' in url else '?'}token={quote(token, safe='')}"


def _new_ledger(options: Options, embedded: bool) -> Ledger:
    run_id = options.run_id or new_run_id()
    file = options.out / f"ledger-{run_id}.jsonl" if options.out and not embedded else None
    about = {"url": str(options.url).partition("?")[0], "url_for": options.url_for}
    about |= {name: getattr(options, name) for name in ("owner", "other_owner", "instance", "share_token")}
    return Ledger(run_id, file, about)


def tls_context(ca_file: Path | None) -> ssl.SSLContext | None:
    """Return a context that also trusts the certificates in a file, or None for the default one."""
    if ca_file is None:
        return None
    try:
        context = ssl.create_default_context()
        context.load_verify_locations(ca_file)
    except OSError as error:
        raise InputError(f"{ca_file}: not usable as CA certificates ({error.strerror})") from None
    return context
