"""The control plane's links to the gateways of its instances."""

from collections.abc import Callable
from typing import Any
from urllib.parse import parse_qsl

from ...core.environment import Environment
from ...gateway import Gateway, accepts_token
from ..problems import Problem
from ..stores import Document
from .base import Channel, Frame, Link, NativeError, invalid_reply, outbound_problem, request_frame, result_of
from .local import LocalLink
from .remote import BridgeLink, SocketLink

__all__ = [
    "Channel",
    "Frame",
    "Link",
    "Links",
    "NativeError",
    "invalid_reply",
    "outbound_problem",
    "request_frame",
    "result_of",
]


class Links:
    """One link to each instance: to a gateway in this process, or over its `connection`."""

    def __init__(
        self, env: Environment, own_gateway: Gateway, address_of: Callable[[Document], Gateway | Document]
    ) -> None:
        self.env = env
        self._own_gateway, self._address_of = own_gateway, address_of
        self._links: dict[str, tuple[Any, Link]] = {}

    def get(self, instance: Document) -> Link:
        """The instance's link. It connects when it is first used."""
        address = self._address_of(instance)
        known, link = self._links.get(instance["id"], (None, None))
        if link is None or known != address:  # another replica may have moved the runtime
            if link:
                self.env.spawn(link.close())
            link = self._dialled(address) if isinstance(address, dict) else LocalLink(self.env, address)
            self._links[instance["id"]] = address, link
        return link

    def _dialled(self, connection: Document) -> Link:
        env, authorization = self.env, connection.get("authorization") or {}
        urls = {item["kind"]: item.get("url") for item in connection.get("transports", ())}
        if url := urls.get("http"):
            return BridgeLink(env, url.rstrip("/"), authorization)
        if not (url := urls.get("websocket")):
            raise Problem(409, "Instance unavailable", "The instance has no runtime to connect to")
        path, _, query = (env.outbound.own_path(url) or "").partition("?")
        token = authorization.get("token") or dict(parse_qsl(query)).get("token")
        if path == "/api/ws" and accepts_token(self._own_gateway, token and str(token)):
            return LocalLink(env, self._own_gateway)  # works too when the mock has no socket
        return SocketLink(env, url, authorization)

    def forget_events(self, live_id: str) -> None:
        """Drop what was recorded of a live session, on whichever link."""
        for _, link in self._links.values():
            link.recorder.forget(live_id)

    async def drop(self, instance_id: str) -> None:
        """Close the retained socket, and the streams and relays of the instance's clients."""
        if entry := self._links.pop(instance_id, None):
            await entry[1].close()

    async def aclose(self) -> None:
        for instance_id in list(self._links):
            await self.drop(instance_id)
