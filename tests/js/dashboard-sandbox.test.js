// The dashboard in Chromium: the page for one sandbox.
import {
  agree,
  call,
  create,
  lists,
  newKey,
  openTab,
  press,
  rowOf,
  sees,
  server,
  visit,
} from "./dashboard-support.js";

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { createServer } from "node:net";
import { text } from "node:stream/consumers";
import { test } from "node:test";

import { eventually, output } from "./support.js";

const PIXEL =
  "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg==";
const ECHO_HEADERS = `require("http").createServer((q, r) => r.end(JSON.stringify(q.headers))).listen(8000)`;

async function open(t, tenant, options) {
  const key = await newKey(tenant);
  const sandbox = await create(key, options);
  return { key, sandbox, page: await visit(t, key, `#/sandboxes/${sandbox.sandboxId}`) };
}

const screen = (page) => page.locator(".xterm-rows");
const shells = (sandbox) => sandbox.commands.list();

async function type(page, line) {
  await sees(page.locator(".terminal-card .badge"), "connected");
  await page.keyboard.type(`${line}\n`);
}

test("it plots what a sandbox uses, lists its processes and links to its previews", async (t) => {
  const { key, sandbox, page } = await open(t, "busy");
  await sandbox.commands.run(
    "head -c 8M /dev/urandom >big; sync big; setsid sleep 4321 >/dev/null 2>&1 &",
  );
  await sandbox.commands.run(`node -e '${ECHO_HEADERS}'`, { background: true });
  for (const name of ["CPU", "Memory", "Disk"]) {
    const line = page.getByRole("figure", { name }).locator(".line");
    await eventually(async () => assert.match(await line.getAttribute("d"), /^M.*L.*L/));
  }
  const memory = page.getByRole("figure", { name: "Memory" });
  await sees(memory, "MiB of 2 GiB");
  await memory.press("ArrowLeft");
  await sees(memory, "B at ");

  const opening = page.context().waitForEvent("page");
  await page.getByRole("link", { name: `8000-${sandbox.sandboxId}.localhost` }).click();
  const preview = await opening;
  const headers = await preview.locator("body").textContent();
  assert.match(JSON.parse(headers).host, /^8000-/);
  assert.doesNotMatch(headers, new RegExp(`${key}|referer`));
  assert.deepEqual(await preview.evaluate(() => [window.opener, sessionStorage.length]), [null, 0]);
  await preview.close();

  await openTab(page, "Processes");
  await sees(rowOf(page, "sleep 4321"), "user");
});

test("the log shows a connection that was refused", async (t) => {
  const address = "198.51.100.7"; // which is ours, in this file's own network
  execFileSync("ip", ["address", "add", address, "dev", "lo"]);
  const listener = createServer().listen(8080, address);
  t.after(() => listener.close());
  await once(listener, "listening");

  const { sandbox, page } = await open(t, "fenced", { allowInternetAccess: false });
  await assert.rejects(sandbox.commands.run(`curl -s ${address}:8080`));
  await openTab(page, "Log");
  await sees(page.locator(".log"), "started: ");
  await page.getByLabel("Show").selectOption("Refused connections");
  await sees(page.locator(".log"), `refused a connection to ${address}:8080`);
  assert.equal(await page.locator(".log li:not(.warning)").count(), 0);
});

