"""When a request is sent again: only if it changes nothing, or the target turned it away unhandled."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from time import monotonic

from ..engine.check import Blocked, Stopped
from .availability import UNAVAILABLE, Interrupted
from .credentials import TOKEN_REFUSED, Credential
from .link import TargetLink
from .transport import NoAnswer, Unreachable, UpgradeRefused, WebSocket, retry_after

_LEASE = "acquireInstanceLease"  # to which 429 is also a fair way to say that the pool is exhausted
_LONGEST_LEASE_PAUSE = 5
LIMIT_TIMEOUTS = 4  # how long a rate limit is waited out; by default that outlasts a minute's window
_OUTAGES = 3  # that one request sits out
_SECOND_LOOKS = 2  # at an answer that may be a proxy's, while the target is up


class Retries:
    """The attempts at one request. Call `start` before each, then ask whether to make another."""

    def __init__(self, link: TargetLink, subject: str, *, is_safe: bool) -> None:
        self.link = link
        self.state = link.state
        self.availability = link.availability
        self.subject = subject
        self.is_safe = is_safe
        self._sent_at = self._sent_before = 0.0
        self._limits = self._outages = self._looks = 0
        self._waited = 0.0

    async def start(self) -> None:
        if self.state.stopped:
            raise Stopped(self.state.stopped)
        if self.state.silences.gave_up(self.subject):
            raise Blocked(f"{self.subject} does not answer")
        await self.availability.turn()
        self._sent_before, self._sent_at = self._sent_at, monotonic()

    async def after_status(self, status: int, headers: Mapping[str, str]) -> bool:
        """Whether to send again. If not, the answer is the application's own, and is to be judged."""
        if status == 429:
            return await self._after_limit(retry_after(headers))
        if status < 500 or status == 501:
            return False
        if status == 500 and self.subject in self.state.crashing:
            return False
        was_down = await self.availability.was_down(self._sent_at)
        if status == 500 and not was_down:
            self.state.crashing.add(self.subject)
        if status not in UNAVAILABLE:
            return False
        if was_down:
            # With 502 and 504 a proxy says that it passed the request on.
            return self._after_outage(f"it answered {status}", is_unhandled=status == 503)
        if "json" in headers.get("Content-Type", "").lower():
            return False
        # A page from a proxy that lost one request, or a malformed error. Only the second comes again.
        if self.is_safe:
            return await self._look_again()
        if self.subject not in self.link.gave_error_page:
            self.link.gave_error_page.add(self.subject)
            raise Interrupted(f"{self.subject} got a {status} that may be a proxy's, and was not sent again")
        return False

    async def after_silence(self, cause: str, *, is_unsent: bool) -> bool:
        """Whether to send again. If not, the target is up and has left this request unanswered."""
        if await self.availability.was_down(self._sent_at):
            return self._after_outage(cause, is_unhandled=is_unsent)
        return is_unsent and await self._look_again()

    def _after_outage(self, cause: str, *, is_unhandled: bool) -> bool:
        self._outages += 1
        if self._outages > _OUTAGES:
            raise Interrupted(f"the target went down at each attempt at {self.subject}: {cause}")
        if not (self.is_safe or is_unhandled):
            raise Interrupted(
                f"the target was down for a moment; {self.subject} may have had an effect, "
                f"so it was not sent again ({cause})"
            )
        return True

    async def _look_again(self, pause: float = 0.1) -> bool:
        self._looks += 1
        if again := self._looks <= _SECOND_LOOKS:
            await asyncio.sleep(pause)
        return again

    async def _after_limit(self, asked: float | None) -> bool:
        availability = self.availability
        self._limits += 1
        pause = max(asked or 0, min(0.05 * 2**self._limits, 2))
        if self.subject != _LEASE:
            availability.slow_down(self._sent_at)
        elif not await self._others_are_limited():
            return pause <= _LONGEST_LEASE_PAUSE and await self._look_again(pause)
        self._waited += pause
        if self._waited <= LIMIT_TIMEOUTS * self.link.options.timeout:
            await asyncio.sleep(pause)
            return True
        if await self._others_are_limited(monotonic()):
            self.state.stop("the target keeps answering 429; try a lower --rate", "--rate")
        self.state.silences.unanswered(self.subject)
        raise Blocked(f"the target keeps answering 429 to {self.subject}", "--rate")

    async def _others_are_limited(self, since: float | None = None) -> bool:
        """Whether another request, or else a probe, has met a limit; by default since the attempt before."""
        since = since or self._sent_before or self._sent_at
        if self.availability.limited_at < since:
            await self.availability.was_down(since)
        return self.availability.limited_at >= since


async def upgrade(
    link: TargetLink, subject: str, attempt: Callable[[], Awaitable[WebSocket]], credential: Credential | None
) -> WebSocket:
    """Open a WebSocket through rate limits and outages. `credential` is renewed if it is refused."""
    retries, renewable = Retries(link, subject, is_safe=True), credential
    while True:
        await retries.start()
        token = credential and credential.token
        try:
            return await attempt()
        except UpgradeRefused as refusal:
            if credential and refusal.status in TOKEN_REFUSED:
                if renewable and await link.renew(renewable, token):
                    renewable = None
                    continue
                await link.availability.was_down(monotonic())  # ends the run if the token has expired
            if not await retries.after_status(refusal.status, refusal.headers):
                raise
        except NoAnswer as silence:
            is_unsent = isinstance(silence, Unreachable)
            if not await retries.after_silence("its WebSocket did not open", is_unsent=is_unsent):
                raise
