"""What a callback's source says that it reads and returns, on branches that no story takes too.

A `**kwargs` dictionary is made by the interpreter, so its reads cannot be watched at run time.
"""

import ast
import functools
import inspect
import linecache
import os
from collections.abc import Iterator, Set
from contextlib import suppress
from typing import Any

COMPUTED = "<computed>"  # stands for a value that is no literal
_MAX_DEPTH = 4  # of helpers that call helpers

Definition = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda


@functools.cache
def _definitions(file: str) -> dict[int, list[Definition]]:
    """Return a file's functions by their first line, which may be a decorator's."""
    found: dict[int, list[Definition]] = {}
    with suppress(SyntaxError, ValueError):
        for node in ast.walk(ast.parse("".join(linecache.getlines(file)))):
            if isinstance(node, Definition):
                found.setdefault([*getattr(node, "decorator_list", ()), node][0].lineno, []).append(node)
    return found


def _text(node: ast.AST | None) -> str:
    return node.value if isinstance(node, ast.Constant) and isinstance(node.value, str) else ""


def _is_name(node: ast.AST, name: str) -> bool:
    return isinstance(node, ast.Name) and node.id == name


def _is_literal(node: ast.expr) -> bool:
    return not any(isinstance(part, ast.Name) for part in ast.walk(node))


