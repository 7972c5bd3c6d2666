"""Objects of a user's own contract, whose kinds the client's tracking and cleanup do not know."""

from ...reports import Leftover
from ..clients.http_response import HttpResponse
from ..engine.check import NotRun
from ..safety.ledger import Entry
from .kinds import KINDS, Kind, RequestTemplate
from .reader import ResourceReader


def adopt(reader: ResourceReader, kind: Kind, template: RequestTemplate, reply: HttpResponse) -> None:
    """Enter a new object in the ledger. Any other success could be about one that was there before."""
    id = reply.get("id")
    if isinstance(id, str) and id and (reply.status == 201 or reader.target.run_id in reply.text):
        reader.target.state.ledger.add(kind.name, id, template.path | {kind.parameter: id})


async def remove(reader: ResourceReader, entry: Entry) -> str:
    """Delete one. Returns why it stays, if it does."""
    if not (delete := reader.kinds[entry.kind].delete):
        return "its contract has no operation that deletes it"
    try:
        reply = await reader.http.housekeeping().call(delete, entry.path)
    except NotRun as held_back:
        return held_back.reason
    if not reply.ok and reply.status not in (404, 410):
        return f"{delete} answered {reply.summary}"
    reader.target.state.ledger.remove(entry.id, entry.kind)
    return ""


async def remove_all(reader: ResourceReader) -> None:
    """Delete all that are left: children first, which come later in `kinds` than their parents."""
    for kind in reversed([name for name in reader.kinds if name not in KINDS]):
        for entry in reader.target.state.ledger.alive(kind):
            if reason := await remove(reader, entry):
                reader.target.state.leftovers.append(Leftover(kind, entry.id, reason))
