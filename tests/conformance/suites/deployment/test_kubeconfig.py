"""The observer and the mock's back end take the cluster that kubectl would, and say which."""

import pytest
import yaml

from hermes_testkit.conformance.suites.deployment.observers.kubernetes import KubernetesObserver
from hermes_testkit.contracts import InputError
from hermes_testkit.mocks.backends.options import build_providers
from tests.conformance.suites.deployment.test_access import verify

KIND, PROD = "https://127.0.0.1:1", "https://127.0.0.1:2"


def kubeconfig(name, server, current):
    return yaml.safe_dump(
        {
            "current-context": current,
            "contexts": [{"name": name, "context": {"cluster": name, "user": name}}],
            "clusters": [{"name": name, "cluster": {"server": server}}],
            "users": [{"name": name, "user": {"token": "t"}}],
        }
    )


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / ".kube").mkdir()
    for name, text in {
        "kind": kubeconfig("kind", KIND, "kind"),
        "prod": kubeconfig("prod", PROD, "prod"),
        "unset": kubeconfig("kind", KIND, ""),
        "namesake": kubeconfig("kind", PROD, "kind"),
        "windows": "\ufeff" + kubeconfig("kind", KIND, "kind").replace("\n", "\r\n"),
        ".kube/config": kubeconfig("kind", KIND, "kind"),
        "empty": "",
        "broken": "token: [hunter2",
    }.items():
        (tmp_path / name).write_bytes(text.encode())


@pytest.mark.parametrize(
    ("variable", "context", "server"),
    [
        ("kind:prod", "kind", KIND),
        ("prod:kind", "prod", PROD),
        ("unset:prod", "prod", PROD),
        ("prod:unset", "prod", PROD),
        ("kind:namesake", "kind", KIND),
        ("windows:prod", "kind", KIND),
        (":absent:empty:kind:prod", "kind", KIND),
        ("", "kind", KIND),
    ],
)
def test_the_first_file_to_set_a_value_wins(monkeypatch, capsys, variable, context, server):
    monkeypatch.setenv("KUBECONFIG", variable)
    build_providers(["kubernetes=image"], bridge_image="bridge", authenticated=True)
    assert f"context {context}, at {server}" in capsys.readouterr().err
    assert f"context {context}, at {server}" in KubernetesObserver(None).chosen


async def test_verify_says_which_context_it_was_given(monkeypatch, capsys):
    monkeypatch.setenv("KUBECONFIG", "kind:prod")
    await verify("kubernetes", ("runtime.provision.exists",), context="prod")
    assert f"Observing the Kubernetes context prod, at {PROD}" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("variable", "cause"),
    [("kind:broken", "broken is not valid"), ("unset", "current context"), (".", "directory")],
)
def test_an_unusable_file_is_named_and_not_quoted(monkeypatch, variable, cause):
    monkeypatch.setenv("KUBECONFIG", variable)
    with pytest.raises(InputError, match=cause) as refusal:
        build_providers(["kubernetes=image"], bridge_image="bridge", authenticated=True)
    assert "hunter2" not in str(refusal.value)
