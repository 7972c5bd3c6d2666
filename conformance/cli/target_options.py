"""The options of the commands that run checks or talk to a target, and how their values are parsed."""

import math
import os
import re
import shlex
from collections.abc import Callable
from dataclasses import fields
from pathlib import Path
from typing import Any, TypeVar

import click
from click.core import ParameterSource

from ...contracts import InputError
from ...contracts.choosing import shipped_name
from ..engine.options import DISPOSABLE, RUNTIME_KINDS, UNLOCKABLE, Options
from .output import REPEAT_OUT
from .settings import read_settings
from .shared import FILE, accept_partial_option, contracts_option, out_option

F = TypeVar("F", bound=Callable[..., Any])

_DEFAULTS = Options()
_POSITIVE = click.FloatRange(min=0, min_open=True, max=1e6)
_COUNT = click.IntRange(min=1)
_HEADER = re.compile(r"([\w!#$%&'*+.^`|~-]+):\s*([ -~]*)", re.ASCII)
_NOT_REPEATED = {"only", "skip", "shard", "out", "known_failures", "write_known_failures", "wait"}


def _stack(*decorators: Callable[[Any], Any]) -> Callable[[F], F]:
    def apply(command: F) -> F:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return apply


def _a_number(_: click.Context, __: click.Parameter, value: float | None) -> float | None:
    if value is not None and math.isnan(value):  # which is inside every range
        raise click.BadParameter("nan is not a number.")
    return value


def _option(*names: str, help: str, **more: Any) -> Callable[[Any], Any]:
    default = getattr(_DEFAULTS, names[0].lstrip("-").replace("-", "_"), None)
    if isinstance(default, int | float) and not isinstance(default, bool):
        more |= {"default": default, "show_default": True}
    if isinstance(more.get("type"), click.FloatRange):
        more["callback"] = _a_number
    return click.option(*names, help=help, **more)


config_option = _option(
    "--config",
    type=FILE,
    is_eager=True,
    expose_value=False,
    callback=read_settings,
    help="Take defaults from this file, not from the project's pyproject.toml.",
)

run_options = _stack(
    out_option,
    _option("--list", "listing", is_flag=True, help="List the selected checks, and run none."),
    _option("--only", metavar="NAME,…", multiple=True, help="Run only these checks, families or operations."),
    _option("--skip", metavar="NAME,…", multiple=True, help="Leave these out. A name may hold a *."),
    _option("--shard", metavar="I/N", help="Run the I-th of N equal parts."),
    accept_partial_option,
    _option("--known-failures", type=FILE, help="Accept these failures, and fail once one passes."),
    _option("--write-known-failures", type=FILE, help="Write this run's failures to such a file."),
    config_option,
)

connection_options = _stack(
    _option("--owner", metavar="TENANT/SUBJECT", help="Whose HERMES_TESTKIT_TOKEN is, if it is not a JWT."),
    _option("--other-owner", metavar="TENANT/SUBJECT", help="Whose HERMES_TESTKIT_OTHER_TOKEN is."),
    _option(
        "--token-command",
        metavar="COMMAND",
        envvar="HERMES_TESTKIT_TOKEN_COMMAND",
        help="A shell command that prints a token. It runs again whenever the token is refused.",
    ),
    _option(
        "--other-token-command",
        metavar="COMMAND",
        envvar="HERMES_TESTKIT_OTHER_TOKEN_COMMAND",
        help="The same for the other owner.",
    ),
    _option("--header", "-H", "headers", metavar="'NAME: VALUE'", multiple=True, help="An extra header."),
    _option("--ca-file", type=FILE, help="Also trust the CA certificates in this PEM file."),
    _option("--base-path", metavar="PATH", default="", help="What comes between the URL and /v1."),
    _option("--url-for", metavar="DOCUMENT=URL", multiple=True, help="Give one contract its own host."),
    _option("--share-token", metavar="DOCUMENT", multiple=True, help="Send that host the credentials too."),
    _option(
        "--instance", metavar="ID", help="Borrow this instance. It is never stopped, patched or deleted."
    ),
    _option("--wait", type=click.FloatRange(min=0), metavar="S", help="Wait for a target that is starting."),
    _option("--timeout", type=_POSITIVE, metavar="S", help="The deadline of one call, and of one wait."),
    _option("--rate", type=_POSITIVE, metavar="N", help="At most this many requests a second."),
    contracts_option,
)

gateway_options = _stack(
    _option(
        "--login", metavar="USER", help="Log in to the gateway's dashboard, with HERMES_TESTKIT_PASSWORD."
    ),
    _option(
        "--stdio",
        "stdio_command",
        metavar="COMMAND",
        help="In place of a URL: a shell command that serves a gateway on its standard input and output.",
    ),
)

target_options = _stack(
    _option("--allow", metavar="EFFECT,…", multiple=True, help=f"Unlock any of: {', '.join(UNLOCKABLE)}."),
    _option("--disposable", is_flag=True, help="The same as --allow write,junk,exec."),
    _option(
        "--runtime",
        "runtimes",
        metavar="KIND[=IMAGE_OR_ENDPOINT]",
        multiple=True,
        help="A kind of runtime that the run may provision.",
    ),
    _option("--max-runtimes", type=_COUNT, metavar="N", help="How many runtimes may exist at once."),
    _option("--base-image", metavar="IMAGE", help="The base image of the run's image builds."),
    _option("--image-repository", metavar="NAME", help="Where those builds are pushed."),
    _option("--listen", metavar="HOST:PORT", help="Where the suite's doubles listen (default: loopback)."),
    _option("--advertise", metavar="URL", help="The URL at which the target reaches the doubles."),
    _option(
        "--model-listen",
        metavar="HOST:PORT",
        help="Host the scripted model here; point the gateway's model.base_url at http://HOST:PORT/v1. "
        "Off loopback, set HERMES_TESTKIT_MODEL_KEY.",
    ),
    _option("--seed", type=int, metavar="N", help="The seed of all generated input."),
    _option("--examples", type=_COUNT, metavar="N", help="Generated cases for each property."),
    _option(
        "--concurrency",
        type=_COUNT,
        metavar="N",
        help="How many checks run at once. The default is 8, and up to 24 on a distant control plane.",
    ),
    connection_options,
)


