"""Finding personalities and overrides by name, importing only what is asked for.

A folder here is one real release: `hermes_0_21_4` holds `hermes-0.21.4`, as its `PERSONALITY`.
"""

import difflib
import pkgutil
from collections.abc import Collection
from importlib import import_module

from ...contracts import InputError
from ...contracts.extensions import provided
from .. import defects
from ..core.personality import Personality
from ..core.registry import SEEDED, Override, by_name, import_all

CONTRACT = Personality("contract")
_FOLDERS = {
    module.name.replace("_", "-", 1).replace("_", "."): module.name
    for module in pkgutil.iter_modules(__path__)
    if module.ispkg
}
BUILT_IN = (CONTRACT.name, *_FOLDERS)
_DEFECT_FOLDERS = ("gateway", "control_plane", "deployment")  # the last imports the real back ends


def find_personality(like: str | Personality) -> Personality:
    """Return the personality with this name: a built-in one, or one from `--load` or an entry point."""
    if isinstance(like, Personality):
        return like
    name = like.strip().lower()
    added = _added(installed=name not in BUILT_IN)
    if name in _FOLDERS:
        return import_module(f".{_FOLDERS[name]}", __name__).PERSONALITY
    if found := CONTRACT if name == CONTRACT.name else added.get(name):
        return found
    raise InputError(f"unknown personality {like!r}; use one of: {', '.join([*BUILT_IN, *added])}")


def _added(installed: bool) -> dict[str, Personality]:
    """Return other packages' personalities by name. A module may hold a built-in one that it extends."""
    added: dict[str, Personality] = {}
    for item in provided(Personality, installed=installed):
        if item.name in _FOLDERS:
            first = import_module(f".{_FOLDERS[item.name]}", __name__).PERSONALITY
        else:
            first = CONTRACT if item.name == CONTRACT.name else added.setdefault(item.name, item)
        if first is not item:
            raise InputError(f"two personalities are called {item.name!r}")
    return added


def _load_seeded(until: str | None = None) -> None:
    """Import the overrides of no personality, or only as many as it takes to find the one called `until`."""
    from . import model_quirks, variants  # noqa: F401

    for folder in _DEFECT_FOLDERS:
        if until not in SEEDED:
            import_all(f"{defects.__name__}.{folder}")


def all_overrides() -> dict[str, Override]:
    """Return everything that `--defect` takes, by name. Of a departure that was redefined, the first."""
    departures: dict[str, Override] = {}
    for personality in (*map(find_personality, BUILT_IN), *_added(installed=True).values()):
        departures |= personality.departures | departures
    _load_seeded()
    return by_name([*departures.values(), *SEEDED.values()])


def chosen_overrides(personality: Personality, names: Collection[str], varied: bool) -> list[Override]:
    """Return a personality's departures, the variants if `varied`, and last the named overrides."""
    chosen = list(personality.departures.values())
    if varied:
        from . import variants  # noqa: F401

        chosen += [item for item in SEEDED.values() if item.kind == "variant"]
    named = [_find_override(name, personality) for name in dict.fromkeys(names)]
    return [item for item in chosen if item.name not in names] + named


def _find_override(name: str, personality: Personality) -> Override:
    if name in personality.departures:
        return personality.departures[name]
    _load_seeded(until=name)
    known = SEEDED if name in SEEDED else all_overrides()
    if name in known:
        return known[name]
    near = difflib.get_close_matches(name, known, 3)
    hint = f"did you mean {', '.join(near)}?" if near else "`mock --list-defects` names them"
    raise InputError(f"unknown defect {name!r}; {hint}")
