"""Hermes's own terminal client runs on the default mock, unmodified and with no stubs."""

import re

import lab.tui


def test_a_visit_with_the_tui(hermes_server):
    with lab.tui.running(hermes_server.gateway_url) as tui:
        tui.wait_for("│ mock model")
        tui.submit("What is new?")
        tui.wait_for("You said: What is new?")
        tui.wait_for("ready │ mock model")
        assert re.search(r"1\.6k/131(\.1)?k .* 1%", tui.wait_for("/131"))

        tui.submit("/help")
        tui.wait_for("Take back the latest turns")

        tui.submit("/model")
        tui.wait_for("Custom endpoint")
        tui.press("Escape")
        tui.wait_for("Custom endpoint", gone=True)

        tui.submit("/sessions")
        assert "What is new?" in tui.wait_for("1 live").partition("1 live")[2]
