// ixo's own sandbox plugin, file bridge and uploader, as an oracle runs them for its users.
import { startServer } from "./private-server.js";

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import http from "node:http";
import { tmpdir } from "node:os";
import { after, test } from "node:test";

import { build } from "esbuild";

import { eventually } from "./support.js";
import { didOf, grant, headersFor, invoke, someone } from "./ucan.js";

/** The package is TypeScript, and exports only a whole that needs Cloudflare's runtime. */
async function importIxo(...files) {
  const modules = `${import.meta.dirname}/node_modules`;
  const directory = mkdtempSync(`${modules}/.ixo-`); // Where its imports can be found.
  after(() => rmSync(directory, { recursive: true }));
  const contents = files.map((file) => `export * from "./${file}";`).join("\n");
  const stdin = { contents, resolveDir: `${modules}/@ixo/oracle-runtime-workers/src` };
  const outfile = `${directory}/client.mjs`;
  await build({ stdin, outfile, bundle: true, format: "esm", packages: "external" });
  return import(outfile);
}

const ixo = await importIxo(
  "plugins/sandbox/sandbox.plugin",
  "plugins/sandbox/sandbox-bridge",
  "attachments/sandbox-archive",
);

const [oracle, otherOracle] = [await someone(), await someone()];
const server = await startServer({ ucan: { trusted: [oracle.did(), otherOracle.did()] } });
const MCP_URL = `${server.url}/mcp`;

/** What the runtime gives a plugin during a turn, which here ends with the test. */
function turn(t, user, invoker = oracle) {
  return {
    config: { SANDBOX_MCP_URL: MCP_URL },
    user: { did: user.did() },
    logger: console,
    secrets: { getIndex: async () => ({}) },
    onTurnEnd: (close) => t.after(close),
    ucan: {
      resolveServiceDid: didOf,
      mintInvocation: async ({ did, capability }, { can }) =>
        invoke(invoker, did, [await grant(user, invoker)], {
          capabilities: [{ can, with: capability }],
        }),
    },
  };
}

/** The plugin's tools by name, as functions that yield the parsed result. */
async function toolsFor(context, options) {
  const tools = await new ixo.SandboxPlugin(options).getRequestTools(context);
  const caller = (tool) => async (input) =>
    JSON.parse(await tool.handler(tool.schema.parse(input ?? {}), context));
  return Object.fromEntries(tools.map((tool) => [tool.name, caller(tool)]));
}

async function output(tools, code) {
  const result = await tools.sandbox_run({ code });
  assert.ok(ixo.readSandboxResult(result).ok, JSON.stringify(result));
  return result.output;
}

const download = async (url) => Buffer.from(await (await fetch(url)).arrayBuffer());

test("the plugin runs commands, and a failure is a result", async (t) => {
  const tools = await toolsFor(turn(t, await someone()));
  assert.equal(await output(tools, "pwd; echo noise >&2"), "/workspace/data\n");
  assert.equal(await output(tools, `echo '{"success": false}'`), '{"success": false}\n');

  const failed = await tools.sandbox_run({ code: "echo broken >&2; exit 3" });
  assert.deepEqual([failed.success, failed.exitCode], [false, 3]);
  assert.match(failed.error, /broken|3/);
  assert.equal((await tools.sandbox_write_file({ path: "/tmp/a", content: "a" })).success, false);
});

test("the bridge moves a file of 10 MiB each way", async (t) => {
  const bridge = await ixo.getSandboxBridge(turn(t, await someone()), MCP_URL);
  t.after(bridge.close);
  const [path, bytes] = ["/workspace/data/new/folder/big.bin", randomBytes(10 << 20)];
  const written = await ixo.writeSandboxFile(bridge, path, bytes.toString("base64"), "base64");
  assert.deepEqual(written, { ok: true });

  const read = await ixo.readSandboxFile(bridge, path);
  assert.equal(read.error, undefined);
  assert.ok(bytes.equals(read.bytes));
  assert.match((await ixo.readSandboxFile(bridge, `${path}.gone`)).error, /^No file/);
});

