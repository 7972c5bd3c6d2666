"""What the mock's source says of one handler: the code that it can run, and the texts in that code."""

import ast
import inspect
import sys
import textwrap
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any

from hermes_testkit import mocks
from hermes_testkit.mocks import gateway
from hermes_testkit.mocks.core.registry import METHODS
from hermes_testkit.mocks.gateway.rpc.call import MethodCall

_NO_PARAMS = {"gateway", "env", "connection", "method"}  # the attributes of a call that lead to no param
_CHANGING = {"append", "extend", "insert", "update", "setdefault"}


def filled_names(nodes: list[ast.AST]) -> set[str]:
    """Return the texts and keywords in some code, but not keys that only ever get `[]`, `{}` or `None`."""
    dicts = [node for node in nodes if isinstance(node, ast.Dict)]
    pairs = (pair for node in dicts for pair in zip(node.keys, node.values, strict=True))
    empty = {key for key, value in pairs if ast.unparse(value) in ("[]", "{}", "None")}
    names = {str(node.value) for node in nodes if isinstance(node, ast.Constant) and node not in empty}
    return names | {node.arg or "" for node in nodes if isinstance(node, ast.keyword)}


@cache
def nodes_of(side: str) -> list[ast.AST]:
    """Return all nodes of the source of `http` or `gateway`."""
    folder = Path(mocks.__file__).with_name("control_plane" if side == "http" else "gateway")
    return [node for file in folder.rglob("*.py") for node in ast.walk(ast.parse(file.read_bytes()))]


@cache
def reply_names(method: str) -> tuple[set[str], set[str]]:
    """Return the names that a gateway handler's code mentions, and those of them that can get a value."""
    functions = _reachable(method)
    nodes = [node for function in functions for node in _nodes(function)]
    stored = [_stored_names().get(node.attr, ()) for node in nodes if isinstance(node, ast.Attribute)]
    filled = filled_names(nodes).union(*stored, *map(_data_texts, functions))
    return filled | {str(node.value) for node in nodes if isinstance(node, ast.Constant)}, filled


@cache
def param_names(method: str) -> set[str]:
    """Return the texts in each function of a gateway handler that handles its call's params."""
    readers = {function for function in _reachable(method) if _handles_params(function)}
    waiting = [callee for function in readers for callee in _given_params(function)]
    while waiting:  # these have the params under another name, and may hand them on
        if (function := waiting.pop()) not in readers:
            readers.add(function)
            waiting += _functions_in(_referred(function))
    nodes = [node for function in readers for node in _nodes(function)]
    texts = {str(node.value) for node in nodes if isinstance(node, ast.Constant)}
    return texts.union(*map(_data_texts, readers))


@cache
def _stored_names() -> dict[str, set[str]]:
    """Return, by attribute, the names in what any of the gateway's code puts into it."""
    stored = defaultdict[str, set[str]](set)
    for node in nodes_of("gateway"):
        match node:
            case ast.Assign(targets=places):
                pass
            case ast.AugAssign(target=place) | ast.AnnAssign(target=place):
                places = [place]
            case ast.Call(func=ast.Attribute(value=place, attr=verb)) if verb in _CHANGING:
                places = [place]
            case _:
                continue
        for part in (part for place in places for part in ast.walk(place)):
            if isinstance(part, ast.Attribute):
                stored[part.attr] |= filled_names([*ast.walk(node)])
    return stored


@cache
def _nodes(function: FunctionType) -> list[ast.AST]:
    """Return the nodes of a function, without its annotations and decorators."""
    if function.__name__ == "<lambda>":  # its lines are no statement of their own
        module = ast.walk(ast.parse(inspect.getsource(sys.modules[function.__module__])))
        line = function.__code__.co_firstlineno
        parts = [node for node in module if isinstance(node, ast.Lambda) and node.lineno == line]
    else:
        tree: Any = ast.parse(textwrap.dedent(inspect.getsource(function))).body[0]
        parts = [*tree.body, *tree.args.defaults, *filter(None, tree.args.kw_defaults)]
    return [node for part in parts for node in ast.walk(part)]


