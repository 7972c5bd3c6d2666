"""`python -m lab.reference` writes docs/reference/ from the commands, signatures and docstrings."""

import ast
import inspect
import re
import textwrap
from collections.abc import Iterator
from types import ModuleType, SimpleNamespace
from typing import Any

import click

from hermes_testkit import conformance, mocks
from hermes_testkit.conformance.cli import pytest_plugin as checks_plugin
from hermes_testkit.conformance.cli.main import COMMANDS, main
from hermes_testkit.mocks import pytest_plugin as mock_plugin
from hermes_testkit.mocks.adapters.gateway_client import BlockingClient
from hermes_testkit.mocks.controls.control import CONTROLS
from hermes_testkit.mocks.controls.handle import MockOptions, RunningMock

from . import ROOT

FOLDER = ROOT / "docs" / "reference"
GENERATED = "This page is generated from the code by `nox -s generate`."
CONTROL_GROUPS = {
    "arrange": "Setting up objects",
    "replies": "Deciding what the mock answers",
    "steer": "Time, logins and the connection",
    "inspect": "Seeing what the client did",
}


def _row(*cells: str) -> str:
    return "| " + " | ".join(" ".join(cell.split()).replace("|", r"\|") for cell in cells) + " |"


def _table(heading: str, rows: list[str]) -> str:
    return "\n".join([_row(heading, "Meaning"), "|---|---|", *rows])


def _placeholder(param: click.Parameter) -> str:
    """Return what stands for a parameter's value. click's own wording differs between its releases."""
    if param.metavar:
        return param.metavar
    if isinstance(param.type, click.Choice):
        return "{" + "|".join(param.type.choices) + "}"
    return (
        param.type.name.upper().removesuffix(" RANGE")
        if isinstance(param, click.Option)
        else str(param.name).upper()
    )


def _argument(argument: click.Parameter) -> str:
    word = _placeholder(argument) + ("…" if argument.nargs == -1 else "")
    return word if argument.required or word.startswith("[") else f"[{word}]"


def _option_row(option: click.Option) -> str:
    names = ", ".join([*option.opts, *option.secondary_opts])
    sentences = [option.help or ""]
    if option.show_default and isinstance(option.default, str | int | float):
        sentences.append(f"The default is `{option.default}`.")
    if option.multiple and "repeat" not in sentences[0].lower():
        sentences.append("It may be repeated.")
    if variables := [option.envvar] if isinstance(option.envvar, str) else option.envvar:
        sentences.append(f"It is also read from {' or '.join(f'`{name}`' for name in variables)}.")
    return _row(f"`{names}`" if option.is_flag else f"`{names} {_placeholder(option)}`", " ".join(sentences))


def _command(name: str, command: click.Command, first_seen: dict[str, str]) -> Iterator[str]:
    """Yield a command's paragraphs. An option that an earlier command has too is only named."""
    yield f"{'#' * (2 + name.count(' '))} `{name}`"
    description = inspect.cleandoc(command.help or "")
    description = re.sub(r"\x08\n(.*?)(?=\n\n|\Z)", r"```text\n\1\n```", description, flags=re.DOTALL)
    if isinstance(command, click.Group):
        yield description
        for child, subcommand in command.commands.items():
            yield from _command(f"{name} {child}", subcommand, first_seen)
        return
    options = [param for param in command.params if isinstance(param, click.Option) and not param.hidden]
    arguments = [_argument(param) for param in command.params if isinstance(param, click.Argument)]
    yield f"```text\n{' '.join(['hermes-testkit', name, *['[OPTIONS]'][: len(options)], *arguments])}\n```"
    yield description
    rows: list[str] = []
    shared: dict[str, list[str]] = {}
    for option in options:
        row = _option_row(option)
        if (owner := first_seen.setdefault(row, name)) == name:
            rows.append(row)
        else:
            shared.setdefault(owner, []).append(f"`{max(option.opts, key=len)}`")
    if rows:
        yield _table("Option", rows)
    for owner, names in shared.items():
        yield f"As for [`{owner}`](#{owner.replace(' ', '-')}), it takes {', '.join(names)}."


def _pytest_rows() -> list[str]:
    rows: list[str] = []

    def addoption(name: str, *, help: str, metavar: str = "", **_: Any) -> None:
        rows.append(_row(f"`{f'{name} {metavar}'.strip()}`", f"{help[0].upper()}{help[1:]}."))

    parser: Any = SimpleNamespace(
        getgroup=lambda *_: SimpleNamespace(addoption=addoption),
        addini=lambda name, help, **_: addoption(f"{name} = …", help=f"in pytest's settings: {help}"),
    )
    for plugin in (mock_plugin, checks_plugin):
        plugin.pytest_addoption(parser)
    return rows


