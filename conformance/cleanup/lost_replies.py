"""Instances that a job may yet make, though the reply that named the job was lost."""

import asyncio
from time import monotonic
from typing import TYPE_CHECKING

from ..safety.fields import dig
from ..safety.operation_call import INSTANCE_MAKERS, OperationRequest
from .inventory import list_all

if TYPE_CHECKING:
    from ..clients.http import HttpClient


def await_lost_instance(http: "HttpClient", call: OperationRequest) -> None:
    """Make cleanup wait until the instance is listed, for at most `--timeout` from now.

    Cleanup finds anything else by the run's id, but would miss an instance that appears after its search.
    """
    target, name = http.target, dig(call.body, "name")
    if call.operation.id not in INSTANCE_MAKERS or call.junk or not name:
        return
    deadline = monotonic() + target.timeout

    async def until_listed() -> None:
        while monotonic() < deadline:
            items = await list_all(http.unwatched(), "listInstances")
            if items is None or any(dig(item, "name") == name for item in items):
                return
            await asyncio.sleep(0.25)

    target.defer(until_listed, before_cleanup=True)