def selection_of(values: dict[str, Any]) -> dict[str, Any]:
    """Return the fields of `RunOptions`, from what click has parsed."""
    shard = values["shard"] and _shard(values["shard"])
    return {"only": split_names(values["only"]), "skip": split_names(values["skip"]), "shard": shard}


def build_options(**values: Any) -> Options:
    """Return options from what click has parsed and from the environment. Other keywords are passed over."""
    parsers: dict[str, Callable[[Any], Any]] = {
        "headers": lambda items: dict(map(_header, items)),
        "url_for": lambda items: dict(map(_document_url, items)),
        "runtimes": lambda items: dict(map(_runtime, items)),
        "allow": _effects,
        "only": split_names,
        "skip": split_names,
        "defects": split_names,
        "shard": _shard,
        "listen": _address,
        "model_listen": _address,
        "contracts": lambda text: shipped_name(text) or Path(text),
        "login": str.strip,
        "owner": _owner,
        "other_owner": _owner,
        "instance": str.strip,
        "base_path": str.strip,
        "base_image": str.strip,
        "image_repository": str.strip,
        "advertise": str.strip,
        "share_token": lambda items: tuple(name.lower() for name in split_names(items)),
    }
    names = {field.name for field in fields(Options)}
    given = {n: parsers.get(n, lambda v: v)(v) for n, v in values.items() if n in names and v is not None}
    if values.get("disposable"):
        given["allow"] = given.get("allow", frozenset()) | DISPOSABLE
    given.setdefault("token", os.environ.get("HERMES_TESTKIT_TOKEN", "").strip() or None)
    given.setdefault("other_token", os.environ.get("HERMES_TESTKIT_OTHER_TOKEN", "").strip() or None)
    if "login" in given:
        given.setdefault("password", os.environ.get("HERMES_TESTKIT_PASSWORD", "").strip("\r\n"))
    return Options(**given)


def refuse_unshared(options: Options) -> None:
    """Refuse `--share-token` for a contract that has no host of its own."""
    for document in options.share_token:
        if document not in options.url_for:
            raise InputError(f"--share-token {document} cannot take effect without --url-for {document}=URL")


def repeat_command(context: click.Context) -> str:
    """Return the command line as it was typed, without its selection, its secrets and its report's folder."""
    words = ["hermes-testkit", str(context.command.name)]
    for item in context.command.params:
        name = str(item.name)
        if name in _NOT_REPEATED or context.get_parameter_source(name) is not ParameterSource.COMMANDLINE:
            continue
        given = context.params.get(name, context.meta.get(name))
        for value in given if isinstance(given, tuple) else [given]:
            words += [] if isinstance(item, click.Argument) else [item.opts[0]]
            if name == "headers":
                header = _header(str(value))[0]
                words.append(f'"{header}: ${re.sub("[^A-Z0-9]", "_", header.upper())}"')
            elif name.endswith("_command"):
                words.append(f'"${name.upper()}"')
            elif value is not True:
                words.append(shlex.quote(str(value).partition("?")[0] if name == "url" else str(value)))
    return " ".join([*words, "--out", REPEAT_OUT])


def split_names(items: tuple[str, ...]) -> tuple[str, ...]:
    """Split the values of a repeated option at their commas."""
    return tuple(word.strip() for item in items for word in item.split(",") if word.strip())


def _effects(items: tuple[str, ...]) -> frozenset[str]:
    effects = frozenset(word.lower() for word in split_names(items))
    if unknown := effects - {*UNLOCKABLE}:
        raise InputError(f"--allow: {min(unknown)!r} is none of: {', '.join(UNLOCKABLE)}")
    return effects


def _owner(text: str) -> str:
    return "/".join(part.strip() for part in text.split("/", 1))


def _header(text: str) -> tuple[str, str]:
    if not (match := _HEADER.fullmatch(text.strip())):
        raise InputError("--header takes 'NAME: VALUE', in ASCII")
    if match[1].lower() == "authorization":
        raise InputError("give the token in HERMES_TESTKIT_TOKEN, not in --header")
    return match[1], match[2]


def _document_url(text: str) -> tuple[str, str]:
    document, _, url = text.strip().partition("=")
    if not url or "/" in document:
        raise InputError("--url-for takes DOCUMENT=URL")
    return document.lower(), url


def _runtime(text: str) -> tuple[str, str | None]:
    kind, _, value = text.strip().partition("=")
    if (kind := kind.lower()) not in RUNTIME_KINDS:
        raise InputError(f"--runtime: the kind must be one of: {', '.join(RUNTIME_KINDS)}")
    return kind, value or None


def _shard(text: str) -> tuple[int, int]:
    match = re.fullmatch(r"(\d{1,6})/(\d{1,6})", text.strip())
    if not match or not 1 <= int(match[1]) <= int(match[2]):
        raise InputError(f"--shard takes I/N with I from 1 to N, not {text!r}")
    return int(match[1]), int(match[2])


def _address(text: str) -> tuple[str, int]:
    host, _, port = text.strip().rpartition(":")
    if not port.isdecimal() or int(port) > 65535:
        raise InputError(f"an address to listen on is HOST:PORT, not {text!r}")
    return host.strip("[]") or "127.0.0.1", int(port)
