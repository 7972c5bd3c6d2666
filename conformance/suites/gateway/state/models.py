"""Model providers: a saved key makes one usable in the picker, until it is disconnected."""

from collections.abc import Iterator

from ....engine.check import Unsupported
from .family import REFUSED, Family, Read, StateModel, StateStep
from .patterns import EMPTY, All, Is, Json, Rows

_SLUGS = ("deepseek", "gemini")


def _is_counted(row: Json) -> bool:
    """Whether a provider has its models. Hermes lists at most 50 of them."""
    return (
        min(row.get("total_models") or 0, 50)
        <= len(row.get("models") or ())
        <= (row.get("total_models") or 0)
    )


def _is_consistent(options: Json) -> bool:
    rows = options.get("providers") or []
    current = [row for row in rows if row.get("is_current")]
    return len(current) == 1 and all(map(_is_counted, rows))


def _has_aliases(options: Json) -> bool:
    """Whether each endpoint of the user's is listed with both names by which a session can report it."""
    own = [row for row in options.get("providers") or () if row.get("is_user_defined")]
    slugs = [str(row.get("slug")).lower().replace(" ", "-") for row in own]
    return all(
        {slug, f"custom:{slug.removeprefix('custom:')}"} <= {*(row.get("aliases") or ())}
        for slug, row in zip(slugs, own, strict=True)
    )


class Providers(StateModel):
    """The key of one provider that has none. No prompt is ever sent with it."""

    async def open(self) -> None:
        rows = (await self.call("model.options", {})).need().rows("providers")
        unused = [slug for slug in _SLUGS if all(row.get("slug") != slug for row in rows)]
        if not unused:
            raise Unsupported(f"{' and '.join(_SLUGS)} are in use, and their keys would be lost")
        self.slug = unused[0]
        self.has_key = False

    def reads(self) -> Iterator[Read]:
        row = {self.slug: {"authenticated": self.has_key, "is_current": False, "is_user_defined": False}}
        usable = Rows("slug", row if self.has_key else {}, [f"'slug': '{self.slug}'"])
        consistent = Is("one current provider, and models as many as it says", _is_consistent)
        shows = All({"providers": usable}, consistent, Is("custom endpoints with aliases", _has_aliases))
        yield Read("model.options", {"include_unconfigured": False}, shows)
        yield Read("model.options", {"include_unconfigured": True}, {"providers": Rows("slug", row)})

    async def save_key(self) -> None:
        params = {"slug": self.slug, "api_key": "not-a-key"}
        await self.refuse_unknown("model.save_key", params, "slug")
        await self.write("model.save_key", params | {"api_key": ""}, REFUSED)
        self.undo.push_async_callback(self.call, "reload.env", {})  # Hermes can keep the key until then
        self.undo.push_async_callback(self.call, "model.disconnect", {"slug": self.slug})
        row = {"slug": self.slug, "authenticated": True, "is_current": False, "is_user_defined": False}
        await self.write("model.save_key", params, {"provider": All(row, Is("counted", _is_counted))})
        self.has_key = True
        shows = {"ok": True, "provider": self.slug, "free_tier": EMPTY}
        self.expect(await self.call("setup.runtime_check", {"provider": self.slug}), shows)
        status = await self.call("setup.status", {})
        is_free = bool(status.get("free_tier") or status.get("free_tier_account"))
        tier = await self.call("free_tier.status", {})
        self.expect(tier, {"available": True} if is_free else {})
        others = Is("true or absent", lambda found: is_free or found is not False)
        self.expect(status, {"provider_configured": True, "other_providers": others})
        # Hermes also rereads its .env at times of its own, which would decide the outcome by chance.
        await self.write("reload.env", {})

    async def open_session_on_another_model(self) -> None:
        session, _ = await self.new_session(model=self.name)
        await self.wait_for_agent(session)
        self.expect(await self.call("model.options", session.ids), {"model": self.name})
        other = Is("the profile's own", lambda model: model != self.name)
        self.expect(await self.call("model.options", {}), {"model": other})

    async def disconnect(self) -> None:
        await self.refuse_unknown("model.disconnect", {}, "slug")
        await self.write("model.disconnect", {"slug": self.slug}, {"slug": self.slug, "disconnected": True})
        self.has_key = False


FAMILY = Family(
    "models",
    "A provider is usable in the model picker from when its key is saved until it is disconnected.",
    Providers,
    methods="model.save_key model.disconnect model.options setup.status setup.runtime_check",
    needs=("model.options", "model.save_key", "model.disconnect"),
    opening=[StateStep(Providers.save_key)],
    steps=[StateStep(Providers.open_session_on_another_model), StateStep(Providers.disconnect)],
    in_own_profile=False,
    is_global=True,
)
