"""Plumbing for the cluster of the user's kubeconfig: objects as plain JSON, and port-forwarding."""

import contextlib
import json
import os
import socket
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any

from .documents import InputError

Json = dict[str, Any]

# Each kind's name in the client's method names.
_NAMES = {
    "Secret": "secret",
    "PersistentVolumeClaim": "persistent_volume_claim",
    "Deployment": "deployment",
    "Service": "service",
    "Pod": "pod",
}
KINDS = tuple(_NAMES)


class ClusterError(Exception):
    """The Kubernetes API refused a call, or could not be reached."""

    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status


def _refusal(status: int | None, detail: object) -> ClusterError:
    hint = " (forbidden: the account lacks a rule of the Role in docs/verify.md)" * (status == 403)
    return ClusterError(f"the cluster answered {status}{hint}: {detail}", status)


def _kubeconfigs() -> dict[str, Json]:
    """Return the content of each file that kubectl would merge, in order, but for the empty ones."""
    import yaml

    found = {}
    for name in filter(None, (os.environ.get("KUBECONFIG") or "~/.kube/config").split(os.pathsep)):
        try:
            content = yaml.safe_load(Path(name).expanduser().read_bytes())
        except FileNotFoundError:
            continue
        except OSError as error:
            raise InputError(f"cannot read the kubeconfig {name}: {error.strerror}") from None
        except yaml.YAMLError:  # its message would quote a line, which may hold a token
            raise InputError(f"the kubeconfig {name} is not valid YAML") from None
        if isinstance(content, dict):
            found[name] = content
        elif content is not None:
            raise InputError(f"{name} is not a kubeconfig")
    return found


class Cluster:
    """One namespace of the cluster. Every method blocks."""

    def __init__(self, namespace: str, context: str | None = None) -> None:
        from kubernetes import client, config

        self.namespace = namespace
        self._library: Any = client
        self._settings = client.Configuration()
        files = _kubeconfigs()
        # For kubectl the first file to set a current context wins; the library would take the last.
        self.context = context or next(
            filter(None, (each.get("current-context") for each in files.values())), ""
        )
        try:
            if files and self.context:
                paths = os.pathsep.join(files)
                config.load_kube_config(paths, self.context, self._settings, persist_config=False)
            elif not self.context and os.environ.get("KUBERNETES_SERVICE_HOST"):
                config.load_incluster_config(self._settings)
                self.context = "of this pod's service account"
            else:
                raise InputError("no kubeconfig sets a current context (see KUBECONFIG)")
        except config.ConfigException as error:
            raise InputError(f"cannot use the kubeconfig (see KUBECONFIG): {error}") from error
        self._settings.retries = 0
        self._client = client.ApiClient(self._settings)

    def __str__(self) -> str:
        return f"the Kubernetes context {self.context}, at {self._settings.host}"

    def _send(self, method: Callable[..., Any], **arguments: Any) -> Json:
        from urllib3.exceptions import HTTPError

        try:
            response = method(**arguments, _preload_content=False, _request_timeout=30)
        except self._library.ApiException as error:
            raise _refusal(error.status, error.body) from error
        except HTTPError as error:
            raise ClusterError(f"cannot reach the cluster: {error}") from error
        return json.loads(response.data)

    def call(self, verb: str, kind: str, **arguments: Any) -> Json:
        """`create`, `read`, `list`, `patch`, `replace` or `delete` objects of one kind."""
        api = self._library.AppsV1Api if kind == "Deployment" else self._library.CoreV1Api
        method = getattr(api(self._client), f"{verb}_namespaced_{_NAMES[kind]}")
        return self._send(method, namespace=self.namespace, **arguments)

    def attempt(self, verb: str, kind: str, unless: int, **arguments: Any) -> Json | None:
        """As `call`, but the status `unless` gives None."""
        try:
            return self.call(verb, kind, **arguments)
        except ClusterError as error:
            if error.status != unless:
                raise
            return None

    def version(self) -> str:
        return self._send(self._library.VersionApi(self._client).get_code)["gitVersion"]

    def dial(self, pod: str, port: int) -> socket.socket:
        """A connection to a pod's port, through the API server."""
        from kubernetes.stream import portforward

        # `portforward` rewires the client that it is given, so it gets one of its own.
        api = self._library.CoreV1Api(self._library.ApiClient(self._settings))
        try:
            tunnel: Any = portforward(
                api.connect_get_namespaced_pod_portforward, pod, self.namespace, ports=str(port)
            )
        except self._library.ApiException as error:  # its status is always 0
            if "Handshake status 403" in str(error.reason):
                raise _refusal(403, f"no `get` on pods/portforward in {self.namespace}") from error
            raise ClusterError(f"cannot forward a port of the pod: {error.reason}") from error
        return tunnel.socket(port)


class Forward:
    """A loopback port whose every connection is joined to a new one from `dial`."""

    def __init__(self, dial: Callable[[], socket.socket]) -> None:
        self._dial = dial
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.origin = f"http://127.0.0.1:{self._listener.getsockname()[1]}"
        threading.Thread(target=self._accept, daemon=True).start()

    def close(self) -> None:
        with contextlib.suppress(OSError):
            self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def _accept(self) -> None:
        with contextlib.suppress(OSError):
            while True:
                threading.Thread(target=self._join, args=(self._listener.accept()[0],), daemon=True).start()

    def _join(self, near: socket.socket) -> None:
        # Whatever keeps the pod from being dialled reaches the caller as a closed connection.
        with near, contextlib.suppress(Exception), contextlib.closing(self._dial()) as far:
            back = threading.Thread(target=_copy, args=(far, near), daemon=True)
            back.start()
            _copy(near, far)
            back.join()


def _copy(source: socket.socket, sink: socket.socket) -> None:
    with contextlib.suppress(OSError):
        while data := source.recv(65536):
            sink.sendall(data)
    with contextlib.suppress(OSError):
        sink.shutdown(socket.SHUT_RDWR)
