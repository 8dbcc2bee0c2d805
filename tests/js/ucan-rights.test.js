// A UCAN holds everything in its tenant, and nothing that is the operator's.
import { startServer } from "./private-server.js";

import assert from "node:assert/strict";
import { test } from "node:test";

import { didOf, grant, headersFor, invoke, someone } from "./ucan.js";

const oracle = await someone();
const server = await startServer({
  ucan: { trusted: [oracle.did()] },
  local: { enabled: true, user: "nobody" },
});
const token = await invoke(oracle, await didOf(server.url), [await grant(await someone(), oracle)]);

function call(query, name, input) {
  const params = { name, arguments: input };
  return fetch(`${server.url}/mcp?${query}`, {
    method: "POST",
    headers: { ...headersFor(token), "Content-Type": "application/json" },
    body: JSON.stringify({ jsonrpc: "2.0", id: 1, method: "tools/call", params }),
  });
}

test("a UCAN makes and uses a sandbox of its own", async () => {
  for (const [name, input] of [
    ["sandbox_run", { code: "true" }],
    ["oracle_list", {}],
  ]) {
    const { result } = await (await call("", name, input)).json();
    assert.equal(JSON.parse(result.content[0].text).success, true, name);
  }
});

test("a UCAN cannot act in another tenant", async () => {
  const headers = { ...headersFor(token), "Hutch-Tenant": "default" };
  const reply = await fetch(`${server.url}/v1/artifacts/content?path=a`, { headers });
  assert.equal(reply.status, 403);
  assert.match((await reply.json()).message, /Hutch-Tenant/);
});

test("a UCAN gets neither the operator's profile nor a folder", async () => {
  for (const query of ["profile=local", "mount=/nowhere"]) {
    const reply = await call(query, "sandbox_run", { code: "true" });
    assert.equal(reply.status, 403);
    assert.match((await reply.json()).error.message, /operator/);
  }
});
