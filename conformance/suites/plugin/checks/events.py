"""Claimed events: which hook produces which, and how often."""

from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from msgspec import UNSET

from .....contracts import parse_json
from ....engine.check import Blocked, Failed
from ..claims import ClaimedEvent, Claims, holds, pick, text_of
from ..plugin_runs import PluginRuns, Story, unreached
from ..process import MAX_OUTPUT_BYTES
from .claimed import claim
from .declare import listed


@dataclass(frozen=True)
class Produced:
    """An event that the plugin wrote."""

    body: Any
    source: str  # the hook that was running when it was written


def produced(story: Story) -> Iterator[Produced]:
    """Yield the events that the plugin wrote during a story."""
    path = story.home.events
    if path is None or not path.is_file():
        return
    with path.open("rb") as file:
        lines = file.read(MAX_OUTPUT_BYTES).splitlines(keepends=True)
    # Of hooks that overlap, the innermost is the source.
    runs = [ran for ran in story.noted("ran") if ran["events"][0] < ran["events"][1]]
    runs.sort(key=lambda ran: ran["events"][1] - ran["events"][0])
    offset = 0
    for line in lines:
        ran = next((ran for ran in runs if ran["events"][0] <= offset < ran["events"][1]), None)
        source = "no hook" if ran is None else "register" if ran["kind"] == "load" else ran["name"]
        offset += len(line)
        with suppress(ValueError):
            body = parse_json(line)
            yield from (Produced(item, source) for item in (body if isinstance(body, list) else [body]))


def summary(events: Iterable[Produced], name_field: str, paths: Iterable[str]) -> str:
    """Count events by their name, their values at `paths`, and their source."""

    def label(event: Produced) -> str:
        name, *values = (pick(event.body, path) for path in (name_field, *paths))
        pairs = zip(paths, values, strict=True)
        shown = "".join(f" with {path} = {text_of(value)}" for path, value in pairs if value is not UNSET)
        return f"{f'(no {name_field})' if name is UNSET else text_of(name)}{shown} from {event.source}"

    return listed(f"{count} {text}" for text, count in Counter(map(label, events)).most_common(20))


def _is(hook: str, name: str) -> bool:
    return name == hook or (hook.endswith(":*") and name.startswith(hook[:-1]))


def _claimed(claims: Claims) -> dict[str, ClaimedEvent]:
    labelled: dict[str, ClaimedEvent] = {}
    seen: Counter[str] = Counter()
    for event in claims.events.expect if claims.events else ():
        seen[event.label] += 1
        labelled[event.label + f" ({seen[event.label]})" * (seen[event.label] > 1)] = event
    return labelled


@claim("events", _claimed)
async def events_are_produced(runs: PluginRuns, _: str, wanted: ClaimedEvent) -> None:
    """Each claimed event comes from the claimed hook, as often as claimed."""
    assert runs.claims.events
    story, name_field = await runs.told(wanted.told_in), runs.claims.events.name_field
    came = list(produced(story))
    named = [item for item in came if pick(item.body, name_field) == wanted.event]
    fitting = [
        item
        for item in named
        if all(holds(pick(item.body, path), value) for path, value in wanted.where.items())
        and (wanted.hook is None or _is(wanted.hook, item.source))
    ]
    sources = listed(f"{count} from {source}" for source, count in Counter(i.source for i in named).items())
    what = (
        wanted.event
        + f" with {wanted.where}" * bool(wanted.where)
        + f" from {wanted.hook}" * bool(wanted.hook)
    )

    def failed(expected: str, observed: str) -> Exception:
        if not came and (why := unreached(story.probes, "hook") or unreached(story.probes, "load")):
            return why
        if not fitting:
            observed += f"; the events that came: {summary(came, name_field, wanted.where)}"
        return Failed(expected, observed, exchange={"events": [item.body for item in (named or came)[:5]]})

    times, fired = wanted.times, ""
    if wanted.hook:
        firings = sum(_is(wanted.hook, note["name"]) for note in story.noted("fired"))
        firings += len(story.noted("ran", "load")) * (wanted.hook == "register")
        if not firings:
            raise Blocked(f"the {wanted.told_in} story does not fire {wanted.hook}")
        fired = f"Hermes fired the hook {firings} time{'s' * (firings > 1)}; "
        times = firings if times is None and not wanted.per_session else times
    if wanted.per_session:
        if not story.sessions:
            raise Blocked(f"no session was seen in the {wanted.told_in} story")
        times = 1 if times is None else times
        counts = [sum(pick(i.body, wanted.per_session) == id for i in fitting) for id in story.sessions]
        if any(count != times for count in counts):
            raise failed(f"{times} {what} for each session", f"for each of its sessions: {listed(counts)}")
    elif len(fitting) != times if times is not None else not fitting:
        expected = f"{'at least 1' if times is None else times} {what}"
        raise failed(expected, f"{len(fitting)} ({fired}all such events: {sources})")
