"""Model providers: a saved key makes one usable in the picker, until it is disconnected."""

from collections.abc import Iterator

from ....engine.check import Unsupported
from .family import REFUSED, Family, Read, StateModel, Step
from .patterns import All, Is, Json, Rows

_SLUG = "deepseek"


def _is_consistent(options: Json) -> bool:
    rows = options.get("providers") or []
    current = [row for row in rows if row.get("is_current")]
    return len(current) == 1 and all(row.get("total_models") == len(row.get("models") or ()) for row in rows)


class Providers(StateModel):
    """The key of one provider that has none. No prompt is ever sent with it."""

    async def open(self) -> None:
        rows = (await self.call("model.options", {})).need().rows("providers")
        if any(row.get("slug") == _SLUG for row in rows):
            raise Unsupported(f"{_SLUG} is in use, and its key would be lost")
        self.has_key = False

    def reads(self) -> Iterator[Read]:
        row = {_SLUG: {"authenticated": self.has_key, "is_current": False, "is_user_defined": False}}
        usable = Rows("slug", row if self.has_key else {}, [f"'slug': '{_SLUG}'"])
        consistent = Is("one current provider, and models as many as it says", _is_consistent)
        yield Read("model.options", {"include_unconfigured": False}, All({"providers": usable}, consistent))
        yield Read("model.options", {"include_unconfigured": True}, {"providers": Rows("slug", row)})

    async def save_key(self) -> None:
        params = {"slug": _SLUG, "api_key": "not-a-key"}
        await self.refuse_unknown("model.save_key", params, "slug")
        await self.write("model.save_key", params | {"api_key": ""}, REFUSED)
        self.undo.push_async_callback(self.call, "model.disconnect", {"slug": _SLUG})
        row = {"slug": _SLUG, "authenticated": True, "is_current": False, "is_user_defined": False}
        await self.write("model.save_key", params, {"provider": row})
        self.has_key = True

    async def disconnect(self) -> None:
        await self.refuse_unknown("model.disconnect", {}, "slug")
        await self.write("model.disconnect", {"slug": _SLUG}, {"slug": _SLUG, "disconnected": True})
        self.has_key = False


FAMILY = Family(
    "models",
    "A provider is usable in the model picker from when its key is saved until it is disconnected.",
    Providers,
    methods="model.save_key model.disconnect model.options",
    needs=("model.options", "model.save_key", "model.disconnect"),
    opening=[Step(Providers.save_key)],
    steps=[Step(Providers.disconnect)],
    in_own_profile=False,
    is_global=True,
)
