"""What the plugin checks share: their sources, and checks whose subjects only a run can list."""

from collections.abc import Awaitable, Callable, Iterable, Mapping
from functools import wraps
from typing import Any

from ....engine.check import Body, Check, Unsupported, check
from ..plugin_runs import PluginRuns
from ..process import Note

LOADER = "Hermes 0.19.0: plugin loader"
HOOKS = "Hermes 0.19.0: plugin hooks"
REGISTRY = "Hermes 0.19.0: tool registry"
CLAIMS = "the plugin's claims file"

Lister = Callable[[PluginRuns], Awaitable[Mapping[str, Any]]]


def for_each(lister: Lister, id: str, *, none: str, **fields: Any) -> Callable[[Body], Check]:
    """Make a check that runs as `test(runs, name, subject)`. With no subjects, `none` is why it cannot."""

    def declare(test: Body) -> Check:
        @wraps(test)
        async def body(runs: PluginRuns, name: str | None = None) -> None:
            subjects = await lister(runs)
            if name is None:
                raise Unsupported(none)
            await test(runs, name, subjects[name])

        return check(id, discover=lister, **fields)(body)

    return declare


def by_name(notes: Iterable[Note]) -> dict[str, list[Note]]:
    """Group notes by the name of their tool or hook."""
    groups: dict[str, list[Note]] = {}
    for note in notes:
        groups.setdefault(note["name"] or "(no name)", []).append(note)
    return groups


def listed(names: Iterable[Any]) -> str:
    """Join names for a finding."""
    return ", ".join(map(str, names)) or "none"
