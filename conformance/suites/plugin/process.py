"""One process of Hermes with the plugin in it, and what was seen of it."""

import asyncio
import json
import os
import signal
import subprocess
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil

from ...engine.check import Blocked
from .environment import INSIDE

MAX_OUTPUT_BYTES = 16 * 2**20
HERMES_SECONDS = 150  # for Hermes's own part of a step, which on a first run includes compiling it
_MARK = b"\x1e"
_TICK = 0.25
_BOOT = """
import importlib, importlib.util, sys
spec = importlib.util.spec_from_file_location("hermes_testkit_probe", sys.argv.pop())
sys.modules[spec.name] = importlib.util.module_from_spec(spec)
importlib.import_module(spec.name + ".probe").main()
"""
_PLACES = {
    "load": "while loading {}",
    "hook": "in the hook {}",
    "tool": "in the tool {}",
    "check_fn": "in the check_fn of {}",
}

Note = dict[str, Any]


class Died(Blocked):
    """The process hung, exited or crashed. `process.survives` reports it; other checks are blocked."""


class Probe:
    """A Hermes process that takes commands and sends back notes."""

    def __init__(self, label: str, folder: Path, timeout: float) -> None:
        self.label, self._timeout = label, timeout
        self.stdout, self.stderr = folder / "stdout", folder / "stderr"
        self.notes: list[Note] = []
        self.death = ""
        self._heard = 0
        self._inside: list[tuple[str, float]] = []  # the plugin's code that is running, and its deadline
        self._exit = ""  # the last of its code to raise SystemExit
        folder.mkdir(parents=True)
        self.stdout.touch()

    async def start(
        self, python: Iterable[str], settings: dict[str, Any], variables: dict[str, str], home: Path
    ) -> None:
        settings = settings | {"stdout": str(self.stdout)}
        with self.stderr.open("wb") as stderr:
            self._process = await asyncio.create_subprocess_exec(
                *python,
                *("-c", _BOOT, json.dumps(settings), INSIDE / "__init__.py"),
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=stderr,
                env=variables,
                cwd=home,
                limit=MAX_OUTPUT_BYTES,
                start_new_session=True,
            )

    def noted(self, note: str, kind: str | None = None) -> list[Note]:
        return [item for item in self.notes if item["note"] == note and kind in (None, item.get("kind"))]

    async def ask(self, action: str, *, longer: float = 0, **arguments: Any) -> Any:
        """Run an action. `longer` is for one that keeps its own time, and may leave code running."""
        self._send(action, arguments)
        if reply := await self._listen(longer):
            self._inside.clear()
            return reply["value"]
        raise self._died(self._ending())

    async def become(self, action: str, **arguments: Any) -> int:
        """Run an action that ends the process, and return its exit code."""
        self._send(action, arguments)
        await self._listen()
        code = self._process.returncode or 0
        if code < 0 or self._inside:
            raise self._died(self._ending())
        return code

    async def finish(self) -> None:
        """Let it run its exit handlers, which may print or write."""
        assert self._process.stdin
        self._process.stdin.close()
        if not self.death and self._process.returncode is None:
            await self._listen()

    async def kill(self) -> None:
        with suppress(psutil.Error):
            if self._process.returncode is None:
                root = psutil.Process(self._process.pid)
                for process in [*root.children(recursive=True), root]:
                    with suppress(psutil.Error):
                        process.kill()
        if os.name == "posix":
            with suppress(OSError):
                os.killpg(self._process.pid, signal.SIGKILL)
        with suppress(TimeoutError):
            await asyncio.wait_for(self._process.communicate(), 2)

    def last_words(self) -> str:
        lines = self.stderr.read_bytes()[-4000:].decode(errors="replace").strip().splitlines()
        return lines[-1].strip() if lines else ""

    def _send(self, action: str, arguments: dict[str, Any]) -> None:
        assert self._process.stdin
        if self.death:
            raise Died(self.death)
        self._process.stdin.write(json.dumps({"do": action, **arguments}).encode() + b"\n")

    async def _listen(self, longer: float = 0) -> Note | None:
        """Collect notes until a reply comes or the process ends."""
        assert self._process.stdout
        allowed = HERMES_SECONDS + self._timeout + longer
        deadline = time.monotonic() + allowed
        while True:
            line = b""
            try:
                async with asyncio.timeout(_TICK):
                    if not (line := await self._process.stdout.readline()):
                        await self._process.wait()
            except TimeoutError:
                pass
            except ValueError:
                self._heard += MAX_OUTPUT_BYTES
            self._heard += len(line)
            if self._heard + self.stdout.stat().st_size + self.stderr.stat().st_size > MAX_OUTPUT_BYTES:
                raise self._died(f"wrote more than {MAX_OUTPUT_BYTES // 2**20} MiB of output")
            if line.startswith(_MARK) and line.endswith(b"\n"):
                self.notes.append(note := json.loads(line[1:]))
                if note["note"] == "reply":
                    return note
                self._follow(note, self._timeout + longer)
            elif not line and self._process.returncode is not None:
                return None
            elif not line and self._inside and time.monotonic() > self._inside[0][1]:
                raise self._died(f"hung for {self._timeout:g} s")
            if time.monotonic() > deadline:
                raise self._died(f"did not finish within {allowed:g} s")

    def _ending(self) -> str:
        code = self._process.returncode or 0
        return f"crashed ({signal.strsignal(-code)})" if code < 0 else f"exited with code {code}"

    def _follow(self, note: Note, seconds: float) -> None:
        if note["note"] not in ("enter", "ran"):
            return
        place = _PLACES[note["kind"]].format(note["name"])
        if note["note"] == "enter":
            self._inside.append((place, time.monotonic() + seconds))
        elif entered := [item for item in self._inside if item[0] == place]:
            self._inside.remove(entered[-1])
            self._exit = place if note.get("exits") else self._exit

    def _died(self, how: str) -> Died:
        place, words = self._inside[-1][0] if self._inside else self._exit, self.last_words()[:300]
        self.death = f"Hermes {how} {place}".strip() + (f"; its last line: {words}" if words else "")
        if self._inside and (refused := self.noted("refused")):
            self.death += f"; hermes-testkit had refused {refused[-1]['what']}"
        return Died(self.death)
