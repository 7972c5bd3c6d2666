"""Hermes's own terminal client, unmodified, in a tmux pane: start it on a gateway, type, and read its screen.

Every call blocks, so a gateway in the same process must run on another thread.
"""

import contextlib
import os
import shutil
import subprocess
import tempfile
from collections.abc import Generator
from dataclasses import dataclass
from pathlib import Path

from . import LabError, hermes
from .isolated import require_isolation
from .waiting import wait_for

RELEASE = "0.19.0"  # the later wheels do not hold the built client
COLUMNS, ROWS = 160, 100


@dataclass(frozen=True)
class Tui:
    """A running client."""

    socket: Path

    def tmux(self, *arguments: str) -> str:
        """Run a command of the tmux server that holds this client alone."""
        command = ["tmux", "-u", "-f", os.devnull, "-S", self.socket, *arguments]
        return subprocess.run(command, check=True, stdout=subprocess.PIPE, encoding="utf-8").stdout

    def screen(self) -> str:
        """The text on the screen."""
        return self.tmux("capture-pane", "-p")

    def wait_for(self, text: str, *, gone: bool = False) -> str:
        """Wait until the screen shows `text`, or with `gone` until it does not. Returns that screen."""
        screen = ""

        def seen() -> bool:
            nonlocal screen
            screen = self.screen()
            return (text in screen) != gone

        try:
            wait_for(f"{text!r} to {'leave' if gone else 'be on'} the screen", seen, 60)
        except LabError as error:
            raise LabError(f"{error}:\n{screen.rstrip()}") from None
        return screen

    def press(self, key: str) -> None:
        """Press a key, by its tmux name: `Enter`, `Escape`, `C-c`."""
        self.tmux("send-keys", key)

    def type(self, text: str) -> None:
        """Type at the prompt, and wait for the echo: an Enter that comes sooner counts as pasted."""
        self.tmux("send-keys", "-l", "--", text)
        self.wait_for(f"\N{HEAVY RIGHT-POINTING ANGLE QUOTATION MARK ORNAMENT} {text}")

    def submit(self, text: str) -> None:
        """Type a prompt or a slash command, and send it."""
        self.type(text)
        self.press("Enter")


@contextlib.contextmanager
def running(gateway_url: str) -> Generator[Tui]:
    """Start the client on a gateway's URL, token included. It has a session once it shows `ready`."""
    require_isolation("Hermes's TUI")
    entry = next(hermes.venv(RELEASE).glob("lib/*/site-packages/hermes_cli/tui_dist/entry.js"))
    if not ((node := shutil.which("node")) and shutil.which("tmux")):
        raise LabError("Hermes's TUI needs node and tmux on PATH")
    with tempfile.TemporaryDirectory(prefix="tui-", ignore_cleanup_errors=True) as home:
        tui = Tui(Path(home, "tmux"))
        variables = [f"HOME={home}", "LANG=C.UTF-8", "TERM=xterm-256color", f"PATH={os.defpath}"]
        client = ["env", "-i", *variables, f"HERMES_TUI_GATEWAY_URL={gateway_url}", node, str(entry)]
        # The pane outlives a crash, so that the screen shows it.
        keep_pane = ["set-option", "-g", "remain-on-exit", "on", ";"]
        tui.tmux(*keep_pane, "new-session", "-d", "-x", str(COLUMNS), "-y", str(ROWS), "-c", home, *client)
        try:
            yield tui
        finally:
            tui.tmux("kill-server")
