"""`hermes-testkit model`."""

import asyncio
import os
import shlex
import signal
from collections.abc import Coroutine
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import quote, urlsplit

import click

from ...contracts import InputError
from .hangup import surviving_hangup
from .output import REPEAT_OUT, ReportingCommand, make_out
from .shared import accept_partial_option, out_option, print_checks, require_evidence

T = TypeVar("T")

_FILE = click.Path(dir_okay=False, path_type=Path)


@click.command("model", cls=ReportingCommand)
@click.argument("url", required=False, envvar="OPENAI_BASE_URL")
@click.option("--model", metavar="NAME", envvar="OPENAI_MODEL", show_envvar=True, help="The name to ask for.")
@click.option("--cases", "files", type=_FILE, multiple=True, help="Add the cases in this YAML or JSON file.")
@click.option("--only", metavar="NAME,…", multiple=True, help="Run only these checks or families.")
@click.option("--skip", metavar="NAME,…", multiple=True, help="Leave out these checks or families.")
@click.option("--list", "listing", is_flag=True, help="List the selected checks, and run none.")
@out_option
@click.option(
    "--timeout",
    type=click.FloatRange(min=0, min_open=True, max=1e6),
    default=120,
    show_default=True,
    metavar="S",
    help="The deadline of one request.",
)
@click.option("--ca-file", type=_FILE, help="Also trust the CA certificates in this PEM file.")
@accept_partial_option
def command(url: str | None, model: str | None, **values: Any) -> None:
    """Check an OpenAI-compatible endpoint for Hermes-class tool calling. No call is ever executed.

    URL is the API's base, such as http://127.0.0.1:8080/v1, or else OPENAI_BASE_URL. The key comes from
    OPENAI_API_KEY. A run makes about 75 requests.

    Exit codes: 0 no `must` check failed or was blocked; 1 one failed; 2 the run could not be made;
    3 none failed, but one was blocked.
    """
    from ..engine.outcome import finish
    from ..suites.model.run import ModelOptions, run_model, score
    from ..suites.model.suite import Plan
    from .summary import progress
    from .target_options import split_names

    plan = Plan(values["files"], split_names(values["only"]), split_names(values["skip"]))
    if values["listing"]:
        checks = [case.check for case in plan.chosen]
        checks += [
            check for check in plan.suite.checks.values() if not check.body and check not in plan.muted
        ]
        return print_checks(checks)

    url, model = _base_url(url), (model or "").strip()
    if not model:
        raise InputError("name the model with --model or OPENAI_MODEL")
    repeat = shlex.join(
        ["hermes-testkit", "model", url, "--model", model, *_repeated(values), "--out", REPEAT_OUT]
    )
    settings = ModelOptions(url, model, _key_for(url), values["timeout"], values["ca_file"], repeat)
    click.get_current_context().with_resource(surviving_hangup(lambda: signal.raise_signal(signal.SIGTERM)))
    make_out(values["out"])
    with progress(len(plan.chosen)) as on_done:
        report = asyncio.run(_until_terminated(run_model(settings, plan, on_done)))
    if report.stopped and not report.ids("passed") and not report.failed:
        raise InputError(report.stopped + "".join(f" (try {c.unlock})" for c in report.checks if c.unlock))
    require_evidence(report, plan.suite)
    code = finish(report, values["out"], values["accept_partial"])
    click.echo(score(report))
    raise click.exceptions.Exit(code)


async def _until_terminated(work: Coroutine[Any, Any, T]) -> T:
    """SIGTERM cancels the work, as asyncio has SIGINT do."""
    task = asyncio.create_task(work)
    before = signal.signal(signal.SIGTERM, lambda *_: task.get_loop().call_soon_threadsafe(task.cancel))
    try:
        return await task
    finally:
        signal.signal(signal.SIGTERM, before)


def _base_url(url: str | None) -> str:
    """The URL is not quoted in an error, since it may hold a key."""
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
    """A key that the environment pairs with one server is not sent to another."""
    from ..clients.credentials import Credential
    from ..safety.guard import origin

    key, home = (os.environ.get(name, "").strip() for name in ("OPENAI_API_KEY", "OPENAI_BASE_URL"))
    if key and home and origin(home) != origin(url):
        click.echo("OPENAI_API_KEY is not sent, since OPENAI_BASE_URL names another server.", err=True)
        return None
    return Credential(key, None, lambda _: None).token


def _repeated(values: dict[str, Any]) -> list[str]:
    words = [word for file in values["files"] for word in ("--cases", str(file))]
    words += ["--ca-file", str(values["ca_file"])] if values["ca_file"] else []
    return words + (["--timeout", f"{values['timeout']:g}"] if values["timeout"] != 120 else [])
