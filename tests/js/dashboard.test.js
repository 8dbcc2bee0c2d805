// The dashboard in Chromium: signing in, the list, and the pages beside it.
import {
  agree,
  call,
  callTool,
  create,
  lists,
  newKey,
  openTab,
  optionsFor,
  press,
  rowOf,
  sees,
  server,
  signIn,
  visit,
} from "./dashboard-support.js";

import assert from "node:assert/strict";
import { text } from "node:stream/consumers";
import { test } from "node:test";

import { Template } from "e2b";

import { eventually } from "./support.js";

const listed = (key) => call(key, "GET", "/v1/sandboxes");
const goTo = (page, name) =>
  page.getByRole("navigation", { name: "Pages" }).getByText(name).click();

test("a key signs in for this tab, until it signs out or is removed", async (t) => {
  const key = await newKey("signer");
  const page = await visit(t);
  await page.getByLabel("API key").fill("e2b_wrong");
  await press(page, "Sign in");
  await sees(page.getByRole("alert"), "not one of this server's");

  await signIn(page, key);
  await page.reload();
  await sees(page.locator("main"), "No sandboxes yet");
  assert.deepEqual(await page.evaluate(() => Object.values(localStorage)), []);

  await press(page, "Sign out of signer");
  await page.getByLabel("API key").waitFor();
  assert.equal(await page.evaluate(() => sessionStorage.length), 0);

  await signIn(page, key);
  await call(server.operatorKey, "DELETE", "/v1/keys/signer-key");
  await sees(page.getByRole("alert"), "not one of this server's");
  assert.equal(await page.evaluate(() => sessionStorage.length), 0);
});

test("the policy stops markup, inline scripts and inline styles", async (t) => {
  const page = await visit(t);
  const outcomes = await page.evaluate(() =>
    [
      () => (document.body.innerHTML = "<b>"),
      () => (document.createElement("script").text = "1"),
      () => window.trustedTypes.createPolicy("default", {}),
      () => document.body.setAttribute("style", "display: none"),
    ].map((attempt) => {
      try {
        attempt();
        return getComputedStyle(document.body).display;
      } catch (error) {
        return error.name;
      }
    }),
  );
  assert.deepEqual(outcomes, ["TypeError", "TypeError", "TypeError", "block"]);
  await eventually(() => assert.equal(page.faults.length, 4));
  page.faults.length = 0;
});

test("a key sees only its tenant, live and filtered, and the operator sees all", async (t) => {
  const [ann, bob] = [await newKey("ann"), await newKey("bob")];
  const first = await create(ann, { metadata: { job: "crawl" } });
  const others = await create(bob);
  const page = await visit(t, ann);
  await lists(page, first);
  assert.equal(await page.getByLabel("Tenant").count(), 0);

  const second = await create(ann, { metadata: { job: "train" } });
  await lists(page, first, second);
  await page.getByRole("searchbox").fill("JOB=tr base");
  await lists(page, second);
  await page.reload();
  await lists(page, second);

  await page.goto(`${server.url}/ui#/sandboxes/${others.sandboxId}?tenant=bob`);
  await sees(page.locator("main"), "There is no such sandbox");

  const operator = await visit(t, server.operatorKey);
  await sees(rowOf(operator, first.sandboxId), "ann");
  await sees(rowOf(operator, others.sandboxId), "bob");
  await operator.getByLabel("Tenant").selectOption("bob");
  await lists(operator, others);
  await others.files.write("bobs.txt", "");
  await operator.getByRole("link", { name: others.sandboxId }).click();
  await openTab(operator, "Files");
  await sees(operator.getByRole("table"), "bobs.txt");
  await press(operator, "Pause");
  await eventually(async () => assert.equal((await listed(bob))[0].state, "paused"));
});

test("sandboxes are created, paused, resumed, stopped, forked and killed", async (t) => {
  const key = await newKey("maker");
  const page = await visit(t, key);
  await press(page, "New sandbox");
  await page.getByLabel("Name").fill("first");
  await page.getByLabel("Memory").fill("1");
  await press(page, "Create");
  await sees(page.getByRole("alert"), "hutch.memory_mb");
  await page.getByLabel("Memory").fill("256");
  await agree(page, "Create");
  const [{ id, memory_mb, metadata }] = await listed(key);
  assert.deepEqual([memory_mb, metadata.name], [256, "first"]);
  await sees(page.locator("h1"), id);

  const state = page.locator(".title .badge");
  await press(page, "Stop");
  await agree(page, "Stop");
  await sees(state, "stopped");
  await press(page, "Resume");
  await sees(state, "running");

  await goTo(page, "Sandboxes");
  await press(page, `Fork ${id}`);
  await eventually(async () => assert.equal(await page.locator("tbody tr").count(), 2));
  await press(page, `Pause ${id}`);
  await sees(rowOf(page, id), "paused");
  await page.getByRole("button", { name: /^Paused/ }).click();
  await lists(page, { sandboxId: id });

  await press(page, `Kill ${id}`);
  await agree(page, "Cancel");
  assert.equal((await listed(key)).length, 2);
  await press(page, `Kill ${id}`);
  await agree(page, "Kill");
  await lists(page);
  await press(page, "Ended");
  await sees(rowOf(page, id), "killed");
  await page.getByRole("link", { name: id }).click();
  await sees(page.getByRole("region", { name: "Details" }), "Why it endedkilled");
  await sees(page.getByRole("region", { name: "Latest events" }), "ended: killed");
});

