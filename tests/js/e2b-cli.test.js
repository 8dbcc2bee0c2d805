// E2B's own command line, which carries an older SDK inside it.
import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { randomUUID } from "node:crypto";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { after, test } from "node:test";
import { stripVTControlCharacters } from "node:util";

import { Sandbox } from "e2b";

import { createSandbox, output, sandboxTest } from "./support.js";

const HOME = mkdtempSync(`${tmpdir()}/hutch-home-`);
after(() => rmSync(HOME, { recursive: true }));

/** Runs `e2b sandbox ...`. */
function attempt(args, input = "") {
  const program = `${import.meta.dirname}/node_modules/.bin/e2b`;
  const options = { cwd: HOME, env: { ...process.env, HOME, NO_UPDATE_NOTIFIER: "1" } };
  return new Promise((resolve) => {
    const child = execFile(program, ["sandbox", ...args], options, (_, stdout, stderr) =>
      resolve({ status: child.exitCode, stdout: stripVTControlCharacters(stdout), stderr }),
    );
    child.stdin.end(input);
  });
}

async function e2b(...args) {
  const { status, stdout, stderr } = await attempt(args);
  assert.equal(status, 0, stdout + stderr);
  return stdout;
}

test("create makes a sandbox, and kill ends it", async (t) => {
  const [id] = (await e2b("create", "base", "--detach")).match(/\bi[a-z0-9]{20}\b/);
  t.after(() => Sandbox.kill(id));
  const sandbox = await Sandbox.connect(id);
  assert.equal(await output(sandbox, "echo made"), "made\n");

  await e2b("kill", id);
  assert.equal(await sandbox.isRunning(), false);
});

test("list shows the sandboxes that match", async (t) => {
  const run = randomUUID();
  const match = await createSandbox(t, { metadata: { run } });
  const other = await createSandbox(t);
  const table = await e2b("list", "--metadata", `run=${run}`);
  assert.ok(table.includes(match.sandboxId) && !table.includes(other.sandboxId), table);
});

sandboxTest("exec carries input, both outputs and the status", async ({ sandboxId }) => {
  const command = "tr a-z A-Z; echo complaint >&2; exit 3";
  const { status, stdout, stderr } = await attempt(["exec", sandboxId, command], "piped\n");
  assert.deepEqual([status, stdout], [3, "PIPED\n"]);
  assert.match(stderr, /^complaint\n/);
});

sandboxTest("logs shows what a sandbox ran and why it ended", async (sandbox) => {
  await output(sandbox, "echo remembered");
  await sandbox.kill();
  assert.match(await e2b("logs", sandbox.sandboxId), /echo remembered.*ended: killed/s);
});
