"""The vault: its items are listed without their secrets, and its sources switch as asked."""

from collections.abc import Iterator

from ....engine.check import Unsupported
from .family import REFUSED, TEXT, Family, NotNow, Read, StateModel, StateStep, existing, require_new
from .patterns import EMPTY, PRESENT, All, Is, Json, Rows, Whole

_SECRETS: dict[str, Json] = {
    "login": {
        "identifier_type": "username",
        "identifier": "ada",
        "password": "not-a-secret",
        "otp_secret": "AAAAAAAAAAAAAAAA",
    },
    "address": {"address_line1": "not-a-secret 1", "city": "Nowhere", "postal_code": "0", "country": "NL"},
}
NO_SECRET = Is("free of the secret", lambda result: "not-a-secret" not in str(result))


class VaultModel(StateModel):
    """The vault of one profile."""

    async def open(self) -> None:
        self.items: dict[str, Whole] = {}
        rows = (await self.call("vault.sources", {})).need().rows("sources")
        self.sources = {str(row.get("name")): row for row in rows}
        self.enabled = {name: row.get("enabled") for name, row in self.sources.items()}

    def reads(self) -> Iterator[Read]:
        items = {item.fields["id"]: item for item in self.items.values()}
        yield Read("vault.list", {}, All({"items": self.rows("id", items)}, NO_SECRET))
        sources = {name: {"enabled": on, "needs_unlock": True} for name, on in self.enabled.items()}
        sources["local"] = {"enabled": True, "needs_unlock": False, "unlocked": True}
        yield Read("vault.sources", {}, {"sources": Rows("name", sources)})

    async def remove(self, id: str, kind: str) -> None:
        if self.profile:
            await self.call("vault.remove", {"id": id})
        await super().remove(id, kind)

    async def add(self, key: str, kind: str) -> None:
        require_new(self.items, key)
        fields = {"kind": kind, "label": f"{self.name}-{key} {TEXT}", "origin": f"https://{key}.invalid"}
        id = (await self.write("vault.add", fields | {"secret": _SECRETS[kind]}, NO_SECRET))["id"]
        self.gateway.policy.own.add(str(id))  # it may be named once it is removed
        shown = {name: _SECRETS[kind].get(name) for name in ("identifier", "identifier_type")}
        self.items[key] = Whole(
            fields | shown | {"id": id, "backend": "local", "has_otp": PRESENT if kind == "login" else EMPTY},
            {},
        )

    async def remove_item(self, key: str) -> None:
        ids = {"id": existing(self.items, key).fields["id"]}
        await self.write("vault.remove", ids, {"removed": True})
        await self.write("vault.remove", ids, {"removed": False})
        del self.items[key]

    async def switch_source(self, name: str, enabled: bool) -> None:
        if not self.may_change_settings:
            raise Unsupported("it would change a setting of the user's profile")
        params = {"name": name, "enabled": enabled}
        await self.refuse_unknown("vault.source.set", params, "name")
        await (self._insist if name in self.sources else self.write)("vault.source.set", params, params)
        self.enabled[name] = enabled and bool(self.sources.get(name, {}).get("installed"))

    async def _insist(self, method: str, params: Json, shows: Json) -> None:
        """Write to a manager that the gateway lists, so that its host is no excuse for a refusal."""
        answer, self.last_write = await self.call(method, params), method
        self.expect(answer, shows)

    async def unlock_and_lock(self) -> None:
        names = [name for name, enabled in self.enabled.items() if enabled and name != "local"]
        if not (self.gateway.policy.trust.double and names):
            raise NotNow  # a real password manager needs its owner's password
        for name in names:
            await self.write("vault.unlock", {"name": name, "password": ""}, REFUSED)
            params = {"name": name, "password": "not-a-secret"}
            await self._insist("vault.unlock", params, {"name": name, "unlocked": True})
        for locked, params in ((names[:1], {"name": names[0]}), (names, {})):
            await self.write("vault.lock", params, {"locked": True})
            shows = {"sources": Rows("name", {name: {"unlocked": name not in locked} for name in names})}
            self.expect(await self.call("vault.sources", {}), shows)


FAMILY = Family(
    "vault",
    "A vault item is listed, without its secret, until it is removed, and a source switches as asked.",
    VaultModel,
    methods="vault.add vault.list vault.remove vault.sources vault.source.set vault.unlock vault.lock",
    needs=("vault.add",),
    opening=[StateStep(VaultModel.add, "a", "login"), StateStep(VaultModel.add, "b", "address")],
    steps=[
        StateStep(VaultModel.add, "c", "login"),
        StateStep(VaultModel.switch_source, "bitwarden", True),
        StateStep(VaultModel.switch_source, "onepassword", True),
        StateStep(VaultModel.unlock_and_lock),
        StateStep(VaultModel.switch_source, "bitwarden", False),
        StateStep(VaultModel.remove_item, "a"),
        StateStep(VaultModel.remove_item, "c"),
    ],
    has_machine=True,
)
