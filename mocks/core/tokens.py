"""Making and comparing the secrets that open the mock's routes."""

from collections.abc import Iterable
from hmac import compare_digest
from secrets import token_hex

from .environment import Environment

SECRET_DIGITS = 48


def new_secret(env: Environment) -> str:
    """Return a new token. It follows from the seed only in a mock that is open to everyone anyway."""
    if env.settings.authentication == "none":
        return env.ids.hex(SECRET_DIGITS)
    return token_hex(SECRET_DIGITS // 2)


def is_one_of(token: str | None, tokens: Iterable[str]) -> bool:
    """Return whether a token is among the known ones, comparing in constant time."""
    return token is not None and any(compare_digest(token.encode(), known.encode()) for known in tokens)
