"""`hermes-testkit mock`: serve the mock until interrupted."""

import asyncio
import gc
import signal
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
from click.core import ParameterSource

from ...contracts import InputError, load
from ...contracts.extensions import load_extensions
from ...mocks.backends.options import build_providers, provider_options
from ...mocks.core.settings import Settings
from ...mocks.personalities import BUILT_IN, all_overrides, find_personality
from .applicable import refuse, refuse_empty, refuse_empty_variables
from .hangup import surviving_hangup
from .shared import FILE, contracts_option, out_option
from .wrapping import WrappingCommand, client_options

if TYPE_CHECKING:
    from .mock_client import ClientUnderTest

_STDIO_OPTIONS = {
    "stdio",
    "like",
    "modules",
    "seed",
    "now",
    "contracts",
    "scenario",
    "stateless",
    "allow_hosts",
    "defects",
}


@click.command("mock", cls=WrappingCommand)
@click.option(
    "--host", default="127.0.0.1", show_default=True, help="Any but a loopback address needs a token."
)
@click.option(
    "--port", type=click.IntRange(0, 65535), default=8080, show_default=True, help="0 takes a free one."
)
@click.option(
    "--stdio",
    is_flag=True,
    help="Serve the gateway on standard input and output; with --port, all the rest too.",
)
@click.option(
    "--token",
    "tokens",
    multiple=True,
    metavar="TOKEN=TENANT/SUBJECT",
    envvar="HERMES_TESTKIT_MOCK_TOKENS",
    show_envvar=True,
    help="A bearer token and its owner. With none there is no authentication.",
)
@click.option(
    "--login",
    metavar="USER:PASSWORD",
    envvar="HERMES_TESTKIT_MOCK_LOGIN",
    show_envvar=True,
    help="Put the gateway behind the dashboard's login: its socket then takes tickets, not tokens.",
)
@click.option(
    "--allow-origin",
    "allow_origins",
    multiple=True,
    metavar="ORIGIN",
    help="A web origin that may use the gateway, besides local pages and apps.",
)
@click.option("--oidc-issuer", metavar="URL", help="Take JWTs of this issuer as bearer tokens.")
@click.option("--oidc-audience", metavar="TEXT", help="The audience that a JWT must name.")
@click.option("--oidc-jwks", metavar="URL_OR_FILE", help="The issuer's keys.")
@click.option(
    "--like",
    metavar="NAME",
    default="contract",
    show_default=True,
    help=f"Keep every promise, or depart from them as a real release does: {', '.join(BUILT_IN)}.",
)
@click.option("--load", "modules", multiple=True, metavar="MODULE", help="Take personalities from a module.")
@click.option("--seed", type=int, default=0, show_default=True, help="Ids and generated replies follow it.")
@click.option("--now", metavar="ISO_TIME", help="Start the clock there, and move it only by `advance`.")
@contracts_option
@click.option(
    "--scenario", type=click.Path(path_type=Path), help="A YAML or JSON file of controls to start with."
)
@click.option(
    "--store",
    default="memory",
    metavar="URL",
    envvar="HERMES_TESTKIT_STORE",
    show_envvar=True,
    help="memory (the default), sqlite:///PATH or postgresql://…",
)
@click.option("--stateless", is_flag=True, help="Generate every reply from the contracts, and keep no state.")
@click.option("--secret", "secrets", multiple=True, metavar="NAME=VALUE", help="What a secretRef stands for.")
@click.option(
    "--allow-host",
    "allow_hosts",
    multiple=True,
    metavar="HOST",
    help="A host or network that callbacks may go to, besides loopback.",
)
@click.option("--public-url", metavar="URL", help="Where runtimes reach the mock, if not at its own address.")
@click.option("--defect", "defects", multiple=True, metavar="NAME", help="Seed a defect, or one departure.")
@click.option("--variant", is_flag=True, help="Make other permitted choices where the contracts are silent.")
@click.option("--list-defects", is_flag=True, help="List what --defect takes, and exit.")
@click.option("--replay", type=FILE, help="Answer from a file that `proxy --record` wrote.")
@client_options
@out_option
@provider_options
def command(
    host: str,
    port: int,
    stdio: bool,
    scenario: Path | None,
    list_defects: bool,
    modules: tuple[str, ...],
    **options: Any,
) -> None:
    """Serve a mock control plane, a gateway at /api/ws and a model at /v1, with controls under /__mock__/.

    Once it answers, the first line of standard output is its address; with --stdio, that of
    standard error.

    With COMMAND, it runs that against a free port, with HERMES_TESTKIT_URL and HERMES_TESTKIT_GATEWAY_URL
    set, and reports on the client. It exits with COMMAND's code, or if that is 0, with 1 for a broken rule
    and 3 if no call came.
    """
    context = click.get_current_context()
    _refuse_idle_options(context)
    about_client = {name: options.pop(name) for name in ("wrapped", "out", "waive", "fail_under", "replay")}
    load_extensions(modules)
    if list_defects:
        return _list_defects()
    options["like"] = find_personality(options["like"]).name
    settings = _settings(**options)
    from ...mocks.adapters.server import new_loop

    client = None
    if about_client["wrapped"] or about_client["waive"] or about_client["replay"]:
        from .mock_client import ClientOptions, ClientUnderTest

        client = ClientUnderTest(ClientOptions(**about_client), settings)
    if about_client["wrapped"] and context.get_parameter_source("port") is ParameterSource.DEFAULT:
        port = 0
    with asyncio.Runner(loop_factory=new_loop) as runner:
        runner.run(_serve(settings, (host, port) if _listens(context) else None, scenario, stdio, client))
    if client:
        context.exit(client.finish())


