// What the tests share. They run under tests/support/server.py, which names their server.
import assert from "node:assert/strict";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";

import { Sandbox } from "e2b";

// Without these the SDK would talk to E2B's own service.
for (const name of ["E2B_API_URL", "E2B_SANDBOX_URL", "E2B_VOLUME_API_URL"]) {
  assert.match(process.env[name] ?? "", /^http:\/\/127\.0\.0\.1:/, "run `scripts/test js`");
}

/** Makes a sandbox that is killed when the test ends. */
export async function createSandbox(t, options = {}, client = Sandbox) {
  const sandbox = await client.create(options);
  t.after(() => sandbox.kill());
  return sandbox;
}

/** Declares a test whose body is given a sandbox of its own. */
export function sandboxTest(name, body) {
  test(name, async (t) => body(await createSandbox(t), t));
}

/** The standard output of a command that must succeed. */
export async function output(sandbox, command, options) {
  return (await sandbox.commands.run(command, options)).stdout;
}

/** Repeats an assertion until it holds, and fails as it last did if it never does. */
export async function eventually(assertion) {
  const deadline = Date.now() + 20_000;
  for (;;) {
    try {
      return await assertion();
    } catch (error) {
      if (Date.now() > deadline) throw error;
      await sleep(20);
    }
  }
}
