import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";

import { launchBrowser, serve } from "./browser.js";
import { output, sandboxTest } from "./support.js";

const PORT = 5173;
// Vite and all that it needs, since a sandbox cannot download them.
const PACKAGES =
  "vite esbuild @esbuild rollup @rollup postcss nanoid picocolors source-map-js tinyglobby fdir picomatch";

const script = (text) => `
  const text: string = "${text}";
  document.querySelector("h1").textContent = text;
  import.meta.hot.accept();`;

async function installVite(sandbox) {
  const archive = execFileSync("tar", ["-c", ...PACKAGES.split(" ")], {
    cwd: `${import.meta.dirname}/node_modules`,
    maxBuffer: Infinity,
  });
  await sandbox.files.write("/tmp/vite.tar", new Blob([archive]));
  await output(sandbox, "mkdir -p app/node_modules && tar -xf /tmp/vite.tar -C app/node_modules");
}

sandboxTest("a Vite app loads through its preview, and edits reload hot", async (sandbox, t) => {
  await installVite(sandbox);
  await sandbox.files.write([
    { path: "app/index.html", data: '<h1></h1><script type="module" src="/main.ts"></script>' },
    { path: "app/main.ts", data: script("first") },
  ]);
  const origin = await serve(sandbox, "cd app && node node_modules/vite/bin/vite.js", PORT);

  const browser = await launchBrowser();
  t.after(() => browser.close());
  const page = await browser.newPage();
  const connected = page.waitForEvent("console", (line) => line.text() === "[vite] connected.");
  const [socket] = await Promise.all([
    page.waitForEvent("websocket"),
    connected,
    page.goto(origin),
  ]);
  await page.getByText("first").waitFor();
  assert.equal(new URL(socket.url()).host, sandbox.getHost(PORT));

  await page.evaluate("window.untouched = true");
  await sandbox.files.write("app/main.ts", script("second"));
  await page.getByText("second").waitFor();
  assert.equal(await page.evaluate("window.untouched"), true, "the whole page was reloaded");

  // A pause drops the WebSocket. Vite's client then polls, and reloads once it is answered.
  await Promise.all([socket.waitForEvent("close"), sandbox.pause()]);
  await Promise.all([page.waitForEvent("load"), sandbox.connect()]);
  await page.getByText("second").waitFor();
});
