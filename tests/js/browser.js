// Debian's Chromium, kept to loopback, and the sites that it visits.
import assert from "node:assert/strict";

import { chromium } from "playwright-core";

import { eventually } from "./support.js";

// The last rule also catches bare addresses, and whatever Chromium asks for by itself.
const RESOLVER_RULES = "MAP *.localhost 127.0.0.1, MAP 127.0.0.1 127.0.0.1, MAP * ~NOTFOUND";

export function launchBrowser() {
  return chromium.launch({
    executablePath: "/usr/bin/chromium",
    args: [`--host-resolver-rules=${RESOLVER_RULES}`, "--no-proxy-server", "--disable-gpu"],
  });
}

export function routingHeaders(sandbox, port) {
  return { "E2b-Sandbox-Id": sandbox.sandboxId, "E2b-Sandbox-Port": String(port) };
}

/** Starts a web server in a sandbox, and returns the origin of its preview once it answers. */
export async function serve(sandbox, command, port) {
  const server = await sandbox.commands.run(command, { background: true, timeoutMs: 0 });
  await eventually(async () => {
    const headers = routingHeaders(sandbox, port);
    const { status } = await fetch(process.env.E2B_SANDBOX_URL, { method: "HEAD", headers });
    assert.equal(status, 200, server.stdout + server.stderr);
  });
  await server.disconnect();
  return `http://${sandbox.getHost(port)}`;
}
