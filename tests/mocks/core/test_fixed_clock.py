"""`--now`: a clock that moves only when told, and runs that repeat to the byte."""

import asyncio
import os
import subprocess
import sys

from hermes_testkit.mocks.core.clock import Clock, settle

RUN = """
from hermes_testkit.mocks import HermesServer

login = {"provider": "basic", "username": "ann", "password": "pw"}
now = "2030-01-31T12:00:00+01:00"
with HermesServer(now=now, login=("ann", "pw"), public_url="http://hermes.test") as mock:
    http, gateway = mock.client(), mock.connect()
    mock.script([{"tool": "terminal", "arguments": {"command": "ls"}}, "Done."])
    mock.script("Hello!")
    live = gateway.call("session.create")["session_id"]
    gateway.call("prompt.submit", session_id=live, text="Hi")
    print(gateway.event("message.complete"))
    mock.advance(90)
    gateway.event("sessions.changed")
    print(gateway.call("session.history", session_id=live), gateway.unread)
    print(http.post("/auth/password-login", json=login).cookies)
    turns = mock.session()["url"] + "/turns"
    turn = http.post(turns, json={"content": "Hi"}, headers={"Idempotency-Key": "key-0001"}).json()
    for path in (f"{turns}/{turn['id']}", "/v1/instances", "/api/sessions", "/api/status", "/__mock__/calls"):
        print(http.get(path).raise_for_status().text.replace(mock.url[7:], ""))
"""


def test_two_runs_are_identical():
    first, second = (
        subprocess.check_output([sys.executable, "-c", RUN], env=os.environ | other, text=True)
        for other in ({"PYTHONHASHSEED": "1", "TZ": "UTC"}, {"PYTHONHASHSEED": "2", "TZ": "JST-9"})
    )
    assert first == second
    assert all(text in first for text in ("20300131_110000_", "2030-01-31T11:01:30.000000", "Hello!"))


async def test_timers_fire_only_when_the_clock_is_advanced():
    clock, fired = Clock(1_900_000_000.3), []

    async def wait_twice():
        for seconds in (0, 0.001, 0.1, 0.1):
            await clock.sleep(seconds)
            fired.append(seconds)

    waiting = asyncio.create_task(wait_twice())
    await asyncio.sleep(0.01)
    await settle()
    assert (fired, clock.now()) == ([0], 1_900_000_000.3)
    await clock.advance(0.201)
    assert waiting.done()
