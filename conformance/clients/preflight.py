"""The first exchange with a target: is it there, does it take our tokens, and whose are they?"""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any, TypeVar

from aiohttp import WSMsgType

from ...contracts import InputError
from ..engine.check import Failed, NotRun
from ..engine.options import RUNTIME_KINDS
from ..safety.fields import dig
from .availability import UNAVAILABLE
from .credentials import (
    LOCAL_OWNER,
    TOKEN_REFUSED,
    TOKEN_REFUSED_CLOSE_CODES,
    Credential,
    owner_in_jwt,
    owner_of,
    parse_owner,
)
from .dashboard_login import PASSWORD_VARIABLE, dashboard_of
from .http import HttpClient
from .http_invariants import ANSWERS
from .response import json_or
from .retries import LIMIT_TIMEOUTS
from .target import Target, link_of
from .transport import NoAnswer, Oversized, Unreachable, UpgradeRefused, close_socket, retry_after

T = TypeVar("T")

_CAPABILITIES, _AN_INSTANCE = "/v1/system/capabilities", "/v1/instances?limit=1"
_STATUS_PATHS = ("/api/health", "/api/status")  # Hermes 0.19.0 has only the second
_TOKEN_VARIABLES = {"owner": "HERMES_TESTKIT_TOKEN", "other": "HERMES_TESTKIT_OTHER_TOKEN"}


class _Limited(Unreachable):
    """The target answers 429."""

    def __init__(self, pause: float | None) -> None:
        super().__init__("it keeps answering 429")
        self.pause = max(pause or 0, 0.25)


async def preflight(target: Target) -> None:
    """Learn the target's capabilities and owners. Raises `InputError` if the run cannot be made."""
    if target.options.is_gateway:
        return await _patiently(target, lambda: _reach_gateway(target))
    options, http, state, link = target.options, target.http, target.state, link_of(target)
    capabilities, silence = None, None
    try:
        capabilities = await _patiently(target, lambda: _get(target, http, _CAPABILITIES))
    except NoAnswer as error:
        silence = error
    target.capabilities = capabilities if isinstance(capabilities, dict) else {}
    if isinstance(offered := target.capabilities.get("runtimeProviders"), list):
        state.guard.absent_runtimes = {kind for kind in RUNTIME_KINDS if kind not in offered}
    is_open = target.capabilities.get("authentication") == "none"
    await _identify(target, http, options.owner, is_open)
    if silence and (link.heartbeat_path or isinstance(silence, Oversized)):  # it is up, so this is a finding
        failure = Failed("a response", str(silence), cause=str(silence))
        state.results.failed(ANSWERS, failure, "getControlPlaneCapabilities")
    if not link.heartbeat_path:
        state.stopped = state.results.stopped = f"the target does not answer: {silence}"
        return
    other = Credential(options.other_token, options.other_token_command, state.redactor.add)
    await other.refresh(None)
    if other.token or is_open:
        target.principals.append(HttpClient(link, other, "other"))
        made_up = f"hermes-testkit/{target.run_id}" if is_open else None
        await _identify(target, target.other, options.other_owner or made_up, is_open)
        same_owner = "other" in state.owners and state.owners["other"] == state.owners.get("owner")
        if same_owner or (not is_open and other.token == http.token):
            raise InputError("the other owner and its token must differ from the first")
    # A cleanup from a ledger must go on even if the borrowed instance has since been deleted.
    if options.instance and not (options.run_id and state.ledger.file):
        try:
            (await http.housekeeping().call("getInstance", {"instanceId": options.instance})).need()
        except NotRun as why:
            raise InputError(f"--instance {options.instance}: {why}") from None


async def _patiently(target: Target, attempt: Callable[[], Awaitable[T]]) -> T:
    """Try until the target answers, or `--wait` is over. A rate limit is waited out even without it."""
    loop = asyncio.get_running_loop()
    deadline = loop.time() + target.options.wait
    limit_deadline = max(deadline, loop.time() + LIMIT_TIMEOUTS * target.timeout)
    while True:
        try:
            return await attempt()
        except NoAnswer as silence:
            if isinstance(silence, _Limited) and loop.time() + silence.pause < limit_deadline:
                await asyncio.sleep(silence.pause)
            elif loop.time() < deadline:
                await asyncio.sleep(0.25)
            elif isinstance(silence, Unreachable):
                raise InputError(f"cannot reach {_address(target)}: {silence}") from None
            else:
                raise


