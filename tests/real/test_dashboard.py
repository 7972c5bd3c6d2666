"""The mock's dashboard beside that of real Hermes: the same stories hold, and replies have the same shape."""

import re

import httpx
import pytest

import lab.hermes
from hermes_testkit.mocks import HermesServer
from hermes_testkit.mocks.core.routing import ROUTES
from tests.mocks.gateway.dashboard_story import PASSWORD, STORIES, USER, take_a_turn

# Where the keys are names of models, or where only some providers have a value.
VARYING = re.compile(r"/api/model/options\.providers\[\]\.capabilities\.[\w-]+: .*|/api/env\.\w+\.url: .*")
# Mappings whose keys are settings or variables. The mock has only those that it acts on.
SUBSETS = ("/api/config", "/api/config/defaults", "/api/config/schema", "/api/env")


@pytest.fixture(scope="module")
def mock():
    with HermesServer(login=(USER, PASSWORD)) as server:
        yield server


@pytest.fixture(scope="module")
def gated(mock):
    """A public URL puts Hermes behind its login, even on loopback."""
    login = {"HERMES_DASHBOARD_BASIC_AUTH_USERNAME": USER, "HERMES_DASHBOARD_BASIC_AUTH_PASSWORD": PASSWORD}
    config = {"dashboard": {"public_url": "http://hermes.example"}}
    with lab.hermes.running(model_url=f"{mock.url}/v1", config=config, env=login) as running:
        yield running


@pytest.fixture
def http(gated):
    with httpx.Client(base_url=gated.origin, timeout=120, trust_env=False) as client:
        yield client


def differences(ours, theirs, path, subset):
    """Yield where keys or types differ. Each of our list items must be like one of theirs, if any."""
    if isinstance(ours, dict) and isinstance(theirs, dict):
        yield from (f"{path}.{key}: extra" for key in ours.keys() - theirs.keys())
        yield from (f"{path}.{key}: missing" for key in theirs.keys() - ours.keys() if not subset)
        for key in ours.keys() & theirs.keys():
            yield from differences(ours[key], theirs[key], f"{path}.{key}", subset)
    elif isinstance(ours, list) and isinstance(theirs, list):
        for item in ours if theirs else ():
            yield from min(([*differences(item, other, f"{path}[]", subset)] for other in theirs), key=len)
    elif type(ours) is not type(theirs) and {type(ours), type(theirs)} != {int, float}:
        yield f"{path}: {type(ours).__name__}, not {type(theirs).__name__}"


def test_every_get_route_has_the_shape_of_hermes(mock, http):
    clients = [mock.client(), http]
    ids = [take_a_turn(client) for client in clients]
    for client, id in zip(clients, ids, strict=True):
        client.patch(f"/api/sessions/{id}", json={"title": "A title"}).raise_for_status()
    paths = [
        path for method, path in ROUTES if method == "GET" and path.startswith("/api/") and "..." not in path
    ]
    found = set()
    for path in [*paths, "/api/sessions/search?q=marvel"]:
        ours, theirs = (
            client.get(path.format(id=id, name="default")).raise_for_status().json()
            for client, id in zip(clients, ids, strict=True)
        )
        found.update(differences(ours, theirs, path, path in SUBSETS))
    found = {line for line in found if not VARYING.fullmatch(line)}
    assert not found, "\n".join(sorted(found))


@STORIES
def test_a_story_that_also_holds_on_the_mock(http, story):
    story(http)


@pytest.mark.parametrize("origin", ["http://localhost:5173", "tauri://localhost", "http://[::1]:3000"])
def test_without_a_login_status_and_cors_are_alike(hermes, hermes_server, origin):
    def seen(url):
        asking = {
            "Origin": origin,
            "Access-Control-Request-Method": "GET",
            "Access-Control-Request-Headers": "x-a",
        }
        replies = [
            httpx.request(verb, f"{url}/api/status", headers=asking, timeout=60)
            for verb in ("GET", "OPTIONS")
        ]
        allowed = [(one.status_code, one.headers.get("access-control-allow-origin")) for one in replies]
        return allowed, sorted(replies[0].json()), "access-control-allow-credentials" in replies[0].headers

    assert seen(hermes_server.url) == seen(hermes.origin)
