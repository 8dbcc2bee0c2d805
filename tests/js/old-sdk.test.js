// Before 2.51 the SDK creates and connects through routes with no version in them.
import assert from "node:assert/strict";
import { test } from "node:test";

import { Sandbox } from "e2b";
import { Sandbox as OldSandbox } from "e2b-old";

import { createSandbox, output } from "./support.js";

test("an SDK from before 2.51 creates, connects, runs and kills", async (t) => {
  const created = await createSandbox(t, { envs: { ANSWER: "42" } }, OldSandbox);
  await created.files.write("note.txt", "kept");

  const connected = await OldSandbox.connect(created.sandboxId);
  assert.equal(await output(connected, "echo $ANSWER $(cat note.txt)"), "42 kept\n");
  assert.equal(await connected.kill(), true);
  assert.equal(await created.isRunning(), false);
});

test("each generation of the SDK connects to the other's sandbox", async (t) => {
  for (const [maker, user] of [
    [OldSandbox, Sandbox],
    [Sandbox, OldSandbox],
  ]) {
    const { sandboxId } = await createSandbox(t, {}, maker);
    assert.equal(
      await output(await user.connect(sandboxId), "printenv E2B_SANDBOX_ID"),
      `${sandboxId}\n`,
    );
  }
});
