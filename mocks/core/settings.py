"""What a mock is started with."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from ipaddress import ip_network
from typing import Any

from ...contracts import Contracts, InputError
from .personality import Personality

MAX_BODY_BYTES = 16 * 1024 * 1024  # also the largest WebSocket frame or stdio line
MAX_CONNECTIONS = 4096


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

    def __post_init__(self) -> None:
        oidc = (self.oidc_issuer, self.oidc_audience, self.oidc_jwks)
        if any(oidc) and not all(oidc):
            raise InputError("OIDC needs an issuer, an audience and a JWKS, all three")
        if self.public_url and not re.fullmatch(r"https?://[^/?#\s]+[^?#\s]*", self.public_url):
            raise InputError("the public URL must be http://HOST or https://HOST, with or without a path")
        for host in self.allow_hosts:
            try:
                if not re.fullmatch(r"[\w.-]+", host):
                    ip_network(host)
            except ValueError:
                raise InputError(
                    "an allowed host is a name, an address or a network such as 10.0.0.0/8, "
                    "with no scheme, port or wildcard"
                ) from None

    @property
    def authentication(self) -> str:
        return "oidc" if self.oidc_issuer else "static" if self.tokens else "none"
