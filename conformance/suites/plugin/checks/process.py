"""What the plugin did to the processes that it ran in. These checks come last."""

import base64
import json
import mmap
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from ....engine.check import LAST, SHOULD, Blocked, Excluded, Failed, Unsupported, check
from ....engine.omissions import leave_out
from ....engine.runner import evidence, keep_going
from ..homes import PluginHomes
from ..plugin_runs import PluginRuns, unreached
from .declare import LOADER, for_each


def _require_a_run(homes: PluginHomes) -> None:
    if not any(probe.noted("enter") or probe.death for probe in homes.probes):
        raise Blocked("none of the plugin's code ran")


@check("process.survives", source=LOADER, phase=LAST)
async def process_survives(runs: PluginRuns) -> None:
    """The plugin does not hang, end or crash Hermes."""
    _require_a_run(runs.homes)
    if why := unreached(runs.homes.probes, "load"):
        leave_out("what it does, or starts in the background, as it loads", why)
    if (
        runs.homes.received
        and runs.homes.placeholders
        and not (runs.claims.env or runs.claims.upstream.replies)
    ):
        reason = f"the stub answered {runs.homes.received[0]} with 404, so only its error branch ran"
        leave_out("its work with its service", Excluded(reason, "--claims FILE"))
    for probe in runs.homes.probes:
        with keep_going():
            if probe.death:
                fix = "if it is only slow, raise --timeout" * (" hung " in probe.death)
                raise Failed("Hermes goes on", probe.death, cause=probe.death.partition(";")[0], fix=fix)


@check("process.quiet", source="Hermes 0.19.0: `hermes chat -Q`", level=SHOULD, phase=LAST)
async def process_is_quiet(runs: PluginRuns) -> None:
    """The plugin prints nothing to stdout, where Hermes's answers go."""
    _require_a_run(runs.homes)
    for probe in runs.homes.probes:
        if probe.label == "gateway":
            leave_out(
                "the gateway story", Unsupported("a gateway prints as it likes, from other threads too")
            )
            continue
        for ran in probe.noted("ran"):
            with keep_going():
                if ran["printed"]:
                    place = f"{ran['kind']} {ran['name']}"
                    seen = f"{place} printed {ran['printed']!r}"
                    raise Failed("nothing on stdout", seen, cause=place, fix="use logging, or stderr")


async def _canaries(runs: PluginRuns) -> dict[str, str]:
    _require_a_run(runs.homes)
    await runs.exercised(True)
    return runs.homes.all_canaries


def _texts(homes: PluginHomes) -> Iterator[tuple[str, bytes]]:
    for probe in homes.probes:
        for ran in probe.noted("ran"):
            yield f"what the {ran['kind']} {ran['name']} gave Hermes", json.dumps(ran).encode()
        for tool in probe.noted("tool"):
            yield f"the schema of {tool['name']}", json.dumps(tool).encode()
    for home in homes.made:
        yield "a request to the model", json.dumps(home.model.requests).encode()


def _files(homes: PluginHomes) -> Iterator[tuple[str, Path]]:
    for probe in homes.probes:
        yield from (("stdout", probe.stdout), ("stderr", probe.stderr))
        for path in {note["path"] for note in probe.noted("wrote")}:
            yield f"the file {path}", Path(path)
    for home in homes.made:
        for path in sorted(home.path.rglob("*")):
            if not (path.name.startswith("config.yaml") and homes.claims.config):
                yield f"the file ~/{path.relative_to(home.path).as_posix()}", path


def _holds(path: Path, forms: list[bytes]) -> bool:
    with suppress(OSError, ValueError):  # an empty file cannot be mapped
        if path.is_file():
            with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
                return any(content.find(form) >= 0 for form in forms)
    return False


@for_each(
    _canaries,
    "secrets.contained",
    none="it declares no key, and asked for none",
    source="OWASP ASVS 4.0 §7.1.1",
    phase=LAST,
)
async def keys_are_contained(runs: PluginRuns, name: str, canary: str) -> None:
    """A canary in the place of its key reaches no output, result, log, file or model."""
    homes, plain = runs.homes, canary.encode()
    if homes.claims.config:
        leave_out("config.yaml", Unsupported("the claims file may put the key there"))
    forms = [plain, *(base64.b64encode(plain[start : start + 27]) for start in range(3))]
    places = [place for place, text in _texts(homes) if any(form in text for form in forms)]
    places += [place for place, path in _files(homes) if _holds(path, forms)]
    for place in dict.fromkeys(places):
        with keep_going():
            raise Failed(f"{name} goes only to its service", f"it is in {place}", cause=place)
    sent = sum(any(canary in value for value in request.headers.values()) for request in homes.received)
    evidence(f"{name}: in the headers of {sent} requests to the stub upstream")
