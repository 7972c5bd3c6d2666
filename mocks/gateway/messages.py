"""JSON-RPC frames, and the error with which any part of the gateway refuses a call."""

from typing import Any

Json = dict[str, Any]
Frame = dict[str, Any]


class RpcError(Exception):
    """A JSON-RPC error. Hermes reuses its positive codes, so each is read per method."""

    def __init__(self, code: int, message: str, data: Any = None) -> None:
        super().__init__(message)
        self.code: int = code
        self.message: str = message
        self.data: Any = data

    def frame(self, request_id: Any) -> Frame:
        error = {"code": self.code, "message": self.message}
        if self.data is not None:
            error["data"] = self.data
        return {"jsonrpc": "2.0", "id": request_id, "error": error}


def event_frame(event: Json) -> Frame:
    """Wrap an event in the notification that carries it."""
    return {"jsonrpc": "2.0", "method": "event", "params": event}
