// Templates, through the SDK and E2B's own command line.
import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { randomUUID } from "node:crypto";
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { after, test } from "node:test";
import { promisify } from "node:util";

import { BuildError, Template, waitForPort } from "e2b";

import { createSandbox, output } from "./support.js";

const context = mkdtempSync(`${tmpdir()}/hutch-context-`);
after(() => rmSync(context, { recursive: true }));

const base = () => Template({ fileContextPath: context }).fromBaseImage();
const newName = () => `js-${randomUUID()}`;

async function e2bTemplate(...args) {
  const program = `${import.meta.dirname}/node_modules/.bin/e2b`;
  const options = { cwd: context, env: { ...process.env, HOME: context, NO_UPDATE_NOTIFIER: "1" } };
  return (await promisify(execFile)(program, ["template", ...args], options)).stdout;
}

test("a template is built, with its log, and starts with its server running", async (t) => {
  mkdirSync(`${context}/site`);
  writeFileSync(`${context}/site/index.html`, "copied ");
  const template = base()
    .setWorkdir("/srv")
    .copy("site", ".")
    .setEnvs({ WORD: "built" })
    .runCmd("echo $WORD | tee -a index.html")
    .setStartCmd("python3 -m http.server 8000", waitForPort(8000));
  const [name, log] = [newName(), []];
  await Template.build(template, `${name}:v1`, { onBuildLogs: (line) => log.push(line.message) });
  assert.ok(log.includes("built"), log.join("\n"));

  await Template.assignTags(`${name}:v1`, "default");
  const sandbox = await createSandbox(t, { template: name });
  assert.equal(await output(sandbox, "curl -s localhost:8000"), "copied built\n");
});

test("a failed step rejects with the reason", async () => {
  const name = newName();
  await assert.rejects(
    Template.build(base().runCmd("exit 7"), name),
    (error) => error instanceof BuildError && error.message.includes("exit status 7"),
  );
  assert.equal(await Template.exists(name), false);
});

test("E2B's command line lists and deletes templates", async () => {
  const name = newName();
  const { templateId } = await Template.build(base(), name);
  assert.ok((await e2bTemplate("list")).includes(templateId));
  await e2bTemplate("delete", "--yes", name);
  assert.equal(await Template.exists(name), false);
});
