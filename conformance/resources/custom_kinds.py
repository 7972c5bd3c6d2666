"""Objects of a user's own contract, whose kinds the client's bookkeeping and cleanup do not know."""

from typing import TYPE_CHECKING

from ...reports import Leftover
from ..engine.check import NotRun
from ..safety.ledger import Entry
from .kinds import KINDS, Kind, RequestTemplate

if TYPE_CHECKING:
    from ..clients.http_response import HttpResponse
    from .factory import ResourceFactory


def adopt(world: "ResourceFactory", kind: Kind, draft: RequestTemplate, reply: "HttpResponse") -> None:
    """Enter a new object in the ledger. Any other success could be about one that was there before."""
    id = reply.get("id")
    if isinstance(id, str) and id and (reply.status == 201 or world.target.run_id in reply.text):
        world.target.ledger.add(kind.name, id, draft.path | {kind.parameter: id})


async def remove(world: "ResourceFactory", entry: Entry) -> str:
    """Delete one. Returns why it stays, if it does."""
    if not (delete := world.kinds[entry.kind].delete):
        return "its contract has no operation that deletes it"
    try:
        reply = await world.http.unwatched().call(delete, entry.path)
    except NotRun as held_back:
        return held_back.reason
    if not reply.ok and reply.status not in (404, 410):
        return f"{delete} answered {reply.summary}"
    world.target.ledger.remove(entry.id, entry.kind)
    return ""


async def remove_all(world: "ResourceFactory") -> None:
    """Children come later in `kinds` than their parents, so they go first."""
    for kind in reversed([name for name in world.kinds if name not in KINDS]):
        for entry in world.target.ledger.alive(kind):
            if reason := await remove(world, entry):
                world.target.leftovers.append(Leftover(kind, entry.id, reason))
