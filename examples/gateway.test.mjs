// A gateway client in JavaScript, with nothing to install:
//   hermes-testkit mock -- node --test examples/gateway.test.mjs
// Node 20 also needs --experimental-websocket.
import assert from "node:assert/strict";
import { on } from "node:events";
import { test } from "node:test";

const { HERMES_TESTKIT_URL, HERMES_TESTKIT_GATEWAY_URL } = process.env;

async function connect(t) {
  const socket = new WebSocket(HERMES_TESTKIT_GATEWAY_URL);
  const messages = on(socket, "message");
  t.after(() => socket.close());
  let lastId = 0;

  const send = (frame) => socket.send(JSON.stringify({ jsonrpc: "2.0", ...frame }));
  async function until(wanted) {
    for (;;) {
      const frame = JSON.parse((await messages.next()).value[0].data);
      assert.ifError(frame.error);
      if (wanted(frame)) return frame;
    }
  }
  const event = async (type) => (await until((frame) => frame.params?.type === type)).params.payload;
  async function call(method, params) {
    const id = ++lastId;
    send({ id, method, params });
    return (await until((frame) => frame.id === id)).result;
  }

  await event("gateway.ready");
  await call("client.capabilities", { server_requests: true }); // without this, nobody is asked
  return { send, until, event, call };
}

test("a denied command does not run", { timeout: 60_000 }, async (t) => {
  await fetch(`${HERMES_TESTKIT_URL}/__mock__/script`, {
    method: "POST",
    headers: { "Content-Type": "application/json" },
    body: JSON.stringify({ steps: [{ approval: "rm -rf build" }, "I left it alone."] }),
  });
  const gateway = await connect(t);
  const { session_id } = await gateway.call("session.create", {});
  gateway.send({ id: "prompt", method: "prompt.submit", params: { session_id, text: "Clean up" } });

  const request = await gateway.until((frame) => frame.method === "approval");
  assert.equal(request.params.command, "rm -rf build");
  gateway.send({ id: request.id, result: { choice: "deny" } });

  assert.equal((await gateway.event("tool.complete")).result.status, "blocked");
  assert.equal((await gateway.event("message.complete")).text, "I left it alone.");
});
