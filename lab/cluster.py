"""A real one-node Kubernetes cluster inside the sandbox: control plane, kubelet and kube-proxy."""

import contextlib
import json
import os
import secrets
import subprocess
from collections.abc import Generator
from pathlib import Path
from typing import Any

from . import CACHE, conda, images
from .daemons import Daemons, daemons, exported
from .sandbox import ADDRESS

PACKAGES = ("kubernetes-server=1.34.3", "kubernetes-client=1.34", "etcd=3.4.16")
BIN = CACHE / "kubernetes" / "bin"
KUBECTL = BIN / "kubectl"
NAMESPACE = "hermes-runtimes"
SERVICES, PODS = "10.96.0.0/24", "10.88.0.0/24"
# Nothing provisions volumes here, and a released one is not used again.
VOLUMES = 48
CNI = {
    "cniVersion": "1.0.0",
    "name": "lab",
    "plugins": [
        {
            "type": "bridge",
            "bridge": "cni0",
            "isGateway": True,
            "hairpinMode": True,
            "ipam": {"type": "host-local", "subnet": PODS, "routes": [{"dst": "0.0.0.0/0"}]},
        }
    ],
}


def install() -> None:
    """Fetch the programs, unless they are there."""
    conda.install(BIN.parent, *PACKAGES)


def _write_credentials(group: Daemons) -> Path:
    """One self-signed certificate, one token, and a kubeconfig for every part."""
    token = secrets.token_hex(16)
    group.run(
        *["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-days", "2", "-subj", "/CN=lab"],
        *("-addext", f"subjectAltName=IP:127.0.0.1,IP:{ADDRESS},IP:10.96.0.1"),
        *["-keyout", "tls.key", "-out", "tls.crt"],
    )
    (group.folder / "tokens.csv").write_text(f"{token},admin,admin,system:masters\n")
    server = {"server": "https://127.0.0.1:6443", "certificate-authority": "tls.crt"}
    config = {
        "apiVersion": "v1",
        "kind": "Config",
        "clusters": [{"name": "lab", "cluster": server}],
        "users": [{"name": "lab", "user": {"token": token}}],
        "contexts": [{"name": "lab", "context": {"cluster": "lab", "user": "lab"}}],
        "current-context": "lab",
    }
    path = group.folder / "kubeconfig"
    path.write_text(json.dumps(config))
    return path


def _start_api(group: Daemons) -> None:
    etcd = "http://127.0.0.1:2379"
    group.start(
        BIN / "etcd",
        "--data-dir=/run/etcd",
        f"--listen-client-urls={etcd}",
        f"--advertise-client-urls={etcd}",
        "--listen-peer-urls=http://127.0.0.1:2380",
    )
    group.start(
        BIN / "kube-apiserver",
        f"--etcd-servers={etcd}",
        f"--advertise-address={ADDRESS}",
        f"--service-cluster-ip-range={SERVICES}",
        "--tls-cert-file=tls.crt",
        "--tls-private-key-file=tls.key",
        "--token-auth-file=tokens.csv",
        "--authorization-mode=RBAC",
        "--service-account-key-file=tls.key",
        "--service-account-signing-key-file=tls.key",
        "--service-account-issuer=https://kubernetes.default.svc",
        "--kubelet-preferred-address-types=InternalIP",
    )


def _start_controllers(group: Daemons) -> None:
    common = ("--kubeconfig=kubeconfig", "--leader-elect=false", "--secure-port=0")
    group.start(
        BIN / "kube-controller-manager",
        *common,
        "--service-account-private-key-file=tls.key",
        "--root-ca-file=tls.crt",
        f"--flex-volume-plugin-dir={group.folder}/plugins",
    )
    group.start(BIN / "kube-scheduler", *common)


def _start_node(group: Daemons, containerd: Path) -> None:
    config = {
        "apiVersion": "kubelet.config.k8s.io/v1beta1",
        "kind": "KubeletConfiguration",
        "containerRuntimeEndpoint": f"unix://{containerd}",
        "volumePluginDir": f"{group.folder}/plugins",
        "cgroupDriver": "cgroupfs",
        "failSwapOn": False,
        "oomScoreAdj": 0,
        "resolvConf": "",
        "imageGCHighThresholdPercent": 100,
        "evictionHard": {"memory.available": "100Mi"},
        "authentication": {"anonymous": {"enabled": True}, "webhook": {"enabled": False}},
        "authorization": {"mode": "AlwaysAllow"},
    }
    (group.folder / "kubelet.json").write_text(json.dumps(config))
    common = ("--kubeconfig=kubeconfig", "--hostname-override=lab")
    group.start(
        BIN / "kubelet",
        *common,
        "--config=kubelet.json",
        f"--root-dir={group.folder}/kubelet",
        f"--cert-dir={group.folder}/pki",
        f"--node-ip={ADDRESS}",
    )
    group.run("ip", "route", "replace", SERVICES, "dev", "lab0")
    # The size of the connection table is machine-wide: 0 leaves it alone.
    group.start(
        BIN / "kube-proxy",
        *common,
        f"--cluster-cidr={PODS}",
        "--conntrack-max-per-core=0",
        "--oom-score-adj=0",
    )


def _volume(folder: Path) -> dict[str, Any]:
    folder.mkdir()
    os.chown(folder, images.HERMES_USER, images.HERMES_USER)
    spec = {
        "capacity": {"storage": "5Gi"},
        "accessModes": ["ReadWriteOnce"],
        "hostPath": {"path": str(folder)},
    }
    return {"kind": "PersistentVolume", "metadata": {"name": folder.name}, "spec": spec}


def _create_prerequisites(group: Daemons) -> None:
    """What a control plane expects to find: its namespace, its service account, and storage."""
    objects = [
        {"kind": "Namespace", "metadata": {"name": NAMESPACE}},
        {"kind": "ServiceAccount", "metadata": {"name": "hermes-runtime", "namespace": NAMESPACE}},
        *(_volume(group.folder / f"volume-{number}") for number in range(VOLUMES)),
    ]
    items = [{"apiVersion": "v1", **item} for item in objects]
    listing = {"apiVersion": "v1", "kind": "List", "items": items}
    (group.folder / "objects.json").write_text(json.dumps(listing))
    group.run(KUBECTL, "create", "--validate=false", "--filename=objects.json")


def components() -> dict[str, str]:
    """The versions that the running cluster's node reports."""
    node = json.loads(subprocess.check_output([KUBECTL, "get", "node/lab", "--output=json"]))
    info = node["status"]["nodeInfo"]
    return {
        "kubelet": info["kubeletVersion"],
        "containerd": info["containerRuntimeVersion"].partition("://")[2],
    }


@contextlib.contextmanager
def running(archive: Path) -> Generator[None]:
    """Run a cluster whose node holds the images of `archive`, with KUBECONFIG pointing at it."""
    with daemons("Kubernetes") as group, exported("KUBECONFIG", str(_write_credentials(group))):
        _start_api(group)
        (group.folder / "cni").mkdir()
        (group.folder / "cni" / "10-lab.conflist").write_text(json.dumps(CNI))
        containerd = group.start_containerd(images.PAUSE)
        group.run("ctr", f"--address={containerd}", "-n", "k8s.io", "images", "import", archive)
        group.until(KUBECTL, "get", "--raw=/readyz")
        _start_controllers(group)
        _start_node(group, containerd)
        _create_prerequisites(group)
        group.until(KUBECTL, "wait", "--for=condition=Ready", "node/lab")
        yield
