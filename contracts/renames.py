"""Recognising that a name which is gone and one which is new stand for the same thing."""

import re
from collections import defaultdict
from collections.abc import Hashable, Mapping

_MOST_ALIKE = 50  # among more new fields of one schema, a shared word says nothing


def renamed_fields(gone: Mapping[str, Hashable], new: Mapping[str, Hashable]) -> dict[str, list[str]]:
    """Return the new names of each field that has some. The mappings give each field's schema.

    A new name has the same words in another spelling, or the same schema and a word more or less.
    """
    spelled = {_words(name): name for name in new}
    found = {name: [spelled.pop(_words(name))] for name in gone if _words(name) in spelled}
    alike = _by_value({name: new[name] for name in spelled.values()})
    for name in gone:
        if name not in found and len(candidates := alike[gone[name]]) <= _MOST_ALIKE:
            words = {*_words(name)}
            found[name] = [item for item in candidates if words < {*_words(item)} or words > {*_words(item)}]
            alike[gone[name]] = [item for item in candidates if item not in found[name]]
    return {name: names for name, names in found.items() if names}


def renamed_entries(gone: Mapping[str, Hashable], new: Mapping[str, Hashable]) -> dict[str, str]:
    """Pair each name that is gone with the new one that has its signature, if no other of either has."""
    before, after = _by_value(gone), _by_value(new)
    return {names[0]: after[key][0] for key, names in before.items() if len(names) == len(after[key]) == 1}


def _by_value(values: Mapping[str, Hashable]) -> defaultdict[Hashable, list[str]]:
    names: defaultdict[Hashable, list[str]] = defaultdict(list)
    for name, value in values.items():
        names[value].append(name)
    return names


def _words(name: str) -> tuple[str, ...]:
    return tuple(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z0-9])(?=[A-Z])", " ", name).lower())) or (name,)
