"""Short ways to declare a defect that changes a native call, or a dashboard call, of the control plane."""

from collections.abc import Awaitable, Callable
from fnmatch import fnmatchcase
from functools import wraps
from typing import Any

from ...control_plane import provider_auth
from ...control_plane.link import Frame, Link
from ...control_plane.profile_runtime import ProfileRuntime
from ...core.registry import Handler, defect

# Sends the call on with these params, and gives `{"result": ...}` or `{"error": ...}`.
Send = Callable[[Any], Awaitable[Frame]]
Tamper = Callable[[Send, Any], Awaitable[Frame]]


def on_native(method: str, name: str, found_by: str) -> Callable[[Tamper], Tamper]:
    """Declare a defect whose function gets `(send, params)` in place of each call of `method`."""

    def declare(tamper: Tamper) -> Tamper:
        @defect(name, of=Link.request, found_by=found_by)
        @wraps(tamper)
        async def request(inner: Handler, link: Link, called: str, params: Any) -> Frame:
            def send(changed: Any) -> Awaitable[Frame]:
                return inner(link, called, changed)

            return await (tamper(send, params) if called == method else send(params))

        return tamper

    return declare


def on_dashboard(pattern: str, name: str, found_by: str) -> Callable[[Handler], Handler]:
    """Declare a defect whose function changes the dashboard's body where "METHOD path" fits `pattern`."""

    def declare(change: Handler) -> Handler:
        @defect(name, of=provider_auth.ask, found_by=found_by)
        @wraps(change)
        async def ask(
            inner: Handler, runtime: ProfileRuntime, method: str, *segments: object, **more: Any
        ) -> Frame:
            body = await inner(runtime, method, *segments, **more)
            return change(body) if fnmatchcase(f"{method} {'/'.join(map(str, segments))}", pattern) else body

        return change

    return declare
