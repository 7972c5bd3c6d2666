"""Refusing the options that cannot take effect in a run."""

import os
from collections.abc import Collection
from typing import TYPE_CHECKING

import click
from click.core import ParameterSource

from ...contracts import InputError

if TYPE_CHECKING:
    from ..engine.options import Options

_FOR_SOCKET = ("login", "token_command", "headers", "ca_file")


def given(context: click.Context, names: Collection[str], source: ParameterSource) -> list[str]:
    """The flags of the named options that `source` has set."""
    return [
        item.opts[0]
        for item in context.command.params
        if item.name in names
        and context.get_parameter_source(str(item.name)) is source
        and context.params[str(item.name)] is not False
    ]


def refuse(context: click.Context, names: Collection[str], why: str) -> None:
    """Refuse the named options if they were typed. Settings serve many runs, so those only get a note."""
    if flags := given(context, names, ParameterSource.COMMANDLINE):
        raise InputError(f"{', '.join(flags)} cannot take effect: {why}")
    if flags := given(context, names, ParameterSource.DEFAULT_MAP):
        click.echo(f"Not using the settings' {', '.join(flags)}: {why}.", err=True)


def refuse_beside_route(context: click.Context, options: "Options") -> None:
    """Refuse what a gateway that is reached by `--stdio` or `--login` has no use for."""
    if options.stdio_command:
        refuse(context, _FOR_SOCKET, "the gateway is on standard input and output")
    elif options.login:
        refuse(context, ["token_command"], "the gateway is behind a login")


def refuse_empty(context: click.Context) -> None:
    """Refuse a blank value, which is what an unset variable leaves."""
    for item in context.command.params:
        value = context.params.get(str(item.name))
        texts = [text for text in (value if isinstance(value, tuple) else [value]) if isinstance(text, str)]
        if item.default != "" and any(not text.strip(", \t\r\n") for text in texts):
            name = item.opts[0] if isinstance(item, click.Option) else item.human_readable_name
            raise InputError(f"{name} is empty; is a variable unset?")


def refuse_empty_variables(context: click.Context) -> None:
    """Refuse a blank variable that stands for an option: click would take it for no option at all."""
    for item in context.command.params:
        typed = context.get_parameter_source(str(item.name)) is ParameterSource.COMMANDLINE
        if isinstance(item.envvar, str) and not typed and not os.environ.get(item.envvar, "unset").strip():
            raise InputError(f"{item.envvar} is empty; give it a value, or unset it")
