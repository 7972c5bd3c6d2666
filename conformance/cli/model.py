"""`hermes-testkit model`."""

import os
import shlex
from typing import Any
from urllib.parse import quote, urlsplit

import click

from ...contracts import InputError, pinned
from ..engine.options import RunOptions
from .output import REPEAT_OUT, ReportingCommand
from .shared import FILE
from .target_options import run_options, selection_of


@click.command("model", cls=ReportingCommand)
@click.argument("url", required=False, envvar="OPENAI_BASE_URL")
@click.option("--model", metavar="NAME", envvar="OPENAI_MODEL", show_envvar=True, help="The name to ask for.")
@click.option("--cases", type=FILE, multiple=True, help="Add the cases in this YAML or JSON file.")
@click.option(
    "--timeout",
    type=click.FloatRange(min=0, min_open=True, max=1e6),
    default=120,
    show_default=True,
    metavar="S",
    help="The deadline of one request.",
)
@click.option(
    "--reasoning-echo", is_flag=True, help="Send reasoning back, as model.reasoning_echo makes Hermes do."
)
@click.option("--ca-file", type=FILE, help="Also trust the CA certificates in this PEM file.")
@run_options
def command(url: str | None, model: str | None, **values: Any) -> None:
    """Check an OpenAI-compatible endpoint for Hermes-class tool calling. No call is ever executed.

    URL is the API's base, such as http://127.0.0.1:8080/v1, or else OPENAI_BASE_URL. The key comes from
    OPENAI_API_KEY. A run makes about 75 requests.

    Exit codes: 0 no `must` check failed or was blocked; 1 one failed; 2 the run could not be made;
    3 none failed, but one was blocked.
    """
    from ..engine.selection import select
    from ..suites.model.run import ModelOptions, ModelRunner
    from ..suites.model.suite import model_suite
    from .running import list_checks, run_and_exit

    suite, selection = model_suite(values["cases"]), selection_of(values)
    if values["listing"]:
        return list_checks(select(suite, pinned(), RunOptions(**selection)))
    url, model = _base_url(url), (model or "").strip()
    if not model:
        raise InputError("name the model with --model or OPENAI_MODEL")
    options = ModelOptions(
        url, model, _key_for(url), values["timeout"], values["ca_file"], values["reasoning_echo"], **selection
    )
    runner = ModelRunner(options, suite)
    runner.command += " " + shlex.join([*_repeated(values), "--out", REPEAT_OUT])
    run_and_exit(runner, values)


def _base_url(url: str | None) -> str:
    """Return the API's base URL. It is not quoted in an error, since it may hold a key."""
    from ..safety.guard import origin

    if not (url := (url or "").strip()):
        raise InputError("give the endpoint's URL, or set OPENAI_BASE_URL")
    if origin(url) is None or not url.lower().startswith("http"):
        raise InputError("the URL must start with http:// or https://, and name a host")
    parts = urlsplit(url)
    if "@" in parts.netloc or parts.query:
        raise InputError("leave credentials and the query out of the URL: use OPENAI_API_KEY")
    return parts._replace(path=quote(parts.path.rstrip("/"), safe="/%:@"), fragment="").geturl()


def _key_for(url: str) -> str | None:
    """Return the key. One that the environment pairs with one server is not sent to another."""
    from ..clients.credentials import Credential
    from ..safety.guard import origin

    key, home = (os.environ.get(name, "").strip() for name in ("OPENAI_API_KEY", "OPENAI_BASE_URL"))
    if key and home and origin(home) != origin(url):
        click.echo("OPENAI_API_KEY is not sent, since OPENAI_BASE_URL names another server.", err=True)
        return None
    return Credential(key, None, lambda _: None).token


def _repeated(values: dict[str, Any]) -> list[str]:
    words = [word for file in values["cases"] for word in ("--cases", str(file))]
    words += ["--ca-file", str(values["ca_file"])] if values["ca_file"] else []
    words += ["--reasoning-echo"] if values["reasoning_echo"] else []
    return words + (["--timeout", f"{values['timeout']:g}"] if values["timeout"] != 120 else [])
