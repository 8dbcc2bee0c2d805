// The scenarios of MCP's conformance suite that apply to a server of tools.
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtemp, readFile, readdir, rm } from "node:fs/promises";
import { createServer, request } from "node:http";
import { tmpdir } from "node:os";
import { after, test } from "node:test";

import "./support.js";

const SUITE = `${import.meta.dirname}/node_modules/.bin/conformance`;

const APPLICABLE = {
  "2025-11-25": [
    "dns-rebinding-protection",
    "ping",
    "server-initialize",
    "server-session-lifecycle",
    "server-sse-multiple-streams",
    "tools-list",
  ],
  "2026-07-28": [
    "caching",
    "dns-rebinding-protection",
    "http-header-validation",
    "server-sse-multiple-streams",
    "server-stateless",
    "tools-list",
  ],
};

// Every other scenario must have its reason here, so that a newer suite's are not overlooked.
const LEFT_OUT = {
  "it calls a tool that only the suite's own example server has": /^(tools-call-|json-schema-)/,
  "hutch has no resources, prompts, completions or logging":
    /^(resources-|sep-2164-resource-|prompts-|completion-|logging-)/,
  "hutch asks nothing of a client": /^(elicitation-|input-required-result-)/,
  "no tool's parameter is mirrored in a header": /^http-custom-header-/,
  "hutch's streams cannot be resumed": /^server-sse-polling$/,
};

// Checks within the applicable scenarios, which fail for the first two of those reasons.
const UNTESTABLE = {
  "server-stateless": [
    "sep-2575-server-rejects-undeclared-capability",
    "sep-2575-missing-capability-http-400",
    "sep-2575-http-server-no-independent-requests-on-stream",
    "sep-2575-server-no-log-without-loglevel",
  ],
  caching: [
    "sep-2549-prompts-list-caching-hints",
    "sep-2549-resources-list-caching-hints",
    "sep-2549-resources-templates-list-caching-hints",
  ],
};

// The suite cannot send a key, so this adds one and changes nothing else.
const proxy = createServer((incoming, outgoing) => {
  const headers = [...incoming.rawHeaders, "X-API-Key", process.env.HUTCH_API_KEY];
  const onward = request(`${process.env.HUTCH_URL}/mcp`, { method: incoming.method, headers });
  onward.on("response", (reply) =>
    reply.pipe(outgoing.writeHead(reply.statusCode, reply.rawHeaders)),
  );
  onward.on("error", () => outgoing.destroy());
  incoming.pipe(onward);
});
await once(proxy.listen(0, "127.0.0.1"), "listening");
after(() => proxy.close());

/** Runs all of a revision's scenarios, and returns the checks of each by its name. */
async function runSuite(t, revision) {
  const results = await mkdtemp(`${tmpdir()}/hutch-conformance-`);
  t.after(() => rm(results, { recursive: true }));
  const url = `http://127.0.0.1:${proxy.address().port}/mcp`;
  const options = ["--url", url, "--suite", "all", "--spec-version", revision, "-o", results];
  const stdio = ["ignore", "ignore", "inherit"];
  await once(spawn(process.execPath, [SUITE, "server", ...options], { stdio }), "exit");

  const scenarios = new Map();
  for (const folder of await readdir(results)) {
    const name = folder.match(/^server-(.*)-\d{4}-\d\d-\d\dT/)[1];
    scenarios.set(name, JSON.parse(await readFile(`${results}/${folder}/checks.json`, "utf8")));
  }
  return scenarios;
}

for (const [revision, applicable] of Object.entries(APPLICABLE)) {
  test(`the server conforms to ${revision}`, async (t) => {
    const scenarios = await runSuite(t, revision);
    const isLeftOut = (name) => Object.values(LEFT_OUT).some((pattern) => pattern.test(name));
    assert.deepEqual([...scenarios.keys()].filter((name) => !isLeftOut(name)).sort(), applicable);

    for (const name of applicable) {
      await t.test(name, (scenario) => {
        const checks = scenarios.get(name);
        const faults = checks.filter(({ status }) => ["FAILURE", "WARNING"].includes(status));
        assert.deepEqual(
          faults.filter(({ id }) => !UNTESTABLE[name]?.includes(id)),
          [],
        );
        const passed = checks.filter(({ status }) => status === "SUCCESS");
        assert.ok(passed.length > 0);
        scenario.diagnostic(`${passed.length} checks passed`);
      });
    }
  });
}
