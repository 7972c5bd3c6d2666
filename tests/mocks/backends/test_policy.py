"""The operator, never a request, chooses what a real back end runs."""

import sys

import pytest

from hermes_testkit.contracts import InputError
from hermes_testkit.mocks.backends import policy
from hermes_testkit.mocks.backends.options import build_providers
from hermes_testkit.mocks.control_plane.problems import Problem
from hermes_testkit.mocks.core.settings import Settings
from hermes_testkit.mocks.mock import Mock

IMAGE = "example.invalid/hermes:1"


def volume(**changes):
    return {
        "volumes": [{"name": "scratch", "mountPath": "/mnt/scratch", "source": {"emptyDir": True}} | changes]
    }


NEVER = [
    {"executable": "other"},
    {"command": ["other"]},
    {"command": ["hermes", "--version", "other"]},
    {"hermesHome": "/srv/other"},
    {"port": 8000},
    {"extraHosts": {"other": "192.0.2.1"}},
    *(
        {"environment": {name: {"value": "x"}}}
        for name in ("PATH", "LD_PRELOAD", "PYTHONPATH", "HERMES_HOME", "TZ\nPATH")
    ),
    {"environment": {"OPENAI_API_KEY": {"secretRef": {"name": "x"}}}},
    volume(source={"hostPath": "/srv"}),
    volume(source={"emptyDir": True, "hostPath": "/srv"}),
    volume(source={"persistentVolumeClaim": "other"}),
    volume(name="/srv"),
    volume(mountPath="/opt/hermes"),
    volume(mountPath="/mnt/../opt"),
]


@pytest.mark.parametrize("asked", NEVER, ids=str)
async def test_a_process_request_is_refused_before_anything_is_made(tmp_path, asked):
    providers = build_providers([f"process={sys.executable}"], tmp_path / "homes", authenticated=True)
    async with Mock(Settings(providers=providers)):
        with pytest.raises(Problem, match="Runtime not permitted"):
            await providers["process"].provision("instance_1", {"kind": "process"} | asked, {})
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    "asked", [*NEVER, {"image": "other"}, {"image": None}, {"resources": {"gpu": 1}}], ids=str
)
def test_a_container_request_is_refused(asked):
    with pytest.raises(Problem, match="Runtime not permitted"):
        policy.check_container({"kind": "container", "image": IMAGE} | asked, [IMAGE])


def test_harmless_settings_are_taken():
    runtime = {
        "kind": "container",
        "image": IMAGE,
        "environment": {"OPENAI_API_KEY": {"value": "k"}},
    } | volume()
    policy.check_container(runtime | {"command": ["--version"], "resources": {"cpu": 1}}, [IMAGE])
    assert policy.variables(runtime) == {"OPENAI_API_KEY": "k"}
    assert policy.scratch_volumes(runtime) == {"scratch": "/mnt/scratch"}


@pytest.mark.parametrize(
    ("providers", "authenticated", "message"),
    [
        (["process"], False, "needs a token"),
        (["podman=x"], True, "use process=EXECUTABLE"),
        (["docker"], True, "use process=EXECUTABLE"),
        (["process=no-such-program"], True, "not an executable"),
        (["process=a", "process=b"], True, "one executable"),
        (["kubernetes=x"], True, "--bridge-image"),
    ],
)
def test_bad_options_are_named(providers, authenticated, message):
    with pytest.raises(InputError, match=message):
        build_providers(providers, authenticated=authenticated)
