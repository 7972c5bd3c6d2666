"""The mock gateway behind Hermes's own command line: a runtime that starts in a fraction of a second.

`python -m hermes_testkit.mocks.adapters.hermes_command serve --host H --port P` takes its credentials from
the same variables as Hermes. Of its state, only the list of profiles outlives it, in HERMES_HOME.
"""

import asyncio
import os
import secrets
import signal
from collections.abc import Mapping
from pathlib import Path

import click

from ..core.messages import Request, Response, Socket
from ..core.settings import Settings
from ..mock import Mock
from .server import bind, listening

# As Hermes does, it calls the MCP servers that it is given, which a lab has on private addresses.
PRIVATE = ("10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "host.docker.internal")


class StandIn:
    """A mock's gateway alone, behind Hermes's token or its login, with profiles that are saved."""

    def __init__(self, environment: Mapping[str, str]) -> None:
        token = environment.get("HERMES_DASHBOARD_SESSION_TOKEN") or secrets.token_urlsafe(24)
        user, password = (
            environment.get(f"HERMES_DASHBOARD_BASIC_AUTH_{part}") for part in ("USERNAME", "PASSWORD")
        )
        login = (user, password) if user and password else None
        self.profiles = Path(environment["HERMES_HOME"], "profiles")
        self.mock = Mock(Settings(tokens={token: ("local", "local")}, login=login, allow_hosts=PRIVATE))

    async def restore(self) -> None:
        connection = self.mock.gateway.connect()
        for folder in self.profiles.glob("*"):
            await connection.request("profiles.create", {"name": folder.name})
        connection.close()

    def save(self) -> None:
        names = set(self.mock.gateway.home.profiles) - {"default"}
        for name in names:
            (self.profiles / name).mkdir(parents=True, exist_ok=True)
        for folder in self.profiles.glob("*"):
            if folder.name not in names:
                folder.rmdir()

    async def handle(self, request: Request) -> Response:
        if request.path.startswith(("/api/", "/auth/")):
            return await self.mock.dispatch(request)
        return Response(401, {"detail": "Unauthorized"})

    async def open_socket(self, request: Request, socket: Socket) -> None:
        await self.mock.open_socket(request, _Saving(socket, self))


class _Saving:
    """A socket that saves the profiles before each frame goes out, so that a kill loses none."""

    def __init__(self, socket: Socket, standin: StandIn) -> None:
        self._socket, self._standin = socket, standin

    async def accept(self) -> None:
        await self._socket.accept()

    async def receive(self) -> str | bytes | None:
        return await self._socket.receive()

    async def send(self, text: str) -> None:
        self._standin.save()
        await self._socket.send(text)

    async def close(self, code: int = 1000) -> None:
        await self._socket.close(code)


async def _serve(host: str, port: int) -> None:
    standin, stopping = StandIn(os.environ), asyncio.Event()
    asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, stopping.set)
    async with standin.mock:
        await standin.restore()
        with bind(host, port) as listener:
            async with listening(standin, listener):
                await stopping.wait()


@click.command()
@click.version_option("mock gateway")
@click.argument("command", type=click.Choice(["serve"]))
@click.option("--host", default="127.0.0.1")
@click.option("--port", default=9119)
def main(command: str, host: str, port: int) -> None:
    """Serve the mock gateway as `hermes serve` would."""
    asyncio.run(_serve(host, port))


if __name__ == "__main__":
    main()
