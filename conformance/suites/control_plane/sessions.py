"""Sessions and their actions."""

from ...clients.http_response import HttpResponse
from ...clients.target import Target
from ...engine.check import Blocked, check
from ...resources import Resource, ResourceFactory
from ...resources.profile_under_test import NATIVE_FAILURE, ProfileUnderTest, output_of
from ...resources.readiness import id_of
from .declare import any_profile_check, factory_check, profile_check

CONTRACT = "runtime contract"
ACTS = ["actOnSession"]


async def _status(tested: ProfileUnderTest, session: Resource, *wanted: str) -> HttpResponse:
    """An action may answer 202, so its effect is awaited."""
    return await tested.target.poll(
        lambda: tested.http.call("getSession", session.path),
        lambda reply: reply.get("status") in wanted,
        f"the status {' or '.join(wanted)}",
    )


def _session_in(reply: HttpResponse, profile: Resource) -> Resource:
    return Resource(
        "session", id_of(reply), profile.path | {"sessionId": id_of(reply)}, reply.json, parent=profile
    )


@profile_check("sessions.create.applied", source=f"{CONTRACT}: createSession", subjects=["createSession"])
async def session_opens_in_its_profile(tested: ProfileUnderTest) -> None:
    """A session opens in the profile of its path, with its title and working directory."""
    title = tested.target.name("title")
    directory = tested.target.allow_literal(f"/tmp/{tested.target.run_id}")
    body = {"title": title, "workingDirectory": directory, "metadata": {"ticket": 7}}
    reply = (await tested.http.call("createSession", tested.path, json=body)).expect_ok()
    await tested.wait(lambda: tested.double.calls("session.create"), "session.create on the runtime")
    sent = tested.double.calls("session.create")[-1]
    for key, value in {"profile": tested.name, "title": title, "cwd": directory}.items():
        reply.require(sent.get(key) == value, f"{key}={value!r} in session.create", repr(sent.get(key)))
    native = reply.get("nativeSessionId")
    known = [id for live in tested.double.sessions.values() for id in (live.id, live.stored.id)]
    reply.require(native in (None, *known), "a nativeSessionId that the runtime knows", reply.show(native))


@profile_check("sessions.create.confined", source=f"{CONTRACT}: createSession", subjects=["createSession"])
async def body_cannot_choose_the_profile(tested: ProfileUnderTest) -> None:
    """An extra `profile` key in the body does not open the session in another profile."""
    other = await tested.neighbour()
    reply = await tested.http.call("createSession", tested.path, json={"profile": other.name})
    homes = {live.profile.name for live in tested.double.sessions.values()}
    reply.require(
        homes <= {tested.name}, "the session in the path's profile, or a refusal", f"it is in {homes}"
    )


@profile_check("sessions.actions.confined", source=f"{CONTRACT}: actOnSession", subjects=ACTS)
async def body_cannot_choose_the_session(tested: ProfileUnderTest) -> None:
    """An extra `session_id` key in an action does not turn it on another session."""
    other = await tested.neighbour()
    session, bystander = await tested.session(), await other.session()
    body = {"type": "close", "session_id": other.live(bystander).id, "profile": other.name}
    reply = await tested.http.call("actOnSession", session.path, json=body)
    reply.require(other.is_live(bystander), "another profile's session to stay open", "it was closed")


@any_profile_check("sessions.list.confined", source=f"{CONTRACT}: listSessions", subjects=["listSessions"])
async def list_has_one_profile(tested: ProfileUnderTest) -> None:
    """A profile lists its own sessions, and none of its neighbour's."""
    own, _ = await tested.session(), await (await tested.neighbour()).session()
    reply = (await tested.http.call("listSessions", tested.path)).need()
    ids = [session.get("id") for session in reply.items]
    reply.require(
        ids == [own.id], f"only the session {own.id}", reply.show(ids), cause="other sessions are listed"
    )