async def _get(target: Target, client: HttpClient, path: str) -> Any:
    """A JSON body, or None for any other answer that still shows a server which takes the token."""
    link = link_of(target)
    response, body = await link.get(f"{target.url}{path}", client.credential)
    if response.status in (401, 403):
        raise _refusal(target, client.who, bool(client.token), response.status)
    if response.status == 429:
        raise _Limited(retry_after(response.headers))
    if response.status in UNAVAILABLE and not link.heartbeat_path:
        raise Unreachable(f"it answers {response.status}")
    if 300 <= response.status < 400 and path == _CAPABILITIES:
        where = response.headers.get("Location", "elsewhere").partition("?")[0][:200]
        raise InputError(f"{_address(target)} redirects to {where}; redirects are not followed")
    if response.status == 404 and path == _AN_INSTANCE and _must_list_instances(target):
        raise InputError(
            f"{_address(target)} has no /v1/instances (404); is the URL or --base-path right? "
            "If this is Hermes and not a control plane, give `check` its gateway: ws://HOST:PORT/api/ws"
        )
    link.heartbeat_path = link.heartbeat_path or path
    return json_or(body or b"") if response.ok else None


async def _identify(target: Target, client: HttpClient, stated: str | None, is_open: bool) -> None:
    """Find a client's owner: as stated, from its JWT, from an instance that it has, or the local one."""
    owner = parse_owner(stated) if stated else owner_in_jwt(client.token)
    if is_open or (owner and owner == owner_in_jwt(client.token)):
        client.state.confirmed_owners.add(client.who)
    if owner and is_open:
        client.credential.identity = {
            "X-Edith-Tenant": owner["tenantId"],
            "X-Edith-Subject": owner["subjectId"],
        }
    items = None
    with suppress(NoAnswer):  # the checks will report it
        items = dig(await _patiently(target, lambda: _get(target, client, _AN_INSTANCE)), "items")
    if isinstance(items, list) and items and (found := owner_of(items[0])):
        owner = owner or found
        if owner == found:
            client.state.confirmed_owners.add(client.who)
    if not owner and (is_open or not client.token):
        owner = parse_owner(LOCAL_OWNER)
    if owner:
        client.state.owners[client.who] = owner


async def _reach_gateway(target: Target) -> None:
    has_token = "token=" in str(target.state.gateway_url)
    try:
        socket = await link_of(target).open_gateway()
    except UpgradeRefused as refusal:
        if refusal.status == 429:
            raise _Limited(retry_after(refusal.headers)) from None
        if refusal.status in TOKEN_REFUSED:
            raise await _gateway_refusal(target, has_token, refusal.status) from None
        raise Unreachable(f"it answers the WebSocket upgrade with {refusal.status}") from None
    except NoAnswer as silence:
        raise Unreachable(str(silence)) from None
    try:
        with suppress(TimeoutError):  # a gateway may accept the upgrade and only then refuse the token
            first = await socket.receive(1)
            if first.type is WSMsgType.CLOSE and first.data in TOKEN_REFUSED_CLOSE_CODES:
                raise await _gateway_refusal(target, has_token, first.data)
    finally:
        await close_socket(socket)


async def _gateway_refusal(target: Target, has_token: bool, status: int) -> InputError:
    if target.options.login:
        return InputError(f"{_address(target)} took the login, and then refused its ticket ({status})")
    if dig(await dashboard_status(target), "auth_required") is True:
        advice = f"add --login USER, and set {PASSWORD_VARIABLE}"
        return InputError(f"{_address(target)} is behind a login ({status}): {advice}")
    return _refusal(target, "owner", has_token, status)


async def dashboard_status(target: Target) -> Any:
    """Return what a gateway's dashboard tells anyone of itself, or None if none answers beside it."""
    link, anyone = link_of(target), Credential(None, None, target.state.redactor.add)
    for path in () if target.options.stdio_command else _STATUS_PATHS:
        try:
            response, body = await link.get(dashboard_of(_address(target)) + path, anyone)
        except NoAnswer:
            break
        if response.ok and isinstance(status := json_or(body or b""), dict):
            return status


def _must_list_instances(target: Target) -> bool:
    """Whether a 404 for the list, after no capabilities either, means that no control plane is here."""
    operation = target.contracts.operations.get("listInstances")
    return bool(operation and operation.document not in target.options.url_for and not target.capabilities)


def _refusal(target: Target, who: str, has_token: bool, status: int) -> InputError:
    if has_token:
        token = "the other owner's token" if who == "other" else "the token"
        astray = target.options.is_gateway and not _address(target).endswith("/api/ws")
        hint = "; or is the path wrong? Hermes serves /api/ws" if astray else ""
        return InputError(f"{_address(target)} refused {token} ({status}){hint}")
    return InputError(f"{_address(target)} wants a token ({status}): set {_TOKEN_VARIABLES[who]}")


def _address(target: Target) -> str:
    return str(target.options.url).partition("?")[0]
