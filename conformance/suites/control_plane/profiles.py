"""Profiles: what the target stores must be what it did on the runtime."""

from ...clients.target import Target
from ...engine.check import SHOULD
from ...resources.profile_under_test import NATIVE_FAILURE, ProfileUnderTest
from ..contract_suite import suite

CONTRACT = "control-plane contract"


@suite.check("profiles.create.applied", source=f"{CONTRACT}: createProfile", subjects=["createProfile"])
async def creation_reaches_the_runtime(target: Target) -> None:
    """A new profile exists on the runtime, with the soul, description, model and config that were sent."""
    config = target.safe({"agent": {"max_turns": 7}, "display": {"compact": True}})
    fields = {"soul": "Be brief.", "description": "Tested", "model": "some-model", "provider": "custom"}
    stage = await ProfileUnderTest.of(target)
    name = target.name("profile")
    reply = await stage.http.call("createProfile", stage.path, json={"name": name, "config": config} | fields)
    home = stage.double.gateway.home.find(name)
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


@suite.check("profiles.create.cloned", source=f"{CONTRACT}: CreateProfileRequest", subjects=["createProfile"])
async def clone_options_reach_the_runtime(target: Target) -> None:
    """`cloneFrom` and the switches beside it are passed to the runtime, false values included."""
    stage = await ProfileUnderTest.of(target)
    options = {
        "cloneFrom": target.safe(stage.name),
        "cloneAll": True,
        "includeSkills": False,
        "mirrorCredentials": False,
    }
    reply = await stage.http.call("createProfile", stage.path, json={"name": target.name("clone")} | options)
    sent = stage.double.calls("profiles.create")[-1]
    expected = {"clone_from": stage.name, "clone_all": True, "no_skills": True, "mirror_credentials": False}
    for key, value in expected.items():
        reply.need().require(
            sent.get(key) == value, f"{key}={value!r} in profiles.create", repr(sent.get(key))
        )


@suite.check("profiles.create.refused", source=f"{CONTRACT}: createProfile", subjects=["createProfile"])
async def refusal_leaves_no_profile(target: Target) -> None:
    """A profile that the runtime refuses, as it does a second of one name, is refused and not listed."""
    stage = await ProfileUnderTest.of(target)
    reply = await stage.http.call("createProfile", stage.path, json={"name": stage.name})
    reply.expect_refusal("the name is taken")
    names = [profile.get("name") for profile in await stage.world.listed("listProfiles", stage.path)]
    reply.require(
        names.count(stage.name) == 1, "one profile of that name", f"{names.count(stage.name)} are listed"
    )


@suite.check(
    "profiles.default.unique", source=f"{CONTRACT}: createProfile", subjects=["createProfile"], level=SHOULD
)
async def default_is_listed_once(target: Target) -> None:
    """The runtime has one profile named `default`, so an instance never lists two."""
    stage = await ProfileUnderTest.of(target)
    replies = [await stage.http.call("createProfile", stage.path, json={"name": "default"}) for _ in range(2)]
    names = [profile.get("name") for profile in await stage.world.listed("listProfiles", stage.path)]
    replies[-1].require(
        names.count("default") <= 1, "one default profile", f"{names.count('default')} are listed"
    )


@suite.check("profiles.update.applied", source=f"{CONTRACT}: updateProfile", subjects=["updateProfile"])
async def patch_reaches_its_own_profile(target: Target) -> None:
    """A patch changes what it names on the runtime, in that profile only, whatever other keys it has."""
    stage = await ProfileUnderTest.of(
        target, description="Kept", config=target.safe({"agent": {"max_turns": 7}})
    )
    other = await stage.neighbour(soul="Untouched.")
    patch = {"soul": "Changed.", "config": target.safe({"agent": {"verbose": True}})}
    reply = (await stage.http.call("updateProfile", stage.path, json=patch)).expect_ok()
    home = stage.home
    seen = [home.soul, home.config.get("agent.verbose"), home.description, home.config.get("agent.max_turns")]
    expected = ["Changed.", True, "Kept", 7]
    reply.require(seen == expected, f"soul, new setting, description and old setting {expected}", str(seen))
    reply = (await stage.http.call("updateProfile", stage.path, json={"description": ""})).expect_ok()
    reply.require(home.description == "", "an empty text to clear the description", repr(home.description))
    reply = await stage.http.call("updateProfile", stage.path, json={"soul": "Astray.", "name": other.name})
    reply.require(
        other.home.soul == "Untouched.", "no change to another profile", "`name` redirected the patch"
    )


