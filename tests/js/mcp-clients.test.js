// The official TypeScript clients, one for each era, on both transports.
import assert from "node:assert/strict";
import { createHash, randomBytes, randomUUID } from "node:crypto";
import { describe, test } from "node:test";

import * as modern from "@modelcontextprotocol/client";
import * as modernStdio from "@modelcontextprotocol/client/stdio";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";

import { eventually } from "./support.js";

const BUILD = process.env.HUTCH_BUILD ?? `${import.meta.dirname}/../../build`;
const IDENTITY = { name: "test", version: "1" };

// A child of its shell holds a lock until it is released or killed.
const LINGER = "flock /tmp/lock sh -c 'until test -e /tmp/go; do sleep 0.05; done'; echo released";
const PROBE = "flock -n /tmp/lock echo free || echo held";

const eras = {
  "2025-11-25": {
    Http: StreamableHTTPClientTransport,
    Stdio: StdioClientTransport,
    make: () => new Client(IDENTITY),
    callTool: (client, params, options) => client.callTool(params, undefined, options),
  },
  "2026-07-28": {
    Http: modern.StreamableHTTPClientTransport,
    Stdio: modernStdio.StdioClientTransport,
    make: () => new modern.Client(IDENTITY, { versionNegotiation: { mode: "auto" } }),
    callTool: (client, params, options) => client.callTool(params, options),
  },
};

const transports = {
  http: (era, key) =>
    new era.Http(new URL(`/mcp?key=${key}`, process.env.HUTCH_URL), {
      requestInit: { headers: { Authorization: `Bearer ${process.env.HUTCH_API_KEY}` } },
    }),
  stdio: (era, key) =>
    new era.Stdio({ command: `${BUILD}/hutch`, args: ["mcp", "--key", key], env: process.env }),
};

/** Connects to a sandbox of the test's own. The test fails if the client meets a stray message. */
async function connect(t, era, makeTransport) {
  const client = era.make();
  const transport = makeTransport(era, randomUUID());
  let version;
  const setVersion = transport.setProtocolVersion?.bind(transport);
  transport.setProtocolVersion = (agreed) => {
    version = agreed; // The earlier client tells only its transport.
    setVersion?.(agreed);
  };
  const faults = [];
  client.onerror = (error) => faults.push(error.message);
  await client.connect(transport);

  async function call(name, args, options) {
    const { content, isError } = await era.callTool(client, { name, arguments: args }, options);
    assert.ok(!isError);
    assert.equal(content.length, 1);
    return JSON.parse(content[0].text);
  }
  t.after(async () => {
    await call("sandbox_kill", {});
    const met = [...faults];
    await client.close();
    assert.deepEqual(met, []);
  });
  const sh = async (code, options) => (await call("sandbox_run", { code }, options)).output.trim();
  return { client, call, sh, version: client.getNegotiatedProtocolVersion?.() ?? version };
}

for (const [revision, era] of Object.entries(eras)) {
  for (const [name, makeTransport] of Object.entries(transports)) {
    describe(`${revision} over ${name}`, () => {
      test("it connects, lists and calls", async (t) => {
        const { client, call, version } = await connect(t, era, makeTransport);
        assert.equal(version, revision);
        assert.equal(client.getServerVersion().name, "hutch");
        assert.match(client.getInstructions(), /throwaway/);
        const { tools } = await client.listTools();
        const run = tools.find((tool) => tool.name === "sandbox_run");
        assert.deepEqual(run.inputSchema.required, ["code"]);
        const { success, exitCode, output } = await call(run.name, { code: "echo é; exit 3" });
        assert.deepEqual([success, exitCode, output], [false, 3, "é\n"]);
        await assert.rejects(call("nothing", {}), { code: -32602 });
      });

      test("progress comes ahead of the result", async (t) => {
        const { sh } = await connect(t, era, makeTransport);
        const { promise: reported, resolve: onprogress } = Promise.withResolvers();
        const running = sh(LINGER, { onprogress });
        assert.match((await reported).message, /^running for/);
        await sh("touch /tmp/go");
        assert.equal(await running, "released");
      });

      test("cancelling kills the command and the client goes on", async (t) => {
        const { sh } = await connect(t, era, makeTransport);
        const controller = new AbortController();
        const refused = assert.rejects(sh(LINGER, { signal: controller.signal }), /unwanted/);
        await eventually(async () => assert.equal(await sh(PROBE), "held"));
        controller.abort("unwanted");
        await refused;
        await eventually(async () => assert.equal(await sh(PROBE), "free"));
      });

      test("it writes 10 MiB", async (t) => {
        const { call, sh } = await connect(t, era, makeTransport);
        const data = randomBytes(10 << 20);
        const content = data.toString("base64");
        await call("sandbox_write_file", { path: "big", content, encoding: "base64" });
        const digest = createHash("sha256").update(data).digest("hex");
        assert.equal(await sh("sha256sum <big"), `${digest}  -`);
      });
    });
  }
}
