"""Lets a command finish its cleanup after its terminal, its pipe or the disk of its log has gone."""

import os
import signal
import sys
from collections.abc import Callable, Generator
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from typing import Any, TextIO, cast


class _Lossy:
    """A text stream that discards its output from the first failure on."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    def write(self, text: str) -> int:
        self._attempt(self._stream.write, text)
        return len(text)

    def flush(self) -> None:
        self._attempt(self._stream.flush)

    def _attempt(self, action: Callable[..., object], *arguments: str) -> None:
        try:
            action(*arguments)
        except OSError:
            # Python flushes the stream once more at exit, and a failure then would change the exit code.
            with open(os.devnull, "wb") as nowhere:
                os.dup2(nowhere.fileno(), self._stream.fileno())


@contextmanager
def surviving_hangup(notify: Callable[[], None] = lambda: None) -> Generator[None]:
    """Within the block printing cannot fail, and SIGHUP only calls `notify`. Under nohup it stays ignored."""
    hangup = getattr(signal, "SIGHUP", None)  # Windows has none
    before = signal.getsignal(hangup) if hangup else signal.SIG_IGN
    if hangup and before != signal.SIG_IGN:
        signal.signal(hangup, lambda *_: notify())
    try:
        out, err = (cast("TextIO", _Lossy(stream)) for stream in (sys.stdout, sys.stderr))
        with redirect_stdout(out), redirect_stderr(err):
            yield
    finally:
        if hangup:
            signal.signal(hangup, before)
