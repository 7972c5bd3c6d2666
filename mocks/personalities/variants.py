"""Other choices that the HTTP contracts permit. A suite that fails them demands too much."""

import asyncio
from contextlib import suppress
from uuid import UUID

from ...contracts import Operation
from ..control_plane import pipeline
from ..control_plane.call import OperationCall
from ..control_plane.core import ControlPlane
from ..control_plane.jobs import JobAttempt, Jobs
from ..control_plane.operations import instances
from ..control_plane.stores import Document
from ..core.ids import Ids
from ..core.messages import Problem, Response
from ..core.registry import Handler, variant
from . import equipped_host as equipped_host

DELAY_SECONDS = 0.02
SHORT_PAGE = 3
_OTHER_STATUSES = {400: 422, 404: 410, 409: 422, 412: 409, 422: 400, 503: 429}


@variant("other-ids", of=Ids.new)
def uuid_ids(inner: Handler, ids: Ids, prefix: str) -> str:
    """Ids are UUIDs, which do not show what they name."""
    return str(UUID(ids.hex(), version=4))


@variant("other-error-statuses", of=pipeline.handle)
async def other_statuses(
    inner: Handler, plane: ControlPlane, operation: Operation, *args: object
) -> Response:
    """Errors have other statuses and titles, except where the provider documentation fixes them."""
    try:
        response = await inner(plane, operation, *args)
    except Problem as problem:
        response = problem.response()
    if response.status in _OTHER_STATUSES and operation.document not in ("providers", "inference"):
        response.status = _OTHER_STATUSES[response.status]
        response.data = response.data | {"status": response.status, "title": "Refused"}
    return response


@variant("slow-jobs", of=JobAttempt.pause)
async def slow_step(inner: Handler, run: JobAttempt) -> None:
    """Jobs and builds are still running when they are first polled."""
    await asyncio.sleep(DELAY_SECONDS)
    await inner(run)


@variant("slow-jobs", of=Jobs.let_finish, also=True)
async def answer_first(inner: Handler, *_: object) -> None:
    return


@variant("slow-actions", of=("deleteInstance", "changeInstanceState"))
async def act_later(inner: Handler, call: OperationCall) -> Document:
    """The 202 of an instance's deletion or action comes before the work is done."""

    async def work() -> None:
        await asyncio.sleep(DELAY_SECONDS)
        with suppress(Problem):
            await inner(call)

    accepted = {"id": call.new_id("op"), "instanceId": call.instance()["id"], "status": "queued"}
    call.env.spawn(work())
    return accepted | {"action": call.path.get("action", "delete"), "createdAt": call.now()}


@variant("short-pages", of=OperationCall.page_bounds)
def short_page(inner: Handler, call: OperationCall) -> tuple[int | None, int | None]:
    """A page may hold fewer items than `limit` allows, though more follow."""
    after, limit = inner(call)
    return after, limit and min(limit, SHORT_PAGE)


@variant("quoted-etags", of=pipeline.handle)
async def send_etag(inner: Handler, plane: ControlPlane, operation: Operation, *args: object) -> Response:
    """An instance comes with a quoted ETag, and If-Match takes that as well as the bare revision."""
    response = await inner(plane, operation, *args)
    if operation.id in ("getInstance", "updateInstance") and response.status == 200:
        response.headers["etag"] = f'"{response.data["revision"]}"'
    return response


@variant("quoted-etags", of=instances.check_revision, also=True)
def accept_etag(inner: Handler, call: OperationCall, instance: Document) -> None:
    if call.header("if-match") != f'"{instance["revision"]}"':
        inner(call, instance)
