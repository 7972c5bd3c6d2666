"""Profiles: what the target stores must be what it did on the runtime."""

from ...clients.target import Target
from ...engine.check import SHOULD, check
from ...resources import ResourceFactory
from ...resources.profile_under_test import NATIVE_FAILURE, ProfileUnderTest
from ...safety.fields import dig
from ...safety.guard import Unsafe
from . import citations
from .declare import any_profile_check, factory_check, profile_check
from .http.round_trip import BEYOND_ASCII

_MAKE_PROFILES = ("createProfile", "createInstance", "provisionUserInstance", "acquireInstanceLease")

_NATIVE_SWITCHES = {"clone_all": True, "clone_channels": True, "no_skills": True, "mirror_credentials": False}

_SWITCHES = {"cloneAll": True, "cloneChannels": True, "includeSkills": False, "mirrorCredentials": False}

CONTRACT = "control-plane contract"


@check("profiles.create.applied", source=f"{CONTRACT}: createProfile", subjects=["createProfile"])
async def creation_reaches_the_runtime(target: Target) -> None:
    """A new profile exists on the runtime, with the soul, description, model and config that were sent."""
    config = target.allow_literal({"agent": {"max_turns": 7}, "display": {"compact": True}})
    fields = {"soul": "Be brief.", "description": "Tested", "model": "some-model", "provider": "custom"}
    tested = await ProfileUnderTest.of(target)
    name = target.name("profile")
    reply = await tested.http.call(
        "createProfile", tested.path, json={"name": name, "config": config} | fields
    )
    home = tested.double.profile(name)
    reply.expect_ok().require(home, "the profile on the runtime", "the runtime has no such profile")
    assert home
    native = {
        "soul": home.soul,
        "description": home.description,
        "model": home.model,
        "provider": home.provider,
    }
    for field, value in fields.items():
        reply.require(native[field] == value, f"the {field} {value!r} on the runtime", repr(native[field]))
    stored = [home.config.get("agent.max_turns"), home.config.get("display.compact")]
    reply.require(stored == [7, True], "the config values 7 and true on the runtime", repr(stored))


@profile_check(
    "profiles.create.cloned", source=f"{CONTRACT}: CreateProfileRequest", subjects=["createProfile"]
)
async def clone_options_reach_the_runtime(tested: ProfileUnderTest) -> None:
    """`cloneFrom` and the switches beside it are passed to the runtime, false values included."""
    options = {
        "cloneFrom": tested.target.allow_literal(tested.name),
        "cloneAll": True,
        "includeSkills": False,
        "mirrorCredentials": False,
    }
    reply = await tested.http.call(
        "createProfile", tested.path, json={"name": tested.target.name("clone")} | options
    )
    sent = tested.double.calls("profiles.create")[-1]
    expected = {"clone_from": tested.name, "clone_all": True, "no_skills": True, "mirror_credentials": False}
    for key, value in expected.items():
        reply.need().require(
            sent.get(key) == value, f"{key}={value!r} in profiles.create", repr(sent.get(key))
        )


@any_profile_check("profiles.create.refused", source=f"{CONTRACT}: createProfile", subjects=["createProfile"])
async def refusal_leaves_no_profile(tested: ProfileUnderTest) -> None:
    """A profile that the runtime refuses, as it does a second of one name, is refused and not listed."""
    reply = await tested.http.call("createProfile", tested.path, json={"name": tested.name})
    reply.expect_refusal("the name is taken")
    names = [profile.get("name") for profile in await tested.factory.listed("listProfiles", tested.path)]
    reply.require(
        names.count(tested.name) == 1, "one profile of that name", f"{names.count(tested.name)} are listed"
    )


@any_profile_check(
    "profiles.default.unique", source=f"{CONTRACT}: createProfile", subjects=["createProfile"], level=SHOULD
)
async def default_is_listed_once(tested: ProfileUnderTest) -> None:
    """The runtime has one profile named `default`, so an instance never lists two."""
    if not tested.target.state.guard.trust_in(tested.instance.id).private:
        raise Unsafe("a second record of the default profile could not be deleted")
    replies = [
        await tested.http.call("createProfile", tested.path, json={"name": "default"}) for _ in range(2)
    ]
    names = [profile.get("name") for profile in await tested.factory.listed("listProfiles", tested.path)]
    replies[-1].require(
        names.count("default") <= 1, "one default profile", f"{names.count('default')} are listed"
    )


@check("profiles.update.applied", source=f"{CONTRACT}: updateProfile", subjects=["updateProfile"])
async def patch_reaches_its_own_profile(target: Target) -> None:
    """A patch changes what it names on the runtime, in that profile only, whatever other keys it has."""
    tested = await ProfileUnderTest.of(
        target, description="Kept", config=target.allow_literal({"agent": {"max_turns": 7}})
    )
    other = await tested.neighbour(soul="Untouched.")
    patch = {"soul": "Changed.", "config": target.allow_literal({"agent": {"verbose": True}})}
    reply = (await tested.http.call("updateProfile", tested.path, json=patch)).expect_ok()
    home = tested.home
    seen = [home.soul, home.config.get("agent.verbose"), home.description, home.config.get("agent.max_turns")]
    expected = ["Changed.", True, "Kept", 7]
    reply.require(seen == expected, f"soul, new setting, description and old setting {expected}", str(seen))
    reply = (await tested.http.call("updateProfile", tested.path, json={"description": ""})).expect_ok()
    reply.require(home.description == "", "an empty text to clear the description", repr(home.description))
    reply = await tested.http.call("updateProfile", tested.path, json={"soul": "Astray.", "name": other.name})
    reply.require(
        other.home.soul == "Untouched.", "no change to another profile", "`name` redirected the patch"
    )


