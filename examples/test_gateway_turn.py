"""A turn over the gateway's WebSocket. Your own client connects to `hermes_server.gateway_url`."""


def test_a_turn(hermes_server):
    hermes_server.script("Hello!")

    gateway = hermes_server.connect()
    session = gateway.call("session.create")["session_id"]
    gateway.call("prompt.submit", session_id=session, text="Hi")

    assert gateway.event("message.complete")["payload"]["text"] == "Hello!"
