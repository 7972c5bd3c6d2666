"""A principal's token, where a fresh one comes from, and whose it is."""

import asyncio
import base64
import subprocess
from collections.abc import Callable
from typing import Any

import orjson

from ...contracts import InputError
from ..safety.fields import dig

LOCAL_OWNER = "local/local-user"  # the principal of a control plane without authentication
TOKEN_REFUSED = (401, 403)  # by a WebSocket upgrade; a server that closes before it accepts answers 403
TOKEN_REFUSED_CLOSE_CODES = (1008, 4401, 4403)
_COMMAND_SECONDS = 60


def parse_owner(text: str) -> dict[str, str]:
    """Return the owner that TENANT/SUBJECT names."""
    tenant, _, subject = (part.strip() for part in text.partition("/"))
    if not tenant or not subject:
        raise InputError(f"an owner is TENANT/SUBJECT, not {text!r}")
    return {"tenantId": tenant, "subjectId": subject}


def owner_in_jwt(token: str | None) -> dict[str, str] | None:
    """The owner that a JWT claims. Checking the signature is the target's job."""
    try:
        _, payload, _ = (token or "").split(".")
        claims = orjson.loads(base64.urlsafe_b64decode(payload + "=="))
        return {"tenantId": str(claims["tenant_id"]), "subjectId": str(claims["sub"])}
    except (ValueError, KeyError, TypeError):
        return None


def owner_of(item: Any) -> dict[str, str] | None:
    """Return the owner that a listed object names."""
    owner = {field: dig(item, "owner", field) for field in ("tenantId", "subjectId")}
    return owner if all(isinstance(value, str) for value in owner.values()) else None


class Credential:
    """A token, and the command that gives a fresh one."""

    def __init__(self, token: str | None, command: str | None, hide: Callable[[str], object]) -> None:
        self.token: str | None = None
        self.command = command
        self.identity: dict[str, str] = {}  # the headers that name a principal where no token does
        self._hide = hide
        self._lock = asyncio.Lock()
        if token:
            self._accept(token)

    @property
    def headers(self) -> dict[str, str]:
        return self.identity | ({"Authorization": f"Bearer {self.token}"} if self.token else {})

    async def refresh(self, stale: str | None) -> bool:
        """Replace a refused token, once for all the calls that saw it refused. Says whether it changed."""
        async with self._lock:
            if self.command and self.token == stale:
                self._accept(await asyncio.to_thread(_run, self.command))
        return self.token != stale

    def _accept(self, token: str) -> None:
        token = token.strip().removeprefix("\ufeff").removeprefix("Bearer ")
        self._hide(token)
        if not (token and token.isascii() and token.isprintable()):
            raise InputError("a token must be one line of ASCII text")
        self.token = token


def _run(command: str) -> str:
    """The command's output is a secret, and its errors may hold one, so neither is shown."""
    try:
        done = subprocess.run(
            command, shell=True, stdin=subprocess.DEVNULL, capture_output=True, timeout=_COMMAND_SECONDS
        )
    except subprocess.TimeoutExpired:
        raise InputError(f"the token command did not end within {_COMMAND_SECONDS} s") from None
    if done.returncode:
        raise InputError(f"the token command ended with status {done.returncode}")
    return done.stdout.decode(errors="replace")
