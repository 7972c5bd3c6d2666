"""What a mock is started with."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from ipaddress import ip_network
from typing import Any

from ...contracts import Contracts, InputError
from .personality import Personality

MAX_BODY_BYTES = 16 * 1024 * 1024  # also the largest WebSocket frame or stdio line
MAX_CONNECTIONS = 4096
_ORIGIN = re.compile(r"null|[a-z][a-z\d+.-]*://([\w.-]+|\[[\da-f:]+\])(:\d+)?/?", re.IGNORECASE)
_UNSENT = re.compile(r"^(http:.*):80$|^(https:.*):443$")  # a browser leaves out the usual port


@dataclass(frozen=True, slots=True)
class Settings:
    """The settings of one mock, checked as they are made."""

    like: str | Personality = "contract"
    seed: int = 0
    contracts: Contracts | None = None  # None: the personality's
    # Bearer token -> (tenant, subject). The gateway takes the same tokens. Empty: no authentication.
    tokens: Mapping[str, tuple[str, str]] = field(default_factory=dict, repr=False)
    oidc_issuer: str | None = None
    oidc_audience: str | None = None
    oidc_jwks: str | None = None  # a URL or a file
    secrets: Mapping[str, str] = field(default_factory=dict, repr=False)  # what each secretRef stands for
    defects: Sequence[str] = ()  # names of overrides, of any kind
    variant: bool = False  # make other permitted choices wherever the contracts are silent
    stateful: bool = True  # False: every reply is generated from the contracts
    store: str = field(default="memory", repr=False)  # or sqlite:///PATH, or a postgresql:// URL
    providers: Mapping[str, Any] = field(default_factory=dict)  # real back ends, by runtime kind
    public_url: str | None = None  # where runtimes reach this mock, if not at its own address
    allow_hosts: Sequence[str] = ()  # hosts or networks that it may call besides loopback
    login: tuple[str, str] | None = field(default=None, repr=False)  # the gateway's user and password
    allow_origins: Sequence[str] = ()  # web pages that may use the gateway, besides those Hermes accepts
    now: str | datetime | None = None  # where the clock starts; it then moves only when advanced

    def __post_init__(self) -> None:
        oidc = (self.oidc_issuer, self.oidc_audience, self.oidc_jwks)
        if any(oidc) and not all(oidc):
            raise InputError("OIDC needs an issuer, an audience and a JWKS, all three")
        if self.public_url and not re.fullmatch(r"https?://[^/?#\s]+[^?#\s]*", self.public_url):
            raise InputError("the public URL must be http://HOST or https://HOST, with or without a path")
        if self.login is not None and (isinstance(self.login, str) or [*map(bool, self.login)] != [True] * 2):
            raise InputError("a login is a user and a password, and one is missing: write USER:PASSWORD")
        if not all(_ORIGIN.fullmatch(origin) for origin in self.allow_origins):
            raise InputError("an allowed origin is SCHEME://HOST[:PORT] or null, with no path or wildcard")
        if self.start_time is not None and self.providers:
            raise InputError(
                "a clock that stands still cannot time real runtimes; leave out --now or --provider"
            )
        for host in self.allow_hosts:
            try:
                if not re.fullmatch(r"[\w.-]+", host):
                    ip_network(host)
            except ValueError:
                raise InputError(
                    "an allowed host is a name, an address or a network such as 10.0.0.0/8, "
                    "with no scheme, port or wildcard"
                ) from None

    def allows_origin(self, origin: str) -> bool:
        """Return whether an Origin header is one of `allow_origins`, however those were typed."""
        return origin in (_UNSENT.sub(r"\1\2", item.lower().removesuffix("/")) for item in self.allow_origins)

    @property
    def start_time(self) -> float | None:
        """`now` in Unix seconds. A time without an offset is UTC, so that it is the same on every machine."""
        if self.now is None:
            return None
        with suppress(ValueError):
            moment = datetime.fromisoformat(str(self.now).strip().upper())
            if 1970 <= moment.year < 9000:
                return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
        raise InputError("write --now as an ISO 8601 time from 1970 to 8999, such as 2030-01-31T12:00:00Z")

    @property
    def authentication(self) -> str:
        return "oidc" if self.oidc_issuer else "static" if self.tokens else "none"
