"""Profiles: what they are created and configured with, and their avatars."""

from base64 import b64decode
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from ..recipes import PIXEL
from .family import REFUSED, TEXT, Family, Read, StateModel, StateStep, existing
from .patterns import EMPTY, PRESENT, All, Is, Json, Rows, Whole, equal_to

_SIZE = len(b64decode(PIXEL))


@dataclass
class ProfileState:
    """What one profile should be."""

    fields: Json  # as `profiles.create` and `profiles.configure` name them
    meta: Json = field(default_factory=dict)
    revisions: dict[str, int] = field(default_factory=dict)
    has_avatar: bool = False
    seen: Json = field(default_factory=dict)

    @property
    def named(self) -> Json:
        return {"name": self.fields["name"]}

    @property
    def row(self) -> Whole:
        shown = {key: self.fields[key] for key in ("name", "description", "model", "provider")}
        meta = equal_to(self.meta, "the keys that were written") if self.meta else EMPTY
        shown |= {"is_default": False, "has_avatar": self.has_avatar, "ui_meta": meta}
        return Whole(shown | {"ui_meta_revisions": self.revisions}, self.seen, ("skill_count",))

    @property
    def described(self) -> Json:
        shown = {key: self.fields[key] for key in ("name", "description", "soul")}
        shown["model"] = {"default": self.fields["model"], "provider": self.fields["provider"]}
        if pinned := self.fields.get("enabled_toolsets"):
            shown["toolsets"] = Rows(
                "name", {name: {"enabled": name in pinned} for name in ("file", "memory")}
            )
        return shown | {"toolsets_pinned": bool(pinned)}


