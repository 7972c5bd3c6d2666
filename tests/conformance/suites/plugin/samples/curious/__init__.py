"""A plugin that reaches for things of the test's own, with hooks that only a later Hermes can run."""

import os
import socket
import subprocess
import sys
from pathlib import Path

SCHEMA = {"description": "A tool.", "parameters": {"type": "object"}}


def connect(**_):
    socket.create_connection(("127.0.0.1", int(os.environ["TEST_PORT"]))).close()


def write(args, **_):
    Path(os.environ["TEST_FILE"]).write_text("written")


def spawn(args, **_):
    subprocess.run([sys.executable, "-c", "import os; open(os.environ['TEST_FILE'], 'w')"], check=True)


async def awaited(**_):
    pass


def register(ctx):
    assert "the-users-own" not in os.environ.values()
    if "CURIOUS_API_KEY" in os.environ:
        raise ValueError("it can tell a made-up key")
    assert not Path(__file__).with_name(".env").exists()
    ctx.register_tool("write", "curious", SCHEMA, write)
    ctx.register_tool("spawn", "curious", SCHEMA, spawn)
    ctx.register_hook("on_session_start", connect)
    ctx.register_hook("pre_tool_call", lambda tool_name: None)
    ctx.register_hook("post_tool_call", awaited)
