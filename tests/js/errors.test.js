// Callers tell failures apart by the class that the SDK picks from the server's reply.
import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { test } from "node:test";

import {
  AuthenticationError,
  FileNotFoundError,
  InvalidArgumentError,
  NotEnoughSpaceError,
  NotFoundError,
  Sandbox,
  SandboxNotFoundError,
  SandboxNotRunningError,
} from "e2b";

import { createSandbox, output, sandboxTest } from "./support.js";

const stranger = { user: "stranger" };
const ignore = () => {};

const mistakes = [
  ["reading a missing file", FileNotFoundError, (box) => box.files.read("missing")],
  ["describing a missing file", FileNotFoundError, (box) => box.files.getInfo("missing")],
  ["moving a missing file", FileNotFoundError, (box) => box.files.rename("missing", "other")],
  ["listing a missing directory", FileNotFoundError, (box) => box.files.list("missing")],
  [
    "watching a missing directory",
    FileNotFoundError,
    (box) => box.files.watchDir("missing", ignore),
  ],
  ["reading a directory", InvalidArgumentError, (box) => box.files.read("/tmp")],
  ["listing a file", InvalidArgumentError, (box) => box.files.list("/etc/passwd")],
  [
    "making a directory over a file",
    InvalidArgumentError,
    (box) => box.files.makeDir("/etc/passwd"),
  ],
  [
    "running in a missing directory",
    InvalidArgumentError,
    (box) => output(box, "true", { cwd: "/missing" }),
  ],
  ["running as an unknown user", AuthenticationError, (box) => output(box, "true", stranger)],
  [
    "reading as an unknown user",
    AuthenticationError,
    (box) => box.files.read("/etc/passwd", stranger),
  ],
  ["joining an unknown process", NotFoundError, (box) => box.commands.connect(99999)],
  ["writing to an unknown process", NotFoundError, (box) => box.commands.sendStdin(99999, "text")],
];

const afterKill = [
  ["connecting to", SandboxNotFoundError, (box) => box.connect()],
  ["describing", SandboxNotFoundError, (box) => box.getInfo()],
  ["extending", SandboxNotFoundError, (box) => box.setTimeout(60_000)],
  ["running a command in", SandboxNotRunningError, (box) => output(box, "true")],
  ["listing files in", SandboxNotRunningError, (box) => box.files.list("/")],
  ["reading a file in", SandboxNotRunningError, (box) => box.files.read("/etc/passwd")],
];

for (const [action, constructor, attempt] of mistakes) {
  sandboxTest(`${action} gives ${constructor.name}`, async (sandbox) => {
    await assert.rejects(attempt(sandbox), { constructor });
  });
}

for (const [action, constructor, attempt] of afterKill) {
  sandboxTest(`${action} a killed sandbox gives ${constructor.name}`, async (sandbox) => {
    await sandbox.kill();
    await assert.rejects(attempt(sandbox), { constructor });
  });
}

sandboxTest("a command whose sandbox is killed gives SandboxNotRunningError", async (sandbox) => {
  const command = await sandbox.commands.run("sleep 999", { background: true });
  await sandbox.kill();
  await assert.rejects(command.wait(), SandboxNotRunningError);
});

test("a wrong key gives AuthenticationError", async () => {
  await assert.rejects(Sandbox.create({ apiKey: `e2b_${"0".repeat(40)}` }), AuthenticationError);
});

test("a create that cannot be honoured names the cause", async () => {
  await assert.rejects(Sandbox.create("no-such-template"), /no-such-template/);
  await assert.rejects(Sandbox.create({ metadata: { "hutch.colour": "red" } }), {
    statusCode: 400,
    message: /hutch\.colour/,
  });
});

test("a command that runs out of memory says so", async (t) => {
  const sandbox = await createSandbox(t, { metadata: { "hutch.memory_mb": "64" } });
  await assert.rejects(output(sandbox, `python3 -c 'b"x" * (1 << 30)'`), /memory/);
  assert.equal(await output(sandbox, "echo alive"), "alive\n");
});

sandboxTest("an upload to a full filesystem gives NotEnoughSpaceError", async (sandbox) => {
  await output(sandbox, "! cat /dev/zero >/dev/shm/filler");
  const upload = sandbox.files.write("/dev/shm/more", new Blob([randomBytes(1 << 20)]));
  await assert.rejects(upload, NotEnoughSpaceError);
});
