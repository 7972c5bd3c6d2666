"""The suite, and checks whose subjects only a run can list."""

from collections.abc import Awaitable, Callable, Iterable, Mapping
from functools import wraps
from typing import Any

from ....engine.check import Body, Check, Suite, Unsupported, check
from ..plugin_runs import PluginRuns
from ..process import Note

LOADER = "Hermes 0.19.0: plugin loader"
HOOKS = "Hermes 0.19.0: plugin hooks"
REGISTRY = "Hermes 0.19.0: tool registry"
CLAIMS = "the plugin's claims file"

Lister = Callable[[PluginRuns], Awaitable[Mapping[str, Any]]]

suite = Suite("plugin")


def for_each(lister: Lister, id: str, *, none: str, **fields: Any) -> Callable[[Body], Check]:
    """Declare a check that runs as `judge(trials, name, thing)`. With no things, `none` is why it cannot."""

    def declare(judge: Body) -> Check:
        @wraps(judge)
        async def body(trials: PluginRuns, name: str | None = None) -> None:
            things = await lister(trials)
            if name is None:
                raise Unsupported(none)
            await judge(trials, name, things[name])

        return suite.add(check(id, discover=lister, **fields)(body))

    return declare


def by_name(notes: Iterable[Note]) -> dict[str, list[Note]]:
    groups: dict[str, list[Note]] = {}
    for note in notes:
        groups.setdefault(note["name"] or "(no name)", []).append(note)
    return groups


def listed(names: Iterable[Any]) -> str:
    return ", ".join(map(str, names)) or "none"