@check("sessions.same-native-id", source=f"{CONTRACT}: listSessions", subjects=["createSession"])
async def native_ids_need_not_be_unique(target: Target) -> None:
    """Two instances whose runtimes choose the same native session id each keep their own session."""
    first, second = await ProfileUnderTest.of(target), await ProfileUnderTest.of(target)
    session = await first.session()
    result = await second.native("session.create", profile=second.name)
    second.double.answer("session.create", {"result": result | {"session_id": first.live(session).id}})
    reply = await second.http.call("createSession", second.path, json={})
    reply.require(reply.status < 500, "a session, or a refusal")
    kept = await first.http.call("getSession", session.path)
    same = kept.ok and kept.get("instanceId") == first.instance.id
    reply.require(same, "the first instance's session to stay", f"getSession then answers {kept.summary}")


@profile_check("sessions.close-and-resume", source=f"{CONTRACT}: actOnSession", subjects=ACTS)
async def closed_session_resumes(tested: ProfileUnderTest) -> None:
    """`close` closes the native session, and `resume` reopens it with its history, ready for a turn."""
    session = await tested.session()
    await tested.run(session, "Before.")
    reply = (await tested.act(session, "close")).expect_ok()
    if reply.status == 200:
        reply.require(reply.get("status") == "closed", "the status closed", reply.show(reply.get("status")))
        reply.require(not tested.is_live(session), "the native session closed", "it is still live")
    await _status(tested, session, "closed")
    reply = (await tested.act(session, "resume")).expect_ok()
    if reply.status == 200:
        reply.require(reply.get("id") == session.id, "the same session", reply.show(reply.get("id")))
        reply.require(reply.get("status") != "closed", "an open session", "its status is closed")
    await _status(tested, session, "idle")
    submitted = await tested.http.call("submitTurn", session.path, json={"content": tested.script("After.")})
    turn = Resource(
        "turn", id_of(submitted.expect_ok("a resumed session")), session.path | {"turnId": submitted["id"]}
    )
    await tested.ended(turn)
    said = [
        message["text"] for message in tested.live(session).stored.messages if message["role"] == "assistant"
    ]
    reply.require(said == ["Before.", "After."], "both turns in one conversation", str(said))


@profile_check(
    "sessions.resume.by-native-id", source=f"{CONTRACT}: CreateSessionRequest", subjects=["createSession"]
)
async def native_session_is_adopted(tested: ProfileUnderTest) -> None:
    """`resumeNativeSessionId` continues a conversation that the runtime has stored, and starts no other."""
    session = await tested.session()
    await tested.run(session, "Before.")
    await tested.close(session)
    for id in (session.doc.get("nativeSessionId"), tested.stored_id(session)):
        tested.target.state.ledger.add("stored", str(id), session.path)
        reply = await tested.http.call("createSession", tested.path, json={"resumeNativeSessionId": str(id)})
        if reply.ok:
            break
    reply.expect_ok("the session's nativeSessionId or its stored id")
    reply.require(tested.is_live(session), "the stored conversation to be live again", "another was started")


@factory_check("sessions.branch", source=f"{CONTRACT}: actOnSession", subjects=ACTS)
async def branch_is_a_new_session(factory: ResourceFactory) -> None:
    """`branch` answers a new session of the same profile, and both it and the original can be used."""
    session = await factory.fresh("session")
    await factory.fresh("turn", session)
    reply = (await factory.http.call("actOnSession", session.path, json={"type": "branch"})).expect_ok()
    if reply.status != 200:
        raise Blocked("the branch was only accepted, so its id is not known")
    reply.require(reply["id"] != session.id, "a new session id", "the id of the original")
    for each in (session, _session_in(reply, session.up("profile"))):
        read = await factory.http.call("getSession", each.path)
        reply.require(read.get("id") == each.id, "both sessions to be readable", f"one gives {read.summary}")


