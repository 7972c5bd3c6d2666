"""The run of `hermes-testkit plugin`."""

import asyncio
import re
import tempfile
from collections.abc import AsyncIterator, Callable, Iterable
from contextlib import asynccontextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

from ....contracts import InputError, pinned
from ....reports import Redactor, Report, TargetInfo
from ...engine.check import LAST, Case
from ...engine.options import RunOptions
from ...engine.results import Results
from ...engine.run import Description, Run, Runner
from ...engine.runner import INTERRUPTED, OnDone
from ...engine.selection import select
from .checks import suite
from .claims import Claims
from .environment import cache_folder
from .homes import PluginHomes
from .plugin_runs import PluginRuns
from .process import Died
from .subject import resolve


@dataclass(frozen=True)
class PluginOptions(RunOptions):
    """The options of `plugin`."""

    plugin: str
    claims: Claims = field(default_factory=lambda: Claims(version=1))
    hermes: str | None = None
    extras: tuple[str, ...] = ()
    timeout: float = 30
    external: bool = False


class PluginRunner(Runner[PluginRuns]):
    """Runs the plugin checks in real Hermes processes, inside one scratch folder."""

    concurrency = len(suite.checks)  # `PluginHomes` limits the processes
    case_timeout = 24 * 3600  # a case only waits for processes, and each of those has its own deadline

    def __init__(self, options: PluginOptions) -> None:
        super().__init__(suite, pinned(), options)
        self.options = options

    @asynccontextmanager
    async def open(self) -> AsyncIterator[Run[PluginRuns]]:
        options = self.options
        with tempfile.TemporaryDirectory(prefix="hermes-testkit-", ignore_cleanup_errors=True) as folder:
            scratch = Path(folder).resolve()
            subject = resolve(options.plugin, options.hermes, options.extras, scratch)
            homes = PluginHomes(subject, options.claims, scratch, options.timeout, options.external)
            runs, redactor = PluginRuns(homes), Redactor()
            try:
                idle, _ = await asyncio.gather(runs.idle(), runs.keyless(), return_exceptions=True)
                if isinstance(idle, Died):
                    raise InputError(f"with the plugin not yet enabled, {idle}")
                if isinstance(idle, BaseException):
                    raise idle
                self._target = _describe(homes, idle.facts["version"])
                yield Run(runs, Results(_without_paths(homes)), redactor)
            finally:
                await runs.close()
                redactor.add(*homes.all_canaries.values())
                homes.forget_bytecode()

    async def drive(self, run: Run[PluginRuns], cases: Iterable[Case], on_done: OnDone | None) -> None:
        """The last checks judge what the others made the plugin do, so for them all run but the skipped."""
        if any(case.check.phase == LAST for case in self.selection.cases):
            unskipped = select(suite, self.contracts, RunOptions(skip=self.options.skip)).cases
            unreported = [c for c in unskipped if c.check.phase != LAST and c not in self.selection.cases]
            try:
                await super().drive(replace(run, results=Results()), unreported, None)
            except asyncio.CancelledError:
                run.results.stopped = INTERRUPTED  # the selected cases are then recorded as blocked
        await super().drive(run, cases, on_done)

    def describe(self, run: Run[PluginRuns]) -> Description:
        options = {"timeout": self.options.timeout, "allow": ["external"] * self.options.external}
        return Description(self._target, options)


def check_plugin(options: PluginOptions) -> Report:
    """Check a plugin, and return the report. Raises `InputError` if the run cannot be made."""
    return asyncio.run(PluginRunner(options).run())


def _without_paths(homes: PluginHomes) -> Callable[[str], str]:
    """Return a function that names the run's folders the same on every machine."""
    scratch, environment = re.escape(str(homes.scratch)), homes.subject.environment
    places = [
        (rf"{scratch}[/\\]homes[/\\]\d+[/\\]home", "~"),
        *((re.escape(site), "<site-packages>") for site in environment.sites),
        (scratch, "<scratch>"),
        (re.escape(str(cache_folder())), "<cache>"),
    ]

    def scrub(text: str) -> str:
        for pattern, name in places:
            text = re.sub(pattern, name, text)
        return text

    return scrub


def _describe(homes: PluginHomes, hermes: str) -> TargetInfo:
    subject = homes.subject
    notes = ["The loader is real Hermes's. The model is scripted, and the plugin's upstream is a stub."]
    if homes.claims.shim:
        notes.append("The package was loaded through the shim in the claims file.")
    return TargetInfo(
        name=f"{subject.name} {subject.version}".strip(),
        environment="plugin",
        components={
            "hermes": hermes,
            "python": subject.environment.python_version,
            subject.name: subject.version or "unknown",
        },
        notes=notes,
    )
