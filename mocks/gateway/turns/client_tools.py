"""The tools that the desktop app carries out. Each call is a server request, and its answer the result."""

from typing import Any

from ....contracts import parse_json
from ...core.registry import rule
from ...script import Step
from ..live.session import Session

_REQUESTS = {
    "read_terminal": "terminal.read",
    "desktop_preview": "preview.read",
    "drive_preview": "preview.act",
    "read_window_below": "window.read",
    "gui_tour": "tour",
}
_RENAMED = {"start_line": "start"}


def request_for(session: Session, step: Step) -> str | None:
    """Return the server request that a step's tool makes. Only a desktop session has these tools."""
    name, arguments = step.tool_call
    if session.source != "desktop" or (name == "desktop_preview" and arguments.get("action") != "read"):
        return None
    return _REQUESTS.get(name)


@rule
async def ask_desktop(session: Session, method: str, arguments: dict[str, Any]) -> Any:
    """Send the arguments that the request has a place for, and return what the client answers."""
    known = session.env.contracts.server_requests[method].params.properties
    params = {_RENAMED.get(key, key): value for key, value in arguments.items()}
    request = session.requests.ask(session, method, {key: params[key] for key in params if key in known})
    if not (value := (await request.outcome or {}).get("value")):
        return {"error": "The desktop app did not answer."}
    try:
        return parse_json(str(value))
    except ValueError:
        return {"text": value}
