"""Objects of a user's own contract, whose kinds the client's bookkeeping and cleanup do not know."""

from typing import TYPE_CHECKING

from ...reports import Leftover
from ..engine.check import NotRun
from ..safety.ledger import Entry
from .kinds import KINDS, Kind, RequestTemplate

if TYPE_CHECKING:
    from ..clients.http_response import HttpResponse
    from .factory import ResourceFactory


def adopt(factory: "ResourceFactory", kind: Kind, template: RequestTemplate, reply: "HttpResponse") -> None:
    """Enter a new object in the ledger. Any other success could be about one that was there before."""
    id = reply.get("id")
    if isinstance(id, str) and id and (reply.status == 201 or factory.target.run_id in reply.text):
        factory.target.state.ledger.add(kind.name, id, template.path | {kind.parameter: id})


async def remove(factory: "ResourceFactory", entry: Entry) -> str:
    """Delete one. Returns why it stays, if it does."""
    if not (delete := factory.kinds[entry.kind].delete):
        return "its contract has no operation that deletes it"
    try:
        reply = await factory.http.housekeeping().call(delete, entry.path)
    except NotRun as held_back:
        return held_back.reason
    if not reply.ok and reply.status not in (404, 410):
        return f"{delete} answered {reply.summary}"
    factory.target.state.ledger.remove(entry.id, entry.kind)
    return ""


async def remove_all(factory: "ResourceFactory") -> None:
    """Children come later in `kinds` than their parents, so they go first."""
    for kind in reversed([name for name in factory.kinds if name not in KINDS]):
        for entry in factory.target.state.ledger.alive(kind):
            if reason := await remove(factory, entry):
                factory.target.state.leftovers.append(Leftover(kind, entry.id, reason))