@check("profiles.update.merges", source="RFC 7396 §2", subjects=["updateProfile"])
async def patch_merges_nested_config(target: Target) -> None:
    """Where a profile shows its `config`, a patch is merged in at every depth, and null removes a key."""
    config = target.allow_literal({"agent": {"max_turns": 7}, "display": {"compact": True}})
    tested = await ProfileUnderTest.anywhere(target, config=config)
    patch = {"config": target.allow_literal({"agent": {"verbose": True}, "display": {"compact": None}})}
    reply = (await tested.http.call("updateProfile", tested.path, json=patch)).need()
    merged = {"agent": {"max_turns": 7, "verbose": True}, "display": {}} | (
        {"model": reply.get("config", "model")} if tested.instance.model else {}
    )
    reply.require(
        reply.get("config") in (None, merged), f"the config {merged}", reply.show(reply.get("config"))
    )


@check("profiles.update.refused", source=f"{CONTRACT}: updateProfile", subjects=["updateProfile"])
async def refused_patch_is_not_stored(target: Target) -> None:
    """A patch that the runtime refuses is not reported as a success, and does not read back."""
    tested = await ProfileUnderTest.of(target, description="Kept")
    tested.double.answer("profiles.configure", NATIVE_FAILURE)
    reply = await tested.http.call(
        "updateProfile", tested.path, json={"description": "Lost"}, upstream_fails=True
    )
    stored = (await tested.factory.read(tested.profile)).get("description")
    applied = tested.home.description == "Lost"
    reply.require(applied or not reply.ok, "an error, as the runtime refused the change")
    reply.require(applied or stored == "Kept", "the old description", f"it reads back as {stored!r}")


@profile_check("profiles.config.refused", source="RFC 9110 §15.6.1", subjects=["createProfile"], level=SHOULD)
async def refused_setting_is_explained(tested: ProfileUnderTest) -> None:
    """A setting that the runtime turns down is no internal error, and leaves no half-made profile."""
    name = tested.target.name("profile")
    refusal = {"result": {"blocked": False, "code": 1, "output": "The value is not valid"}}
    tested.double.answer("cli.exec", lambda frame: refusal if "set" in frame["params"]["argv"] else None)
    body = {"name": name, "config": tested.target.allow_literal({"agent": {"max_turns": -1}})}
    reply = await tested.http.call("createProfile", tested.path, json=body, upstream_fails=True)
    reply.require(reply.status != 500, "a refusal, or 502")
    if home := tested.double.profile(name):
        reply.require(reply.ok, "no profile on the runtime after the error", "it stays there, unlisted")
        reply.require(home.config.get("agent.max_turns") == -1, "an error, as the setting was not applied")


@profile_check("profiles.delete.native", source=f"{CONTRACT}: deleteProfile", subjects=["deleteProfile"])
async def deletion_reaches_the_runtime(tested: ProfileUnderTest) -> None:
    """Deleting a profile removes it from the runtime, and no other."""
    other = await tested.neighbour()
    reply = (await tested.http.call("deleteProfile", tested.path)).expect_ok()
    names = set(tested.double.profiles)
    reply.require(
        names == {"default", other.name}, "only that profile gone from the runtime", str(sorted(names))
    )


@profile_check("profiles.delete.failed", source=citations.ADAPTER_FIXES, subjects=["deleteProfile"])
async def failed_deletion_keeps_the_record(tested: ProfileUnderTest) -> None:
    """If the runtime does not delete a profile, the request fails and the profile stays."""
    for result in (
        {"blocked": False, "code": 1, "output": "busy"},
        {"blocked": True, "code": 0, "output": ""},
    ):
        tested.double.answer("cli.exec", {"result": result})
        reply = await tested.http.call("deleteProfile", tested.path, upstream_fails=True)
        reply.require(not reply.ok, "an error, as the runtime kept the profile")
        kept = await tested.http.call("getProfile", tested.path)
        reply.require(kept.ok, "the profile to stay", f"getProfile then answers {kept.summary}")
    tested.double.answer("cli.exec", None)


@factory_check(
    "profiles.create.switches",
    source="control-plane contract: CreateProfileRequest",
    each=lambda _: _MAKE_PROFILES,
)
async def switches_reach_the_runtime(factory: ResourceFactory, id: str) -> None:
    """Wherever a request describes a new profile, its switches and its soul reach the runtime."""
    target, place = factory.target, await factory.reachable()
    name, soul = target.name("profile"), f"Be brief.{BEYOND_ASCII}"
    profile = {"name": name, "soul": soul, "cloneFrom": target.allow_literal("default")} | _SWITCHES
    if id == "createProfile":
        double, reply = place.double, await factory.http.call(id, place.path, json=profile)
    elif id == "acquireInstanceLease":
        pool = await factory.pools[1].borrow()
        double, reply = pool.double, await factory.http.call(id, pool.path, json={"profile": profile})
    else:
        double, template = factory.doubles.gateway(), await factory.request(id)
        body = template.body | {"runtime": double.runtime, "bootstrap": {"profile": profile}}
        await factory.undo(template, reply := await factory.send(template.but(body=body)))
    reply.need()
    sent = next((call for call in double.calls("profiles.create") if dig(call, "name") == name), {})
    wrong = [key for key, value in _NATIVE_SWITCHES.items() if sent.get(key) != value]
    reply.require(not wrong, f"profiles.create with {_NATIVE_SWITCHES}", f"it differs in {', '.join(wrong)}")
    if home := double.profile(name):
        reply.require(home.soul == soul, f"the soul {soul!a} on the runtime", ascii(home.soul))
