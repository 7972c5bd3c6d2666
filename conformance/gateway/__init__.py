"""The guarded JSON-RPC client: a gateway's WebSocket, the control plane's relay, and `/rpc`.

    gateway = Gateway(target, path={"instanceId": ..., "profileId": ...})  # or Gateway(target, url=...)
    async with gateway.connect() as client, gateway.session(client) as session:
        (await client.call("session.history", session.ids)).expect_ok()

Every frame that is sent passes `Rules`, and every frame that arrives passes `Watcher`.
"""

from .answer import Answer, Frame
from .connection import Connection, Refused
from .core import Gateway, Session

__all__ = ["Answer", "Connection", "Frame", "Gateway", "Refused", "Session"]
