import assert from "node:assert/strict";
import { after, before, test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";

import { Sandbox } from "@e2b/code-interpreter";

import "./support.js";

// After a refusal the client leaves its request timer running, which would keep Node alive.
const UNTIMED = { requestTimeoutMs: 0 };

let sandbox;

/** The template is built once, and then kept beside the base layer. */
async function buildTemplate() {
  const url = `${process.env.E2B_API_URL}/v1/templates/code-interpreter-v1`;
  const headers = { "X-API-Key": process.env.HUTCH_TEST_OPERATOR_KEY };
  let template = await (await fetch(`${url}/build`, { method: "POST", headers })).json();
  while (template.status === "building") {
    await sleep(500);
    template = await (await fetch(url, { headers })).json();
  }
  assert.equal(template.status, "ready", JSON.stringify(template));
}

before(async () => {
  await buildTemplate();
  sandbox = await Sandbox.create();
});
after(() => sandbox?.kill());

test("each language keeps its state and takes variables for a run", async () => {
  const programs = {
    python: ["import os; n = 4", "print(n, os.environ['WORD'])"],
    javascript: ["const n = await 4", "console.log(n, process.env.WORD)"],
    bash: ["n=4", "echo $n $WORD"],
  };
  for (const [language, [first, second]] of Object.entries(programs)) {
    await sandbox.runCode(first, { language });
    const { logs } = await sandbox.runCode(second, { language, envs: { WORD: "€" } });
    assert.deepEqual(logs, { stdout: ["4 €\n"], stderr: [] });
  }
});

test("output arrives while the code is still running", async () => {
  const code = "print('waiting')\nimport os\nwhile not os.path.exists('/tmp/go'): pass\n'done'";
  const onStdout = () => sandbox.files.write("/tmp/go", "");
  assert.equal((await sandbox.runCode(code, { onStdout })).text, "done");
});

test("a dataframe has data, and its plot an image and a chart", async () => {
  const code = "import pandas\nt = pandas.DataFrame({'y': [3, 4]})\nt.plot(title='T')\nt";
  const [table, plot] = (await sandbox.runCode(code)).results;
  assert.deepEqual(table.data, { y: [3, 4] });
  assert.equal(Buffer.from(plot.png, "base64").toString("latin1", 1, 4), "PNG");
  assert.deepEqual([plot.chart.type, plot.chart.title], ["line", "T"]);
  assert.deepEqual(plot.chart.elements[0].points.flat(), [0, 3, 1, 4]);
});

test("an error has a name, a value and a traceback", async () => {
  const { error } = await sandbox.runCode("int('x')");
  assert.equal(error.name, "ValueError");
  assert.match(error.value, /invalid literal/);
  assert.match(error.traceback, /int\(.x.\)/);
});

test("a timeout interrupts the run and keeps the state", async () => {
  await sandbox.runCode("import time; kept = 7");
  await assert.rejects(sandbox.runCode("time.sleep(600)", { timeoutMs: 500 }), {
    name: "TimeoutError",
  });
  assert.equal((await sandbox.runCode("kept")).text, "7");
});

test("contexts are made, listed, restarted and removed", async () => {
  const context = await sandbox.createCodeContext({ language: "bash", cwd: "/tmp" });
  assert.deepEqual((await sandbox.listCodeContexts()).at(-1), context);
  await sandbox.runCode("cd /", { context });
  await sandbox.restartCodeContext(context);
  assert.deepEqual((await sandbox.runCode("pwd", { context })).logs.stdout, ["/tmp\n"]);
  await sandbox.removeCodeContext(context);
  await assert.rejects(sandbox.runCode("pwd", { context, ...UNTIMED }), /not found/);
});

test("another language is refused by name", async () => {
  const options = { language: "java", ...UNTIMED };
  await assert.rejects(sandbox.runCode("1", options), /'java' is not supported/);
});
