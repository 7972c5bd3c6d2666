"""`hermes-testkit verify`."""

from dataclasses import fields
from typing import Any

import click

from ...contracts import InputError, pinned, read_document
from ..engine.options import Options
from ..suites.deployment.setup import ENVIRONMENTS, KINDS, Setup
from .applicable import refuse
from .output import ReportingCommand
from .settings import confine_settings
from .shared import FILE
from .target_options import build_options, refuse_unshared, repeat_command, run_options, target_options

_SECONDS = click.FloatRange(min=0, min_open=True, max=1e6)
# Options of `check` that mean nothing here.
_UNUSED = {"instance", "examples", "concurrency", "base_image", "image_repository", "max_runtimes", "seed"}


@click.command("verify", cls=ReportingCommand)
@click.argument("environment", type=click.Choice(ENVIRONMENTS, case_sensitive=False))
@click.argument("url", required=False, callback=confine_settings)
@run_options
@click.option("--no-observer", is_flag=True, help="Use only the API.")
@click.option(
    "--start-timeout",
    type=_SECONDS,
    default=Setup.start_timeout,
    show_default=True,
    metavar="S",
    help="The deadline of a start, a restart or a turn.",
)
@click.option(
    "--settle",
    type=_SECONDS,
    default=Setup.settle,
    show_default=True,
    metavar="S",
    help="How long the observer waits to see a change.",
)
@click.option("--context", metavar="NAME", help="kubernetes: the kubeconfig context to observe.")
@click.option("--namespace", metavar="NAME", help="kubernetes: ask for this namespace.")
@click.option(
    "--model-url", metavar="URL", help="The URL, ending in /v1, at which a runtime reaches --model-listen."
)
@click.option(
    "--model-config",
    "model_file",
    type=FILE,
    help="Use your own model: a YAML or JSON file of profile settings. Needs --allow model.",
)
@click.option(
    "--dsn",
    metavar="URL",
    envvar=["HERMES_TESTKIT_DSN", "EDITH_DATABASE_URL"],
    show_envvar=True,
    help="postgres: the database to observe, read-only.",
)
@click.option("--replica", metavar="URL", help="postgres: a second replica of the control plane.")
@click.option(
    "--restart-control-plane",
    "restart_control_plane_command",
    metavar="COMMAND",
    help="postgres: a shell command that restarts the control plane.",
)
@click.option(
    "--restart-database",
    "restart_database_command",
    metavar="COMMAND",
    help="postgres: a shell command that restarts the database.",
)
@target_options
def command(**values: Any) -> None:
    """Verify a deployment: drive its API, and observe its processes, engine, cluster or database.

    docker and kubernetes need the image to run, as in --runtime container=IMAGE. Killing the runtime
    and rehearsing a failed start need --allow exec. Tokens and exit codes are those of `check`.
    """
    from ..engine.selection import select
    from ..suites.deployment.checks import suite_for
    from ..suites.deployment.run import DeploymentRunner
    from .running import list_checks, run_and_exit

    context, options = click.get_current_context(), build_options(**values)
    _refuse_unused(context, options)
    if values["listing"]:
        return list_checks(select(suite_for(values["environment"]), pinned(), options), in_run_order=True)
    runner = DeploymentRunner(options, _setup(values))
    runner.command = repeat_command(context)
    run_and_exit(runner, values, has_ledger=True)


command.params = [parameter for parameter in command.params if parameter.name not in _UNUSED]


def _refuse_unused(context: click.Context, options: Options) -> None:
    """Refuse the options that this environment, or another option, leaves without effect."""
    values = context.params
    environment = values["environment"]
    unused = [] if environment == "kubernetes" else ["context", "namespace"]
    if environment == "postgres":
        unused += ["model_url", "model_file", "model_listen"]
    else:
        unused += ["dsn", "replica", "restart_control_plane_command", "restart_database_command"]
        if options.runtimes.keys() - {KINDS[environment]}:
            refuse(context, ["runtimes"], f"verify {environment} starts only {KINDS[environment]} runtimes")
    refuse(context, unused, f"the environment is {environment}")
    if values["no_observer"]:
        refuse(context, ["context", "dsn"], "there is no observer")
    if values["model_file"]:
        refuse(context, ["model_url", "model_listen"], "--model-config takes the scripted model's place")
    refuse_unshared(options)


def _setup(values: dict[str, Any]) -> Setup:
    given = {field.name: values[field.name] for field in fields(Setup) if field.name in values}
    if file := values["model_file"]:
        given["model_config"] = read_document(file)
        if not isinstance(given["model_config"], dict):
            raise InputError(f"{file}: profile settings are a mapping, such as `model: {{default: NAME}}`")
    return Setup(observe=not values["no_observer"], **given)
