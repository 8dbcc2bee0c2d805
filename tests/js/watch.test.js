import assert from "node:assert/strict";

import { SandboxNotRunningError } from "e2b";

import { eventually, output, sandboxTest } from "./support.js";

async function watchWork(sandbox, options) {
  const events = [];
  await sandbox.files.watchDir("/work", (event) => events.push(event), options);
  const sees = (type, name) =>
    eventually(() => {
      const event = events.find((seen) => seen.type === type && seen.name === name);
      assert.ok(event, `no ${type} of ${name} in ${JSON.stringify(events)}`);
      return event;
    });
  return { events, sees };
}

sandboxTest("a watch reports each kind of change", async (sandbox) => {
  const { sees } = await watchWork(sandbox);
  for (const [command, type, name] of [
    [": >a", "create", "a"],
    ["echo text >>a", "write", "a"],
    ["chmod 600 a", "chmod", "a"],
    ["mv a b", "rename", "a"],
    ["rm b", "remove", "b"],
  ]) {
    await output(sandbox, command, { cwd: "/work" });
    await sees(type, name);
  }
});

sandboxTest("only a recursive watch follows into new directories", async (sandbox) => {
  const flat = await watchWork(sandbox);
  const recursive = await watchWork(sandbox, { recursive: true });
  await sandbox.files.makeDir("/work/a/b");
  await sandbox.files.write("/work/a/b/file", "text");
  await sandbox.files.makeDir("/work/last");

  await recursive.sees("write", "a/b/file");
  await flat.sees("create", "last");
  assert.deepEqual(new Set(flat.events.map(({ name }) => name)), new Set(["a", "last"]));
});

sandboxTest("an event carries its entry when asked to", async (sandbox) => {
  const { sees } = await watchWork(sandbox, { includeEntry: true });
  await sandbox.files.write("/work/file", "12345");
  const { entry } = await sees("write", "file");
  assert.deepEqual([entry.path, entry.size], ["/work/file", 5]);
});

sandboxTest("a watch learns that its sandbox has ended", async (sandbox) => {
  const { promise: ended, resolve: onExit } = Promise.withResolvers();
  await watchWork(sandbox, { onExit });
  await sandbox.kill();
  assert.equal((await ended)?.constructor, SandboxNotRunningError);
});