@suite.check("profiles.update.merges", source="RFC 7396 §2", subjects=["updateProfile"])
async def patch_merges_nested_config(target: Target) -> None:
    """Where a profile shows its `config`, a patch is merged in at every depth, and null removes a key."""
    config = target.safe({"agent": {"max_turns": 7}, "display": {"compact": True}})
    stage = await ProfileUnderTest.of(target, config=config)
    patch = {"config": target.safe({"agent": {"verbose": True}, "display": {"compact": None}})}
    reply = (await stage.http.call("updateProfile", stage.path, json=patch)).need()
    merged = {"agent": {"max_turns": 7, "verbose": True}, "display": {}}
    reply.require(
        reply.get("config") in (None, merged), f"the config {merged}", reply.show(reply.get("config"))
    )


@suite.check("profiles.update.refused", source=f"{CONTRACT}: updateProfile", subjects=["updateProfile"])
async def refused_patch_is_not_stored(target: Target) -> None:
    """A patch that the runtime refuses is not reported as a success, and does not read back."""
    stage = await ProfileUnderTest.of(target, description="Kept")
    stage.double.answer("profiles.configure", NATIVE_FAILURE)
    reply = await stage.http.call(
        "updateProfile", stage.path, json={"description": "Lost"}, upstream_fails=True
    )
    stored = (await stage.world.read(stage.profile)).get("description")
    applied = stage.home.description == "Lost"
    reply.require(applied or not reply.ok, "an error, as the runtime refused the change")
    reply.require(applied or stored == "Kept", "the old description", f"it reads back as {stored!r}")


@suite.check("profiles.config.refused", source="RFC 9110 §15.6.1", subjects=["createProfile"], level=SHOULD)
async def refused_setting_is_explained(target: Target) -> None:
    """A setting that the runtime turns down is no internal error, and leaves no half-made profile."""
    stage, name = await ProfileUnderTest.of(target), target.name("profile")
    refusal = {"result": {"blocked": False, "code": 1, "output": "The value is not valid"}}
    stage.double.answer("cli.exec", lambda frame: refusal if "set" in frame["params"]["argv"] else None)
    body = {"name": name, "config": target.safe({"agent": {"max_turns": -1}})}
    reply = await stage.http.call("createProfile", stage.path, json=body, upstream_fails=True)
    reply.require(reply.status != 500, "a refusal, or 502")
    if home := stage.double.gateway.home.find(name):
        reply.require(reply.ok, "no profile on the runtime after the error", "it stays there, unlisted")
        reply.require(home.config.get("agent.max_turns") == -1, "an error, as the setting was not applied")


@suite.check("profiles.delete.native", source=f"{CONTRACT}: deleteProfile", subjects=["deleteProfile"])
async def deletion_reaches_the_runtime(target: Target) -> None:
    """Deleting a profile removes it from the runtime, and no other."""
    stage = await ProfileUnderTest.of(target)
    other = await stage.neighbour()
    reply = (await stage.http.call("deleteProfile", stage.path)).expect_ok()
    names = set(stage.double.gateway.home.profiles)
    reply.require(
        names == {"default", other.name}, "only that profile gone from the runtime", str(sorted(names))
    )


@suite.check("profiles.delete.failed", source="EDITH 0.4.0 docs: profiles", subjects=["deleteProfile"])
async def failed_deletion_keeps_the_record(target: Target) -> None:
    """If the runtime does not delete a profile, the request fails and the profile stays."""
    stage = await ProfileUnderTest.of(target)
    for result in (
        {"blocked": False, "code": 1, "output": "busy"},
        {"blocked": True, "code": 0, "output": ""},
    ):
        stage.double.answer("cli.exec", {"result": result})
        reply = await stage.http.call("deleteProfile", stage.path, upstream_fails=True)
        reply.require(not reply.ok, "an error, as the runtime kept the profile")
        kept = await stage.http.call("getProfile", stage.path)
        reply.require(kept.ok, "the profile to stay", f"getProfile then answers {kept.summary}")
    stage.double.answer("cli.exec", None)