def _command_line() -> Iterator[str]:
    yield from ("# The command line", GENERATED)
    yield _table("Command", [_row(f"[`{name}`](#{name})", text) for name, text in COMMANDS.items()])
    first_seen: dict[str, str] = {}
    for name in COMMANDS:
        command = main.get_command(click.Context(main), name)
        assert command
        yield from _command(name, command, first_seen)
    yield from ("## Options of pytest", _table("Option", _pytest_rows()))


def _parsed(thing: Any) -> tuple[Any, list[str]]:
    source = textwrap.dedent(inspect.getsource(thing))
    return ast.parse(source).body[0], source.splitlines()


def _signature(name: str, function: Any) -> str:
    """Return a signature as the source spells it, with one parameter a line if it is long."""
    node, _ = _parsed(function)
    depth, parameters = 0, [""]
    for piece in ast.unparse(node.args).split(", "):
        parameters[-1] += piece
        depth += sum(map(piece.count, "([{")) - sum(map(piece.count, ")]}"))
        parameters[-1] += ", " if depth else ""
        parameters += [] if depth else [""]
    parameters = [item for item in parameters if item not in ("", "self", "cls")]
    parameters = parameters[1:] if parameters[:1] == ["/"] else parameters
    returns = ast.unparse(node.returns) if node.returns else "None"
    start = "async " if isinstance(node, ast.AsyncFunctionDef) and not node.decorator_list else ""
    end = "" if returns == "None" else f" -> {returns}"
    line = f"{start}{name}({', '.join(parameters)}){end}"
    if len(line) <= 100:
        return line
    return f"{start}{name}(\n" + "".join(f"    {item},\n" for item in parameters) + f"){end}"


def _fields(kind: type) -> Iterator[str]:
    """Yield the lines of a class's annotated fields, with their comments."""
    for base in reversed(kind.__mro__):
        if not base.__module__.startswith("hermes_testkit"):
            continue
        node, lines = _parsed(base)
        for item in node.body:
            if isinstance(item, ast.AnnAssign) and not ast.unparse(item.target).startswith("_"):
                above = lines[item.lineno - 2].strip()
                yield from [above] if above.startswith("#") else []
                text = " ".join(line.strip() for line in lines[item.lineno - 1 : item.end_lineno])
                yield re.sub(
                    r"field\(default(?:=(.*?)|_factory=(\w+))(?:, repr=False)?\)(?=$|  #)",
                    lambda found: found[1] or f"{found[2]}()",
                    text,
                )


def _members(kind: type) -> Iterator[str]:
    """Yield the public methods and properties that a class defines and documents."""
    for name, member in vars(kind).items():
        function = getattr(member, "fget", None) or getattr(member, "func", member)
        if not name.startswith("_") and inspect.isfunction(function) and function.__doc__:
            shown = name if function is not member else _signature(name, function)
            shown = " ".join(shown.split()).replace("( ", "(").replace(", )", ")")
            yield _row(f"`{shown}`", inspect.getdoc(function) or "")


def _entry(name: str, thing: Any) -> Iterator[str]:
    yield f"### `{name}`"
    if not inspect.isclass(thing):
        yield f"```text\n{_signature(name, thing)}\n```"
        yield inspect.getdoc(thing) or ""
        return
    fields = "\n".join(_fields(thing))
    if not fields and "__init__" in vars(thing):
        yield f"```text\n{_signature(name, thing.__init__)}\n```"
    yield inspect.getdoc(thing) or ""
    if fields:
        yield f"```text\n{fields}\n```"
    if members := list(_members(thing)):
        yield _table("Member", members)


def _package(package: ModuleType) -> Iterator[str]:
    yield f"## `{package.__name__}`"
    for name in package.__all__:
        yield from _entry(name, getattr(package, name))


def _python() -> Iterator[str]:
    yield from ("# The Python API", f"{GENERATED} The [controls](controls.md) have a page of their own.")
    yield from _package(mocks)
    yield "## What the fixtures and context managers give"
    for kind in (RunningMock, MockOptions, BlockingClient):
        yield from _entry(kind.__name__, kind)
    yield from _package(conformance)


def _controls() -> Iterator[str]:
    yield from ("# Controls", GENERATED)
    yield (
        "A control is a method of `hermes_mock` and `hermes_server`. From another language, send its "
        "arguments as a JSON object to `POST /__mock__/NAME`. "
        "[The guide](../guides/test-a-client.md) has examples."
    )
    groups: dict[str, list[str]] = {module: [] for module in CONTROL_GROUPS}
    for name, control in CONTROLS.items():
        groups[control.function.__module__.rpartition(".")[2]] += _entry(name, control.function)
    for module, entries in groups.items():
        yield from (f"## {CONTROL_GROUPS[module]}", *entries)


def pages() -> dict[str, str]:
    """Return the text of each page, by its file name."""
    parts = {"cli.md": _command_line(), "python.md": _python(), "controls.md": _controls()}
    return {name: "\n\n".join(filter(None, paragraphs)) + "\n" for name, paragraphs in parts.items()}


if __name__ == "__main__":
    for name, text in pages().items():
        (FOLDER / name).write_text(text, encoding="utf-8")
