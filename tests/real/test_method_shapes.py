"""For every method, the mock and real Hermes give the same error code, or results of the same shape."""

import pytest

from hermes_testkit.contracts.sampling import smallest
from hermes_testkit.mocks.personalities import find_personality
from tests.real.shapes import RELEASES, differences, listed, reply_shape
from tests.real.side_by_side import side_by_side
from tests.real.visit import VISIT

SAFE_PARAMS = {"shell.exec": {"command": "true"}}


def cases(method):
    """Params by kind of case. A method that reaches outside gets only those refused before it acts."""
    minimal = smallest(method.params, "x") | SAFE_PARAMS.get(method.name, {})
    takes_session = "session_id" in method.params.properties
    if takes_session and method.session_id_kind in ("live", "live_or_stored"):
        minimal["session_id"] = "$session.create.session_id"
    stays_inside = method.effect != "external" and method.name != "wake.status"
    found = {}
    if method.params.closed:
        found["unknown-key"] = {"no_such_key": 1}
    if stays_inside or method.needs_session:
        found["empty"] = {}
        if takes_session:
            found["unknown-session"] = minimal | {"session_id": "deadbeef"}
    if stays_inside:
        found["minimal"] = minimal
        if method.takes_profile:
            found["unknown-profile"] = minimal | {"profile": "nobody"}
    return found


async def open_session(caller):
    """A session whose agent is built: Hermes answers `process.list` only then."""
    await caller.request("session.create", {})
    assert "result" in await caller.request("process.list", {"session_id": "$session.create.session_id"})


async def shapes(caller, methods):
    seen = {}
    await open_session(caller)
    for case, name, params in VISIT:
        if name in methods:
            seen[name, case] = reply_shape(await caller.request(name, params))
        if name == "prompt.submit":
            await caller.end_of_turn()
    await open_session(caller)
    for method in methods.values():
        for kind, params in cases(method).items():
            seen[method.name, kind] = reply_shape(await caller.request(method.name, params))
        if method.name in ("session.close", "session.create") or (
            method.calls_model and method.needs_session
        ):
            await caller.request("session.close", {"session_id": "$session.create.session_id"})
            await open_session(caller)
    return seen


@pytest.mark.parametrize("release", RELEASES)
async def test_shapes_agree_except_as_documented(start_hermes, release):
    methods = find_personality(f"hermes-{release}").contracts.methods
    async with side_by_side(start_hermes, release) as (real_caller, mock_caller):
        mock = await shapes(mock_caller, methods)
        real = await shapes(real_caller, methods)
    different = differences(real, mock)
    results = {case for case in real if ": object" in real[case]}
    print(f"{len(real) - len(different)} of {len(real)} cases agree")
    print(f"{len(results - different.keys())} of {len(results)} results, of {len(dict(results))} methods")
    assert {name for name, _ in real} == set(methods)
    unexpected = different.keys() ^ {(name, case) for name, case in listed(release) if name in methods}
    assert not unexpected, "\n".join(f"{case} {different.get(case, 'agrees')}" for case in sorted(unexpected))
    assert len(different) <= 0.02 * len(real)
    assert len(results & different.keys()) <= 0.02 * len(results)
