"""The least that a gateway client needs, for the examples that use a WebSocket."""

import json


def until(socket, wanted):
    """Read frames up to the first that is wanted."""
    while not wanted(frame := json.loads(socket.recv(timeout=30))):
        pass
    return frame


def event(socket, kind):
    return until(socket, lambda frame: frame.get("params", {}).get("type") == kind)["params"]


def send(socket, method, **params):
    socket.send(json.dumps({"jsonrpc": "2.0", "id": method, "method": method, "params": params}))


def call(socket, method, **params):
    send(socket, method, **params)
    return until(socket, lambda frame: frame.get("id") == method)["result"]
