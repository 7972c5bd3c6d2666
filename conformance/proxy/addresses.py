"""The few headers that name an origin, which must name the target on one side and the proxy on the other."""

import re
from collections.abc import Callable
from dataclasses import dataclass

from yarl import URL

from ...contracts import InputError
from ...mocks.core.outbound import is_loopback
from .http_stream import Head

_REQUEST_HEADERS = re.compile(r"^(host|origin|referer|cookie):[ \t]*([^\r\n]*)", re.I | re.M)
_RESPONSE_HEADERS = re.compile(
    r"^(location|access-control-allow-origin|set-cookie):[ \t]*([^\r\n]*)", re.I | re.M
)
_DOMAIN = re.compile(r";\s*domain=[^;]*", re.I)
_NEEDS_TLS = re.compile(r";\s*(secure|partitioned|samesite=none)\s*(?=;|$)", re.I)
# A browser takes a cookie of such a name only over TLS, so the client knows it under another.
_TLS_NAME = re.compile(r"^(?=__(host|secure)-)", re.I)
_RENAMED = re.compile(r"(^|;\s*)proxied(?=__(host|secure)-)", re.I)


@dataclass(frozen=True)
class TargetOrigin:
    """The one server to which a proxy forwards."""

    url: str
    authority: str
    host: str
    port: int
    uses_tls: bool

    @classmethod
    def parse(cls, text: str) -> "TargetOrigin":
        advice = "give the target's origin, such as http://127.0.0.1:9119"
        try:
            url = URL(text.strip())
            host, port, authority = url.raw_host, url.port, url.host_port_subcomponent
        except ValueError:
            raise InputError(f"the URL cannot be read; {advice}") from None
        if url.scheme not in ("http", "https") or not (host and port and authority):
            raise InputError(f"the URL must start with http:// or https://, and name a host; {advice}")
        if url.path != "/" or url.query_string or url.fragment or url.user or url.password:
            raise InputError(
                f"the URL has a path, a query or a login, which are the client's to send; {advice}"
            )
        return cls(f"{url.scheme}://{authority}", authority, host, port, url.scheme == "https")

    def request_head(self, head: Head) -> str:
        """Return a request's head as the target must see it. A foreign Origin is the target's to judge."""
        own = f"http://{head.headers.get('host')}"

        def change(name: str, value: str) -> str:
            if name == "cookie":
                return _RENAMED.sub(r"\1", value)
            return self.authority if name == "host" else _moved(value, own, self.url)

        return _changed(_REQUEST_HEADERS, head.raw, change)

    def response_head(self, head: Head, request: Head) -> str:
        """Return a response's head, with redirects and cookies that keep the client on the proxy."""
        headers = head.headers
        if not ("location" in headers or "set-cookie" in headers or "access-control-allow-origin" in headers):
            return head.raw
        own = f"http://{request.headers.get('host')}"

        def change(name: str, value: str) -> str:
            if name != "set-cookie":
                return _moved(value, self.url, own)
            value = _DOMAIN.sub("", value)
            return _TLS_NAME.sub("proxied", _NEEDS_TLS.sub("", value)) if self.uses_tls else value

        return _changed(_RESPONSE_HEADERS, head.raw, change)


def why_refused(request: Head) -> tuple[int, str] | None:
    """Return a status and a reason if a request is not for the proxy's own address.

    Replacing Host would otherwise lift the target's guard against DNS rebinding.
    """
    if request.start[0] == "CONNECT" or not request.start[1].startswith(("/", "*")):
        return 400, "This proxy forwards to one target. Use its address as the server's, not as HTTP_PROXY."
    host = request.headers.get("host", "localhost")
    name = re.fullmatch(r"\[([\w:.]+)\](?::\d+)?|([\w.-]+)(?::\d+)?", host)
    if not (name and is_loopback(name[1] or name[2])):
        return 403, "The proxy answers only to a loopback name."
    return None


def _moved(url: str, old: str, new: str) -> str:
    rest = url[len(old) :]
    return new + rest if url[: len(old)].lower() == old.lower() and rest[:1] in "/?#" else url


def _changed(names: re.Pattern[str], raw: str, change: Callable[[str, str], str]) -> str:
    return names.sub(
        lambda match: raw[match.start() : match.start(2)] + change(match[1].lower(), match[2]), raw
    )
