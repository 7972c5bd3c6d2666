"""Standard input and output, relayed to the gateway of a mock that runs elsewhere."""

import os
import sys
import threading
from contextlib import suppress
from typing import Any

from websockets.exceptions import ConnectionClosed, WebSocketException
from websockets.sync.client import ClientConnection, connect

from ...contracts import InputError, parse_json
from ..gateway.transports.websocket import STDIO_HEADER


def relay_stdio(url: str) -> bool:
    """Relay lines until the input ends and its calls are answered. Return False if the gateway left first."""
    try:
        socket = connect(url, additional_headers={STDIO_HEADER: "1"}, proxy=None, max_size=None)
    except (OSError, WebSocketException) as error:
        raise InputError(f"cannot connect to HERMES_TESTKIT_GATEWAY_URL: {type(error).__name__}") from None
    unanswered: set[str] = set()
    ended = threading.Event()
    threading.Thread(target=_send_input, args=(socket, unanswered, ended), daemon=True).start()
    with socket, suppress(ConnectionClosed, BrokenPipeError):
        for text in map(str, socket):
            sys.stdout.buffer.write(text.encode() + b"\n")
            sys.stdout.buffer.flush()
            unanswered.discard(_id(text, of_call=False))
            if ended.is_set() and not unanswered:
                break
    return ended.is_set() and not unanswered


def _send_input(socket: ClientConnection, unanswered: set[str], ended: threading.Event) -> None:
    # A reader of its own: a thread left blocked on `sys.stdin` would hold its lock at exit.
    with open(os.dup(0), encoding="utf-8-sig", errors="replace") as lines, suppress(ConnectionClosed):
        for line in filter(str.strip, lines):
            unanswered.update(filter(None, [_id(line, of_call=True)]))
            socket.send(line.strip())
        ended.set()
        if not unanswered:
            socket.close()


def _id(text: str, *, of_call: bool) -> str:
    """Return the id of a call, or of a reply, as text; "" for any other frame."""
    frame: Any = None
    with suppress(ValueError):
        frame = parse_json(text.encode())
    fits = isinstance(frame, dict) and frame.get("id") is not None and ("method" in frame) == of_call
    return repr(frame["id"]) if fits else ""