test("the terminal takes keys, has colours, follows the window and ends with the page", async (t) => {
  const { sandbox, page } = await open(t, "typist");
  await openTab(page, "Terminal");
  await type(
    page,
    String.raw`printf '\e[38;2;1;2;3mtrue%s \e[31mred%s\e[0m\n' 1 2; echo é$((6*7))`,
  );
  await sees(screen(page), "é42");
  const colour = (word) =>
    screen(page)
      .getByText(word)
      .evaluate((span) => getComputedStyle(span).color);
  await eventually(async () => assert.equal(await colour("true1"), "rgb(1, 2, 3)"));
  await eventually(async () => assert.equal(await colour("red2"), "rgb(244, 112, 103)"));

  const [{ pid }] = await shells(sandbox);
  const size = async () =>
    (await output(sandbox, `stty size </proc/${pid}/fd/0`)).split(" ").map(Number);
  const [rows, columns] = await size();
  assert.equal(rows, await screen(page).locator("> div").count());
  await page.setViewportSize({ width: 1000, height: 600 });
  await eventually(async () => {
    const now = await size();
    assert.ok(now[0] < rows && now[1] < columns, String(now));
  });

  await type(page, "kept=yes; echo sleeping$?; sleep 999");
  await eventually(() => output(sandbox, "grep -lx sleep /proc/[0-9]*/comm"));
  await page.keyboard.press("Control+c");
  await openTab(page, "Log");
  await openTab(page, "Terminal");
  await press(page, "Pause");
  await press(page, "Resume");
  await sees(page.locator(".title .badge"), "running");
  await press(page, "Reconnect");
  await type(page, "echo $kept-still; exit 3");
  await sees(screen(page), "yes-still");
  await sees(page.getByRole("tabpanel"), "exit status 3");

  await press(page, "New shell");
  await type(page, "echo again$((1+1))");
  await sees(screen(page), "again2");
  await press(page, "Pause");
  await press(page, "Resume");
  await sees(page.locator(".title .badge"), "running");
  await page.getByRole("link", { name: "Keys" }).click();
  await eventually(async () => assert.deepEqual(await shells(sandbox), []));
});

test("files are browsed, shown, saved, uploaded and deleted", async (t) => {
  const { sandbox, page } = await open(t, "filer");
  await sandbox.commands.run(
    `mkdir docs; cd docs; echo hello >a.txt; echo ${PIXEL} | base64 -d >dot.png; truncate -s 4G huge`,
  );
  await openTab(page, "Files");
  await press(page, "docs");
  await press(page, "a.txt");
  await sees(page.locator("dialog pre"), "hello");
  const saving = page.waitForEvent("download");
  await press(page.getByRole("dialog"), "Download");
  assert.equal((await saving).suggestedFilename(), "a.txt");
  assert.equal(await text(await (await saving).createReadStream()), "hello\n");
  await agree(page, "Close");

  await press(page, "dot.png");
  assert.equal(await page.locator("dialog img").evaluate((picture) => picture.naturalWidth), 1);
  await agree(page, "Close");
  await press(page, "huge");
  await sees(page.getByRole("dialog"), "not text");
  await agree(page, "Close");

  const choosing = page.waitForEvent("filechooser");
  await press(page, "Upload");
  await (
    await choosing
  ).setFiles({ name: "a.txt", mimeType: "text/plain", buffer: Buffer.from("new") });
  await agree(page, "Replace");
  assert.equal(await sandbox.files.read("docs/a.txt"), "new");

  await press(page.getByRole("navigation", { name: "Folder" }), "user");
  await press(page, "Delete docs");
  await agree(page, "Delete");
  assert.equal(await sandbox.files.exists("docs"), false);
});

