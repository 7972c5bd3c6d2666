"""Input that is allowed, or nearly so, and that trips storage and parsers."""

from collections.abc import Iterator
from typing import Any

from ....contracts import Operation
from ...generation.examples import Examples
from ...generation.harmless import INERT, is_count, named
from ...registry import LAST
from ...runner import keep_going
from ...target import Reply, Target
from ...world import Draft
from .. import suite
from .common import NOT_SET_UP, Findings, probe, untouched, where
from .invalid import Junk, has_json_body

SOURCE = "RFC 9110 §15.6"
TEXTS = {"a NUL character": "a\0b", "half a surrogate pair": "a\ud800b", "20,000 characters": "é" * 20_000}
HUGE = 10**20
_TEXT_FIELDS = 2  # the same code stores them all


def _bodies(draft: Draft) -> Iterator[tuple[str, str, Any]]:
    """Cause, case and body."""
    assert draft.operation.body
    spots = [spot for spot in Examples(draft.operation.body).spots(draft.body, set()) if spot.path]
    free = [
        spot
        for spot in spots
        if spot.node.get("type") == "string" and not spot.node.keys() & {"enum", "format"}
    ]
    for spot in [spot for spot in free if named(spot.path, INERT)][:_TEXT_FIELDS]:
        for what, text in TEXTS.items():
            yield what, f"{what} in {spot.field}", spot.put(text)
    for spot in spots:
        unbounded = spot.node.get("type") == "integer" and "maximum" not in spot.node
        if len(spot.path) == 1 and unbounded and not is_count(spot.path):
            yield "a huge number", f"{spot.field} of {HUGE:.0e}", spot.put(HUGE)
        # Nulls are how a merge patch removes a field, and what many clients send for "not set".
        if len(spot.path) == 1 and spot.path[0] not in draft.operation.body.required:
            yield "a null", f"a null {spot.field}", spot.put(None)


def judge(findings: Findings, reply: Reply, cause: str, case: str) -> None:
    if reply.status >= 500 and reply.status not in NOT_SET_UP:
        findings.add(f"server error on {cause}", "success or a refusal (4xx)", reply, case)


def _has_awkward_bodies(operation: Operation) -> bool:
    """Not builds, which cannot be deleted, nor actions, which have only enums and ids."""
    return has_json_body(operation) and not operation.id.startswith(("startImageBuild", "actOn"))


@suite.check("http.body.awkward", source=SOURCE, each=where(_has_awkward_bodies), phase=LAST)
async def awkward_bodies_cause_no_server_error(target: Target, id: str) -> None:
    """NUL characters, half surrogate pairs, long texts, huge numbers and nulls cause no server error."""
    junk = await Junk.start(target, id)
    with Findings() as findings:
        for cause, case, body in _bodies(junk.draft):
            with keep_going():
                judge(findings, await junk.send(body=target.safe(body)), cause, case)


def _free_parameters(operation: Operation) -> list[str]:
    free = [item for item in operation.parameters if item.location == "query" and operation.method == "GET"]
    return [item.name for item in free if item.schema.json == {"type": "string"}]


@suite.check("http.parameters.awkward", source=SOURCE, each=where(_free_parameters))
async def awkward_parameters_cause_no_server_error(target: Target, id: str) -> None:
    """No text in a filter or a cursor causes a server error or breaks a stream."""
    world, plain = await untouched(target, id)
    texts = {
        "a NUL character": "a\0b",
        "a word": "é'%",
        "a negative number": "-1",
        "a huge number": str(HUGE),
    }
    with Findings() as findings:
        for name in _free_parameters(plain.operation):
            for what, text in texts.items():
                draft = plain.with_parameter(name, text)
                judge(findings, reply := await probe(world, draft), what, f"{what} in {name}")
                if reply.ok and id == "streamImageBuildLogs":  # its build has ended, so the stream does
                    async with world.http.stream(id, draft.path, query=draft.query) as stream:
                        await stream.rest()
