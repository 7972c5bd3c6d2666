"""The record of what a run created, written to disk as it happens so that it survives a kill."""

import os
import re
import secrets
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, BinaryIO

import msgspec
import orjson

from ...contracts import InputError
from ...contracts.documents import read_text

VERSION = 1
RUN_ID = re.compile(r"htk[0-9a-f]{10}")


def new_run_id() -> str:
    """Return an id that is random whatever the seed, and valid in a profile, container or pod name."""
    return f"htk{secrets.token_hex(5)}"


@dataclass(slots=True)
class Entry:
    """One object. An HTTP object's kind is its path parameter without `Id`: `instance`, `pool`, ..."""

    kind: str
    id: str
    path: dict[str, str] = field(default_factory=dict)  # the ids of its parents
    who: str = "owner"  # or "other"
    facts: dict[str, Any] = field(default_factory=dict)
    gone: bool = False

    @property
    def ids(self) -> dict[str, str]:
        """The path parameters that address it."""
        return self.path | {f"{self.kind}Id": self.id}


class Ledger:
    """The run's objects by kind and id. A removed one stays the run's own: checks may still ask for it."""

    def __init__(self, run_id: str, file: Path | None = None, about: dict[str, Any] | None = None) -> None:
        self.run_id = run_id
        self.file = file
        self.about = about or {}
        self.fault = ""  # why the file stopped taking entries
        self._kinds: dict[str, dict[str, Entry]] = {}
        self._ids: dict[str, Entry] = {}
        self._stream: BinaryIO | None = None

    def add(
        self, kind: str, id: str, path: dict[str, str] | None = None, who: str = "owner", **facts: Any
    ) -> Entry:
        """Record an object, or more facts about a known one."""
        entry = self.get(id, kind)
        if entry is None:
            entry = self._keep(Entry(kind, id, path or {}, who))
        elif facts.items() <= entry.facts.items():
            return entry
        entry.facts |= facts
        self._write(entry)
        return entry

    def remove(self, id: str, kind: str | None = None) -> None:
        if (entry := self.get(id, kind)) and not entry.gone:
            entry.gone = True
            self._write(entry)

    def disown(self, entry: Entry) -> None:
        """Take an object, and what lies under it, for someone else's. The file is left as it is."""
        for other in self.entries():
            if other is entry or other.path.get(f"{entry.kind}Id") == entry.id:
                del self._kinds[other.kind][other.id]
                self._ids.pop(other.id, None)

    def get(self, id: object, kind: str | None = None) -> Entry | None:
        entries = self._ids if kind is None else self._kinds.get(kind, {})
        return entries.get(id) if isinstance(id, str) else None

    def owns(self, id: object, kind: str | None = None) -> bool:
        return self.get(id, kind) is not None

    def entries(self, kind: str | None = None) -> list[Entry]:
        groups = self._kinds.values() if kind is None else [self._kinds.get(kind, {})]
        return [entry for group in groups for entry in group.values()]

    def alive(self, kind: str | None = None) -> list[Entry]:
        """What has not been removed, oldest first."""
        return [entry for entry in self.entries(kind) if not entry.gone]

    def start(self) -> None:
        """Open the file before anything is created, so that even a lost reply leaves the run id behind."""
        is_new = self.resume()
        if is_new:
            self._write({"version": VERSION, "run": self.run_id, "process": _process()} | self.about)
        if self.fault:
            self.close(discard=is_new)
            raise InputError(self.fault)

    def resume(self) -> bool:
        """Go on writing to the file if that is possible. Return whether it is empty."""
        if not self.file or self._stream:
            return False
        try:
            self.file.parent.mkdir(parents=True, exist_ok=True)
            self._stream = self.file.open("ab")
            if not self._stream.tell():
                return True
            self._stream.write(b"\n")  # ends a line that a kill cut off
        except OSError as error:
            self._give_up(error)
        return False

    def is_in_use(self) -> bool:
        """Whether the process that began this ledger is another one, and still runs on this machine."""
        began = self.about.get("process")
        pid = began.get("pid") if isinstance(began, dict) else None
        return isinstance(pid, int) and pid != os.getpid() and began == _process(pid)

    def close(self, *, discard: bool = False) -> None:
        if self._stream:
            with suppress(OSError):  # it tries again to write what the disk has refused
                self._stream.close()
            self._stream = None
        if discard and self.file:
            with suppress(OSError):  # on a read-only disk it stays, and does no harm
                self.file.unlink()

    def _keep(self, entry: Entry) -> Entry:
        self._kinds.setdefault(entry.kind, {})[entry.id] = self._ids[entry.id] = entry
        return entry

    def _write(self, record: Entry | dict[str, Any]) -> None:
        if self._stream:
            try:
                self._stream.write(orjson.dumps(record, option=orjson.OPT_APPEND_NEWLINE))
                self._stream.flush()
            except OSError as error:
                self._give_up(error)

    def _give_up(self, error: OSError) -> None:
        """Keep the ledger in memory only: a full disk must not keep objects from being removed."""
        self.fault = f"cannot write {self.file}: {error.strerror}"
        self.close()

    @classmethod
    def read(cls, file: Path) -> "Ledger":
        """Load a ledger. A line that a kill cut off is passed over: cleanup also searches by run id."""
        records = [record for line in read_text(file).split("\n") if (record := _parse(line))]
        header = records[0] if records else {}
        if not RUN_ID.fullmatch(str(header.get("run"))):
            raise InputError(f"{file}: not a ledger of hermes-testkit")
        if header.get("version") != VERSION:
            raise InputError(f"{file}: ledger format {header.get('version')}; this version reads {VERSION}")
        ledger = cls(header["run"], file, header)
        try:
            for record in records[1:]:
                ledger._keep(msgspec.convert(record, Entry))
        except msgspec.ValidationError:
            raise InputError(f"{file}: holds a line that is no ledger entry") from None
        return ledger


def _process(pid: int | None = None) -> dict[str, int] | None:
    """A running process's id and start, which together are not used again."""
    import psutil

    try:
        process = psutil.Process(pid)
        alive = process.status() != psutil.STATUS_ZOMBIE
        return {"pid": process.pid, "started": int(process.create_time())} if alive else None
    except (psutil.Error, ValueError, OverflowError):
        return None


def _parse(line: str) -> dict[str, Any] | None:
    try:
        record = orjson.loads(line)
    except ValueError:
        return None
    return record if isinstance(record, dict) else None
