"""Scenario files: controls to run when a mock starts."""

from collections import Counter
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path
from typing import Any

import orjson

from ...contracts import InputError, read_document
from ..control_plane.stores import Principal
from ..core.registry import unknown_name
from .arrange import KINDS, owner_in_use
from .catalog import CONTROLS
from .controlled_mock import ControlledMock
from .typos import scenario_step

VERSION = 1
MAX_STEPS = 10_000
STEPS = {name: control for name, control in CONTROLS.items() if not control.reads}
# Owns a database's notes of what scenarios have made. No caller can have an empty tenant.
_NOTES = Principal("", "scenario"), "scenario_step"


@dataclass(frozen=True)
class Scenario:
    """The steps of a scenario file, each a control's name and arguments."""

    where: str
    steps: list[tuple[str, Any]]

    async def play(self, mock: ControlledMock) -> None:
        seen = Counter[bytes]()
        for number, (name, arguments) in enumerate(self.steps, 1):
            playing = scenario_step.set(f"{self.where}: step {number} ({name})")
            try:
                if name in KINDS and mock.plane.store.durable:
                    await _arrange_once(mock, name, arguments, seen)
                else:
                    await STEPS[name].run(mock, arguments)
            except InputError as error:
                raise InputError(f"{scenario_step.get()}: {error}") from None
            finally:
                scenario_step.reset(playing)


async def _arrange_once(mock: ControlledMock, kind: str, arguments: Any, seen: Counter[bytes]) -> None:
    """Make a step's object, unless the database still has the one that the same step made before.

    A step is known by its text, its parent and how many like it came first, so that editing
    a scenario adds only what is new. One that made its parents too is known by its text alone.
    """
    store = mock.plane.store
    parent = {"profile": "instanceId", "session": "profileId"}.get(kind, "")
    step = orjson.dumps([kind, arguments or {}, mock.arranged.get(parent)], option=orjson.OPT_SORT_KEYS)
    seen[step] += 1
    id = f"{sha256(step).hexdigest()}-{seen[step]}"
    note = store.get(*_NOTES, id)
    if note and store.get(Principal(*note["owner"]), kind, note["made"]):
        mock.arranged = note["arranged"]
        return
    made = await STEPS[kind].run(mock, arguments)
    owner = owner_in_use(mock)
    fields = {"id": id, "made": made["id"], "arranged": mock.arranged}
    fields["owner"] = [owner["tenantId"], owner["subjectId"]]
    with store.transaction():
        store.delete(*_NOTES, id)
        store.insert(*_NOTES, fields)


def read_scenario(path: Path | str) -> Scenario:
    """Read a scenario file, checking its form and the names of its controls."""
    data = read_document(path)
    if not isinstance(data, dict) or not isinstance(data.get("steps"), list):
        raise InputError(f"{path}: a scenario is an object with a list of `steps`")
    if extra := data.keys() - {"version", "steps", "$schema"}:
        raise InputError(f"{path}: unknown key {min(extra)!r}; a scenario has `version` and `steps`")
    if data.get("version") not in (None, VERSION, str(VERSION)):
        raise InputError(f"{path}: this release reads scenario version {VERSION}, not {data['version']!r}")
    if len(data["steps"]) > MAX_STEPS:
        raise InputError(f"{path}: a scenario has at most {MAX_STEPS:,} steps")
    steps = []
    for number, step in enumerate(data["steps"], 1):
        if not isinstance(step, dict) or len(step) != 1:
            raise InputError(
                f"{path}: step {number}: write one control with its arguments, as `hold: {{work: jobs}}`"
            )
        ((name, arguments),) = step.items()
        if name.lower() not in STEPS:
            raise InputError(f"{path}: step {number}: {unknown_name('control', name, list(STEPS))}")
        steps.append((name.lower(), arguments))
    return Scenario(str(path), steps)


def scenario_schema() -> dict[str, Any]:
    """Return the JSON Schema of scenario files."""
    controls = {
        name: control.schema | {"description": control.description} for name, control in STEPS.items()
    }
    step = {"type": "object", "properties": controls, "additionalProperties": False, "minProperties": 1}
    steps = {"type": "array", "items": step | {"maxProperties": 1}, "maxItems": MAX_STEPS}
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": "hermes-testkit scenario",
        "type": "object",
        "required": ["steps"],
        "properties": {"$schema": {"type": "string"}, "version": {"const": VERSION}, "steps": steps},
        "additionalProperties": False,
    }
