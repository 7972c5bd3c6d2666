"""Personalities extend one another, load only when asked for, and come from other packages."""

import os
import subprocess
import sys

import httpx
import pytest

from hermes_testkit.contracts import InputError, load
from hermes_testkit.contracts.loader import PINNED
from hermes_testkit.mocks import HermesMock, Personality, find_personality

EDITH, HERMES = find_personality("edith-0.4"), find_personality("hermes-0.21.4")
ACME = """
from hermes_testkit.mocks import Personality, find_personality

EDITH = find_personality("edith-0.4")
ACME = Personality("acme-1", extends=EDITH)

@ACME.departure("acme-pools", of="listPools")
async def acme_pools(inner, call):
    return {"items": [{"id": "acme"}]}
"""


def unchanged(inner, call):
    return inner(call)


def test_edith_has_the_departures_of_hermes_and_its_own():
    assert find_personality("contract").departures == {}
    assert "no-batches" in HERMES.departures
    assert HERMES.departures.keys() < EDITH.departures.keys()


def test_a_child_drops_and_adds_departures_and_leaves_its_parent_alone():
    child = Personality("child", extends=EDITH, drop="framework-errors-not-problems")

    @child.departure("odd-pools", of="listPools")
    async def odd_pools(inner, call):
        return {"items": [{"id": "odd"}]}

    def seen(like):
        with HermesMock(like=like) as mock:
            pools, missing = (httpx.get(f"{mock.url}/v1/{path}") for path in ("pools", "nowhere"))
            return mock.like, pools.json()["items"], missing.headers["content-type"]

    assert seen(child) == ("child", [{"id": "odd"}], "application/problem+json")
    assert seen("Edith-0.4") == ("edith-0.4", [], "application/json")


def test_a_release_has_its_own_catalog_and_versions():
    catalog = load(PINNED)
    later = Personality("hermes-9", extends=HERMES, contracts=catalog, versions={"hermes": "9.0.0"})
    with HermesMock(like=Personality("both-9", extends=[later, EDITH], versions={"edith": "9.1"})) as mock:
        assert mock.mock.env.contracts is catalog
        assert httpx.get(f"{mock.url}/api/status").json()["version"] == "9.0.0"
        assert httpx.get(f"{mock.url}/health/live").json()["version"] == "9.1"


@pytest.mark.parametrize(
    ("name", "options", "error"),
    [
        ("new", {"of": "listPool"}, "did you mean listPools"),
        ("new", {"of": unchanged}, "no rule"),
        ("own", {"of": "listPools"}, "two overrides"),
        ("no-batches", {"of": "listPools"}, "two overrides"),
        ("no-batches", {"of": "listPools", "also": True}, "declared last"),
    ],
)
def test_a_bad_departure_is_refused(name, options, error):
    child = Personality("child", extends=HERMES)
    child.departure("own", of="ping")(unchanged)
    with pytest.raises(InputError, match=error):
        child.departure(name, **options)(unchanged)


def test_a_child_cannot_add_to_a_departure_of_its_parent():
    parent = Personality("parent")
    parent.departure("own", of="ping")(unchanged)
    with pytest.raises(InputError, match="declared last"):
        Personality("child", extends=parent).departure("own", of="ping", also=True)(unchanged)


@pytest.mark.parametrize(
    ("options", "error"),
    [
        ({"drop": ["no-batches"]}, "inherits no such"),
        ({"extends": "edith-0.4"}, "find_personality"),
        ({"versions": {"hermez": "1"}}, "hermes or edith"),
    ],
)
def test_a_bad_personality_is_refused(options, error):
    with pytest.raises(InputError, match=error):
        Personality("child", **options)


def test_only_what_is_named_is_imported():
    code = """
import sys
from hermes_testkit.mocks import Mock, Settings
for options in {}, {"like": "hermes-0.21.4"}, {"like": "edith-0.4"}, {"defects": ["put-merges"]}:
    Mock(Settings(**options))
    parts = "hermes_0_21_4", "edith_0_4", "defects.control_plane", "backends"
    print(*(part for part in parts if any(f".{part}." in name for name in sys.modules)))
"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True).splitlines() == [
        "",
        "hermes_0_21_4",
        "hermes_0_21_4 edith_0_4",
        "hermes_0_21_4 edith_0_4 defects.control_plane",
    ]


@pytest.mark.parametrize("way", ["option", "entry point"])
def test_pytest_takes_a_personality_from_another_package(pytester, way):
    pytester.makepyfile(
        acme=ACME,
        test_it="""
        import pytest
        from acme import ACME

        def test_named(hermes_mock):
            assert hermes_mock.client().get("/v1/pools").json()["items"] == [{"id": "acme"}]

        @pytest.mark.hermes(like=[ACME, "contract"])
        def test_given(hermes_mock, request):
            assert request.node.name == f"test_given[{hermes_mock.like}]"
        """,
    )
    if way == "entry point":
        info = pytester.mkdir("acme-1.dist-info")
        (info / "METADATA").write_text("Name: acme\nVersion: 1\n")
        (info / "entry_points.txt").write_text("[hermes_testkit]\nacme = acme\n")
    options = ["--hermes-load", "acme"] if way == "option" else []
    result = pytester.runpytest_subprocess("-pno:schemathesis", "--hermes-like", "acme-1", *options)
    result.assert_outcomes(passed=3)


@pytest.mark.parametrize(
    ("source", "code", "said"),
    [
        (ACME, 0, "acme-pools\tdeparture"),
        (ACME.replace("acme-1", "edith-0.4"), 2, "two personalities"),
        (ACME + "AGAIN = Personality('acme-1')", 2, "two personalities"),
        ("import nowhere", 2, "cannot load 'acme'"),
    ],
    ids=["good", "built-in name", "name twice", "broken"],
)
def test_the_command_loads_a_module(tmp_path, source, code, said):
    (tmp_path / "acme.py").write_text(source)
    command = [os.path.join(os.path.dirname(sys.executable), "hermes-testkit"), "mock", "--load", "acme"]
    done = subprocess.run([*command, "--list-defects"], cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, said in done.stdout + done.stderr) == (code, True)
