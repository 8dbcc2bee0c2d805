// API keys minted with an access key and a secret key. Huawei Cloud's own code signs each request.
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { readFileSync, readdirSync } from "node:fs";
import { createInterface } from "node:readline";
import { test } from "node:test";

import { BasicCredentials } from "@huaweicloud/huaweicloud-sdk-core";
import { AKSKSigner } from "@huaweicloud/huaweicloud-sdk-core/auth/AKSKSigner.js";
import { Sandbox } from "e2b";

import { createSandbox, eventually, output } from "./support.js";

const MINUTE = 60_000;
const SHARED = { url: process.env.E2B_API_URL, operatorKey: process.env.HUTCH_TEST_OPERATOR_KEY };

async function expect(status, pending) {
  const reply = await pending;
  const text = await reply.text();
  assert.equal(reply.status, status, text);
  return text && JSON.parse(text);
}

function asOperator(method, path, data, server = SHARED) {
  const headers = { "X-API-Key": server.operatorKey, "Content-Type": "application/json" };
  return fetch(server.url + path, { method, headers, body: JSON.stringify(data) });
}

async function newPair(fields = {}, server = SHARED) {
  const data = { name: randomUUID(), ...fields };
  return { ...(await expect(201, asOperator("POST", "/v1/pairs", data, server))), server };
}

/** Signs a request and sends it, with whatever `altered` changes in between. */
function signed(pair, request, altered = {}) {
  const endpoint = `${pair.server.url}/e2b/keys`;
  const credentials = new BasicCredentials().withAk(pair.access_key).withSk(pair.secret_key);
  const unsigned = { "content-type": "application/json", ...request.headers };
  const headers = AKSKSigner.sign({ ...request, endpoint, headers: unsigned }, credentials);

  const { method, data, queryParams = {} } = { ...request, ...altered };
  const query = Object.entries(queryParams).flatMap(([name, values]) =>
    [values].flat().map((value) => [name, value]),
  );
  return fetch(`${endpoint}?${new URLSearchParams(query)}`, {
    method,
    headers: { ...headers, ...altered.headers },
    body: JSON.stringify(data),
  });
}

const mint = (pair, data) => expect(201, signed(pair, { method: "POST", data }));
const listed = (pair) => expect(200, signed(pair, { method: "GET" }));
const use = ({ key }, path = "/v2/sandboxes", server = SHARED) =>
  fetch(server.url + path, { headers: { "X-API-Key": key } });
const sdkDate = (ms) => new Date(ms).toISOString().replace(/[-:]|\.\d+/g, "");

test("keys from one pair share a tenant, so rotation orphans nothing", async (t) => {
  const pair = await newPair();
  const [old, fresh, foreign] = [await mint(pair), await mint(pair), await mint(await newPair())];
  const { sandboxId } = await Sandbox.create({ apiKey: old.key });
  t.after(() => Sandbox.kill(sandboxId, { apiKey: fresh.key }));
  await expect(204, asOperator("DELETE", `/v1/keys/${old.id}`));

  await expect(401, use(old));
  await expect(404, use(foreign, `/sandboxes/${sandboxId}`));
  const sandbox = await Sandbox.connect(sandboxId, { apiKey: fresh.key });
  assert.equal(await output(sandbox, "echo kept"), "kept\n");
});

test("a pair for the operator's tenant reaches its sandboxes but not its powers", async (t) => {
  const key = await mint(await newPair({ tenant: "default" }), { operator: true });
  await expect(200, use(key, `/sandboxes/${(await createSandbox(t)).sandboxId}`));
  await expect(403, use(key, "/v1/pairs"));
});

test("a pair lists its own keys, without their secrets", async () => {
  const pair = await newPair();
  const { key, ...described } = await mint(pair, { name: "laptop" });
  await mint(await newPair({ tenant: pair.tenant }));
  assert.match(key, /^e2b_[0-9a-f]{40}$/);
  assert.equal(described.name, "laptop");
  assert.deepEqual(await listed(pair), [described]);
});

test("a key lasts for ttl_seconds, and for ever if that is 0", async () => {
  const pair = await newPair();
  const [lasting, hourly, brief] = await Promise.all(
    [0, 3600, 1].map((ttl_seconds) => mint(pair, { ttl_seconds })),
  );
  assert.equal(lasting.expires_at, null);
  assert.equal(Date.parse(hourly.expires_at) - Date.parse(hourly.created_at), 60 * MINUTE);

  await eventually(() => expect(401, use(brief)));
  assert.ok(Date.now() >= Date.parse(brief.expires_at), "it expired early");
  for (const key of [lasting, hourly]) await expect(200, use(key));
});

test("a ttl_seconds that is no duration is refused by name", async () => {
  const pair = await newPair();
  for (const ttl_seconds of [-1, 1.5, "soon", 2 ** 53]) {
    const { message } = await expect(400, signed(pair, { method: "POST", data: { ttl_seconds } }));
    assert.match(message, /ttl_seconds/);
  }
});

test("expires_at may stand in for ttl_seconds, if it is in the future", async () => {
  const pair = await newPair();
  const expires_at = new Date(Date.now() + MINUTE).toISOString();
  assert.equal((await mint(pair, { expires_at })).expires_at, expires_at);

  const past = new Date(Date.now() - MINUTE).toISOString();
  for (const data of [
    { expires_at: past },
    { expires_at: "soon" },
    { expires_at, ttl_seconds: 5 },
  ]) {
    const { message } = await expect(400, signed(pair, { method: "POST", data }));
    assert.match(message, /expires_at/);
  }
});

