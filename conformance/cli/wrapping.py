"""`-- COMMAND`: running a client's own test command against the mock or the proxy."""

import asyncio
import os
import shutil
import signal
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any
from urllib.parse import urlencode

import click

from ...contracts import InputError

GRACE_SECONDS = 10


class WrappingCommand(click.Command):
    """A command whose callback gets, as `wrapped`, the words after `--`. No other word is ever run."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        at = args.index("--") if "--" in args else len(args)
        if at == len(args) - 1 and not ctx.resilient_parsing:
            raise click.UsageError("name a command after --", ctx)
        try:
            rest = super().parse_args(ctx, args[:at])
        except click.UsageError as error:
            if "extra argument" not in error.message:
                raise
            raise click.UsageError(f"{error.message}; put -- before a command to run", ctx) from None
        ctx.params["wrapped"] = tuple(args[at + 1 :])
        return rest

    def collect_usage_pieces(self, ctx: click.Context) -> list[str]:
        return [*super().collect_usage_pieces(ctx), "[-- COMMAND...]"]


def client_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Add the options that say what is asked of a client."""
    waive = click.option(
        "--waive", multiple=True, metavar="RULE[:SUBJECT]", help="Let the client break a rule."
    )
    fail_under = click.option(
        "--fail-under",
        metavar="PERCENT[,PERCENT]",
        help="Exit 1 below this coverage of operations and of methods.",
    )
    return waive(fail_under(command))


class WrappedCommand:
    """A command that is run once, with no shell. `code` is its exit code, as a shell would give it."""

    def __init__(self, words: Sequence[str]) -> None:
        if not (program := shutil.which(words[0])):
            raise InputError(f"cannot run {words[0]!r}: it is not on PATH, or not executable")
        self.words = [program, *words[1:]]
        self.code = 128 + signal.SIGINT  # until it has run

    async def run(self, url: str, token: str | None = None) -> None:
        """Run it against a server. If this is cancelled, the command is ended too."""
        gateway = f"ws{url.removeprefix('http')}/api/ws" + (
            f"?{urlencode({'token': token})}" if token else ""
        )
        variables = {"HERMES_TESTKIT_URL": url, "HERMES_TESTKIT_GATEWAY_URL": gateway}
        try:
            process = await asyncio.create_subprocess_exec(*self.words, env=os.environ | variables)
        except OSError as error:
            raise InputError(f"cannot run {self.words[0]}: {error.strerror}") from None
        try:
            code = await process.wait()
        except asyncio.CancelledError:
            with suppress(ProcessLookupError, TimeoutError):
                process.terminate()
                await asyncio.wait_for(process.wait(), GRACE_SECONDS)
            with suppress(ProcessLookupError):
                process.kill()
            code = await process.wait() or self.code  # a command that was cut short has not passed
        self.code = code if code >= 0 else 128 - code
        await asyncio.sleep(0.05)  # what it sent last may still be unread
