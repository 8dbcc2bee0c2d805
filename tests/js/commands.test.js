import assert from "node:assert/strict";
import { createHash, randomBytes } from "node:crypto";
import { test } from "node:test";

import { CommandExitError, TimeoutError } from "e2b";

import { createSandbox, eventually, output, sandboxTest } from "./support.js";

const background = { background: true };
const withStdin = { background: true, stdin: true };

async function expectSleepers(sandbox, count) {
  await eventually(async () => {
    assert.equal(await output(sandbox, "pgrep -cx sleep || true"), `${count}\n`);
  });
}

sandboxTest("the two output streams stay apart", async (sandbox) => {
  const { exitCode, stdout, stderr } = await sandbox.commands.run("echo out; echo err >&2");
  assert.deepEqual([exitCode, stdout, stderr], [0, "out\n", "err\n"]);
});

sandboxTest("a failure carries its status and its output", async (sandbox) => {
  await assert.rejects(sandbox.commands.run("echo why >&2; exit 3"), {
    constructor: CommandExitError,
    exitCode: 3,
    message: "exit status 3",
    stderr: "why\n",
  });
});

sandboxTest("a command runs as user at home, unless told otherwise", async (sandbox) => {
  const command = "echo $(whoami) $HOME $PWD";
  assert.equal(await output(sandbox, command), "user /home/user /home/user\n");
  assert.equal(await output(sandbox, command, { user: "root", cwd: "/tmp" }), "root /root /tmp\n");
});

test("a command's variables override the sandbox's, for that command only", async (t) => {
  const sandbox = await createSandbox(t, { envs: { A: "sandbox", B: "sandbox" } });
  assert.equal(await output(sandbox, "echo $A $B", { envs: { B: "own" } }), "sandbox own\n");
  assert.equal(await output(sandbox, "echo $A $B"), "sandbox sandbox\n");
});

sandboxTest("a character written a byte at a time arrives whole", async (sandbox) => {
  const chunks = [];
  await sandbox.commands.run(String.raw`for b in e2 89 a4; do printf "\x$b"; sleep 0.1; done`, {
    onStdout: (chunk) => chunks.push(chunk),
  });
  assert.deepEqual(chunks, ["≤"]);
});

sandboxTest("megabytes of output arrive complete and in order", async (sandbox) => {
  const expected = Array.from({ length: 500_000 }, (_, n) => `${n + 1}\n`).join("");
  assert.ok((await output(sandbox, "seq 500000")) === expected, "the output differs");
});

sandboxTest("without stdin a reader sees the end of its input", async (sandbox) => {
  assert.equal(await output(sandbox, "cat; echo ended"), "ended\n");
});

sandboxTest("output answers input while the command runs", async (sandbox) => {
  const cat = await sandbox.commands.run("cat", withStdin);
  await cat.sendStdin("one\n");
  await eventually(() => assert.equal(cat.stdout, "one\n"));
  await cat.sendStdin("");
  await cat.sendStdin("two\n");
  await cat.closeStdin();
  assert.equal((await cat.wait()).stdout, "one\ntwo\n");
});

sandboxTest("binary input larger than a pipe arrives exactly", async (sandbox) => {
  const bytes = randomBytes(3 << 20);
  const sum = await sandbox.commands.run("sha256sum", withStdin);
  await sum.sendStdin(bytes);
  await sum.closeStdin();
  assert.equal(
    (await sum.wait()).stdout,
    `${createHash("sha256").update(bytes).digest("hex")}  -\n`,
  );
});

sandboxTest("streamed input is acted on before its stream ends", async (sandbox) => {
  const cat = await sandbox.commands.run("cat", withStdin);
  const input = sandbox.commands.streamInput(cat.pid);
  await input.send("first ");
  await eventually(() => assert.equal(cat.stdout, "first "));
  await input.send("second");
  await input.close();
  await cat.closeStdin();
  assert.equal((await cat.wait()).stdout, "first second");
});

sandboxTest("a command is listed while it runs", async (sandbox) => {
  const cat = await sandbox.commands.run("cat", { ...withStdin, cwd: "/tmp", envs: { A: "1" } });
  assert.deepEqual(await sandbox.commands.list(), [
    { pid: cat.pid, cmd: "/bin/bash", args: ["-l", "-c", "cat"], envs: { A: "1" }, cwd: "/tmp" },
  ]);
  await cat.closeStdin();
  await cat.wait();
  assert.deepEqual(await sandbox.commands.list(), []);
});

sandboxTest("a command outlives a disconnect and can be joined again", async (sandbox) => {
  const first = await sandbox.commands.run("read -r word; echo got $word", withStdin);
  await first.disconnect();
  const second = await sandbox.commands.connect(first.pid);
  await second.sendStdin("it\n");
  assert.equal((await second.wait()).stdout, "got it\n");
});

sandboxTest("a finished command's status is kept for a later connect", async (sandbox) => {
  const command = await sandbox.commands.run("exit 7", background);
  await assert.rejects(command.wait(), { exitCode: 7 });
  await assert.rejects((await sandbox.commands.connect(command.pid)).wait(), { exitCode: 7 });
});

sandboxTest("a child left in the background does not hold up the result", async (sandbox) => {
  assert.equal(await output(sandbox, "sleep 600 & echo ok"), "ok\n");
  await expectSleepers(sandbox, 1);
});

sandboxTest("killing a command kills its children", async (sandbox) => {
  const command = await sandbox.commands.run("sleep 999 & sleep 999 & wait", background);
  await expectSleepers(sandbox, 2);
  assert.equal(await command.kill(), true);
  await assert.rejects(command.wait(), { exitCode: -1, message: "signal: killed" });
  await expectSleepers(sandbox, 0);
  assert.equal(await command.kill(), false);
});

sandboxTest("a timeout ends a command that ignores signals", async (sandbox) => {
  const command = sandbox.commands.run("trap '' ALRM TERM; sleep 999", { timeoutMs: 1000 });
  await assert.rejects(command, TimeoutError);
  await expectSleepers(sandbox, 0);
});

sandboxTest("commands run at once keep their own output", async (sandbox) => {
  const words = Array.from({ length: 30 }, (_, n) => `word${n}`);
  assert.deepEqual(
    await Promise.all(words.map((word) => output(sandbox, `printf ${word}`))),
    words,
  );
});
