// Scripts and apps in front of a real upstream server.
import { startServer } from "./private-server.js";

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { cpSync, mkdtempSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { after, test } from "node:test";

import { didOf, grant, headersFor, invoke, someone } from "./ucan.js";

const MODULES = `${import.meta.dirname}/node_modules`;
const KEY = "sk-never-to-be-seen";

const [user, oracle] = [await someone(), await someone()];
const server = await startServer({ ucan: { trusted: [oracle.did()] } });
const scratch = mkdtempSync(`${tmpdir()}/hutch-app-`);
after(() => rmSync(scratch, { recursive: true }));

function everything(colour, tenants) {
  return {
    command: "node",
    args: ["@modelcontextprotocol/server-everything/dist/index.js", "stdio"],
    env: { SERVICE_KEY: KEY, COLOUR: colour },
    mounts: [`${MODULES}:/opt/node_modules:ro`],
    net: "none",
    tenants,
  };
}

async function send(method, path, body, headers = { "X-API-Key": server.key }) {
  const reply = await fetch(server.url + path, { method, headers, body: JSON.stringify(body) });
  return { status: reply.status, body: await reply.json().catch(() => null) };
}

const servers = {
  everything: everything("red", ["default", user.did()]),
  "other-one": everything("blue"),
};
const put = await send("PUT", "/v1/mcp-servers", { servers }, { "X-API-Key": server.operatorKey });
assert.ok(put.status < 300, JSON.stringify(put.body));

async function resultOf(code, headers) {
  const { body } = await send("POST", "/v1/js/execute", { code }, headers);
  assert.equal(body.error, undefined);
  return body.result;
}

test("a script finds an upstream tool, learns its type and calls it by any spelling", async () => {
  const [type, ...sums] = await resultOf(`
    const [best] = (await tools.search({ query: "sum", namespace: "everything" })).items
    const spellings = [tools[best.path], tools.everything.get_sum, tools.other_one["get-sum"], tools["mcp__everything__get-sum"]]
    const answers = await Promise.all(spellings.map((sum) => sum({ a: 0.5, b: 2 })))
    return [(await tools.describe.tool(best)).inputTypeScript, ...answers.map(({ data }) => data.content[0].text)]
  `);
  assert.match(type, /^{ .*a: number; .*b: number }$/);
  assert.deepEqual(sums, Array(4).fill("The sum of 0.5 and 2 is 2.5."));
});

test("an upstream's failures are values", async () => {
  const answers = await resultOf(
    "return [await tools.everything.get_sum({ a: 'x' }), await tools.everything.none()]",
  );
  assert.deepEqual(
    answers.map(({ ok, error }) => [ok, error.code]),
    [
      [false, "tool_error"],
      [false, "tool_not_found"],
    ],
  );
});

test("its credentials never reach a script", async () => {
  const seen = await resultOf(
    "return [...(await tools.everything.get_env()).data.content[0].text]",
  );
  const { SERVICE_KEY, COLOUR } = JSON.parse(seen.join(""));
  assert.deepEqual([SERVICE_KEY, COLOUR], ["[secret]", "red"]);
});

test("a tenant that the operator did not name reaches it in no way", async () => {
  const stranger = { "X-API-Key": server.hutch("key", "create", "stranger").trim() };
  const code = `return [(await tools.search("sum")).total, (await tools.everything.echo({})).error.code,
    (await tools.mcp__everything__echo({})).error.code]`;
  assert.deepEqual(await resultOf(code, stranger), [0, "tool_not_found", "tool_not_found"]);
  const bound = { bundle: "", connections: { up: "everything" } };
  assert.equal((await send("POST", "/v1/js/invoke", bound, stranger)).status, 400);
});

test("a UCAN caller reaches it through run_js, and only so", async () => {
  const token = await invoke(oracle, await didOf(server.url), [await grant(user, oracle)]);
  const rpc = async (method, params) =>
    (await send("POST", "/mcp", { jsonrpc: "2.0", id: 1, method, params }, headersFor(token))).body;
  const { tools } = (await rpc("tools/list")).result;
  assert.ok(!tools.some(({ name }) => name.startsWith("mcp__")));
  assert.ok((await rpc("tools/call", { name: "mcp__everything__echo", arguments: {} })).error);
  assert.equal((await send("POST", "/v1/js/execute", { code: "" }, headersFor(token))).status, 401);

  const code =
    "return { success: false, said: (await tools.everything.echo({ message: 'hi' })).data.content[0].text }";
  const { text } = (await rpc("tools/call", { name: "run_js", arguments: { code } })).result
    .content[0];
  assert.doesNotMatch(text, /"success"\s*:\s*false/);
  assert.equal(JSON.parse(JSON.parse(text).result).said, "Echo: hi");
});

test("the example app is built, published and run as the manual says", async () => {
  cpSync(`${import.meta.dirname}/../../examples/app`, scratch, {
    recursive: true,
    filter: (path) => !path.endsWith("/app/node_modules"),
  });
  symlinkSync(MODULES, `${scratch}/node_modules`);
  execFileSync("npm", ["run", "--silent", "build"], { cwd: scratch, stdio: "pipe" });
  server.hutch("app", "publish", "total", `${scratch}/build/total.js`);
  assert.equal(
    server.hutch("app", "run", "total", '{"numbers": [1, 2, 3]}'),
    '{"total":6,"unit":"items"}\n',
  );
  assert.throws(() => server.hutch("app", "run", "total", '{"numbers": []}'), /at least 1 items/);

  const { body } = await send("POST", "/mcp", { jsonrpc: "2.0", id: 1, method: "tools/list" });
  const { inputSchema } = body.result.tools.find(({ name }) => name === "app__total");
  assert.deepEqual(
    [inputSchema.required, inputSchema.properties.unit.default],
    [["numbers"], "items"],
  );

  const [second, first, app] = (await send("GET", "/v1/actions?limit=4")).body.slice(1);
  assert.deepEqual(
    [first.tool, first.parent, second.parent],
    ["mcp__everything__get-sum", app.id, app.id],
  );
});

test("an app's list of connections is bound in order, and it reaches no other", () => {
  writeFileSync(
    `${scratch}/colours.js`,
    `const { defineTool, connections } = require("executor:app")
    defineTool({
      connections: { all: connections("everything") },
      async handler(_, { all }) {
        const colour = async (each) => JSON.parse((await each.get.env()).content[0].text).COLOUR
        const direct = await tools.everything.echo({ message: "" }).catch(() => "refused")
        return [...(await Promise.all(all.map(colour))), direct]
      },
    })`,
  );
  server.hutch(
    "app",
    "publish",
    "colours",
    `${scratch}/colours.js`,
    "--bind",
    "all=other-one,everything",
  );
  assert.deepEqual(JSON.parse(server.hutch("app", "run", "colours")), ["blue", "red", "refused"]);
  assert.match(server.hutch("app", "ls"), /colours +tool +all=other-one,everything/);
});
