"""The routes of stored sessions: the conversations that `session.list` and `session.history` show."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

from ..home.profile import Profile
from ..home.stored import MAX_TITLE, Index, StoredSession
from ..messages import Json, RpcError
from .access import dashboard_route
from .call import DashboardCall, DashboardError, invalid
from .session_rows import detailed_row, listed_row, marks, message_rows

MAX_MESSAGES = 500
_HIT_FIELDS = """id source model title started_at ended_at last_active is_active message_count tool_call_count
    input_tokens output_tokens preview parent_session_id archived profile is_default_profile"""


@dataclass
class _Filters:
    limit: int = 20
    offset: int = 0
    min_messages: int = 0
    archived: str = "exclude"
    order: str = "created"
    source: str = ""
    sources: str = ""
    exclude_sources: str = ""
    cwd_prefix: str = ""
    q: str = ""

    def require_page(self, most: int) -> None:
        if not 0 <= self.limit <= most or self.offset < 0:
            raise invalid("query", f"limit takes 0 to {most}, and offset 0 or more")

    def admits(self, stored: StoredSession) -> bool:
        wanted = self.source or self.sources
        return (
            (not wanted or stored.source in wanted.replace(" ", "").split(","))
            and stored.source not in self.exclude_sources.replace(" ", "").split(",")
            and stored.cwd.startswith(self.cwd_prefix)
            and len(stored.messages) >= self.min_messages
        )


@dataclass
class _AllProfilesFilters(_Filters):
    order: str = "recent"


@dataclass
class _MessagePage:
    limit: int | None = None
    offset: int = 0
    order: str = ""


@dataclass
class _SessionChange:
    title: str | None = None
    archived: bool | None = None
    hidden: bool | None = None
    pinned: bool | None = None
    unread: bool | None = None
    profile: str | None = None


@dataclass
class _SessionIds:
    ids: list[str]
    profile: str | None = None


def _require_choice(name: str, value: str, *choices: str) -> None:
    if value not in choices:
        raise DashboardError(400, f"{name} takes {', '.join(choices)}")


def _find(call: DashboardCall, profile: str | None = None) -> StoredSession | None:
    """Return the session that the path names, by its id or by a start of it that no other has."""
    sessions, wanted = call.profile(profile).sessions, call.path["id"]
    matches = [wanted] if wanted in sessions else [id for id in sessions if id.startswith(wanted)]
    return sessions[matches[0]] if len(matches) == 1 else None


def _named(call: DashboardCall, profile: str | None = None) -> StoredSession:
    if stored := _find(call, profile):
        return stored
    raise DashboardError(404, "Session not found")


def _matching(profiles: Iterable[Profile], filters: _Filters) -> list[StoredSession]:
    """Return the sessions that a list shows, newest first."""
    _require_choice("archived", filters.archived, "exclude", "only", "include")
    _require_choice("order", filters.order, "created", "recent")
    left_out = {"exclude": True, "only": False}.get(filters.archived)
    found = [
        stored
        for profile in profiles
        for stored in profile.sessions.values()
        if filters.admits(stored) and not stored.hidden and stored.archived is not left_out
    ]
    return sorted(found, key=lambda one: one.last_active if filters.order == "recent" else one.started_at)[
        ::-1
    ]


def _page(call: DashboardCall, found: list[StoredSession], filters: _Filters) -> Json:
    """Return one page. Pinned sessions are on every page, after the others."""
    shown = found[filters.offset : filters.offset + filters.limit]
    shown = dict.fromkeys([*shown, *(stored for stored in found if marks(stored).pinned)])
    rows = [listed_row(call.gateway, stored) for stored in shown]
    return {"sessions": rows, "total": len(found), "limit": filters.limit, "offset": filters.offset}


@dashboard_route("GET", "/api/sessions")
def list_sessions(call: DashboardCall) -> Json:
    """List one profile's sessions."""
    filters = call.query(_Filters)
    filters.require_page(100)
    return _page(call, _matching([call.profile()], filters), filters)


@dashboard_route("GET", "/api/profiles/sessions")
def list_all_sessions(call: DashboardCall) -> Json:
    """List the sessions of every profile, or of the one that is named."""
    filters, everyone = call.query(_AllProfilesFilters), call.request.query.get("profile", "all") == "all"
    filters.require_page(500)
    profiles = list(call.gateway.home.profiles.values()) if everyone else [call.profile()]
    found = _matching(profiles, filters)
    totals = {profile.name: 0 for profile in profiles} | Counter(stored.profile.name for stored in found)
    return _page(call, found, filters) | {"profile_totals": totals, "errors": []}


@dashboard_route("GET", "/api/sessions/search")
def search(call: DashboardCall) -> Json:
    """Find sessions by a part of their id, or by the starts of words in one message."""
    filters, results = call.query(_Filters), []
    for stored in reversed(call.profile().sessions.values()) if filters.q.strip() else ():
        if len(results) >= min(filters.limit or 20, 100):
            break
        if filters.admits(stored) and (hit := _hit(stored, filters.q.strip())):
            row = listed_row(call.gateway, stored)
            ids = {
                "session_id": stored.id,
                "lineage_root": stored.id,
                "session_started": stored.started_at,
            }
            results.append(hit | ids | {key: row[key] for key in _HIT_FIELDS.split()})
    return {"results": results}


