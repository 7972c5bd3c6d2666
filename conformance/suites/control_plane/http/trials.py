"""Trying every option of an operation in few requests: many at once, and apart only where that fails."""

from dataclasses import dataclass, field
from functools import partial

from ....clients.http_response import HttpResponse
from ....engine.check import Excluded, Failed, NotRun, Stopped
from ....resources import RequestTemplate, ResourceFactory
from ....resources.combining import combined, in_groups
from ....resources.templates import is_single_use, variations
from .common import confirm, dialled_if_needed, readable_writes, written
from .comparing import unkept_fields


@dataclass
class Trial:
    """What came of one valid request."""

    template: RequestTemplate
    reply: HttpResponse | None = None
    not_run: NotRun | None = None  # why it was not sent, or with a `reply`, why not read back
    unkept: dict[str, Failed] = field(default_factory=dict)  # the fields that do not read back


async def trials_of(factory: ResourceFactory, id: str) -> list[Trial]:
    """Return the trials of an operation's options, which are made once for all checks that judge them."""
    await confirm(factory, id)
    return await factory.result_of(("trials", id), partial(_try_all, factory, id))


async def _try_all(factory: ResourceFactory, id: str) -> list[Trial]:
    plain = await factory.request(id)
    groups = in_groups(variations(factory, plain))
    if not any(group[0].base == plain.body for group in groups):  # no option has the plain body around it
        groups.insert(0, [plain])
    return [trial for group in groups for trial in await _narrow(factory, group)]


async def _narrow(factory: ResourceFactory, parts: list[RequestTemplate]) -> list[Trial]:
    """Try options together. Whatever goes wrong is put down to a single one before it is reported."""
    trial = await _try(factory, combined(parts))
    if len(parts) == 1 or not (trial.not_run or trial.unkept or (trial.reply and not trial.reply.ok)):
        return [trial]
    suspects = [[part] for part in parts if any(map(part.sets, trial.unkept))]
    if trial.unkept and not suspects:
        return [trial]
    half = len(parts) // 2
    return [
        each for some in suspects or (parts[:half], parts[half:]) for each in await _narrow(factory, some)
    ]


async def _try(factory: ResourceFactory, template: RequestTemplate) -> Trial:
    trial, id = Trial(template), template.operation.id
    try:
        await dialled_if_needed(factory, template)
        if is_single_use(template.operation) and template.subject:
            if template.subject.is_spent:
                again = await factory.request(id)
                template = template.but(path=again.path, subject=again.subject)
            else:
                template.subject.is_spent = True
        _spare_data(template)
        template = await factory.fill(template)
        trial.reply = reply = await factory.send(template)
        try:
            if reply.ok and id in readable_writes(factory.target.contracts):
                resource = await written(factory, template, reply)
                trial.unkept = unkept_fields(factory, resource, template.body, reply)
        finally:
            await factory.undo(template, reply)
    except Stopped:
        raise
    except NotRun as why:
        trial.not_run = why
    return trial


def _spare_data(template: RequestTemplate) -> None:
    retains = template.query.get("retainData") == "true"
    if retains and template.subject and template.subject.sent["runtime"]["kind"] != "external":
        raise Excluded("retainData would leave a real runtime's data behind; `verify` tests it")