test("every caller has one list of tools, in which the controls are hidden by default", async (t) => {
  const names = async (invoker, options) =>
    Object.keys(await toolsFor(turn(t, await someone(), invoker), options));
  const usual = await names(oracle);
  assert.deepEqual(await names(otherOracle), usual);
  for (const name of ["sandbox_run", "sandbox_write_file", "sandbox_write_blob", "load_artifact"]) {
    assert.ok(usual.includes(name), name);
  }
  for (const name of ["list_skills", "sandbox_create", "sandbox_kill"]) {
    assert.ok(!usual.includes(name), name);
  }

  const all = await names(oracle, { includeOracleManagementTools: true });
  assert.deepEqual(
    all.filter((name) => !usual.includes(name)).sort(),
    ["get", "get_logs", "health", "list", "restart", "stop"].map((verb) => `oracle_${verb}`),
  );
});

test("a box is that of one user with one oracle, from turn to turn", async (t) => {
  const user = await someone();
  const first = await toolsFor(turn(t, user));
  await output(first, "echo mine | tee note /tmp/note");
  assert.equal(await output(await toolsFor(turn(t, user)), "cat /tmp/note"), "mine\n");

  const intruder = turn(t, user, otherOracle);
  intruder.config = { SANDBOX_MCP_URL: `${MCP_URL}?key=agent:${oracle.did()}` };
  await assert.rejects(async () => output(await toolsFor(intruder), "cat note"));

  for (const context of [turn(t, user, otherOracle), turn(t, await someone())]) {
    const other = await toolsFor(context);
    assert.equal(await output(other, "find /workspace/data /tmp -name note"), "");
    assert.deepEqual((await other.artifact_list()).artifacts, []);
  }
  const listed = JSON.parse(server.hutch("tenant", "ls", "--json"));
  assert.equal(listed.find(({ name }) => name === user.did()).sandboxes, 2);
});

test("an attachment is archived, linked to and loaded into the box", async (t) => {
  const user = await someone();
  const token = await invoke(oracle, await didOf(MCP_URL), [await grant(user, oracle)]);
  const bytes = randomBytes(100_000);
  const upload = (bearer) => {
    const config = { sandboxMcpUrl: MCP_URL, authHeaders: headersFor(bearer) };
    return ixo.uploadToSandbox(
      bytes,
      "a.pdf",
      "/workspace/output/a.pdf",
      config,
      "application/pdf",
    );
  };
  await assert.rejects(upload(token.slice(0, -8)), /\(401\)/);
  const stored = await upload(token);
  assert.ok(bytes.equals(await download(stored.url)));

  const tools = await toolsFor(turn(t, user));
  const link = await tools.artifact_get_presigned_url({ path: stored.path });
  assert.ok(bytes.equals(await download(link.downloadUrl)));
  const { path } = await tools.load_artifact({ path: "/output/a.pdf" });
  assert.equal(await output(tools, `base64 -w0 ${path}`), bytes.toString("base64"));

  const stranger = await toolsFor(turn(t, await someone()));
  assert.match((await stranger.load_artifact({ path: "/output/a.pdf" })).error, /not found/);
});

test("the oracle_* controls manage the caller's own background processes", async (t) => {
  const [user, options] = [await someone(), { includeOracleManagementTools: true }];
  const tools = await toolsFor(turn(t, user), options);
  const code = "echo start >>/tmp/starts; wc -l </tmp/starts; exec sleep 600";
  const logged = (id, text) =>
    eventually(async () => assert.equal((await tools.oracle_get_logs({ id })).output, text));
  const healthy = async (id) => (await tools.oracle_health({ id })).healthy;

  const { id } = await tools.sandbox_run({ code, background: true });
  await logged(id, "1\n");
  assert.equal((await tools.oracle_get({ id })).command, code);

  const other = await toolsFor(turn(t, user, otherOracle), options);
  assert.match((await other.oracle_stop({ id })).error, /not found/);
  assert.deepEqual((await other.oracle_list()).processes, []);
  assert.equal(await healthy(id), true);

  const { id: next } = await tools.oracle_restart({ id });
  await logged(next, "2\n");
  assert.deepEqual([await healthy(id), await healthy(next)], [false, true]);

  await tools.oracle_stop({ id: next });
  const { processes } = await tools.oracle_list();
  assert.deepEqual(
    processes.map((listed) => `${listed.id} ${listed.status}`),
    [`${id} exited`, `${next} exited`],
  );
});

