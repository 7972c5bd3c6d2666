"""The process observer, on a process whose helpers come and go."""

import os
import secrets
import subprocess
import sys

import psutil
import pytest

from hermes_testkit.conformance.engine.check import Blocked
from hermes_testkit.conformance.suites.deployment.observers.process import ProcessObserver

READY = "print('ready', file=sys.stderr); sys.stdin.read()"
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


def test_a_runtime_that_sets_its_title_is_found_by_its_output_and_a_reader_of_that_is_not(tmp_path):
    id = f"instance_{secrets.token_hex(16)}"
    (home := tmp_path / id).mkdir()
    titled = [sys.executable, "-c", f"import sys, setproctitle; setproctitle.setproctitle('hermes'); {READY}"]
    pipes = {"stdin": subprocess.PIPE, "stderr": subprocess.PIPE}
    with (
        (home / "edith-process.log").open("ab") as log,
        subprocess.Popen(titled, env={"HERMES_HOME": str(home)}, stdout=log, **pipes) as runtime,
        subprocess.Popen(titled, env={}, pass_fds=[log.fileno()], **pipes) as reader,
    ):
        assert runtime.stderr.readline() == reader.stderr.readline() == b"ready\n"
        seen = ProcessObserver().look(id)
    assert ([unit.name for unit in seen.running], seen.data) == ([f"process {runtime.pid}"], f"home {id}")
    with pytest.raises(Blocked, match="overwritten"):
        _ = seen.running[0].environment