def _listens(context: click.Context) -> bool:
    return not context.params["stdio"] or context.get_parameter_source("port") is ParameterSource.COMMANDLINE


def _refuse_idle_options(context: click.Context) -> None:
    """Refuse an option that the others leave with no effect."""
    values = context.params
    if values["list_defects"]:
        refuse(context, values.keys() - {"list_defects", "modules"}, "--list-defects only prints")
    if not _listens(context):
        refuse(context, values.keys() - _STDIO_OPTIONS, "--stdio without --port serves only the gateway")
    if not values["wrapped"]:
        refuse(context, ["out", "fail_under"], "there is no -- COMMAND to report on")
    elif values["stdio"] or values["list_defects"]:
        raise InputError("-- COMMAND cannot take effect: it goes with neither --stdio nor --list-defects")
    if values["stateless"]:
        refuse(context, ["store", "providers", "secrets"], "--stateless keeps no state")
    kinds = {text.partition("=")[0] for text in values["providers"]}
    if "process" not in kinds:
        refuse(context, ["runtime_root"], "there is no --provider process")
    if "kubernetes" not in kinds:
        refuse(context, ["runtime_namespace", "bridge_image"], "there is no --provider kubernetes")
    refuse_empty(context)
    refuse_empty_variables(context)


def _settings(
    tokens: tuple[str, ...],
    secrets: tuple[str, ...],
    login: str | None,
    contracts: str | None,
    stateless: bool,
    providers: tuple[str, ...],
    runtime_root: Path,
    runtime_namespace: str,
    bridge_image: str | None,
    **same: Any,
) -> Settings:
    owners = {}
    for text in tokens:
        token, _, owner = text.rpartition("=")
        tenant, _, subject = owner.partition("/")
        if not (token and tenant and subject):
            raise InputError("write --token as TOKEN=TENANT/SUBJECT")
        if owners.setdefault(token, (tenant, subject)) != (tenant, subject):
            raise InputError("--token gives one token two owners")
    values: dict[str, str] = {}
    for text in secrets:
        name, equals, value = text.partition("=")
        if not (name and equals):
            raise InputError("write --secret as NAME=VALUE")
        if values.setdefault(name, value) != value:
            raise InputError(f"--secret gives {name} two values")
    user, _, password = (login or "").partition(":")
    authenticated = bool(tokens or same["oidc_issuer"])
    return Settings(
        tokens=owners,
        secrets=values,
        login=None if login is None else (user, password),
        contracts=load(contracts) if contracts else None,
        stateful=not stateless,
        providers=build_providers(
            providers, runtime_root, runtime_namespace, bridge_image, authenticated=authenticated
        ),
        **same,
    )


async def _serve(
    settings: Settings,
    where: tuple[str, int] | None,
    scenario_file: Path | None,
    stdio: bool,
    client: "ClientUnderTest | None",
) -> None:
    from ...mocks.adapters.server import address, allow_many_files, bind, listening, require_token
    from ...mocks.adapters.stdio import serve_stdio
    from ...mocks.controls.workspaces import Workspaces
    from ...mocks.core.environment import IN_PROCESS_URL
    from ...mocks.gateway.transports.websocket import HOW_TO_GET_A_TICKET

    scenario = None
    if scenario_file:
        from ...mocks.controls.scenario import read_scenario

        scenario = read_scenario(scenario_file)
    if where is None:
        async with Workspaces(settings, IN_PROCESS_URL, scenario) as workspaces:
            return await serve_stdio(workspaces.mock)
    require_token(settings, where[0])
    allow_many_files()
    # By default, what each of many waiting clients holds counts as old, and sets off full collections.
    gc.set_threshold(50_000)
    stop, loop = asyncio.Event(), asyncio.get_running_loop()

    def end(*_: object) -> None:
        loop.call_soon_threadsafe(stop.set)

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, end)
    with surviving_hangup(end), bind(*where) as listener:
        async with (
            Workspaces(settings, address(listener), scenario, client and client.prepare) as workspaces,
            listening(workspaces, listener),
        ):
            click.echo(workspaces.url, err=stdio)
            served = workspaces.mock.env.contracts
            counts = f"{len(served.operations)} operations, {len(served.methods)} methods"
            click.echo(f"{counts}, like {settings.like}, authentication: {settings.authentication}", err=True)
            click.echo(
                f"gateway: ws{workspaces.url[4:]}/api/ws  controls: {workspaces.url}/__mock__/openapi.json",
                err=True,
            )
            if settings.login:
                click.echo(f"each gateway socket needs a ticket: {HOW_TO_GET_A_TICKET}", err=True)
            if stdio:
                workspaces.on_stdio = True
                workspaces.mock.env.spawn(serve_stdio(workspaces.mock)).add_done_callback(end)
            await (client.run(workspaces.url, stop) if client else stop.wait())


def _list_defects() -> None:
    for item in sorted(all_overrides().values(), key=lambda item: (item.kind, item.name)):
        click.echo(f"{item.name}\t{item.kind}\t{item.summary}")
