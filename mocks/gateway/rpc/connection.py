"""A client's connection to a gateway, whatever carries its frames."""

import asyncio
from typing import Any

from ...core.registry import rule
from ..home.skin import skin_of
from ..live.client import Client
from ..live.state import GatewayState
from ..messages import event_frame


class Connection(Client):
    """A client that makes calls to a gateway. Its transport hands what it receives to `frames`."""

    def __init__(self, gateway: GatewayState, transport: str) -> None:
        super().__init__(gateway.env, transport)
        self.gateway: GatewayState = gateway
        self.pooled_calls: set[asyncio.Task[None]] = set()

    def open(self) -> None:
        """Join the gateway's clients, and send `gateway.ready`."""
        self.gateway.connections[self] = None
        self.close_listeners[self.gateway.connections.pop] = None
        if not self.env.contracts.has_foreign_catalog:
            self.send(event_frame({"type": "gateway.ready", "payload": ready_payload(self)}))


@rule
def ready_payload(connection: Connection) -> dict[str, Any]:
    """The payload of `gateway.ready`, a connection's first frame."""
    gateway = connection.gateway
    payload = {"skin": skin_of(gateway.home.default), "change_events": True, "replay_epoch": gateway.epoch}
    return payload if connection.transport == "stdio" else payload | {"heartbeat": True}
