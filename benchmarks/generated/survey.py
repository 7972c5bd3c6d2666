"""One run on the healthy mock, which shows what each handler does and in which cases a mutant would act."""

import asyncio
from collections import defaultdict
from dataclasses import dataclass, field
from functools import partial
from time import process_time
from typing import Any

import click

from hermes_testkit.conformance.engine.check import Case
from hermes_testkit.mocks.core.registry import Handler

from . import paths
from .faults import EVENTS, Mutant, copied, key_of
from .handlers import Subject, subjects
from .running import cases_of, first_failure
from .writes import rewound

EVERY_KEY = "*"


@dataclass
class Survey:
    """What the healthy mock was seen to do."""

    acts_in: dict[Mutant, list[str]] = field(default_factory=partial(defaultdict, list))  # names of cases
    seconds: dict[str, float] = field(default_factory=dict)  # of CPU, by case
    looked_up: dict[str, set[str]] = field(default_factory=partial(defaultdict, set))  # params, by handler
    shapes: dict[tuple[str, str], set[frozenset[str]]] = field(
        default_factory=dict
    )  # keys, by handler and path
    writers: set[str] = field(default_factory=set)

    def stores_nothing(self, name: str) -> bool:
        """Return whether a gateway method that is not labelled a read has run, and has never written."""
        has_run = Mutant(name, "skip-write") in self.acts_in
        return subjects()[name].side == "gateway" and has_run and name not in self.writers


def _noting(keys: set[str]) -> type[dict[str, Any]]:
    """Return a kind of dict that notes which keys are looked up in it."""

    def noted(name: str, is_lookup: bool) -> Handler:
        def method(self: dict[str, Any], *args: Any) -> Any:
            keys.add(args[0] if is_lookup else EVERY_KEY)
            return getattr(dict, name)(self, *args)

        return method

    lookups = {name: noted(name, True) for name in ("get", "pop", "__getitem__", "__contains__")}
    whole = {
        name: noted(name, False) for name in ("items", "values", "copy", "__iter__", "__or__", "__ror__")
    }
    return type("NotingDict", (dict,), lookups | whole)


def take_survey(side: str) -> Survey:
    """Run the cases of one side, watching its handlers."""
    only = [name for name, subject in subjects().items() if subject.side == side]
    survey, acting, last_replies, clock = Survey(), set[Mutant](), dict[Any, Any](), [process_time()]
    dicts = {name: _noting(survey.looked_up[name]) for name in only}

    async def watch(subject: Subject, inner: Handler, call: Any) -> Any:
        def acts(kind: str, path: str = "") -> None:
            acting.update(Mutant(name, kind, path) for name in (subject.name, *subject.twins))

        values = subject.input_of(call)
        for path, value in paths.found(values):
            if path in subject.params:
                acts("ignore", path)
            if isinstance(value, bool):
                acts("invert-param", path)
        subject.set_input(call, values, dicts[subject.name])
        writes = None if subject.is_read else subject.watch_writes(call)
        key, data = (subject.name, key_of(values), getattr(call, "principal", None)), None
        try:
            reply = await subject.answer(inner, call)
            data = copied(subject.data_of(reply))
        finally:
            if subject.is_read:
                if last_replies.get(key) not in (None, data):
                    acts("stale")
                last_replies[key] = data
        if writes:
            acts("skip-write")
            if changes := writes.changes():
                survey.writers.add(subject.name)
            if rewound(data, changes) != data or (side == "http" and data and not changes):
                acts("stale")
        for path, value in [*paths.found(data), (EVENTS, [0] if getattr(reply, "stream", None) else [])]:
            if isinstance(value, dict):
                survey.shapes.setdefault((subject.name, path), set()).add(frozenset(value))
            elif isinstance(value, bool):
                acts("invert", path)
            elif isinstance(value, list) and value:
                acts("drop", path)
                acts("repeat", path)
        return reply

    def close_case(case: Case) -> None:
        for mutant in acting:
            survey.acts_in[mutant].append(case.name)
        acting.clear()
        clock.append(process_time())
        survey.seconds[case.name] = clock[-1] - clock[-2]

    wrappers: list[tuple[Handler | str, Handler]] = [
        (name, partial(watch, subjects()[name])) for name in only
    ]
    cases = sorted(cases_of(side).values(), key=lambda case: case.check.phase)
    if failure := asyncio.run(first_failure(wrappers, cases, 30, close_case)):
        raise click.ClickException(f"{failure[1]} fails on the healthy mock, in {failure[0]}")
    return survey