test("a read-only key is offered nothing that it cannot do", async (t) => {
  const owner = await newKey("watched");
  const sandbox = await create(owner);
  await sandbox.createSnapshot();
  const page = await visit(t, await newKey("watched", { name: "reader", holds: [] }));
  const changes = page.getByRole("button", {
    name: /^(New|Pause( |$)(?!d)|Stop|Fork|Kill|Delete|Build (?!log))/,
  });
  await lists(page, sandbox);
  assert.equal(await changes.count(), 0);

  await page.getByRole("link", { name: sandbox.sandboxId }).click();
  await sees(page.getByRole("region", { name: "Previews" }), "Start a web server");
  assert.deepEqual(await page.getByRole("tab").allTextContents(), ["Overview", "Log"]);
  assert.equal(await changes.count(), 0);

  await goTo(page, "Templates");
  await sees(page.getByRole("table", { name: "Snapshots" }), ":default");
  assert.equal(await changes.count(), 0);
  await goTo(page, "Keys");
  await sees(page.getByRole("region", { name: "This key" }), "Holdsread-only");
});

test("the page holds few rows, however many sandboxes there are", async (t) => {
  const key = await newKey("crowd");
  await create(key);
  const [real] = await listed(key);
  const json = Array.from({ length: 2000 }, (_, n) => ({ ...real, id: `box${n}x` }));
  const page = await visit(t);
  await page.route("**/v1/sandboxes?*", (route) => route.fulfill({ json }));
  await signIn(page, key);

  await sees(page.locator(".pager"), "1–50 of 2,000");
  assert.equal(await page.locator("tbody tr").count(), 50);
  assert.ok((await page.locator("*").count()) < 2000);
  await press(page, "Next");
  await sees(page.locator("tbody a").first(), "box50x");
  await press(page, "Sandbox");
  await press(page, "Sandbox");
  await sees(page.locator("tbody a").first(), "box9x");
  await page.getByRole("searchbox").fill("box1999x");
  await lists(page, { sandboxId: "box1999x" });
});

test("artifacts are listed, shown, saved and deleted, and tool calls are logged", async (t) => {
  const key = await newKey("agent");
  const workspace = "<i>notes</i> & ?=#";
  for (const content of ["draft", "final"]) {
    await callTool(key, workspace, "sandbox_write_file", {
      path: "/workspace/data/a.txt",
      content,
    });
  }
  const page = await visit(t, server.operatorKey, "#/artifacts");
  await sees(page.locator("main"), "No artifacts yet");
  await page.getByLabel("Tenant").selectOption("agent");
  await page.getByRole("link", { name: workspace }).click();
  await press(page, "/a.txt");
  await sees(page.locator("dialog pre"), "final");
  await agree(page, "Close");

  await press(page, "Delete /a.txt");
  await agree(page, "Delete");
  await sees(page.locator("main"), "No file matches");
  await page.getByLabel("Versions").selectOption("All versions");
  const saving = page.waitForEvent("download");
  await page.getByRole("button", { name: "Download /a.txt" }).first().click();
  assert.equal(await text(await (await saving).createReadStream()), "draft");

  await goTo(page, "Action log");
  await sees(rowOf(page, "sandbox_write_file"), "ok");
});

test("a template shows its build, starts a sandbox and is deleted", async (t) => {
  const key = await newKey("builder");
  await Template.build(
    Template().fromTemplate("base").runCmd("echo built-$((6*7))"),
    "tools",
    optionsFor(key),
  );
  const page = await visit(t, key, "#/templates");
  await sees(rowOf(page, "base"), "ready");
  await press(page, "Build log of tools");
  await sees(page.locator("dialog pre"), "built-42");
  await agree(page, "Close");

  await press(page, "New sandbox from tools");
  await agree(page, "Create");
  const [{ id, template }] = await listed(key);
  assert.equal(template, "tools");
  await call(key, "DELETE", `/sandboxes/${id}`); // or it would keep the template
  await goTo(page, "Templates");
  await press(page, "Delete tools");
  await agree(page, "Delete");
  assert.deepEqual(await call(key, "GET", "/templates"), []);
});

test("the operator makes and removes keys, and blocks tenants", async (t) => {
  const page = await visit(t, server.operatorKey, "#/keys");
  await press(page, "New key");
  await page.getByRole("textbox", { name: "Name" }).fill("intern");
  await page.getByRole("textbox", { name: "Tenant" }).fill("lab");
  await page.getByRole("combobox", { name: "Holds" }).selectOption("spawn");
  await press(page, "Create");
  const key = await page.getByLabel("Copy it now").inputValue();
  await agree(page, "Close");
  const whoami = () => call(key, "GET", "/v1/whoami");
  const { tenant, holds } = await whoami();
  assert.deepEqual([tenant, holds], ["lab", ["spawn"]]);

  await press(page, "Block lab");
  await agree(page, "Block");
  await assert.rejects(whoami, /blocked/);
  await press(page, "Unblock lab");
  await eventually(whoami);
  await press(page, "Remove intern");
  await agree(page, "Remove");
  await assert.rejects(whoami, /not one of this server's/);
});

test("it follows the system's light or dark, or a choice, and fits a phone", async (t) => {
  const key = await newKey("phone");
  const sandbox = await create(key, { metadata: { long: "x".repeat(300) } });
  const page = await visit(t, key, "", {
    colorScheme: "dark",
    viewport: { width: 390, height: 800 },
  });
  const redness = () =>
    page.evaluate(() => Number(getComputedStyle(document.body).backgroundColor.match(/\d+/)));
  const width = () => page.evaluate(() => document.documentElement.scrollWidth);
  assert.ok((await redness()) < 64);
  await press(page, "Switch between light and dark");
  await page.reload();
  await lists(page, sandbox);
  assert.ok((await redness()) > 192);
  assert.equal(await width(), 390);
  await page.getByRole("link", { name: sandbox.sandboxId }).click();
  await sees(page.locator("dl"), "xxx");
  assert.equal(await width(), 390);
});
