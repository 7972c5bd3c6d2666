"""Defaults for a command's options, from pyproject.toml."""

import tomllib
from pathlib import Path
from typing import Any

import click

from ...contracts import InputError
from ...contracts.documents import read_text
from ..cli import COMMANDS

# What a table grants to its own target, or sends to it as a credential.
_FOR_ONE_TARGET = ("allow", "disposable", "runtimes", "instance", "headers", "share_token", "url_for")
_FOR_ONE_TARGET += ("token_command", "other_token_command")


def read_settings(context: click.Context, _: click.Parameter, file: Path | None) -> None:
    """Take the defaults of a command from the table `tool.hermes-testkit.<command>`."""
    context.meta["config"] = file
    if file is None and not (file := Path("pyproject.toml")).exists():
        return
    own = _table(file, str(context.command.name))
    if not own and context.meta["config"]:
        raise InputError(f"{file}: it has no settings under [tool.hermes-testkit.{context.command.name}]")
    known = {name.lstrip("-"): item for item in context.command.params for name in item.opts}
    context.default_map = {}
    for key, value in own.items():
        if key not in known or key == "config":
            raise InputError(f"{file}: `{context.command.name}` has no setting {key!r}; see its --help")
        option = known[key]
        values = value if isinstance(value, list) else [value]
        if isinstance(value, dict) or (len(values) != 1 and not option.multiple):
            raise InputError(f"{file}: {key} takes {'a list' if option.multiple else 'one value'}")
        texts = [str(file.parent / str(v) if isinstance(option.type, click.Path) else v) for v in values]
        context.default_map[str(option.name)] = texts if option.multiple else texts[0]


def _table(file: Path, command: str) -> dict[str, Any]:
    """A misplaced `url` must not be passed over: the run would check the embedded mock, and pass."""
    try:
        tables = _spelled(tomllib.loads(read_text(file)))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(f"{file}: not TOML: {error}") from None
    tables = _spelled(_spelled(tables.get("tool")).get("hermes-testkit"))
    for name, table in tables.items():
        if name not in COMMANDS or not isinstance(table, dict):
            raise InputError(
                f"{file}: {name!r} is no command's table; settings go under [tool.hermes-testkit.{command}]"
            )
    return _spelled(tables.get(command))


def _spelled(table: Any) -> dict[str, Any]:
    """A table with its keys spelled as options are."""
    items = table.items() if isinstance(table, dict) else ()
    return {key.lower().replace("_", "-"): value for key, value in items}


def confine_settings(context: click.Context, _: click.Parameter, url: str | None) -> str | None:
    """The callback of a URL argument: what a file allows on its own `url` is not allowed on another."""
    defaults = context.default_map or {}
    if url and defaults.get("url", url).rstrip("/") != url.rstrip("/"):
        dropped = [item for item in context.command.params if item.name in _FOR_ONE_TARGET]
        if names := [item.opts[0] for item in dropped if defaults.pop(str(item.name), None)]:
            click.echo(f"The settings are for another URL; not using their {', '.join(names)}.", err=True)
    return url
