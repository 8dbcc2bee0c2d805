// A terminal echoes what is typed, so each test looks for text that only the shell could make.
import assert from "node:assert/strict";

import { eventually, output, sandboxTest } from "./support.js";

class Screen {
  #chunks = [];

  onData = (bytes) => this.#chunks.push(bytes);

  shows(pattern) {
    return eventually(() => assert.match(Buffer.concat(this.#chunks).toString(), pattern));
  }
}

async function openTerminal(sandbox, options) {
  const screen = new Screen();
  const shell = await sandbox.pty.create({ cols: 80, rows: 24, onData: screen.onData, ...options });
  return { screen, shell, type: (text) => sandbox.pty.sendInput(shell.pid, Buffer.from(text)) };
}

sandboxTest("a shell runs on a terminal, with the given settings", async (sandbox) => {
  const { screen, shell, type } = await openTerminal(sandbox, { cwd: "/tmp", envs: { A: "≤" } });
  await type("echo $A $PWD $(tty) $(tput colors); exit\n");
  await screen.shows(/≤ \/tmp \/dev\/pts\/\d+ 256/);
  assert.equal((await shell.wait()).exitCode, 0);
});

sandboxTest("the shell's exit status is reported", async (sandbox) => {
  const { shell, type } = await openTerminal(sandbox);
  await type("exit 5\n");
  await assert.rejects(shell.wait(), { exitCode: 5 });
});

sandboxTest("a resize reaches the programs on the terminal", async (sandbox) => {
  const { screen, shell, type } = await openTerminal(sandbox);
  await type("stty size\n");
  await screen.shows(/24 80/);
  await sandbox.pty.resize(shell.pid, { cols: 132, rows: 50 });
  await type("stty size\n");
  await screen.shows(/50 132/);
});

sandboxTest("Ctrl-C interrupts the foreground job and spares the shell", async (sandbox) => {
  const { screen, type } = await openTerminal(sandbox);
  await type("sleep 999\n");
  await eventually(() => output(sandbox, "pgrep -x sleep"));
  await type("\x03");
  await screen.shows(/\^C/);
  await type("echo status $?\n");
  await screen.shows(/status 130/);
});

sandboxTest("a terminal keeps its state across a reconnect", async (sandbox) => {
  const { shell, type } = await openTerminal(sandbox);
  await type("kept=$((6 * 7))\n");
  await shell.disconnect();

  const screen = new Screen();
  await sandbox.pty.connect(shell.pid, { onData: screen.onData });
  await type("echo kept $kept\n");
  await screen.shows(/kept 42/);
});

sandboxTest("keystrokes can be streamed", async (sandbox) => {
  const { screen, shell } = await openTerminal(sandbox);
  const keyboard = sandbox.pty.streamInput(shell.pid);
  for (const key of "echo is $((6 * 7))\n") await keyboard.send(key);
  await screen.shows(/is 42/);
  await keyboard.close();
});

sandboxTest("a terminal can be killed, once", async (sandbox) => {
  const { shell } = await openTerminal(sandbox);
  assert.equal(await sandbox.pty.kill(shell.pid), true);
  await assert.rejects(shell.wait(), { exitCode: -1 });
  assert.equal(await sandbox.pty.kill(shell.pid), false);
});
