"""The process observer, on a process whose helpers come and go."""

import os
import secrets
import subprocess
import sys

import psutil

from hermes_testkit.conformance.suites.deployment.observers.process import ProcessObserver

LISTENER = """
import socket
listener = socket.create_server(("127.0.0.1", 0))
print(listener.getsockname()[1], flush=True)
input()
"""


def test_a_helper_that_ends_during_a_look_does_not_hide_the_runtime(tmp_path, monkeypatch):
    id = f"instance_{secrets.token_hex(16)}"
    with psutil.Popen([sys.executable, "-c", ""]) as helper:
        helper.wait()
    monkeypatch.setattr(psutil.Process, "children", lambda *_, **__: [helper])
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    home = os.environ | {"HERMES_HOME": str(tmp_path / id)}
    with subprocess.Popen([sys.executable, "-c", LISTENER], env=home, **pipes) as runtime:
        port = int(runtime.stdout.readline())
        seen = ProcessObserver().look(id)
        runtime.communicate(b"\n")
    assert [(unit.name, unit.address) for unit in seen.running] == [
        (f"process {runtime.pid}", f"127.0.0.1:{port}")
    ]
