"""`verify docker`, on a real engine."""

import asyncio
import contextlib
import subprocess

import pytest

from hermes_testkit.reports.files import write_report
from lab import engine, images, plane
from tests.lab.helpers import (
    DEFECT_SETTLE,
    EXISTING,
    Verifier,
    assert_caught,
    defects,
    host_address,
    selected,
)


@pytest.fixture(scope="module")
def verifier():
    with contextlib.nullcontext() if EXISTING else engine.running():
        subprocess.run(["docker", "load", f"--input={images.ARCHIVE}"], check=True)
        yield Verifier("docker", images.HERMES, images.STANDIN, host_address())


@pytest.fixture(scope="module")
def seeded(verifier, request):
    return verifier.seed_each(selected(request), at_once=4)


def test_every_check_passes_with_real_hermes(verifier):
    components = verifier.verify_real().target.components
    assert components["Hermes"].startswith("0.21.4")
    assert "Docker Engine" in components


def test_a_published_run_names_no_private_registry_or_owner(verifier, tmp_path, monkeypatch):
    image = "registry.zorblat.internal:5000/quuxteam/gateway:1"
    subprocess.run(["docker", "tag", images.STANDIN, image], check=True)
    monkeypatch.setattr(plane, "OWNER", "wibbleco/marguerite")
    private = Verifier("docker", verifier.real, image, verifier.host)
    # A run with findings, since they carry the target's replies.
    report = asyncio.run(private.verify_quick("docker-other-image", only=("docker.*",), settle=DEFECT_SETTLE))
    assert report.failed
    write_report(report, tmp_path / "runs")
    kept = tmp_path / "runs" / "report.json"
    assert "zorblat" in kept.read_text() and "wibbleco" in kept.read_text()

    out = tmp_path / "public"
    for command in (
        [kept, "--out", out / "pages"],
        [kept, "--format", "json", "--out", out / "json"],
        ["site", kept.parent, "--out", out / "site"],
    ):
        subprocess.run([*plane.CLI, "report", *command], check=True)
    files = [path for path in out.rglob("*") if path.is_file()]
    assert {".html", ".md", ".xml", ".svg", ".json"} <= {path.suffix for path in files}
    words = ("zorblat", "quuxteam", "wibbleco", "marguerite", verifier.host)
    assert [
        (path.name, word) for path in files for word in words if word in f"{path.name} {path.read_text()}"
    ] == []


@pytest.mark.parametrize("name", defects("runtime", "docker"))
def test_finds(seeded, name):
    assert_caught(seeded[name], name)
