"""Checking JWTs against an issuer's published keys."""

import asyncio
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

import jwt

from ...contracts import InputError, read_document
from .stores import Principal

ALGORITHMS = ("RS256", "ES256", "EdDSA")
REFRESH_SECONDS = 60
SKEW_SECONDS = 60  # how far ahead the issuer's clock may be


class Issuer:
    """An OIDC issuer, with its current signing keys."""

    def __init__(self, name: str, audience: str, jwks: str) -> None:
        """`jwks` is a URL or a file."""
        self._name, self._audience, self._jwks = name, audience, jwks
        self._keys: list[jwt.PyJWK] = []

    def _read_keys(self) -> list[jwt.PyJWK]:
        try:
            if self._jwks.startswith(("http://", "https://")):
                return jwt.PyJWKClient(self._jwks, timeout=10).get_jwk_set().keys
            return jwt.PyJWKSet.from_dict(read_document(Path(self._jwks))).keys
        except (jwt.PyJWTError, ValueError, AttributeError) as error:
            raise InputError(f"cannot read signing keys from {self._jwks}: {error}") from None

    async def load(self) -> None:
        self._keys = await asyncio.to_thread(self._read_keys)

    async def refresh(self) -> None:
        """Follow key rotation, keeping the last good keys through an outage."""
        while True:
            await asyncio.sleep(REFRESH_SECONDS)
            try:
                await self.load()
            except InputError:
                continue

    def principal(self, token: str) -> Principal:
        """ValueError unless the signature, issuer, audience and times all hold."""
        try:
            wanted = jwt.get_unverified_header(token).get("kid")
            claims = self._claims(token, [key for key in self._keys if wanted in (None, key.key_id)])
        except jwt.PyJWTError as error:
            raise ValueError(error) from None
        if int(claims["exp"]) <= time.time():
            raise ValueError("it has expired")
        if not isinstance(claims["tenant_id"], str):
            raise ValueError("tenant_id must be a string")
        return Principal(claims["tenant_id"], claims["sub"])

    def _claims(self, token: str, keys: list[jwt.PyJWK]) -> dict[str, Any]:
        """Return the claims under the first key that has signed the token, which need not name one."""
        for key in keys:
            with suppress(jwt.InvalidSignatureError, jwt.InvalidAlgorithmError):
                return jwt.decode(
                    token,
                    key,
                    ALGORITHMS,
                    issuer=self._name,
                    audience=self._audience,
                    leeway=SKEW_SECONDS,
                    options={"require": ["exp", "sub", "tenant_id"]},
                )
        raise ValueError("none of the issuer's keys has signed it")
