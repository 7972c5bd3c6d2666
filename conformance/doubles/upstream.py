"""The stub of the service that a plugin calls."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Annotated, Any, Literal
from urllib.parse import parse_qsl

import msgspec
from aiohttp import web
from msgspec import Meta

from ...mocks.adapters.server import address, bind
from ...mocks.core.settings import MAX_BODY_BYTES


class UpstreamReply(msgspec.Struct, forbid_unknown_fields=True, kw_only=True):
    """What the stub upstream answers, as often as it is asked."""

    request: Annotated[str, Meta(pattern=r"^(\*|([A-Za-z]+|\*) +/\S*)$")] = "*"
    status: Annotated[int, Meta(ge=200, le=599)] = 200
    headers: dict[str, str | int | float | bool] = {}
    json: Any = msgspec.UNSET
    text: str = ""
    fault: Literal["hang", "disconnect"] | None = None


@dataclass(frozen=True)
class UpstreamRequest:
    """A request that reached the stub."""

    method: str
    path: str
    headers: dict[str, str]  # names in lower case
    query: str = ""

    def __str__(self) -> str:
        return f"{self.method} {self.path}"

    @property
    def idempotency_key(self) -> str:
        """The header by which a service can tell a retry from a new request; empty if there is none."""
        return next((value for name, value in self.headers.items() if "idempotency" in name), "")

    def matches(self, pattern: str) -> bool:
        """A pattern is `*` or `METHOD /path?query`, in which `*` stands for anything.

        The request may have more parameters than the pattern names.
        """
        method, _, target = pattern.partition(" ")
        path, _, query = target.strip().partition("?")
        sent = parse_qsl(self.query, keep_blank_values=True)
        has_parameters = all(
            any(name == other and fnmatchcase(text, value.replace("[", "[[]")) for other, text in sent)
            for name, value in parse_qsl(query, keep_blank_values=True)
        )
        return method.upper() in ("*", self.method) and fnmatchcase(self.path, path or "*") and has_parameters


class UpstreamStub:
    """Answers with the first of `replies` that matches, and appends each JSON body to `bodies`."""

    def __init__(self, bodies: Path) -> None:
        self.replies: Sequence[UpstreamReply] = ()
        self.received: list[UpstreamRequest] = []
        self._bodies = bodies
        self._listener = bind("127.0.0.1", 0)
        self.url, self.port = address(self._listener), self._listener.getsockname()[1]
        server = web.Server(self._answer, handler_cancellation=True, access_log=None)
        self._runner = web.ServerRunner(server, shutdown_timeout=0.1)

    async def __aenter__(self) -> "UpstreamStub":
        await self._runner.setup()
        await web.SockSite(self._runner, self._listener).start()
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._runner.cleanup()

    async def _answer(self, request: web.BaseRequest) -> web.Response:
        headers = {name.lower(): value for name, value in request.headers.items()}
        self.received.append(
            received := UpstreamRequest(
                request.method, request.path, headers, request.rel_url.raw_query_string
            )
        )
        if body := await request.clone(client_max_size=MAX_BODY_BYTES).read():
            self._keep(body)
        reply = next((reply for reply in self.replies if received.matches(reply.request)), None)
        reply = reply or UpstreamReply(
            status=404, json={"error": f"the claims file has no reply for {received}"}
        )
        if reply.fault == "hang":
            await asyncio.Event().wait()
        if reply.fault == "disconnect" and request.transport:
            request.transport.abort()
        is_json = reply.json is not msgspec.UNSET
        response = web.Response(
            status=reply.status,
            body=msgspec.json.encode(reply.json) if is_json else reply.text.encode(),
            content_type="application/json" if is_json else "text/plain",
        )
        response.headers.update(
            {
                name: str(value).lower() if isinstance(value, bool) else str(value)
                for name, value in reply.headers.items()
            }
        )
        return response

    def _keep(self, body: bytes) -> None:
        with self._bodies.open("ab") as file:
            file.write(body.replace(b"\n", b" ") + b"\n")
