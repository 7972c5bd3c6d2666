"""The plugin's slash commands."""

from ....engine.check import Failed
from ..plugin_runs import PluginRuns
from ..process import Note
from .declare import LOADER, by_name, for_each
from .signatures import callable_mismatch


async def _commands(runs: PluginRuns) -> dict[str, list[Note]]:
    return by_name((await runs.loaded()).probe.noted("command"))


@for_each(_commands, "commands.handler", none="it registers no slash command", source=LOADER)
async def handlers_fit(runs: PluginRuns, name: str, commands: list[Note]) -> None:
    """A slash command's handler takes the text after the command, and needs nothing else."""
    if problem := callable_mismatch(commands[-1]["handler"], set(), positional=True):
        raise Failed("`handler(raw_args)`", problem)
