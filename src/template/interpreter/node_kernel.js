// The JavaScript kernel. It evaluates as a browser's console does, through V8's inspector, which
// allows a top-level await and lets a later run declare a name again.
"use strict";

const { AsyncLocalStorage, createHook } = require("node:async_hooks");
const fs = require("node:fs");
const inspector = require("node:inspector");
const { createRequire } = require("node:module");
const net = require("node:net");
const path = require("node:path");
const readline = require("node:readline");
const util = require("node:util");
const vm = require("node:vm");

const { IMPORTER, importerFor, rewriteImports } = require("./node_imports.js");

const [requests, events] = process.argv.splice(2).map(Number);
const session = new inspector.Session();
/**
 * What the inspector and `vm` reach from the global scope, and the inspector's id for it.
 * @type {{id?: string, box?: unknown, begin?: () => void, interrupt?: () => void}}
 */
const bridge = {};
/** @typedef {NodeJS.Timeout & {_destroyed?: boolean}} Timer */
/** @type {Set<Timer>} The timers that the present run has set. */
const timers = new Set();
/** @type {AsyncLocalStorage<number>} Which run the code now running descends from. */
const lineage = new AsyncLocalStorage();
const JSON_DEPTH = 100; // Clients' parsers recurse.
let count = 0;

/** @param {object} event */
function send(event) {
  fs.writeFileSync(events, `\n${JSON.stringify(event)}\n`);
}

/**
 * The value that one of the inspector's handles stands for.
 * @param {Partial<inspector.Runtime.RemoteObject>} [remote]
 * @returns {unknown}
 */
function localValue({ objectId, value, unserializableValue } = {}) {
  session.post("Runtime.callFunctionOn", {
    objectId: bridge.id,
    functionDeclaration: "function (value) { this.box = value; }",
    arguments: [{ objectId, value, unserializableValue }],
  });
  return bridge.box;
}

/**
 * @param {string} code
 * @returns {Promise<unknown>} The last expression's value, awaited.
 */
function evaluate(code) {
  const expression = `${rewriteImports(code)}\n//# sourceURL=cell-${count}`;
  const request = { expression, replMode: true, objectGroup: "run" };
  return new Promise((resolve, reject) => {
    /** @type {(failure: Error | null, reply: inspector.Runtime.EvaluateReturnType) => void} */
    const settle = (failure, reply) => {
      if (failure) reject(failure);
      else if (reply.exceptionDetails) reject(localValue(reply.exceptionDetails.exception));
      else resolve(localValue(reply.result));
    };
    bridge.begin = () => {
      send({ type: "started" });
      session.post("Runtime.evaluate", request, settle);
    };
    // A signal's listener runs only when the code waits. Until then, this stops it.
    bridge.interrupt = () => {
      timers.forEach((timer) => timer.hasRef() && clearTimeout(timer));
      reject(new Error("the run was interrupted"));
    };
    try {
      vm.runInThisContext("__hutch.begin()", { breakOnSigint: true });
    } catch {
      bridge.interrupt();
    }
  });
}

/**
 * @param {unknown} value
 * @param {number} depth
 * @returns {boolean}
 */
function fits(value, depth) {
  if (!value || typeof value !== "object") return true;
  return depth > 0 && Object.values(value).every((member) => fits(member, depth - 1));
}

/**
 * @param {unknown} value
 * @returns {object}
 */
function resultEvent(value) {
  const text = typeof value === "string" ? value : util.inspect(value, { depth: 4 });
  const event = { type: "result", is_main_result: true, text };
  if (!Array.isArray(value) && value?.constructor !== Object) return event;
  try {
    const json = JSON.parse(JSON.stringify(value));
    return fits(json, JSON_DEPTH) ? { ...event, json } : event;
  } catch {
    return event; // It is circular, or holds a BigInt.
  }
}

/**
 * @param {unknown} thrown
 * @returns {object}
 */
function errorEvent(thrown) {
  if (!(thrown instanceof Error)) {
    const value = typeof thrown === "string" ? thrown : util.inspect(thrown);
    return { type: "error", name: "Error", value, traceback: `Uncaught ${value}` };
  }
  const lines = String(thrown.stack ?? thrown).split("\n");
  const ours = lines.findIndex((line) => /^ +at .*(node:inspector|node_kernel\.js)/.test(line));
  const traceback = (ours < 0 ? lines : lines.slice(0, ours)).join("\n");
  return { type: "error", name: String(thrown.name), value: String(thrown.message), traceback };
}

// Without its timers, an interrupted loop that sleeps cannot go on behind later runs.
const timerWatch = createHook({
  init(id, type, trigger, resource) {
    if (type !== "Timeout" || lineage.getStore() !== count) return;
    if (timers.size % 1024 === 0) timers.forEach((old) => old._destroyed && timers.delete(old));
    timers.add(/** @type {Timer} */ (resource));
  },
});

/** @param {{code: string, variables: Record<string, string>}} request */
async function run({ code, variables }) {
  const before = { ...process.env };
  Object.assign(process.env, variables);
  timerWatch.enable();
  try {
    const value = await lineage.run(++count, evaluate, code);
    if (value !== undefined) send(resultEvent(value));
  } catch (thrown) {
    send(errorEvent(thrown));
  }
  timerWatch.disable();
  timers.clear();
  for (const name of Object.keys(variables)) {
    if (name in before) process.env[name] = before[name];
    else delete process.env[name];
  }
  session.post("Runtime.releaseObjectGroup", { objectGroup: "run" });
  // After the callbacks that are already due, whose output belongs to this run.
  setImmediate(send, { type: "finished" });
}

/**
 * Node's own write queues in memory while the pipe is full, and jams for good if interrupted.
 * @param {NodeJS.WriteStream & {fd: number}} stream
 */
function writeDirectly(stream) {
  // @ts-expect-error: Node has no public way to do this.
  stream._handle.setBlocking(true);
  /** @type {Map<Function, number>} Counted, since console.log passes the same one each time. */
  const due = new Map();
  const callBack = () => {
    const calls = [...due];
    due.clear();
    for (const [done, times] of calls) for (let i = 0; i < times; i++) done(null);
  };
  stream.write = (data, ...rest) => {
    const encoding = typeof rest[0] === "string" ? rest[0] : "utf8";
    fs.writeFileSync(stream.fd, data, encoding);
    const done = rest.at(-1);
    if (typeof done === "function") {
      if (!due.size) process.nextTick(callBack);
      due.set(done, (due.get(done) ?? 0) + 1);
    }
    return true;
  };
}

function main() {
  [process.stdout, process.stderr].forEach(writeDirectly);
  process.on("SIGINT", () => bridge.interrupt?.());
  process.on("uncaughtException", (error) => console.error("Uncaught", error));

  const origin = path.resolve("cell.js");
  globalThis.require = createRequire(origin);
  Object.defineProperty(globalThis, IMPORTER, { value: importerFor(origin) });
  Object.defineProperty(globalThis, "__hutch", { value: bridge });
  session.connect();
  session.post("Runtime.evaluate", { expression: "__hutch" }, (_, { result }) => {
    bridge.id = result.objectId;
  });

  readline
    .createInterface({ input: new net.Socket({ fd: requests, writable: false }) })
    .on("line", (line) => run(JSON.parse(line)))
    .on("close", () => process.exit());
}

main();
