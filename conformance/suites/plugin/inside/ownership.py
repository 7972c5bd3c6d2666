"""Which piece of the plugin is running, also in the threads that it starts."""

import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextvars import ContextVar
from typing import Any

# The kind and name of the piece, such as ("hook", "pre_tool_call"); both empty in Hermes's own code.
owner: ContextVar[tuple[str, str]] = ContextVar("owner", default=("", ""))


def _inheriting(function: Callable[..., Any]) -> Callable[..., Any]:
    starter = owner.get()

    def run(*args: Any, **keywords: Any) -> Any:
        owner.set(starter)
        return function(*args, **keywords)

    return run


def install() -> None:
    """Credit each thread and each pool's job to whoever started it."""
    start, submit = threading.Thread.start, ThreadPoolExecutor.submit

    def start_owned(self: Any) -> None:
        if any(owner.get()):
            self.run = _inheriting(self.run)
        start(self)

    def submit_owned(self: Any, fn: Any, /, *args: Any, **keywords: Any) -> Any:
        return submit(self, _inheriting(fn), *args, **keywords)

    threading.Thread.start = start_owned
    ThreadPoolExecutor.submit = submit_owned
