"""Defaults for a command's options, from pyproject.toml."""

import os
import re
import tomllib
from collections.abc import Collection, Iterator
from difflib import SequenceMatcher
from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

from ...contracts import InputError
from ...contracts.documents import read_text
from .applicable import given

_HAVE_SETTINGS = ("check", "verify", "model", "plugin", "cleanup")
_TYPED_ONLY = ("config", "list", "plan", "claims-schema")  # as defaults, these would check nothing and exit 0
_TYPED_ONLY += ("stdio",)  # what the settings allow on one command must not reach another
_NAME_OR_PATH = ("plugin", "hermes")
_IN_PLACE_OF_URL = ("like", "stdio_command")

# What a table grants to its own target, or sends to it as a credential.
_FOR_ONE_TARGET = ("allow", "disposable", "runtimes", "instance", "headers", "share_token", "url_for")
_FOR_ONE_TARGET += ("token_command", "other_token_command", "login")


def read_settings(context: click.Context, _: click.Parameter, file: Path | None) -> None:
    """Take the defaults of a command from the table `tool.hermes-testkit.<command>`."""
    context.meta["config"] = file
    command = str(context.command.name)
    known = {name.lstrip("-"): item for item in context.command.params for name in item.opts}
    for candidate in [file] if file else _project_files(context.obj or Path.cwd()):
        if tables := _tables(candidate, command, known):
            file, own = candidate, _spelled(tables.get(command))
            break
    else:
        own = {}
    if file is None:
        return
    if not own and context.meta["config"]:
        raise InputError(f"{file}: it has no settings under [tool.hermes-testkit.{command}]")
    context.default_map = {}
    for key, value in own.items():
        if key in _TYPED_ONLY:
            raise InputError(f"{file}: {key} is no setting; give --{key} on the command line")
        if key not in known:
            raise InputError(f"{file}: `{command}` has no setting {key!r}; see its --help")
        option = known[key]
        values = value if isinstance(value, list) else [value]
        if isinstance(value, dict) or (len(values) != 1 and not option.multiple):
            raise InputError(f"{file}: {key} takes {'a list' if option.multiple else 'one value'}")
        texts = [_as_typed(str(value), option, file.parent) for value in values]
        context.default_map[str(option.name)] = texts if option.multiple else texts[0]


def _as_typed(text: str, option: click.Parameter, folder: Path) -> str:
    """Return a setting as it would be typed here: a path is relative to the settings' folder."""
    is_path = isinstance(option.type, click.Path)
    if option.name in _NAME_OR_PATH and folder != Path():
        is_path = text.startswith(".") or os.path.exists(folder / text)
    return str(folder / text) if is_path else text


def _project_files(start: Path) -> Iterator[Path]:
    """Each pyproject.toml from a folder up to the root of its repository, the nearest first."""
    for folder in (start, *start.parents):
        if (file := folder / "pyproject.toml").is_file():
            yield Path(os.path.relpath(file))  # paths made from it end up in reports
        if (folder / ".git").exists():
            return


def _tables(file: Path, command: str, options: Collection[str]) -> dict[str, Any]:
    """The file's tables by command. A misplaced one is refused, or the run would check the embedded mock."""
    try:
        document = _spelled(tomllib.loads(read_text(file)))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(f"{file}: not TOML: {error}") from None
    right = f"tool.hermes-testkit.{command}"
    for path, table in _other_tables(document):
        name = ".".join(path)
        found, wanted = (re.sub(r"\W", "", text[:100]) for text in (name, right))
        if SequenceMatcher(None, found, wanted).ratio() >= 0.75 and not table.keys().isdisjoint(options):
            raise InputError(f"{file}: [{name}] is not read; settings go under [{right}]")
    tables = _spelled(_spelled(document.get("tool")).get("hermes-testkit"))
    for name, table in tables.items():
        if name not in _HAVE_SETTINGS or not isinstance(table, dict):
            raise InputError(
                f"{file}: {name!r} is no command's table; settings go under [{right}], "
                f"and only {', '.join(_HAVE_SETTINGS)} have any"
            )
    return tables


def _other_tables(
    table: dict[str, Any], path: tuple[str, ...] = ()
) -> Iterator[tuple[tuple[str, ...], dict[str, Any]]]:
    """The tables outside `tool.hermes-testkit`, as deep as a mistyped name of ours can lie."""
    for key, value in table.items():
        if isinstance(value, dict) and len(path) < 4 and (*path, key) != ("tool", "hermes-testkit"):
            yield (*path, key), _spelled(value)
            yield from _other_tables(_spelled(value), (*path, key))


def _spelled(table: Any) -> dict[str, Any]:
    """A table with its keys spelled as options are."""
    items = table.items() if isinstance(table, dict) else ()
    return {key.lower().replace("_", "-"): value for key, value in items}


def confine_settings(context: click.Context, argument: click.Parameter, target: str | None) -> str | None:
    """Drop what the settings allow on their own URL or plugin, if the command line names another target."""
    defaults, target, name = context.default_map or {}, target and target.strip(), str(argument.name)
    if not target or context.resilient_parsing:
        return target
    is_replaced = bool(
        context.get_parameter_source(name) is ParameterSource.DEFAULT_MAP
        and given(context, _IN_PLACE_OF_URL, ParameterSource.COMMANDLINE)
    )
    if is_replaced or defaults.get(name, target).rstrip("/") != target.rstrip("/"):
        dropped = [item for item in context.command.params if item.name in _FOR_ONE_TARGET]
        flags = ["URL"] * is_replaced + [it.opts[0] for it in dropped if defaults.pop(str(it.name), None)]
        if flags:
            what = "target" if is_replaced else "URL" if name == "url" else name
            click.echo(f"The settings are for another {what}; not using their {', '.join(flags)}.", err=True)
    return None if is_replaced else target