def _hit(stored: StoredSession, query: str) -> Json | None:
    if query in stored.id:
        return {"snippet": stored.summary()["preview"], "role": None}
    starts = tuple(re.findall(r"\w+", query.lower()))
    for row in stored.messages if starts else ():
        words = re.findall(r"\w+", row.get("text", "").lower())
        if all(any(word.startswith(start) for word in words) for start in starts):
            marked = re.sub(
                r"\w+",
                lambda word: f">>>{word[0]}<<<" if word[0].lower().startswith(starts) else word[0],
                row["text"],
            )
            return {"snippet": marked[max(marked.find(">>>") - 80, 0) :][:240], "role": row["role"]}
    return None


@dashboard_route("GET", "/api/sessions/stats")
def count_sessions(call: DashboardCall) -> Json:
    """Count sessions and messages."""
    sessions = call.profile().sessions.values()
    archived = sum(stored.archived for stored in sessions)
    return {
        "total": len(sessions),
        "active_store": len(sessions) - archived,
        "archived": archived,
        "messages": sum(len(stored.messages) for stored in sessions),
        "by_source": dict(Counter(stored.source for stored in sessions)),
    }


def _empty(call: DashboardCall) -> list[StoredSession]:
    sessions = call.profile().sessions.values()
    return [one for one in sessions if not (one.messages or one.archived or call.gateway.session_of(one.id))]


@dashboard_route("GET", "/api/sessions/empty/count")
def count_empty(call: DashboardCall) -> Json:
    """Count the closed sessions that have no messages."""
    return {"count": len(_empty(call))}


@dashboard_route("GET", "/api/sessions/{id}")
def get_session(call: DashboardCall) -> Json:
    """Show one session."""
    return detailed_row(call.gateway, _named(call))


@dashboard_route("GET", "/api/sessions/{id}/export")
def export(call: DashboardCall) -> Json:
    """Show one session with all its messages."""
    row = get_session(call) | {"messages": message_rows(_named(call))}
    return {key: value for key, value in row.items() if key not in ("profile", "is_default_profile")}


@dashboard_route("GET", "/api/sessions/{id}/latest-descendant")
def latest_descendant(call: DashboardCall) -> Json:
    """Name the session that continues this one. That is its newest branch, and so on."""
    path = [_named(call).id]
    newest_branch = {stored.parent_id: id for id, stored in call.profile().sessions.items()}
    while path[-1] in newest_branch:
        path.append(newest_branch[path[-1]])
    return {"requested_session_id": path[0], "session_id": path[-1], "path": path, "changed": len(path) > 1}


@dashboard_route("GET", "/api/sessions/{id}/messages")
def list_messages(call: DashboardCall) -> Json:
    """Show a page of messages, oldest first. Without a limit, pages count from the end."""
    asked = call.query(_MessagePage)
    if min(asked.limit or 0, asked.offset) < 0:
        raise invalid("query", "limit and offset take 0 or more")
    order = asked.order or ("latest" if asked.limit is None else "oldest")
    _require_choice("order", order, "oldest", "latest")
    stored, limit = _named(call), MAX_MESSAGES if asked.limit is None else min(asked.limit, MAX_MESSAGES)
    step = -1 if order == "latest" else 1
    rows = message_rows(stored)[::step][asked.offset : asked.offset + limit][::step]
    page = {"limit": limit, "offset": asked.offset, "order": order, "returned": len(rows)}
    return {"session_id": stored.id, "profile": stored.profile.name, "messages": rows, "pagination": page}


@dashboard_route("PATCH", "/api/sessions/{id}")
def change_session(call: DashboardCall) -> Json:
    """Rename or mark a session."""
    change = call.body(_SessionChange)
    stored = _named(call, change.profile)
    flags = {name: getattr(change, name) for name in ("archived", "hidden", "pinned", "unread")}
    flags = {name: value for name, value in flags.items() if value is not None}
    if change.title is None and not flags:
        raise DashboardError(400, "Send a title, or one of archived, hidden, pinned and unread")
    if change.title is not None:
        _rename(stored, change.title.strip())
    for name, value in flags.items():
        setattr(stored if name in ("archived", "hidden") else marks(stored), name, value)
    call.gateway.sessions_changed()
    return {"ok": True, "title": stored.title} | flags


def _rename(stored: StoredSession, title: str) -> None:
    if len(title) > MAX_TITLE:
        raise DashboardError(400, f"A title has at most {MAX_TITLE} characters")
    try:
        stored.rename(title)
    except RpcError as error:
        raise DashboardError(400, error.message) from None
    if not title:
        del stored.profile.part(Index).titles[""]  # any number of sessions may have none


def _delete(call: DashboardCall, sessions: list[StoredSession]) -> Json:
    for stored in sessions:
        stored.delete()
        call.gateway.sessions_changed()
    return {"ok": True, "deleted": len(sessions)}


@dashboard_route("DELETE", "/api/sessions/{id}")
def delete_session(call: DashboardCall) -> Json:
    """Delete a session. Unlike `session.delete`, this also takes one that is open."""
    if stored := _find(call):
        _delete(call, [stored])
    return {"ok": True} | ({} if stored else {"already_absent": True})


@dashboard_route("DELETE", "/api/sessions/empty")
def delete_empty(call: DashboardCall) -> Json:
    """Delete the closed sessions that have no messages."""
    return _delete(call, _empty(call))


@dashboard_route("POST", "/api/sessions/bulk-delete")
def delete_many(call: DashboardCall) -> Json:
    """Delete those of the named sessions that exist."""
    sent = call.body(_SessionIds)
    sessions = call.profile(sent.profile).sessions
    return _delete(call, [sessions[id] for id in set(sent.ids) if id in sessions])
