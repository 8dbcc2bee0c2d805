// The same scripts, through hutch and through Executor's own runtime.
import "./support.js";

import assert from "node:assert/strict";
import { createInterface } from "node:readline";
import { Readable } from "node:stream";
import { test } from "node:test";

import { runReference } from "./reference.js";

const TOOLS = {
  add: ({ a, b }) => ({ ok: true, data: a + b }),
  echo: (args) => ({ ok: true, data: args ?? null }),
  fail: () => ({ ok: false, error: { code: "refused", message: "not today" } }),
};

function post(path, body) {
  const headers = { "X-API-Key": process.env.HUTCH_API_KEY };
  return fetch(process.env.HUTCH_URL + path, {
    method: "POST",
    headers,
    body: JSON.stringify(body),
  });
}

async function runHutch(code, { timeoutMs, invoke }) {
  const tools = Object.keys(TOOLS).map((name) => ({ name, description: name, schema: {} }));
  const reply = await post("/v1/js/execute", { code, timeout_ms: timeoutMs, tools });
  for await (const text of createInterface({ input: Readable.fromWeb(reply.body) })) {
    const line = JSON.parse(text);
    if (line.type === "result") return line;
    if (line.type !== "call") continue;
    const { data, error } = invoke({ path: line.name, args: line.args });
    assert.equal((await post(`/v1/calls/${line.id}`, { result: data, error })).status, 204);
  }
  assert.fail("the reply had no result");
}

/** Of an error, its first sentence. Executor wraps that in an Error of Node's, with Node's stack. */
async function observe(run, code, timeoutMs) {
  const calls = [];
  const invoke = ({ path, args }) => {
    calls.push(JSON.stringify([path, args]));
    return TOOLS[path](args);
  };
  const { result = null, logs, output, error } = await run(code, { timeoutMs, invoke });
  return {
    result,
    logs,
    output,
    error: error?.replace(/^Error: /, "").split(/\n|\. /)[0],
    calls: calls.sort(),
  };
}

const SCRIPTS = [
  "return 1 + 1",
  "1 + 1",
  "return { a: [1, 2.5, null], b: { c: '📄' }, d: undefined, e: new Date(0) }",
  "return await Promise.all([1, 2].map(async (n) => n * 2))",
  "class A { #n = 2; get n() { return this.#n } }; return [new A().n, [3, 1].toSorted()]",
  "return [this === undefined, (() => { try { undeclared = 1 } catch (e) { return e.name } })()]",
  "return [typeof setTimeout, typeof require, typeof process, typeof TextEncoder, typeof URL, typeof atob, typeof Intl]",

  "Here it is:\n```js\nreturn 1\n```\nand another:\n```js\nreturn 2\n```",
  "```\nasync () => 3\n```",
  "async () => { return await tools.add({ a: 1, b: 2 }) }",
  "(x => 4)",
  "function main() { return 5 }",
  "async function main() { return 6 }",
  "export default async function () { return 7 }",
  "export default () => 8",
  "export default { value: 9 };",
  "(async () => { console.log('ran') })()",

  "console.log('a', 1, { b: [2] }, undefined, null, new Error('x'), () => {}); console.debug()",
  "for (const level of ['info', 'warn', 'error', 'debug']) console[level](level)",
  "const loop = {}; loop.loop = loop; console.log(loop, 10n)",
  "emit('text'); emit({ a: 1 }); emit(undefined); emit(null); emit(3)",
  "emit({ type: 'image', data: 'AA==', mimeType: 'image/png' }); emit({ type: 'image' })",
  "emit({ type: 'resource', resource: { uri: 'a:b', text: 't' } }); emit({ type: 'resource_link', uri: 'a:b', name: 'n' })",
  "emit({ _tag: 'ToolFile', mimeType: 'a/b', encoding: 'base64', data: 'AA==', byteLength: 1 })",

  "const { data } = await tools.add({ a: 1, b: 2 }); return (await tools.add({ a: data, b: 4 })).data",
  "return Promise.all([1, 2, 3].map((a) => tools.add({ a, b: a })))",
  "return [await tools.echo(), await tools.echo('first', 'second'), await tools.echo([{ a: null }])]",
  "return await tools.fail({})",
  "tools.echo(1).then(() => console.log('late')); return 'early'",
  "return [typeof tools.a.b, tools.then, tools.a[Symbol.iterator]]",
  "tools()",
  "Object.keys(tools)",
  "({ ...tools.github })",

  "console.log('kept'); emit('kept'); throw new Error('boom')",
  "throw 'a string'",
  "throw { message: 'an object' }",
  "await Promise.reject(new TypeError('rejected'))",
  "Promise.reject(new Error('unhandled')); return 1",
  "await fetch('http://localhost/')",
  "const all = []; for (;;) all.push(new Uint8Array(1e8))",
];

for (const code of SCRIPTS) {
  test(`both agree on: ${code}`, async () => {
    assert.deepEqual(await observe(runHutch, code), await observe(runReference, code));
  });
}

for (const code of ["for (;;);", "await new Promise(() => {})", "await tools.echo(); for (;;);"]) {
  test(`both time out on: ${code}`, async () => {
    const ours = await observe(runHutch, code, 1000);
    assert.equal(ours.error, "QuickJS execution timed out after 1000ms");
    assert.deepEqual(ours, await observe(runReference, code, 1000));
  });
}
