"""Which mutants no client could observe. No verdict of a check has a say in it.

A mutant is left out only if the mock's source shows that it changes nothing, and the survey does not
contradict that. So one that the suite merely never exercises stays in, and survives.
"""

import ast
import inspect
import re
from collections.abc import Iterator
from functools import cache
from types import CodeType, FunctionType, ModuleType
from typing import Any

from hermes_testkit import mocks
from hermes_testkit.contracts import pinned
from hermes_testkit.mocks.control_plane.call import OperationCall
from hermes_testkit.mocks.gateway.rpc.call import MethodCall

from . import paths
from .faults import EVENTS, READ_EARLIER, Mutant
from .handlers import Subject, subjects
from .source import filled_names, nodes_of, param_names, reply_names
from .survey import EVERY_KEY, Survey

_WAYS_TO_STATE = {"store", "plane", "gateway", "connection"}  # the attributes of a call that lead to any


def why_unobservable(mutant: Mutant, survey: Survey) -> str | None:
    """Return the reason to leave a mutant out, if there is one."""
    subject, (_, kind, path) = subjects()[mutant.subject], mutant
    words = _words_of(subject.name)
    if kind in ("ignore", "invert-param"):
        param = paths.names(path)[0]
        if subject.side == "http" and param in READ_EARLIER:
            return None
        if param in subject.constants and subject.params[param]:
            return "the param has one valid value"
        looked_up = {param, EVERY_KEY} & survey.looked_up[subject.name]
        named = words & param_names(subject.name) if subject.side == "gateway" else words
        if param not in named and not looked_up and not _hands_on_its_body(subject):
            return "the handler never reads the param"
    elif mutant in survey.acts_in:
        return None
    elif kind == "stale" and subject.is_read:
        if subject.is_stream or not words & _WAYS_TO_STATE:
            return "the reply is a stream, or depends on no state"
    elif kind == "stale":
        if subject.name in survey.writers or not subject.results:
            return "the reply has no field that the write overwrites"
    elif kind != "skip-write" and path != EVENTS and not _can_be_filled(subject, path):
        return "the mock never fills the field"
    elif kind != "skip-write" and _is_outside_a_literal(subject, path, survey):
        return "the mock writes the object around the field out in full, without it"
    elif kind != "skip-write" and subject.side == "gateway" and _is_built_without(subject, path, survey):
        return "the handler builds the object around the field, and gives the field no value"
    return None


def _hands_on_its_body(subject: Subject) -> bool:
    """Return whether a handler passes the request's body on, which a serializer may then read unseen."""
    return bool(re.search(r"[(,] ?call\.body[,)]", inspect.getsource(subject.handler)))


def _can_be_filled(subject: Subject, path: str) -> bool:
    """Return whether each name on a path gets a value in the mock's source, or from a client."""
    names, operation = set(paths.names(path)), pinned().operations.get(subject.name)
    if operation and operation.body and operation.method == "POST" and "{" not in operation.path:
        # It is about no stored object, so only its own code and its request can fill its reply.
        top = paths.names(path)[0]
        if top not in _words_of(subject.name) | subject.params.keys():
            return False
    return names <= _filled_names(subject.side)


def _is_outside_a_literal(subject: Subject, path: str, survey: Survey) -> bool:
    """Return whether an object on a path is always a literal of the source that lacks the next name."""
    steps = path.split(".")
    for index, step in enumerate(steps):
        seen = survey.shapes.get((subject.name, ".".join(steps[:index])))
        if seen and seen <= _literals(subject.side) and all(step.strip("[]") not in keys for keys in seen):
            return True
    return False


def _is_built_without(subject: Subject, path: str, survey: Survey) -> bool:
    """Return whether the handler's code names every key of an object on a path, and never fills the next."""
    steps, (named, filled) = path.split("."), reply_names(subject.name)
    for index, step in enumerate(steps):
        seen = survey.shapes.get((subject.name, ".".join(steps[:index])))
        if seen and all(keys <= named for keys in seen) and step.strip("[]") not in filled:
            return True
    return False


@cache
def _literals(side: str) -> set[frozenset[str]]:
    """Return the keys of each dict literal that nothing adds to: it is returned, or stands in another."""
    places = [node for node in nodes_of(side) if isinstance(node, ast.Return | ast.Dict | ast.List)]
    return {keys for place in places for child in ast.iter_child_nodes(place) for keys in _key_sets(child)}


def _key_sets(node: ast.AST) -> set[frozenset[str]]:
    """Return the keys that a dict literal can have. It may spread one of two other literals."""
    if not isinstance(node, ast.Dict):
        return set()
    found = {frozenset[str]()}
    for key, value in zip(node.keys, node.values, strict=True):
        more = {frozenset([str(key.value)])} if isinstance(key, ast.Constant) else set[frozenset[str]]()
        if key is None and isinstance(value, ast.IfExp):
            branches = [_key_sets(value.body), _key_sets(value.orelse)]
            more = branches[0] | branches[1] if all(branches) else more
        found = {keys | added for keys in found for added in more}
    return found


@cache
def _filled_names(side: str) -> set[str]:
    """Return the names that can get a value anywhere in a side's source."""
    names = filled_names(nodes_of(side))
    if side == "http":  # it stores bodies whole
        for body in filter(None, (operation.body for operation in pinned().operations.values())):
            sent = paths.declared(body, "boolean") + paths.declared(body, "array")
            names.update(*map(paths.names, sent))
    return names


@cache
def _words_of(name: str) -> set[str]:
    """Return the texts and attribute names in a handler's code, and in the mock's code that it refers to."""
    subject = subjects()[name]
    call = OperationCall if subject.side == "http" else MethodCall
    words, seen, waiting = set[str](), set[int](), list[Any]([subject.handler])
    while waiting:
        item = waiting.pop()
        if isinstance(item, str):
            words.add(item)
        elif id(item) in seen:
            continue
        seen.add(id(item))
        if isinstance(item, dict):
            waiting += [*item, *item.values()]
        elif isinstance(item, list | tuple | set | frozenset):
            waiting += item
        elif isinstance(item, type) and item.__module__.startswith(mocks.__name__) and item is not call:
            waiting += [getattr(member, "__func__", member) for member in vars(item).values()]
        elif isinstance(item, FunctionType) and item.__module__.startswith(mocks.__name__):
            function = inspect.unwrap(item)
            codes = list(_codes(function.__code__))
            used = {name for code in codes for name in code.co_names}
            referred = [function.__globals__.get(name) for name in used]
            holders = [call, *(module for module in referred if isinstance(module, ModuleType))]
            words |= used & _WAYS_TO_STATE
            waiting += [*referred, *(getattr(holder, name, None) for holder in holders for name in used)]
            waiting += [code.co_consts for code in codes]
    return words


def _codes(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _codes(constant)
