"""The state behind the dashboard's password login: its tokens, one-time secrets and attempts."""

import hmac
from collections import deque
from itertools import takewhile
from typing import Any, Literal

from ...core.environment import Environment
from ...core.tokens import is_one_of, new_secret

TokenKind = Literal["access", "refresh"]
TOKEN_SECONDS: dict[TokenKind, int] = {"access": 12 * 3600, "refresh": 30 * 24 * 3600}
TICKET_SECONDS = 30
ATTEMPTS_A_MINUTE = 10


class OneTimeSecrets:
    """Secrets that can each be redeemed once, for a while, for the value that they were issued with."""

    def __init__(self, env: Environment, seconds: int) -> None:
        self.env, self.seconds = env, seconds
        self._open: dict[str, tuple[float, Any]] = {}

    def issue(self, value: Any = True) -> str:
        now, secret = self.env.clock.now(), new_secret(self.env)
        for old in list(takewhile(lambda old: self._open[old][0] < now, self._open)):
            del self._open[old]
        self._open[secret] = (now + self.seconds, value)
        return secret

    def redeem(self, secret: str) -> Any:
        """Return the secret's value, or None if it is unknown, used or too old."""
        expires_at, value = self._open.pop(secret, (0, None))
        return value if self.env.clock.now() <= expires_at else None


class PasswordLogin:
    """One user's login. Tokens are signed and not stored, as in Hermes, so only a restart revokes them."""

    def __init__(self, env: Environment, user: str, password: str) -> None:
        self.env, self.user, self._password = env, user, password
        self.tickets = OneTimeSecrets(env, TICKET_SECONDS)
        self.native_requests = OneTimeSecrets(env, 600)  # of apps that sign in through a browser
        self.native_codes = OneTimeSecrets(env, 120)
        self._key = new_secret(env).encode()
        self._attempts: deque[float] = deque(maxlen=ATTEMPTS_A_MINUTE)

    def take_attempt(self) -> bool:
        """Count an attempt to log in, right or wrong. Return False if there have been too many."""
        now = self.env.clock.now()
        if len(self._attempts) == ATTEMPTS_A_MINUTE and self._attempts[0] >= now - 60:
            return False
        self._attempts.append(now)
        return True

    def matches(self, user: str, password: str) -> bool:
        return is_one_of(user, [self.user]) & is_one_of(password, [self._password])

    def token(self, kind: TokenKind) -> str:
        return self._signed(kind, str(int(self.env.clock.now()) + TOKEN_SECONDS[kind]))

    def expiry(self, kind: TokenKind, token: str) -> int | None:
        """Return when a token expires, or None if it is not valid."""
        stamp = token.partition(".")[0]
        valid = is_one_of(token, [self._signed(kind, stamp)]) and int(stamp) > self.env.clock.now()
        return int(stamp) if valid else None

    def _signed(self, kind: TokenKind, stamp: str) -> str:
        return f"{stamp}.{hmac.new(self._key, f'{kind} {stamp}'.encode(), 'sha256').hexdigest()}"
