"""The observers on machines that are not the lab's."""

import hashlib
import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from psycopg.conninfo import conninfo_to_dict

from hermes_testkit.conformance.engine.check import Blocked
from hermes_testkit.conformance.suites.deployment.observers.base import Sighting, Unit
from hermes_testkit.conformance.suites.deployment.observers.docker import DockerObserver, publishes_here
from hermes_testkit.conformance.suites.deployment.observers.kubernetes import KubernetesObserver
from hermes_testkit.conformance.suites.deployment.observers.postgres import libpq_dsn
from hermes_testkit.contracts.kube_client import ClusterError
from tests.conformance.suites.deployment.test_kubeconfig import kubeconfig


@pytest.mark.parametrize(
    ("dsn", "more"),
    [
        ("postgresql+asyncpg://u:p%3F@db/edith?ssl=require", {"sslmode": "require"}),
        (
            "postgresql+asyncpg://u:p%3F@db/edith?prepared_statement_cache_size=0&ssl=True",
            {"sslmode": "require"},
        ),
        ("postgresql+psycopg://u:p%3F@db/edith?sslmode=verify-full", {"sslmode": "verify-full"}),
        (" postgres://u:p%3F@db/edith\n", {}),
        ("user=u password=p? host=db dbname=edith", {}),
    ],
)
def test_a_url_of_sqlalchemy_is_one_that_libpq_reads(dsn, more):
    assert (
        conninfo_to_dict(libpq_dsn(dsn))
        == {"user": "u", "password": "p?", "host": "db", "dbname": "edith"} | more
    )


@pytest.mark.parametrize(
    ("name", "system", "is_here"),
    [
        ("colima-work", "Ubuntu 24.04", True),
        ("orbstack", "OrbStack", True),
        ("lima-rancher-desktop", "Alpine Linux v3.20", True),
        ("a-laptop", "Rancher Desktop WSL Distribution", True),
        ("docker-desktop", "Docker Desktop", True),
        ("a-server-behind-a-tunnel", "Ubuntu 24.04", False),
    ],
)
def test_desktop_engines_are_local(name, system, is_here):
    assert publishes_here({"Name": name, "OperatingSystem": system}) == is_here


@pytest.fixture
def forbidding(tmp_path, monkeypatch):
    """A server that forbids everything, in an empty home. Gives its port and the paths asked for."""
    paths = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            paths.append(self.path)
            self.send_error(403)

    monkeypatch.setenv("HOME", str(tmp_path))
    for name in ("KUBECONFIG", "DOCKER_HOST", "DOCKER_CONTEXT", "DOCKER_CONFIG"):
        monkeypatch.delenv(name, raising=False)
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server.server_port, paths
        server.shutdown()


def test_the_docker_context_is_followed(forbidding, tmp_path):
    port, paths = forbidding
    (meta := tmp_path / ".docker/contexts/meta" / hashlib.sha256(b"colima").hexdigest()).mkdir(parents=True)
    endpoints = {"docker": {"Host": f"tcp://127.0.0.1:{port}", "SkipTLSVerify": False}}
    (meta / "meta.json").write_text(json.dumps({"Name": "colima", "Metadata": {}, "Endpoints": endpoints}))
    (tmp_path / ".docker/config.json").write_text('{"currentContext": "colima"}')
    with pytest.raises(Blocked, match="403"):
        DockerObserver()
    assert paths == ["/version"]


def test_the_namespace_is_used_from_the_start_and_a_403_is_named(forbidding, tmp_path, monkeypatch):
    port, paths = forbidding
    (file := tmp_path / "config").write_text(kubeconfig("kind", f"http://127.0.0.1:{port}", "kind"))
    monkeypatch.setenv("KUBECONFIG", str(file))
    observer = KubernetesObserver(None, "ours")
    with pytest.raises(ClusterError, match=r"403 \(forbidden"):
        observer.look("instance_1")
    pod = Unit("pod", {}, {}, "", {"metadata": {"name": "p"}})
    with (
        pytest.raises(ClusterError, match=r"403.*pods/portforward in ours"),
        observer.access(Sighting((pod,))),
    ):
        pass
    assert len(paths) == 2 and all("/namespaces/ours/" in path for path in paths)


def test_in_a_pod_its_service_account_is_used(forbidding, tmp_path, monkeypatch):
    for name in ("SERVICE_TOKEN_FILENAME", "SERVICE_CERT_FILENAME"):
        (file := tmp_path / name).write_text("content")
        monkeypatch.setattr(f"kubernetes.config.incluster_config.{name}", str(file))
    monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "127.0.0.1")
    monkeypatch.setenv("KUBERNETES_SERVICE_PORT", "1")
    assert KubernetesObserver(None).chosen.endswith("service account, at https://127.0.0.1:1")
