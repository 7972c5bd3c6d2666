"""A whole run of the plugin checks."""

import asyncio
import re
import tempfile
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import UTC, datetime
from itertools import groupby
from pathlib import Path

from ....contracts import InputError, pinned
from ....reports import Redactor, Report
from ....reports.model import TargetInfo
from ...engine.check import Check
from ...engine.outcome import build_report
from ...engine.results import Results
from ...engine.runner import run_cases
from .checks import suite
from .checks.suite import cases_of
from .claims import Claims
from .environment import cache_folder
from .homes import MAX_PROCESSES, PluginHomes
from .plugin_runs import PluginRuns
from .process import Died
from .subject import Subject, resolve

CASE_SECONDS = 24 * 3600  # a case only waits for processes, and each of those has its own deadline


@dataclass(frozen=True)
class PluginOptions:
    plugin: str
    claims: Claims = field(default_factory=lambda: Claims(version=1))
    hermes: str | None = None
    extras: tuple[str, ...] = ()
    timeout: float = 30
    external: bool = False
    command: str = ""  # repeats the run


def check_plugin(options: PluginOptions) -> Report:
    with tempfile.TemporaryDirectory(prefix="hermes-testkit-", ignore_cleanup_errors=True) as folder:
        scratch = Path(folder).resolve()
        subject = resolve(options.plugin, options.hermes, options.extras, scratch)
        bench = PluginHomes(subject, options.claims, scratch, options.timeout, options.external)
        try:
            return asyncio.run(_run(bench, options))
        finally:
            bench.forget_bytecode()


async def _run(bench: PluginHomes, options: PluginOptions) -> Report:
    started, trials = datetime.now(UTC), PluginRuns(bench)
    results = Results(_without_paths(bench))
    results.repeat = lambda check, subject: options.command

    async def run(check: Check) -> None:
        cases = await cases_of(check, trials)
        await run_cases(cases, trials, results, concurrency=MAX_PROCESSES, timeout=CASE_SECONDS)

    try:
        early = asyncio.gather(trials.idle(), trials.keyless(), return_exceptions=True)
        idle = (await early)[0]
        if isinstance(idle, BaseException):
            raise InputError(f"with the plugin not yet enabled, {idle}") if isinstance(idle, Died) else idle
        for _, checks in groupby(sorted(suite.checks.values(), key=_phase), _phase):
            await asyncio.gather(*map(run, checks))
    finally:
        await trials.close()
    return build_report(
        "plugin",
        results,
        Redactor(bench.canaries.values()),
        started=started,
        contracts=pinned(),
        options={"timeout": options.timeout, "allow": ["external"] * options.external},
        target=_target(bench.subject, bench, idle.facts["version"]),
    )


def _phase(check: Check) -> int:
    return check.phase


def _without_paths(bench: PluginHomes) -> Callable[[str], str]:
    """Names the run's folders the same on every machine."""
    scratch, environment = re.escape(str(bench.scratch)), bench.subject.environment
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


def _target(subject: Subject, bench: PluginHomes, hermes: str) -> TargetInfo:
    notes = ["The loader is real Hermes's. The model is scripted, and the plugin's upstream is a stub."]
    if bench.claims.shim:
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
