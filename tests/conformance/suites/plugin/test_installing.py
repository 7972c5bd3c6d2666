"""Finding and installing the plugin, over a stand-in for the user's environment."""

import subprocess
import sys
import venv
import zipfile
from pathlib import Path

import pytest

from hermes_testkit.conformance.suites.plugin.checks import suite
from hermes_testkit.conformance.suites.plugin.subject import resolve
from hermes_testkit.contracts import InputError
from tests.conformance.suites.plugin.helpers import invoke, snapshot, wheel


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("HERMES_TESTKIT_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def users(tmp_path_factory):
    """An environment with a plugin, and an empty package in the place of Hermes."""
    folder = tmp_path_factory.mktemp("users")
    venv.create(folder / "venv", symlinks=True)
    files = {"hermes_cli/__init__.py": "", "small.py": "OLD = True"}
    pip = [sys.executable, "-m", "pip", "--python", folder / "venv", "install", "--quiet", "--no-index"]
    subprocess.run([*pip, wheel(folder, "small", files=files)], check=True)
    return folder / "venv"


def test_an_installed_plugin_is_used_where_it_is(users, tmp_path):
    subject = resolve("small", str(users), (), tmp_path)
    assert Path(subject.entry_points[0].path).is_relative_to(users)


@pytest.mark.parametrize("version", ["1.0", "2.0"])
def test_a_wheel_wins_over_the_installed_one_and_leaves_it_alone(users, tmp_path, version):
    before = snapshot(users)
    built = wheel(tmp_path, "small", version=version, files={"small.py": "NEW = True"})
    subject = resolve(str(built), str(users), (), tmp_path)
    assert Path(subject.entry_points[0].path).read_text() == "NEW = True"
    assert subject.version == version
    assert snapshot(users) == before


def test_a_failed_install_says_why_and_caches_nothing(users, tmp_path):
    result = invoke("absent==1.0", "--hermes", users)
    assert result.exit_code == 2
    assert "No matching distribution" in result.output
    assert not list((tmp_path / "cache" / "environments").iterdir())


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ([], "name the plugin"),
        (["./absent"], "no such file or folder"),
        (["absent.whl"], "no such file or folder"),
        (["."], "is no plugin"),
        (["two words"], "no requirement"),
        (["small", "--hermes", "./absent"], "did not run"),
        (["small", "--hermes", sys.executable], "has no Hermes"),
    ],
)
def test_bad_input_is_refused(arguments, words):
    result = invoke(*arguments)
    assert result.exit_code == 2
    assert words in result.output


def test_listing_needs_no_plugin():
    assert [line.split()[0] for line in invoke("--list").output.splitlines()] == sorted(suite.checks)


@pytest.fixture
def index(tmp_path, monkeypatch):
    """A stranger's package, where pip would find it."""
    wheel(tmp_path / "index", "stranger", files={"stranger.py": ""})
    monkeypatch.setenv("PIP_FIND_LINKS", str(tmp_path / "index"))


@pytest.mark.parametrize("name", ["stranger", "Stranger ", "stranger[all]", "stranger; python_version > '3'"])
def test_a_name_with_no_version_is_never_fetched(users, index, tmp_path, name):
    for wanted, extras in ((name, ()), ("small", [name])):
        with pytest.raises(InputError, match="==VERSION"):
            resolve(wanted, str(users), extras, tmp_path)
    assert not list(tmp_path.rglob("stranger.py"))


def test_a_name_with_a_version_is_fetched(users, index, tmp_path):
    assert resolve("stranger==1.0", str(users), (), tmp_path).version == "1.0"


def test_a_plugin_beside_the_kit_is_not_swapped_for_its_namesake(users, index, tmp_path, monkeypatch):
    with zipfile.ZipFile(wheel(tmp_path, "stranger")) as own:
        own.extractall(tmp_path / "site")
    origin = '{"url": "https://git.example/own", "vcs_info": {"vcs": "git", "commit_id": "0"}}'
    (tmp_path / "site/stranger-1.0.dist-info/direct_url.json").write_text(origin)
    monkeypatch.syspath_prepend(tmp_path / "site")
    with pytest.raises(InputError, match="==VERSION"):
        resolve("stranger", str(users), (), tmp_path)