function capsuleOf(t, name, script) {
  const cwd = mkdtempSync(`${tmpdir()}/hutch-skill-`);
  t.after(() => rmSync(cwd, { recursive: true }));
  mkdirSync(`${cwd}/${name}`);
  writeFileSync(`${cwd}/${name}/SKILL.md`, `---\nname: ${name}\ndescription: A test\n---\n`);
  writeFileSync(`${cwd}/${name}/run.sh`, script);
  return execFileSync("tar", ["cz", name], { cwd });
}

test("a private skill is loaded from the registry, and run with secrets and context", async (t) => {
  const user = await someone("did:ixo:ixo1user");
  const key = { type: "Ed25519", publicKeyMultibase: user.toDIDKey().slice("did:key:".length) };
  const script = "env | grep -e _SECRET_ -e _CONTEXT_USER | sort; echo ${#_USER_SECRET_TOKEN}";
  const pages = {
    "/.well-known/did.json": JSON.stringify({ id: "did:web:registry.test" }),
    "/graphql": JSON.stringify({
      data: { iids: { nodes: [{ id: user.did(), verificationMethod: [key] }] } },
    }),
    "/capsules/QmDiary": capsuleOf(t, "diary", script),
  };

  // The registry, which is the indexer too, gives capsules only for an invocation that is its own.
  const minted = new Map();
  const site = http.createServer(({ url, headers }, response) => {
    const isOwner = headers.authorization === `Bearer ${minted.get("ixo:skills")}`;
    response.writeHead(isOwner || !url.startsWith("/capsules") ? 200 : 404).end(pages[url]);
  });
  await once(site.listen(0, "127.0.0.1"), "listening");
  t.after(() => site.close());
  const registry = `http://127.0.0.1:${site.address().port}`;
  const settings = {
    ucan: { trusted: [oracle.did()], ixo_indexer: `${registry}/graphql` },
    network: { allow_private: ["127.0.0.1"] },
    skills: { registry },
  };
  const config = {
    SANDBOX_MCP_URL: `${(await startServer(settings, (stop) => t.after(stop))).url}/mcp`,
    SKILLS_CAPSULES_BASE_URL: registry,
    ORACLE_SECRETS: "API_KEY=the-oracles-key",
  };

  const context = { ...turn(t, user), config };
  const secrets = async () => ({ TOKEN: "the-users-token" });
  context.secrets = { getIndex: secrets, getValues: secrets };
  const mint = context.ucan.mintInvocation;
  context.ucan.mintInvocation = async (target, ability) =>
    minted.set(target.capability, await mint(target, ability)).get(target.capability);

  const tools = await toolsFor(context);
  const { skillFiles } = await tools.load_skill({ cid: "QmDiary" });
  const run = "/workspace/skills/diary/run.sh";
  assert.deepEqual(skillFiles.sort(), ["/workspace/skills/diary/SKILL.md", run]);
  assert.equal(await output(tools, `bash ${run}`), "0\n");
  const result = await tools.sandbox_run({ code: `bash ${run}`, cid: "QmDiary" });
  assert.deepEqual(result.output.trim().split("\n"), [
    "_ORACLE_SECRET_API_KEY=[secret]",
    "_SKILL_CONTEXT_USER_ADDRESS=ixo1user",
    "_SKILL_CONTEXT_USER_DID=did:ixo:ixo1user",
    "_USER_SECRET_TOKEN=[secret]",
    "15",
  ]);

  const stranger = await toolsFor({
    ...turn(t, await someone()),
    config: { SANDBOX_MCP_URL: config.SANDBOX_MCP_URL },
  });
  assert.match((await stranger.load_skill({ cid: "QmDiary" })).error, /not found/);
});
