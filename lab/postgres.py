"""A throwaway PostgreSQL server on loopback, for tests."""

import itertools
import os
import shlex
import shutil
import socket
import subprocess
import tempfile
from collections.abc import Generator
from contextlib import contextmanager
from pathlib import Path

import psycopg
from psycopg import sql


def _program(name: str) -> str:
    """Debian keeps the server's programs off the PATH."""
    installed = sorted(Path("/usr/lib/postgresql").glob(f"*/bin/{name}"))
    found = shutil.which(name) or (str(installed[-1]) if installed else None)
    if found is None:
        raise RuntimeError(f"{name} was not found: install the PostgreSQL server")
    return found


def _as_server_user(*command: str) -> list[str]:
    """PostgreSQL refuses to run as root."""
    return ["runuser", "-u", "postgres", "--", *command] if os.geteuid() == 0 else list(command)


class Postgres:
    def __init__(self, directory: Path) -> None:
        self.directory = directory
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port: int = probe.getsockname()[1]
        self._numbers = itertools.count(1)

    def url(self, database: str = "postgres") -> str:
        return f"postgresql://postgres@127.0.0.1:{self.port}/{database}"

    def new_database(self) -> str:
        """Create an empty database and return its URL."""
        name = f"test_{next(self._numbers)}"
        with psycopg.connect(self.url(), autocommit=True) as connection:
            connection.execute(sql.SQL("CREATE DATABASE {}").format(sql.Identifier(name)))
        return self.url(name)

    def command(self, action: str, mode: str = "fast") -> list[str]:
        """The command line that does `start`, `stop` or `restart` and waits until it is done."""
        options = f"-p {self.port} -k {shlex.quote(str(self.directory))} -h 127.0.0.1"
        return _as_server_user(
            *(_program("pg_ctl"), "-D", str(self.directory / "data"), "-w", "-m", mode),
            *("-l", str(self.directory / "log"), "-o", options, action),
        )

    def control(self, action: str, mode: str = "fast") -> None:
        self._run(self.command(action, mode))

    def initialise(self) -> None:
        self._run(
            _as_server_user(
                *(_program("initdb"), "-D", str(self.directory / "data"), "-U", "postgres"),
                *("-A", "trust", "-E", "UTF8", "--locale=C", "--no-sync"),
            )
        )

    def follow(self, primary: "Postgres", delay: str) -> None:
        """Make this a standby that applies each commit `delay` late."""
        data = self.directory / "data"
        copy = ("-d", primary.url(), "-D", str(data), "-R", "--checkpoint=fast", "--no-sync")
        self._run(_as_server_user(_program("pg_basebackup"), *copy))
        with (data / "postgresql.auto.conf").open("a") as settings:
            settings.write(f"recovery_min_apply_delay = '{delay}'\nwal_retrieve_retry_interval = '200ms'\n")

    def _run(self, command: list[str]) -> None:
        done = subprocess.run(command, cwd=self.directory, capture_output=True, text=True)
        if done.returncode:
            raise RuntimeError(f"{shlex.join(command)} failed:\n{done.stdout}{done.stderr}")


@contextmanager
def postgres(primary: Postgres | None = None, delay: str = "0") -> Generator[Postgres]:
    """A running server, or a standby of `primary`, stopped and removed on exit."""
    with tempfile.TemporaryDirectory(prefix="testkit-postgres-") as directory:
        server = Postgres(Path(directory))
        if os.geteuid() == 0:
            shutil.chown(directory, "postgres")
        if primary:
            server.follow(primary, delay)
        else:
            server.initialise()
        server.control("start")
        try:
            yield server
        finally:
            if (server.directory / "data" / "postmaster.pid").exists():
                server.control("stop", "immediate")