@profile_check("sessions.branch.apart", source=f"{CONTRACT}: actOnSession", subjects=ACTS)
async def branch_has_its_own_life(tested: ProfileUnderTest) -> None:
    """A turn on a branch, and closing and deleting it, leave the original conversation alone."""
    session = await tested.session()
    await tested.run(session, "Shared.")
    reply = (await tested.act(session, "branch")).need()
    branch = _session_in(reply, tested.profile)
    turn = await tested.run(branch, "Only here.")
    turn.require("Only here." in output_of(turn), "the branch's answer", turn.show(turn.get("output")))
    (await tested.act(branch, "close")).need()
    await _status(tested, branch, "closed")
    (await tested.http.call("deleteSession", branch.path)).expect_ok("a closed branch")
    reply.require(tested.is_live(session), "the original to stay open", "it was closed with the branch")
    count = len(tested.live(session).stored.messages)
    reply.require(count == 2, "the original to keep its 2 messages", f"it has {count}")


@profile_check("sessions.actions.applied", source=f"{CONTRACT}: actOnSession", subjects=ACTS)
async def actions_reach_the_runtime(tested: ProfileUnderTest) -> None:
    """`activate`, `undo`, `compress` and `interrupt` are each carried out on the native session."""
    session = await tested.session()
    await tested.run(session, "Something to undo.")
    live = tested.live(session).id
    for action in ("activate", "compress", "undo", "interrupt"):
        before = len(tested.double.calls(f"session.{action}"))
        reply = await tested.act(session, action)
        if reply.status == 200:
            named = [params.get("session_id") for params in tested.double.calls(f"session.{action}")[before:]]
            reply.require(
                live in named, f"session.{action} on the runtime", "it was not called for this session"
            )
            reply.require(reply.get("id") == session.id, "the same session", reply.show(reply.get("id")))


@profile_check("sessions.actions.refused", source=f"{CONTRACT}: actOnSession", subjects=ACTS)
async def refused_action_changes_nothing(tested: ProfileUnderTest) -> None:
    """If the runtime fails to close a session, the target does not show it as closed."""
    session = await tested.session()
    tested.double.answer("session.close", NATIVE_FAILURE)
    reply = await tested.act(session, "close", upstream_fails=True)
    tested.double.answer("session.close", None)
    status = (await tested.factory.read(session)).get("status")
    reply.require(
        reply.status != 200 and status != "closed",
        "an error and an open session",
        f"{reply.status}, {status}",
    )


@profile_check("sessions.delete.native", source=f"{CONTRACT}: deleteSession", subjects=["deleteSession"])
async def deletion_reaches_the_runtime(tested: ProfileUnderTest) -> None:
    """Deleting a closed session removes its conversation from the runtime, and its turns from the target."""
    session = await tested.session()
    turn = await tested.submit(session, "Secret.")
    await tested.ended(turn)
    await tested.close(session)
    reply = (await tested.http.call("deleteSession", session.path)).expect_ok()
    reply.require(
        not tested.is_stored(session), "the conversation gone from the runtime", "it is still stored"
    )
    left = await tested.http.call("getTurn", turn.path)
    reply.require(left.refused, "its turn to be gone", f"getTurn answers {left.summary}")


@any_profile_check(
    "sessions.delete.unprompted",
    source=f"{CONTRACT}: deleteSession",
    subjects=["deleteSession"],
)
async def unused_session_can_go(tested: ProfileUnderTest) -> None:
    """A session that never had a turn can be deleted, at the latest once it is closed."""
    session = await tested.session()
    await tested.close(session)
    (await tested.http.call("deleteSession", session.path)).expect_ok("nothing else can remove it")


@profile_check("sessions.actions.shown", source="runtime contract: actOnSession", subjects=["getSession"])
async def an_action_shows_in_the_next_read(tested: ProfileUnderTest) -> None:
    """A session that an action has answered with 200 is the same in the next read."""
    session = await tested.session()
    await tested.run(session, "Stored.")
    await tested.factory.read(session)
    for action in ("close", "resume"):
        reply = (await tested.act(session, action)).need()
        read = (await tested.http.call("getSession", session.path)).need()
        for field in ("status", "nativeSessionId") if reply.status == 200 else ():
            expected = f"the {field} that {action} answered"
            read.require(read.get(field) == reply.get(field), expected, read.show(read.get(field)))
