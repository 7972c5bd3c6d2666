// A client in JavaScript, with nothing to install: node examples/client.mjs
// It starts a mock, takes a workspace of its own, and drives the controls over HTTP.
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { createInterface } from "node:readline";

const server = spawn("hermes-testkit", ["mock", "--port", "0"], { stdio: ["ignore", "pipe", "inherit"] });
try {
  const [address] = await once(createInterface(server.stdout), "line");
  const base = `${address}/__mock__/w/worker-${process.pid}`;
  const post = (url, body = {}) =>
    fetch(url, { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) });

  const session = await (await post(`${base}/__mock__/session`)).json();
  await post(`${base}/__mock__/script`, { steps: "Hello, JavaScript." });
  await post(`${base}/__mock__/fault`, { target: "submitTurn", status: 503 });

  const submit = () => post(`${session.url}/turns`, { content: "Hi" });
  assert.equal((await submit()).status, 503);
  let turn = await (await submit()).json();
  while (["queued", "running"].includes(turn.status)) {
    turn = await (await fetch(`${session.url}/turns/${turn.id}`)).json();
  }
  assert.equal((await post(`${base}/__mock__/assert_called`, { target: "submitTurn", times: 2 })).status, 204);
  console.log(turn.output[0].text);
} finally {
  server.kill();
}
