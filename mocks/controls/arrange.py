"""A ready instance, profile, session or stored conversation in one call, unseen by the journal."""

import asyncio
from typing import Any, Literal

import orjson

from ...contracts import InputError
from ..core.messages import Request
from ..gateway.home.stored import ROLES
from .control import CONTROLS, ControlGroup, Json, control
from .controlled_mock import ControlledMock

READY_SECONDS = 120
KINDS = ("instance", "profile", "session")  # the controls that are named for what they put in the store


async def _call(mock: ControlledMock, owner: Json, method: str, path: str, body: Any = None) -> Json:
    if not mock.env.settings.stateful:
        raise InputError("a stateless mock keeps no instances, profiles or sessions")
    pair = (owner["tenantId"], owner["subjectId"])
    headers = {"x-edith-tenant": pair[0], "x-edith-subject": pair[1], "idempotency-key": mock.env.ids.hex()}
    if mock.env.settings.authentication != "none":
        token = next(
            (token for token, holder in mock.env.settings.tokens.items() if tuple(holder) == pair), None
        )
        if token is None:
            raise InputError(f"arranging needs a static token of {'/'.join(pair)}, and the mock has none")
        headers["authorization"] = f"Bearer {token}"
    response = await mock.dispatch(
        Request(method, path, "", headers, orjson.dumps(body) if body is not None else b"")
    )
    if response.status >= 400:
        raise InputError(f"the mock refused {method} {path}: {response.json().get('detail')}")
    return response.json()


def _owner(mock: ControlledMock, owner: str | None) -> Json:
    tenant, subject = next(iter(mock.env.settings.tokens.values()), ("local", "local-user"))
    if owner:
        tenant, _, subject = owner.partition("/")
        if not (tenant and subject):
            raise InputError(f"write the owner {owner!r} as TENANT/SUBJECT")
    return {"tenantId": tenant, "subjectId": subject}


def owner_in_use(mock: ControlledMock) -> Json:
    """Return the owner of the latest arranged instance, or else the default one."""
    return mock.arranged.get("owner") or _owner(mock, None)


async def _parent(mock: ControlledMock, instance_id: str | None) -> Json:
    """Return the owner and ids to build on: those of the latest instance, which is made if need be."""
    if not mock.arranged and not instance_id:
        await CONTROLS["instance"].run(mock, {})
    if instance_id in (None, mock.arranged.get("instanceId")):
        return mock.arranged
    owner = owner_in_use(mock)
    first = (await _call(mock, owner, "GET", f"/v1/instances/{instance_id}/profiles"))["items"][:1]
    if not first:
        raise InputError(f"there is no instance {instance_id!r} with a profile")
    return {"owner": owner, "instanceId": instance_id, "profileId": first[0]["id"]}


def _as_messages(said: list[str | Json]) -> list[Json]:
    """Return messages with their roles. Plain texts take turns, and the user speaks first."""
    messages: list[Json] = []
    for number, item in enumerate(said, 1):
        role = "assistant" if messages and messages[-1]["role"] == "user" else "user"
        message = {"role": role, "content": item} if isinstance(item, str) else item
        text = message.get("content")
        if message.get("role") not in ROLES or not (isinstance(text, str) and text.strip()):
            raise InputError(
                f"message {number}: give a text, or `content` and a `role` of: {', '.join(ROLES)}"
            )
        messages.append(message)
    return messages


class ArrangeControls(ControlGroup):
    """The controls that make objects."""

    @control
    async def instance(
        self,
        name: str = "test",
        *,
        kind: Literal["process", "container", "kubernetes", "nous_cloud"] = "process",
        labels: dict[str, str] | None = None,
        owner: str | None = None,
    ) -> Json:
        """Make a ready instance. The reply adds its `url` and the `profileId` of its default profile."""
        if self.mock.env.holds.held("jobs"):
            raise InputError("jobs are held, so no instance can become ready; arrange first, then hold")
        who = _owner(self.mock, owner)
        runtime = {"kind": kind} | (
            {} if kind == "process" else {"image": "nousresearch/hermes-agent:latest"}
        )
        body = {"owner": who, "name": name, "runtime": runtime, "labels": labels or {}}
        job = await _call(self.mock, who, "POST", "/v1/provisioning-jobs", body)
        async with asyncio.timeout(READY_SECONDS):
            while (job := await _call(self.mock, who, "GET", f"/v1/provisioning-jobs/{job['id']}"))[
                "phase"
            ] != "ready":
                if job.get("error"):
                    raise InputError(f"the instance did not start: {job['error'].get('detail')}")
                await asyncio.sleep(0.005)
        path = f"/v1/instances/{job['instanceId']}"
        made = await _call(self.mock, who, "GET", path) | {
            "profileId": job["profileId"],
            "url": self.mock.env.url + path,
        }
        self.mock.arranged = {"owner": who, "instanceId": made["id"], "profileId": job["profileId"]}
        return made

    @control
    async def profile(
        self,
        name: str | None = None,
        *,
        instance_id: str | None = None,
        config: Json | None = None,
    ) -> Json:
        """Make a profile, by default on the latest instance. The reply adds `url` and `gatewayUrl`."""
        parent = await _parent(self.mock, instance_id)
        path = f"/v1/instances/{parent['instanceId']}/profiles"
        body = {"name": name or f"test-{self.mock.env.ids.hex(6)}"} | ({"config": config} if config else {})
        made = await _call(self.mock, parent["owner"], "POST", path, body)
        self.mock.arranged = parent | {"profileId": made["id"]}
        url = f"{self.mock.env.url}{path}/{made['id']}"
        return made | {"url": url, "gatewayUrl": f"ws{url.removeprefix('http')}/gateway"}

    @control
    async def session(
        self,
        title: str | None = None,
        *,
        instance_id: str | None = None,
        profile_id: str | None = None,
        messages: list[str | Json] | None = None,
    ) -> Json:
        """Make a session, by default in the latest profile, with any `messages`. The reply adds `url`."""
        body = ({"title": title} if title else {}) | (
            {"messages": _as_messages(messages)} if messages else {}
        )
        parent = await _parent(self.mock, instance_id)
        path = f"/v1/instances/{parent['instanceId']}/profiles/{profile_id or parent['profileId']}/sessions"
        made = await _call(self.mock, parent["owner"], "POST", path, body)
        return made | {"url": f"{self.mock.env.url}{path}/{made['id']}"}

    @control
    async def conversation(
        self,
        messages: list[str | Json],
        *,
        title: str = "",
        profile: str = "default",
        instance_id: str | None = None,
    ) -> Json:
        """Store a past conversation in the mock's gateway, or an instance's. The reply is its listed row."""
        gateway = self.mock.gateway_of(instance_id)
        if (home := gateway.home.find(profile)) is None:
            raise InputError(f"the gateway has no profile {profile!r}")
        stored = gateway.new_stored(home)
        stored.title = title
        stored.seed(_as_messages(messages))
        gateway.save(stored)
        return stored.summary()