test("names and output that look like markup stay text", async (t) => {
  const markup = `"><img src=x onerror=alert(1)><h6>`;
  const { sandbox, page } = await open(t, "hostile", { metadata: { [markup]: markup } });
  const drawing = `<svg xmlns="http://www.w3.org/2000/svg" onload="alert(1)"/>${markup}`;
  await sandbox.files.write(`${markup}/${markup}.png`, drawing);
  await sandbox.commands.run(`exec -a '${markup}' sleep 999`, { background: true });

  async function showsAsText(locator, expected = markup) {
    await sees(locator, expected);
    assert.equal(await page.locator("h6, img:not(.brand img)").count(), 0);
  }
  await showsAsText(page.locator("dt"));
  await showsAsText(page.locator("dd"));
  for (const [tab, part] of [
    ["Log", ".log"],
    ["Processes", "tbody"],
    ["Files", "tbody"],
  ]) {
    await openTab(page, tab);
    await showsAsText(page.locator(part));
  }
  await press(page, markup);
  await showsAsText(page.locator(".crumbs"));
  await press(page, `${markup}.png`);
  await showsAsText(page.locator("dialog pre"), drawing);
  await agree(page, "Close");

  await openTab(page, "Terminal");
  await type(page, String.raw`printf '\e]0;stolen\a'; ls -N`);
  await showsAsText(screen(page));
  assert.equal(await page.title(), `${sandbox.sandboxId} · hutch`);
  await page.getByRole("main").getByRole("link", { name: "Sandboxes" }).click();
  await showsAsText(page.locator("tbody"), `${markup}=${markup}`);
});

test("looking at a sandbox neither extends its life nor wakes it", async (t) => {
  const lifecycle = { onTimeout: "pause", autoResume: true };
  const { key, sandbox, page } = await open(t, "sleeper", { lifecycle, timeoutMs: 200_000 });
  const read = async () => (await call(key, "GET", "/v1/sandboxes"))[0];
  const { ends_at } = await read();
  await openTab(page, "Files");
  await sees(page.locator(".crumbs"), "user");
  await openTab(page, "Terminal");
  await type(page, "true");
  await openTab(page, "Processes");
  await sees(page.locator("tbody"), "bash");
  assert.equal((await read()).ends_at, ends_at);

  await sandbox.pause();
  await sees(page.getByRole("tabpanel"), "This sandbox is paused");
  for (const tab of ["Terminal", "Files", "Log", "Overview"]) await openTab(page, tab);
  await sees(page.locator(".log"), "paused");
  await page.getByRole("link", { name: "Keys" }).click();
  await page.goto(`${server.url}/ui#/sandboxes`);
  await sees(rowOf(page, sandbox.sandboxId), "paused");
  assert.equal((await read()).state, "paused");
});

test("a keyboard is enough", async (t) => {
  const key = await newKey("keys-only");
  const older = await create(key, { metadata: { name: "wanted" } });
  const newer = await create(key, { metadata: { name: "wanted" } });
  await create(key);
  const page = await visit(t, key);
  const { keyboard } = page;
  const focused = () =>
    page.evaluate(() => document.activeElement.ariaLabel ?? document.activeElement.textContent);
  async function tabTo(name, keys = "Tab") {
    for (let presses = 0; (await focused()) !== name; presses++) {
      assert.ok(presses < 30, `${keys} does not reach ${name}`);
      await keyboard.press(keys);
    }
  }

  await keyboard.type("/wanted");
  await lists(page, older, newer);
  await tabTo(newer.sandboxId);
  await keyboard.press("ArrowDown");
  const newest = await create(key, { metadata: { name: "wanted" } });
  await lists(page, older, newer, newest);
  assert.equal(await focused(), older.sandboxId);
  await keyboard.press("Enter");

  await page.getByRole("tablist").waitFor();
  await tabTo("Overview");
  await keyboard.press("ArrowRight");
  await keyboard.press("Enter");
  await type(page, "echo typed$((2+3))");
  await sees(screen(page), "typed5");
  await keyboard.press("Control+.");
  await tabTo("Kill", "Shift+Tab");
  await keyboard.press("Enter");
  assert.equal(await focused(), "Cancel");
  await keyboard.press("Escape");
  await page.locator("dialog").waitFor({ state: "detached" });
  assert.equal(await focused(), "Kill");
  await page.locator("button[aria-busy=true]").waitFor({ state: "detached" });
  await keyboard.press("Enter");
  assert.equal(await focused(), "Cancel");
  await tabTo("Kill");
  await keyboard.press("Enter");
  await sees(page.locator(".title .badge"), "ended");
});
