"""Makes sure that a cleanup's tokens are the run's: to anyone else, its objects only seem to be gone."""

from typing import Any

from ...contracts import InputError
from ..clients.credentials import owner_in_jwt, owner_of, parse_owner
from ..clients.http import HttpClient
from ..engine.check import NotRun
from ..safety.ledger import Entry
from .inventory import list_objects

Listed = dict[tuple[str, str], dict[str, Any]]

# For each principal: its key in a ledger's header, and the variable that holds its token.
_NAMES = {"owner": ("owner", "HERMES_TESTKIT_TOKEN"), "other": ("other_owner", "HERMES_TESTKIT_OTHER_TOKEN")}


async def confirm_owner(http: HttpClient, recorded: list[Entry]) -> None:
    """Raise `InputError` unless a 404 to this client would show that a `recorded` object is gone."""
    options, ledger = http.state.options, http.state.ledger
    key, variable = _NAMES[http.who]
    own = [entry for entry in recorded if entry.who == http.who]
    listed, _ = await list_objects(http)
    if await _sees_run(http, own, listed):
        return
    stated = ledger.about.get(key) or getattr(options, key)
    expected, actual = parse_owner(stated) if stated else None, _actual_owner(http, listed)
    if expected and actual and expected != actual:
        raise InputError(
            f"run {ledger.run_id} was made by {stated}, but the target takes this caller for "
            f"{actual['tenantId']}/{actual['subjectId']}: check {variable}. Nothing was changed"
        )
    moved = ledger.about.get("url", options.url) != options.url
    if any(not entry.gone for entry in own) and (moved or not (expected and actual)):
        raise InputError(
            f"the target shows nothing of run {ledger.run_id} to this caller: is {variable} the token of "
            f"{stated or 'its owner'}, and is this its target? Nothing was changed. "
            f"If the target has been reset, delete {ledger.file}"
        )


async def _sees_run(http: HttpClient, own: list[Entry], listed: Listed) -> bool:
    """Whether the client can read an object of the run, the instance that it borrowed, or its last job."""
    keys = {(entry.kind, entry.id) for entry in own}
    keys |= {("instance", entry.path.get("instanceId", "")) for entry in own}
    if keys & listed.keys():
        return True
    jobs = [entry for entry in own if entry.kind == "job"]  # a job's record outlives its instance
    try:
        return bool(jobs) and (await http.call("getProvisioningJob", jobs[-1].ids)).ok
    except NotRun:
        return False


def _actual_owner(http: HttpClient, listed: Listed) -> dict[str, str] | None:
    """Return whose the client is, by anything but the user's word."""
    if http.credential.identity:  # a target without authentication takes that word
        return http.state.owners[http.who]
    return next(filter(None, map(owner_of, listed.values())), None) or owner_in_jwt(http.token)