def _is_of_call(function: FunctionType) -> bool:
    return function.__qualname__.startswith(f"{MethodCall.__name__}.")


def _is_call(node: ast.AST, function: FunctionType) -> bool:
    return isinstance(node, ast.Name) and node.id == ("self" if _is_of_call(function) else "call")


def _handles_params(function: FunctionType) -> bool:
    nodes = _nodes(function)
    harmless = [node.value for node in nodes if isinstance(node, ast.Attribute) and node.attr in _NO_PARAMS]
    return any(_is_call(node, function) and node not in harmless for node in nodes)


def _given_params(function: FunctionType) -> Iterator[FunctionType]:
    """Yield the functions to which one passes the params themselves."""
    for node in _nodes(function):
        if isinstance(node, ast.Call) and {*map(ast.unparse, node.args)} & {"call.params", "params"}:
            yield from _functions_in(_meanings(node.func, function))


@cache
def _reachable(method: str) -> set[FunctionType]:
    found, waiting = set[FunctionType](), [*_functions_in([METHODS[method]])]
    while waiting:
        if (function := waiting.pop()) not in found:
            found.add(function)
            waiting += _functions_in(_referred(function))
    return found


def _referred(function: FunctionType) -> list[Any]:
    return [meaning for node in _nodes(function) for meaning in _meanings(node, function)]


def _meanings(node: ast.AST, function: FunctionType) -> list[Any]:
    """Return what a name can stand for. An attribute can be the member of that name in any class."""
    if isinstance(node, ast.Name):
        cells = dict(zip(function.__code__.co_freevars, function.__closure__ or (), strict=True))
        return [cells[node.id].cell_contents if node.id in cells else function.__globals__.get(node.id)]
    if not isinstance(node, ast.Attribute) or node.attr.startswith("__"):
        return []
    if _is_call(node.value, function):
        return [vars(MethodCall).get(node.attr)]
    if _is_of_call(function):  # it only finds a param, a session or a profile
        return []
    modules = [item for item in _meanings(node.value, function) if isinstance(item, ModuleType)]
    return [vars(holder).get(node.attr) for holder in modules or _classes()]


@cache
def _classes() -> list[type]:
    modules = [module for name, module in sys.modules.items() if name.startswith(gateway.__name__)]
    members = {id(item): item for module in modules for item in vars(module).values()}.values()
    return [item for item in members if isinstance(item, type) and _is_ours(item) and item is not MethodCall]


def _is_ours(item: Any) -> bool:
    """Return whether something belongs to the gateway, but not to its dashboard, which no method calls."""
    module = str(item.__module__)
    return module.startswith(gateway.__name__) and not module.startswith(f"{gateway.__name__}.dashboard")


def _leaves(items: Iterable[Any]) -> Iterator[Any]:
    for item in items:
        if isinstance(item, dict | list | tuple | set | frozenset):
            yield from _leaves([*item, *item.values()] if isinstance(item, dict) else item)
        elif hasattr(item, "func") and hasattr(item, "keywords"):  # a partial
            yield from _leaves([item.func, item.args, item.keywords])
        else:
            yield item


def _functions_in(items: Iterable[Any]) -> Iterator[FunctionType]:
    """Yield the gateway's functions among some values. A class stands for what runs when it is made."""
    for item in _leaves(items):
        if isinstance(item, type) and _is_ours(item):
            yield from _functions_in(getattr(item, name, None) for name in ("__init__", "__post_init__"))
        function = inspect.unwrap(getattr(item, "fget", None) or getattr(item, "__func__", item))
        is_ours = isinstance(function, FunctionType) and _is_ours(function)
        if is_ours and function.__code__.co_filename.endswith(".py"):  # not one that `dataclass` has written
            yield function


def _data_texts(function: FunctionType) -> set[str]:
    """Return the texts in the tables and constants that a function refers to."""
    return {item for item in _leaves(_referred(function)) if isinstance(item, str)}