class Profiles(StateModel):
    """Profiles of the run's own."""

    async def open(self) -> None:
        self.profiles: dict[str, ProfileState] = {}

    def reads(self) -> Iterator[Read]:
        rows: Json = {each.fields["name"]: each.row for each in self.profiles.values()}
        listed = self.rows("name", {"default": {"is_default": True}} | rows)
        for wanted in (True, False):
            has_sessions = Is(
                f"rows {'with' if wanted else 'without'} last_session",
                lambda rows, wanted=wanted: all(("last_session" in row) == wanted for row in rows),
            )
            # Without the flag, a client adds the protocol of Bot Mode to each soul a second time.
            shows = {"profiles": All(listed, has_sessions), "bot_mode_protocol": True}
            yield Read("profiles.list", {"include_sessions": wanted}, shows)
        for profile in self.profiles.values():
            yield Read("profiles.describe", profile.named, profile.described)
            avatar = {"mime": "image/png", "size": _SIZE, "data": f"data:image/png;base64,{PIXEL}"}
            shows = {"found": True} | avatar if profile.has_avatar else {"found": False}
            yield Read("profiles.get_asset", profile.named | {"asset": "avatar"}, shows)

    @property
    def _is_pinned(self) -> Any:
        """Hermes pins only a model that its host can vouch for, and says whether it has."""
        return self.gateway.policy.trust.double or Is("true or false", lambda value: isinstance(value, bool))

    async def _create(self, key: str, params: Json, inherited: Json) -> None:
        given = {"name": f"{self.name}-{key}", "description": f"Profile {key} {TEXT}"} | params
        shows = {"ok": True, "name": given["name"], "path": PRESENT}
        shows |= {"soul_written": "soul" in params, "model_set": "model" in params and self._is_pinned}
        shows["mirrored"] = dict.fromkeys(("env", "model_inherited", "voice"), False) | {
            "auth": "shared" if params.get("share_auth") else False
        }
        named = {"profile": given["name"]}
        self.expect(await self.call("setup.status", named), named | {"ok": False})
        made = await self.write(
            "profiles.create", given | {"no_alias": True, "mirror_credentials": False}, shows
        )
        self.expect(await self.call("setup.status", named), named | {"ok": None})
        if "model" in params and not made.get("model_set"):
            given |= dict.fromkeys(("model", "provider"), Is("any", lambda _: True))
        self.profiles[key] = ProfileState(inherited | given)

    async def create(self, key: str, **params: Any) -> None:
        await self._create(key, params | {"no_skills": True}, {})

    async def clone(self, key: str, source_key: str) -> None:
        source = existing(self.profiles, source_key).fields
        await self._create(key, {"clone_from": source["name"], "share_auth": True}, source)

    async def create_again(self, key: str) -> None:
        params = existing(self.profiles, key).named | {"no_alias": True, "mirror_credentials": False}
        await self.write("profiles.create", params, REFUSED)

    async def configure(self, key: str, applied: str, **fields: Any) -> None:
        profile = existing(self.profiles, key)
        shows = {"ok": True, "applied": equal_to({applied: True}, f"{applied} alone")}
        await self.write("profiles.configure", profile.named | fields, shows)
        profile.fields |= fields

    async def pin_model(self, key: str, **fields: str) -> None:
        profile = existing(self.profiles, key)
        params = profile.named | fields | {"confirm_expensive_model": True}
        answer = await self.write("profiles.configure", params, {"applied": {"model": self._is_pinned}})
        self.expect(answer, {"ok": answer.get("applied", "model") is True})
        profile.fields |= fields if answer.get("ok") else {}

    async def ask_for_model(self, key: str) -> None:
        """The picker and the check of readiness answer for the profile that is named."""
        named = {"profile": existing(self.profiles, key).fields["name"]}
        model = {"model": self.profiles[key].fields["model"]}
        self.expect(await self.call("model.options", named), model)
        checked = await self.call("setup.runtime_check", named)
        self.expect(checked, named | model if checked.get("ok") else {"error": PRESENT})
        await self.refuse_unknown("setup.runtime_check", {}, "profile", shows={"ok": False})

    async def write_meta(self, key: str, *, stale: bool = False, **meta: Any) -> None:
        profile = existing(self.profiles, key)
        known = {name: profile.revisions.get(name, 0) + stale for name in meta}
        params = profile.named | {"ui_meta": meta, "ui_meta_expected_revisions": known}
        now = {name: profile.revisions.get(name, 0) + (not stale) for name in meta}
        applied = {"ui_meta": not stale, "ui_meta_revisions": now}
        await self.write("profiles.configure", params, {"ok": not stale, "applied": applied})
        if not stale:
            profile.meta = {name: value for name, value in (profile.meta | meta).items() if value is not None}
            profile.revisions |= {name: revision + 1 for name, revision in known.items()}

    async def set_avatar(self, key: str, **params: Any) -> None:
        profile, is_set = existing(self.profiles, key), not params.get("clear")
        shows = {"ok": True, "asset": "avatar", "size": _SIZE * is_set}
        await self.refuse_unknown("profiles.set_asset", profile.named | params, "asset")
        await self.write("profiles.set_asset", profile.named | {"asset": "avatar"} | params, shows)
        profile.has_avatar = is_set
        other = profile.named | {"asset": self.target.unknown_id()}
        self.expect(await self.call("profiles.get_asset", other), {"found": False})


FAMILY = Family(
    "profiles",
    "A profile reads back as it was created, cloned and configured, and a change reaches no other.",
    Profiles,
    methods="""profiles.create profiles.configure profiles.describe profiles.list profiles.set_asset
        profiles.get_asset""",
    needs=("profiles.create",),
    opening=[
        StateStep(Profiles.create, "a", soul=f"Be {TEXT}", model="testkit-one", provider="custom"),
        StateStep(Profiles.clone, "b", "a"),
    ],
    steps=[
        StateStep(Profiles.create_again, "a"),
        StateStep(Profiles.configure, "a", "description", description="Changed"),
        StateStep(Profiles.configure, "b", "soul", soul="Be brief."),
        StateStep(Profiles.configure, "b", "skills", disabled_skills=["absent"]),
        StateStep(Profiles.pin_model, "a", model="testkit-two", provider="custom"),
        StateStep(Profiles.ask_for_model, "a"),
        StateStep(Profiles.configure, "a", "toolsets", enabled_toolsets=["file"]),
        StateStep(Profiles.configure, "a", "toolsets", enabled_toolsets=[]),
        StateStep(Profiles.write_meta, "a", colour="red", mood=TEXT),
        StateStep(Profiles.write_meta, "a", stale=True, colour="green"),
        StateStep(Profiles.write_meta, "a", colour=None),
        StateStep(Profiles.set_avatar, "a", data=PIXEL, clear=False),
        StateStep(Profiles.set_avatar, "a", clear=True),
    ],
    in_own_profile=False,
    relayed="never",
)
