// A server of its own and a browser, for tests of the dashboard.
import { startServer } from "./private-server.js";

import assert from "node:assert/strict";
import { after } from "node:test";

import { Sandbox } from "e2b";

import { launchBrowser } from "./browser.js";
import { eventually } from "./support.js";

// The browser comes first, since it would keep the run open if the server's last check failed.
const browser = await launchBrowser();
after(() => browser.close());
export const server = await startServer({});

/** Calls the API, and returns the body of a success. */
export async function call(key, method, path, body) {
  const isForm = body instanceof FormData;
  const headers = { "X-API-Key": key, Accept: "application/json, text/event-stream" };
  if (!isForm) headers["Content-Type"] = "application/json";
  const reply = await fetch(server.url + path, {
    method,
    headers,
    body: isForm ? body : JSON.stringify(body),
  });
  const text = await reply.text();
  assert.ok(reply.ok, text);
  return reply.headers.get("Content-Type")?.includes("json") ? JSON.parse(text) : text;
}

export async function newKey(tenant, more) {
  return (
    await call(server.operatorKey, "POST", "/v1/keys", { name: `${tenant}-key`, tenant, ...more })
  ).key;
}

export const optionsFor = (apiKey) => ({ apiKey, apiUrl: server.url, sandboxUrl: server.url });

export const create = (key, options) => Sandbox.create({ ...optionsFor(key), ...options });

export const callTool = (key, workspace, name, args) =>
  call(key, "POST", `/mcp?key=${encodeURIComponent(workspace)}`, {
    jsonrpc: "2.0",
    id: 1,
    method: "tools/call",
    params: { name, arguments: args },
  });

/**
 * Opens the dashboard and, given a key, signs in. The test then fails if the page throws, breaks its
 * policy, asks another origin for anything, sets a cookie or puts the key in an address.
 */
export async function visit(t, key, hash = "", options = {}) {
  const context = await browser.newContext({ viewport: { width: 1280, height: 800 }, ...options });
  const page = await context.newPage();
  const faults = [];
  page.on("pageerror", (error) => faults.push(error.stack));
  page.on("dialog", (dialog) => faults.push(`a script opened "${dialog.message()}"`));
  page.on("request", (request) => {
    const url = request.url().replace(/^blob:/, "");
    if (!url.startsWith(`${server.url}/`) || url.includes(key)) faults.push(`it asked for ${url}`);
  });
  await page.exposeFunction("noteViolation", (what) => faults.push(`it violated ${what}`));
  await page.addInitScript(() =>
    addEventListener("securitypolicyviolation", (event) =>
      window.noteViolation(event.violatedDirective),
    ),
  );
  t.after(async () => {
    const cookies = await context.cookies();
    await context.close();
    assert.deepEqual([...faults, ...cookies], []);
  });

  await page.goto(`${server.url}/ui${hash}`);
  if (key) await signIn(page, key);
  return Object.assign(page, { faults });
}

export async function signIn(page, key) {
  await page.getByLabel("API key").fill(key);
  await page.keyboard.press("Enter");
  await page.getByRole("navigation", { name: "Pages" }).waitFor();
}

/** A button ignores a press while it is still at work on the last. */
export function press(within, name) {
  const button = within.getByRole("button", { name, exact: true });
  return button.and(button.page().locator(":not([aria-busy=true])")).click();
}

export const openTab = (page, name) => page.getByRole("tab", { name }).click();

/** Presses the button of the open dialog, and waits until that has closed. */
export async function agree(page, verb) {
  const dialog = await page.getByRole("dialog").elementHandle();
  await press(page.getByRole("dialog"), verb);
  await dialog.waitForElementState("hidden");
}

export const rowOf = (page, text) => page.getByRole("row").filter({ hasText: text });

/** Waits for an element to hold some text, exactly as it is written. */
export const sees = (locator, text) =>
  eventually(async () => {
    const shown = (await locator.allTextContents()).join("\n");
    assert.ok(shown.includes(text), `${JSON.stringify(text)} is not in ${JSON.stringify(shown)}`);
  });

/** Waits for the list to be of just these sandboxes. */
export const lists = (page, ...sandboxes) =>
  eventually(async () => {
    const ids = await page.locator("tbody a").allTextContents();
    assert.deepEqual(ids.sort(), sandboxes.map((each) => each.sandboxId).sort());
  });
