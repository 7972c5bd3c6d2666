"""The unguarded way to a target, which the guarded clients share and no check is given."""

import ssl
from collections.abc import Mapping
from time import monotonic
from typing import NoReturn
from urllib.parse import parse_qsl, quote, urlencode, urlsplit

from ...contracts import InputError
from .availability import UNAVAILABLE, Availability
from .credentials import TOKEN_REFUSED, Credential
from .gateway_route import GatewayRoute
from .run_state import MAX_TIMEOUTS, RunState
from .transport import (
    SAFE_METHODS,
    NoAnswer,
    RawResponse,
    TimedOut,
    Transport,
    UpgradeRefused,
    WebSocket,
    close_socket,
)


class TargetLink:
    """The transport, the owner's credential, and what is known of whether the target is up."""

    def __init__(self, state: RunState, tls: ssl.SSLContext | None) -> None:
        self.state = state
        self.options = options = state.options
        self.credential = Credential(options.token, options.token_command, state.redactor.add)
        self.transport = Transport(options.timeout, tls, options.rate)
        self.gateway = GatewayRoute(state, self.transport, tls)
        self.availability = Availability(state, self._why_down)
        self.heartbeat_path = ""  # a path that is known to answer
        self.gave_error_page: set[str] = set()  # writes that have had a 502, 503 or 504 without JSON

    async def send(
        self, method: str, url: str, headers: Mapping[str, str], body: bytes | None, seconds: float
    ) -> RawResponse:
        """As `Transport.send`, and keep the run's account of writes and timeouts."""
        self.state.has_written |= method not in SAFE_METHODS
        began = monotonic()
        try:
            response = await self.transport.send(method, url, headers, body, seconds)
        except TimedOut:
            if self.state.timeouts.unanswered():
                self.state.stopped = f"the target has left {MAX_TIMEOUTS} requests unanswered"
            raise
        self.state.quickest = min(self.state.quickest, monotonic() - began)
        return response

    async def get(self, url: str, credential: Credential) -> RawResponse:
        """Send a GET that is neither judged nor repeated. Raises `NoAnswer`."""
        headers = self.options.headers | credential.headers
        response, body = await self.send("GET", url, headers, None, self.options.timeout)
        response.close()
        return response, body

    async def open_gateway(self) -> WebSocket:
        """Open a socket to the gateway that is the target."""
        return await self.gateway.open()

    async def renew(self, credential: Credential, stale: str | None) -> bool:
        """Replace a refused token, and say whether it changed. A failing token command ends the run."""
        try:
            changed = await credential.refresh(stale)
        except InputError as error:
            self.state.stop(str(error))
        if changed and credential is self.credential and self.state.gateway_url:
            url = urlsplit(self.state.gateway_url)
            query = dict(parse_qsl(url.query)) | {"token": credential.token}
            self.state.gateway_url = url._replace(query=urlencode(query, quote_via=quote)).geturl()
        return changed

    def lose_token(self) -> NoReturn:
        self.state.stop("the target no longer accepts the token; renew it with --token-command")

    async def _why_down(self) -> str:
        sent_at, token = monotonic(), self.credential.token
        refused = TOKEN_REFUSED if self.options.is_gateway else (401,)
        try:
            status = await self._probe()
            if status in refused and await self.renew(self.credential, token):
                status = await self._probe()
        except NoAnswer as silence:
            return str(silence)
        if status in refused:
            self.lose_token()
        if status == 429:
            self.availability.slow_down(sent_at)
        # A proxy's rate limit says nothing of what is behind it, so it does not end an outage.
        is_down = status in UNAVAILABLE or (status == 429 and self.availability.is_down)
        return f"it answers {status}" if is_down else ""

    async def _probe(self) -> int:
        """Return the status of the simplest request that has worked: a GET, or a gateway's upgrade."""
        if not self.options.is_gateway:
            return (await self.get(f"{self.options.url}{self.heartbeat_path}", self.credential))[0].status
        try:
            await close_socket(await self.open_gateway())
        except UpgradeRefused as refusal:
            return refusal.status
        return 101
