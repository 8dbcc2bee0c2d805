// What every script has for reaching the gateway: tools and the console.
import { send } from "host";

/** As in src/wire/script.h. */
export const Message = {
  RUN: 16,
  ANSWER: 17,
  REFUSAL: 18,
  CALL: 19,
  LOG: 20,
  OUTPUT: 21,
  RESULT: 22,
  FAILURE: 23,
  WARNING: 25,
};

export const NO_FETCH = "fetch is disabled in QuickJS executor";

/** @type {Map<number, {resolve: (value: unknown) => void, reject: (error: Error) => void}>} */
const unanswered = new Map();
let lastId = 0;

export function isWaiting() {
  return unanswered.size > 0;
}

/**
 * @param {string} path
 * @param {unknown} args
 * @returns {Promise<any>}
 */
export function call(path, args) {
  return new Promise((resolve, reject) => {
    const id = ++lastId;
    sendAs(`the argument of ${path}`, Message.CALL, id, { path, args });
    unanswered.set(id, { resolve, reject });
  });
}

/**
 * @param {number} type
 * @param {number} id
 * @param {any} value
 */
export function answer(type, id, value) {
  const promise = unanswered.get(id);
  unanswered.delete(id);
  if (type === Message.ANSWER) promise?.resolve(value);
  else promise?.reject(new Error(value));
}

/**
 * @param {string} what names the value, should it be unfit to send
 * @param {number} type
 * @param {number} id
 * @param {unknown} value
 */
export function sendAs(what, type, id, value) {
  try {
    send(type, id, value);
  } catch (error) {
    throw error instanceof Error
      ? new TypeError(`${what} cannot be sent: ${error.message}`)
      : error;
  }
}

/**
 * Something that has every property, and reports the path to whichever is called.
 * @param {string} name
 * @param {(path: string[], args: unknown[]) => unknown} invoke
 * @param {string} hint on how to learn what it has
 * @param {string[]} path
 * @returns {any}
 */
export function lazyProxy(name, invoke, hint, path = []) {
  const refuse = () => {
    throw new Error(
      `${[name, ...path].join(".")} is a lazy proxy and cannot be enumerated. ${hint}`,
    );
  };
  return new Proxy(() => {}, {
    get: (_, key) =>
      key === "then" || typeof key === "symbol"
        ? undefined
        : lazyProxy(name, invoke, hint, [...path, key]),
    apply: (_, __, args) => invoke(path, args),
    ownKeys: refuse,
    getOwnPropertyDescriptor: refuse,
  });
}

/**
 * @param {unknown} value
 * @returns {string | undefined}
 */
export function show(value) {
  try {
    return typeof value === "string" ? value : JSON.stringify(value);
  } catch {
    return String(value);
  }
}

/**
 * Logs and results are as Executor has them, so what they would hide from a model is said here.
 * @param {string} sentence
 */
export function warn(sentence) {
  send(Message.WARNING, 0, sentence.slice(0, 1000));
}

let hasSpoken = false;

/** Whether the script has logged or emitted anything. */
export function spoke() {
  return hasSpoken;
}

/**
 * @param {number} type
 * @param {unknown} value
 */
export function say(type, value) {
  hasSpoken = true;
  sendAs("what was emitted", type, 0, value);
}

const LINE_MAX = 100_000;

/** @param {string} level */
function logger(level) {
  return (/** @type {unknown[]} */ ...values) => {
    const text = values.map(show).join(" ");
    const cut = text.length > LINE_MAX ? `... (${text.length - LINE_MAX} more characters)` : "";
    say(Message.LOG, `[${level}] ${text.slice(0, LINE_MAX)}${cut}`);
    for (const value of values)
      if (value instanceof Error)
        warn(`An error is logged as {}, so log its message. It was ${value}`);
  };
}

Object.assign(globalThis, {
  console: Object.fromEntries([
    ...["log", "info", "warn", "error", "debug"].map((level) => [level, logger(level)]),
    ...["table", "dir", "trace"].map((alias) => [alias, logger("log")]),
  ]),
  tools: lazyProxy(
    "tools",
    (path, [args]) => {
      if (path.length === 0) throw new Error("Tool path missing in invocation");
      return call(path.join("."), args);
    },
    'Find tools with tools.search({ query: "..." }), or list some with tools.search({ namespace: "hutch", limit: 100 }).',
  ),
  fetch() {
    throw new Error(NO_FETCH);
  },
});