test("removing a pair ends its keys and no others", async () => {
  const pair = await newPair();
  const [own, other] = [await mint(pair), await mint(await newPair({ tenant: pair.tenant }))];
  await expect(200, use(own));
  await expect(204, asOperator("DELETE", `/v1/pairs/${pair.access_key}`));

  await expect(401, use(own));
  await expect(401, signed(pair, { method: "POST" }));
  await expect(200, use(other));
});

test("a blocked tenant's pair mints nothing", async () => {
  const pair = await newPair();
  assert.ok((await asOperator("POST", `/v1/tenants/${pair.tenant}/block`)).ok);
  await expect(403, signed(pair, { method: "POST" }));
});

test("any query and headers that the signer takes are understood", async () => {
  const queryParams = { z: "a b+c&d=é*~", a: ["2", "1"], empty: "", B: "报告" };
  const headers = { "X-Security-Token": "to ken", "X-Project-Id": "p" };
  await expect(200, signed(await newPair(), { method: "GET", queryParams, headers }));
});

test("a request that is altered after signing mints nothing", async () => {
  const pair = await newPair();
  const request = { method: "POST", data: { ttl_seconds: 60 }, queryParams: { a: "1" } };
  const alterations = [
    { data: { ttl_seconds: 0 } },
    { data: undefined },
    { queryParams: { a: "2" } },
    { queryParams: { a: "1", b: "" } },
    { headers: { "X-Sdk-Date": sdkDate(Date.now() + MINUTE) } },
    { headers: { "content-type": "application/json; charset=utf-8" } },
    { headers: { Authorization: `SDK-HMAC-SHA256 Access=${pair.access_key}` } },
    { headers: { Authorization: `Bearer ${SHARED.operatorKey}` } },
  ];
  for (const altered of alterations) await expect(401, signed(pair, request, altered));
  await expect(401, signed(pair, { method: "GET" }, { method: "POST" }));
  assert.deepEqual(await listed(pair), []);
  await expect(201, signed(pair, request));
});

test("a signature that leaves out the body is refused", async () => {
  const headers = { "X-Sdk-Content-Sha256": "UNSIGNED-PAYLOAD" };
  await expect(401, signed(await newPair(), { method: "POST", data: {}, headers }));
});

test("a signature is good for 15 minutes either side of its date", async () => {
  const pair = await newPair();
  const dated = (minutes) => {
    const headers = { "X-Sdk-Date": sdkDate(Date.now() + minutes * MINUTE) };
    return signed(pair, { method: "GET", headers });
  };
  for (const minutes of [-14, 14]) await expect(200, dated(minutes));
  for (const minutes of [-16, 16])
    assert.match((await expect(401, dated(minutes))).message, /Date/);
});

test("a wrong secret and an unknown access key are refused alike", async () => {
  const [pair, other] = [await newPair(), await newPair()];
  const refusal = (change) => expect(401, signed({ ...pair, ...change }, { method: "GET" }));
  const wrongSecret = await refusal({ secret_key: other.secret_key });
  assert.deepEqual(await refusal({ access_key: "A".repeat(20) }), wrongSecret);
  assert.deepEqual(await refusal({ access_key: pair.name }), wrongSecret);
});

// It is killed and started again for each line of its input, and describes itself at each start.
const OWN_SERVER = `
import json, sys
from server import Server
with Server() as server:
    while True:
        facts = {"url": server.url, "operatorKey": server.operator_key, "state": str(server.state)}
        print(json.dumps(facts), flush=True)
        if not sys.stdin.readline():
            break
        server.kill()
        server.start()`;

test("a pair and its keys survive a crash, yet no file holds their secrets", async (t) => {
  const keeper = spawn("python3", ["-c", OWN_SERVER], {
    env: { ...process.env, PYTHONPATH: `${import.meta.dirname}/../support` },
    stdio: ["pipe", "pipe", "inherit"],
  });
  const exited = once(keeper, "exit");
  t.after(async () => {
    keeper.stdin.end();
    assert.deepEqual(await exited, [0, null]);
  });
  const starts = createInterface(keeper.stdout)[Symbol.asyncIterator]();
  const server = JSON.parse((await starts.next()).value);
  const pair = await newPair({}, server);
  const key = await mint(pair);

  keeper.stdin.write("\n");
  assert.equal((await starts.next()).done, false);
  await eventually(() => expect(200, use(key, "/v2/sandboxes", server)));
  assert.equal((await mint(pair)).tenant, key.tenant);

  const data = `${server.state}/data`;
  const kept = readdirSync(data, { recursive: true, withFileTypes: true })
    .filter((entry) => entry.isFile())
    .map(({ parentPath, name }) => readFileSync(`${parentPath}/${name}`, "latin1"));
  kept.push(readFileSync(`${server.state}/../log`, "latin1"));
  kept.push(JSON.stringify(await expect(200, asOperator("GET", "/v1/pairs", undefined, server))));
  const holders = (text) => kept.filter((contents) => contents.includes(text)).length;
  assert.ok(holders(pair.access_key) >= 2, "the search misses the database or the listing");
  assert.deepEqual([holders(pair.secret_key), holders(key.key)], [0, 0]);
});
