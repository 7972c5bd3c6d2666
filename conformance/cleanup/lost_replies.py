"""Instances that a job may yet make, though the reply that named the job was lost."""

from functools import partial
from time import monotonic

from ..clients.target import Target
from ..engine.waiting import poll
from ..safety.fields import dig
from .inventory import list_all


async def await_lost_instances(target: Target) -> None:
    """Wait until each such instance is listed, for at most `--timeout` from the loss of its reply.

    Cleanup finds anything else by the run's id, but would miss an instance that appears after its search.
    """
    clients = {client.who: client.housekeeping() for client in target.principals}
    for call, lost_at in target.state.lost_replies:
        seconds = lost_at + target.timeout - monotonic()
        if (name := dig(call.body, "name")) and not call.junk and seconds > 0:
            await poll(
                partial(list_all, clients[call.who], "listInstances"),
                lambda items, name=name: items is None or any(dig(item, "name") == name for item in items),
                seconds,
                every=0.25,
            )
