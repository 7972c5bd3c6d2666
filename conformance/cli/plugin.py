"""`hermes-testkit plugin`."""

import json
import math
from typing import Any

import click

from ...contracts import pinned
from ..engine.options import RunOptions
from .applicable import refuse
from .output import ReportingCommand
from .settings import confine_settings
from .shared import FILE
from .target_options import repeat_command, run_options, selection_of


@click.command("plugin", cls=ReportingCommand)
@click.argument("plugin", metavar="NAME_OR_PATH", required=False, callback=confine_settings)
@click.option("--claims", type=FILE, help="Also check the promises in this YAML or JSON file.")
@click.option(
    "--hermes",
    metavar="PYTHON",
    help="The Python or virtual environment of your own Hermes, which is left as it is.  "
    "[default: hermes-agent==0.19.0, installed in a cache]",
)
@click.option("--with", "extras", metavar="REQUIREMENT", multiple=True, help="Install this package too.")
@click.option(
    "--timeout",
    type=click.FloatRange(0, 3600, min_open=True),
    default=30.0,
    show_default=True,
    metavar="S",
    help="How long the plugin may take to load, or over one hook or tool call.",
)
@click.option(
    "--allow",
    type=click.Choice(["external"], case_sensitive=False),
    help="Let the plugin connect to other hosts than the run's own doubles.",
)
@run_options
@click.option("--claims-schema", is_flag=True, help="Print the JSON Schema of a claims file.")
def command(**values: Any) -> None:
    """Check a plugin in the real Hermes loader.

    NAME is a PyPI requirement or a plugin that is already installed. PATH is a directory plugin, a source
    project or a wheel.

    THIS RUNS THE PLUGIN'S CODE, with your user's rights. It gets a throwaway home and none of your
    environment's keys, but that is no sandbox.

    Exit codes: 0 no `must` check failed or was blocked; 1 one failed; 2 the run could not be made;
    3 none failed, but one was blocked.
    """
    import msgspec

    from ..engine.selection import select
    from ..suites.plugin.checks import suite
    from ..suites.plugin.claims import VERSION, Claims, read_claims
    from ..suites.plugin.run import PluginOptions, PluginRunner
    from .running import list_checks, run_and_exit

    claims = read_claims(values["claims"]) if values["claims"] else Claims(version=VERSION)
    if values["claims_schema"]:
        refuse(click.get_current_context(), values.keys() - {"claims_schema"}, "--claims-schema only prints")
        click.echo(json.dumps(msgspec.json.schema(Claims), indent=1))
        return
    if values["listing"]:
        return list_checks(select(suite, pinned(), RunOptions(**selection_of(values))))
    if not values["plugin"]:
        raise click.UsageError("name the plugin: a requirement, an installed plugin or a path")
    if math.isnan(values["timeout"]):
        raise click.UsageError("--timeout must be a number of seconds")
    options = PluginOptions(
        values["plugin"],
        claims,
        values["hermes"],
        values["extras"],
        values["timeout"],
        external=bool(values["allow"]),
        **selection_of(values),
    )
    runner = PluginRunner(options)
    runner.command = repeat_command(click.get_current_context())
    run_and_exit(runner, values)
