// The prelude, which is loaded once, before any worker is forked. engine.c calls what this exports.
// It shares its realm with the script, so it is no defence: the gateway checks all that it is sent.
import { send } from "host";
import { Message, NO_FETCH, answer, isWaiting, sendAs, show, warn } from "./bridge.js";
import { Failure, collect, invoke } from "./bundle.js";
import { execute } from "./execute.js";

const MESSAGE_MAX = 20_000;

/** @type {Record<string, (request: any) => Promise<unknown>>} */
const jobs = { execute, collect, invoke };

let job = "execute";
/** @type {{value: unknown} | {error: unknown} | undefined} */
let ending;

/** @type {Map<unknown, unknown>} Promises that nothing has caught so far, with their reasons. */
const uncaught = new Map();

/** @param {any} error */
function describe(error) {
  if (typeof error?.message !== "string") return show(error) ?? "undefined";
  const frames = job === "execute" ? String(error.stack).split("\n") : [];
  const own = frames
    .filter((frame) => frame.includes("script.js"))
    .map((frame) => frame.replace(/(?<=script\.js:)\d+/, (line) => String(Number(line) - 1)));
  return [error.message || String(error), ...own.slice(0, 10)].join("\n");
}

/**
 * @param {number} type
 * @param {number} id
 * @param {any} value
 */
export function onMessage(type, id, value) {
  if (type !== Message.RUN) return answer(type, id, value);
  job = value.job;
  jobs[job](value).then(
    (result) => (ending = { value: result }),
    (error) => (ending = { error }),
  );
}

/**
 * @param {unknown} promise
 * @param {unknown} reason
 * @param {boolean} isCaught
 */
export function onRejection(promise, reason, isCaught) {
  if (isCaught) uncaught.delete(promise);
  else if (uncaught.size < 1000) uncaught.set(promise, reason);
}

/** Nothing more can happen until a call is answered. With none to wait for, nothing ever will. */
export function onIdle() {
  if (isWaiting()) return;
  for (const reason of uncaught.values())
    warn(`Nothing awaited a promise that failed: ${describe(reason)}`);
  if (!ending) send(Message.FAILURE, 0, { kind: "timeout", message: "" });
  else if ("error" in ending) throw ending.error;
  else sendAs("the result", Message.RESULT, 0, ending.value);
}

/** @param {unknown} error */
export function onFault(error) {
  const [kind, cause] = error instanceof Failure ? [error.kind, error.cause] : [job, error];
  let message;
  try {
    message = describe(cause).slice(0, MESSAGE_MAX);
  } catch {
    message = "the script threw something that cannot be shown";
  }
  send(Message.FAILURE, 0, { kind: message === NO_FETCH ? "network" : kind, message });
}