class FunctionSource:
    """One function's syntax tree, and the objects that its names stand for."""

    def __init__(self, function: Any, unwrap: bool = True) -> None:
        """Raises `LookupError` if the function has no source of its own."""
        self.given: set[str] = set()  # the parameters that are bound already
        bound: list[Any] = []
        while isinstance(function, functools.partial):
            self.given |= function.keywords.keys()
            bound, function = [*function.args, *bound], function.func
        if callable(function) and not inspect.isroutine(function):
            function = function.__call__
        if inspect.ismethod(function):
            bound, function = [function.__self__, *bound], function.__func__
        function = inspect.unwrap(function) if unwrap else function
        if not inspect.isfunction(function):
            raise LookupError
        code = function.__code__
        nodes = _definitions(code.co_filename).get(code.co_firstlineno, [])
        if len(nodes) != 1:
            raise LookupError
        self.node, self.file = nodes[0], os.path.basename(code.co_filename)
        positional = [item.arg for item in (*self.node.args.posonlyargs, *self.node.args.args)]
        self.bound, self.positional = bound, positional[len(bound) :]
        self.names = function.__globals__ | dict(zip(positional, bound, strict=False))
        for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
            with suppress(ValueError):
                self.names[name] = cell.cell_contents
        self.parents = {child: node for node in ast.walk(self.node) for child in ast.iter_child_nodes(node)}

    def _place(self, node: Any) -> str:
        return f"{self.file}:{node.lineno}"

    def _resolve(self, node: ast.expr) -> Any:
        if not isinstance(node, ast.Attribute):
            return self.names.get(node.id) if isinstance(node, ast.Name) else None
        holder = self._resolve(node.value)
        found = inspect.getattr_static(holder, node.attr, None)  # runs no property
        return getattr(holder, node.attr) if callable(found) else found

    def _helper(self, call: ast.Call) -> "FunctionSource | None":
        with suppress(LookupError):
            return FunctionSource(self._resolve(call.func))

    def forwards_to(self, positional: int) -> Any:
        """Return the function to which it hands all its arguments untouched, as a decorator does; or None.

        Hermes passes `positional` arguments by position.
        """
        args = self.node.args
        if not args.kwarg or args.kwonlyargs or self.given or len(self.positional) > positional:
            return None
        if not args.vararg and len(self.positional) < positional:
            return None
        own = [item.arg for item in (*args.posonlyargs, *args.args)]
        own += [f"*{args.vararg.arg}"] if args.vararg else []
        uses = [node for node in self.parents if _is_name(node, args.kwarg.arg)]
        call = self.parents.get(self.parents[uses[0]]) if len(uses) == 1 else None
        if not isinstance(call, ast.Call) or [item.arg for item in call.keywords] != [None]:
            return None
        if call.keywords[0].value is not uses[0] or [*map(ast.unparse, call.args)] != own:
            return None
        callee = ast.unparse(call.func)
        calls = [
            node for node in self.parents if isinstance(node, ast.Call) and ast.unparse(node.func) == callee
        ]
        is_rebound = any(
            isinstance(node, ast.Name)
            and isinstance(node.ctx, ast.Store)
            and node.id in (callee, args.vararg and args.vararg.arg)
            for node in self.parents
        )
        inner = self._resolve(call.func)
        if len(calls) > 1 or is_rebound or not callable(inner):
            return None
        return functools.partial(inner, *self.bound) if self.bound else inner

    def _choices(self, node: ast.AST) -> Iterator[Any]:
        """Yield what identifies each choice between alternatives that a read takes part in."""
        while parent := self.parents.get(node):
            if isinstance(parent, ast.Assign) and isinstance(parent.targets[0], ast.Name):
                yield parent.targets[0].id
            if isinstance(parent, ast.BoolOp | ast.IfExp) or (
                isinstance(parent, ast.Call) and getattr(parent.func, "attr", "") in ("get", "pop")
            ):
                yield parent
            elif not isinstance(parent, ast.Compare | ast.UnaryOp) and not (
                isinstance(parent, ast.Call) and parent.args == [node]
            ):
                return
            node = parent

    def _key(self, node: ast.AST, mapping: str) -> str:
        """Return the key that a node looks up in a mapping, if it does."""
        match node:
            case ast.Subscript(value, key) if _is_name(value, mapping):
                return _text(key)
            case ast.Call(ast.Attribute(value, "get" | "pop"), [key, *_]) if _is_name(value, mapping):
                return _text(key)
            case ast.Compare(key, [ast.In() | ast.NotIn()], [value]) if _is_name(value, mapping):
                return _text(key)
        return ""

    def _parameters(self) -> dict[str, bool]:
        """Return whether each parameter awaits a keyword. A default such as `name=name` binds a value."""
        args = self.node.args
        defaults = [*[None] * len(args.args), *args.defaults][len(args.defaults) :]
        pairs = zip([*args.args, *args.kwonlyargs], [*defaults, *args.kw_defaults], strict=True)
        return {item.arg: default is not None and _is_literal(default) for item, default in pairs}

    def reads(self, mapping: str = "", given: Set[str] = frozenset(), depth: int = 0) -> Iterator[Any]:
        """Yield each read of a keyword, with its place and the keywords that it is an alternative to.

        With `mapping`, the function gets the keywords as a dictionary in that parameter.
        """
        parameters, given = {} if mapping else self._parameters(), {*given, *self.given}
        mapping = mapping or (self.node.args.kwarg.arg if self.node.args.kwarg else "")
        found: list[tuple[str, ast.AST, set[Any]]] = []
        for node in self.parents:
            match node:
                case ast.Subscript(value, key, ast.Store()) if _is_name(value, mapping):
                    given.add(_text(key))
                case ast.Call(ast.Attribute(value, "setdefault"), [key, *_]) if _is_name(value, mapping):
                    given.add(_text(key))
                case ast.Attribute(value, "update") if _is_name(value, mapping):
                    return
                case ast.Name(name, ast.Store()) if name == mapping:
                    return
                case ast.Compare(ast.Name(name), [ast.Eq() | ast.NotEq() | ast.In() | ast.NotIn()]) if (
                    depth and not parameters and name in self.positional
                ):
                    return  # a helper that is told which hook it serves, and may read for another
                case ast.Name(name, ast.Load()) if name in parameters:
                    found.append((name, node, {name, *self._choices(node)}))
                case _ if key := self._key(node, mapping):
                    found.append((key, node, {key, node, *self._choices(node)}))
        for name, node, _ in found:
            if name not in given and parameters.get(name, True):
                choices = {choice for other, _, its in found if other == name for choice in its}
                others = sorted({other for other, _, its in found if its & choices})
                yield {"keyword": name, "alternatives": others, "place": self._place(node)}
        for call in self.parents if mapping and depth < _MAX_DEPTH else ():
            if isinstance(call, ast.Call) and (helper := self._helper(call)):
                passed = dict(zip(helper.positional, call.args, strict=False))
                passed |= {item.arg or "": item.value for item in call.keywords}
                for name in (name for name, value in passed.items() if _is_name(value, mapping)):
                    yield from helper.reads(name, given if name else given | passed.keys(), depth + 1)

    def returns(self, depth: int = 0) -> Iterator[Any]:
        """Yield each literal that it returns, with its place."""
        if isinstance(self.node, ast.Lambda):
            yield from self._values(self.node.body, depth)
            return
        waiting: list[ast.AST] = [*self.node.body]
        for node in waiting:
            if isinstance(node, ast.Return) and node.value:
                yield from self._values(node.value, depth)
            elif not isinstance(node, Definition):
                waiting += ast.iter_child_nodes(node)

    def _values(self, node: ast.expr, depth: int) -> Iterator[Any]:
        match node:
            case ast.IfExp(_, first, second):
                yield from (*self._values(first, depth), *self._values(second, depth))
            case ast.Await(inner):
                yield from self._values(inner, depth)
            case ast.Call() if depth < _MAX_DEPTH and (helper := self._helper(node)):
                yield from helper.returns(depth + 1)
            case ast.Dict(keys, values) if all(map(_text, keys)):
                items = (item.value if isinstance(item, ast.Constant) else COMPUTED for item in values)
                yield {"value": dict(zip(map(_text, keys), items, strict=True)), "place": self._place(node)}
            case ast.Constant(str() | bool() as value):
                yield {"value": value, "place": self._place(node)}
            case ast.JoinedStr():
                yield {"value": COMPUTED, "place": self._place(node)}


def behind_decorators(function: Any, positional: int) -> Any:
    """Return the function that gets a call's arguments in the end."""
    for _ in range(_MAX_DEPTH):
        try:
            inner = FunctionSource(function, unwrap=False).forwards_to(positional)
        except LookupError:
            break
        if inner is None:
            break
        function = inner
    return function


def describe(callback: Any) -> dict[str, Any]:
    """Return a callback's reads and literal returns; nothing if its source cannot be found."""
    try:
        source = FunctionSource(callback)
    except LookupError:
        return {}
    return {"reads": list(source.reads()), "returns": list(source.returns())}
