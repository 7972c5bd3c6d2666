"""Putting several variations of a request into one."""

import re
from collections.abc import Iterable
from functools import reduce
from typing import Any

from .kinds import RequestTemplate

# Each of these needs another object or starts other work, so one that fails would spoil its group.
_ALONE = re.compile(r"<(shared|fresh|its|stored|member) |'(bootstrap|build|desiredSize)'")


def in_groups(templates: Iterable[RequestTemplate]) -> list[list[RequestTemplate]]:
    """Sort variations into few groups, each of which fits into one request. Refusable ones come last."""
    groups: list[list[RequestTemplate]] = []
    for template in sorted(templates, key=lambda template: template.refusable):
        if group := next((group for group in groups if all(_fit(template, part) for part in group)), None):
            group.append(template)
        else:
            groups.append([template])
    return groups


def combined(parts: list[RequestTemplate]) -> RequestTemplate:
    """Return the request that has all the variations of a group."""
    return reduce(
        lambda whole, part: whole.but(
            body=_merged(part.base, whole.body, part.body),
            headers=whole.headers | part.headers,
            label=f"{whole.label}, {part.label}",
            refusable=whole.refusable or part.refusable,
        ),
        parts,
    )


def _fit(one: RequestTemplate, other: RequestTemplate) -> bool:
    if not (one.option and other.option and one.base == other.base) or _is_alone(one) or _is_alone(other):
        return False
    return not (one.sets(other.option) or other.sets(one.option))


def _is_alone(template: RequestTemplate) -> bool:
    return len(_ALONE.findall(repr(template.body))) > len(_ALONE.findall(repr(template.base)))


def _merged(base: Any, one: Any, other: Any) -> Any:
    """Return `base` with the changes that each of the others has made to it."""
    if one == base or other == base:
        return other if one == base else one
    if isinstance(base, list):
        return [_merged(*items) for items in zip(base, one, other, strict=True)]
    return {name: _merged(base.get(name), one.get(name), other.get(name)) for name in one | other}
