"""What SIGINT, SIGTERM and SIGHUP do to a run, under a command or under pytest."""

import asyncio
import os
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_HANGUP = getattr(signal, "SIGHUP", None)  # Windows has none


class Interrupts:
    """The first signal ends the checks, so that the run cleans up and reports. A second gives that up.

    SIGHUP never gives up, since a closing terminal sends it more than once.
    """

    def __init__(self, ledgers: Path | None) -> None:
        self.event = asyncio.Event()
        # Set once the target is open. Until then there is nothing to report, and a signal only unwinds.
        self.loop: asyncio.AbstractEventLoop | None = None
        self.received = False
        self._ledgers = ledgers

    def handle(self, number: int, _: object) -> None:
        """Handle a signal."""
        is_first, self.received = not self.received, True
        if not is_first and number == _HANGUP:
            return
        if self.loop and is_first:
            cleaning = "Interrupted; cleaning up. Interrupt again to leave that to `cleanup`."
            _say(cleaning if self._ledgers else "Stopping, and writing the report.")
            if not self.loop.is_closed():
                self.loop.call_soon_threadsafe(self.event.set)
        elif self.loop and self._ledgers:
            _say(f"Gave up. To remove what is left: hermes-testkit cleanup {self._ledgers}")
            os._exit(2)  # unwinding would start the cleanup that the user has just called off
        else:
            raise KeyboardInterrupt


def _say(line: str) -> None:
    """Write past the buffer of `sys.stderr`, which a signal may have found in use."""
    with suppress(OSError):
        os.write(2, f"{line}\n".encode(errors="backslashreplace"))


@contextmanager
def handling_interrupts(ledgers: Path | None) -> Iterator[Interrupts]:
    """Handle the signals within the block. `ledgers` is the folder that `cleanup` would need, if any."""
    interrupts, numbers = Interrupts(ledgers), [signal.SIGINT, signal.SIGTERM]
    if _HANGUP and signal.getsignal(_HANGUP) != signal.SIG_IGN:  # under nohup it stays ignored
        numbers.append(_HANGUP)
    if threading.current_thread() is not threading.main_thread():  # only that one gets signals
        numbers.clear()
    before = {number: signal.signal(number, interrupts.handle) for number in numbers}
    try:
        yield interrupts
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
