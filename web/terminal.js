// A shell in a sandbox, on a pseudo-terminal of its own.
import { ApiError, explain } from "./api.js";
import { h, patch } from "./dom.js";
import { openEmulator } from "./emulator.js";
import { Inside } from "./inside.js";
import { live } from "./live.js";
import { badge, button, muted } from "./widgets.js";

const SHELL = {
  cmd: "/bin/sh",
  args: ["-c", "command -v bash >/dev/null && exec bash -il; exec sh -il"],
  envs: { TERM: "xterm-256color", COLORTERM: "truecolor", LANG: "C.UTF-8" },
};
const INPUT_MAX = 64 * 1024;

/** @param {string} text One character for each byte. */
const toBytes = (text) => Uint8Array.from(text, (each) => each.charCodeAt(0));

/** @param {string} text */
const toUtf8 = (text) =>
  Array.from(new TextEncoder().encode(text), (each) => String.fromCharCode(each)).join("");

class Shell {
  /** @type {number | undefined} Until it exits. */
  pid;
  /** A pause cuts the stream, so while this holds, nothing that is sent can wake the sandbox. */
  isConnected = false;
  #unsent = "";
  #isSending = false;

  /**
   * @param {Inside} inside
   * @param {Xterm} terminal
   */
  constructor(inside, terminal) {
    this.inside = inside;
    this.terminal = terminal;
    terminal.onData((text) => this.#type(toUtf8(text)));
    terminal.onBinary((text) => this.#type(text));
    terminal.onResize(() => this.#resize());
  }

  get #pty() {
    return { size: { cols: this.terminal.cols, rows: this.terminal.rows } };
  }

  /**
   * Starts a shell, or joins the last if that has not exited, and follows it. Returns how it ended.
   * @param {AbortSignal} signal
   * @param {() => void} onConnected
   * @returns {Promise<string | undefined>}
   */
  async follow(signal, onConnected) {
    const events = this.pid
      ? this.inside.stream("process.Process/Connect", { process: { pid: this.pid } }, signal)
      : this.inside.stream("process.Process/Start", { process: SHELL, pty: this.#pty }, signal);
    try {
      for await (const { event } of events) {
        if (event.start) {
          this.pid = event.start.pid;
          this.isConnected = true;
          this.#resize();
          onConnected();
        } else if (event.data?.pty) {
          // Waiting keeps a flood of output from piling up in the browser.
          await new Promise((done) =>
            this.terminal.write(toBytes(atob(event.data.pty)), () => done(null)),
          );
        } else if (event.end) {
          this.pid = undefined;
          return event.end.status;
        }
      }
    } catch (error) {
      if (!this.isConnected && error instanceof ApiError && error.status === 404)
        this.pid = undefined;
      if (!this.isConnected) throw error;
    } finally {
      this.isConnected = false;
    }
  }

  /** @param {boolean} isRunning Otherwise, asking could wake the sandbox. */
  hangUp(isRunning) {
    if (!this.pid || !(this.isConnected || isRunning)) return;
    const message = { process: { pid: this.pid }, signal: "SIGNAL_SIGHUP" };
    this.inside.call("process.Process/SendSignal", message, { keepalive: true }).catch(() => {});
  }

  #resize() {
    this.#tell("Update", { pty: this.#pty });
  }

  /**
   * One request at a time, so that keys arrive in order.
   * @param {string} bytes
   */
  async #type(bytes) {
    this.#unsent += bytes;
    if (this.#isSending) return;
    this.#isSending = true;
    while (this.#unsent) {
      const piece = this.#unsent.slice(0, INPUT_MAX);
      this.#unsent = this.#unsent.slice(INPUT_MAX);
      await this.#tell("SendInput", { input: { pty: btoa(piece) } });
    }
    this.#isSending = false;
  }

  /**
   * @param {string} method
   * @param {object} message
   */
  async #tell(method, message) {
    if (!this.isConnected) return;
    await this.inside
      .call(`process.Process/${method}`, { process: { pid: this.pid }, ...message })
      .catch(
        (error) => this.isConnected && this.terminal.write(`\r\n[not sent: ${error.message}]\r\n`),
      );
  }
}

/**
 * @param {View} view
 * @param {() => Sandbox} current
 */
export function terminalTab({ root, signal, api }, current) {
  const screen = h("div", { class: "screen" });
  const status = h("div", { class: "tools", role: "status" });
  const hint = muted(h("kbd", {}, "Ctrl"), " ", h("kbd", {}, "."), " leaves the terminal");
  const bar = h("header", { tabindex: -1 }, status, hint);

  /** @param {Shell} shell */
  async function connect(shell) {
    if (current().state !== "running") throw new Error("the sandbox is paused: resume it first");
    patch(status, badge("connecting"));
    shell.terminal.focus();
    const ending = await shell
      .follow(signal, () => patch(status, badge("connected", "good")))
      .then((how) => (how ? `The shell ended: ${how}` : "The connection was cut"), explain);
    const again = button(shell.pid ? "Reconnect" : "New shell", () => connect(shell));
    patch(status, badge("closed"), h("span", {}, ending), again);
    if (screen.contains(document.activeElement)) bar.focus();
  }

  const { notice } = live(signal, Infinity, async () => {
    const shell = new Shell(
      await Inside.open(api, current().id),
      await openEmulator(screen, signal),
    );
    shell.terminal.attachCustomKeyEventHandler((event) => {
      const isLeaving = event.ctrlKey && event.key === ".";
      if (isLeaving) bar.focus();
      return !isLeaving;
    });
    root.addEventListener("chosen", () => shell.terminal.focus());
    const hangUp = () => shell.hangUp(current().state === "running");
    addEventListener("pagehide", hangUp, { signal });
    signal.addEventListener("abort", hangUp);
    await connect(shell);
  });
  root.append(
    notice,
    h("div", { class: "card terminal-card" }, bar, h("div", { class: "well" }, screen)),
  );
}
