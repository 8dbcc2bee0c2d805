import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { test } from "node:test";

import { Sandbox } from "e2b";

import { createSandbox, eventually, output, sandboxTest } from "./support.js";

const ids = (sandboxes) => sandboxes.map(({ sandboxId }) => sandboxId);
const listWith = async (metadata) => ids(await Sandbox.list({ query: { metadata } }).nextItems());

/** Asserts that `action` leaves the sandbox's deadline `ms` after the moment of the action. */
async function assertMovesDeadline(sandbox, ms, action) {
  const before = Date.now();
  await action();
  const moment = (await sandbox.getInfo()).endAt.getTime() - ms;
  assert.ok(before <= moment && moment <= Date.now(), `off by ${moment - before} ms`);
}

sandboxTest("a new sandbox runs with the default limits", async (sandbox) => {
  const info = await sandbox.getInfo();
  assert.equal(await sandbox.isRunning(), true);
  assert.equal(info.sandboxId, sandbox.sandboxId);
  assert.equal(info.state, "running");
  assert.equal(info.memoryMB, 2048);
  assert.equal(Math.round((info.endAt - info.startedAt) / 1000), 300);
});

test("metadata is kept, and chooses the limits", async (t) => {
  const metadata = { "hutch.cpus": "1", "hutch.memory_mb": "128", owner: "报告" };
  const info = await (await createSandbox(t, { metadata })).getInfo();
  assert.deepEqual([info.metadata, info.cpuCount, info.memoryMB], [metadata, 1, 128]);
});

sandboxTest("connecting by id reaches the same files", async (sandbox) => {
  await sandbox.files.write("note.txt", "kept");
  assert.equal(await output(await Sandbox.connect(sandbox.sandboxId), "cat note.txt"), "kept");
});

sandboxTest("connecting extends a life but never shortens it", async (sandbox) => {
  await assertMovesDeadline(sandbox, 900_000, () => sandbox.connect({ timeoutMs: 900_000 }));
  const { endAt } = await sandbox.getInfo();
  await sandbox.connect({ timeoutMs: 10_000 });
  assert.deepEqual((await sandbox.getInfo()).endAt, endAt);
});

sandboxTest("setTimeout moves the deadline either way", async (sandbox) => {
  for (const ms of [900_000, 60_000]) {
    await assertMovesDeadline(sandbox, ms, () => sandbox.setTimeout(ms));
  }
});

sandboxTest("a sandbox ends at its deadline", async (sandbox) => {
  const asked = Date.now();
  await sandbox.setTimeout(1000);
  await eventually(async () => assert.equal(await sandbox.isRunning(), false));
  assert.ok(Date.now() - asked >= 1000, "it ended early");
});

test("a killed sandbox is gone by the time that kill returns", async (t) => {
  const metadata = { run: randomUUID() };
  const sandbox = await createSandbox(t, { metadata });
  assert.deepEqual(await listWith(metadata), [sandbox.sandboxId]);

  assert.equal(await sandbox.kill(), true);
  assert.equal(await sandbox.isRunning(), false);
  assert.deepEqual(await listWith(metadata), []);
  assert.equal(await sandbox.kill(), false);
});

test("a list is filtered by metadata, whatever characters that holds", async (t) => {
  const wanted = { run: randomUUID(), "a b&c": "50%+=≤" };
  const match = await createSandbox(t, { metadata: wanted });
  await createSandbox(t, { metadata: { ...wanted, "a b&c": "other" } });
  assert.deepEqual(await listWith(wanted), [match.sandboxId]);
});

test("a list comes in pages, newest first", async (t) => {
  const metadata = { run: randomUUID() };
  const made = [];
  while (made.length < 5) made.unshift((await createSandbox(t, { metadata })).sandboxId);

  const pages = [];
  const paginator = Sandbox.list({ query: { metadata }, limit: 2 });
  while (paginator.hasNext) pages.push(ids(await paginator.nextItems()));
  assert.deepEqual(pages, [made.slice(0, 2), made.slice(2, 4), made.slice(4)]);
});

test("a repeated idempotency key gives the same sandbox", async (t) => {
  const options = { idempotencyKey: randomUUID() };
  const first = await createSandbox(t, options);
  const again = await createSandbox(t, options);
  assert.equal(again.sandboxId, first.sandboxId);
  assert.equal(await output(again, "echo usable"), "usable\n");
});

test("sandboxes made at once are separate", async (t) => {
  const sandboxes = await Promise.all(Array.from({ length: 8 }, () => createSandbox(t)));
  await Promise.all(sandboxes.map((box) => box.files.write("/tmp/id", box.sandboxId)));
  const read = await Promise.all(sandboxes.map((box) => output(box, "cat /tmp/id")));
  assert.deepEqual(read, ids(sandboxes));
  assert.equal(new Set(read).size, 8);
});
